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

#[cfg(test)]
mod tests {
    #[test]
    fn a_file_in_an_unknown_encoding_does_not_pass_for_one_with_no_backend() {
        let directory = tempfile::tempdir().unwrap();
        let types = |text: &str| {
            let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
            std::fs::write(directory.path().join("main.tf"), bytes).unwrap();
            super::backend_types(directory.path())
        };
        let module = "terraform {\n  backend \"s3\" {}\n}";
        assert_eq!(types(&format!("\u{feff}{module}")).unwrap(), ["s3"]);
        let error = types(module).unwrap_err().to_string();
        assert!(error.contains("main.tf") && error.contains("other than UTF-8"), "{error}");
    }
}
