//! A watch through the server.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use infrastate_http::{AccessRequest, Authorizer, Decision, Grant, Role, StateApi, async_trait};
use infrastate_model::{Lock, StateQuery};
use infrastate_storage::layer::{Layer, Layered};
use infrastate_storage::watch::{EventKind, Notifications, Watch, WatchOptions};
use infrastate_storage::{Engine, ErrorKind, Key, LockOptions, StateStorage, WriteOptions};
use tokio::sync::watch;
use tokio::time::timeout;

use super::{key, key_of, memory, open, serve, serve_with, state};

/// Notifies when the test says so.
#[derive(Debug)]
struct Ringing(Engine, watch::Receiver<()>);

impl Layer for Ringing {
    fn inner(&self) -> &dyn StateStorage {
        &self.0
    }

    fn notifications(&self) -> Option<Notifications> {
        let next = async |mut bell: watch::Receiver<()>| bell.changed().await.ok().zip(Some(bell));
        Some(Box::pin(futures_util::stream::unfold(self.1.clone(), next)))
    }
}

#[tokio::test]
async fn a_notification_comes_only_for_what_the_token_may_read() {
    let (engine, (bell, ringing)) = (memory(), watch::channel(()));
    let url = serve(Layered::new(Ringing(engine.clone(), ringing))).await;
    let mut acme = open(&url, "acme").await.notifications().unwrap();
    let mut everyone = open(&url, "read").await.notifications().unwrap();
    let (soon, at_last) = (Duration::from_millis(300), Duration::from_secs(50));
    assert_eq!((acme.next().await, everyone.next().await), (Some(()), Some(())));

    engine.write(&key_of("zeta", "prod"), state(1), WriteOptions::new()).await.unwrap();
    bell.send_replace(());
    assert_eq!(timeout(at_last, everyone.next()).await, Ok(Some(())));
    assert!(timeout(soon, acme.next()).await.is_err());

    engine.lock(&key_of("acme", "new"), &Lock::new("apply"), LockOptions::new()).await.unwrap();
    bell.send_replace(());
    assert_eq!(timeout(at_last, acme.next()).await, Ok(Some(())));
    assert!(open(&serve(engine).await, "read").await.notifications().is_none());
}

struct Changing(Mutex<Option<Grant>>);

#[async_trait]
impl Authorizer for Changing {
    async fn authorize(&self, request: &AccessRequest<'_>) -> Decision {
        match &*self.0.lock().unwrap() {
            Some(grant) if grant.allows(request) => Decision::Allow,
            Some(_) => Decision::Forbidden,
            None => Decision::Unauthenticated,
        }
    }
}

#[tokio::test]
async fn a_watch_misses_nothing_and_sees_no_more_once_its_grant_is_gone() {
    let (engine, bank) = (memory(), Key::state(StateQuery::new("bank", "prod").unwrap()));
    let grant = Arc::new(Changing(Mutex::new(Some(Grant::new(Role::Read)))));
    let url = serve_with(StateApi::new(engine.clone(), grant.clone()), None).await;
    let mut watch = Watch::start(open(&url, "any").await, WatchOptions::new()).await.unwrap();
    let put = async |key: &Key, serial| engine.write(key, state(serial), WriteOptions::new()).await;
    let mut look = async || {
        let brief = |it: infrastate_storage::watch::Event| (it.kind(), it.number());
        Vec::from_iter(
            watch.look().await.into_iter().map(|it| it.map(brief).map_err(|it| it.kind())),
        )
    };
    let (written, denied) =
        (|n| Ok((EventKind::Written, Some(n))), Err(ErrorKind::PermissionDenied));

    for serial in 1..=3 {
        put(&bank, serial).await.unwrap();
    }
    engine.lock(&key("new"), &Lock::new("apply"), LockOptions::new()).await.unwrap();
    assert_eq!(look().await, [written(1), written(2), written(3), Ok((EventKind::Locked, None))]);

    // What has gone out of sight is not reported as removed.
    *grant.0.lock().unwrap() = Some(Grant::new(Role::Read).with_project("shop"));
    put(&bank, 4).await.unwrap();
    put(&key("prod"), 1).await.unwrap();
    assert_eq!(look().await, [written(1), denied]);

    *grant.0.lock().unwrap() = None;
    put(&key("prod"), 2).await.unwrap();
    assert_eq!(look().await, [denied]);

    *grant.0.lock().unwrap() = Some(Grant::new(Role::Read));
    assert_eq!(look().await, [written(4), written(2)]);
}
