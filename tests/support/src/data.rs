//! Files that tests read.

use std::path::{Path, PathBuf};

use crate::services::required;

/// A file or folder in `tests/data`.
pub fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../data").join(relative)
}

/// The bytes of a file in `tests/data`.
pub fn read(relative: &str) -> Vec<u8> {
    std::fs::read(path(relative)).unwrap_or_else(|error| panic!("{relative}: {error}"))
}

/// A file of another project, in the folder that `INFRASTATE_UPSTREAM` names.
///
/// A test that calls this is ignored by default and has `upstream` in its name.
pub fn upstream(relative: &str) -> PathBuf {
    Path::new(&required("INFRASTATE_UPSTREAM")).join(relative)
}
