//! Which backend a module's files declare.
//!
//! Without this, a checkout that has not been initialised would pass for a local one with no state.

use std::path::Path;

use infrastate_model::tofu::config::{Outline, module_files};
use infrastate_storage::Result;

use super::record::{file_names, read_text};

/// The type of every backend block in `directory`. Override files can make that several.
pub(super) fn backend_types(directory: &Path) -> Result<Vec<String>> {
    let (names, mut outline) = (file_names(directory)?, Outline::default());
    for file in module_files(names.iter().map(String::as_str)) {
        outline.read(&read_text(&directory.join(file.name))?.unwrap_or_default(), file.syntax);
    }
    let types = outline.settings.iter().filter_map(|block| block.backend_type());
    let mut types: Vec<String> = types.map(str::to_owned).collect();
    types.sort();
    Ok(types)
}
