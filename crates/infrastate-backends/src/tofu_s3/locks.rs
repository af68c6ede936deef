//! The lock file and the table's item as one lock, in the clients' order.

use infrastate_model::Lock;
use infrastate_storage::{Error, ErrorKind, Holder, Key, Result};

use super::table::as_the_clients_spell_it;
use super::{Locking, TofuS3};

impl TofuS3 {
    pub(super) async fn take_locks(&self, key: &Key, lock: &Lock) -> Result<()> {
        let Some(table) = &self.table else { return self.create_lock_file(key, lock).await };
        let object = self.keys.state(key)?;
        let lock = as_the_clients_spell_it(lock, table.lock_item(&object));
        if self.locking == Locking::Table {
            return table.acquire(key, &object, &lock).await;
        }
        // An earlier attempt may have got either half.
        let is_ours = |error: &Error| error.holder().is_some_and(|it| it.has_id(lock.id()));
        self.create_lock_file(key, &lock)
            .await
            .or_else(|it| if is_ours(&it) { Ok(()) } else { Err(it) })?;
        let result = table.acquire(key, &object, &lock).await;
        if result.as_ref().is_err_and(|error| !is_ours(error))
            && let Err(error) = self.delete_lock_file(key, lock.id()).await
        {
            tracing::warn!(%key, lock = lock.id(), %error, "cannot take back a lock file");
        }
        result
    }

    pub(super) async fn release_locks(&self, key: &Key, lock_id: &str) -> Result<bool> {
        let Some(table) = &self.table else { return self.delete_lock_file(key, lock_id).await };
        let file = match self.locking {
            Locking::Table => Ok(false),
            _ => self.delete_lock_file(key, lock_id).await,
        };
        // A client that was killed, or one that uses only one of the two, holds half a lock.
        let is_anothers = |error: &Error| error.kind() == ErrorKind::Locked;
        if file.as_ref().is_err_and(|error| !is_anothers(error)) {
            return file;
        }
        match (file, table.release(key, &self.keys.state(key)?, lock_id).await) {
            (Ok(true), Err(error)) if is_anothers(&error) => Ok(true),
            (_, item @ (Ok(true) | Err(_))) => item,
            (file, Ok(false)) => file,
        }
    }

    /// Who holds the lock file, and who the item.
    pub(super) async fn holders(&self, key: &Key) -> Result<Vec<Holder>> {
        let mut holders = Vec::new();
        if self.locking != Locking::Table {
            holders.extend(self.read_lock_file(key).await?);
        }
        if let Some(table) = &self.table {
            holders.extend(table.holder(&self.keys.state(key)?).await?);
        }
        Ok(holders)
    }
}
