//! The state and plan files of OpenTofu and Terraform.

mod address;
mod address_parser;
mod attributes;
#[cfg(feature = "decrypt")]
mod decrypt;
pub(crate) mod encrypted;
mod instance;
pub(crate) mod legacy;
pub(crate) mod loadable;
pub(crate) mod output;
mod plan;
mod provider;
mod state;
pub(crate) mod version4;

pub use address::{Address, InstanceKey, Mode, ModuleStep};
pub use encrypted::EncryptedState;
pub use instance::Instance;
pub use output::{Output, Outputs};
pub use plan::{Action, Change, Plan, PlanCounts, ResourceChange};
pub use state::TofuState;
