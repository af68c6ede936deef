//! Publishing and subscribing within one process.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::fmt;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use futures_core::Stream;
use tokio::sync::broadcast::error::{RecvError, TryRecvError};
use tokio::sync::broadcast::{self, Receiver, Sender};

const DEFAULT_CAPACITY: usize = 1 << 12;
const MAX_CAPACITY: usize = 1 << 20;

/// A type whose values can be published. Each such type is a topic.
pub trait Event: Clone + Send + Sync + 'static {
    /// What subscribers choose events by.
    type Key: Eq + Hash + Send + 'static;

    /// The key of this event.
    fn key(&self) -> Self::Key;
}

/// A bus within this process. Clones share it.
///
/// A subscription gets every event published after it was made, in order. Publishing never waits:
/// a subscriber that falls too far behind loses the oldest events and is told how many.
#[derive(Clone)]
pub struct Events {
    topics: Arc<Mutex<HashMap<TypeId, Box<dyn Any + Send>>>>,
    capacity: usize,
}

/// The channel under `None` gets every key.
type Channels<E> = HashMap<Option<<E as Event>::Key>, Sender<E>>;

impl Events {
    /// A bus on which a subscriber may be 4,096 events behind.
    pub fn new() -> Self {
        Self { topics: Arc::default(), capacity: DEFAULT_CAPACITY }
    }

    /// Sets how far a subscriber may be behind. It is rounded up to a power of two, at most 2²⁰.
    #[must_use]
    pub fn with_capacity(mut self, capacity: usize) -> Self {
        self.capacity = capacity.clamp(1, MAX_CAPACITY);
        self
    }

    /// Sends `event` to those who have subscribed to it, if anyone has.
    pub fn publish<E: Event>(&self, event: E) {
        let keys = [Some(event.key()), None];
        self.channels(|channels: &mut Channels<E>| {
            for key in keys {
                if channels.get(&key).is_some_and(|sender| sender.send(event.clone()).is_err()) {
                    channels.remove(&key);
                }
            }
        });
    }

    /// The events of type `E` that have this key, from now on.
    pub fn subscribe<E: Event>(&self, key: impl Into<E::Key>) -> Subscription<E> {
        self.subscribe_to(Some(key.into()))
    }

    /// The events of type `E`, whatever their key, from now on.
    pub fn subscribe_all<E: Event>(&self) -> Subscription<E> {
        self.subscribe_to(None)
    }

    fn subscribe_to<E: Event>(&self, key: Option<E::Key>) -> Subscription<E> {
        Subscription(self.channels(|channels: &mut Channels<E>| {
            // Keys such as an operation's ID never come again. Sweeping before growth is amortized.
            if channels.len() == channels.capacity() {
                channels.retain(|_, sender| sender.receiver_count() > 0);
            }
            channels.entry(key).or_insert_with(|| broadcast::Sender::new(self.capacity)).subscribe()
        }))
    }

    fn channels<E: Event, T>(&self, work: impl FnOnce(&mut Channels<E>) -> T) -> T {
        let mut topics = self.topics.lock().unwrap_or_else(PoisonError::into_inner);
        let topic = topics.entry(TypeId::of::<E>());
        match topic.or_insert_with(|| Box::new(Channels::<E>::new())).downcast_mut() {
            Some(channels) => work(channels),
            None => unreachable!("a topic is stored under its own type"),
        }
    }
}

impl Default for Events {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Events").field("capacity", &self.capacity).finish_non_exhaustive()
    }
}

/// The events that one subscriber has yet to read.
#[derive(Debug)]
pub struct Subscription<E>(Receiver<E>);

impl<E: Event> Subscription<E> {
    /// The next event, or `None` once all are read and every clone of the bus is gone.
    ///
    /// Dropping the future loses no event.
    pub async fn recv(&mut self) -> Option<Result<E, Lagged>> {
        match self.0.recv().await {
            Ok(event) => Some(Ok(event)),
            Err(RecvError::Lagged(missed)) => Some(Err(Lagged { missed })),
            Err(RecvError::Closed) => None,
        }
    }

    /// The next event, if one is waiting.
    pub fn try_recv(&mut self) -> Option<Result<E, Lagged>> {
        match self.0.try_recv() {
            Ok(event) => Some(Ok(event)),
            Err(TryRecvError::Lagged(missed)) => Some(Err(Lagged { missed })),
            Err(TryRecvError::Empty | TryRecvError::Closed) => None,
        }
    }

    /// What [`recv`](Self::recv) gives, as a stream.
    pub fn into_stream(self) -> impl Stream<Item = Result<E, Lagged>> + Send + Unpin {
        Box::pin(futures_util::stream::unfold(self, |mut subscription| async move {
            Some((subscription.recv().await?, subscription))
        }))
    }
}

/// A subscriber fell behind and lost events. The next one that it reads is the oldest one kept.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Lagged {
    /// How many were lost.
    pub missed: u64,
}

impl fmt::Display for Lagged {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "fell behind and missed {} of the events", self.missed)
    }
}

impl std::error::Error for Lagged {}
