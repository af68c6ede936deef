//! The state and plan files of OpenTofu and Terraform.

mod address;
pub(crate) mod address_parser;
mod address_target;
#[cfg(feature = "decrypt")]
mod aes_gcm;
mod attributes;
pub mod config;
#[cfg(feature = "decrypt")]
mod decrypt;
pub mod edit;
pub(crate) mod encrypted;
pub(crate) mod excerpt;
pub(crate) mod flat;
mod instance;
pub(crate) mod legacy;
pub(crate) mod loadable;
pub(crate) mod output;
#[cfg(feature = "decrypt")]
mod pbkdf2;
mod plan;
mod provider;
mod state;
pub(crate) mod version4;

pub use address::{Address, InstanceKey, Mode, ModuleStep};
pub use address_target::{ModuleAddress, Target};
#[cfg(feature = "decrypt")]
pub use aes_gcm::AesGcm;
pub use encrypted::{EncryptedState, KeyMetadata};
pub use instance::Instance;
pub use output::{Output, Outputs};
#[cfg(feature = "decrypt")]
pub use pbkdf2::Pbkdf2;
pub use plan::{Action, Change, Plan, PlanCounts, ResourceChange};
pub use state::TofuState;
