//! What the runner needs of a program's `Pulumi.yaml`.

use std::path::{Path, PathBuf};

use infrastate_cty as cty;
use infrastate_cty::document::{Dialect, Document, read_documents};
use infrastate_cty::text::decode_text;

use super::settings::{is_name, short_name};
use crate::program::files::{read, write_private};
use crate::{Error, Result};

/// In the order in which Pulumi looks for them.
const EXTENSIONS: [&str; 3] = ["json", "yaml", "yml"];

#[derive(Clone)]
pub(super) struct ProjectFile {
    pub(super) directory: PathBuf,
    pub(super) name: String,
    pub(super) backend: Option<String>,
    /// Where the program's code is.
    pub(super) main: PathBuf,
    config_directory: PathBuf,
    extension: &'static str,
}

impl ProjectFile {
    /// `None` if `directory` has none.
    pub(super) fn find(directory: &Path) -> Result<Option<Self>> {
        let path = |extension| directory.join(format!("Pulumi.{extension}"));
        let Some(extension) = EXTENSIONS.into_iter().find(|it| path(*it).is_file()) else {
            return Ok(None);
        };
        let document = read_document(&path(extension))?.map(|(document, _)| document);
        let text = |keys: &[&str]| {
            let document = document.as_ref()?;
            let at: cty::Path = keys.iter().map(|&key| cty::Step::from(key)).collect();
            let value = document.value().get_path(&at)?;
            let text = value.as_str().or(document.spelling(&at)).map(str::to_owned);
            text.or_else(|| Some(value.as_number()?.to_string())).filter(|text| !text.is_empty())
        };
        let name = text(&["name"]).filter(|name| is_name(name)).ok_or_else(|| {
            let rule = "needs a `name` of letters, digits, `-`, `_` and `.`";
            Error::failed(format_args!("{} {rule}", path(extension).display()))
        })?;
        // `config` was once the key for it.
        let config_directory = text(&["stackConfigDir"]).or_else(|| text(&["config"]));
        Ok(Some(Self {
            directory: directory.to_owned(),
            name,
            backend: text(&["backend", "url"]),
            main: directory.join(text(&["main"]).unwrap_or_default()),
            config_directory: directory.join(config_directory.unwrap_or_default()),
            extension,
        }))
    }

    /// Pulumi would go on to the directories above, and deploy another program.
    pub(super) fn require(directory: &Path) -> Result<Self> {
        let absent = || Error::failed(format_args!("{} has no Pulumi.yaml", directory.display()));
        Self::find(directory)?.ok_or_else(absent)
    }

    /// The user's own configuration of `stack`, which may not exist.
    pub(super) fn stack_file(&self, stack: &str) -> PathBuf {
        self.config_directory.join(format!("Pulumi.{}.{}", short_name(stack), self.extension))
    }
}

/// Makes `directory` a project of this `name` that has no program.
pub(super) fn write_stub(directory: &Path, name: &str) -> Result<()> {
    let text = format!("name: \"{name}\"\nruntime: yaml\n");
    write_private(&directory.join("Pulumi.yaml"), text.as_bytes()).map(drop)
}

/// The first document of a file, and the file's text. `None` if there is nothing in it.
pub(super) fn read_document(path: &Path) -> Result<Option<(Document, String)>> {
    let Some(bytes) = read(path)? else { return Ok(None) };
    let placed = |error| Error::from(error).with_context(path.display());
    let documents = read_documents(&bytes, Dialect::Core).map_err(placed)?;
    let text = decode_text(&bytes).map_err(placed)?.into_owned();
    Ok(documents.into_iter().next().filter(|it| !it.value().is_null()).map(|it| (it, text)))
}
