//! The memory that readers share.
//!
//! Large reads fill at most three quarters of the budget and small ones seven eighths. The rest is
//! for the small read of a tenant that has no other. A large read that does not fit runs beyond the
//! budget if its tenant has no other large one. Two tenants can do so at once, so however slowly one
//! tenant reads, another's read finds a place.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::HttpBody;
use axum::response::Response;
use tokio::sync::Notify;
use tokio::time::timeout;

use super::locked;
use crate::wire::held::hold;
use crate::wire::refusal::Refusal;

pub(crate) const USUAL_BUDGET: u64 = 256 << 20;
const MOST_BEYOND: usize = 2;

pub(crate) struct ReadMemory(Arc<Mutex<Ledger>>);

/// A part of the budget, until it is dropped.
pub(crate) struct Reservation {
    ledger: Arc<Mutex<Ledger>>,
    number: u64,
}

struct Ledger {
    budget: u64,
    /// In the order of their arrival.
    claims: BTreeMap<u64, Claim>,
    next_number: u64,
}

struct Claim {
    tenant: Option<String>,
    size: u64,
    place: Place,
    /// Wakes its waiter when it is granted, and when an earlier claim is.
    moved: Arc<Notify>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum Place {
    Waiting,
    Within,
    Beyond,
}

/// What one tenant has, and which of its queues have a claim that must go first.
#[derive(Default)]
struct Account {
    has_any: bool,
    has_large: bool,
    small_waits: bool,
    large_waits: bool,
}

impl ReadMemory {
    pub(crate) fn new(budget: u64) -> Self {
        Self(Arc::new(Mutex::new(Ledger { budget, claims: BTreeMap::new(), next_number: 0 })))
    }

    pub(crate) fn budget(&self) -> u64 {
        locked(&self.0).budget
    }

    /// The size up to which a read never queues behind large ones.
    pub(crate) fn largest_small(&self) -> u64 {
        locked(&self.0).largest_small()
    }

    /// The bytes that are reserved, and how many reads wait.
    pub(crate) fn usage(&self) -> (u64, usize) {
        let ledger = locked(&self.0);
        let waiting = ledger.claims.values().filter(|claim| claim.place == Place::Waiting);
        (ledger.total(Place::Within).saturating_add(ledger.total(Place::Beyond)), waiting.count())
    }

    /// Waits for as long as the queue moves, and for `patience` once it stands still.
    pub(crate) async fn reserve(
        &self,
        tenant: Option<&str>,
        size: u64,
        patience: Duration,
    ) -> Result<Reservation, Refusal> {
        let (reservation, moved) = self.claim(tenant, size);
        while !reservation.is_granted() {
            let waited = timeout(patience, moved.notified()).await;
            waited.map_err(|_| Refusal::unavailable("too many states are being read"))?;
        }
        Ok(reservation)
    }

    fn claim(&self, tenant: Option<&str>, size: u64) -> (Reservation, Arc<Notify>) {
        let (tenant, moved) = (tenant.map(str::to_owned), Arc::new(Notify::new()));
        let mut ledger = locked(&self.0);
        let number = ledger.next_number;
        ledger.next_number += 1;
        let claim = Claim { tenant, size, place: Place::Waiting, moved: moved.clone() };
        ledger.claims.insert(number, claim);
        ledger.grant();
        (Reservation { ledger: self.0.clone(), number }, moved)
    }
}

impl Reservation {
    fn is_granted(&self) -> bool {
        locked(&self.ledger).claims.get(&self.number).is_some_and(|it| it.place != Place::Waiting)
    }

    /// Records what is really held. Growing never waits: it makes later readers wait.
    pub(crate) fn resize(&self, size: u64) {
        let mut ledger = locked(&self.ledger);
        let fits = ledger.total(Place::Within).saturating_add(size) <= ledger.budget / 4 * 3;
        if let Some(claim) = ledger.claims.get_mut(&self.number) {
            claim.size = size;
            claim.place = if fits { Place::Within } else { claim.place };
        }
        ledger.grant();
    }

