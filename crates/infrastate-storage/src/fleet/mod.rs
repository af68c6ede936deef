//! Work on many states at once: searching a whole storage, and copying to another.
//!
//! ```
//! use futures_util::StreamExt;
//! use infrastate_model::{Search, StateQuery};
//! use infrastate_storage::fleet::{self, Copier};
//! use infrastate_storage::{Engine, Key, ListOptions, MemoryStore, StateStorage, WriteOptions};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let [old, new] = [(); 2].map(|()| Engine::new(MemoryStore::new()));
//! let key = Key::state(StateQuery::new("network", "prod")?);
//! let state = r#"{"version": 4, "serial": 1, "resources": [{"mode": "managed", "type": "aws_vpc",
//!     "name": "main", "instances": [{"attributes": {"id": "vpc-0a1"}}]}]}"#;
//! old.write(&key, state.into(), WriteOptions::new()).await?;
//!
//! Copier::new(old, new.clone()).copy(&key, &key).await?;
//!
//! let mut searched = fleet::find(&new, ListOptions::new(), Search::new("vpc-0a1"));
//! while let Some(state) = searched.next().await {
//!     let (key, places) = state?;
//!     assert_eq!((key.query().project(), places[0].name()), ("network", "aws_vpc.main"));
//! }
//! # Ok(()) }
//! ```

mod approval;
mod copier;
mod finder;
mod hold;
mod plan;
mod replay;
mod report;
mod scan;
mod selection;
#[cfg(feature = "sql")]
pub mod sql;
mod task;

use std::pin::Pin;

use futures_core::Stream;

pub use self::copier::Copier;
pub use self::finder::{Finder, Searched, find};
pub use self::report::{Copied, CopyOutcome, CopyProgress};
pub use self::scan::scan;
use crate::Result;

/// One result for each document. An error stands for one document, and more may follow it.
pub type Results<'a, T> = Pin<Box<dyn Stream<Item = Result<T>> + Send + 'a>>;
