//! A store that stalls, repeats puts, lands them late, loses replies, and crashes its caller.

use std::cell::RefCell;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::time::sleep;

use super::referee::Referee;
use super::scripted::timeout;
use super::variants::Variant;
use crate::record::{self, Committed, Page, PageRequest, Record, RecordStore};
use crate::{Result, Version};

/// Longer than any delay: once this has passed, nothing more can land.
pub(super) const QUIET: Duration = Duration::from_secs(600);

/// Repeatable chance.
#[derive(Clone, Debug)]
pub(super) struct Dice(Arc<Mutex<blake3::OutputReader>>);

thread_local! {
    static NONCES: RefCell<Option<Dice>> = const { RefCell::new(None) };
}

/// Nonces decide the order of keys and so of requests, which a run must be able to repeat.
pub(in crate::engine) fn repeatable_bytes<const N: usize>() -> Option<[u8; N]> {
    NONCES.with_borrow(|dice| dice.as_ref().map(|dice| [(); N].map(|()| dice.below(256) as u8)))
}

impl Dice {
    /// Makes these dice the source of this thread's nonces.
    pub(super) fn make_nonces(&self) {
        NONCES.set(Some(self.clone()));
    }

    pub(super) fn new(run: u64) -> Self {
        Self(Arc::new(Mutex::new(blake3::Hasher::new().update(&run.to_le_bytes()).finalize_xof())))
    }

    pub(super) fn below(&self, bound: u64) -> u64 {
        let mut bytes = [0; 8];
        self.0.lock().unwrap().fill(&mut bytes);
        u64::from_le_bytes(bytes) % bound
    }

    pub(super) fn percent(&self, chance: u64) -> bool {
        self.below(100) < chance
    }

    /// Mostly a few milliseconds, and sometimes a stall longer than a lease.
    pub(super) fn delay(&self) -> Duration {
        Duration::from_millis(self.below(if self.percent(5) { 3_000 } else { 20 }))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Faulty {
    pub(super) referee: Arc<Referee>,
    pub(super) dice: Dice,
    /// How many requests in a hundred fail before they arrive.
    pub(super) loss: u64,
    /// Whether every request arrives at once, and is answered.
    pub(super) is_steady: bool,
    pub(super) variant: Option<Variant>,
}

impl Faulty {
    /// One leg of a request. A crash is a leg that never ends, so its caller takes no further step.
    async fn travel(&self) -> Result<()> {
        if self.is_steady {
            return Ok(());
        }
        if self.dice.below(200) == 0 {
            self.referee.count("crashes");
            std::future::pending::<()>().await;
        }
        sleep(self.dice.delay()).await;
        if self.dice.percent(self.loss) { Err(timeout()) } else { Ok(()) }
    }

    /// Makes a change once, twice, or after its caller has given up.
    async fn deliver(&self, change: impl Fn() -> bool + Send + Sync + 'static) -> Result<bool> {
        self.travel().await?;
        let referee = self.referee.clone();
        let land = move || referee.watch(&change);
        if self.is_steady {
            return Ok(land());
        }
        if self.dice.percent(5) {
            self.referee.count("late requests");
            let delay = self.dice.delay() * 10;
            tokio::spawn(async move {
                sleep(delay).await;
                land();
            });
            return Err(timeout());
        }
        let mut reply = land();
        if self.dice.percent(8) {
            self.referee.count("repeated requests");
            sleep(self.dice.delay()).await;
            reply = land();
        }
        self.travel().await.inspect_err(|_| self.referee.count("lost replies"))?;
        Ok(reply)
    }
}

#[async_trait]
impl RecordStore for Faulty {
    async fn get(&self, key: &str) -> Result<Option<Record>> {
        self.travel().await?;
        let record = self.referee.disk.get(key).await;
        self.travel().await.and(record)
    }

    async fn put(&self, key: &str, value: Bytes, expected: Option<&Version>) -> Result<bool> {
        let (disk, is_page) = (self.referee.disk.clone(), key.starts_with("p/"));
        let (key, value) = match self.variant {
            Some(variant) => variant.distort(key, &value),
            None => (key.to_owned(), value),
        };
        let put = disk.prepare(&key, value, expected);
        let overwrites = self.variant == Some(Variant::UnconditionalPuts) && key.starts_with("h/");
        let land = move || {
            if overwrites {
                disk.unset(&key);
            }
            put.land()
        };
        // A variant's page may be there already under the key that it was given.
        Ok(self.deliver(land).await? || (is_page && self.variant == Some(Variant::SharedPages)))
    }

    /// It tells the new version, so that holders build on their last head without getting it.
    async fn commit(
        &self,
        creates: &[(String, Bytes)],
        key: &str,
        value: Bytes,
        expected: Option<&Version>,
    ) -> Result<Committed> {
        record::create_all(self, creates).await?;
        let stored = Committed::Stored(Some(Version::of_content(&value)));
        Ok(if self.put(key, value, expected).await? { stored } else { Committed::Conflict })
    }

    async fn delete(&self, key: &str) -> Result<()> {
        let (disk, key) = (self.referee.disk.clone(), key.to_owned());
        self.deliver(move || disk.unset(&key)).await.map(drop)
    }

    async fn list(&self, request: &PageRequest) -> Result<Page> {
        self.travel().await?;
        let page = self.referee.disk.list(request).await;
        self.travel().await.and(page)
    }
}
