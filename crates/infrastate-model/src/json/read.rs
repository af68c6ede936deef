//! Borrowing forms of JSON strings and objects.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// A string that is copied only if it has escapes. A bare `Cow` in a collection always copies.
#[derive(Default, Deserialize)]
#[serde(transparent)]
pub(crate) struct Text<'a>(#[serde(borrow)] pub(crate) Cow<'a, str>);

impl<'a> Text<'a> {
    /// Reads `json`, a well-formed value within `document`. Fails if it is no string.
    pub(crate) fn from_json(document: &str, json: &'a str) -> crate::Result<Self> {
        match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(text) if text.bytes().all(|byte| byte != b'\\') => Ok(Self(text.into())),
            _ => super::parse_part(document, json),
        }
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// The text of a well-formed value.
#[derive(Clone, Copy)]
pub(crate) struct Raw<'a>(pub(super) &'a str);

impl<'a> Raw<'a> {
    pub(crate) fn get(self) -> &'a str {
        self.0
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Raw<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(|value| Self(value.get()))
    }
}

/// The members of an object in file order, by default with their values unread.
pub(crate) struct Members<'a, V = Raw<'a>>(pub(crate) Vec<(Text<'a>, V)>);

impl<'a> Members<'a> {
    /// The text of a member that is there and not null. The last of a name wins, as in Go.
    pub(crate) fn get(&self, name: &str) -> Option<&'a str> {
        let (_, value) = self.0.iter().rfind(|(key, _)| **key == *name)?;
        Some(value.get()).filter(|text| *text != "null")
    }

    /// Reads a member that is there and not null. `document` is the text that holds this object.
    pub(crate) fn read<T: Deserialize<'a>>(
        &self,
        document: &str,
        name: &str,
    ) -> crate::Result<Option<T>> {
        self.get(name).map(|part| super::parse_part(document, part)).transpose()
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(key, _)| **key == *name)
    }
}

impl<'de: 'a, 'a, V: Deserialize<'de>> Deserialize<'de> for Members<'a, V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Collect<'a, V>(PhantomData<(&'a (), V)>);

        impl<'de: 'a, 'a, V: Deserialize<'de>> Visitor<'de> for Collect<'a, V> {
            type Value = Members<'a, V>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut members = Vec::with_capacity(8);
                while let Some(member) = map.next_entry()? {
                    members.push(member);
                }
                Ok(Members(members))
            }
        }

        deserializer.deserialize_map(Collect(PhantomData))
    }
}
