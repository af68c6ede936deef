//! An object that owns its members, as slices of the document that they came from.

use std::borrow::Cow;

use bytes::Bytes;
use serde::de::DeserializeOwned;

use super::Members;

/// Nearly every name in a state is one of these, so that names need no memory of their own.
const COMMON_NAMES: [&str; 8] = [
    "attributes",
    "dependencies",
    "identity_schema_version",
    "private",
    "provider",
    "schema_version",
    "sensitive_attributes",
    "status",
];

/// Members in file order. Each value is well-formed JSON, kept as it was written.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Fields(Vec<(Cow<'static, str>, Bytes)>);

impl Fields {
    /// Keeps all of `members`, which were read from `source`, but those named in `except`.
    pub(crate) fn share(source: &Bytes, members: &Members<'_>, except: &[&str]) -> Self {
        let kept = || members.0.iter().filter(|(name, _)| !except.contains(&&**name));
        let mut fields = Vec::with_capacity(kept().count());
        fields.extend(kept().map(|(name, value)| {
            let common = COMMON_NAMES.into_iter().find(|common| *common == &**name);
            let name = common.map_or_else(|| Cow::Owned(name.to_string()), Cow::Borrowed);
            (name, source.slice_ref(value.get().as_bytes()))
        }));
        Self(fields)
    }

    /// Copies `members`.
    pub(crate) fn copy(members: &Members<'_>) -> Self {
        let copied = members.0.iter().map(|(name, value)| {
            (Cow::Owned(name.to_string()), Bytes::copy_from_slice(value.get().as_bytes()))
        });
        Self(copied.collect())
    }

    /// The JSON of a member that is there and not null.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        let (_, value) = self.0.iter().rfind(|(key, _)| key == name)?;
        Some(as_text(value)).filter(|json| *json != "null")
    }

    /// A member's value, if it is there and of that type.
    pub(crate) fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.get(name)?).ok()
    }

    /// Replaces a member where it stands, or adds it at the end.
    pub(crate) fn set(&mut self, name: &str, json: impl Into<String>) {
        let json = Bytes::from(json.into());
        match self.0.iter_mut().rfind(|(key, _)| key == name) {
            Some((_, value)) => *value = json,
            None => self.0.push((Cow::Owned(name.to_owned()), json)),
        }
    }

    /// Adds the members of `other`, without copying their values.
    pub(crate) fn with_all(mut self, other: &Self) -> Self {
        self.0.extend_from_slice(&other.0);
        self
    }

    pub(crate) fn remove(&mut self, name: &str) {
        self.0.retain(|(key, _)| key != name);
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (&**name, as_text(value)))
    }
}

impl<'a> FromIterator<(&'a str, String)> for Fields {
    fn from_iter<I: IntoIterator<Item = (&'a str, String)>>(members: I) -> Self {
        Self(
            members.into_iter().map(|(name, json)| (name.to_owned().into(), json.into())).collect(),
        )
    }
}

fn as_text(value: &Bytes) -> &str {
    // Every value was a `str` before it became `Bytes`.
    str::from_utf8(value).unwrap_or("null")
}
