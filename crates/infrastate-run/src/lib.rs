//! Previews, deploys and destroys a graph of units.
//!
//! A [`Runner`] deploys one sort of unit. A [`Project`] is units, wired by their typed outputs and
//! checked before anything runs. [`Operations`] walk it under a lock, and keep what they need in
//! any storage. [`events`] tell what is happening.
//!
//! # Write a runner, and bring a project up
//!
//! ```
//! use infrastate_run::{
//!     Completion, OperationOptions, Operations, Project, Request, Result, Runner, async_trait,
//! };
//! use infrastate_storage::{Engine, MemoryStore};
//!
//! struct Doubler;
//!
//! #[async_trait]
//! impl Runner for Doubler {
//!     fn name(&self) -> &str {
//!         "double"
//!     }
//!
//!     async fn update(&self, request: &Request) -> Result<Completion> {
//!         Ok(Completion::new().with_output("n", 2 * request.read::<i64>("n")?))
//!     }
//!
//!     async fn destroy(&self, _: &Request) -> Result<()> {
//!         Ok(())
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<()> {
//! let file = "
//! project: sums
//! units:
//!   first: {double: {}, args: {n: 3}, outputs: {n: number}}
//!   second: {double: {}, inputs: {n: first.n}, outputs: {n: number}}";
//! let project = Project::builder().with_runner(Doubler).parse("sums.yaml", file)?;
//! let operations = Operations::new(project, Engine::new(MemoryStore::new()));
//!
//! let report = operations.up(OperationOptions::new()).await?.into_result()?;
//! assert_eq!(report.outputs("second").and_then(|outputs| outputs["n"].as_i64()), Some(12));
//!
//! let again = operations.up(OperationOptions::new()).await?;
//! assert_eq!(again.to_string(), "first: unchanged\nsecond: unchanged\n");
//! # Ok(()) }
//! ```
//!
//! # Describe a project in Rust, and watch it run
//!
//! ```
//! use infrastate_run::events::{UnitEvent, Update};
//! use infrastate_run::{OperationOptions, Operations, Project, Unit};
//! # use infrastate_run::{Completion, Request, Result, Runner, async_trait};
//! # use infrastate_storage::{Engine, MemoryStore};
//! # struct Doubler;
//! # #[async_trait]
//! # impl Runner for Doubler {
//! #     fn name(&self) -> &str { "double" }
//! #     async fn update(&self, _: &Request) -> Result<Completion> { Ok(Completion::new()) }
//! #     async fn destroy(&self, _: &Request) -> Result<()> { Ok(()) }
//! # }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<()> {
//! let unit = Unit::new("first", "double").with_arg("n", 3);
//! let project = Project::builder().with_name("sums").with_runner(Doubler).with_unit(unit).build()?;
//! let operations = Operations::new(project, Engine::new(MemoryStore::new()));
//!
//! let mut events = operations.events().subscribe::<UnitEvent>("sums");
//! operations.up(OperationOptions::new()).await?.check()?;
//! while let Some(Ok(event)) = events.try_recv() {
//!     if let Update::Finished(outcome) = event.update {
//!         println!("{}: {outcome}", event.unit);
//!     }
//! }
//! # Ok(()) }
//! ```
//!
//! # Runners that come with it
//!
//! [`StateReader`] gives a project the outputs of a state
//! that someone else manages. The feature `tofu` adds a runner for OpenTofu and Terraform, and the
//! feature `pulumi` one for Pulumi.
//!
//! Everything here runs on the caller's tokio runtime, which needs its timers enabled.
#![cfg_attr(docsrs, feature(doc_cfg))]

pub mod events;
#[cfg(feature = "pulumi")]
pub mod pulumi;
#[cfg(feature = "tofu")]
pub mod tofu;

mod backend_url;
mod cancel;
mod error;
mod operation;
#[cfg(any(feature = "pulumi", feature = "tofu"))]
mod program;
mod project;
mod report;
mod runner;
mod secrets;
mod shown_outputs;
#[cfg(feature = "pulumi")]
mod stack_outputs;
mod state_reader;
mod template;

pub use async_trait::async_trait;
use infrastate_resolve::Outputs;

pub use backend_url::from_directory as open_options_from;
pub use cancel::Cancellation;
pub use error::{Error, ErrorKind, Fault, Result};
pub use operation::{OperationOptions, Operations, ProjectPlan, Proposal};
pub use project::{Definition, Project, ProjectBuilder, ProjectHeader, Setting, Unit};
pub use report::{Action, Outcome, Reason, Report};
pub use runner::{
    AttributeChange, Change, ChangeKind, Completion, Peer, Place, Reporter, Request, RunOptions,
    Runner,
};
pub use secrets::Secrets;
pub use state_reader::StateReader;
pub use template::{Reference, Template};
