//! Typed events, by topic and key.
//!
//! | Topic | Key |
//! |---|---|
//! | [`OperationEvent`], [`LockEvent`], [`UnitEvent`], [`WorkerVersionEvent`] | the project |
//! | [`LogEvent`] | the operation's ID and the unit |
//!
//! Any type becomes a topic by implementing [`Event`].
//!
//! ```
//! use infrastate_run::events::{Event, Events};
//!
//! #[derive(Clone, Debug, PartialEq)]
//! struct Cost(&'static str, u32);
//!
//! impl Event for Cost {
//!     type Key = &'static str;
//!
//!     fn key(&self) -> Self::Key {
//!         self.0
//!     }
//! }
//!
//! let events = Events::new();
//! let mut costs = events.subscribe::<Cost>("orders");
//! events.publish(Cost("billing", 3));
//! events.publish(Cost("orders", 7));
//! assert_eq!(costs.try_recv(), Some(Ok(Cost("orders", 7))));
//! ```

mod bus;
mod topics;

pub use bus::{Event, Events, Lagged, Subscription};
pub use topics::{
    LockChange, LockEvent, LogEvent, OperationEvent, OperationStatus, UnitEvent, Update,
    WorkerVersionEvent, WorkerVersionStatus,
};
