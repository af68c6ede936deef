//! Checks that a backend keeps the promises of its trait.
//!
//! [`StoreKit`] checks a [`RecordStore`](crate::record::RecordStore), and [`StorageKit`] a
//! [`StateStorage`](crate::StateStorage). The built-in backends pass the same cases.
//!
//! ```
//! use infrastate_storage::conformance::StorageKit;
//! use infrastate_storage::{Engine, MemoryStore};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() {
//! let report = StorageKit::new(Engine::new(MemoryStore::new())).with_filter("locks::").run().await;
//! println!("{report}");
//! report.assert_passed();
//! # }
//! ```
//!
//! A run stays under a random [scratch name](Report::scratch) and removes what it can afterwards, so
//! the backend may hold other data and be in use. Cases run one after another, each as a task of its
//! own. One in which the backend panics or does not answer in time has failed. A backend that blocks
//! its thread can be timed out only on a runtime that has another.
//!
//! Every case checks something that the documentation of those two traits, of
//! [`Layout`](crate::in_place::Layout), of [`Capability`](crate::Capability) or of the
//! [`rules`](crate::rules) states. A later release may add cases for what the traits already promise.

mod case;
pub(crate) mod expect;
mod report;
pub(crate) mod samples;
mod storage;
mod store;
#[cfg(test)]
mod tests;

pub use self::report::{CaseReport, Outcome, Report, SkipReason};
pub use self::storage::StorageKit;
#[cfg(feature = "proptest")]
pub(crate) use self::storage::scratch::Scratch;
pub use self::store::StoreKit;
