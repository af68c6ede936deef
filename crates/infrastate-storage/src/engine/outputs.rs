//! The outputs of a state's newest revision, kept where they can be read without its body.

use std::fmt;

use bytes::Bytes;
use infrastate_model::StateFormat;
use serde::de::{self, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::entry::{Entry, is_hex};
use super::head::ID_BYTES;
use super::{Engine, envelope, frame, layout};
use crate::document::checksum;
use crate::task::compute;
use crate::{ErrorKind, Key, Result, StateOutputs};

/// Where the text of a state's member `outputs` is. Its JSON is part of the stored format.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(deny_unknown_fields, rename_all = "lowercase")]
pub(super) enum KeptOutputs {
    Text(String),
    /// Too long for the head, which every lock rewrites.
    Record {
        id: String,
        checksum: String,
    },
}

/// The value for a head's field, and the record that it needs if that is new.
pub(super) type NewOutputs = (Option<KeptOutputs>, Option<(String, Bytes)>);

impl KeptOutputs {
    pub(super) fn is_sound(&self) -> bool {
        !matches!(self, Self::Record { id, .. } if !is_hex(id, ID_BYTES))
    }

    pub(super) fn record_key(&self, key: &Key) -> Option<String> {
        match self {
            Self::Text(_) => None,
            Self::Record { id, .. } => Some(layout::outputs(key, id)),
        }
    }
}

impl Engine {
    /// What to keep of the outputs of `document`, given what is kept `before`.
    pub(super) async fn keep_outputs(
        &self,
        key: &Key,
        entry: &Entry,
        document: &Bytes,
        before: Option<&KeptOutputs>,
    ) -> Result<NewOutputs> {
        if entry.to_revision().format() != Some(StateFormat::Tofu) {
            return Ok((None, None));
        }
        let (engine, key, before) = (self.clone(), key.clone(), before.cloned());
        let document = document.clone();
        compute(document.len() as u64, move || {
            let Some(text) = find_outputs(&document) else { return Ok((None, None)) };
            if text.len() <= engine.tuning.longest_inline_outputs {
                return Ok((Some(KeptOutputs::Text(text.to_owned())), None));
            }
            let checksum = checksum(text.as_bytes());
            if matches!(&before, Some(KeptOutputs::Record { checksum: kept, .. }) if *kept == checksum)
            {
                return Ok((before, None));
            }
            let frame = frame::compress(text.as_bytes())?;
            if frame.len() > engine.tuning.largest_payload {
                return Ok((None, None));
            }
            let id = envelope::nonce::<ID_BYTES>()?;
            let record_key = layout::outputs(&key, &id);
            let record = engine.records.wrap(&record_key, &frame)?;
            Ok((Some(KeptOutputs::Record { id, checksum }), Some((record_key, record))))
        })
        .await
    }

    /// The body has the outputs too, so whatever is amiss with the kept ones, it is read instead.
    pub(super) async fn read_newest_outputs(&self, key: &Key) -> Result<Option<StateOutputs>> {
        let head = self.load_head(key).await?.head;
        if let (Some(kept), Some(newest)) = (&head.outputs, head.newest())
            && let Some(text) = self.fetch_outputs(key, kept).await?
        {
            let state = [br#"{"version": 4, "outputs": "#, &text[..], b"}"].concat();
            if let Ok(outputs) = StateOutputs::parse(key, state.into(), newest.to_revision()).await
            {
                return Ok(Some(outputs));
            }
        }
        StateOutputs::of_document(key, self.read_from(key, head, None).await?).await
    }

    async fn fetch_outputs(&self, key: &Key, kept: &KeptOutputs) -> Result<Option<Bytes>> {
        let id = match kept {
            KeptOutputs::Text(text) => return Ok(Some(text.clone().into())),
            KeptOutputs::Record { id, .. } => id,
        };
        let frame = match self.records.payload(&layout::outputs(key, id)).await {
            Ok(Some(frame)) => frame,
            Err(error) if error.kind() != ErrorKind::Damaged => return Err(error),
            _ => return Ok(None),
        };
        let limit = self.limits.document_size();
        compute(u64::MAX, move || frame::decompress(&frame, limit)).await
    }
}

/// The text of the outputs of a whole tofu state, if it is of version 4.
///
/// Clients write them before the resources, so this reads little of a large state.
fn find_outputs(state: &[u8]) -> Option<&str> {
    #[derive(Default)]
    struct Found<'a> {
        version: Option<&'a RawValue>,
        outputs: Option<&'a RawValue>,
        is_final: bool,
    }

    impl<'a> Visitor<'a> for &mut Found<'a> {
        type Value = ();

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("a state")
        }

        fn visit_map<A: MapAccess<'a>>(self, mut members: A) -> Result<(), A::Error> {
            while self.version.is_none() || self.outputs.is_none() {
                match members.next_key::<String>()?.as_deref() {
                    Some("version") => self.version = Some(members.next_value()?),
                    Some("outputs") => self.outputs = Some(members.next_value()?),
                    Some(_) => members.next_value::<IgnoredAny>().map(drop)?,
                    None => break,
                }
            }
            self.is_final = true;
            Err(de::Error::custom("the rest is not needed"))
        }
    }

    let mut found = Found::default();
    let _ = serde_json::Deserializer::from_slice(state).deserialize_map(&mut found);
    (found.is_final && found.version?.get() == "4")
        .then(|| found.outputs.map_or("{}", RawValue::get))
}
