//! serde's errors, with their place and without secrets.

use std::fmt::Display;

use serde::de::{Expected, Unexpected};

use crate::text::nearest;
use crate::value::Quoted;
use crate::{Error, ErrorKind, Path, Step, Value};

#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub(super) struct Failure {
    pub(super) error: Error,
    /// What to say instead if the input, which the message may quote, turns out to be sensitive.
    discreet: Option<Error>,
    /// The scalar at fault, by which to find its place after serde has buffered it.
    culprit: Option<Box<Value>>,
}

impl Failure {
    fn quoting(kind: ErrorKind, message: impl AsRef<str>, discreet: impl AsRef<str>) -> Self {
        let discreet = Some(Error::new(kind, discreet));
        Self { error: Error::new(kind, message), discreet, culprit: None }
    }

    fn blaming(self, found: Unexpected<'_>) -> Self {
        let culprit = match found {
            Unexpected::Bool(flag) => Some(flag.into()),
            Unexpected::Unsigned(integer) => Some(integer.into()),
            Unexpected::Signed(integer) => Some(integer.into()),
            Unexpected::Float(float) => Value::try_from(float).ok(),
            Unexpected::Str(text) => Some(text.into()),
            Unexpected::Unit => Some(Value::null()),
            _ => None,
        };
        Self { culprit: culprit.map(Box::new), ..self }
    }

    /// Settles message and place, given the innermost value that was being read.
    pub(super) fn about(self, value: &Value) -> Self {
        let mut error = self.discreet.filter(|_| value.contains_sensitive()).unwrap_or(self.error);
        if let Some(culprit) = self.culprit {
            let mut places = Vec::new();
            find(&culprit, value, &mut Path::new(), &mut places);
            if let [only] = &places[..] {
                error = only.steps().iter().rev().cloned().fold(error, Error::within);
            }
        }
        error.into()
    }

    pub(super) fn within(self, step: impl Into<Step>) -> Self {
        self.error.within(step).into()
    }
}

/// Collects up to two places where `wanted` stands. A sensitive collection counts as one place.
fn find(wanted: &Value, value: &Value, path: &mut Path, places: &mut Vec<Path>) {
    if value.is_sensitive() && value.depth() > 0 {
        let mut inside = Vec::new();
        find(wanted, &value.revealed(), &mut Path::new(), &mut inside);
        return places.extend(inside.first().map(|_| path.clone()));
    }
    if value.depth() == 0 && (value.is_null() && wanted.is_null() || value.revealed() == *wanted) {
        places.push(path.clone());
    }
    let items = value.as_slice().unwrap_or_default().iter().enumerate();
    let items = items.map(|(index, item)| (Step::from(index), item));
    for (step, part) in items.chain(value.entries().map(|(key, item)| (key.into(), item))) {
        if places.len() > 1 {
            return;
        }
        path.push(step);
        find(wanted, part, path, places);
        path.pop();
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, discreet: None, culprit: None }
    }
}

/// The sort of thing that was found. Unmarked input may be secret too, so it is not quoted.
fn noun(found: Unexpected<'_>) -> &'static str {
    match found {
        Unexpected::Bool(_) => "a bool",
        Unexpected::Float(float) if float.fract() != 0.0 => "a number with a fraction",
        Unexpected::Float(_) => "a very large number",
        Unexpected::Other(what) if what.starts_with("integer") => "a very large number",
        Unexpected::Unsigned(_) | Unexpected::Signed(_) => "a number",
        Unexpected::Char(_) | Unexpected::Str(_) | Unexpected::Bytes(_) => "a string",
        Unexpected::Unit | Unexpected::Other("null") => "null",
        Unexpected::Seq => "a sequence",
        Unexpected::Map => "an object",
        _ => "something else",
    }
}

fn choices(found: &str, names: &[&str]) -> String {
    match nearest(found, names.iter().copied()) {
        Some(name) => format!("did you mean {}?", Quoted(name)),
        None => expected_one_of(names),
    }
}

fn expected_one_of(names: &[&str]) -> String {
    let names: Vec<_> = names.iter().map(|name| Quoted(name).to_string()).collect();
    match &names[..] {
        [] => "there are none".to_owned(),
        [only] => format!("expected {only}"),
        _ => format!("expected one of {}", names.join(", ")),
    }
}

impl serde::de::Error for Failure {
    fn custom<T: Display>(message: T) -> Self {
        let discreet = "the value is not valid; the reason is withheld because it is sensitive";
        Self::quoting(ErrorKind::Mismatch, message.to_string(), discreet)
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::from(Error::mismatch(expected, noun(found))).blaming(found)
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let error = match found {
            Unexpected::Unsigned(_) | Unexpected::Signed(_) => {
                Error::mismatch(expected, "a number out of range")
            }
            _ => Error::mismatch(expected, format_args!("{} that is not one", noun(found))),
        };
        Self::from(error).blaming(found)
    }

    fn invalid_length(length: usize, expected: &dyn Expected) -> Self {
        Error::mismatch(expected, format_args!("a length of {length}")).into()
    }

    fn unknown_variant(found: &str, names: &'static [&'static str]) -> Self {
        let message = format!("unknown choice {}; {}", Quoted(found), choices(found, names));
        let discreet = format!("unknown choice; {}", expected_one_of(names));
        Self::quoting(ErrorKind::Mismatch, message, discreet).blaming(Unexpected::Str(found))
    }

    fn unknown_field(found: &str, names: &'static [&'static str]) -> Self {
        let message = format!("unknown attribute {}; {}", Quoted(found), choices(found, names));
        let discreet = format!("unknown attribute; {}", expected_one_of(names));
        Self::quoting(ErrorKind::UnexpectedAttribute, message, discreet)
    }

    fn missing_field(name: &'static str) -> Self {
        Error::missing(name, None).into()
    }

    fn duplicate_field(name: &'static str) -> Self {
        Error::duplicate_key(name).into()
    }
}

impl serde::ser::Error for Failure {
    fn custom<T: Display>(message: T) -> Self {
        Error::new(ErrorKind::Mismatch, message.to_string()).into()
    }
}
