//! The `azurerm` block.

use infrastate_storage::Result;

use super::{Block, Place};

/// The clients ignore the first, and we bound each request instead of a whole operation.
const WITHOUT_EFFECT: [&str; 2] = ["endpoint", "timeout_seconds"];

pub(super) fn map(block: &mut Block<'_>) -> Result<Place> {
    block.settings.retain(|name, _| !WITHOUT_EFFECT.contains(&name.as_str()));
    block.pass_on_surroundings()?;
    Ok(Place::new("tofu+azurerm", block.required("key")?))
}
