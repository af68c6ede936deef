//! What `init` and `workspace select` leave in a working directory.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use infrastate_cty::Value;
use infrastate_cty::text::{check_start, decode_text};
use infrastate_storage::{Error, ErrorKind, Result};

use super::{Environment, declared, refusal};
use crate::names::{DATA_DIRECTORY, DEFAULT_WORKSPACE};
use crate::private_fs::cannot;

const LARGEST_FILE: u64 = 64 << 20;

/// The attributes that say where states are. An address is left out, as it can hold a password.
const PLACES: &str = "hostname organization storage_account_name container_name bucket key prefix \
                      path schema_name table_name namespace secret_suffix";

pub(super) struct Record {
    pub(super) backend_type: String,
    /// The attributes of the backend block that are set.
    pub(super) settings: BTreeMap<String, Value>,
    pub(super) workspace: String,
    /// The backend's entry as `init` wrote it.
    #[cfg(feature = "tofu-encryption")]
    pub(super) entry: Value,
}

impl Record {
    pub(super) fn read(directory: &Path, environment: &Environment) -> Result<Self> {
        let declared = declared::backend_types(directory)?;
        let path = data_directory(directory, environment).join("terraform.tfstate");
        let file = match read_text(&path)?.filter(|text| !text.trim().is_empty()) {
            Some(text) => Value::from_json(&text).map_err(|cause| {
                refusal(format!("{} is damaged; run init again", path.display())).with_source(cause)
            })?,
            None => Value::empty_object(),
        };
        let part = |name| file.get(name).filter(|part| !part.is_null());
        if part("state_store").is_some() {
            return Err(refusal("it uses a state_store, which is not supported"));
        }
        let backend = part("backend");
        let recorded = backend.and_then(|it| it.get("type")?.as_str()).filter(|it| !it.is_empty());
        if let Some(wanted) = declared.first()
            && !declared.iter().any(|each| Some(each.as_str()) == recorded)
        {
            let found = recorded.map_or("none".to_owned(), |recorded| format!("{recorded:?}"));
            return Err(refusal(format!(
                "it declares the backend {wanted:?}, but {} records {found}; run init first",
                path.display()
            )));
        }
        let settings = backend.and_then(|it| it.get("config")).into_iter().flat_map(Value::entries);
        Ok(Self {
            backend_type: recorded.unwrap_or("local").to_owned(),
            settings: settings
                .filter(|(_, value)| !value.is_null())
                .map(|(name, value)| (name.to_owned(), value.clone()))
                .collect(),
            workspace: selected_workspace(directory, environment)?,
            #[cfg(feature = "tofu-encryption")]
            entry: backend.cloned().unwrap_or_else(Value::null),
        })
    }

    pub(super) fn location(&self) -> Option<String> {
        let part = |name: &str| Some(format!("{name} {:?}", self.settings.get(name)?.as_str()?));
        let parts: Vec<String> = PLACES.split(' ').filter_map(part).collect();
        let words = format!("the {} backend with {}", self.backend_type, parts.join(", "));
        (!parts.is_empty()).then_some(words)
    }
}

fn data_directory(directory: &Path, environment: &Environment) -> PathBuf {
    directory.join(environment.get("TF_DATA_DIR").as_deref().unwrap_or(DATA_DIRECTORY))
}

pub(super) fn selected_workspace(directory: &Path, environment: &Environment) -> Result<String> {
    let file = data_directory(directory, environment).join("environment");
    let selected = match environment.get("TF_WORKSPACE") {
        None => read_text(&file)?.map(|name| name.trim().to_owned()),
        name => name,
    };
    Ok(selected.filter(|it| !it.is_empty()).unwrap_or(DEFAULT_WORKSPACE.to_owned()))
}

/// The names of the files in `directory`, and of the links to files.
pub(super) fn file_names(directory: &Path) -> Result<Vec<String>> {
    let entries = fs::read_dir(directory).map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => Error::new(
            ErrorKind::NotFound,
            format!("there is no directory {}", directory.display()),
        ),
        _ => cannot("list", directory)(cause),
    })?;
    let mut names = Vec::new();
    for entry in entries {
        names.extend(entry.map_err(cannot("list", directory))?.file_name().into_string());
    }
    names.retain(|name| directory.join(name).is_file());
    Ok(names)
}

/// The text of the file at `path`, if there is one.
pub(super) fn read_text(path: &Path) -> Result<Option<String>> {
    let Some(bytes) = read_bytes(path)? else { return Ok(None) };
    // A scan would find no backend and no encryption in a file of another encoding.
    match decode_text(&bytes).and_then(|text| check_start(&text).map(|()| text)) {
        Ok(text) => Ok(Some(text.into_owned())),
        Err(cause) => Err(refusal(format!("{} is not text", path.display())).with_source(cause)),
    }
}

pub(super) fn read_bytes(path: &Path) -> Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        result => result.map_err(cannot("read", path))?,
    };
    if bytes.len() as u64 > LARGEST_FILE {
        let message = format!("{} is over the limit of {LARGEST_FILE} bytes", path.display());
        return Err(Error::new(ErrorKind::TooLarge, message));
    }
    Ok(Some(bytes))
}
