//! Bounds that keep work and stack use proportional to the input.

use crate::{Error, ErrorKind, Result};

/// How many collections may lie inside one another.
pub const MAX_DEPTH: usize = 128;

/// How many digits a number may have when written without an exponent.
pub(crate) const MAX_DIGITS: usize = 4096;

/// Refuses `depth` nested collections if that is too many.
pub(crate) fn check_depth(depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        let message = format!("nesting is deeper than the limit of {MAX_DEPTH} levels");
        return Err(Error::new(ErrorKind::Limit, message));
    }
    Ok(())
}
