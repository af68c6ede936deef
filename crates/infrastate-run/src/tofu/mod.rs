//! Units that are OpenTofu or Terraform modules.
//!
//! A [`TofuRunner`] runs the real client in the module's own directory. The state stays where the
//! module keeps it, or else in the operation's storage. A [`Client`] says which program runs and what
//! it sees.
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

mod backend;
mod changes;
mod checkout;
mod client;
pub mod driver;
mod edits;
mod environment;
mod exec;
mod first_run;
mod home;
mod init;
mod job;
mod message;
mod module_copy;
mod place;
mod progress;
mod runner;
mod saved_plan;
mod session;
mod settings;
mod snapshot;
mod sources;
mod step;
mod unit;
mod unsaved;
mod variables;
mod version;

pub use client::{Client, Invocation};
pub use edits::{Configuration, Verifier};
pub use runner::TofuRunner;

use crate::program::blocking;
