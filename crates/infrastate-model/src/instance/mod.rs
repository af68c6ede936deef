//! The records of a service that runs OpenTofu configurations for other people.
//!
//! An *instance* is one configuration with its state. *Tasks* plan, apply, destroy and check it, and
//! move its [`InstanceStatus`] along one [table](InstanceStatus::after). The crate
//! `infrastate-instances` is such a service, and a client of its routes needs only these types.
//!
//! ```
//! use infrastate_model::instance::{InstanceStatus, TaskCreate, TaskEvent};
//!
//! assert_eq!(InstanceStatus::Applied.after(TaskEvent::DriftFound), Some(InstanceStatus::Drifted));
//! assert_eq!(InstanceStatus::Drifted.to_string(), "drifted");
//!
//! let approval = serde_json::to_string(&TaskCreate::approve(7))?;
//! assert_eq!(approval, r#"{"task":"apply","plan_task_id":7}"#);
//! # Ok::<(), serde_json::Error>(())
//! ```

mod records;
mod requests;
mod status;
mod task;

pub use records::{InstanceDetail, InstancePage, InstanceSummary, StatusChange};
pub use requests::{InstanceCreate, InstanceUpdate, TaskCreate, Unlock};
pub use status::{InstanceStatus, TaskEvent};
pub use task::{Task, TaskKind, TaskLog, TaskStatus};
