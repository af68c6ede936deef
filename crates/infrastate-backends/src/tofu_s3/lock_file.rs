//! The lock of `use_lockfile`: an object that is created only if it is absent.

use std::sync::atomic::Ordering;

use bytes::Bytes;
use infrastate_model::Lock;
use infrastate_storage::{Error, ErrorKind, Holder, Key, Result, Version};
use object_store::path::Path;

use super::TofuS3;
use super::object::{denied, is_access_denied, maybe_done};

/// How often a lock may vanish between a refused put and the read that follows.
const ATTEMPTS: usize = 4;

impl TofuS3 {
    pub(super) async fn create_lock_file(&self, key: &Key, lock: &Lock) -> Result<()> {
        let (path, body) = (self.keys.lock(key)?, Bytes::from(lock.to_json()));
        let is_tested = self.is_store_tested.load(Ordering::Relaxed);
        // A store that ignores the condition would replace the holder's lock.
        let mut holder = if is_tested { None } else { self.read_lock_file(key).await? };
        let writer = self.writers.for_lock().await?;
        for _ in 0..ATTEMPTS {
            if holder.is_some() {
                break;
            }
            if writer.put(&path, body.clone(), None).await? {
                return if is_tested { Ok(()) } else { self.test_store(&path, body).await };
            }
            holder = self.read_lock_file(key).await?;
        }
        match holder {
            Some(holder) if !is_tested && holder.id() == Some(lock.id()) => {
                self.test_store(&path, body).await
            }
            Some(holder) => Err(refusal(key, holder, &path)),
            None => Err(Error::new(
                ErrorKind::Unavailable,
                format!(
                    "the store is inconsistent: it refuses to create {path}, yet has no such object"
                ),
            )),
        }
    }

    /// Tries the store on our own lock, since a policy may allow no other object.
    async fn test_store(&self, path: &Path, body: Bytes) -> Result<()> {
        if let Err(error) = self.probe(path, body).await {
            // The first failure says more, and a lock that stays names itself.
            let _ = self.objects.delete(path).await;
            return Err(error);
        }
        self.is_store_tested.store(true, Ordering::Relaxed);
        Ok(())
    }

    async fn probe(&self, path: &Path, body: Bytes) -> Result<()> {
        let writer = self.writers.for_lock().await?;
        let stale = Version::new("\"00000000000000000000000000000000\"\n");
        for (header, expected) in [("If-None-Match", None), ("If-Match", Some(&stale))] {
            if writer.put(path, body.clone(), expected).await? {
                return Err(self.objects.unfit(&format!("ignores {header}")));
            }
        }
        // A lock that we cannot read would pass for an absent one, and never be released.
        match self.objects.start_get(path).await {
            Err(error) if is_access_denied(&error) => Err(denied(path, error)),
            read => read.map(drop),
        }
    }

    pub(super) async fn delete_lock_file(&self, key: &Key, lock_id: &str) -> Result<bool> {
        let path = self.keys.lock(key)?;
        match self.read_lock_file(key).await? {
            None => Ok(false),
            Some(holder) if holder.id() == Some(lock_id) => {
                self.objects.delete(&path).await.map(|()| true).map_err(maybe_done)
            }
            Some(holder) => Err(refusal(key, holder, &path)),
        }
    }

    pub(super) async fn read_lock_file(&self, key: &Key) -> Result<Option<Holder>> {
        let path = self.keys.lock(key)?;
        match self.get(&path, |size| self.limits.check_lock_size(size)).await {
            Ok(found) => Ok(found.map(|found| {
                Lock::from_bytes(found.bytes()).map_or_else(|_| Holder::unknown(), Holder::new)
            })),
            Err(error) if error.kind() == ErrorKind::TooLarge => Ok(Some(Holder::unknown())),
            Err(error) if is_access_denied(&error) => match self.hides_absence(key).await? {
                true => Ok(None),
                false => Err(denied(&path, error)),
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
        Ok(is_denied(self.objects.check_reachable(&state).await)?
            && !is_denied(self.objects.start_get(&state).await.map(drop))?)
    }
}

fn refusal(key: &Key, holder: Holder, path: &Path) -> Error {
    if holder.id().is_some_and(|id| !id.is_empty()) {
        return Error::locked(key, holder);
    }
    Error::locked(key, holder).with_source(format!("{path} names no lock ID; delete it to unlock"))
}
