//! What the common paths cost, and that their shortcuts change no answer.

use futures_util::StreamExt;
use infrastate_model::{Lock, StateQuery};
use infrastate_storage::fleet::Copier;
use infrastate_storage::record::{PageRequest, RecordStore};
use infrastate_storage::upkeep::CheckOptions;
use infrastate_storage::{
    Bytes, Engine, ErrorKind, HistoryOptions, Key, Keyring, ListOptions, LockOptions, PruneOptions,
    ResealOptions, StateStorage, StateStorageExt, WriteOptions,
};

use crate::distant::{Distant, Like};
use crate::{key, memory};

const BOTH: [Like; 2] = [Like::Database, Like::Bucket];

/// Large enough to be stored as a delta, and with outputs that get a record of their own.
fn state(serial: u64) -> Bytes {
    let noise: String = (0..600_u32).map(|n| n.wrapping_mul(2_654_435_761).to_string()).collect();
    let outputs = format!(r#"{{"a": {{"type": "string", "value": "{} {noise}"}}}}"#, serial / 20);
    format!(r#"{{"version": 4, "serial": {serial}, "lineage": "a", "outputs": {outputs}}}"#).into()
}

async fn fill(storage: &Engine, serials: impl IntoIterator<Item = u64>) {
    for serial in serials {
        storage.write(&key(), state(serial), WriteOptions::new()).await.unwrap();
    }
}

async fn lock(storage: &Engine) -> (String, WriteOptions) {
    let lock = Lock::new("apply");
    storage.lock(&key(), &lock, LockOptions::new()).await.unwrap();
    (lock.id().to_owned(), WriteOptions::new().with_lock_id(lock.id()))
}

/// The store, an engine on it that has written revision 1, and another process's engine.
async fn rivals(like: Like) -> (Distant, Engine, Engine) {
    let store = Distant::new(like);
    let (ours, other) = (Engine::new(store.clone()), Engine::new(store.inner.clone()));
    fill(&ours, [1]).await;
    (store, ours, other)
}

async fn serials(storage: &Engine) -> Vec<u64> {
    let health = storage.check(CheckOptions::new()).next().await.unwrap().unwrap();
    assert!(!health.is_damaged(), "{health:?}");
    let history = storage.history(&key(), HistoryOptions::new()).await.unwrap();
    history.iter().filter_map(|it| it.serial()).collect()
}

async fn records(store: &Distant, prefix: &str) -> Vec<(String, Option<Bytes>)> {
    store.inner.list(&PageRequest::new(prefix)).await.unwrap().entries().to_vec()
}

async fn replace_head(store: &Distant, value: Bytes) {
    let (head, _) = records(store, "h/").await.remove(0);
    store.inner.delete(&head).await.unwrap();
    assert!(store.inner.put(&head, value, None).await.unwrap());
}

#[tokio::test(start_paused = true)]
async fn lock_write_and_unlock_take_five_round_trips_or_six() {
    for (like, cost) in [(Like::Database, (5, 5)), (Like::Bucket, (7, 6))] {
        let (store, ours, _) = rivals(like).await;
        let cycle = async {
            let (id, as_holder) = lock(&ours).await;
            ours.write(&key(), state(2), as_holder).await.unwrap();
            assert!(ours.unlock(&key(), &id).await.unwrap());
        };
        assert_eq!(store.cost(cycle).await, cost);
    }
}

#[tokio::test(start_paused = true)]
async fn a_holder_learns_at_once_that_its_lock_was_broken() {
    for like in BOTH {
        let (store, ours, other) = rivals(like).await;
        let (_, as_holder) = lock(&ours).await;
        other.force_unlock(&key()).await.unwrap();
        let refusal = ours.write(&key(), state(2), as_holder).await.unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::LockNotHeld);
        assert_eq!(records(&store, "b/").await.len(), 1);

        let (id, _) = lock(&ours).await;
        other.force_unlock(&key()).await.unwrap();
        assert!(!ours.unlock(&key(), &id).await.unwrap());
    }
}

#[tokio::test(start_paused = true)]
async fn a_lock_that_two_servers_share_is_judged_by_the_store() {
    for like in BOTH {
        let (_, ours, other) = rivals(like).await;
        let (id, as_holder) = lock(&ours).await;
        let write = async |storage: &Engine, serial, force| {
            let written =
                storage.write(&key(), state(serial), as_holder.clone().with_force(force)).await;
            written.map(|it| it.number().unwrap()).map_err(|it| it.kind())
        };
        // In turn, our last head would allow a write, refuse one, and take one for a repeat.
        write(&other, 5, false).await.unwrap();
        assert_eq!(write(&ours, 2, false).await, Err(ErrorKind::Conflict));
        write(&ours, 6, false).await.unwrap();
        write(&other, 3, true).await.unwrap();
        assert_eq!(write(&ours, 4, false).await, Ok(5));
        write(&other, 2, true).await.unwrap();
        assert_eq!(write(&ours, 4, false).await, Ok(7));
        other.prune(&key(), PruneOptions::new(1)).await.unwrap();
        assert_eq!(write(&ours, 8, false).await, Ok(8));
        assert_eq!(serials(&other).await, [4, 8]);
        assert!(ours.unlock(&key(), &id).await.unwrap());
    }
}

#[tokio::test(start_paused = true)]
async fn a_head_that_is_put_back_or_damaged_under_a_lock_is_not_mixed_with_ours() {
    for like in BOTH {
        let (store, ours, other) = rivals(like).await;
        let (_, as_holder) = lock(&ours).await;
        let backup = records(&store, "h/").await.remove(0).1.unwrap();
        ours.write(&key(), state(2), as_holder.clone()).await.unwrap();
        replace_head(&store, backup).await;
        let revision = ours.write(&key(), state(3), as_holder.clone()).await.unwrap();
        assert_eq!((revision.number(), serials(&other).await), (Some(2), vec![1, 3]));

        replace_head(&store, "junk".into()).await;
        let refusal = ours.write(&key(), state(4), as_holder).await.unwrap_err();
        let kind =
            if like == Like::Database { ErrorKind::Damaged } else { ErrorKind::OutcomeUnknown };
        assert_eq!(refusal.kind(), kind);
    }
}

#[tokio::test(start_paused = true)]
async fn a_copy_of_a_hundred_revisions_commits_them_together_where_it_can() {
    let source = memory();
    fill(&source, 1..=100).await;
    for (like, most_round_trips) in [(Like::Database, 60), (Like::Bucket, 340)] {
        let store = Distant::new(like);
        let copier = Copier::new(source.clone(), Engine::new(store.clone()));
        let copy =
            async { assert_eq!(copier.copy(&key(), &key()).await.unwrap().revisions(), 100) };
        let (_, round_trips) = store.cost(copy).await;
        assert!(round_trips <= most_round_trips, "{like:?}: {round_trips}");
        assert_eq!(serials(&Engine::new(store.inner.clone())).await, Vec::from_iter(1..=100));
        assert_eq!(records(&store, "o/").await.len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_series_is_stored_once_though_a_reply_is_lost_and_ends_before_a_refusal() {
    for lost in [None, Some(0)] {
        let (store, ours, other) = rivals(Like::Database).await;
        *store.loses_reply_after.lock().unwrap() = lost;
        let writes = [2, 3, 3, 4, 1, 5].map(|serial| (state(serial), WriteOptions::new()));
        let revisions = ours.write_series(&key(), &writes).await.unwrap();
        assert_eq!(Vec::from_iter(revisions.iter().filter_map(|it| it.number())), [2, 3, 3, 4]);
        let refusal = ours.write_series(&key(), &writes[4..]).await.unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::Conflict);
        assert_eq!(serials(&other).await, [1, 2, 3, 4]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_series_that_a_lock_overtakes_stores_nothing() {
    let (store, ours, other) = rivals(Like::Database).await;
    let (key, writes) = (key(), [2, 3].map(|serial| (state(serial), WriteOptions::new())));
    let overtake = async {
        tokio::time::sleep(std::time::Duration::from_millis(70)).await;
        lock(&other).await
    };
    let (written, _) = tokio::join!(ours.write_series(&key, &writes), overtake);
    assert_eq!(written.unwrap_err().kind(), ErrorKind::Locked);
    assert_eq!(records(&store, "b/").await.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_project_is_listed_in_proportion_and_a_reseal_works_on_many_records_at_once() {
    let store = Distant::new(Like::Bucket);
    let plain = Engine::new(store.inner.clone());
    for index in 0..200 {
        let key = Key::state(StateQuery::new((index / 5).to_string(), index.to_string()).unwrap());
        plain
            .write(&key, r#"{"version": 4, "serial": 1}"#.into(), WriteOptions::new())
            .await
            .unwrap();
    }
    let list = async |storage: &Engine| {
        let listed = storage.list(ListOptions::new().with_project("7")).map(Result::unwrap);
        assert_eq!(listed.count().await, 5);
    };
    // The marker, the names, the keys of the heads, and the project's heads.
    assert_eq!(store.cost(list(&Engine::new(store.clone()))).await.0, 3 + 5);

    let sealed = Engine::new(store.clone()).with_keyring(Keyring::new(&[7; 32]));
    let reseal = async { assert_eq!(sealed.reseal(ResealOptions::new()).await.unwrap(), 801) };
    let (_, round_trips) = store.cost(reseal).await;
    assert!(round_trips <= 70, "{round_trips}");
    assert_eq!(store.cost(list(&sealed)).await.0, 3 + 5);
}
