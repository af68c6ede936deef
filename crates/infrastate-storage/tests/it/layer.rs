//! No call goes around a layer.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use futures_util::StreamExt;
use infrastate_model::{Lock, State};
use infrastate_storage::conformance::StorageKit;
use infrastate_storage::fleet::{self, Copier};
use infrastate_storage::in_place::{Candidate, Candidates, Claim, InPlace, Layout, Stored};
use infrastate_storage::layer::{Action, Layer, Layered, Proposal};
use infrastate_storage::record::{PageRequest, RecordStore};
use infrastate_storage::upkeep::{CheckOptions, RepairOptions};
use infrastate_storage::{
    Bytes, Capabilities, Capability, Document, Engine, Error, ErrorKind, Holder, Key, Limits,
    ListOptions, MemoryStore, ReadOnly, ReadOptions, Result, Revision, StateStorage,
    StateStorageExt, WriteOptions, async_trait,
};

use crate::{key, memory, query};

type Asked = (Action, Option<u64>, Option<Bytes>);

#[derive(Debug)]
struct Spy {
    inner: Box<dyn StateStorage>,
    refuses_writes: AtomicBool,
    refuses_reads: AtomicBool,
    /// Written behind the layer's back, right after the hook has looked.
    rival: Mutex<Option<Bytes>>,
    asked: Mutex<Vec<Asked>>,
    told: Mutex<Vec<Option<u64>>>,
}

fn allow(refuses: &AtomicBool) -> Result<()> {
    if refuses.load(SeqCst) { Err(Error::new(ErrorKind::PermissionDenied, "no")) } else { Ok(()) }
}

#[async_trait]
impl Layer for Spy {
    fn inner(&self) -> &dyn StateStorage {
        &self.inner
    }

    async fn read(&self, key: &Key, options: ReadOptions) -> Result<Option<Document>> {
        allow(&self.refuses_reads)?;
        self.inner.read(key, options).await
    }

    async fn check_write(&self, proposal: &Proposal<'_>) -> Result<()> {
        let old =
            proposal.old_document().await.ok().flatten().and_then(|it| it.revision().number());
        self.asked.lock().unwrap().push((proposal.action(), old, proposal.new_bytes().cloned()));
        let rival = self.rival.lock().unwrap().take();
        if let Some(bytes) = rival {
            self.inner.write(proposal.key(), bytes, WriteOptions::new()).await?;
        }
        allow(&self.refuses_writes)
    }

    async fn committed(&self, _: &Key, revision: Option<&Revision>) {
        self.told.lock().unwrap().push(revision.and_then(Revision::number));
    }
}

fn spied(storage: impl StateStorage + 'static) -> Arc<Layered<Spy>> {
    Arc::new(Layered::new(Spy {
        inner: Box::new(storage),
        refuses_writes: false.into(),
        refuses_reads: false.into(),
        rival: Mutex::default(),
        asked: Mutex::default(),
        told: Mutex::default(),
    }))
}

fn state(serial: u64) -> Bytes {
    format!(r#"{{"version": 4, "serial": {serial}, "lineage": "a"}}"#).into()
}

#[track_caller]
fn assert_refused<T>(result: Result<T>) {
    let error = result.map(drop).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::PermissionDenied, "{error}");
}

#[tokio::test]
async fn a_layer_that_reads_in_its_hook_passes_the_kit() {
    let kit = StorageKit::new(spied(memory()));
    let kit = ["rules::", "races::", "states::", "locks::"]
        .into_iter()
        .fold(kit, StorageKit::with_filter);
    kit.run().await.assert_passed();
}

#[tokio::test]
async fn the_hooks_see_the_old_and_the_new_and_each_commit() {
    let (storage, options) = (spied(memory()), WriteOptions::new);
    let marked = [b"\xef\xbb\xbf", &state(1)[..]].concat();
    storage.write(&key(), marked.into(), options()).await.unwrap();
    storage.restore(&key(), 1, options()).await.unwrap();
    storage.write(&key(), "cut off".into(), options()).await.unwrap_err();
    storage.delete(key().id()).await.unwrap();
    assert!(!storage.remove(&key(), options()).await.unwrap());
    let expected = [
        (Action::Write, None, Some(state(1))),
        (Action::Write, Some(1), Some(state(2))),
        (Action::Write, Some(2), Some("cut off".into())),
        (Action::Remove, Some(2), None),
        (Action::Remove, None, None),
    ];
    assert_eq!(*storage.layer().asked.lock().unwrap(), expected);
    assert_eq!(*storage.layer().told.lock().unwrap(), [Some(1), Some(2), None]);
}

#[tokio::test]
async fn the_hook_is_asked_again_if_a_rival_comes_between() {
    let storage = spied(memory());
    *storage.layer().rival.lock().unwrap() = Some(state(1));
    storage.write(&key(), state(2), WriteOptions::new()).await.unwrap();
    let seen: Vec<_> = storage.layer().asked.lock().unwrap().iter().map(|it| it.1).collect();
    assert_eq!(seen, [None, Some(1)]);
}

