//! The resources of a checkpoint.

use std::fmt;

use bytes::Bytes;
use infrastate_cty::Value;

use super::property::SECRET;
use super::{STACK_TYPE, Urn, read_value};
use crate::json::{self, Fields, Members, Scanner};
use crate::secrets::may_have_secret_name;
use crate::{Error, Result, value};

/// One resource of a checkpoint. Its values stay text until they are asked for, and its `Debug`
/// shows none.
#[derive(Clone)]
pub struct Resource {
    urn: Urn,
    fields: Fields,
}

/// A step that Pulumi started and did not finish, so that its outcome is not known.
#[derive(Clone, Debug)]
pub struct PendingOperation {
    kind: String,
    resource: Resource,
}

impl Resource {
    /// `json` is a slice of `text`, which is a slice of `source`.
    pub(super) fn read(source: &Bytes, text: &str, json: &str) -> Result<Self> {
        let members = Scanner::read(text, json, Scanner::members)?;
        let urn: String = members.read(text, "urn")?.unwrap_or_default();
        let place = members.get("urn").unwrap_or(json);
        let urn = urn.parse().map_err(|error| json::locate(error, text, place))?;
        let mut values = ["inputs", "outputs"].into_iter().filter_map(|name| members.get(name));
        if let Some(other) = values.find(|json| !json.starts_with('{')) {
            return Err(json::locate(Error::invalid("expected an object"), text, other));
        }
        Ok(Self { urn, fields: Fields::share(source, &members, &["urn"]) })
    }

    /// Its name within the stack. A [deleted](Self::is_deleted) resource may share it with another.
    pub fn urn(&self) -> &Urn {
        &self.urn
    }

    /// The provider's name for the real object.
    pub fn id(&self) -> Option<String> {
        self.text("id")
    }

    /// The URN of its parent.
    pub fn parent(&self) -> Option<String> {
        self.text("parent")
    }

    /// Its provider's URN and ID, joined by `::`.
    pub fn provider(&self) -> Option<String> {
        self.text("provider")
    }

    /// The URNs of the resources that it depends on.
    pub fn dependencies(&self) -> Vec<String> {
        self.fields.read("dependencies").unwrap_or_default()
    }

    /// Whether a provider manages it. Otherwise it is a component, which only groups others.
    pub fn is_custom(&self) -> bool {
        self.flag("custom")
    }

    /// Whether the stack only read it.
    pub fn is_external(&self) -> bool {
        self.flag("external")
    }

    /// Whether Pulumi refuses to delete it.
    pub fn is_protected(&self) -> bool {
        self.flag("protect")
    }

    /// Whether the next update will replace it.
    pub fn is_tainted(&self) -> bool {
        self.flag("taint")
    }

    /// Whether it has been replaced, and only waits for its deletion.
    pub fn is_deleted(&self) -> bool {
        self.flag("delete")
    }

    /// Whether it is the stack itself, whose outputs are the stack's.
    pub fn is_stack(&self) -> bool {
        self.urn.resource_type() == STACK_TYPE && self.parent().is_none()
    }

    /// What the program asked for, as an object. It is read, and fails, like [`read_value`].
    pub fn inputs(&self) -> Result<Value> {
        self.marked(&self.stored("inputs")?)
    }

    /// What the provider answered, as an object. It is read, and fails, like [`read_value`].
    pub fn outputs(&self) -> Result<Value> {
        self.marked(&self.stored("outputs")?)
    }

    /// One object of its outputs, its `id`, and the inputs that no output is named like.
    ///
    /// The stack's own resource has none, since its outputs are the checkpoint's.
    pub fn attributes(&self) -> Result<Value> {
        self.marked(&self.stored_attributes()?)
    }

    /// The attributes as the file has them.
    pub(crate) fn stored_attributes(&self) -> Result<Value> {
        if self.is_stack() {
            return Ok(Value::empty_object());
        }
        let mut attributes = value::to_map(&self.stored("inputs")?);
        attributes.extend(self.id().map(|id| ("id".to_owned(), id.into())));
        attributes.extend(value::to_map(&self.stored("outputs")?));
        Ok(attributes.into())
    }

    /// The outputs as the file has them.
    pub(crate) fn stored_outputs(&self) -> Result<Value> {
        self.stored("outputs")
    }

    /// The JSON that its attributes come from.
    pub(crate) fn attribute_texts(&self) -> impl Iterator<Item = &str> {
        ["inputs", "id", "outputs"].into_iter().filter_map(|name| self.fields.get(name))
    }

    pub(crate) fn may_have_secrets(&self) -> bool {
        self.attribute_texts().any(|json| json.contains(SECRET) || may_have_secret_name(json))
    }

    pub(crate) fn is_written_like(&self, other: &Self) -> bool {
        self.fields == other.fields
    }

    /// The URN, with a word for one that waits for its deletion.
    pub(crate) fn label(&self) -> String {
        format!("{}{}", self.urn, if self.is_deleted() { " (to be deleted)" } else { "" })
    }

    fn stored(&self, name: &str) -> Result<Value> {
        Value::from_json(self.fields.get(name).unwrap_or("{}"))
            .map_err(|error| Error::from_value(&error, name).about(&self.urn))
    }

    fn marked(&self, stored: &Value) -> Result<Value> {
        read_value(stored).map_err(|error| error.about(&self.urn))
    }

    fn text(&self, name: &str) -> Option<String> {
        self.fields.read(name).filter(|text: &String| !text.is_empty())
    }

    fn flag(&self, name: &str) -> bool {
        self.fields.get(name) == Some("true")
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Resource").field("urn", &self.urn).finish_non_exhaustive()
    }
}

impl PendingOperation {
    /// `None` if a member is missing.
    pub(super) fn read(source: &Bytes, text: &str, members: &Members<'_>) -> Result<Option<Self>> {
        let Some((kind, json)) = members.read(text, "type")?.zip(members.get("resource")) else {
            return Ok(None);
        };
        Ok(Some(Self { kind, resource: Resource::read(source, text, json)? }))
    }

    /// `creating`, `updating`, `deleting`, `reading` or `importing`.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// The resource as it was known before the step.
    pub fn resource(&self) -> &Resource {
        &self.resource
    }
}
