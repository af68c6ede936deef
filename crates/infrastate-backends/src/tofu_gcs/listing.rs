//! Listing the states of a bucket, and the generations of one.

use std::collections::HashSet;

use chrono::{DateTime, Utc};
use futures_util::{Stream, TryStreamExt, stream};
use infrastate_storage::in_place::{Candidate, Candidates, KeptVersion};
use infrastate_storage::{Error, Result};
use serde::Deserialize;

use super::TofuGcs;
use super::bucket::refusal;
use super::objects::{LOCK_SUFFIX, STATE_SUFFIX, folder_of, names_of};
use crate::names::{DATA_DIRECTORY, key_of_object};
use crate::remote::api::Call;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    #[serde(default)]
    items: Vec<Object>,
    next_page_token: Option<String>,
}

/// The API gives its long numbers as text.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Object {
    name: String,
    size: String,
    generation: String,
    time_created: DateTime<Utc>,
    time_deleted: Option<DateTime<Utc>>,
}

impl Object {
    fn size(&self) -> u64 {
        self.size.parse().unwrap_or(u64::MAX)
    }
}

impl TofuGcs {
    pub(super) fn search(&self, project: Option<&str>) -> Candidates<'_> {
        let project = project.or(self.objects.only_project.as_deref());
        let call = project.iter().fold(self.bucket.list(), |call, project| {
            call.query("prefix", &folder_of(project)).query("delimiter", "/")
        });
        let is_whole_bucket = project.is_none();
        // A lock sorts before its state, which saves asking for the locks that do not exist.
        let mut locked = HashSet::new();
        let mut sift = move |object: Object| {
            if let Some(stem) = object.name.strip_suffix(LOCK_SUFFIX) {
                locked.insert(stem.to_owned());
            }
            let Some(stem) = object.name.strip_suffix(STATE_SUFFIX) else { return Ok(None) };
            if is_whole_bucket && stem.split('/').any(|part| part == DATA_DIRECTORY) {
                return Ok(None);
            }
            let key = key_of_object(&object.name, names_of(stem), |key| self.objects.state(key))?;
            let candidate = Candidate::new(key, object.size());
            Ok(Some(if locked.remove(stem) { candidate } else { candidate.with_holder(None) }))
        };
        Box::pin(self.objects_of(call).try_filter_map(move |it| std::future::ready(sift(it))))
    }

    pub(super) async fn generations(&self, name: &str) -> Result<Vec<KeptVersion>> {
        let call = self.bucket.list().query("prefix", name).query("versions", "true");
        let own =
            self.objects_of(call).try_take_while(|it| std::future::ready(Ok(it.name == name)));
        let mut objects: Vec<Object> = own.try_collect().await?;
        objects.sort_by_key(|object| (object.time_deleted.is_none(), object.time_created));
        let removal = objects.last().and_then(|last| {
            Some(KeptVersion::new(format!("{} deleted", last.generation), last.time_deleted?, 0))
        });
        let kept = |it: &Object| KeptVersion::new(&it.generation, it.time_created, it.size());
        Ok(objects.iter().map(kept).chain(removal).collect())
    }

    fn objects_of(&self, first: Call) -> impl Stream<Item = Result<Object>> + Send + '_ {
        let fields = "nextPageToken,items(name,size,generation,timeCreated,timeDeleted)";
        let first = first.query("fields", fields).patient();
        let pages = stream::try_unfold(Some(first.clone()), move |call| {
            let first = first.clone();
            async move {
                let Some(call) = call else { return Ok::<_, Error>(None) };
                let reply = self.bucket.send(call).await?;
                if !reply.is_success() {
                    return Err(refusal(&reply));
                }
                let Page { items, next_page_token } = reply.json()?;
                let next = next_page_token.filter(|token| !token.is_empty());
                let next = next.map(|token| first.query("pageToken", &token));
                Ok(Some((stream::iter(items.into_iter().map(Ok)), next)))
            }
        });
        pages.try_flatten()
    }
}