    /// `response`, which holds as much as its body has until that is sent.
    pub(crate) fn attach(self, response: Response) -> Response {
        response.body().size_hint().exact().into_iter().for_each(|size| self.resize(size));
        hold(response, Arc::new(self))
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut ledger = locked(&self.ledger);
        ledger.claims.remove(&self.number);
        ledger.grant();
    }
}

impl Ledger {
    fn largest_small(&self) -> u64 {
        self.budget / 64
    }

    fn total(&self, place: Place) -> u64 {
        let claims = self.claims.values().filter(|claim| claim.place == place);
        claims.fold(0, |total, claim| total.saturating_add(claim.size))
    }

    /// Gives a place to each waiting claim that can have one.
    fn grant(&mut self) {
        if self.claims.values().all(|claim| claim.place != Place::Waiting) {
            return;
        }
        let (budget, largest_small) = (self.budget, self.largest_small());
        let mut within = self.total(Place::Within);
        let (waiting, placed): (Vec<_>, Vec<_>) =
            self.claims.values_mut().partition(|claim| claim.place == Place::Waiting);
        let mut beyond = placed.iter().filter(|claim| claim.place == Place::Beyond).count();
        let mut accounts: HashMap<Option<&str>, Account> = HashMap::new();
        for claim in &placed {
            let account = accounts.entry(claim.tenant.as_deref()).or_default();
            account.has_any = true;
            account.has_large |= claim.size > largest_small || claim.place == Place::Beyond;
        }
        let mut has_moved = false;
        for Claim { tenant, size, place, moved } in waiting {
            let account = accounts.entry(tenant.as_deref()).or_default();
            let is_large = *size > largest_small;
            let (ceiling, queue_waits) = match (is_large, account.has_any) {
                (true, _) => (budget / 4 * 3, &mut account.large_waits),
                (false, true) => (budget / 8 * 7, &mut account.small_waits),
                (false, false) => (budget, &mut account.small_waits),
            };
            let may_go_beyond = !if is_large { account.has_large } else { account.has_any };
            if !*queue_waits && within.saturating_add(*size) <= ceiling {
                (*place, within) = (Place::Within, within + *size);
            } else if !*queue_waits && may_go_beyond && beyond < MOST_BEYOND {
                (*place, beyond) = (Place::Beyond, beyond + 1);
            } else {
                *queue_waits = true;
                if has_moved {
                    moved.notify_one();
                }
                continue;
            }
            account.has_any = true;
            account.has_large |= is_large || *place == Place::Beyond;
            has_moved = true;
            moved.notify_one();
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const BUDGET: u64 = 6400;

    fn size() -> impl Strategy<Value = u64> {
        prop_oneof![0..=BUDGET / 64, 0..BUDGET / 2, 0..BUDGET * 3]
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn one_tenant_never_holds_up_another(
            noisy in prop::collection::vec(size(), 0..100),
            quiet in size(),
        ) {
            let memory = ReadMemory::new(BUDGET);
            let _held: Vec<_> = noisy.iter().map(|size| memory.claim(None, *size).0).collect();
            prop_assert!(memory.claim(Some("quiet"), quiet).0.is_granted());
        }

        #[test]
        fn everyone_is_served_within_the_bound(
            reads in prop::collection::vec(("[abcd]", size()), 0..60),
        ) {
            let memory = ReadMemory::new(BUDGET);
            let largest = reads.iter().map(|(_, size)| *size).max().unwrap_or(0);
            let mut held: Vec<_> =
                reads.iter().map(|(tenant, size)| memory.claim(Some(tenant), *size).0).collect();
            while !held.is_empty() {
                prop_assert!(memory.usage().0 <= BUDGET + 2 * largest);
                let done = held.iter().rposition(Reservation::is_granted);
                prop_assert!(done.is_some(), "all wait");
                held.remove(done.unwrap_or(0));
            }
            prop_assert_eq!(memory.usage(), (0, 0));
        }
    }
}
