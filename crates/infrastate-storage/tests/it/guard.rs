//! Guards, on a paused clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use infrastate_model::Lock;
use infrastate_storage::record::{Page, PageRequest, Record, RecordStore};
use infrastate_storage::{
    Bytes, Engine, Error, ErrorKind, GuardOptions, LockGuard, MemoryStore, Result, StateStorage,
    StateStorageExt, Version, async_trait,
};
use tokio::time::{Instant, sleep, timeout};

use crate::{key, memory};

const LEASE: Duration = Duration::from_secs(30);

async fn acquire(storage: &Engine, options: GuardOptions) -> Result<LockGuard> {
    storage.acquire(&key(), Lock::new("test"), options).await
}

async fn is_locked(storage: &Engine) -> bool {
    storage.holder(&key()).await.unwrap().is_some()
}

/// Once told to, it stores each put and never answers.
#[derive(Debug, Default)]
struct Mute {
    records: MemoryStore,
    is_mute: AtomicBool,
}

#[async_trait]
impl RecordStore for Mute {
    async fn get(&self, key: &str) -> Result<Option<Record>> {
        self.records.get(key).await
    }

    async fn put(&self, key: &str, value: Bytes, expected: Option<&Version>) -> Result<bool> {
        let stored = self.records.put(key, value, expected).await;
        if self.is_mute.load(Ordering::SeqCst) { std::future::pending().await } else { stored }
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.records.delete(key).await
    }

    async fn list(&self, request: &PageRequest) -> Result<Page> {
        self.records.list(request).await
    }
}

#[tokio::test(start_paused = true)]
async fn a_lease_is_renewed_until_it_is_released() {
    let storage = memory();
    let guard = acquire(&storage, GuardOptions::new().with_lease(LEASE)).await.unwrap();
    let first_end = storage.holder(&key()).await.unwrap().unwrap().lease_end();
    sleep(LEASE * 5).await;
    assert!(!guard.is_lost());
    assert!(storage.holder(&key()).await.unwrap().unwrap().lease_end() > first_end);
    guard.release().await.unwrap();
    assert!(!is_locked(&storage).await);
}

#[tokio::test(start_paused = true)]
async fn the_owner_is_told_when_its_lease_is_broken() {
    let storage = memory();
    let guard = acquire(&storage, GuardOptions::new().with_lease(LEASE)).await.unwrap();
    storage.force_unlock(&key()).await.unwrap();
    let next = acquire(&storage, GuardOptions::new()).await.unwrap();
    let loss = timeout(LEASE / 2, guard.lost()).await.unwrap();
    assert_eq!(loss.holder().unwrap().id(), Some(next.id()));
    assert!(guard.is_lost());
    assert_eq!(guard.release().await.unwrap_err().kind(), ErrorKind::LockNotHeld);
    next.release().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_lease_is_given_up_by_its_end_when_the_store_is_silent() {
    let (store, start) = (Arc::new(Mute::default()), Instant::now());
    let storage = Engine::new(store.clone());
    let guard = acquire(&storage, GuardOptions::new().with_lease(LEASE)).await.unwrap();
    store.is_mute.store(true, Ordering::SeqCst);
    assert_eq!(guard.lost().await.kind(), ErrorKind::LockNotHeld);
    assert_eq!(start.elapsed(), LEASE);
}

#[tokio::test(start_paused = true)]
async fn a_busy_lock_is_waited_for_as_long_as_asked() {
    let (storage, start) = (memory(), Instant::now());
    let first = acquire(&storage, GuardOptions::new()).await.unwrap();
    let refusal = acquire(&storage, GuardOptions::new().with_wait(LEASE)).await.unwrap_err();
    assert_eq!(refusal.holder().unwrap().id(), Some(first.id()));
    assert_eq!(start.elapsed(), LEASE);

    let (second, ()) =
        tokio::join!(acquire(&storage, GuardOptions::new().with_wait(Duration::MAX)), async {
            sleep(LEASE).await;
            first.release().await.unwrap();
        });
    second.unwrap().release().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn neither_a_dropped_guard_nor_a_dropped_attempt_leaves_a_lock() {
    let store = Arc::new(Mute::default());
    let storage = Engine::new(store.clone());
    drop(acquire(&storage, GuardOptions::new()).await.unwrap());
    sleep(LEASE).await;
    assert!(!is_locked(&storage).await);

    store.is_mute.store(true, Ordering::SeqCst);
    timeout(LEASE, acquire(&storage, GuardOptions::new())).await.unwrap_err();
    assert!(is_locked(&storage).await);
    sleep(LEASE).await;
    assert!(!is_locked(&storage).await);
}

#[tokio::test]
async fn work_under_a_lock_writes_as_its_holder_and_always_releases_it() {
    let storage = memory();
    for fails in [false, true] {
        let own = storage.clone();
        let task = tokio::spawn(async move {
            let work = async |options| {
                let revision =
                    own.write(&key(), r#"{"version": 4, "serial": 1}"#.into(), options).await?;
                if fails { Err(Error::new(ErrorKind::Other, "mine")) } else { Ok(revision) }
            };
            own.with_lock(&key(), Lock::new("test").with_who("alice"), GuardOptions::new(), work)
                .await
        });
        match task.await.unwrap() {
            Ok(revision) => assert_eq!((fails, revision.operator()), (false, Some("alice"))),
            Err(error) => assert_eq!((fails, error.to_string()), (true, "mine".to_owned())),
        }
        assert!(!is_locked(&storage).await);
    }

    let broken = async |_| storage.force_unlock(&key()).await;
    let result = storage.with_lock(&key(), Lock::new("test"), GuardOptions::new(), broken).await;
    assert_eq!(result.unwrap_err().kind(), ErrorKind::LockNotHeld);
}