#[tokio::test]
async fn every_change_can_be_refused() {
    let (storage, source, options) = (spied(memory()), memory(), WriteOptions::new);
    let stored = storage.apply(&State::new(&query())).await.unwrap();
    source.write(&key(), state(7), options()).await.unwrap();
    storage.layer().refuses_writes.store(true, SeqCst);
    assert_refused(storage.write(&key(), state(9), options().with_force(true)).await);
    assert_refused(storage.apply(&stored).await);
    assert_refused(storage.update(&query(), |_| Ok(())).await);
    assert_refused(storage.restore(&key(), 1, options()).await);
    assert_refused(storage.remove(&key(), options()).await);
    assert_refused(storage.delete(stored.id).await);
    assert_refused(storage.repair(&key(), RepairOptions::new()).await);
    assert_refused(
        Copier::new(source, storage.clone()).with_force(true).copy(&key(), &key()).await,
    );
    assert_eq!(storage.get_latest_state(&query()).await.unwrap(), Some(stored));
    assert_eq!(*storage.layer().told.lock().unwrap(), [Some(1)]);
}

#[tokio::test]
async fn every_read_can_be_refused() {
    let storage = spied(memory());
    storage.write(&key(), state(1), WriteOptions::new()).await.unwrap();
    storage.layer().refuses_reads.store(true, SeqCst);
    assert_refused(storage.read_outputs(&key()).await);
    assert_refused(storage.get_latest_state(&query()).await);
    assert_refused(storage.restore(&key(), 1, WriteOptions::new()).await);
    assert_refused(fleet::scan(&storage, ListOptions::new(), |_, _| Ok(())).next().await.unwrap());
    assert_refused(storage.check(CheckOptions::new()).next().await.unwrap());
    assert_refused(storage.repair(&key(), RepairOptions::new().with_dry_run(true)).await);
    assert_refused(Copier::new(storage.clone(), memory()).copy(&key(), &key()).await);
}

#[tokio::test]
async fn damage_is_found_and_repaired_through_a_layer() {
    let store = MemoryStore::new();
    let storage = spied(Engine::new(store.clone()));
    storage.write(&key(), state(1), WriteOptions::new()).await.unwrap();
    let heads = store.list(&PageRequest::new("h/")).await.unwrap();
    store.delete(&heads.entries()[0].0).await.unwrap();
    assert!(storage.check(CheckOptions::new()).next().await.unwrap().unwrap().is_damaged());

    let read_only = ReadOnly::new(storage.clone());
    let refusal = read_only.repair(&key(), RepairOptions::new()).await.unwrap_err();
    assert_eq!((refusal.kind(), refusal.key()), (ErrorKind::ReadOnly, Some(&key())));
    read_only.repair(&key(), RepairOptions::new().with_dry_run(true)).await.unwrap();
    assert_eq!(*storage.layer().told.lock().unwrap(), [Some(1)]);

    storage.repair(&key(), RepairOptions::new()).await.unwrap();
    assert_eq!(*storage.layer().told.lock().unwrap(), [Some(1), Some(1)]);
    assert_eq!(read_only.get(&key()).await.unwrap().unwrap().bytes(), &state(1));
}

/// One state, which a listing has to load.
#[derive(Debug)]
struct Single;

#[async_trait]
impl Layout for Single {
    type LockHandle = ();

    fn capabilities(&self) -> Capabilities {
        Capabilities::new().with(Capability::List)
    }

    fn check_names(&self, _: &Key) -> Result<()> {
        Ok(())
    }

    async fn load(&self, _: &Key, _: Option<Claim<'_, ()>>) -> Result<Option<Stored>> {
        Ok(Some(Stored::new(state(1))))
    }

    async fn replace(
        &self,
        _: &Key,
        _: Option<&Stored>,
        _: Option<Bytes>,
        _: Option<Claim<'_, ()>>,
    ) -> Result<bool> {
        Err(Error::unsupported(Capability::Write))
    }

    async fn acquire(&self, _: &Key, _: &Lock) -> Result<()> {
        Err(Error::unsupported(Capability::Locks))
    }

    async fn release(&self, _: &Key, _: &str, _: Option<()>) -> Result<bool> {
        Err(Error::unsupported(Capability::Locks))
    }

    async fn holder(&self, _: &Key) -> Result<Option<Holder>> {
        Ok(None)
    }

    fn discover(&self, _: &ListOptions) -> Candidates<'_> {
        futures_util::stream::iter([Ok(Candidate::new(key(), 0))]).boxed()
    }
}

#[tokio::test]
async fn a_scan_does_not_use_what_the_listing_loaded() {
    let storage = spied(InPlace::new(Single, Limits::new()));
    storage.layer().refuses_reads.store(true, SeqCst);
    assert_eq!(storage.list_all(ListOptions::new()).await.unwrap().len(), 1);
    assert_refused(fleet::scan(&storage, ListOptions::new(), |_, _| Ok(())).next().await.unwrap());
}
