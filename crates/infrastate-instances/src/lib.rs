//! Runs OpenTofu configurations for other people: plan, approve, apply and watch for drift.
//!
//! A [`Manager`] keeps instances in a storage and runs their tasks. An [`InstanceApi`] puts it behind
//! REST routes. Managers keep nothing of their own, so any number of them can share one database.
//! The records that they take and return are in [`infrastate_model::instance`].
//!
//! # Plan, approve and apply
//!
//! ```no_run
//! use infrastate_cty::Value;
//! use infrastate_instances::{Manager, ManagerOptions};
//! use infrastate_model::instance::{InstanceCreate, TaskCreate, TaskKind};
//! use infrastate_run::tofu::Client;
//! use infrastate_storage::{Engine, MemoryStore};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let storage = Engine::new(MemoryStore::new());
//! let manager = Manager::new(storage, Client::from_env(), ManagerOptions::new())?;
//!
//! let configuration = Value::from_json(r#"{"output": {"answer": {"value": 42}}}"#)?;
//! let id = manager.create(InstanceCreate::new(configuration)).await?.id;
//!
//! let plan = manager.start(id, TaskKind::Plan).await?;
//! manager.wait(id, plan.id).await?;
//! println!("{:?}", manager.get(id).await?.plan);
//!
//! let apply = manager.start(id, TaskCreate::approve(plan.id)).await?;
//! println!("{:?}", manager.wait(id, apply.id).await?.status);
//! # Ok(()) }
//! ```
//!
//! # Serve it, and watch for drift
//!
//! [`InstanceApi`] has an example of the routes behind tokens. [`Manager::watch_drift`] checks each
//! instance on an interval. Call [`Manager::shutdown`] before the runtime ends.
//!
//! # What is not isolated
//!
//! **A configuration runs code as this process's user.** Nothing here isolates it: give the [`Client`]
//! a [sandbox](Client::with_sandbox) unless you would give its author a shell.
//!
//! The feature `axum-08` adds `InstanceApi::into_router`. Everything runs on the caller's tokio
//! runtime, which needs I/O and timers enabled.
#![cfg_attr(docsrs, feature(doc_cfg))]

mod configuration;
mod error;
mod manager;
mod options;
mod passwords;
mod reading;
mod routes;
mod secrets;
mod stored;
mod tasks;

use infrastate_model::instance::{
    InstanceCreate, InstanceDetail, InstancePage, InstanceStatus, InstanceSummary, InstanceUpdate,
    StatusChange, Task, TaskCreate, TaskEvent, TaskKind, TaskLog, TaskStatus, Unlock,
};
use infrastate_run::tofu::Client;
pub use uuid::Uuid;

pub use error::{Error, ErrorKind, Result};
pub use manager::Manager;
pub use options::{DeleteOptions, ManagerOptions, PageOptions, ViewOptions};
pub use routes::InstanceApi;
