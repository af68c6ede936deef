//! Following the new revisions and the locks of states.
//!
//! ```
//! use futures_util::StreamExt;
//! use infrastate_model::StateQuery;
//! use infrastate_storage::watch::{Watch, WatchOptions};
//! use infrastate_storage::{Engine, Key, MemoryStore, StateStorage, WriteOptions};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let storage = Engine::new(MemoryStore::new());
//! let mut events = Watch::start(storage.clone(), WatchOptions::new()).await?.into_stream();
//!
//! let key = Key::state(StateQuery::new("shop", "prod")?);
//! storage.write(&key, r#"{"version": 4, "serial": 1}"#.into(), WriteOptions::new()).await?;
//!
//! let event = events.next().await.ok_or("the stream never ends")??;
//! assert_eq!((event.key(), event.number()), (&key, Some(1)));
//! # Ok(()) }
//! ```
//!
//! A watch *looks* at the storage again and again, and compares what it finds with its [`Position`].
//! A [notification](crate::StateStorage::notifications) only brings the next look forward, so one
//! that is lost delays an event and does not lose it.
//!
//! On a storage with history, a watch reports every revision once, and those of one state in order.
//! On any other it reports the newest revision at each look. A lock that is taken and released
//! between two looks is not reported.

mod changes;
mod event;
mod position;

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use futures_core::Stream;
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, sleep, timeout};

use self::changes::{Found, Stamp};
pub use self::event::{Event, EventKind};
pub use self::position::Position;
use crate::fleet::Results;
use crate::record::PARALLEL_REQUESTS;
use crate::{Capability, Error, ErrorKind, HistoryOptions, Key, ListOptions, ReadOptions};
use crate::{Result, StateStorage};

/// Yields when something in a storage may have changed. It does not say what.
pub type Notifications = Pin<Box<dyn Stream<Item = ()> + Send>>;

/// What to [watch](Watch::start), and from where.
#[derive(Clone, Debug)]
pub struct WatchOptions {
    scope: Scope,
    interval: Duration,
    position: Option<Position>,
}

#[derive(Clone, Debug)]
enum Scope {
    Listing(ListOptions),
    One(Key),
}

impl WatchOptions {
    /// Every state, from now on, with a look every two seconds.
    pub fn new() -> Self {
        let scope = Scope::Listing(ListOptions::new());
        Self { scope, interval: Duration::from_secs(2), position: None }
    }

    /// Watches what `options` list, including documents that are created later.
    #[must_use]
    pub fn with_listing(self, options: ListOptions) -> Self {
        Self { scope: Scope::Listing(options), ..self }
    }

    /// Watches only `key`, which need not exist yet. This works on a backend that cannot list.
    #[must_use]
    pub fn with_key(self, key: Key) -> Self {
        Self { scope: Scope::One(key), ..self }
    }

    /// Sets the longest pause between two looks.
    #[must_use]
    pub fn with_interval(self, interval: Duration) -> Self {
        Self { interval, ..self }
    }

    /// Also reports what has happened since `position`. [`Position::new`] is before everything.
    #[must_use]
    pub fn with_position(self, position: Position) -> Self {
        Self { position: Some(position), ..self }
    }
}

impl Default for WatchOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// Follows the changes in a storage. It changes nothing and takes no lock.
pub struct Watch {
    viewer: Viewer,
    interval: Duration,
    notifications: Option<Notifications>,
    position: Position,
    /// What the last look found of each document, which spares asking for an unchanged history.
    stamps: BTreeMap<Key, Stamp>,
    /// The texts of the last look's errors.
    failures: HashSet<String>,
    last_look: Duration,
}

struct Viewer {
    storage: Arc<dyn StateStorage>,
    scope: Scope,
}

impl Watch {
    /// Starts to watch `storage`. Every change after this has returned will be reported.
    ///
    /// Fails if the storage cannot be read, or cannot list and `options` name no key.
    pub async fn start(
        storage: impl StateStorage + 'static,
        options: WatchOptions,
    ) -> Result<Self> {
        let WatchOptions { scope, interval, position } = options;
        let notifications = storage.notifications();
        let viewer = Viewer { storage: Arc::new(storage), scope };
        let (found, errors) = viewer.survey().await;
        let is_one = matches!(viewer.scope, Scope::One(_));
        let is_fatal = |error: &Error| {
            error.kind() == ErrorKind::Unavailable
                || (error.kind() != ErrorKind::Damaged && (is_one || error.key().is_none()))
        };
        if let Some(error) = errors.into_iter().find(is_fatal) {
            return Err(error);
        }
        let position = match position {
            Some(position) => position,
            None => changes::present(&*viewer.storage, found).await?,
        };
        let (stamps, failures, last_look) = Default::default();
        Ok(Self { viewer, interval, notifications, position, stamps, failures, last_look })
    }

