use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use infrastate_model::{Lock, StateQuery};

use super::assert_failed;
use crate::Capability::{
    AnyName, History, Leases, List, LockHolder, Locks, OtherKinds, Tenants, Write,
};
use crate::conformance::samples::state;
use crate::conformance::{Outcome, SkipReason, StorageKit};
use crate::record::RecordStore;
use crate::{
    Capabilities, Capability, Document, Engine, Error, ErrorKind, HistoryOptions, Holder, Key,
    Keyring, Limits, ListOptions, ListStream, LockOptions, MemoryStore, PruneOptions, ReadOnly,
    ReadOptions, RenewOptions, ResealOptions, Result, Revision, StateStorage, StateStorageExt,
    WriteOptions,
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    IgnoresLocks,
    ChecksTheLockEarly,
    AnyoneUnlocks,
    AlwaysForces,
    DropsPreconditions,
    FoldsCase,
    LeasesNeverEnd,
    PrunesTooMuch,
    /// Declares it, and refuses it.
    Claims(Capability),
    /// Does not declare it, and does not refuse it.
    Hides(Capability),
}

/// An engine that is cut down to `able`, and may have a fault.
#[derive(Clone, Debug)]
struct Limited {
    engine: Engine,
    able: Capabilities,
    fault: Option<Fault>,
}

impl Limited {
    fn to(able: impl IntoIterator<Item = Capability>) -> Self {
        Self {
            engine: Engine::new(MemoryStore::new()),
            able: able.into_iter().collect(),
            fault: None,
        }
    }

    fn with_fault(fault: Fault) -> Self {
        let able = Capabilities::all().iter().filter(|able| fault != Fault::Claims(*able));
        Self { fault: Some(fault), ..Self::to(able) }
    }

    fn has(&self, fault: Fault) -> bool {
        self.fault == Some(fault)
    }

    fn place(&self, key: &Key, need: Option<Capability>) -> Result<Key> {
        need.map(|need| self.able.require(need)).transpose()?;
        self.able.require_key(key)?;
        let (project, stack) = (key.query().project(), key.query().stack());
        let is_label = stack.len() < 64
            && stack.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        if !is_label && !self.able.has(AnyName) {
            return Err(Error::new(ErrorKind::InvalidInput, "the stack is no DNS label"));
        }
        if self.has(Fault::FoldsCase) {
            return Ok(StateQuery::new(project, stack.to_lowercase())?.into());
        }
        Ok(key.clone())
    }

    async fn bend(&self, key: &Key, options: WriteOptions) -> Result<WriteOptions> {
        if self.has(Fault::ChecksTheLockEarly) {
            crate::rules::check_holder(
                key,
                options.lock_id(),
                self.engine.holder(key).await?.as_ref(),
            )?;
            tokio::task::yield_now().await;
            let holder = self.engine.holder(key).await?;
            let lock_id = holder.as_ref().and_then(Holder::id);
            return Ok(lock_id.into_iter().fold(WriteOptions::new(), WriteOptions::with_lock_id));
        }
        Ok(match (self.fault, self.engine.holder(key).await?) {
            (Some(Fault::IgnoresLocks), Some(holder)) => options.with_lock_id(holder.id().unwrap()),
            (Some(Fault::AlwaysForces), _) => options.with_force(true),
            (Some(Fault::DropsPreconditions), None) if options.precondition().is_some() => {
                WriteOptions::new().with_force(true)
            }
            _ => options,
        })
    }

    fn shown(&self, key: &Key, revision: &Revision, bytes: &[u8]) -> Revision {
        match self.able.has(History) {
            true => revision.clone(),
            false => Revision::describe(key, revision.version().clone(), bytes),
        }
    }
}

#[async_trait]
impl StateStorage for Limited {
    fn capabilities(&self) -> Capabilities {
        match self.fault {
            Some(Fault::Claims(capability)) => self.able.with(capability),
            Some(Fault::Hides(capability)) => self.able.without(capability),
            _ => self.able,
        }
    }

    async fn read(&self, key: &Key, options: ReadOptions) -> Result<Option<Document>> {
        let key = self.place(key, options.revision().map(|_| History))?;
        let document = self.engine.read(&key, options).await?;
        Ok(document.map(|it| {
            Document::new(it.bytes().clone(), self.shown(&key, it.revision(), it.bytes()))
        }))
    }

    async fn write(&self, key: &Key, bytes: Bytes, options: WriteOptions) -> Result<Revision> {
        let key = self.place(key, Some(Write))?;
        let revision =
            self.engine.write(&key, bytes.clone(), self.bend(&key, options).await?).await?;
        Ok(self.shown(&key, &revision, &bytes))
    }

