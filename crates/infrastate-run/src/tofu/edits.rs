//! What the client has to do with an edit of a module's state: judging it, and noticing it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use infrastate_model::StateQuery;
use infrastate_model::tofu::{Action, Plan};
use infrastate_storage::edit::{Proposed, Review};
use infrastate_storage::{self as storage, Engine, Key, MemoryStore, StateStorage, WriteOptions};

use super::driver::{Driver, Mode};
use super::home::home;
use super::job::{DEFAULT_WORKSPACE, Job};
use super::place::Keeper;
use super::sources::{LOCK_FILE, has_configuration};
use super::{Client, blocking, variables};
use crate::program::files::{cannot, read, remove, write_private};
use crate::{Cancellation, Error, Result};

/// A longer list would bury the first line of the refusal.
const MOST_LISTED: usize = 20;

/// A [`Review`] that refuses an edit unless `plan` finds nothing to do on each new state.
///
/// The client runs in each module's directory, on a private copy of the state. A module that reads
/// another state through `terraform_remote_state` sees that one as it was before the edit.
///
/// ```no_run
/// use infrastate_run::tofu::{Client, Configuration, Verifier};
/// use infrastate_storage::edit::EditOptions;
///
/// let verifier = Verifier::new(Client::from_env())
///     .with_configuration("app", Configuration::new("infra/app"))
///     .with_configuration("data", Configuration::new("infra/data").with_var_file("prod.tfvars"));
/// let options = EditOptions::new().with_review(verifier);
/// ```
#[derive(Clone, Debug)]
pub struct Verifier {
    client: Client,
    configurations: BTreeMap<String, Configuration>,
    allows_output_changes: bool,
    cancellation: Cancellation,
}

/// A root module, and how to plan it.
#[derive(Clone, Debug)]
pub struct Configuration {
    directory: PathBuf,
    workspace: String,
    var_files: Vec<PathBuf>,
}

impl Configuration {
    /// The module in `directory`, in the default workspace.
    pub fn new(directory: impl Into<PathBuf>) -> Self {
        let workspace = DEFAULT_WORKSPACE.to_owned();
        Self { directory: directory.into(), workspace, var_files: Vec::new() }
    }

    /// Sets what `terraform.workspace` is.
    #[must_use]
    pub fn with_workspace(self, workspace: impl Into<String>) -> Self {
        Self { workspace: workspace.into(), ..self }
    }

    /// Adds a file of variables. A relative path starts from the working directory.
    #[must_use]
    pub fn with_var_file(mut self, file: impl Into<PathBuf>) -> Self {
        self.var_files.push(file.into());
        self
    }
}

impl Verifier {
    /// A verifier that has no configuration yet, and so refuses every edit.
    pub fn new(client: Client) -> Self {
        let (configurations, cancellation) = (BTreeMap::new(), Cancellation::new());
        Self { client, configurations, allows_output_changes: false, cancellation }
    }

    /// Gives the configuration of the state that the edit calls `state`. Every state needs one.
    #[must_use]
    pub fn with_configuration(mut self, state: impl Into<String>, module: Configuration) -> Self {
        self.configurations.insert(state.into(), module);
        self
    }

    /// Accepts a plan that changes only outputs, as when an output follows its resources.
    #[must_use]
    pub fn with_allow_output_changes(self, allows_output_changes: bool) -> Self {
        Self { allows_output_changes, ..self }
    }

    /// Sets what stops the client. The edit is then refused.
    #[must_use]
    pub fn with_cancellation(self, cancellation: Cancellation) -> Self {
        Self { cancellation, ..self }
    }

    /// What the plan on `state` would do.
    async fn changes(&self, state: &Proposed) -> Result<Vec<String>> {
        let Some(module) = self.configurations.get(state.name()) else {
            return Err(Error::failed("it has no directory to run the plan in"));
        };
        let storage = Arc::new(Engine::new(MemoryStore::new()));
        let key = Key::state(StateQuery::new("verified", module_name(&module.directory)?)?);
        if let Some(bytes) = state.bytes() {
            storage.write(&key, bytes.clone(), WriteOptions::new()).await?;
        }
        let client = self.client.clone().with_env("TF_WORKSPACE", &module.workspace);
        let job = Job::new(client, &module.directory, storage, key);
        let job = job.with_cancellation(self.cancellation.clone());
        let mut driver = Driver::open(Job { workspace: module.workspace.clone(), ..job }).await?;

        // `init` adds to the lock file what the new state needs, and the edit may yet be refused.
        let lock_file = module.directory.join(LOCK_FILE);
        let path = lock_file.clone();
        let pins = blocking(move || read(&path)).await?;
        let planned = plan(&mut driver, module).await;
        driver.close().await;
        blocking(move || match pins {
            _ if read(&lock_file)? == pins => Ok(()),
            Some(pins) => fs::write(&lock_file, pins).map_err(cannot("restore", &lock_file)),
            None => remove(&lock_file),
        })
        .await?;
        Ok(planned?.map(|plan| self.describe(&plan)).unwrap_or_default())
    }

