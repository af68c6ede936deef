//! Telling the states in a bucket from its other objects.

use std::future::ready;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt, stream};
use infrastate_model::StateQuery;
use infrastate_storage::in_place::{Candidate, Candidates};
use infrastate_storage::{Key, Result};

use super::TofuS3;
use super::keys::LOCK_SUFFIX;
use super::listing::Page;
use super::object::TO_READ;
use crate::names::{DEFAULT_WORKSPACE, is_companion, key_of_object};
use crate::peek::{PEEK_SIZE, PEEKS_AT_ONCE, could_be_state};

type Pages<'a> = BoxStream<'a, Result<Page>>;

impl TofuS3 {
    pub(super) fn search(&self, project: Option<&str>) -> Candidates<'_> {
        let project = project.or(self.keys.only_project.as_deref()).map(str::to_owned);
        // A project's default workspace needs no listing.
        let known = project
            .as_ref()
            .and_then(|it| StateQuery::new(it, DEFAULT_WORKSPACE).ok())
            .map(Key::state);
        let known = known.filter(|key| self.keys.state(key).is_ok());
        let pages = match project.clone() {
            Some(project) => stream::once(self.pages_of(project)).try_flatten().boxed(),
            None => self.pages(String::new(), None),
        };
        let listed = pages
            .map_ok(move |page| stream::iter(self.sift(&page, project.as_deref())))
            .try_flatten()
            .map(move |found| async move { self.peek(found?).await })
            .buffer_unordered(PEEKS_AT_ONCE)
            .filter_map(|found| ready(found.transpose()));
        Box::pin(stream::iter(known.map(|key| Ok(Candidate::new(key, 0)))).chain(listed))
    }

    fn pages(&self, prefix: String, delimiter: Option<&'static str>) -> Pages<'_> {
        let pages = stream::try_unfold(Some(Vec::new()), move |next| {
            let prefix = prefix.clone();
            async move {
                let Some(mut more) = next else { return Ok(None) };
                more.extend(delimiter.map(|delimiter| ("delimiter", delimiter.to_owned())));
                let page = self.bucket.list(&prefix, &more).await?;
                let next = Some(page.next.clone()).filter(|next| !next.is_empty());
                Ok(Some((page, next)))
            }
        });
        pages.boxed()
    }

    /// Pages that have the named workspaces of `project`. A key starts with the workspace, so past
    /// one page it costs less to ask each workspace's folder than to list all projects.
    async fn pages_of(&self, project: String) -> Result<Pages<'_>> {
        let first = self.bucket.list(&self.keys.prefix, &[]).await?;
        if first.next.is_empty() {
            return Ok(stream::iter([Ok(first)]).boxed());
        }
        let folders = (self.pages(self.keys.prefix.clone(), Some("/")))
            .map_ok(|page| stream::iter(page.folders).map(Ok))
            .try_flatten();
        let ask = move |folder: String| {
            let object = folder + &project;
            async move { self.bucket.list(&object, &[("max-keys", "1".to_owned())]).await }
        };
        Ok(folders.map_ok(ask).try_buffer_unordered(PEEKS_AT_ONCE).boxed())
    }

    /// The objects of `page` whose keys could be a state's.
    fn sift(&self, page: &Page, only_project: Option<&str>) -> Vec<Result<Candidate>> {
        let paths: Vec<&str> = page.objects.iter().map(|it| it.key.as_str()).collect();
        let shows_locks = paths.is_sorted() && self.table.is_none();
        // A page that goes past a lock's key without it saves asking for that lock.
        let is_unlocked = |path: &str| {
            let lock = format!("{path}{LOCK_SUFFIX}");
            shows_locks && paths.binary_search(&lock.as_str()).is_err_and(|at| at < paths.len())
        };
        let found = page.objects.iter().filter_map(|object| {
            let (path, names) = (object.key.as_str(), self.keys.names(&object.key));
            let is_wanted = match only_project {
                Some(only) => only == names.0 && names.1 != DEFAULT_WORKSPACE,
                None => !is_companion(path),
            };
            let is_guess = only_project.is_none() && !path.ends_with(".tfstate");
            let key = (is_wanted && object.size > 0)
                .then(|| key_of_object(path, names, |key| self.keys.state(key)))
                .filter(|key| key.is_ok() || !is_guess)?;
            Some(key.map(|key| {
                let candidate = Candidate::new(key, object.size).with_guess(is_guess);
                if is_unlocked(path) { candidate.with_holder(None) } else { candidate }
            }))
        });
        found.collect()
    }

    /// `candidate`, unless it is a guess and the start of its object looks like no state.
    async fn peek(&self, candidate: Candidate) -> Result<Option<Candidate>> {
        if !candidate.is_guess() {
            return Ok(Some(candidate));
        }
        let object = self.keys.state(candidate.key())?;
        let call = self.bucket.read(&object, self.limits.document_size(), Some(PEEK_SIZE));
        let start = match self.bucket.get(call.patient(), TO_READ).await {
            Ok(Some(start)) if could_be_state(start.bytes()) => start,
            Err(error) if error.is_retryable() => return Err(error.with_key(candidate.key())),
            // A shared bucket has objects that are archived, or for others' eyes only.
            _ => return Ok(None),
        };
        let is_all = (start.bytes().len() as u64) < PEEK_SIZE && self.table.is_none();
        Ok(Some(if is_all { candidate.with_stored(start) } else { candidate }))
    }
}
