//! What the runners of outside programs share.

mod attributes;
pub(crate) mod files;
pub(crate) mod process;
pub(crate) mod settings;
mod spellings;
pub(crate) mod tree;
mod variables;
mod watchdog;

pub(crate) use attributes::{repeats, with_differences};
pub(crate) use spellings::Spellings;
pub(crate) use variables::{OWN_PREFIX, Variables};

use crate::Result;

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    infrastate_storage::task::blocking(move || Ok(work())).await?
}
