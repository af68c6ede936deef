//! Names in a path and parameters in a query.
//!
//! Decoding is strict, so that a state is never reached by a slip in its address.

use std::str::FromStr;

use axum::http::Uri;
use infrastate_cty::text::nearest;
use percent_encoding::percent_decode_str;

use super::refusal::Refusal;

/// The text that one segment of a path, or one side of a parameter, stands for.
pub(crate) fn decode(encoded: &str) -> Result<String, Refusal> {
    let starts_with_hex =
        |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !encoded.split('%').skip(1).all(starts_with_hex) {
        return Err(Refusal::bad_request("the address has a stray `%`; write it as %25"));
    }
    match percent_decode_str(encoded).decode_utf8() {
        Ok(text) => Ok(text.into_owned()),
        Err(_) => Err(Refusal::bad_request("the address is not UTF-8 once decoded")),
    }
}

/// The value of `name`: what was `given`, which must be the `only` value if there is one.
pub(crate) fn pinned<'a>(
    name: &str,
    given: Option<&'a str>,
    only: Option<&'a str>,
) -> Result<Option<&'a str>, Refusal> {
    match (given, only) {
        (Some(given), Some(only)) if given != only => {
            Err(Refusal::forbidden(format!("that {name} is not served here")))
        }
        _ => Ok(given.or(only)),
    }
}

/// The parameters of a query.
#[derive(Debug)]
pub struct Parameters(Vec<(&'static str, String)>);

impl Parameters {
    /// Refuses a parameter that is repeated or not `known`. The refusal never quotes the query,
    /// where a caller may have put a token.
    pub(crate) fn parse(uri: &Uri, known: &[&'static str]) -> Result<Self, Refusal> {
        let query = uri.query().unwrap_or_default();
        // Adding the lock's ID, Go drops a parameter with a `;`: the write would go elsewhere.
        if query.contains(';') {
            return Err(Refusal::bad_request("the query has a `;`; write it as %3B"));
        }
        let mut parameters = Self(Vec::new());
        for pair in query.replace('+', " ").split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let name = decode(name)?;
            let name = known.iter().find(|it| **it == name).ok_or_else(|| unknown(&name, known))?;
            if parameters.get(name).is_some() {
                return Err(Refusal::bad_request(format!("the parameter `{name}` is repeated")));
            }
            parameters.0.push((name, decode(value)?));
        }
        Ok(parameters)
    }

    /// Gives `name` the `only` value that it may have, if there is one.
    pub(crate) fn pin(&mut self, name: &'static str, only: Option<&str>) -> Result<(), Refusal> {
        pinned(name, self.get(name), only)?;
        if let (Some(only), None) = (only, self.get(name)) {
            self.0.push((name, only.to_owned()));
        }
        Ok(())
    }

    /// The parameter's text.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(known, _)| *known == name).map(|(_, value)| value.as_str())
    }

    /// The parameter as a `T`, which a refusal describes as `expected`.
    pub fn typed<T: FromStr>(&self, name: &str, expected: &str) -> Result<Option<T>, Refusal> {
        let refusal =
            |_| Refusal::bad_request(format!("the parameter `{name}` must be {expected}"));
        self.get(name).map(str::parse).transpose().map_err(refusal)
    }

    /// Whether the parameter is `true`.
    pub fn flag(&self, name: &str) -> Result<bool, Refusal> {
        Ok(self.typed(name, "true or false")?.unwrap_or_default())
    }
}

fn unknown(name: &str, known: &[&str]) -> Refusal {
    let hint = match nearest(name, known.iter().copied()) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None if known.is_empty() => "this route takes none".to_owned(),
        None => format!("this route takes {}", known.join(", ")),
    };
    Refusal::bad_request(format!("the query has an unknown parameter; {hint}"))
}
