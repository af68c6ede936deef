//! Conditional puts on any object store, and what its errors mean.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::TryStreamExt;
use infrastate_storage::record::{Committed, Record};
use infrastate_storage::{Error, ErrorKind, Result, Version};
use object_store::path::Path;
use object_store::{GetResult, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, UpdateVersion};

use super::{config_error, find_cause, random, retry_while_opening, root_cause};

/// An object store whose failures are ours.
#[derive(Clone)]
pub(crate) struct Objects {
    store: Arc<dyn ObjectStore>,
    /// What errors call the store. Its own `Debug` can hold credentials.
    name: String,
}

impl Objects {
    pub(crate) fn new(store: Arc<dyn ObjectStore>, name: String) -> Self {
        Self { store, name }
    }

    /// The object at `path`. A missing bucket is an error.
    pub(crate) async fn get(&self, path: &Path) -> Result<Option<Record>> {
        let Some(object) = self.start_get(path).await? else { return Ok(None) };
        let version = version_of(&object.meta);
        let value = object.bytes().await.map_err(|cause| self.failure(&cause))?;
        Ok(Some(Record::new(value, version)))
    }

    /// The object at `path`, before its body is read.
    async fn start_get(&self, path: &Path) -> Result<Option<GetResult>> {
        match self.store.get(path).await {
            Err(cause) if is_missing_object(&cause) => Ok(None),
            result => result.map(Some).map_err(|cause| self.failure(&cause)),
        }
    }

    /// Stores `value` if the object has the `expected` version or, for `None`, does not exist.
    pub(crate) async fn put(
        &self,
        path: &Path,
        value: Bytes,
        expected: Option<&Version>,
    ) -> Result<bool> {
        Ok(self.commit(path, value, expected).await?.is_stored())
    }

    /// The same, with the object's new version.
    pub(crate) async fn commit(
        &self,
        path: &Path,
        value: Bytes,
        expected: Option<&Version>,
    ) -> Result<Committed> {
        use object_store::Error::{AlreadyExists, Precondition};
        let mode = match expected.map(update_version) {
            None => PutMode::Create,
            Some(Some(version)) => PutMode::Update(version),
            Some(None) => return Ok(Committed::Conflict),
        };
        match self.store.put_opts(path, value.into(), mode.into()).await {
            Ok(put) => {
                let version = joined(put.e_tag.as_deref(), put.version.as_deref());
                Ok(Committed::Stored(put.e_tag.is_some().then_some(version)))
            }
            Err(cause @ (AlreadyExists { .. } | Precondition { .. }))
                if !is_missing_bucket(&cause) =>
            {
                Ok(Committed::Conflict)
            }
            Err(cause) if expected.is_some() && is_missing_object(&cause) => {
                Ok(Committed::Conflict)
            }
            Err(cause) => Err(self.failure(&cause)),
        }
    }

    pub(crate) async fn delete(&self, path: &Path) -> Result<()> {
        match self.store.delete(path).await {
            Err(cause) if !is_missing_object(&cause) => Err(self.failure(&cause)),
            _ => Ok(()),
        }
    }

    /// Every object under `folder`, in any order.
    pub(crate) async fn list(&self, folder: &Path) -> Result<Vec<Path>> {
        let paths = self.store.list(Some(folder)).map_ok(|object| object.location);
        paths.try_collect().await.map_err(|cause| self.failure(&cause))
    }

    /// Fails if `folder` cannot be listed. It changes nothing.
    pub(crate) async fn check_reachable(&self, folder: &Path) -> Result<()> {
        retry_while_opening(|| async {
            let first = self.store.list(Some(folder)).try_next().await;
            first.map(drop).map_err(|cause| self.failure(&cause))
        })
        .await
    }

    /// Fails unless the store honours both kinds of conditional put. Without them, every client would
    /// get every lock. It writes and deletes an object whose path starts with `stem`.
    pub(crate) async fn check_conditional_puts(&self, stem: &Path) -> Result<()> {
        retry_while_opening(|| async {
            let path = Path::parse(format!("{stem}-{:016x}", random()?))
                .map_err(|cause| config_error("the prefix is wrong").with_source(cause))?;
            if !self.put(&path, "1".into(), None).await? {
                return Err(self.unfit("refuses to create an object that does not exist"));
            }
            let verdict = self.probe(&path).await;
            // A few bytes that stay do no harm, and the credentials may not allow deleting.
            let _ = self.delete(&path).await;
            verdict
        })
        .await
    }

    async fn probe(&self, path: &Path) -> Result<()> {
        if self.put(path, "2".into(), None).await? {
            return Err(self.unfit("ignores If-None-Match"));
        }
        let first = self.get(path).await?.ok_or_else(|| self.unfit("hides a new object"))?;
        if !self.put(path, "3".into(), Some(first.version())).await? {
            return Err(self.unfit("refuses an If-Match that holds"));
        }
        if self.put(path, "4".into(), Some(first.version())).await? {
            return Err(self.unfit("ignores If-Match"));
        }
        Ok(())
    }

    fn unfit(&self, fault: &str) -> Error {
        super::ignores_conditions(&format!("{} {fault}", self.name))
    }

    /// What is not known to be a refusal is `Unavailable`, since the request may have been carried out.
    pub(crate) fn failure(&self, cause: &object_store::Error) -> Error {
        use object_store::Error as Cause;
        let kind = match cause {
            _ if is_missing_bucket(cause) => ErrorKind::Config,
            Cause::PermissionDenied { .. } | Cause::Unauthenticated { .. } => {
                ErrorKind::PermissionDenied
            }
            Cause::NotImplemented { .. } | Cause::NotSupported { .. } => ErrorKind::Unsupported,
            Cause::InvalidPath { .. } | Cause::NotFound { .. } => ErrorKind::Config,
            _ => find_cause::<Refusal>(cause).map_or(ErrorKind::Unavailable, |each| each.kind),
        };
        Error::new(kind, format!("cannot use {}", self.name)).with_source(root_cause(cause))
    }
}

impl fmt::Debug for Objects {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

/// A failure that a transport of ours has judged, on its way up through `object_store`.
#[derive(Debug)]
pub(crate) struct Refusal {
    pub(crate) kind: ErrorKind,
    pub(crate) text: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl std::error::Error for Refusal {}

/// Some stores compare the tag, and others the version.
fn version_of(object: &ObjectMeta) -> Version {
    joined(object.e_tag.as_deref(), object.version.as_deref())
}

fn joined(tag: Option<&str>, version: Option<&str>) -> Version {
    Version::new([tag.unwrap_or(""), version.unwrap_or("")].join("\n"))
}

fn update_version(version: &Version) -> Option<UpdateVersion> {
    let part = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let (tag, version) = version.as_str().split_once('\n')?;
    let is_header_text = !tag.contains(char::is_control) && !version.contains(char::is_control);
    is_header_text.then(|| UpdateVersion { e_tag: part(tag), version: part(version) })
}

fn is_missing_object(cause: &object_store::Error) -> bool {
    matches!(cause, object_store::Error::NotFound { .. }) && !is_missing_bucket(cause)
}

/// `object_store` reports it like a missing object. Only the text of the answer tells them apart.
fn is_missing_bucket(cause: &object_store::Error) -> bool {
    let text = root_cause(cause);
    ["<Code>NoSuchBucket<", "<Code>ContainerNotFound<"].iter().any(|code| text.contains(code))
}
