//! A state's value: as it is, compressed, or cut into pieces that the key then lists.

use std::io::Write;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use infrastate_storage::in_place::Stored;
use infrastate_storage::task::{Backoff, compute};
use infrastate_storage::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::TofuConsul;
use super::agent::{Pair, Step};
use super::keys::{StateKey, pieced_by};
use crate::names::is_plain_path;
use crate::remote::{gzip, md5_hex, random};

/// The most that a key holds, and the most that a transaction's JSON may be.
pub(super) const PIECE: usize = 512 << 10;
/// What fits in a transaction as base64, with room for the rest of it.
const LARGEST_WHOLE: usize = (PIECE - (8 << 10)) / 4 * 3;
const GZIP_START: u8 = 0x1f;

/// What the key of a state in pieces holds.
#[derive(Deserialize)]
struct Head {
    chunks: Vec<String>,
    /// The MD5 of the state before compression.
    #[serde(rename = "current-hash")]
    hash: String,
}

/// What a write must know of the value that it replaces.
#[derive(Default, Deserialize, Serialize)]
struct Tag {
    index: u64,
    pieces: Vec<String>,
}

impl TofuConsul {
    pub(super) async fn read_state(&self, state: &StateKey) -> Result<Option<Stored>> {
        let (mut pair, mut contention) =
            (self.agent.get(state.as_str()).await?, Backoff::contention());
        loop {
            let Some(Pair { value, index, .. }) = pair.filter(|it| !it.value.is_empty()) else {
                return Ok(None);
            };
            let head = serde_json::from_slice::<Head>(&value).ok();
            let stored = match self.assemble(state, &value, head.as_ref()).await {
                Ok(bytes) => Stored::new(bytes),
                Err(damage) if damage.kind() == ErrorKind::Damaged => {
                    // A writer deletes the old pieces as soon as the key lists the new ones.
                    pair = self.agent.get(state.as_str()).await?;
                    if pair.as_ref().is_some_and(|now| now.index == index) {
                        Stored::new(value).with_damage(damage)
                    } else if contention.pause().await {
                        continue;
                    } else {
                        return Err(Error::new(ErrorKind::Unavailable, "the state keeps changing"));
                    }
                }
                Err(error) => return Err(error),
            };
            let tag = Tag { index, pieces: head.map(|head| head.chunks).unwrap_or_default() };
            return Ok(Some(stored.with_tag(json!(tag).to_string())));
        }
    }

    async fn assemble(
        &self,
        state: &StateKey,
        value: &Bytes,
        head: Option<&Head>,
    ) -> Result<Bytes> {
        let damage = |fault: &str| {
            let advice = "restore it from a snapshot of Consul, or force a write to replace it";
            Error::new(ErrorKind::Damaged, format!("{} {fault}; {advice}", state.as_str()))
        };
        let mut bytes = value.clone();
        if let Some(head) = head {
            let mut joined = Vec::new();
            for key in &head.chunks {
                let piece = if is_plain_path(key) { self.agent.get(key).await? } else { None };
                let piece = piece.ok_or_else(|| damage(&format!("lacks its piece {key:?}")))?;
                joined.extend_from_slice(&piece.value);
                self.limits.check_document_size(joined.len() as u64)?;
            }
            bytes = joined.into();
        }
        if bytes.first() == Some(&GZIP_START) {
            bytes = gzip::inflate(bytes, self.limits, damage("is no whole gzip")).await?;
        }
        self.limits.check_document_size(bytes.len() as u64)?;
        match head {
            Some(head) if md5_hex(bytes.clone()).await? != head.hash => {
                Err(damage("has pieces that do not match its hash"))
            }
            _ => Ok(bytes),
        }
    }

    /// Makes the change in one transaction with `fence`, if the key is as it was for `old`.
    pub(super) async fn replace_state(
        &self,
        state: &StateKey,
        old: Option<&Stored>,
        bytes: Option<Bytes>,
        fence: Option<Step>,
    ) -> Result<bool> {
        let tag = match old.and_then(Stored::tag) {
            Some(tag) => serde_json::from_str(tag).unwrap_or_default(),
            // An empty value is no state, but it is in the way of creating one.
            None => match self.agent.get(state.as_str()).await? {
                Some(pair) if !pair.value.is_empty() => return Ok(false),
                empty => Tag { index: empty.map_or(0, |pair| pair.index), pieces: Vec::new() },
            },
        };
        let mut new_pieces = Vec::new();
        let result = async {
            let change = match bytes {
                Some(bytes) => {
                    let value = self.prepare(state, bytes, &mut new_pieces).await?;
                    Step::new("cas", state.as_str()).with_value(&value)
                }
                None => Step::new("delete-cas", state.as_str()),
            };
            self.agent.transact(fence.into_iter().chain([change.with("Index", tag.index)])).await
        }
        .await;
        match &result {
            Ok(true) => self.discard(state, &tag.pieces).await,
            // Either set may be the state now.
            Err(error) if error.kind() == ErrorKind::OutcomeUnknown => {}
            _ => self.discard(state, &new_pieces).await,
        }
        result
    }

    /// The value for the state's key. The pieces that it lists are stored, and added to `pieces`.
    async fn prepare(
        &self,
        state: &StateKey,
        bytes: Bytes,
        pieces: &mut Vec<String>,
    ) -> Result<Bytes> {
        let value = if self.compresses { deflate(bytes.clone()).await? } else { bytes.clone() };
        if value.len() <= LARGEST_WHOLE {
            return Ok(value);
        }
        // Names of this write's own, so that no other write of the same bytes can delete its pieces.
        let (hash, write) = (md5_hex(bytes).await?, random()?);
        for (number, piece) in value.chunks(PIECE).enumerate() {
            let key = state.piece(&hash, &format!("{write:016x}-{number}"));
            pieces.push(key.clone());
            self.agent.put(&key, value.slice_ref(piece)).await?;
        }
        Ok(json!({"chunks": pieces, "current-hash": hash}).to_string().into())
    }

    /// A key that was copied lists the pieces of the original, which are left alone.
    async fn discard(&self, state: &StateKey, pieces: &[String]) {
        let is_own = |key: &&String| is_plain_path(key) && pieced_by(key) == Some(state.folder());
        for key in pieces.iter().filter(is_own) {
            if let Err(error) = self.agent.delete(key).await {
                return tracing::warn!(key, %error, "cannot delete the unused pieces of a state");
            }
        }
    }
}

async fn deflate(bytes: Bytes) -> Result<Bytes> {
    compute(bytes.len() as u64, move || {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        let packed = encoder.write_all(&bytes).and_then(|()| encoder.finish());
        packed.map(Bytes::from).map_err(|cause| Error::io("cannot compress the state", cause))
    })
    .await
}
