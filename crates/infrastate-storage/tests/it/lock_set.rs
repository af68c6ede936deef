//! Locking several keys, giving up a wait, and work under a lock in other tasks.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::handler::Handler;
use axum::http::StatusCode;
use infrastate_model::{Lock, StateQuery};
use infrastate_storage::{
    Error, ErrorKind, GuardOptions, Key, Result, StateStorage, StateStorageExt, WriteOptions,
};
use tokio::time::{Instant, sleep};

use crate::{key, memory};

const STATE: &str = r#"{"version": 4, "serial": 1, "lineage": "a"}"#;
const MINUTE: Duration = Duration::from_secs(60);

fn keys() -> [Key; 3] {
    ["a", "b", "c"].map(|stack| Key::state(StateQuery::new("shop", stack).unwrap()))
}

fn lock() -> Lock {
    Lock::new("test").with_who("alice")
}

#[tokio::test]
async fn several_keys_are_locked_once_each_in_sorted_order_and_share_their_options() {
    let (storage, [a, b, c]) = (memory(), keys());
    let named = [c.clone(), a.clone(), b, a];
    let locks = storage.acquire_all(&named, lock(), GuardOptions::new()).await.unwrap();
    assert!(locks.guards().iter().map(|guard| guard.key()).eq(&keys()));
    for key in &keys() {
        let refusal = storage.write(key, STATE.into(), WriteOptions::new()).await.unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::Locked);
        let revision = storage.write(key, STATE.into(), locks.write_options()).await.unwrap();
        assert_eq!(revision.operator(), Some("alice"));
    }

    storage.force_unlock(&c).await.unwrap();
    assert_eq!(locks.release().await.unwrap_err().key(), Some(&c));
    for key in &keys() {
        assert_eq!(storage.holder(key).await.unwrap(), None);
    }
}

#[tokio::test(start_paused = true)]
async fn one_wait_covers_every_key_and_a_refusal_leaves_no_lock() {
    let (storage, [a, b, c], start) = (memory(), keys(), Instant::now());
    let early = storage.acquire(&a, lock(), GuardOptions::new()).await.unwrap();
    let _busy = storage.acquire(&c, lock(), GuardOptions::new()).await.unwrap();
    let all = keys();
    let waiting = storage.acquire_all(&all, lock(), GuardOptions::new().with_wait(MINUTE));
    let (refusal, ()) = tokio::join!(waiting, async {
        sleep(MINUTE / 2).await;
        early.release().await.unwrap();
    });
    assert_eq!((refusal.unwrap_err().key(), start.elapsed().as_secs()), (Some(&c), 60));
    assert_eq!(storage.holder(&a).await.unwrap().or(storage.holder(&b).await.unwrap()), None);
}

#[tokio::test(start_paused = true)]
async fn a_wait_is_given_up_between_tries() {
    let (storage, asked) = (memory(), Arc::new(AtomicUsize::new(0)));
    let first = storage.acquire(&key(), lock(), GuardOptions::new()).await.unwrap();
    let count = asked.clone();
    let options = GuardOptions::new().with_wait(Duration::MAX).with_give_up(move |refusal| {
        assert_eq!(refusal.kind(), ErrorKind::Locked);
        std::future::ready(count.fetch_add(1, Ordering::SeqCst) == 2)
    });
    let refusal = storage.acquire(&key(), lock(), options).await.unwrap_err();
    assert_eq!(refusal.holder().unwrap().id(), Some(first.id()));
    assert_eq!(asked.load(Ordering::SeqCst), 3);
}

#[tokio::test]
async fn a_lease_is_lost_at_its_end_even_if_the_renewal_never_ran() {
    let (storage, lease) = (memory(), Duration::from_millis(20));
    let options = GuardOptions::new().with_lease(lease);
    let locks = storage.acquire_all(&keys(), lock(), options).await.unwrap();
    // This stalls the runtime's only thread.
    std::thread::sleep(2 * lease);
    assert!(locks.guards().iter().all(|guard| guard.is_lost()));
    assert_eq!(locks.lost().await.kind(), ErrorKind::LockNotHeld);
    sleep(lease).await;
    assert!(locks.is_lost());
}

/// Each way in which the manual passes work.
async fn deploy(storage: Arc<dyn StateStorage>) -> Result<()> {
    let (key, options) = (key(), GuardOptions::new);
    let plain = |as_holder| storage.write(&key, STATE.into(), as_holder);
    storage.with_lock(&key, lock(), options(), plain).await?;
    let read = async |_| storage.get_latest_state(key.query()).await;
    storage.with_lock(&key, lock(), options(), read).await?;
    let work = async |as_holder: WriteOptions| {
        storage.write(&key, STATE.into(), as_holder.clone()).await?;
        storage.restore(&key, 1, as_holder).await
    };
    storage.with_lock(&key, lock(), options(), work).await?;
    let nested = async |_| storage.acquire_all(&keys(), lock(), options()).await?.release().await;
    storage.with_locks(std::slice::from_ref(&key), lock(), options(), nested).await
}

async fn serial(storage: &dyn StateStorage) -> Option<u64> {
    assert_eq!(storage.holder(&key()).await.unwrap(), None);
    storage.get(&key()).await.unwrap().unwrap().revision().serial()
}

#[tokio::test]
async fn work_under_a_lock_on_a_shared_storage_can_be_spawned() {
    let storage: Arc<dyn StateStorage> = Arc::new(memory());
    tokio::spawn(deploy(storage.clone())).await.unwrap().unwrap();
    assert_eq!(serial(&storage).await, Some(2));

    let own = storage.clone();
    let task = tokio::spawn(async move {
        let work = async |as_holder| own.restore(&key(), 1, as_holder).await;
        own.with_lock(&key(), lock(), GuardOptions::new(), work).await
    });
    assert_eq!(task.await.unwrap().unwrap().serial(), Some(3));
}

#[tokio::test]
async fn work_under_a_lock_on_a_shared_storage_can_be_an_axum_handler() {
    async fn handler(State(storage): State<Arc<dyn StateStorage>>, body: String) -> StatusCode {
        let key = key();
        let work = async |as_holder| storage.write(&key, body.into(), as_holder).await;
        match storage.with_lock(&key, lock(), GuardOptions::new(), work).await {
            Ok(_) => StatusCode::CREATED,
            Err(_) => StatusCode::CONFLICT,
        }
    }
    let storage: Arc<dyn StateStorage> = Arc::new(memory());
    let response = handler.call(Request::new(Body::from(STATE)), storage.clone()).await;
    assert_eq!((response.status(), serial(&storage).await), (StatusCode::CREATED, Some(1)));
}

#[tokio::test]
async fn work_under_a_lock_need_not_be_send() {
    let storage: Arc<dyn StateStorage> = Arc::new(memory());
    let work = async |_| Err::<(), Box<dyn std::error::Error>>("mine".into());
    let error = storage.with_lock(&key(), lock(), GuardOptions::new(), work).await.unwrap_err();
    assert!(error.downcast_ref::<Error>().is_none());
    assert_eq!(storage.holder(&key()).await.unwrap(), None);
}
