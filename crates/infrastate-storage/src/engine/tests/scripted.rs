//! A store that lets a test step in at one exact request.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::disk::{Disk, Put};
use crate::record::{Page, PageRequest, Record, RecordStore};
use crate::{Error, ErrorKind, Result, Version};

type Commit = Box<dyn FnOnce(Put) -> BoxFuture<'static, Result<bool>> + Send>;

#[derive(Clone, Default)]
pub(super) struct Scripted {
    pub(super) disk: Disk,
    script: Arc<Mutex<Script>>,
}

#[derive(Default)]
struct Script {
    commits: Vec<Commit>,
    interlude: Option<(&'static str, BoxFuture<'static, ()>)>,
}

pub(super) fn timeout() -> Error {
    Error::new(ErrorKind::Unavailable, "timed out")
}

impl Scripted {
    /// Hands the next put of a head to `commit`, which lands it or not and gives the reply.
    pub(super) fn on_commit<F: Future<Output = Result<bool>> + Send + 'static>(
        &self,
        commit: impl FnOnce(Put) -> F + Send + 'static,
    ) {
        self.script.lock().unwrap().commits.insert(0, Box::new(|put| commit(put).boxed()));
    }

    /// Runs `interlude` just before the next request that starts like `request`, such as `get b/`.
    pub(super) fn before(
        &self,
        request: &'static str,
        interlude: impl Future<Output = ()> + Send + 'static,
    ) {
        self.script.lock().unwrap().interlude = Some((request, interlude.boxed()));
    }

    /// Whether all that the test scripted has happened.
    pub(super) fn is_played_out(&self) -> bool {
        let script = self.script.lock().unwrap();
        script.commits.is_empty() && script.interlude.is_none()
    }

    async fn cue(&self, request: String) {
        let due = self.script.lock().unwrap().interlude.take_if(|(at, _)| request.starts_with(*at));
        if let Some((_, interlude)) = due {
            interlude.await;
        }
    }
}

impl std::fmt::Debug for Scripted {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Scripted")
    }
}

#[async_trait]
impl RecordStore for Scripted {
    async fn get(&self, key: &str) -> Result<Option<Record>> {
        self.cue(format!("get {key}")).await;
        self.disk.get(key).await
    }

    async fn put(&self, key: &str, value: Bytes, expected: Option<&Version>) -> Result<bool> {
        let put = self.disk.prepare(key, value, expected);
        let commit = key.starts_with("h/").then(|| self.script.lock().unwrap().commits.pop());
        match commit.flatten() {
            Some(commit) => commit(put).await,
            None => Ok(put.land()),
        }
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.cue(format!("delete {key}")).await;
        self.disk.delete(key).await
    }

    async fn list(&self, request: &PageRequest) -> Result<Page> {
        self.cue(format!("list {}", request.prefix())).await;
        self.disk.list(request).await
    }
}
