//! Listing a container, and telling its states from its other blobs.

use std::collections::BTreeMap;
use std::future::ready;

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use http::Method;
use infrastate_storage::in_place::{Candidate, Candidates};
use infrastate_storage::{Error, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::TofuAzurerm;
use crate::names::{is_companion, key_of_object};
use crate::peek::{PEEK_SIZE, PEEKS_AT_ONCE, could_be_state};
use crate::remote::api::Call;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Page {
    blobs: Blobs,
    next_marker: Option<String>,
}

#[derive(Deserialize)]
struct Blobs {
    #[serde(default, rename = "Blob")]
    entries: Vec<Entry>,
}

/// A blob, or one of its snapshots or versions.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Entry {
    pub(super) name: String,
    pub(super) snapshot: Option<String>,
    pub(super) version_id: Option<String>,
    #[serde(default)]
    pub(super) is_current_version: bool,
    pub(super) properties: Listed,
    #[serde(default)]
    pub(super) metadata: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
pub(super) struct Listed {
    #[serde(rename = "Content-Length")]
    pub(super) size: u64,
    #[serde(rename = "Content-MD5", default)]
    pub(super) md5: String,
    #[serde(rename = "Etag", default)]
    pub(super) etag: String,
    #[serde(rename = "Last-Modified", default)]
    pub(super) last_modified: String,
    #[serde(rename = "LeaseStatus", default)]
    lease_status: String,
}

impl TofuAzurerm {
    pub(super) fn search(&self, project: Option<&str>) -> Candidates<'_> {
        let project = project.or(self.names.only_project.as_deref()).map(str::to_owned);
        let entries = self.entries(project.as_deref().unwrap_or_default(), "");
        let sift = move |entry: Result<Entry>| {
            let project = project.clone();
            async move { self.candidate(entry?, project.as_deref()).await }
        };
        let found = entries.map(sift).buffer_unordered(PEEKS_AT_ONCE);
        Box::pin(found.filter_map(|found| ready(found.transpose())))
    }

    async fn candidate(&self, entry: Entry, only: Option<&str>) -> Result<Option<Candidate>> {
        let (project, stack) = self.names.names_of(&entry.name);
        let is_wanted = only.map_or_else(|| !is_companion(&entry.name), |only| only == project);
        if !is_wanted || entry.properties.size == 0 {
            return Ok(None);
        }
        let is_guess = only.is_none() && !project.ends_with(".tfstate");
        let key = match key_of_object(&entry.name, (project, stack), |key| self.names.blob(key)) {
            Err(_) if is_guess => return Ok(None),
            key => key?,
        };
        if is_guess && !self.peek(&entry.name).await.map_err(|error| error.with_key(&key))? {
            return Ok(None);
        }
        let candidate = Candidate::new(key, entry.properties.size).with_guess(is_guess);
        let is_unlocked = entry.properties.lease_status == "unlocked";
        Ok(Some(if is_unlocked { candidate.with_holder(None) } else { candidate }))
    }

    /// Whether the start of the blob `name` looks like a state.
    async fn peek(&self, name: &str) -> Result<bool> {
        let call = self.download(name)?.header("x-ms-range", format!("bytes=0-{}", PEEK_SIZE - 1));
        match self.stored(self.container.send(call.patient()).await?) {
            Ok(start) => Ok(start.is_some_and(|start| could_be_state(start.bytes()))),
            Err(error) if error.is_retryable() => Err(error),
            // A shared container has blobs that are archived, or under another key.
            Err(_) => Ok(false),
        }
    }

    /// The blobs whose names start with `prefix`, by name. `include` adds to what is listed.
    pub(super) fn entries(
        &self,
        prefix: &str,
        include: &str,
    ) -> impl Stream<Item = Result<Entry>> + Send + use<'_> {
        let query =
            [("restype", "container"), ("comp", "list"), ("prefix", prefix), ("include", include)];
        let first = Call::read(Method::GET, self.container.url.clone()).patient();
        let given = query.into_iter().filter(|(_, value)| !value.is_empty());
        let first = given.fold(first, |call, (name, value)| call.query(name, value));
        // A page with metadata is far larger than most answers, so it has fewer entries.
        let first = first.query("maxresults", "1000");
        let pages =
            stream::try_unfold((first, Some(String::new())), move |(first, marker)| async move {
                let call = match marker.as_deref() {
                    None => return Ok::<_, Error>(None),
                    Some("") => first.clone(),
                    Some(marker) => first.clone().query("marker", marker),
                };
                let reply = self.container.send(call).await?;
                if !reply.is_success() {
                    return Err(self.container.refusal(&reply));
                }
                let page: Page =
                    quick_xml::de::from_reader(&*reply.body).map_err(|_| reply.unreadable())?;
                let next = page.next_marker.filter(|marker| !marker.is_empty());
                Ok(Some((stream::iter(page.blobs.entries.into_iter().map(Ok)), (first, next))))
            });
        pages.try_flatten()
    }
}
