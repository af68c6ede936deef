//! The `gcs` block.

use infrastate_storage::Result;

use super::{Block, Place};
use crate::names::cleaned;

pub(super) fn map(block: &mut Block<'_>) -> Result<Place> {
    let project = cleaned(&block.text("prefix").unwrap_or_default());
    block.set("prefix", project.clone());
    block.pass_on_surroundings()?;
    Ok(Place::new("tofu+gcs", project))
}
