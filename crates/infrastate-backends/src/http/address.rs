//! A URL with places for a state's names.

use std::fmt;

use infrastate_storage::{Error, ErrorKind, Key, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;

use crate::remote::config_error;

const PROJECT: &str = "{project}";
const STACK: &str = "{stack}";

/// The only name that an address with no place for it serves.
const DEFAULT: &str = "default";

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Clone)]
pub(super) struct Address {
    template: String,
    /// The URL for some names, which has the scheme, the host and any credentials.
    pub(super) sample: Url,
}

impl Address {
    /// Errors do not repeat `text`, which may hold credentials.
    pub(super) fn new(attribute: &str, text: &str) -> Result<Self> {
        let fault = |fault: &str| config_error(format!("the {attribute} {fault}"));
        let parse = |name: &str| Url::parse(&fill(text, name, name));
        let sample = parse("a").map_err(|cause| fault("is no URL").with_source(cause))?;
        if !matches!(sample.scheme(), "http" | "https") {
            return Err(fault("is no http or https URL"));
        }
        if sample.fragment().is_some() {
            return Err(fault("has a #; in a password, write that as %23"));
        }
        if parse("b").ok().is_none_or(|other| other.authority() != sample.authority()) {
            return Err(fault("can have {project} and {stack} only in its path and its query"));
        }
        if fill(text, "", "").contains(['{', '}']) {
            return Err(fault("has braces around something other than project and stack"));
        }
        let address = Self { template: text.to_owned(), sample };
        if address.between_places().is_some_and(|(between, _)| between.is_empty()) {
            return Err(fault("needs something between {project} and {stack}"));
        }
        Ok(address)
    }

    /// Whether it has a place for the project, and one for the stack.
    pub(super) fn places(&self) -> [bool; 2] {
        [PROJECT, STACK].map(|place| self.template.contains(place))
    }

    /// The URL for `key`, without credentials. Fails unless that is the URL of this key alone.
    pub(super) fn url(&self, key: &Key) -> Result<Url> {
        let refusal = |message: String| Err(Error::new(ErrorKind::InvalidInput, message));
        let (project, stack) = (key.query().project(), key.query().stack());
        for (place, name) in [(PROJECT, project), (STACK, stack)] {
            if !self.template.contains(place) && name != DEFAULT {
                return refusal(format!(
                    "the address has no {place}, so that must be {DEFAULT:?}; for an infrastate \
                     server, use infrastate+https://HOST"
                ));
            }
            // Escaped or not, these are steps in a path.
            if matches!(name, "." | "..") {
                return refusal(format!("{name:?} cannot stand for {place} in a URL"));
            }
        }
        // In {project}-{stack}, "a-b" and "c" would meet "a" and "b-c".
        if let Some((between, is_stack_last)) = self.between_places()
            && !between.contains(['/', '?', '&'])
        {
            let (place, last) = if is_stack_last { (STACK, stack) } else { (PROJECT, project) };
            let between = percent_encoding::percent_decode_str(between).decode_utf8_lossy();
            if format!("{between}{last}").rfind(&*between) != Some(0) {
                return refusal(format!("{place} follows {between:?}, so it cannot hold that too"));
            }
        }
        let [project, stack] =
            [project, stack].map(|n| utf8_percent_encode(n, ESCAPED).to_string());
        let Ok(mut url) = Url::parse(&fill(&self.template, &project, &stack)) else {
            return refusal("these names make no URL".to_owned());
        };
        // Both fail only for a URL with no host.
        let _ = (url.set_username(""), url.set_password(None));
        Ok(url)
    }

    /// The text between the two places, and whether the stack is the second.
    fn between_places(&self) -> Option<(&str, bool)> {
        let (project, stack) = (self.template.find(PROJECT)?, self.template.find(STACK)?);
        let range = if project < stack {
            project + PROJECT.len()..stack
        } else {
            stack + STACK.len()..project
        };
        Some((&self.template[range], project < stack))
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.sample.origin().ascii_serialization())
    }
}

fn fill(template: &str, project: &str, stack: &str) -> String {
    template.replace(PROJECT, project).replace(STACK, stack)
}

/// `url` for a message: no credentials, and no query, which may hold a token.
pub(super) fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}
