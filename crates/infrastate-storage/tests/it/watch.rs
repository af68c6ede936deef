use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::StreamExt;
use infrastate_model::{Lock, StateQuery};
use infrastate_storage::layer::{Layer, Layered};
use infrastate_storage::record::{PageRequest, RecordStore};
use infrastate_storage::watch::{Event, EventKind, Notifications, Position, Watch, WatchOptions};
use infrastate_storage::{
    Capabilities, Capability, Document, Engine, ErrorKind, Key, ListOptions, LockOptions,
    MemoryStore, PruneOptions, ReadOnly, ReadOptions, Result, Revision, StateStorage, WriteOptions,
    async_trait,
};
use proptest::prelude::*;

use crate::unreliable::{Fault, Unreliable};
use crate::{key, memory};

async fn write(storage: &Engine, key: &Key, serial: u64, options: WriteOptions) {
    let state = format!(r#"{{"version": 4, "serial": {serial}, "lineage": "a"}}"#);
    storage.write(key, state.into(), options.with_force(true)).await.unwrap();
}

async fn fill(storage: &Engine, serials: impl IntoIterator<Item = u64>) {
    for serial in serials {
        write(storage, &key(), serial, WriteOptions::new()).await;
    }
}

async fn look(watch: &mut Watch) -> String {
    let describe = |event: Event| format!("{:?} {}", event.kind(), event.number().unwrap_or(0));
    let results = watch.look().await.into_iter();
    let words = results.map(|it| it.map_or_else(|error| format!("{:?}", error.kind()), describe));
    words.collect::<Vec<_>>().join(", ")
}

#[tokio::test]
async fn locks_and_revisions_come_in_their_order() {
    let project = ListOptions::new().with_project("shop");
    for options in [WatchOptions::new().with_key(key()), WatchOptions::new().with_listing(project)]
    {
        let storage = memory();
        let mut watch = Watch::start(storage.clone(), options).await.unwrap();
        let other = Key::state(StateQuery::new("other", "prod").unwrap());
        write(&storage, &other, 1, WriteOptions::new()).await;
        let [first, second] = [(); 2].map(|()| Lock::new("apply"));
        storage.lock(&key(), &first, LockOptions::new()).await.unwrap();
        assert_eq!(look(&mut watch).await, "Locked 0");

        write(&storage, &key(), 1, WriteOptions::new().with_lock_id(first.id())).await;
        storage.unlock(&key(), first.id()).await.unwrap();
        storage.lock(&key(), &second, LockOptions::new()).await.unwrap();
        storage.remove(&key(), WriteOptions::new().with_lock_id(second.id())).await.unwrap();
        assert_eq!(look(&mut watch).await, "Written 1, Unlocked 1, Locked 1, Removed 2");
        assert_eq!(look(&mut watch).await, "");
        storage.unlock(&key(), second.id()).await.unwrap();
        assert_eq!(look(&mut watch).await, "Unlocked 2");
    }
}

#[tokio::test]
async fn an_event_is_one_flat_object() {
    let storage = memory();
    fill(&storage, [1, 2]).await;
    let options = WriteOptions::new().with_time(chrono::DateTime::UNIX_EPOCH).with_operator("ci");
    write(&storage, &key(), 9, options).await;
    storage.prune(&key(), PruneOptions::new(1)).await.unwrap();
    let watch = Watch::start(storage, WatchOptions::new().with_position(Position::new()));
    let events = watch.await.unwrap().into_stream().take(2);
    let lines: Vec<_> =
        events.map(|it| serde_json::to_string(&it.unwrap()).unwrap()).collect().await;
    insta::assert_snapshot!(lines.join("\n"), @r#"
    {"event":"gap","tenant":null,"project":"shop","stack":"prod","cluster":null,"revision":2,"first_missed":1,"serial":null,"time":null,"operator":null,"lock_id":null}
    {"event":"written","tenant":null,"project":"shop","stack":"prod","cluster":null,"revision":3,"serial":9,"time":"1970-01-01T00:00:00Z","operator":"ci","lock_id":null}
    "#);
}

#[tokio::test]
async fn damage_is_told_once_and_an_old_head_is_told_as_such() {
    let store = MemoryStore::new();
    let storage = Engine::new(store.clone());
    fill(&storage, [1]).await;
    let (head, backup) = store.list(&PageRequest::new("h/")).await.unwrap().entries()[0].clone();
    fill(&storage, [2, 3]).await;
    let mut watch = Watch::start(storage.clone(), WatchOptions::new()).await.unwrap();
    store.delete(&head).await.unwrap();
    assert_eq!([look(&mut watch).await, look(&mut watch).await], ["Damaged", ""]);
    store.put(&head, backup.unwrap(), None).await.unwrap();
    fill(&storage, [4, 5, 6]).await;
    assert_eq!(look(&mut watch).await, "Rewound 4");
    fill(&storage, [7]).await;
    assert_eq!(look(&mut watch).await, "Written 5");
}

#[tokio::test]
async fn a_failed_look_loses_nothing() {
    // A start takes two calls, and a look at a changed state three.
    for at in 0..5 {
        let storage = memory();
        let flaky =
            Unreliable { fault: Some((at, Fault::Refused)), ..Unreliable::new(&storage, &[]) };
        let started = Watch::start(flaky, WatchOptions::new().with_key(key())).await;
        if at < 2 {
            assert_eq!(started.unwrap_err().kind(), ErrorKind::Other);
            continue;
        }
        let mut watch = started.unwrap();
        fill(&storage, [1, 2]).await;
        assert_eq!(
            [look(&mut watch).await, look(&mut watch).await],
            ["Other", "Written 1, Written 2"]
        );
    }
}

/// Like a versioned bucket, whose newest state has a number only in the history.
#[derive(Clone, Debug)]
struct Versioned(Engine);

#[async_trait]
impl Layer for Versioned {
    fn inner(&self) -> &dyn StateStorage {
        &self.0
    }

    fn capabilities(&self) -> Capabilities {
        self.0.capabilities().without(Capability::History).with(Capability::NativeHistory)
    }

    async fn read(&self, key: &Key, options: ReadOptions) -> Result<Option<Document>> {
        let unnumbered = |it: Document| {
            Document::new(it.bytes().clone(), Revision::new(it.version().clone(), 0))
        };
        Ok(self.0.read(key, options).await?.map(unnumbered))
    }
}

#[tokio::test]
async fn the_versions_that_a_store_keeps_itself_are_all_told() {
    let storage = memory();
    fill(&storage, [1, 2]).await;
    let versioned = Layered::new(Versioned(storage.clone()));
    let mut watch = Watch::start(versioned, WatchOptions::new().with_key(key())).await.unwrap();
    assert_eq!(look(&mut watch).await, "");
    fill(&storage, [3, 4]).await;
    storage.remove(&key(), WriteOptions::new()).await.unwrap();
    assert_eq!(look(&mut watch).await, "Written 3, Written 4, Removed 5");
    fill(&storage, 6..=9).await;
    storage.prune(&key(), PruneOptions::new(2)).await.unwrap();
    assert_eq!(look(&mut watch).await, "Gap 7, Written 8, Written 9");
}

/// Notifies once, after a second.
#[derive(Debug)]
struct Bell(Engine, Arc<AtomicUsize>);

impl Layer for Bell {
    fn inner(&self) -> &dyn StateStorage {
        &self.0
    }

    fn notifications(&self) -> Option<Notifications> {
        self.1.fetch_add(1, Ordering::SeqCst);
        Some(futures_util::stream::once(tokio::time::sleep(Duration::from_secs(1))).boxed())
    }
}

#[tokio::test(start_paused = true)]
async fn a_notification_passes_every_wrapper_and_polling_outlasts_it() {
    let (storage, subscriptions) = (memory(), Arc::new(AtomicUsize::new(0)));
    let wrapped =
        Arc::new(ReadOnly::new(Layered::new(Bell(storage.clone(), subscriptions.clone()))));
    let options = WatchOptions::new().with_interval(Duration::from_secs(60));
    let mut events = Watch::start(wrapped, options).await.unwrap().into_stream();
    let start = tokio::time::Instant::now();
    for (serial, seconds) in [(1, 0), (2, 1), (3, 1), (4, 61)] {
        fill(&storage, [serial]).await;
        assert_eq!(events.next().await.unwrap().unwrap().number(), Some(serial));
        assert_eq!(start.elapsed().as_secs(), seconds);
    }
    assert_eq!(subscriptions.load(Ordering::SeqCst), 1);
}

proptest! {
    #![proptest_config(infrastate_test_support::seeded(48))]

    /// A restart may come in the middle of a look's events.
    #[test]
    fn every_number_is_told_once_and_in_order_across_restarts(
        rounds in prop::collection::vec((0..20_u64, prop::option::of(1..8_u64), 0..12_usize), 1..6),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        runtime.block_on(async {
            let (storage, mut position) = (memory(), Position::new());
            let (mut newest, mut floor, mut told) = (0, 1, Vec::new());
            for (writes, keep, handled) in rounds.into_iter().chain([(0, None, usize::MAX)]) {
                fill(&storage, newest + 1..=newest + writes).await;
                newest += writes;
                if let Some(keep) = keep.filter(|_| newest > 0) {
                    floor += storage.prune(&key(), PruneOptions::new(keep)).await.unwrap();
                }
                let saved = serde_json::from_str(&serde_json::to_string(&position).unwrap()).unwrap();
                let watch = Watch::start(storage.clone(), WatchOptions::new().with_position(saved));
                for event in watch.await.unwrap().look().await.into_iter().take(handled) {
                    let (event, before) = (event.unwrap(), told.len() as u64);
                    let kind = if before + 1 < floor { EventKind::Gap } else { EventKind::Written };
                    assert_eq!(event.kind(), kind);
                    let number = event.number().unwrap();
                    assert!(kind == EventKind::Written || number + 1 == floor);
                    told.extend(event.missed().unwrap_or(number..=number));
                    position.advance(&event);
                }
            }
            assert_eq!(told, Vec::from_iter(1..=newest));
        });
    }
}
