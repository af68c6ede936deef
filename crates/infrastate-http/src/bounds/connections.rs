//! A server's connections, of which neither a tenant nor a silent peer can hold all.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;

use super::locked;
use crate::wire::refusal::Refusal;

pub(crate) const USUAL_LIMIT: usize = 512;

/// On a full server, a connection is closed after one to two of these without a request.
const IDLE_TICK: Duration = Duration::from_secs(1);

/// On whose account a request is in progress.
#[derive(Clone, Eq, Hash, PartialEq)]
pub(crate) enum Party {
    Tenant(Option<String>),
    /// For a request that is about no one tenant.
    Token(blake3::Hash),
}

/// All the connections of one server.
pub(crate) struct Seats {
    limit: usize,
    taken: AtomicUsize,
    requests: Mutex<HashMap<Party, usize>>,
    /// The server is stopping once the sender is dropped.
    stopping: watch::Receiver<()>,
}

/// One connection.
pub(crate) struct Seat {
    seats: Arc<Seats>,
    visits: AtomicUsize,
    was_used: AtomicBool,
}

/// One request, until its answer is sent. A server puts an `Arc` of it in the request's extensions.
pub(crate) struct Visit {
    seat: Arc<Seat>,
    party: Mutex<Option<Party>>,
}

impl Seats {
    pub(crate) fn new(limit: usize, stopping: watch::Receiver<()>) -> Arc<Self> {
        Arc::new(Self { limit, taken: AtomicUsize::new(0), requests: Mutex::default(), stopping })
    }

    pub(crate) fn take(self: &Arc<Self>) -> Arc<Seat> {
        self.taken.fetch_add(1, Relaxed);
        let (visits, was_used) = (AtomicUsize::new(0), AtomicBool::new(true));
        Arc::new(Seat { seats: self.clone(), visits, was_used })
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    pub(crate) fn taken(&self) -> usize {
        self.taken.load(Relaxed)
    }

    pub(crate) fn is_full(&self) -> bool {
        self.taken() >= self.limit
    }

    pub(crate) fn stopping(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut stopping = self.stopping.clone();
        async move { while stopping.changed().await.is_ok() {} }
    }

    /// A party may have three times as many requests as it leaves room for, and always one.
    fn enter(&self, party: &Party) -> bool {
        let mut requests = locked(&self.requests);
        let left = self.limit.saturating_sub(requests.values().sum::<usize>() + 1);
        let held = requests.entry(party.clone()).or_default();
        let has_room = *held == 0 || *held < left.saturating_mul(3);
        *held += usize::from(has_room);
        has_room
    }

    fn leave(&self, party: Option<Party>) {
        let Some(party) = party else { return };
        let mut requests = locked(&self.requests);
        if let Some(held @ 2..) = requests.remove(&party) {
            requests.insert(party, held - 1);
        }
    }
}

impl Seat {
    pub(crate) fn seats(&self) -> &Seats {
        &self.seats
    }

    pub(crate) fn visit(self: &Arc<Self>) -> Arc<Visit> {
        self.visits.fetch_add(1, Relaxed);
        Arc::new(Visit { seat: self.clone(), party: Mutex::default() })
    }

    /// Completes when the server is full and this connection has no use for its seat.
    pub(crate) async fn wanted(&self) {
        loop {
            sleep(IDLE_TICK).await;
            let is_idle = self.visits.load(Relaxed) == 0 && !self.was_used.swap(false, Relaxed);
            if is_idle && self.seats.is_full() {
                return;
            }
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.seats.taken.fetch_sub(1, Relaxed);
    }
}

impl Visit {
    pub(crate) fn seats(&self) -> &Seats {
        self.seat.seats()
    }

    /// Counts the request for `party`, unless it counts for a tenant already.
    ///
    /// A party that has its share is refused, since waiting would hold the connection too.
    pub(crate) fn charge(&self, party: Party) -> Result<(), Refusal> {
        let mut charged = locked(&self.party);
        if matches!(*charged, Some(Party::Tenant(_))) {
            return Ok(());
        }
        self.seats().leave(charged.take());
        if !self.seats().enter(&party) {
            return Err(Refusal::unavailable("this tenant has too many requests in progress"));
        }
        *charged = Some(party);
        Ok(())
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.seats().leave(locked(&self.party).take());
        self.seat.was_used.store(true, Relaxed);
        self.seat.visits.fetch_sub(1, Relaxed);
    }
}
