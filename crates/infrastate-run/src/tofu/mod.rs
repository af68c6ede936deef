//! Units that are OpenTofu or Terraform modules.
//!
//! A [`TofuRunner`] runs the real client on a private copy of the module, and keeps the state in the
//! operation's storage. A [`Client`] says which program that is and what it sees.
//!
//! ```no_run
//! use infrastate_run::tofu::TofuRunner;
//! use infrastate_run::{Project, Unit};
//!
//! let project = Project::builder()
//!     .with_name("orders")
//!     .with_runner(TofuRunner::from_env())
//!     .with_unit(Unit::new("network", "tofu").with_setting("tofu", "./network"))
//!     .build()?;
//! # Ok::<(), infrastate_run::Error>(())
//! ```
//!
//! The runtime needs I/O and timers enabled, and must keep running until a stopped client has exited.

mod client;
mod driver;
mod job;
mod message;
mod outline;
mod process;
mod runner;
mod saved_plan;
mod scratch;
mod session;
mod settings;
mod sources;
mod unsaved;
mod watched;

use std::io;
use std::path::Path;

use infrastate_model::StateSummary;
use infrastate_storage::Document;

pub use client::{Client, Invocation};
pub use runner::TofuRunner;

use crate::{Error, Outputs, Result};

/// The driver below the runner. Not public API: any release may change it.
#[doc(hidden)]
pub mod internal {
    pub use super::driver::{Driver, Mode};
    pub use super::job::Job;
    pub use super::message::{Diagnostic, Message, MessageKind};
    pub use super::saved_plan::SavedPlan;
}

/// The error for a failure to `action` the file at `path`.
fn cannot(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::failed(format_args!("cannot {action} {}: {cause}", path.display()))
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    infrastate_storage::internal::blocking(move || Ok(work())).await?
}

/// The root outputs of a tofu state, the sensitive ones marked.
fn outputs_of(state: &Document) -> Result<Outputs> {
    Ok(StateSummary::from_bytes(state.bytes())?.outputs().to_map())
}
