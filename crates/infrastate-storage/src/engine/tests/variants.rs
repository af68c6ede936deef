//! Broken variants of the protocol, which the simulation must catch.
//!
//! Each changes what the engine stores just as an engine with that fault would.

use bytes::Bytes;
use serde_json::{Value, json};

use crate::engine::{envelope, label, layout};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Variant {
    /// Putting a head does not compare its version.
    UnconditionalPuts,
    ReleasedLocksAreForgotten,
    HoldersWritesAreForgotten,
    /// Writers cannot tell that a prune has come between.
    OneEpoch,
    /// A part and its copy are one record, so harm to either takes both.
    NoCopies,
    NoLabels,
    /// A page's key is its index, so that two lines of history share it.
    SharedPages,
}

impl Variant {
    pub(super) const ALL: [Self; 7] = [
        Self::UnconditionalPuts,
        Self::ReleasedLocksAreForgotten,
        Self::HoldersWritesAreForgotten,
        Self::OneEpoch,
        Self::NoCopies,
        Self::NoLabels,
        Self::SharedPages,
    ];

    /// The key and the record that this variant stores in place of the real ones.
    pub(super) fn distort(self, key: &str, record: &Bytes) -> (String, Bytes) {
        let (mut key, mut payload) = (key.to_owned(), envelope::open(key, record, None).unwrap());
        let shared_id = "0".repeat(16);
        if key.starts_with(layout::HEADS) {
            let mut head: Value = serde_json::from_slice(&payload).unwrap();
            let pages = head["pages"].as_array().map_or(0, Vec::len);
            let change = match self {
                Self::ReleasedLocksAreForgotten => Some(("/released", json!([]))),
                Self::HoldersWritesAreForgotten => Some(("/holder/has_written", json!(false))),
                Self::OneEpoch => Some(("/epoch", json!("0"))),
                Self::SharedPages => Some(("/pages", json!(vec![&shared_id; pages]))),
                _ => None,
            };
            if let Some((field, value)) =
                change.and_then(|it| Some((head.pointer_mut(it.0)?, it.1)))
            {
                *field = value;
            }
            payload = head.to_string().into();
        } else if self == Self::SharedPages && key.starts_with(layout::PAGES) {
            key = format!("{}-{shared_id}", key.split_once('-').unwrap().0);
        } else if self == Self::NoLabels && label::read(&key, &payload).unwrap().is_some() {
            payload.truncate(payload.len() - 1);
        }
        let record = envelope::wrap(&key, &payload, None).unwrap();
        (key, record)
    }
}
