//! The state of a directory in which `tofu init` or `terraform init` has run.
//!
//! ```no_run
//! use infrastate_backends::directory::{self, DirectoryOptions};
//! use infrastate_storage::ReadOptions;
//!
//! # async fn run() -> infrastate_storage::Result<()> {
//! let registry = infrastate_backends::registry();
//! let options = DirectoryOptions::new().with_read_only(true);
//! let (storage, key) = directory::open(&registry, "infra/network", options).await?;
//! let state = storage.read(&key, ReadOptions::new()).await?;
//! # Ok(()) }
//! ```

mod declared;
#[cfg(feature = "tofu-encryption")]
mod edited;
#[cfg(feature = "tofu-encryption")]
mod encryption;
mod record;
mod target;
mod workspace;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use infrastate_cty::Value;
use infrastate_storage::backend::Registry;
use infrastate_storage::task::blocking;
use infrastate_storage::{Error, ErrorKind, Key, ReadOnly, ReadOptions, Result, StateStorage};

#[cfg(feature = "tofu-encryption")]
pub use self::encryption::encryption;
use self::record::Record;
use self::target::Target;
use crate::private_fs;

/// How to [`open`] a directory.
#[derive(Clone, Debug, Default)]
pub struct DirectoryOptions {
    workspace: Option<String>,
    read_only: bool,
    needs_workspace: bool,
    environment: Environment,
    #[cfg(feature = "tofu-encryption")]
    var_files: Vec<std::path::PathBuf>,
}

impl DirectoryOptions {
    /// The selected workspace, for reading and writing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Opens `workspace`, whichever is selected.
    #[must_use]
    pub fn with_workspace(mut self, workspace: impl Into<String>) -> Self {
        self.workspace = Some(workspace.into());
        self
    }

    /// Refuses a workspace that `tofu workspace select` would not find, where a lock or a write
    /// would otherwise create it. The error's kind is [`ErrorKind::NotFound`].
    #[must_use]
    pub fn with_existing_workspace(mut self, must_exist: bool) -> Self {
        self.needs_workspace = must_exist;
        self
    }

    /// Gives [`encryption()`] the variables in a file, as tofu's `-var-file` does. A later file wins,
    /// and a relative `path` starts from the directory.
    #[cfg(feature = "tofu-encryption")]
    #[must_use]
    pub fn with_var_file(mut self, path: impl Into<std::path::PathBuf>) -> Self {
        self.var_files.push(path.into());
        self
    }

    /// Refuses every change.
    #[must_use]
    pub fn with_read_only(mut self, read_only: bool) -> Self {
        self.read_only = read_only;
        self
    }

    /// Takes one of the clients' variables, such as `TF_DATA_DIR` or `PG_CONN_STR`, to be `value`
    /// whatever the process has. An empty value unsets it.
    ///
    /// What a backend reads for itself, such as libpq's variables, still comes from the process.
    #[must_use]
    pub fn with_env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.environment.0.insert(name.into(), value.into());
        self
    }
}

/// The process's variables, under those that the caller gave.
#[derive(Clone, Default)]
struct Environment(BTreeMap<String, String>);

impl Environment {
    fn get(&self, name: &str) -> Option<String> {
        let value = self.0.get(name).cloned().or_else(|| std::env::var(name).ok());
        value.filter(|value| !value.is_empty())
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(self.0.keys()).finish()
    }
}

/// Opens the storage that `directory` was initialised with, and gives its workspace's key.
///
/// The backend is opened through the scheme that `registry` has for its type, such as `tofu+s3` for
/// `s3`. A directory with no backend block is local. Like the clients, this reads `TF_DATA_DIR`,
/// `TF_WORKSPACE` and the variables of the backend.
///
/// Fails with [`ErrorKind::NotFound`] if there is no such directory. Fails with
/// [`ErrorKind::Config`] if the directory has a backend block that has not been initialised, or if
/// its backend type or one of its settings is not supported. The error names which. Otherwise it
/// fails as [`Registry::open`] does.
///
/// With the feature `tofu-encryption`, which brings the parser for it, a directory whose block has
/// been edited since `init` opens only for reading.
pub async fn open(
    registry: &Registry,
    directory: impl AsRef<Path>,
    options: DirectoryOptions,
) -> Result<(Arc<dyn StateStorage>, Key)> {
    let directory = private_fs::absolute(directory.as_ref())?;
    let context = format!("cannot open the state of {}", directory.display());
    let opened = open_absolute(registry, directory.into(), options).await;
    opened.map_err(|cause| Error::new(cause.kind(), context).with_source(cause))
}

