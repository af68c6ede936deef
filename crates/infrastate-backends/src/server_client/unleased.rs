//! Locks that were taken with no lease, to which a server with `--lock-ttl` gives one all the same.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use infrastate_storage::wire::Route;
use infrastate_storage::{ErrorKind, Key, RenewOptions};
use tokio::task::JoinHandle;

use super::client::Client;

/// Those that one handle holds. It renews them while it lives, so only a dead holder's lock ends.
#[derive(Debug, Default)]
pub(super) struct Unleased(Mutex<HashMap<Key, Held>>);

#[derive(Debug)]
struct Held {
    lock_id: String,
    renewal: Option<JoinHandle<()>>,
}

impl Unleased {
    pub(super) fn keep(
        &self,
        client: &Arc<Client>,
        key: &Key,
        lock_id: &str,
        ttl: Option<Duration>,
    ) {
        let renewal =
            ttl.map(|ttl| tokio::spawn(renew(client.clone(), key.clone(), lock_id.into(), ttl)));
        self.locks().insert(key.clone(), Held { lock_id: lock_id.into(), renewal });
    }

    pub(super) fn has(&self, key: &Key, lock_id: &str) -> bool {
        self.locks().get(key).is_some_and(|held| held.lock_id == lock_id)
    }

    pub(super) fn forget(&self, key: &Key, lock_id: &str) {
        self.locks().retain(|locked, held| locked != key || held.lock_id != lock_id);
    }

    fn locks(&self) -> MutexGuard<'_, HashMap<Key, Held>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.renewal.iter().for_each(JoinHandle::abort);
    }
}

/// A failure is not reported: the holder's next write is checked against the lock.
async fn renew(client: Arc<Client>, key: Key, lock_id: String, ttl: Duration) {
    let message = (lock_id, RenewOptions::new(ttl));
    loop {
        tokio::time::sleep(ttl / 3).await;
        let renewed = client.call::<()>(Route::Renew, &key, &message).await;
        if renewed.is_err_and(|error| error.kind() == ErrorKind::LockNotHeld) {
            return;
        }
    }
}
