//! The options of every verb: which storage, tenant and cluster.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use infrastate::run::{Project, ProjectBuilder};
use infrastate::storage::backend::{BackendUrl, OpenOptions, Registry};
use infrastate::storage::{self, Error, ErrorKind, Limits, ListOptions};
use infrastate::{Key, StateQuery, StateStorage};

use crate::failure::{Failure, Result};
use crate::project_store;

const KEYRING: &str = "INFRASTATE_KEYRING";

/// The store if nothing names one, in the project file's directory or else the working directory.
pub(crate) const DEFAULT_FILE: &str = "infrastate.db";
pub(crate) const DEFAULT_URL: &str = "sqlite://infrastate.db";

#[derive(Args, Clone)]
#[command(next_help_heading = "Storage")]
pub(crate) struct Globals {
    /// Where the states are kept [default: a project's `backend`, or else infrastate.db beside the
    /// project file or in the working directory]
    #[arg(
        long,
        global = true,
        value_name = "URL",
        env = "INFRASTATE_BACKEND",
        hide_env_values = true
    )]
    backend: Option<String>,

    /// The paths of a project's store, which do not start from the working directory.
    #[arg(skip)]
    paths: OpenOptions,

    /// Use the store of this project, in a verb that takes no project file
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) project_file: Option<PathBuf>,

    /// The tenant that the state belongs to
    #[arg(long, global = true)]
    pub(crate) tenant: Option<String>,

    /// The cluster that the state belongs to
    #[arg(long, global = true)]
    pub(crate) cluster: Option<String>,

    /// One of a project's environments. It is the cluster of that project's states
    #[arg(long, global = true, value_name = "NAME")]
    pub(crate) env: Option<String>,

    /// A file of keys that seal the storage. $INFRASTATE_KEYRING can hold the keys instead
    #[arg(long, global = true, value_name = "FILE", env = "INFRASTATE_KEYRING_FILE")]
    keyring_file: Option<PathBuf>,
}

/// Every backend that the command knows.
pub(crate) fn registry() -> Registry {
    infrastate_kubernetes::register(infrastate::registry())
}

/// Whether `url` has the attribute `keyring` or `keyring_file`.
pub(crate) fn names_keyring(url: &str) -> bool {
    let query = url.split_once('?').map_or("", |(_, query)| query);
    query.split('&').any(|pair| pair.starts_with("keyring"))
}

pub(crate) fn is_server(url: &str) -> bool {
    url.parse::<BackendUrl>().is_ok_and(|url| url.scheme().starts_with("infrastate+"))
}

impl Globals {
    /// Makes the environment the cluster, and finds the store of `--project-file`.
    pub(crate) async fn settle(mut self) -> Result<Self> {
        if let Some(env) = &self.env
            && self.cluster.get_or_insert_with(|| env.clone()) != env
        {
            return Err(Failure::new(
                "--env and --cluster differ, but an environment is the cluster of its states; \
                 leave out --cluster",
            ));
        }
        let Some(file) = &self.project_file else { return Ok(self) };
        project_store::find(&self, file, &self.project_builder().load_header(file)?).await
    }

    /// A builder that has the environment chosen.
    pub(crate) fn project_builder(&self) -> ProjectBuilder {
        self.env.iter().fold(Project::builder(), ProjectBuilder::with_environment)
    }

    /// The URL that `--backend` or its variable gives.
    pub(crate) fn named_backend(&self) -> Option<&str> {
        self.backend.as_deref()
    }

    /// The same options, on the store at `url`.
    pub(crate) fn with_store(&self, url: &str, paths: OpenOptions) -> Self {
        Self { backend: Some(url.to_owned()), paths, ..self.clone() }
    }

    fn url(&self) -> &str {
        self.backend.as_deref().unwrap_or(DEFAULT_URL)
    }

    pub(crate) async fn open(&self) -> storage::Result<Arc<dyn StateStorage>> {
        registry().open_with(self.url(), self.open_options()?).await
    }

