//! The record of one object, kept as the text that it was read from.

use std::ops::Range;
use std::sync::OnceLock;

use bytes::Bytes;
use infrastate_cty::Value;

use super::splice::{self, Changes, as_text};
use crate::json::Members;
use crate::tofu::Address;
use crate::{Result, value};

#[derive(Clone)]
pub(super) struct Object {
    pub(super) text: Bytes,
    pub(super) deposed: Option<String>,
    /// Where in `text` the dependencies are. They stay as they were read until the state is written.
    pub(super) dependencies: Option<Range<usize>>,
    /// The number of the state that it was read from, and its address there.
    pub(super) origin: (usize, Address),
    /// Read when it is first needed.
    pub(super) id: OnceLock<Option<String>>,
}

impl Object {
    pub(super) fn members(&self) -> Result<Members<'_>> {
        splice::members(as_text(&self.text))
    }

    /// The member `name`, if it is a string that is not empty.
    pub(super) fn string(&self, name: &str) -> Option<String> {
        string(&self.members().ok()?, name)
    }

    pub(super) fn is_tainted(&self) -> bool {
        self.string("status").is_some_and(|status| status == "tainted")
    }

    /// The `id` attribute, unless it is missing or empty.
    pub(super) fn id(&self) -> Option<&str> {
        let read = || {
            let members = self.members().ok()?;
            id(members.get("attributes").or_else(|| members.get("attributes_flat"))?)
        };
        self.id.get_or_init(read).as_deref()
    }

    pub(super) fn has_id(&self, id: &str) -> bool {
        self.id() == Some(id)
    }

    pub(super) fn change(&mut self, changes: Changes<'_>) -> Result<()> {
        let text = splice::rewrite(as_text(&self.text), changes)?;
        self.dependencies = dependencies(&text, &splice::members(&text)?);
        self.text = text.into();
        Ok(())
    }

    /// Whether both records say the same, apart from the members in `ignored`.
    pub(super) fn is_like(&self, other: &Self, ignored: &[&str]) -> bool {
        // A client that has written the state since may have added or dropped empty members.
        let content = |object: &Self| {
            let whole = Value::from_json(&object.text).ok()?;
            let is_empty = |part: &Value| {
                part.is_null() || part.as_u64() == Some(0) || part.as_slice() == Some(&[])
            };
            let kept =
                whole.entries().filter(|(name, it)| !ignored.contains(name) && !is_empty(it));
            Some(Value::object(kept))
        };
        self.text == other.text
            || content(self).zip(content(other)).is_some_and(|(a, b)| value::same(&a, &b))
    }
}

pub(super) fn dependencies(text: &str, members: &Members<'_>) -> Option<Range<usize>> {
    members.get("dependencies").map(|list| splice::range(text, list))
}

pub(super) fn string(members: &Members<'_>, name: &str) -> Option<String> {
    serde_json::from_str(members.get(name)?).ok().filter(|text: &String| !text.is_empty())
}

/// The `id` in the JSON object `attributes`, be it a string or a number.
fn id(attributes: &str) -> Option<String> {
    let members = splice::members(attributes).ok()?;
    let number = || members.get("id").filter(|it| it.parse::<f64>().is_ok()).map(str::to_owned);
    string(&members, "id").or_else(number)
}

pub(super) fn has_id(attributes: &str, wanted: &str) -> bool {
    id(attributes).is_some_and(|id| id == wanted)
}
