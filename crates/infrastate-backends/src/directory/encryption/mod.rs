//! The keys that a working directory's configuration gives its state.

mod binary;
mod config;
mod method;
mod place;
mod program;
mod providers;
mod settings;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use infrastate_model::tofu::EncryptedState;
use infrastate_storage::encryption::{Encryption, KeySource, OpenState, StateKey};
use infrastate_storage::task::{blocking, compute};
use infrastate_storage::{Error, ErrorKind, Result};
use tokio::sync::OnceCell;

use self::config::Methods;
use self::method::Method;
use super::{DirectoryOptions, Environment, record};
use crate::private_fs;

/// What opens and encrypts the state of `directory`: its `encryption` block and `TF_ENCRYPTION`.
///
/// ```no_run
/// use infrastate_backends::directory::{self, DirectoryOptions};
/// use infrastate_storage::StateStorageExt;
///
/// # async fn run() -> infrastate_storage::Result<()> {
/// let (registry, options) = (infrastate_backends::registry(), DirectoryOptions::new());
/// let encryption = directory::encryption("infra/network", options.clone())?;
/// let (storage, key) = directory::open(&registry, "infra/network", options).await?;
/// if let Some(stored) = storage.get(&key).await? {
///     let clear = encryption.open(stored.into_bytes()).await?.into_bytes();
/// }
/// # Ok(()) }
/// ```
///
/// The configuration is read on first use, and its faults are then [`ErrorKind::Config`] errors
/// that name the file and the line. When a key is needed, the result calls the services and **runs
/// the commands** that the configuration names, so use it only for a directory in which you would
/// run tofu. This function itself fails only if the path cannot be made absolute.
pub fn encryption(directory: impl AsRef<Path>, options: DirectoryOptions) -> Result<Encryption> {
    let DirectoryOptions { workspace, environment, var_files, .. } = options;
    let site = Site {
        directory: private_fs::absolute(directory.as_ref())?,
        workspace,
        environment,
        var_files,
    };
    Ok(Encryption::new(Configured { site: Arc::new(site), methods: OnceCell::new() }))
}

/// Where tofu would run.
#[derive(Debug)]
struct Site {
    directory: PathBuf,
    workspace: Option<String>,
    environment: Environment,
    var_files: Vec<PathBuf>,
}

impl Site {
    fn workspace(&self) -> Result<String> {
        match &self.workspace {
            Some(name) => Ok(name.clone()),
            None => record::selected_workspace(&self.directory, &self.environment),
        }
    }
}

struct Configured {
    site: Arc<Site>,
    methods: OnceCell<Option<Methods>>,
}

impl Configured {
    async fn methods(&self) -> Result<Option<&Methods>> {
        let site = Arc::clone(&self.site);
        let read = || blocking(move || config::read(&site));
        Ok(self.methods.get_or_try_init(read).await?.as_ref())
    }
}

#[async_trait]
impl KeySource for Configured {
    async fn decrypt(&self, state: &EncryptedState) -> Result<Option<OpenState>> {
        let Some(methods) = self.methods().await? else { return Ok(None) };
        let state = state.clone();
        let parts = move || Ok((state.key_metadata()?, state.ciphertext()?));
        let damaged = |cause: infrastate_model::Error| {
            Error::new(ErrorKind::InvalidState, "cannot decrypt it").with_source(cause)
        };
        let (metadata, ciphertext) = compute(u64::MAX, move || parts().map_err(damaged)).await?;

        let mut failures = Vec::new();
        for (index, method) in methods.in_order.iter().enumerate() {
            let opened = match method {
                Ok(method) => method.decrypt(&self.site, &metadata, &ciphertext).await,
                Err(error) => Err(error.clone()),
            };
            match opened {
                Ok(Some((clear, key))) => {
                    return Ok(Some(OpenState::new(clear, key.with_fallback(index > 0))));
                }
                Ok(None) => {}
                Err(error) => failures.push(error),
            }
        }
        // A service's refusal says more than a key that is simply another one.
        let mut kinds = failures.iter().map(Error::kind);
        let kind = kinds.find(|kind| *kind != ErrorKind::InvalidState);
        let reasons = Vec::from_iter(failures.iter().map(Error::to_string)).join("; then ");
        let mut message = format!("cannot decrypt it: {reasons}");
        if kind.is_none() && !methods.origins.is_empty() {
            message += &format!(" ({})", methods.origins.join(", "));
        }
        match failures.is_empty() {
            true => Ok(None),
            false => Err(Error::new(kind.unwrap_or(ErrorKind::InvalidState), message)),
        }
    }

    async fn new_key(&self) -> Result<Option<StateKey>> {
        match self.methods().await?.and_then(|methods| methods.in_order.first()) {
            Some(method) => method.as_ref().map_err(Error::clone)?.new_key(&self.site).await,
            None => Ok(None),
        }
    }

    /// Whoever can write to the backend could otherwise replace the state without a key.
    async fn check_clear(&self) -> Result<()> {
        let Some(Methods { place, in_order, .. }) = self.methods().await? else { return Ok(()) };
        if in_order.iter().flatten().any(Method::is_unencrypted) {
            return Ok(());
        }
        let message = format!(
            "the state is not encrypted, and {place} has no `unencrypted` method, so OpenTofu \
             refuses it too; if you trust the state, add that method as a fallback"
        );
        Err(Error::new(ErrorKind::InvalidState, message))
    }
}

impl fmt::Debug for Configured {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.site.fmt(formatter)
    }
}

/// Puts the block that `title` names before an error.
fn within(title: &str) -> impl Fn(Error) -> Error {
    move |cause| Error::new(cause.kind(), title).with_source(cause)
}
