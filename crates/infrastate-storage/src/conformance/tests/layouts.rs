use std::collections::HashMap;

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use infrastate_model::{Lock, StateQuery};
use tokio::sync::Mutex;

use super::assert_failed;
use crate::conformance::{Outcome, Report, StorageKit};
use crate::in_place::{Candidate, Candidates, Claim, InPlace, Layout, Stored};
use crate::{
    Bytes, Capabilities, Capability, Error, ErrorKind, Holder, Key, Limits, ListOptions, Result,
};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Fault {
    #[default]
    None,
    IgnoresOld,
    RemovesAnyState,
    IgnoresClaim,
    TakesAnyLock,
    DiscoversFew,
    DiscoversTwice,
}

#[derive(Debug, Default)]
struct Maps {
    fault: Fault,
    states: Mutex<HashMap<Key, Bytes>>,
    locks: Mutex<HashMap<Key, Holder>>,
}

#[async_trait]
impl Layout for Maps {
    type LockHandle = ();

    fn capabilities(&self) -> Capabilities {
        use Capability::{
            AtomicPreconditions, DurableLocks, Fencing, List, LockHolder, Locks, Write,
        };
        [Write, List, Locks, LockHolder, DurableLocks, Fencing, AtomicPreconditions]
            .into_iter()
            .collect()
    }

    fn check_names(&self, _: &Key) -> Result<()> {
        Ok(())
    }

    async fn load(&self, key: &Key, _: Option<Claim<'_, ()>>) -> Result<Option<Stored>> {
        Ok(self.states.lock().await.get(key).cloned().map(Stored::new))
    }

    async fn replace(
        &self,
        key: &Key,
        old: Option<&Stored>,
        new: Option<Bytes>,
        claim: Option<Claim<'_, ()>>,
    ) -> Result<bool> {
        let locks = self.locks.lock().await;
        let is_held = match self.fault {
            Fault::IgnoresClaim => true,
            Fault::TakesAnyLock => locks.contains_key(key),
            _ => locks.get(key).zip(claim).is_some_and(|(held, it)| held.has_id(it.lock_id())),
        };
        if !is_held {
            return Err(Error::new(ErrorKind::LockNotHeld, "the lock was lost"));
        }
        let mut states = self.states.lock().await;
        let is_blind = self.fault == Fault::IgnoresOld
            || (self.fault == Fault::RemovesAnyState && new.is_none());
        if !is_blind && states.get(key) != old.map(Stored::bytes) {
            return Ok(false);
        }
        match new {
            Some(bytes) => states.insert(key.clone(), bytes),
            None => states.remove(key),
        };
        Ok(true)
    }

    async fn acquire(&self, key: &Key, lock: &Lock) -> Result<()> {
        let mut locks = self.locks.lock().await;
        if let Some(holder) = locks.get(key) {
            return Err(Error::locked(key, holder.clone()));
        }
        locks.insert(key.clone(), Holder::new(lock.clone()));
        Ok(())
    }

    async fn release(&self, key: &Key, lock_id: &str, _: Option<()>) -> Result<bool> {
        let mut locks = self.locks.lock().await;
        match locks.get(key) {
            Some(holder) if !holder.has_id(lock_id) => Err(Error::locked(key, holder.clone())),
            _ => Ok(locks.remove(key).is_some()),
        }
    }

    async fn holder(&self, key: &Key) -> Result<Option<Holder>> {
        Ok(self.locks.lock().await.get(key).cloned())
    }

    /// It takes every liberty: it ignores the options, gives no true size, and names an empty place.
    fn discover(&self, _: &ListOptions) -> Candidates<'_> {
        let found = async move {
            let mut keys: Vec<Key> = self.states.lock().await.keys().cloned().collect();
            match self.fault {
                Fault::DiscoversFew => keys.truncate(10),
                Fault::DiscoversTwice => keys.extend(keys.clone()),
                _ => keys.push(Key::state(StateQuery::new("empty", "place").unwrap())),
            }
            stream::iter(keys.into_iter().map(|key| Ok(Candidate::new(key, u64::MAX))))
        };
        Box::pin(stream::once(found).flatten())
    }
}

async fn run(fault: Fault, filter: &str) -> Report {
    let storage = InPlace::new(Maps { fault, ..Maps::default() }, Limits::new());
    StorageKit::for_layout(storage).with_filter(filter).run().await
}

#[tokio::test]
async fn a_sound_layout_passes() {
    let report = run(Fault::None, "").await;
    report.assert_passed();
    assert_eq!(report.passed().filter(|case| case.name().starts_with("layout::")).count(), 3);
    assert_eq!(report.outcome("listing::filters_by_project"), Some(&Outcome::Passed));
}

#[tokio::test]
async fn each_false_claim_fails_its_case() {
    for (fault, case, text) in [
        (Fault::IgnoresOld, "layout::refuses_an_outdated_state", "a write over an outdated"),
        (Fault::RemovesAnyState, "layout::refuses_an_outdated_state", "the removal"),
        (Fault::IgnoresClaim, "layout::refuses_a_released_lock", "Fencing is declared"),
        (Fault::TakesAnyLock, "layout::refuses_a_lock_that_another_took", "Fencing is declared"),
        (Fault::DiscoversFew, "listing::has_each_state_once", "0 times"),
        (Fault::DiscoversTwice, "listing::has_each_state_once", "2 times"),
    ] {
        assert_failed(&run(fault, case).await, case, text);
    }
}
