//! Collecting diagnostics.

use infrastate_cty::text::nearest;

use super::Node;
use crate::manifest::{Diagnostic, Diagnostics, Severity, ValidationOptions};

/// The diagnostics found so far.
#[derive(Debug)]
pub(crate) struct Report {
    options: ValidationOptions,
    found: Vec<Diagnostic>,
}

impl Report {
    /// An empty report.
    pub(crate) fn new(options: &ValidationOptions) -> Self {
        Self { options: options.clone(), found: Vec::new() }
    }

    /// Reports what gets the manifest refused.
    pub(crate) fn error(&mut self, at: &Node<'_>, message: impl AsRef<str>, hint: impl AsRef<str>) {
        self.add(Severity::Error, at, message.as_ref(), hint.as_ref());
    }

    /// Reports what is accepted but probably unmeant.
    pub(crate) fn warning(
        &mut self,
        at: &Node<'_>,
        message: impl AsRef<str>,
        hint: impl AsRef<str>,
    ) {
        self.add(Severity::Warning, at, message.as_ref(), hint.as_ref());
    }

    /// Reports a name that a newer operator might know, at the severity that the options give.
    pub(crate) fn unknown(
        &mut self,
        at: &Node<'_>,
        message: impl AsRef<str>,
        hint: impl AsRef<str>,
    ) {
        self.add(self.options.unknown_fields(), at, message.as_ref(), hint.as_ref());
    }

    /// Reports a string, empty or not, that is none of `allowed`.
    pub(crate) fn one_of(&mut self, at: &Node<'_>, allowed: &[&str]) {
        if let Some(text) = at.as_str().filter(|text| !allowed.contains(text)) {
            self.error(at, format!("{} is not allowed", quoted(text)), choice_hint(text, allowed));
        }
    }

    /// Adds a diagnostic.
    pub(crate) fn add(&mut self, severity: Severity, at: &Node<'_>, message: &str, hint: &str) {
        self.found.push(Diagnostic::new(severity, at.path().clone(), message, hint));
    }

    /// All that was found, in the order of the paths.
    pub(crate) fn finish(self) -> Diagnostics {
        self.found.into_iter().collect()
    }
}

/// The nearest of `allowed` to `text`, else all of them.
pub(crate) fn choice_hint(text: &str, allowed: &[&str]) -> String {
    match nearest(text, allowed.iter().copied()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("use one of: {}", allowed.join(", ")),
    }
}

/// `text` in quotes, cut short if long. Not for fields that may hold a credential.
pub(crate) fn quoted(text: &str) -> String {
    const LONGEST: usize = 80;
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("\"{}…\"", &text[..end]),
        None => format!("\"{text}\""),
    }
}

/// What to write in place of `text`, which is not a quantity.
pub(crate) fn quantity_hint(text: &str) -> String {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.to_uppercase();
    let meant = format!("{}{}i", number.trim(), unit.trim_end_matches(['B', 'I']));
    match crate::manifest::Quantity::from(meant.as_str()).to_nanos() {
        Ok(_) => format!("did you mean {}?", quoted(&meant)),
        Err(_) => "write a number and a suffix such as m, k, M, G, Ki, Mi or Gi".to_owned(),
    }
}
