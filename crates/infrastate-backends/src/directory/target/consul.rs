//! The backend type `consul`.

use infrastate_storage::Result;

use super::{Block, Place};

pub(super) fn map(block: &mut Block<'_>) -> Result<Place> {
    block.pass_on_surroundings()?;
    Ok(Place::new("tofu+consul", block.required("path")?))
}