    /// Looks once, and returns what has changed since the last look.
    ///
    /// An error stands for a document, or a whole storage, that could not be read. A later look
    /// catches up with it, and the same error is not returned twice in a row. If the future is
    /// dropped, nothing is lost.
    pub async fn look(&mut self) -> Vec<Result<Event>> {
        let (start, Self { viewer, position, stamps, .. }) = (Instant::now(), &mut *self);
        let (mut found, mut errors) = viewer.survey().await;
        // Only a listing that is whole shows that a document is gone.
        if errors.iter().all(|error| error.key().is_some()) {
            let is_unread = |key: &Key| errors.iter().any(|error| error.key() == Some(key));
            for key in position.keys().filter(|key| viewer.covers(key) && !is_unread(key)) {
                found.entry(key.clone()).or_default();
            }
        }
        let mut comparisons = Vec::new();
        for (key, found) in found.iter().filter(|(key, it)| stamps.get(*key) != Some(&it.stamp())) {
            let events = changes::since(&*viewer.storage, key, position.of(key), found);
            comparisons.push(async move { (key.clone(), found.stamp(), events.await) });
        }
        let compared: Vec<_> =
            stream::iter(comparisons).buffered(PARALLEL_REQUESTS).collect().await;

        let mut results = Vec::new();
        for (key, stamp, events) in compared {
            match events {
                Ok(events) => {
                    events.iter().for_each(|event| self.position.advance(event));
                    results.extend(events.into_iter().map(Ok));
                    self.stamps.insert(key, stamp);
                }
                Err(error) => errors.push(error),
            }
        }
        let failures = errors.iter().map(Error::to_string).collect();
        let known = std::mem::replace(&mut self.failures, failures);
        results.extend(errors.into_iter().filter(|it| !known.contains(&it.to_string())).map(Err));
        self.last_look = start.elapsed();
        results
    }

    /// Waits until it is time for the next [look](Self::look).
    pub async fn wait(&mut self) {
        // However many notifications come, the store rests for as long as it was busy.
        let rest = self.last_look.min(self.interval);
        sleep(rest).await;
        let Some(notifications) = &mut self.notifications else {
            return sleep(self.interval - rest).await;
        };
        if timeout(self.interval - rest, notifications.next()).await == Ok(None) {
            self.notifications = None;
        }
    }

    /// The position after all that [`look`](Self::look) has returned.
    pub fn position(&self) -> &Position {
        &self.position
    }

    /// Looks and waits in turn. The stream never ends, and goes on after an error.
    ///
    /// To resume it later, clone the [position](Self::position) first, and
    /// [advance](Position::advance) that by each event that you have handled.
    pub fn into_stream(self) -> Results<'static, Event> {
        let looks = stream::unfold((self, false), |(mut watch, has_looked)| async move {
            if has_looked {
                watch.wait().await;
            }
            Some((stream::iter(watch.look().await), (watch, true)))
        });
        Box::pin(looks.flatten())
    }
}

impl Viewer {
    fn covers(&self, key: &Key) -> bool {
        match &self.scope {
            Scope::Listing(options) => options.matches(key),
            Scope::One(only) => only == key,
        }
    }

    async fn survey(&self) -> (BTreeMap<Key, Found>, Vec<Error>) {
        let mut entries = match &self.scope {
            Scope::One(key) => {
                stream::once(async { Ok((key.clone(), self.find(key).await?)) }).boxed()
            }
            Scope::Listing(options) => {
                let options = options.clone().with_removed(true).with_unwritten(true);
                let entries = self.storage.list(options);
                entries.map(|entry| entry.map(|it| (it.key().clone(), Found::of(&it)))).boxed()
            }
        };
        let (mut found, mut errors) = (BTreeMap::new(), Vec::new());
        while let Some(entry) = entries.next().await {
            match entry {
                Ok(entry) => found.extend([entry]),
                Err(error) => errors.push(error),
            }
        }
        (found, errors)
    }

    async fn find(&self, key: &Key) -> Result<Found> {
        let newest = if self.storage.capabilities().has(Capability::History) {
            self.storage.history(key, HistoryOptions::new().with_limit(1)).await?.pop()
        } else {
            self.storage.read(key, ReadOptions::new()).await?.map(|it| it.revision().clone())
        };
        let holder = match self.storage.holder(key).await {
            Err(error) if error.kind() == ErrorKind::Unsupported => None,
            holder => holder?,
        };
        Ok(Found { newest, holder })
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Watch")
            .field("storage", &self.viewer.storage)
            .finish_non_exhaustive()
    }
}
