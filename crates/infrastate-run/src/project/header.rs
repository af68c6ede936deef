//! What a project says about itself, apart from its units.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use infrastate_storage::backend::{BackendUrl, OpenOptions, Registry};
use infrastate_storage::{Capability, Key, Kind, ListOptions, StateStorage, StateStorageExt};

use super::environments::ORIGINAL;
use super::substitution::Scope;
use super::{ProjectBuilder, Setting, check_name, renames};
use crate::operation::RECORD_KIND;
use crate::template::OPEN;
use crate::{Error, ErrorKind, Result, backend_url};

pub(super) const BACKEND: &str = "backend";

/// A project's names and its backend, which is all that is needed to find its states.
///
/// ```
/// use infrastate_run::Project;
/// use infrastate_storage::backend::Registry;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let file = "{project: shop, backend: 'memory:', units: {}}";
/// let (project, registry) = (Project::builder().parse("shop.yaml", file)?, Registry::new());
/// let url = project.header().backend().ok_or("the file names no backend")?;
/// let storage = registry.open_with(url, project.header().open_options(&registry)?).await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct ProjectHeader {
    name: String,
    previous_name: Option<String>,
    environment: Option<String>,
    original_environment: Option<String>,
    environments: Vec<String>,
    pub(super) file: Option<PathBuf>,
    directory: PathBuf,
    backend: Option<Setting>,
}

impl ProjectHeader {
    /// Reports its faults on `root`. `directory` is absolute.
    pub(super) fn check(
        builder: &ProjectBuilder,
        root: &Setting,
        scope: &Scope,
        directory: &Path,
    ) -> Self {
        match &builder.name {
            Some(name) => check_name(name, &root.place(&["project"])),
            // The file's reader has said why it found none.
            None if builder.file.is_some() => {}
            None => root.fault("the project has no name"),
        }
        if let Some((name, previous)) = builder.name.as_ref().zip(builder.previous_name.as_ref()) {
            renames::check_previous_name(name, previous, root);
        }
        let backend = root.get(BACKEND).map(|url| url.substituted(&Arc::new(scope.clone())));
        backend.iter().filter(|url| !url.value().is_unknown()).for_each(check_backend);
        Self {
            name: builder.name.clone().unwrap_or_default(),
            previous_name: builder.previous_name.clone(),
            environment: builder.environment.clone(),
            original_environment: builder.original_environment.clone(),
            environments: scope.environment_names(),
            file: builder.file.as_ref().and_then(|file| Some(directory.join(file.file_name()?))),
            directory: directory.to_owned(),
            backend,
        }
    }

    /// The project's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name that the project had before, if it says that it was renamed.
    pub fn previous_name(&self) -> Option<&str> {
        self.previous_name.as_deref()
    }

    /// The environment that was chosen.
    pub fn environment(&self) -> Option<&str> {
        self.environment.as_deref()
    }

    pub(crate) fn has_environment(&self, name: &str) -> bool {
        self.environments.iter().any(|each| each == name)
    }

    /// The cluster of the chosen environment's states. It is that environment's name, except that
    /// the original environment has none.
    pub fn cluster(&self) -> Option<&str> {
        self.environment().filter(|_| self.environment != self.original_environment)
    }

    /// The URL under the file's `backend` key. It may hold a password, so do not show it.
    pub fn backend(&self) -> Option<&str> {
        self.backend.as_ref()?.value().as_str()
    }

    /// What to open that URL with, so that its relative paths start from the project's directory.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidProject`] if no backend of `registry`
    /// takes the URL.
    pub fn open_options(&self, registry: &Registry) -> Result<OpenOptions> {
        let Some((url, place)) = self.backend().zip(self.backend.as_ref()) else {
            return Ok(OpenOptions::new());
        };
        let place = place.afresh(&self.directory);
        let options = backend_url::from_directory(registry, url, &self.directory);
        let options = options.map_err(|error| place.fault(error)).unwrap_or_default();
        place.faults().check().map(|()| options)
    }

    /// The keys of the states and the units' records that `storage` has under the project's name or
    /// its previous one, in any tenant and cluster. If there are none, `up` starts from nothing.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Storage`] if `storage` cannot be listed.
    pub async fn keys_in(&self, storage: &dyn StateStorage) -> Result<Vec<Key>> {
        let mut kinds = vec![ListOptions::new()];
        if storage.capabilities().has(Capability::OtherKinds) {
            kinds.push(ListOptions::new().with_kind(Kind::new(RECORD_KIND)?));
        }
        let mut keys = Vec::new();
        for name in [&self.name].into_iter().chain(&self.previous_name) {
            for kind in &kinds {
                let entries = storage.list_all(kind.clone().with_project(name)).await?;
                keys.extend(entries.iter().map(|entry| entry.key().clone()));
            }
        }
        Ok(keys)
    }

    /// Refuses to pass over a deployment that may be the chosen environment's.
    pub(crate) async fn check_deployments(
        &self,
        storage: &dyn StateStorage,
        tenant: Option<&str>,
    ) -> Result<()> {
        let Some(environment) = self.environment() else { return Ok(()) };
        let (keys, records) = (self.keys_in(storage).await?, Kind::new(RECORD_KIND)?);
        let is_deployed = |cluster| {
            let mut units = keys.iter().filter(|key| *key.kind() == records).map(Key::query);
            units.any(|unit| (unit.tenant(), unit.cluster()) == (tenant, cluster))
        };
        let message = match (self.original_environment.as_deref(), is_deployed(Some(environment))) {
            (None, false) if is_deployed(None) => format!(
                "the project was deployed before it had environments; add `{ORIGINAL}: NAME` to \
                 say which environment that deployment is"
            ),
            (Some(original), true) if original == environment => format!(
                "the environment {environment:?} has been deployed under its own name, so it \
                 cannot be the {ORIGINAL}"
            ),
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::InvalidProject, message))
    }
}

fn check_backend(url: &Setting) {
    match url.value().as_str() {
        Some(text) if text.contains(OPEN) => {
            url.fault("only a reference to the environment is evaluated here");
        }
        Some(text) => drop(text.parse::<BackendUrl>().map_err(|error| url.fault(error))),
        None => url.fault("a backend's URL is required, such as sqlite://state.db"),
    }
}

impl fmt::Debug for ProjectHeader {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut header = formatter.debug_struct("ProjectHeader");
        header.field("name", &self.name).field("environment", &self.environment);
        header.finish_non_exhaustive()
    }
}
