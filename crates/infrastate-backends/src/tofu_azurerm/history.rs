//! A state's history, from its blob's versions and snapshots.
//!
//! Taking or releasing a lock sets metadata, which makes a version and moves `Last-Modified`. So
//! neighbours with the same content count as one, and each is dated by when that content appeared.

use std::future::ready;

use chrono::{DateTime, Utc};
use futures_util::TryStreamExt;
use infrastate_storage::in_place::{KeptVersion, Stored};
use infrastate_storage::{Error, ErrorKind, Result};
use md5::{Digest, Md5};

use super::TofuAzurerm;
use super::listing::Entry;

/// The range of a revision number's last digits, which come from the content.
const CHECKS: u64 = 10_000;

impl TofuAzurerm {
    pub(super) async fn kept_versions(&self, name: &str) -> Result<Vec<KeptVersion>> {
        let list = async |include: &str| -> Result<Vec<Entry>> {
            let entries = self.entries(name, include);
            entries.try_take_while(|entry| ready(Ok(entry.name == name))).try_collect().await
        };
        let entries = match list("metadata,snapshots,versions").await {
            // Not every kind of account knows versions.
            Err(error) if error.kind() == ErrorKind::Other => list("metadata,snapshots").await,
            entries => entries,
        };
        Ok(history(entries?))
    }

    pub(super) async fn download_version(
        &self,
        name: &str,
        version: &KeptVersion,
        start: Option<u64>,
    ) -> Result<Option<Stored>> {
        let (kind, id) = version.id().split_once('=').unwrap_or_default();
        let mut call = self.download(name)?;
        if let "versionid" | "snapshot" = kind {
            let range = start.map(|length| format!("bytes=0-{}", length.saturating_sub(1)));
            call =
                range.iter().fold(call.query(kind, id), |it, range| it.header("x-ms-range", range));
        }
        let reply = self.container.send(call).await?;
        let is_other = |header| reply.header(header).map(|it| it.trim_matches('"')) != Some(id);
        if reply.is_success() && matches!(kind, "content-md5" | "etag") && is_other(kind) {
            return Ok(None);
        }
        self.stored(reply).map_err(|error| match error.kind() {
            ErrorKind::MissingKey => {
                Error::new(ErrorKind::Damaged, "this version has another key").with_source(error)
            }
            _ => error,
        })
    }
}

fn history(mut entries: Vec<Entry>) -> Vec<KeptVersion> {
    let is_current = |entry: &Entry| entry.is_current_version || taken(entry).is_none();
    // Versions hold all that the snapshots of their time do.
    let first_version = entries.iter().filter(|it| it.snapshot.is_none()).filter_map(taken).min();
    entries
        .retain(|it| it.snapshot.is_none() || first_version.is_none() || taken(it) < first_version);
    entries.sort_by_key(|entry| (is_current(entry), taken(entry)));

    let (mut kept, mut tick) = (Vec::new(), 0);
    let mut keep = |id: String, time: DateTime<Utc>, size, content: &str| {
        tick = u64::try_from(time.timestamp_millis() / 10).unwrap_or_default().max(tick + 1);
        let hash = Md5::digest(content);
        let check = hash.iter().fold(0, |sum, byte| (sum * 256 + u64::from(*byte)) % CHECKS);
        kept.push(KeptVersion::new(id, time, size).with_number(tick * CHECKS + check));
    };
    let mut before: Option<&Entry> = None;
    for entry in &entries {
        if before.is_none_or(|before| content(before) != content(entry)) {
            keep(address(entry), appeared(entry, before), entry.properties.size, content(entry).1);
        }
        before = Some(entry);
    }
    // Azure does not say when a blob was deleted.
    if let Some(last) = entries.last().filter(|last| !is_current(last)) {
        keep("deleted".to_owned(), taken(last).unwrap_or_default(), 0, "");
    }
    kept
}

/// When a snapshot or a version was made, which is also its name.
fn taken(entry: &Entry) -> Option<DateTime<Utc>> {
    entry.snapshot.as_ref().or(entry.version_id.as_ref())?.parse().ok()
}

/// A header that tells the entry's content from others, and its value.
fn content(entry: &Entry) -> (&str, &str) {
    match entry.properties.md5.as_str() {
        "" => ("etag", entry.properties.etag.trim_matches('"')),
        md5 => ("content-md5", md5),
    }
}

fn address(entry: &Entry) -> String {
    let (kind, id) = match (&entry.snapshot, &entry.version_id) {
        (Some(id), _) => ("snapshot", id.as_str()),
        (_, Some(id)) => ("versionid", id.as_str()),
        _ => content(entry),
    };
    format!("{kind}={id}")
}

fn appeared(entry: &Entry, before: Option<&Entry>) -> DateTime<Utc> {
    // A snapshot under a lock is one that a client took just before it wrote.
    let is_of_a_write = |before: &&Entry| {
        let is_lock = |name: &String| name.eq_ignore_ascii_case("terraformlockid");
        before.snapshot.is_some() && before.metadata.keys().any(is_lock)
    };
    let modified = DateTime::parse_from_rfc2822(&entry.properties.last_modified).ok();
    (taken(entry).filter(|_| entry.snapshot.is_none()))
        .or_else(|| taken(before.filter(is_of_a_write)?))
        .unwrap_or_else(|| modified.unwrap_or_default().to_utc())
}
