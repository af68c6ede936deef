//! Units that are Pulumi programs.
//!
//! A [`PulumiRunner`] runs the real `pulumi` in the program's own directory, on its own backend and
//! stack. The state stays in that backend.
//!
//! ```no_run
//! use infrastate_run::pulumi::PulumiRunner;
//! use infrastate_run::{Project, Unit};
//!
//! let project = Project::builder()
//!     .with_name("orders")
//!     .with_runner(PulumiRunner::from_env())
//!     .with_unit(Unit::new("app", "pulumi").with_setting("pulumi", "./app"))
//!     .build()?;
//! # Ok::<(), infrastate_run::Error>(())
//! ```
//!
//! The runtime needs I/O and timers enabled, and must keep running until a stopped Pulumi has exited.

mod arguments;
mod backend;
mod config;
mod engine;
mod events;
mod exec;
mod export;
mod first_run;
mod masks;
mod orphans;
mod place;
mod plan;
mod project_file;
mod runner;
mod session;
mod settings;
mod stack;
mod target;
mod update;
mod yaml;

pub use runner::PulumiRunner;