/// The workspace that is selected in `directory`. This does not reach its backend.
pub async fn selected_workspace(directory: impl AsRef<Path>) -> Result<String> {
    let directory = directory.as_ref().to_owned();
    blocking(move || record::selected_workspace(&directory, &Environment::default())).await
}

async fn open_absolute(
    registry: &Registry,
    directory: Box<Path>,
    options: DirectoryOptions,
) -> Result<(Arc<dyn StateStorage>, Key)> {
    let DirectoryOptions { workspace, read_only, needs_workspace, environment, .. } = options;
    let (target, needs_state) = blocking(move || {
        if is_pulumi_program(&directory) {
            return Err(refusal(
                "it is a Pulumi program, whose stacks are in Pulumi's backend; name that backend as \
                 pulumi+file:///DIR or pulumi+s3://BUCKET/PREFIX, with the project and the stack",
            ));
        }
        let mut record = Record::read(&directory, &environment)?;
        #[cfg(feature = "tofu-encryption")]
        if !read_only {
            edited::check(&directory, &record.entry)?;
        }
        record.workspace = workspace.unwrap_or(record.workspace);
        let needs_state = needs_workspace && !workspace::require(&mut record, &directory)?;
        Ok((Target::new(record, &directory, &environment)?, needs_state))
    })
    .await?;
    let Target { backend_type, scheme, key, mut settings } = target;

    let mut backend = registry.backend(scheme)?;
    let schema = backend.config_schema();
    let unknown = settings.keys().filter(|name| schema.attribute(name).is_none());
    let unknown: Vec<&str> = unknown.map(String::as_str).collect();
    if !unknown.is_empty() {
        return Err(unsupported(&backend_type, &unknown.join(", ")));
    }
    let needs_wrapping = read_only && schema.attribute("read_only").is_none();
    if read_only && !needs_wrapping {
        settings.insert("read_only".to_owned(), true.into());
    }
    backend.configure(Value::object(settings)).await?;
    let storage = backend.state_storage()?;
    if needs_state && matches!(storage.read(&key, ReadOptions::new()).await, Ok(None)) {
        return Err(workspace::missing(key.query().stack()));
    }
    Ok((if needs_wrapping { Arc::new(ReadOnly::new(storage)) } else { storage }, key))
}

/// Where `init` recorded that `directory` keeps its states, in words for a person, such as `the s3
/// backend with bucket "states", key "app"`. `None` if no setting names a place. It holds no secret.
///
/// Fails as [`open`] does for a directory that has not been initialised.
pub async fn location(
    directory: impl AsRef<Path>,
    options: DirectoryOptions,
) -> Result<Option<String>> {
    let directory = private_fs::absolute(directory.as_ref())?;
    blocking(move || Ok(Record::read(&directory, &options.environment)?.location())).await
}

/// Whether it has Pulumi's project file, and nothing of tofu's.
fn is_pulumi_program(directory: &Path) -> bool {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    let names: Vec<_> = entries.map(|it| it.file_name().to_string_lossy().into_owned()).collect();
    let is_tofus =
        |name: &String| [".tf", ".tofu", ".terraform"].iter().any(|it| name.contains(it));
    names.iter().any(|name| matches!(&**name, "Pulumi.yaml" | "Pulumi.yml" | "Pulumi.json"))
        && !names.iter().any(is_tofus)
}

fn refusal(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Config, message)
}

fn unsupported(backend_type: &str, setting: &str) -> Error {
    refusal(format!("its {backend_type} backend uses {setting}, which is not supported"))
}
