//! Telling the states in a bucket from its other objects.

use std::future::ready;

use futures_util::{StreamExt, stream};
use infrastate_model::StateQuery;
use infrastate_storage::in_place::{Candidate, Candidates, Stored};
use infrastate_storage::{Error, ErrorKind, Key, Result};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt};

use super::keys::LOCK_SUFFIX;
use super::{Locking, TofuS3};
use crate::names::{DATA_DIRECTORY, DEFAULT_WORKSPACE};
use crate::remote::retry_while_opening;
use crate::remote::s3::listing::DOT_MARK;

const PAGE_LENGTH: usize = 1000;
const PEEKS_AT_ONCE: usize = 16;

/// How much of an object is read to see whether it could be a state.
const PEEK_SIZE: u64 = 16 << 10;

/// Every format of state has one of these near its start.
const TELLTALES: [&[u8]; 3] = [b"serial", b"lineage", b"terraform_version"];

impl TofuS3 {
    pub(super) fn search(&self, project: Option<&str>) -> Candidates<'_> {
        let project = project.or(self.keys.only_project.as_deref()).map(str::to_owned);
        let folder = match project.as_ref().map(|_| self.keys.workspace_folder()).transpose() {
            Ok(folder) => folder,
            Err(error) => return Box::pin(stream::iter([Err(error)])),
        };
        // One project is its default key and what is among the workspaces, so the rest is not listed.
        let default = project.as_ref().and_then(|it| StateQuery::new(it, DEFAULT_WORKSPACE).ok());
        let default = default.map(Key::state).filter(|key| self.keys.state(key).is_ok());
        let default = default.map(|key| Ok(self.candidate(key, 0, false)));

        let objects = self.objects.store().list(folder.as_ref());
        let listed = objects
            .chunks(PAGE_LENGTH)
            .flat_map(move |page| stream::iter(self.sift(page, project.as_deref())))
            .map(move |found| async move {
                let (candidate, object) = found?;
                if candidate.is_guess() {
                    self.peek(candidate, &object).await
                } else {
                    Ok(Some(candidate))
                }
            })
            .buffer_unordered(PEEKS_AT_ONCE)
            .filter_map(|found| ready(found.transpose()));
        Box::pin(stream::iter(default).chain(listed))
    }

    /// The objects of `page` whose keys could be a state's.
    fn sift(
        &self,
        page: Vec<object_store::Result<ObjectMeta>>,
        only_project: Option<&str>,
    ) -> Vec<Result<(Candidate, ObjectMeta)>> {
        let paths: Vec<&str> = page.iter().flatten().map(|it| it.location.as_ref()).collect();
        let is_sorted = paths.is_sorted();
        // A page that goes past a lock's key without it saves asking for that lock.
        let is_unlocked = |path: &str| {
            let lock = format!("{path}{LOCK_SUFFIX}");
            is_sorted && paths.binary_search(&lock.as_str()).is_err_and(|at| at < paths.len())
        };
        let sift = |object: &ObjectMeta| {
            let path = &object.location.as_ref().replace(DOT_MARK, "");
            let (project, workspace) = self.keys.names(path);
            let is_wanted = match only_project {
                Some(only) => only == project && workspace != DEFAULT_WORKSPACE,
                None => !is_companion(path),
            };
            if !is_wanted || object.size == 0 {
                return None;
            }
            let is_guess = only_project.is_none() && !path.ends_with(".tfstate");
            let key = StateQuery::new(project, workspace).map(Key::state).map_err(Error::from);
            match key.and_then(|key| self.keys.state(&key).map(|_| key)) {
                Ok(key) => {
                    let mut candidate = self.candidate(key, object.size, is_unlocked(path));
                    candidate = candidate.with_guess(is_guess);
                    Some(Ok((candidate, object.clone())))
                }
                Err(_) if is_guess => None,
                Err(cause) => {
                    let message = format!("the state at {path} cannot be named");
                    Some(Err(Error::new(ErrorKind::InvalidInput, message).with_source(cause)))
                }
            }
        };
        let found = page.iter().filter_map(|object| match object {
            Ok(object) => sift(object),
            Err(cause) => Some(Err(self.objects.failure(cause))),
        });
        found.collect()
    }

    fn candidate(&self, key: Key, size: u64, is_unlocked: bool) -> Candidate {
        let mut candidate = Candidate::new(key, size);
        if is_unlocked || self.locking == Locking::DynamoDb {
            candidate = candidate.with_holder(None);
        }
        candidate
    }

    /// `candidate`, if the start of its object looks like a state.
    async fn peek(
        &self,
        mut candidate: Candidate,
        object: &ObjectMeta,
    ) -> Result<Option<Candidate>> {
        let start = match self.start_of(&object.location).await {
            Ok(start) => start,
            Err(error) if error.is_retryable() => return Err(error.with_key(candidate.key())),
            // A shared bucket has objects that are archived, or for others' eyes only.
            Err(_) => return Ok(None),
        };
        if !TELLTALES.iter().any(|word| start.windows(word.len()).any(|each| each == *word)) {
            return Ok(None);
        }
        if (start.len() as u64) < PEEK_SIZE {
            let mut stored = Stored::new(start);
            stored = stored.with_time(object.last_modified);
            candidate = candidate.with_stored(stored);
        } else if start.trim_ascii_start().first() != Some(&b'{') {
            return Ok(None);
        }
        Ok(Some(candidate))
    }

    async fn start_of(&self, path: &Path) -> Result<bytes::Bytes> {
        retry_while_opening(|| async {
            let start = self.objects.store().get_range(path, 0..PEEK_SIZE).await;
            start.map_err(|cause| self.objects.failure(&cause))
        })
        .await
    }
}

/// Whether `path` is a lock, a backup or part of a working directory that was uploaded.
fn is_companion(path: &str) -> bool {
    [LOCK_SUFFIX, ".backup", ".lock.info"].iter().any(|suffix| path.ends_with(suffix))
        || path.split('/').any(|part| part == DATA_DIRECTORY)
}
