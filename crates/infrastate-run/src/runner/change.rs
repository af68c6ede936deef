//! What happens to one resource.

use std::fmt;

use infrastate_cty::Value;
use infrastate_cty::text::printable;
use serde::{Deserialize, Serialize};

use crate::Secrets;

/// A change to one resource.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Change {
    kind: ChangeKind,
    resource: String,
    attributes: Vec<AttributeChange>,
}

impl Change {
    /// A change to the resource that its runner calls `resource`.
    pub fn new(kind: ChangeKind, resource: impl Into<String>) -> Self {
        Self { kind, resource: resource.into(), attributes: Vec::new() }
    }

    /// Adds an attribute that changes. `None` stands for a side on which it is absent.
    ///
    /// Mark a secret with [`Value::sensitive`]. An operation also hides the secrets that it knows.
    #[must_use]
    pub fn with_attribute(
        mut self,
        path: impl fmt::Display,
        old: Option<Value>,
        new: Option<Value>,
    ) -> Self {
        self.attributes.push(AttributeChange { path: path.to_string(), old, new });
        self
    }

    /// What happens to the resource.
    pub fn kind(&self) -> ChangeKind {
        self.kind
    }

    /// The resource's name or address.
    pub fn resource(&self) -> &str {
        &self.resource
    }

    /// The attributes that change, if the runner says.
    pub fn attributes(&self) -> &[AttributeChange] {
        &self.attributes
    }

    /// Whether it deletes or replaces the resource, and so needs consent.
    pub fn is_destructive(&self) -> bool {
        matches!(self.kind, ChangeKind::Delete | ChangeKind::Replace)
    }

    /// Marks each old value whose place an unmarked copy of one of `secrets` takes. It holds the secret
    /// from before, which nobody knows to look for.
    pub(crate) fn with_old_secrets_marked(mut self, secrets: &Secrets) -> Self {
        let has_copy = |new: &Value| secrets.scrub_value(new) != Secrets::new().scrub_value(new);
        for attribute in self.attributes.iter_mut().filter(|it| it.old.is_some()) {
            if attribute.new.as_ref().is_some_and(has_copy) {
                attribute.old = attribute.old.take().map(Value::sensitive);
            }
        }
        self
    }

    /// An address or a path can hold a secret too, as a key.
    pub(crate) fn scrubbed(&self, secrets: &Secrets) -> Self {
        let marked = self.clone().with_old_secrets_marked(secrets);
        let attributes = marked.attributes.iter().map(|attribute| AttributeChange {
            path: secrets.scrub(&attribute.path),
            old: attribute.old.as_ref().map(|old| secrets.scrub_value(old)),
            new: attribute.new.as_ref().map(|new| secrets.scrub_value(new)),
        });
        let resource = secrets.scrub(&self.resource);
        Self { kind: self.kind, resource, attributes: attributes.collect() }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.kind, printable(&self.resource))
    }
}

/// An attribute's value before and after a [`Change`]. It prints as `size: "small" -> "large"`.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct AttributeChange {
    path: String,
    old: Option<Value>,
    new: Option<Value>,
}

impl AttributeChange {
    /// Where it is in the resource, such as `tags.Team`. It is empty for the whole of an output.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The value before, unless the attribute is new.
    pub fn before(&self) -> Option<&Value> {
        self.old.as_ref()
    }

    /// The value after, which may be unknown, unless the attribute goes away.
    pub fn after(&self) -> Option<&Value> {
        self.new.as_ref()
    }
}

impl fmt::Display for AttributeChange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if self.path.is_empty() { "value" } else { &self.path };
        let line = match (&self.old, &self.new) {
            (Some(old), Some(new)) => format!("{name}: {old} -> {new}"),
            (Some(old), None) => format!("{name}: {old} -> (absent)"),
            (None, Some(new)) => format!("{name}: {new}"),
            (None, None) => name.to_owned(),
        };
        formatter.write_str(&printable(&line))
    }
}

/// What happens to a resource.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ChangeKind {
    /// It is made.
    Create,
    /// It is changed in place.
    Update,
    /// It is deleted and made again, in either order.
    Replace,
    /// It is deleted.
    Delete,
    /// It exists, and enters the state.
    Import,
    /// It leaves the state, and still exists.
    Forget,
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Replace => "replace",
            Self::Delete => "delete",
            Self::Import => "import",
            Self::Forget => "forget",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_value_that_a_secret_replaces_is_hidden_too() {
        let secrets = Secrets::new();
        secrets.add("new-secret");
        for (old, new, expected) in [
            (r#""pg://old-secret""#, r#""pg://new-secret""#, "a: (sensitive) -> (sensitive)"),
            (r#"["old-secret"]"#, r#"["new-secret", 1]"#, "a: (sensitive) -> [(sensitive), 1]"),
            (r#""small""#, r#""large""#, r#"a: "small" -> "large""#),
        ] {
            let [old, new] = [old, new].map(|json| Value::from_json(json).ok());
            let change = Change::new(ChangeKind::Update, "it").with_attribute("a", old, new);
            assert_eq!(change.scrubbed(&secrets).attributes()[0].to_string(), expected);
        }
    }
}
