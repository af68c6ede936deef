//! Storage for infrastructure state, with locks that fence and a history that can be restored.
//!
//! Programs use a [`StateStorage`]. It keeps *documents*: bytes under a [`Key`].
//! A [`Registry`](backend::Registry) opens one from a URL, and [`StateStorageExt`] has the conveniences.
//!
//! # Write under a lock
//!
//! ```
//! use infrastate_model::{Lock, StateQuery};
//! use infrastate_storage::{
//!     Engine, ErrorKind, GuardOptions, Key, MemoryStore, StateStorage, StateStorageExt,
//!     WriteOptions,
//! };
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let storage = Engine::new(MemoryStore::new());
//! let key = Key::state(StateQuery::new("shop", "prod")?);
//! let state = r#"{"version": 4, "serial": 1, "lineage": "a", "resources": []}"#;
//!
//! let work = async |as_holder| {
//!     // Whoever does not hold the lock is refused, and is told who does.
//!     let refusal = storage.write(&key, state.into(), WriteOptions::new()).await.unwrap_err();
//!     assert_eq!(refusal.kind(), ErrorKind::Locked);
//!     assert_eq!(refusal.holder().and_then(|holder| holder.who()), Some("alice"));
//!
//!     storage.write(&key, state.into(), as_holder).await
//! };
//! let lock = Lock::new("deploy").with_who("alice");
//! let revision = storage.with_lock(&key, lock, GuardOptions::new(), work).await?;
//! assert_eq!((revision.number(), revision.operator()), (Some(1), Some("alice")));
//! # Ok(()) }
//! ```
//!
//! # Go back to an earlier revision
//!
//! ```
//! use infrastate_model::{State, StateQuery};
//! use infrastate_storage::{
//!     Engine, HistoryOptions, Key, MemoryStore, StateStorage, StateStorageExt, WriteOptions,
//! };
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let storage = Engine::new(MemoryStore::new());
//! let query = StateQuery::new("shop", "prod")?;
//! let state = storage.apply(&State::new(&query)).await?;
//! storage.delete(state.id).await?;
//!
//! let key = Key::state(query);
//! let history = storage.history(&key, HistoryOptions::new()).await?;
//! assert!(history[1].is_removal());
//! storage.restore(&key, 1, WriteOptions::new()).await?;
//! assert!(storage.get(&key).await?.is_some());
//! # Ok(()) }
//! ```
//!
//! A [`Keyring`] seals all that is stored, and [`fleet`] searches and copies many states at once.
//! [`inspect`] tells what a value is and who set it, and [`watch`] follows new revisions and locks.
//! [`upkeep`] finds and repairs damage.
//!
//! # Write a backend
//!
//! Implement the four methods of [`RecordStore`](record::RecordStore), and an [`Engine`] adds
//! locks, fencing, history, compression and sealing. For states that tofu keeps in a layout of its
//! own, see [`in_place`]. To wrap a storage, see [`layer`]. The [`backend`] module puts a storage
//! behind a URL scheme. The features `conformance` and `proptest` add the modules `conformance` and
//! `strategies`, which prove it.
//!
//! Everything here runs on the caller's tokio runtime, which needs its timers enabled.
#![cfg_attr(docsrs, feature(doc_cfg))]

pub mod backend;
#[cfg(feature = "conformance")]
pub mod conformance;
pub mod edit;
pub mod encryption;
pub mod fleet;
pub mod in_place;
pub mod inspect;
pub mod layer;
pub mod record;
pub mod rules;
#[cfg(feature = "proptest")]
pub mod strategies;
pub mod task;
pub mod upkeep;
pub mod watch;
pub mod wire;

mod buffer;
mod capability;
mod document;
mod engine;
mod error;
mod ext;
mod forward;
mod guard;
mod history;
mod holder;
mod key;
mod keyring;
mod limits;
mod memory;
mod options;
mod outputs;
mod read_only;
mod restore;
mod revisions;
mod serialize;
mod states;
mod storage;

pub use async_trait::async_trait;
pub use bytes::Bytes;

pub use capability::{Capabilities, Capability};
pub use document::{Document, Listed, Revision, Version};
pub use engine::Engine;
pub use error::{Error, ErrorKind, Result};
pub use ext::StateStorageExt;
pub use guard::{GuardOptions, LockGuard, LockSet, WithLock};
pub use history::ReadableHistory;
pub use holder::Holder;
pub use key::{Key, Kind};
pub use keyring::Keyring;
pub use limits::Limits;
pub use memory::MemoryStore;
pub use options::{
    HistoryOptions, ListOptions, LockOptions, Precondition, PruneOptions, ReadOptions,
    RenewOptions, ResealOptions, WriteOptions,
};
pub use outputs::StateOutputs;
pub use read_only::ReadOnly;
pub use restore::RestoreOptions;
pub use storage::{ListStream, StateStorage};