    fn describe(&self, plan: &Plan) -> Vec<String> {
        let resources = plan.resource_changes().iter().filter_map(|each| {
            let what = match each.change().action() {
                Action::NoOp if each.change().is_import() => "import".to_owned(),
                Action::NoOp => each.previous_address().map(|old| format!("move {old} to"))?,
                _ => each.change().actions().join(" and "),
            };
            Some(format!("{what} {}", each.address()))
        });
        let outputs = (plan.output_changes())
            .filter(|(_, change)| change.action() != Action::NoOp && !self.allows_output_changes)
            .map(|(name, change)| format!("{} the output {name}", change.actions().join(" and ")));
        resources.chain(outputs).collect()
    }
}

/// The plan, unless it is empty.
async fn plan(driver: &mut Driver, module: &Configuration) -> Result<Option<Plan>> {
    for file in &module.var_files {
        driver.var_files.push(std::path::absolute(file).map_err(cannot("find", file))?);
    }
    driver.shares_modules = true;
    variables::hide_other_values(driver);
    driver.prepare(Keeper::Store).await?;
    let saved = driver.plan(Mode::Normal).await?;
    if saved.has_changes() { driver.show(&saved).await.map(Some) } else { Ok(None) }
}

#[async_trait]
impl Review for Verifier {
    async fn review(&self, states: &[Proposed]) -> storage::Result<()> {
        let mut faults = Vec::new();
        for state in states {
            let mut changes = self.changes(state).await.map_err(|error| {
                let message =
                    format!("nothing was written, since {} cannot be verified", state.name());
                storage::Error::new(storage::ErrorKind::Other, message).with_source(error)
            })?;
            if changes.len() > MOST_LISTED {
                changes.splice(MOST_LISTED.., [format!("{} more", changes.len() - MOST_LISTED)]);
            }
            if !changes.is_empty() {
                faults.push(format!("the plan of {} would {}", state.name(), changes.join(", ")));
            }
        }
        if faults.is_empty() {
            return Ok(());
        }
        let message = format!("nothing was written, since {}", faults.join("; "));
        Err(storage::Error::new(storage::ErrorKind::Conflict, message))
    }
}

impl Client {
    /// Notes that the state which the module in `directory` keeps is about to be edited, so that an
    /// update of [only what changed](crate::OperationOptions::with_changed_only) plans it again.
    ///
    /// The note is in the client's own directory. A state in the operation's storage needs none, and
    /// neither does a directory with no configuration.
    pub async fn note_edit(&self, directory: impl Into<PathBuf>) -> Result<()> {
        let (own, directory) = (self.directory.clone(), directory.into());
        blocking(move || {
            if has_configuration(&directory).is_err() {
                return Ok(());
            }
            let note = note(&home(own.as_deref())?, &directory)?;
            write_private(&note, uuid::Uuid::new_v4().as_bytes()).map(drop)
        })
        .await
    }

    /// What differs after each [noted](Self::note_edit) edit of the state of `module`.
    pub(super) fn last_edit(&self, module: &Path) -> Result<Option<Vec<u8>>> {
        let home = self.directory.clone().map_or_else(|| home(None), Ok)?;
        read(&note(&home, module)?)
    }
}

fn note(home: &Path, module: &Path) -> Result<PathBuf> {
    Ok(home.join("edited").join(module_name(module)?))
}

/// A file name that stands for `module`, however its path is spelled.
fn module_name(module: &Path) -> Result<String> {
    let path = module.canonicalize().map_err(cannot("find", module))?;
    Ok(blake3::hash(path.as_os_str().as_encoded_bytes()).to_hex()[..16].to_owned())
}
