//! A state's Secrets: the head, and the parts that Terraform cuts a long gzip stream into.
//!
//! Several Secrets cannot be written in one step. So the new parts are first staged under names
//! and labels that the clients do not see. The conditional write of the head then commits the
//! state, and only after that are the parts put in place. A reader takes whichever set of parts
//! passes the stream's checksum, so it finds a whole state wherever a writer stopped.

use std::collections::BTreeSet;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use infrastate_storage::in_place::Stored;
use infrastate_storage::task::Backoff;
use infrastate_storage::{Error, ErrorKind, Result};
use serde_json::Value;

use super::gzip;
use super::place::Place;
use crate::api::{is_transient, items, set, text};

/// The most data in a Secret, and so the size of each piece of a stream but its last.
const PIECE: usize = 1 << 20;
const DATA: &str = "/data/tfstate";
const NAME: &str = "/metadata/name";
const VERSION: &str = "/metadata/resourceVersion";

/// A stream that passed its checksum.
struct Whole {
    state: Bytes,
    pieces: usize,
    /// What the names of its parts start with.
    stem: String,
}

impl Place<'_> {
    pub(super) async fn load(&self) -> Result<Option<Stored>> {
        // Terraform writes its pieces one after the other, and a read can fall between two.
        let mut writer = Backoff::new(Duration::from_millis(50), Duration::from_millis(400), 4);
        let mut previous = None;
        loop {
            let Some(head) = self.head().await?.filter(has_data) else { return Ok(None) };
            let version = text(&head, VERSION).to_owned();
            let mut stored = match self.assemble(&head).await? {
                Some(whole) => Stored::new(whole.state),
                None => {
                    let has_moved = previous.replace(version.clone()).as_ref() != Some(&version);
                    let piece = data(&head);
                    if piece.len() == PIECE && writer.pause().await {
                        continue;
                    }
                    if piece.len() == PIECE && has_moved {
                        return Err(Error::new(ErrorKind::Unavailable, "the state keeps changing"));
                    }
                    let mut stored = Stored::new(piece.into());
                    stored = stored.with_damage(self.damage());
                    stored
                }
            };
            stored = stored.with_tag(version);
            stored = stored.with_time(written_at(&head).and_then(|time| time.parse().ok()));
            return Ok(Some(stored));
        }
    }

    pub(super) async fn replace(&self, old: Option<&Stored>, state: Option<Bytes>) -> Result<bool> {
        let stream = match state {
            Some(state) => gzip::pack(state).await?,
            None => Vec::new(),
        };
        let is_split = stream.len() > PIECE;
        if is_split && !self.namespace.may_split {
            let message = format!(
                "the state is {} bytes gzipped, and a Secret holds {PIECE}; split_secrets=true \
                 writes it as several, which Terraform reads and OpenTofu does not",
                stream.len()
            );
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        let head = self.head().await?;
        let current = head.as_ref().filter(|head| has_data(head)).map(|head| text(head, VERSION));
        if current != old.and_then(|old| old.tag()) {
            return Ok(false);
        }
        let was_split = head.as_ref().is_some_and(|head| data(head).len() == PIECE);

        let stem = format!("{}{:.16}-", self.staged_prefix(), blake3::hash(&stream).to_hex());
        for (number, piece) in stream.chunks(PIECE).enumerate().skip(1) {
            // Nothing that a reader uses has changed yet.
            self.put(&format!("{stem}{number}"), piece, None)
                .await
                .map_err(|error| if is_transient(&error) { unavailable(error) } else { error })?;
        }
        let (api, secrets) = (&self.namespace.api, &self.namespace.secrets);
        let is_committed = match (stream.chunks(PIECE).next(), head) {
            (Some(piece), head) => {
                let mut head = self.filled(head, &self.name, piece);
                self.reveal(&mut head);
                api.save(secrets, &head).await?
            }
            (None, Some(head)) => self.delete(&head).await?,
            (None, None) => true,
        };
        if is_committed && (is_split || was_split) {
            let staged = Some(stem).filter(|_| is_split);
            self.settle(staged).await.map_err(|cause| {
                let message = "the change is stored, but its parts are not yet where Terraform \
                               reads them; releasing the lock puts them there";
                Error::new(ErrorKind::OutcomeUnknown, message).with_source(cause)
            })?;
        }
        Ok(is_committed)
    }

    /// Settles what a writer left when it stopped. Returns whether the state may have Secrets.
    pub(super) async fn finish_interrupted(&self) -> Result<bool> {
        let found = match self.all_secrets().await {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Ok(true),
            found => found?,
        };
        let has_head = found.iter().any(|secret| text(secret, NAME) == self.name);
        if !self.staged_stems(&found).is_empty() || !(has_head || found.is_empty()) {
            self.settle(None).await?;
        }
        Ok(has_head)
    }

    /// Puts the committed state's staged parts in place, and deletes all that it does not need.
    async fn settle(&self, preferred: Option<String>) -> Result<()> {
        let mut pieces = 0;
        if let Some(head) = self.head().await?.filter(has_data) {
            // Two streams can start with the same piece, and then the old parts fit it too.
            let whole = match preferred {
                Some(stem) => self.join(&head, stem).await?,
                None => self.assemble(&head).await?,
            };
            // Whoever repairs a damaged state needs all that is left of it.
            let Some(whole) = whole else { return Ok(()) };
            pieces = whole.pieces;
            for number in (1..pieces).filter(|_| whole.stem != self.part_stem()) {
                let staged = self.secret(&format!("{}{number}", whole.stem)).await?;
                let piece = data(&staged.ok_or_else(overtaken)?);
                self.put(&format!("{}{number}", self.part_stem()), &piece, Some(&head)).await?;
            }
        }
        // Terraform fails on a gap in the numbers, so the last part goes first.
        let mut surplus = self.all_secrets().await?;
        let number =
            |secret: &Value| text(secret, NAME).strip_prefix(&self.part_stem())?.parse().ok();
        surplus.retain(|secret| {
            text(secret, NAME).starts_with(&self.staged_prefix())
                || number(secret).is_some_and(|number: usize| number >= pieces)
        });
        surplus.sort_by_key(|secret| std::cmp::Reverse(number(secret)));
        for secret in &surplus {
            self.delete(secret).await?;
        }
        Ok(())
    }

    async fn assemble(&self, head: &Value) -> Result<Option<Whole>> {
        let whole = self.join(head, self.part_stem()).await?;
        if whole.is_some() || data(head).len() < PIECE {
            return Ok(whole);
        }
        for stem in self.staged_stems(&self.all_secrets().await?) {
            if let Some(whole) = self.join(head, stem).await? {
                return Ok(Some(whole));
            }
        }
        Ok(None)
    }

    async fn join(&self, head: &Value, stem: String) -> Result<Option<Whole>> {
        let limits = self.namespace.limits;
        let (mut stream, mut number) = (data(head), 1);
        while stream.len() == number * PIECE {
            let Some(part) = self.secret(&format!("{stem}{number}")).await? else { break };
            // gzip adds far less than a piece to any state.
            limits.check_document_size((stream.len() - PIECE) as u64)?;
            stream.extend(data(&part));
            number += 1;
        }
        let unpacked = gzip::unpack(stream, limits).await?;
        Ok(unpacked.map(|(state, size)| Whole { state, pieces: size.div_ceil(PIECE), stem }))
    }

    /// Writes a part. With a `head` it gets that one's labels, by which Terraform finds it.
    async fn put(&self, name: &str, piece: &[u8], head: Option<&Value>) -> Result<()> {
        let existing = self.secret(name).await?;
        existing.iter().try_for_each(|secret| self.check_owner(secret))?;
        let mut secret = self.filled(existing, name, piece);
        if let Some(head) = head {
            set(&mut secret, &["metadata", "labels"], head["metadata"]["labels"].clone());
        }
        let is_saved = self.namespace.api.save(&self.namespace.secrets, &secret).await?;
        is_saved.then_some(()).ok_or_else(overtaken)
    }

    fn filled(&self, existing: Option<Value>, name: &str, piece: &[u8]) -> Value {
        let mut secret = existing.unwrap_or_else(|| self.hidden_object("v1", "Secret", name));
        set(&mut secret, &["metadata", "annotations", "encoding"], "gzip");
        set(&mut secret, &["data", "tfstate"], STANDARD.encode(piece));
        secret
    }

    async fn head(&self) -> Result<Option<Value>> {
        let head = self.secret(&self.name).await?;
        head.iter().try_for_each(|head| self.check_owner(head))?;
        Ok(head)
    }

    async fn secret(&self, name: &str) -> Result<Option<Value>> {
        let path = format!("{}/{name}", self.namespace.secrets);
        self.namespace.api.get(&path, &format!("the Secret {name}")).await
    }

    async fn delete(&self, secret: &Value) -> Result<bool> {
        let name = text(secret, NAME);
        let path = format!("{}/{name}", self.namespace.secrets);
        self.namespace.api.delete(&path, secret, &format!("the Secret {name}")).await
    }

    /// The metadata of every Secret that has this state's labels.
    async fn all_secrets(&self) -> Result<Vec<Value>> {
        let (mut found, mut token) = (Vec::new(), Some(String::new()));
        while let Some(from) = token {
            let (api, selector) = (&self.namespace.api, self.selector());
            let (page, next) = api.page(&self.namespace.secrets, &selector, &from).await?;
            found.extend(page);
            token = next;
        }
        Ok(found)
    }

    fn part_stem(&self) -> String {
        format!("{}-part-", self.name)
    }

    /// No state's name starts so.
    fn staged_prefix(&self) -> String {
        format!("staged-{}-", self.name)
    }

    fn staged_stems(&self, secrets: &[Value]) -> BTreeSet<String> {
        let names = secrets.iter().map(|secret| text(secret, NAME));
        let staged = names.filter(|name| name.starts_with(&self.staged_prefix()));
        staged
            .map(|name| name.trim_end_matches(|last: char| last.is_ascii_digit()).into())
            .collect()
    }

    fn damage(&self) -> Error {
        let message = format!(
            "the Secret {} and its parts hold no whole gzip stream; force a write to replace them",
            self.name
        );
        Error::new(ErrorKind::Damaged, message)
    }
}

/// The clients create a Secret first, and fill it then.
fn has_data(secret: &Value) -> bool {
    !text(secret, DATA).is_empty()
}

fn data(secret: &Value) -> Vec<u8> {
    STANDARD.decode(text(secret, DATA)).unwrap_or_default()
}

/// When the data last changed, as far as the API server has noted it.
fn written_at(secret: &Value) -> Option<&str> {
    let managers = items(secret, "/metadata/managedFields").iter();
    let writers = managers.filter(|entry| entry.pointer("/fieldsV1/f:data/f:tfstate").is_some());
    writers.filter_map(|entry| entry["time"].as_str()).max()
}

fn overtaken() -> Error {
    Error::new(ErrorKind::Unavailable, "another writer is changing the state's parts")
}

fn unavailable(cause: Error) -> Error {
    Error::new(ErrorKind::Unavailable, "cannot stage the state's parts").with_source(cause)
}
