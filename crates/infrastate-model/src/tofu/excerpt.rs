//! One resource of a version 4 state, found again in another revision without reading the rest.

use memchr::memmem;

use super::Address;
use crate::StateDocument;
use crate::json::{self, Raw};
use crate::skim::skim;

/// The text of an element of `resources`.
///
/// A search for its head, which names the resource, finds nothing inside an attribute: a string has
/// its quotes escaped, and the clients sort the keys of an object, whereas the head has `type` before
/// `name`.
pub(crate) struct Excerpt {
    text: String,
    /// How much of the text comes before `"instances"`.
    head: usize,
}

impl Excerpt {
    /// The entry that holds `address`. `None` if the clients would not have written it so.
    pub(crate) fn of(state: &[u8], address: &Address) -> Option<Self> {
        let [resource_type, name] = [address.resource_type(), address.name()].map(json::string);
        let mut namesakes = Vec::new();
        skim(str::from_utf8(state).ok()?, &mut |entry| {
            let has = |member, json: &str| entry.members.get(member) == Some(json);
            namesakes
                .extend((has("type", &resource_type) && has("name", &name)).then_some(entry.text));
        })
        .ok()?;
        namesakes.into_iter().filter_map(Self::new).find(|excerpt| {
            matches!(excerpt.to_state(), Some(StateDocument::Tofu(it)) if it.instance(address).is_some())
        })
    }

    fn new(text: &str) -> Option<Self> {
        let head = &text[..text.find("\"instances\"")?];
        let is_unsorted = head.find("\"type\"")? < head.find("\"name\"")?;
        is_unsorted.then(|| Self { text: text.to_owned(), head: head.len() })
    }

    pub(crate) fn is_in(&self, state: &[u8]) -> bool {
        self.rest_of(state).is_some_and(|rest| rest.starts_with(self.text.as_bytes()))
    }

    /// The entry of `state` that has the same head.
    pub(crate) fn counterpart(&self, state: &[u8]) -> Option<Self> {
        let mut values = serde_json::Deserializer::from_slice(self.rest_of(state)?).into_iter();
        let text: Raw<'_> = values.next()?.ok()?;
        Self::new(text.get())
    }

    /// A state that has this resource alone.
    pub(crate) fn to_state(&self) -> Option<StateDocument> {
        StateDocument::from_bytes(format!(r#"{{"version":4,"resources":[{}]}}"#, self.text)).ok()
    }

    fn rest_of<'a>(&self, state: &'a [u8]) -> Option<&'a [u8]> {
        memmem::find(state, &self.text.as_bytes()[..self.head]).map(|start| &state[start..])
    }
}
