//! What validation finds.

use std::fmt;
use std::ops::Deref;

use infrastate_cty::text::printable;
use serde::Serialize;

use crate::manifest::FieldPath;

/// How much a [`Diagnostic`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// The manifest is accepted, but probably does not do what was meant.
    Warning,
    /// The API server or the operator refuses the manifest.
    Error,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

/// One finding: where, what is wrong, and what to do about it.
///
/// Its text is safe to print: control characters from the manifest are escaped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Diagnostic {
    severity: Severity,
    path: FieldPath,
    message: String,
    hint: String,
}

impl Diagnostic {
    /// A finding at `path`.
    pub fn new(
        severity: Severity,
        path: FieldPath,
        message: impl AsRef<str>,
        hint: impl AsRef<str>,
    ) -> Self {
        let message = printable(message.as_ref()).into_owned();
        Self { severity, path, message, hint: printable(hint.as_ref()).into_owned() }
    }

    /// How much it matters.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// Whether the manifest would be refused for it.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// The field at fault. A rule over several fields names the object that holds them.
    pub fn path(&self) -> &FieldPath {
        &self.path
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// What to do about it.
    pub fn hint(&self) -> &str {
        &self.hint
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.severity)?;
        if !self.path.is_root() {
            write!(f, "{}: ", self.path)?;
        }
        write!(f, "{}\n  hint: {}", self.message, self.hint)
    }
}

/// Every finding about one manifest, in the order of their paths. Derefs to a slice.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    /// Whether the manifest would be refused.
    pub fn has_errors(&self) -> bool {
        self.errors().next().is_some()
    }

    /// The findings that get the manifest refused.
    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.0.iter().filter(|diagnostic| diagnostic.is_error())
    }

    /// The findings that do not.
    pub fn warnings(&self) -> impl Iterator<Item = &Diagnostic> {
        self.0.iter().filter(|diagnostic| diagnostic.severity == Severity::Warning)
    }

    /// The warnings, for use with `?`.
    ///
    /// # Errors
    ///
    /// All findings, if any of them is an error.
    pub fn into_result(self) -> Result<Self, Self> {
        if self.has_errors() { Err(self) } else { Ok(self) }
    }
}

impl Deref for Diagnostics {
    type Target = [Diagnostic];

    fn deref(&self) -> &[Diagnostic] {
        &self.0
    }
}

impl FromIterator<Diagnostic> for Diagnostics {
    fn from_iter<I: IntoIterator<Item = Diagnostic>>(diagnostics: I) -> Self {
        let mut all: Vec<_> = diagnostics.into_iter().collect();
        all.sort_by(|a, b| a.path.cmp(&b.path));
        all.dedup();
        Self(all)
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a> IntoIterator for &'a Diagnostics {
    type Item = &'a Diagnostic;
    type IntoIter = std::slice::Iter<'a, Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        for diagnostic in self {
            write!(f, "{separator}{diagnostic}")?;
            separator = "\n";
        }
        Ok(())
    }
}

impl std::error::Error for Diagnostics {}

/// How strictly to validate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValidationOptions {
    unknown_fields: Severity,
}

impl ValidationOptions {
    /// As strict as `kubectl apply --validate=strict`.
    pub fn new() -> Self {
        Self { unknown_fields: Severity::Error }
    }

    /// Sets the severity of a field that the real CRD lacks. A warning suits manifests for an
    /// operator newer than this crate.
    #[must_use]
    pub fn with_unknown_fields(mut self, severity: Severity) -> Self {
        self.unknown_fields = severity;
        self
    }

    /// The severity of a field that the real CRD lacks.
    pub fn unknown_fields(&self) -> Severity {
        self.unknown_fields
    }
}

impl Default for ValidationOptions {
    fn default() -> Self {
        Self::new()
    }
}