    /// Creates nothing, so a mistyped path leaves no empty database behind.
    pub(crate) async fn open_read_only(&self) -> storage::Result<Arc<dyn StateStorage>> {
        let options = self.open_options()?.with_read_only(true);
        registry().open_with(self.url(), options).await.map_err(|error| {
            if self.backend.is_some() || error.kind() != ErrorKind::NotFound {
                return error;
            }
            let advice = "name a store with --backend, or a project with --project-file";
            Error::new(ErrorKind::NotFound, format!("{error}; {advice}"))
        })
    }

    /// For verbs that can only change what is there, and so must not create a storage either.
    pub(crate) async fn open_existing(&self) -> storage::Result<Arc<dyn StateStorage>> {
        self.open_read_only().await?;
        self.open().await
    }

    /// The limit on a document that the URL sets. Opening reports a URL that is wrong.
    pub(crate) fn limits(&self) -> Limits {
        let config = self.url().parse::<BackendUrl>().and_then(|url| url.config(&[])).ok();
        let size = config.and_then(|it| it.get("max_document_size")?.as_str()?.parse().ok());
        size.into_iter().fold(Limits::new(), Limits::with_document_size)
    }

    pub(crate) fn has_keyring(&self) -> bool {
        self.keyring_file.is_some() || env::var_os(KEYRING).is_some() || names_keyring(self.url())
    }

    pub(crate) fn key(&self, project: &str, stack: &str) -> Result<Key> {
        Ok(Key::state(self.query(project, stack)?))
    }

    fn query(&self, project: &str, stack: &str) -> infrastate::model::Result<StateQuery> {
        let mut query = StateQuery::new(project, stack)?;
        if let Some(tenant) = &self.tenant {
            query = query.with_tenant(tenant)?;
        }
        if let Some(cluster) = &self.cluster {
            query = query.with_cluster(cluster)?;
        }
        Ok(query)
    }

    /// The same options, with the tenant and the cluster that `storage` leaves no choice of.
    pub(crate) fn within(&self, storage: &dyn StateStorage) -> Self {
        Self {
            tenant: self.tenant.clone().or_else(|| storage.sole_tenant().map(Into::into)),
            cluster: self.cluster.clone().or_else(|| storage.sole_cluster().map(Into::into)),
            ..self.clone()
        }
    }

    /// Whether the storage is that of an infrastate server.
    pub(crate) fn is_served(&self) -> bool {
        is_server(self.url())
    }

    /// Whether the storage is reached by tofu's `http` protocol.
    pub(crate) fn is_plain_http(&self) -> bool {
        self.url().parse::<BackendUrl>().is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
    }

    /// Without `--tenant` or `--cluster`, a listing covers them all.
    pub(crate) fn list_options(&self) -> ListOptions {
        let options = self.cluster.iter().fold(ListOptions::new(), ListOptions::with_cluster);
        match self.tenant.as_deref() {
            Some(tenant) => options.with_tenant(Some(tenant)),
            None => options,
        }
    }

    fn open_options(&self) -> storage::Result<OpenOptions> {
        // A tenant or a cluster that no state can have is refused before anything is created.
        self.query("any", "any")
            .map_err(|cause| Error::new(ErrorKind::InvalidInput, cause.to_string()))?;
        if self.is_served() && self.has_keyring() {
            let message = "a server seals its storage with its own keys; give the keyring to \
                           `infrastate serve`, and not to its clients";
            return Err(Error::new(ErrorKind::Config, message));
        }
        let not_text = |what: &str| Error::new(ErrorKind::Config, format!("{what} is not UTF-8"));
        let options = self.paths.clone();
        if let Some(path) = &self.keyring_file {
            let path = path.to_str().ok_or_else(|| not_text("the keyring file's path"))?;
            return Ok(options.with_attribute("keyring_file", path));
        }
        // An empty keyring is an error, so that a secret which failed to load does not turn sealing off.
        match env::var(KEYRING) {
            Ok(keys) => Ok(options.with_attribute("keyring", keys)),
            Err(env::VarError::NotPresent) => Ok(options),
            Err(env::VarError::NotUnicode(_)) => Err(not_text("$INFRASTATE_KEYRING")),
        }
    }
}
