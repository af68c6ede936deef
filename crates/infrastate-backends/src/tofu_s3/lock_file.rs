//! The lock of `use_lockfile`: an object that is created only if it is absent.

use std::sync::atomic::Ordering;

use bytes::Bytes;
use infrastate_model::Lock;
use infrastate_storage::{Error, ErrorKind, Holder, Key, Result};

use super::TofuS3;
use super::bucket::is_access_denied;
use super::object::TO_READ;
use crate::remote::ignores_conditions;

/// How often a lock may vanish between a refused put and the read that follows.
pub(super) const ATTEMPTS: usize = 4;

/// The ID that breaks a lock whose document gives none.
const UNNAMED: &str = "unnamed";

impl TofuS3 {
    pub(super) async fn create_lock_file(&self, key: &Key, lock: &Lock) -> Result<()> {
        let (path, body) = (self.keys.lock(key)?, Bytes::from(lock.to_json()));
        let is_tested = self.is_store_tested.load(Ordering::Relaxed);
        // A store that ignores the condition would replace the holder's lock.
        let mut holder = if is_tested { None } else { self.read_lock_file(key).await? };
        for _ in 0..ATTEMPTS {
            if holder.is_some() {
                break;
            }
            if self.bucket.put(&path, body.clone(), None).await? {
                return if is_tested { Ok(()) } else { self.test_store(&path, body).await };
            }
            holder = self.read_lock_file(key).await?;
        }
        match holder {
            Some(holder) if !is_tested && holder.id() == Some(lock.id()) => {
                self.test_store(&path, body).await
            }
            Some(holder) => Err(locked(key, holder, &path)),
            None => Err(Error::new(
                ErrorKind::Unavailable,
                format!(
                    "the store is inconsistent: it refuses to create {path}, yet has no such object"
                ),
            )),
        }
    }

    /// Tries the store on our own lock, since a policy may allow no other object.
    async fn test_store(&self, path: &str, body: Bytes) -> Result<()> {
        if let Err(error) = self.probe(path, body).await {
            // The first failure says more, and a lock that stays names itself.
            let _ = self.bucket.delete(path).await;
            return Err(error);
        }
        self.is_store_tested.store(true, Ordering::Relaxed);
        Ok(())
    }

    async fn probe(&self, path: &str, body: Bytes) -> Result<()> {
        let stale = "\"00000000000000000000000000000000\"";
        for (header, expected) in [("If-None-Match", None), ("If-Match", Some(stale))] {
            if self.bucket.put(path, body.clone(), expected).await? {
                return Err(ignores_conditions(&format!("{:?} ignores {header}", self.bucket)));
            }
        }
        // A lock that we cannot read would pass for an absent one, and never be released.
        self.bucket
            .get(self.bucket.read(path, self.limits.lock_size(), None), TO_READ)
            .await
            .map(drop)
    }

    pub(super) async fn delete_lock_file(&self, key: &Key, lock_id: &str) -> Result<bool> {
        let path = self.keys.lock(key)?;
        match self.read_lock_file(key).await? {
            None => Ok(false),
            Some(holder) if holder.has_id(lock_id) => {
                self.bucket.delete(&path).await.map(|()| true)
            }
            Some(holder) => Err(locked(key, holder, &path)),
        }
    }

    pub(super) async fn read_lock_file(&self, key: &Key) -> Result<Option<Holder>> {
        let path = self.keys.lock(key)?;
        match self.bucket.get(self.bucket.read(&path, self.limits.lock_size(), None), TO_READ).await
        {
            Ok(found) => Ok(found.map(|found| holder_in(found.bytes()))),
            Err(error) if error.kind() == ErrorKind::TooLarge => Ok(Some(holder_in(""))),
            Err(error) if is_access_denied(&error) => match self.hides_absence(key).await? {
                true => Ok(None),
                false => Err(error),
            },
            Err(error) => Err(error),
        }
    }

    /// Whether we may read the state but not list the bucket. AWS then refuses to say that an object
    /// does not exist, and denies access to it instead.
    async fn hides_absence(&self, key: &Key) -> Result<bool> {
        let state = self.keys.state(key)?;
        let is_denied = |result: Result<()>| match result {
            Err(error) if is_access_denied(&error) => Ok(true),
            result => result.map(|()| false),
        };
        let start = self.bucket.read(&state, self.limits.document_size(), Some(1));
        Ok(is_denied(self.bucket.list(&state, &[("max-keys", "1".to_owned())]).await.map(drop))?
            && !is_denied(self.bucket.get(start, TO_READ).await.map(drop))?)
    }
}

pub(super) fn holder_in(document: impl AsRef<[u8]>) -> Holder {
    let holder = Lock::from_bytes(document).map_or_else(|_| Holder::unknown(), Holder::new);
    if holder.id().is_none_or(str::is_empty) { holder.with_store_id(UNNAMED) } else { holder }
}

pub(super) fn locked(key: &Key, holder: Holder, path: &str) -> Error {
    if holder.id().is_some_and(|id| !id.is_empty()) {
        return Error::locked(key, holder);
    }
    let advice = format!("{path} names no lock ID; if nobody is at work, unlock by force");
    Error::locked(key, holder).with_source(advice)
}
