//! Names that become paths, on a disk or in a bucket.

use infrastate_model::StateQuery;
use infrastate_storage::{Error, ErrorKind, Key, Result};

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

/// `path` as the clients' `path.Clean` leaves it, but relative. An empty one is `.`.
pub(crate) fn cleaned(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    if parts.is_empty() { ".".to_owned() } else { parts.join("/") }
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

/// The key of the listed `object`, whose project and stack are `names`, if `locate` leads back to it.
pub(crate) fn key_of_object(
    object: &str,
    (project, stack): (&str, &str),
    locate: impl FnOnce(&Key) -> Result<String>,
) -> Result<Key> {
    let key = StateQuery::new(project, stack).map(Key::state).map_err(Error::from);
    let rule = "its name has another spelling";
    key.and_then(|key| refuse_unless(locate(&key)? == object, rule).map(|()| key)).map_err(
        |cause| {
            let message = format!("the state at {object} cannot be named");
            Error::new(ErrorKind::InvalidInput, message).with_source(cause)
        },
    )
}

/// Whether `object` is a lock, a backup or part of a working directory that was uploaded.
pub(crate) fn is_companion(object: &str) -> bool {
    [".tflock", ".backup", ".lock.info"].iter().any(|suffix| object.ends_with(suffix))
        || object.split('/').any(|part| part == DATA_DIRECTORY)
}
