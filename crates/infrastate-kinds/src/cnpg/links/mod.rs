//! Checks between objects that are given together.

mod directory;
mod facts;
mod notes;
mod rules;

use std::fmt;

use serde_json::Value;

use self::facts::{Fact, Object, field_path};
use self::notes::Notes;
use crate::manifest::{Diagnostic, Document, FieldPath, Severity};

/// Finds faults that show only between objects, such as a misspelt Cluster or two objects for one
/// database. Add every manifest, in any order, and then ask for the [`warnings`](Self::warnings).
///
/// An object that is not among them may exist elsewhere. So a name that matches nothing gets a
/// warning only if an object that was added seems to be meant.
///
/// ```
/// use infrastate_kinds::cnpg::{Cluster, ClusterSpec, Database, DatabaseSpec, Links};
/// use infrastate_kinds::manifest::Kind;
///
/// let mut links = Links::new();
/// links.add(&Cluster::new("orders", ClusterSpec::new().with_storage("1Gi")).to_value());
/// links.add(&Database::new("shop", DatabaseSpec::new("ordres", "shop", "app")).to_value());
///
/// let warnings = links.warnings();
/// assert_eq!(warnings[0].index(), 1);
/// assert_eq!(warnings[0].diagnostic().hint(), r#"did you mean "orders"?"#);
/// ```
#[derive(Default)]
pub struct Links {
    notes: Notes,
    added: usize,
}

impl Links {
    /// An empty set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Notes the names in a manifest of any kind. It need not be valid.
    pub fn add(&mut self, manifest: &Value) {
        self.note(manifest, |_| 0);
    }

    /// As [`add`](Self::add), and its warnings will have lines.
    pub fn add_document(&mut self, document: &Document) {
        self.note(document.value(), |path| document.line(path));
    }

    fn note(&mut self, manifest: &Value, line: impl Fn(&FieldPath) -> usize) {
        self.notes.add(manifest, self.added, line);
        self.added += 1;
    }

    /// How many manifests were added.
    pub fn len(&self) -> usize {
        self.added
    }

    /// Whether none was added.
    pub fn is_empty(&self) -> bool {
        self.added == 0
    }

    /// Forgets all but the first `len` manifests, as when the rest came from a broken file.
    pub fn truncate(&mut self, len: usize) {
        self.notes.truncate(len);
        self.added = self.added.min(len);
    }

    /// The faults between the manifests, in the order in which those were added.
    pub fn warnings(&self) -> Vec<LinkWarning> {
        self.notes.unpacked(rules::check)
    }
}

impl fmt::Debug for Links {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Links").field("len", &self.added).finish_non_exhaustive()
    }
}

/// A fault that [`Links`] found, and the object that it is in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkWarning {
    index: usize,
    kind: &'static str,
    name: Box<str>,
    line: u32,
    diagnostic: Diagnostic,
}

impl LinkWarning {
    fn new(object: &Object<'_>, at: &Fact<'_>, message: &str, hint: &str) -> Self {
        Self {
            index: object.index,
            kind: object.kind,
            name: object.name().text.into(),
            line: at.line,
            diagnostic: Diagnostic::new(
                Severity::Warning,
                field_path(at.field, at.item),
                message,
                hint,
            ),
        }
    }

    /// The object's place among all that were added, from 0.
    pub fn index(&self) -> usize {
        self.index
    }

    /// The object's kind.
    pub fn kind(&self) -> &str {
        self.kind
    }

    /// The object's name, if it has one.
    pub fn name(&self) -> Option<&str> {
        Some(&*self.name).filter(|name| !name.is_empty())
    }

    /// The line of the field, if the object was added as a [`Document`].
    pub fn line(&self) -> Option<usize> {
        Some(self.line as usize).filter(|line| *line > 0)
    }

    /// The field, what is wrong with it, and what to do.
    pub fn diagnostic(&self) -> &Diagnostic {
        &self.diagnostic
    }
}
