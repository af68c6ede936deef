//! The settings that every program takes.

use std::path::{Path, PathBuf};

use crate::Setting;

/// Text in which no reference is left.
pub(crate) fn plain_text(setting: &Setting) -> Option<String> {
    let text = setting.read_text()?;
    if text.contains("${{") {
        setting.fault("a reference is not evaluated here; give the unit an argument");
    }
    Some(text)
}

/// Reports a `name` that no environment variable has.
pub(crate) fn check_name(name: &str, place: &Setting) {
    if name.is_empty() || name.contains(['=', '\0', '$', ' ']) {
        place.fault("the bare name of a variable is required, such as AWS_REGION");
    }
}

/// A name on `PATH` as it is, and a path from the project's `directory`.
pub(crate) fn program_path(written: &str, directory: &Path) -> PathBuf {
    if written.contains(std::path::is_separator) { directory.join(written) } else { written.into() }
}
