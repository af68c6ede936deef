//! Whether a workspace exists, as `workspace select` judges it.

use std::path::Path;

use infrastate_cty::Value;
use infrastate_storage::{Error, ErrorKind, Result};

use super::record::Record;
use crate::names::DEFAULT_WORKSPACE;

/// Refuses the workspace of `record` if it does not exist, or has its backend do so. Returns false
/// for a backend on which a workspace exists only through its state.
pub(super) fn require(record: &mut Record, directory: &Path) -> Result<bool> {
    match record.backend_type.as_str() {
        _ if record.workspace == DEFAULT_WORKSPACE => {}
        "cloud" | "remote" => {
            record.settings.insert("create_workspaces".to_owned(), false.into());
        }
        "local" => {
            let folder = record.settings.get("workspace_dir").and_then(Value::as_str);
            let folder = folder.filter(|it| !it.is_empty()).unwrap_or("terraform.tfstate.d");
            if !directory.join(folder).join(&record.workspace).is_dir() {
                return Err(missing(&record.workspace));
            }
        }
        _ => return Ok(false),
    }
    Ok(true)
}

pub(super) fn missing(name: &str) -> Error {
    let message = format!("it has no workspace {name:?}; `tofu workspace new` creates one");
    Error::new(ErrorKind::NotFound, message)
}
