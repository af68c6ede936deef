//! A held lock, a released one, a running lease and an ended one.

use chrono::Datelike;
use infrastate::Lock;
use infrastate::prelude::*;
use infrastate::storage::{ErrorKind, LockOptions, WriteOptions};

use crate::documents::{key, small_state};
use crate::site::Storage;

/// As a client sends it, with a field that no client has.
fn lock(id: &str) -> Lock {
    let text = format!(
        r#"{{"ID":"{id}","Operation":"OperationTypeApply","Info":"\"é\"","Who":"zoë@example",
        "Version":"1.11.5","Created":"2026-01-02T03:04:05.6Z","Path":"","Ticket":[1.50]}}"#
    );
    Lock::from_bytes(text).unwrap()
}

fn holding(id: &str) -> WriteOptions {
    WriteOptions::new().with_lock_id(id)
}

#[cfg(unix)]
pub(crate) async fn write(storage: &Storage) {
    use std::time::Duration;

    let held = key("locks", "held");
    storage.lock(&held, &lock("released"), LockOptions::new()).await.unwrap();
    storage.unlock(&held, "released").await.unwrap();
    storage.lock(&held, &lock("held"), LockOptions::new()).await.unwrap();
    let state = r#"{"version": 4, "serial": 5, "lineage": "one",
        "outputs": {"size": {"type": "number", "value": 1}}}"#;
    storage.write(&held, state.into(), holding("held")).await.unwrap();

    let century = Duration::from_secs(100 * 365 * 86_400);
    for (name, lease) in [("running", century), ("ended", Duration::from_nanos(1))] {
        let options = LockOptions::new().with_lease(lease);
        storage.lock(&key("locks", name), &lock(name), options).await.unwrap();
    }
}

pub(crate) async fn check_and_go_on(storage: &Storage) {
    let [held, running, ended] = ["held", "running", "ended"].map(|name| key("locks", name));
    let take = async |key, id| {
        storage.lock(key, &lock(id), LockOptions::new()).await.map_err(|error| error.kind())
    };
    let holder = storage.holder(&held).await.unwrap().unwrap();
    assert_eq!((holder.lock(), holder.lease_end()), (Some(&lock("held")), None));
    assert_eq!(storage.get(&held).await.unwrap().unwrap().revision().lock_id(), Some("held"));
    assert_eq!(take(&held, "rival").await, Err(ErrorKind::Locked));
    // Only a holder's first write may lower the serial, and that one has been made.
    let lowered =
        storage.write(&held, small_state(4), holding("held").with_first_write_exempt(true)).await;
    assert_eq!(lowered.unwrap_err().kind(), ErrorKind::Conflict);
    storage.write(&held, small_state(6), holding("held")).await.unwrap();
    assert!(storage.unlock(&held, "held").await.unwrap());
    assert_eq!(take(&held, "released").await, Err(ErrorKind::LockNotHeld));
    assert_eq!(take(&held, "rival").await, Ok(()));

    let holder = storage.holder(&running).await.unwrap().unwrap();
    assert_eq!(holder.lock(), Some(&lock("running")));
    assert!(holder.lease_end().unwrap().year() > 2120);
    assert_eq!(take(&running, "rival").await, Err(ErrorKind::Locked));
    assert!(storage.get(&running).await.unwrap().is_none());
    storage.write(&running, small_state(1), holding("running")).await.unwrap();

    assert_eq!(storage.holder(&ended).await.unwrap().unwrap().id(), Some("ended"));
    assert_eq!(take(&ended, "rival").await, Ok(()));
}
