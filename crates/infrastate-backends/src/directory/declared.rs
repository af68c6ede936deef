//! Which backend a module's files declare.
//!
//! Without this, a checkout that has not been initialised would pass for a local one with no state.

use std::fs;
use std::path::Path;

use infrastate_model::tofu::config::{Outline, module_files};
use infrastate_storage::Result;

use super::record::read_text;
use crate::private_fs::cannot;

/// The type of every backend block in `directory`. Override files can make that several.
pub(super) fn backend_types(directory: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(directory).map_err(cannot("list", directory))? {
        names.extend(entry.map_err(cannot("list", directory))?.file_name().into_string());
    }
    let mut outline = Outline::default();
    for file in module_files(names.iter().map(String::as_str)) {
        let path = directory.join(file.name);
        if path.is_file() {
            outline.read(&read_text(&path)?.unwrap_or_default(), file.syntax);
        }
    }
    let types = outline.settings.iter().filter_map(|block| block.backend_type());
    let mut types: Vec<String> = types.map(str::to_owned).collect();
    types.sort();
    Ok(types)
}