    async fn remove(&self, key: &Key, options: WriteOptions) -> Result<bool> {
        let key = self.place(key, Some(Write))?;
        self.engine.remove(&key, self.bend(&key, options).await?).await
    }

    fn list(&self, options: ListOptions) -> ListStream<'_> {
        match self.able.require(List) {
            Ok(()) => self.engine.list(options),
            Err(refusal) => stream::iter([Err(refusal)]).boxed(),
        }
    }

    async fn history(&self, key: &Key, options: HistoryOptions) -> Result<Vec<Revision>> {
        self.engine.history(&self.place(key, Some(History))?, options).await
    }

    async fn prune(&self, key: &Key, options: PruneOptions) -> Result<u64> {
        let options = if self.has(Fault::PrunesTooMuch) { PruneOptions::new(1) } else { options };
        self.engine.prune(&self.place(key, Some(History))?, options).await
    }

    async fn lock(&self, key: &Key, lock: &Lock, options: LockOptions) -> Result<()> {
        let key = self.place(key, Some(if options.lease().is_some() { Leases } else { Locks }))?;
        let options = if self.has(Fault::LeasesNeverEnd) { LockOptions::new() } else { options };
        let result = self.engine.lock(&key, lock, options).await;
        if self.has(Fault::IgnoresLocks) { Ok(()) } else { result }
    }

    fn limits(&self) -> Limits {
        self.engine.limits()
    }

    async fn reseal(&self, options: ResealOptions) -> Result<u64> {
        self.engine.reseal(options).await
    }

    async fn renew(&self, key: &Key, lock_id: &str, options: RenewOptions) -> Result<()> {
        self.engine.renew(&self.place(key, Some(Leases))?, lock_id, options).await
    }

    async fn unlock(&self, key: &Key, lock_id: &str) -> Result<bool> {
        if self.has(Fault::AnyoneUnlocks) {
            return Ok(self.engine.force_unlock(key).await?.is_some());
        }
        self.engine.unlock(&self.place(key, Some(Locks))?, lock_id).await
    }

    async fn holder(&self, key: &Key) -> Result<Option<Holder>> {
        if self.has(Fault::Hides(LockHolder)) {
            return Ok(None);
        }
        self.engine.holder(&self.place(key, Some(LockHolder))?).await
    }
}

