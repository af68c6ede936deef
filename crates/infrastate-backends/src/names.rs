//! Names that become paths, on a disk or in a bucket.

use infrastate_storage::{Error, ErrorKind, Result};

/// The workspace whose state has no folder of its own.
pub(crate) const DEFAULT_WORKSPACE: &str = "default";

/// The clients' own folder, whose `terraform.tfstate` only looks like a state.
pub(crate) const DATA_DIRECTORY: &str = ".terraform";

/// Whether `name` is one step down a path.
pub(crate) fn is_segment(name: &str) -> bool {
    !matches!(name, "" | "." | "..")
        && !name.contains(|each: char| each == '/' || each.is_control())
}

/// Whether `name` is a relative path that has no other spelling.
pub(crate) fn is_plain_path(name: &str) -> bool {
    name.split('/').all(is_segment)
}

pub(crate) fn check_path(project: &str) -> Result<()> {
    let rule = "the project must be a relative path with no empty part, \".\", \"..\" or control \
                character";
    refuse_unless(is_plain_path(project), rule)
}

pub(crate) fn check_workspace(stack: &str) -> Result<()> {
    let rule = "the stack is a workspace, so it cannot be \".\" or \"..\", or hold a slash or a \
                control character";
    refuse_unless(is_segment(stack), rule)
}

pub(crate) fn refuse_unless(is_fine: bool, rule: &str) -> Result<()> {
    if is_fine { Ok(()) } else { Err(Error::new(ErrorKind::InvalidInput, rule)) }
}
