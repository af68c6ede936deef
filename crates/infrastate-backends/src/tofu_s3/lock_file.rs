//! The lock of `use_lockfile`: an object that is created only if it is absent.

use std::sync::atomic::Ordering;

use bytes::Bytes;
use infrastate_model::Lock;
use infrastate_storage::{Error, ErrorKind, Holder, Key, Result, Version};
use object_store::path::Path;

use super::{TofuS3, maybe_done};

/// How often a lock may vanish between a refused put and the read that follows.
const ATTEMPTS: usize = 4;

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
            if self.objects.put(&path, body.clone(), None).await? {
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

    /// Tries the conditions on our own lock, since a policy may allow no other object.
    async fn test_store(&self, path: &Path, body: Bytes) -> Result<()> {
        let stale = Version::new("\"00000000000000000000000000000000\"\n");
        for (header, expected) in [("If-None-Match", None), ("If-Match", Some(&stale))] {
            let error = match self.objects.put(path, body.clone(), expected).await {
                Ok(false) => continue,
                Ok(true) => self.objects.unfit(&format!("ignores {header}")),
                Err(error) => error,
            };
            // The first failure says more, and a lock that stays names itself.
            let _ = self.objects.delete(path).await;
            return Err(error);
        }
        self.is_store_tested.store(true, Ordering::Relaxed);
        Ok(())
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
        match self.get(&self.keys.lock(key)?, |size| self.limits.check_lock_size(size)).await {
            Ok(found) => Ok(found.map(|found| {
                Lock::from_bytes(&found.bytes).map_or_else(|_| Holder::unknown(), Holder::new)
            })),
            Err(error) if error.kind() == ErrorKind::TooLarge => Ok(Some(Holder::unknown())),
            Err(error) => Err(error),
        }
    }
}

fn refusal(key: &Key, holder: Holder, path: &Path) -> Error {
    if holder.id().is_some_and(|id| !id.is_empty()) {
        return Error::locked(key, holder);
    }
    Error::locked(key, holder).with_source(format!("{path} names no lock ID; delete it to unlock"))
}