fn kit_on(engine: &Engine) -> StorageKit {
    let shared = engine.clone();
    StorageKit::new(engine.clone())
        .with_opener(move || std::future::ready(Ok(shared.clone())))
        .with_lease(Duration::from_millis(10))
        .with_large_state(300_000)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_engine_passes_every_case_and_other_data_stays() {
    let engine = Engine::new(MemoryStore::new());
    let key = Key::state(StateQuery::new("shop", "prod").unwrap());
    for serial in 1..=2 {
        engine.write(&key, state(serial), WriteOptions::new()).await.unwrap();
    }
    engine.lock(&key, &Lock::new("apply"), LockOptions::new()).await.unwrap();
    let before = engine.list_all(ListOptions::new()).await.unwrap();

    let report = kit_on(&engine).run().await;
    report.assert_passed();
    assert_eq!(report.skipped().count(), 0, "{report}");

    assert_eq!(engine.list_all(ListOptions::new()).await.unwrap(), before);
    assert_eq!(engine.history(&key, HistoryOptions::new()).await.unwrap().len(), 2);
    for left in engine.list_all(ListOptions::new().with_removed(true)).await.unwrap() {
        let is_cleaned =
            left.key().query().project().contains(report.scratch()) && left.holder().is_none();
        assert!(*left.key() == key || is_cleaned, "{left:?}");
    }
}

#[tokio::test]
async fn a_sealed_engine_passes_beside_a_record_that_it_cannot_read() {
    let store = MemoryStore::new();
    store.put("h/0/0", "damaged".into(), None).await.unwrap();
    kit_on(&Engine::new(store).with_keyring(Keyring::new(&[7; 32]))).run().await.assert_passed();
}

#[tokio::test]
async fn what_a_backend_lacks_is_skipped_and_must_be_refused() {
    let kit = StorageKit::new(Limited::to([Write, Locks])).with_queries(|name| {
        assert!(name.starts_with("conformance-"));
        StateQuery::new("sandbox", name)
    });
    let report = kit.run().await;
    report.assert_passed();
    let skipped = |reason| Some(Outcome::Skipped(reason));
    assert_eq!(
        report.outcome("history::keeps_every_revision").cloned(),
        skipped(SkipReason::Lacks(History))
    );
    assert_eq!(
        report.outcome("documents::large_state").cloned(),
        skipped(SkipReason::NotRequested("with_large_state"))
    );
    assert_eq!(report.passed().filter(|case| case.name().starts_with("refusals::")).count(), 6);

    StorageKit::new(Limited::to([Write, List])).run().await.assert_passed();
    let report = StorageKit::new(ReadOnly::new(Engine::new(MemoryStore::new()))).run().await;
    report.assert_passed();
    assert_eq!(report.outcome("refusals::writing"), Some(&Outcome::Passed));
}

#[tokio::test(start_paused = true)]
async fn each_fault_fails_its_case() {
    for (fault, case, text) in [
        (
            Fault::IgnoresLocks,
            "locks::exclude_each_other",
            "should fail with Locked, but succeeded",
        ),
        (Fault::IgnoresLocks, "locks::only_the_holder_writes", "with no lock ID"),
        (Fault::IgnoresLocks, "races::one_lock_wins", "6 racing locks succeeded"),
        (Fault::ChecksTheLockEarly, "races::no_write_lands_after_a_lock", "was shut out"),
        (
            Fault::ChecksTheLockEarly,
            "races::no_write_lands_after_its_lock_is_broken",
            "was shut out",
        ),
        (Fault::DropsPreconditions, "races::one_creation_wins", "6 racing writes"),
        (Fault::AnyoneUnlocks, "locks::only_the_holder_unlocks", "another ID"),
        (Fault::AlwaysForces, "rules::serial_rises_and_lineage_stays", "a lower serial"),
        (Fault::DropsPreconditions, "rules::version_precondition", "an old version"),
        (Fault::FoldsCase, "names::case", "-Ab"),
        (Fault::LeasesNeverEnd, "leases::can_be_taken_over_when_ended", "did not end"),
        (Fault::PrunesTooMuch, "history::prune_keeps_the_newest", "expected 0, got 22"),
        (Fault::Claims(History), "history::starts_empty", "does not support history"),
        (Fault::Claims(AnyName), "names::unicode_forms", "no DNS label"),
        (Fault::Claims(List), "listing::has_each_state_once", "does not support listing"),
        (Fault::Claims(Leases), "leases::renewal_extends", "does not support leases"),
        (Fault::Hides(Write), "refusals::writing", "but succeeded"),
        (Fault::Hides(List), "refusals::listing", "but succeeded"),
        (Fault::Hides(Locks), "refusals::locks", "but succeeded"),
        (Fault::Hides(LockHolder), "refusals::lock_holder", "reported as free"),
        (Fault::Hides(Leases), "refusals::leases", "but succeeded"),
        (Fault::Hides(History), "refusals::history", "but succeeded"),
        (Fault::Hides(OtherKinds), "refusals::other_kinds", "but succeeded"),
        (Fault::Hides(Tenants), "refusals::tenants", "but succeeded"),
    ] {
        let report = StorageKit::new(Limited::with_fault(fault)).with_filter(case).run().await;
        assert_failed(&report, case, text);
    }
}

#[cfg(feature = "proptest")]
mod against_the_model {
    use proptest::test_runner::{Config, TestError, TestRunner};

    use super::*;
    use crate::strategies::{Operation, check, operations};

    fn search<S: StateStorage + 'static>(
        cases: u32,
        new: impl Fn() -> S,
    ) -> Result<(), TestError<Vec<Operation>>> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let config = Config { max_shrink_iters: 0, ..infrastate_test_support::seeded(cases) };
        TestRunner::new(config)
            .run(&operations(), |operations| Ok(runtime.block_on(check(new(), &operations))?))
    }

    #[test]
    fn sound_storages_agree() {
        search(48, || Engine::new(MemoryStore::new())).unwrap();
        search(8, || Engine::new(MemoryStore::new()).with_keyring(Keyring::new(&[7; 32]))).unwrap();
        search(8, || Limited::to([Write, Locks])).unwrap();
        search(8, || Limited::to([Write, List])).unwrap();
    }

    #[test]
    fn faulty_storages_disagree() {
        use Fault::{
            AlwaysForces, AnyoneUnlocks, Claims, DropsPreconditions, IgnoresLocks, PrunesTooMuch,
        };
        for fault in [
            IgnoresLocks,
            AnyoneUnlocks,
            AlwaysForces,
            DropsPreconditions,
            PrunesTooMuch,
            Claims(Leases),
        ] {
            let failure =
                search(48, || Limited::with_fault(fault)).expect_err("a fault went unseen");
            assert!(failure.to_string().contains("the model answers"), "{fault:?}: {failure}");
        }
    }

    #[test]
    fn a_storage_that_cannot_write_is_no_match() {
        let failure = search(1, || Limited::to([List])).unwrap_err();
        assert!(failure.to_string().contains("does not support writing"), "{failure}");
    }
}
