//! Kusion's state format.

mod read;
mod state;
mod write;

pub(crate) use read::{from_json, from_yaml, json_header};
pub use state::{Resource, State};

/// The extension that lists a resource's sensitive paths, for which the format has no place.
const SENSITIVE_PATHS: &str = "infrastate.sensitive";
