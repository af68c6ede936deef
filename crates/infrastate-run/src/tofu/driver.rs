//! Running tofu on one module and one state, with no project around it.
//!
//! Describe the module and the state in a [`Job`], and start a [`Driver`] on it. A [`SavedPlan`] can
//! be stored, shown to a person, and applied later by another driver.
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use infrastate_run::tofu::Client;
//! use infrastate_run::tofu::driver::{Driver, Job, Mode};
//! use infrastate_storage::{Key, StateStorage};
//!
//! # async fn deploy(storage: Arc<dyn StateStorage>, key: Key) -> infrastate_run::Result<()> {
//! let mut driver = Driver::init(Job::new(Client::from_env(), "./network", storage, key)).await?;
//! let plan = driver.plan(Mode::Normal).await?;
//! if plan.has_changes() {
//!     driver.apply_saved(&plan).await?;
//! }
//! println!("{:?}", driver.outputs().await?);
//! driver.close().await;
//! # Ok(()) }
//! ```

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use infrastate_cty::Value;
use infrastate_model::tofu::Plan;
use infrastate_storage::Bytes;
use tokio::time::Instant;

use super::checkout::{Access, state_file};
use super::home::RunDirectory;
use super::job::{DEFAULT_WORKSPACE, Module};
use super::place::Keeper;
use super::saved_plan::{FORMAT, Header};
use super::session::{Finished, Session};
use super::settings::BackendConfig;
use super::sources::{LOCK_FILE, Sources, has_configuration};
use super::step::{Step, Turn, joined};
use super::version::Release;
use super::{blocking, unsaved};
use crate::program::files::{cannot, create_private, read, write_private};
use crate::program::process::Output;
use crate::{Change, Error, ErrorKind, Result};

pub use super::job::Job;
pub use super::message::{Diagnostic, Message, MessageKind};
pub use super::saved_plan::SavedPlan;

const EVENT_FLAGS: [&str; 3] = ["-json", "-no-color", "-input=false"];

/// What a plan aims at.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Mode {
    /// What the configuration says.
    Normal,
    /// No resources.
    Destroy,
    /// A state that matches the resources as they are.
    RefreshOnly,
}

impl Mode {
    fn flag(self) -> Option<&'static str> {
        match self {
            Self::Normal => None,
            Self::Destroy => Some("-destroy"),
            Self::RefreshOnly => Some("-refresh-only"),
        }
    }
}

/// A client at work on a module.
///
/// A command fails with [`ErrorKind::Cancelled`] or [`ErrorKind::TimedOut`] if it was stopped,
/// [`ErrorKind::Locked`] or [`ErrorKind::Storage`] if the storage refused, and otherwise
/// [`ErrorKind::Failed`] with the client's diagnostics. When it returns, its lock is released, unless
/// its state could not be stored.
pub struct Driver {
    pub(super) session: Arc<Session>,
    pub(super) sources: Arc<Sources>,
    pub(super) release: Release,
    pub(super) keeper: Keeper,
    /// The last [`prepare`](Self::prepare): its keeper, and whether it forced an override.
    pub(super) prepared_for: Option<(Keeper, bool)>,
    /// Whether `init` was left out, since an earlier run's still holds.
    pub(super) has_skipped_init: bool,
    /// Whether to override the backend even if the module declares none.
    pub(super) forces_override: bool,
    /// Whether fetched modules go where the plain client puts them.
    pub(super) shares_modules: bool,
    pub(super) backend_config: Vec<BackendConfig>,
    pub(super) var_files: Vec<PathBuf>,
    variables: Bytes,
}

impl Driver {
    /// Gets ready to run commands on the state that the job's storage has.
    pub async fn init(job: Job) -> Result<Self> {
        let mut driver = Self::open(job).await?;
        match driver.prepare(Keeper::Store).await {
            Ok(()) => Ok(driver),
            Err(error) => {
                driver.close().await;
                Err(error)
            }
        }
    }

    /// Reads the module, and stores what a killed run left. [`prepare`](Self::prepare) comes next.
    pub(super) async fn open(job: Job) -> Result<Self> {
        let start = Instant::now();
        let (session, sources) = blocking(move || open_session(job, start)).await?;
        let (session, sources) = (Arc::new(session), Arc::new(sources));
        unsaved::recover(session.directory.home(), &session.job).await?;

        let ask = async {
            let step = Step::new("version", Output::Document).with_turn(Turn::Free);
            Ok(Release::parse(&String::from_utf8_lossy(&session.run(step).await?.document)))
        };
        let release = session.job.client.release(&session.program, ask).await?;
        if let Some(file) = sources.opentofu_only.as_ref().filter(|_| !release.is_opentofu()) {
            return Err(Error::failed(format_args!(
                "{} would ignore {}, and destroy what that file declares; run this unit with OpenTofu",
                session.program.display(),
                file.display(),
            )));
        }
        Ok(Self {
            session,
            sources,
            release,
            keeper: Keeper::Store,
            prepared_for: None,
            has_skipped_init: false,
            forces_override: false,
            shares_modules: false,
            backend_config: Vec::new(),
            var_files: Vec::new(),
            variables: Bytes::from_static(b"{}"),
        })
    }

    /// A driver on the same job and values, with working files of its own.
    pub(super) async fn another(&self) -> Result<Self> {
        let mut other = Self::open(self.job().clone()).await?;
        other.backend_config.clone_from(&self.backend_config);
        other.var_files.clone_from(&self.var_files);
        other.variables = self.variables.clone();
        Ok(other)
    }

    pub(super) fn job(&self) -> &Job {
        &self.session.job
    }

    /// Sets the module's variables. Their secrets are scrubbed from messages and errors.
    pub fn set_variables(&mut self, variables: BTreeMap<String, Value>) -> Result<()> {
        for (name, value) in &variables {
            let declared = self.sources.outline.variables.get(name);
            let is_secret = declared.is_some_and(|it| it.is_sensitive || it.is_ephemeral);
            self.job().secrets.add_value(&value.clone().sensitive_if(is_secret));
        }
        self.variables = Value::object(variables).to_json()?.into();
        Ok(())
    }

    /// Makes a plan, and changes nothing.
    pub async fn plan(&mut self, mode: Mode) -> Result<SavedPlan> {
        Ok(self.plan_and_list(mode).await?.0)
    }

    /// Also returns the changes that the client announced, if they were all understood.
    pub(super) async fn plan_and_list(
        &mut self,
        mode: Mode,
    ) -> Result<(SavedPlan, Option<Vec<Change>>)> {
        let Job { storage, key, .. } = self.job();
        if self.keeper == Keeper::Store
            && let Some(holder) = storage.holder(key).await?
        {
            return Err(infrastate_storage::Error::locked(key, holder).into());
        }
        let path = self.work("plan");
        let finished = self.run_or_init(|driver| {
            let step = Step::new("plan", Output::Events).with(EVENT_FLAGS).with(mode.flag());
            let mut step = step.with(["-detailed-exitcode".into(), joined("-out=", &path)]);
            step.product = Some(path.clone());
            driver.on_backend(driver.with_state(driver.with_variables(step), Access::Read))
        });
        let Finished {
            code,
            document,
            state_version,
            state_checksum,
            planned,
            planned_outputs,
            ..
        } = finished.await?;

        let lock_file = self.session.module.join(LOCK_FILE);
        let lock_file = blocking(move || read(&lock_file)).await?;
        let header = Header {
            format: FORMAT,
            client: self.release.to_string(),
            state_version,
            state_checksum,
            has_changes: code == Some(2),
            lock_file: lock_file.and_then(|bytes| String::from_utf8(bytes).ok()),
        };
        let listed = planned.map(|all| if all.is_empty() { planned_outputs } else { all });
        Ok((SavedPlan { header, file: document.into() }, listed))
    }

    /// What `plan` holds. Values have the marks that the client gave them, and no others.
    pub async fn show(&mut self, plan: &SavedPlan) -> Result<Plan> {
        let step = Step::new("show", Output::Document).with(["-json", "-no-color"]);
        let step = self.with_plan(self.on_backend(self.with_early_variables(step)), plan)?;
        let document = self.session.run(step).await?.document;
        blocking(move || Ok(Plan::from_bytes(&document)?)).await
    }

    /// Applies exactly `plan`. If another driver made it, this one needs
    /// [its providers](Job::with_providers_of) and its variables.
    ///
    /// Fails with [`ErrorKind::StalePlan`] if it was made by another client or on another state.
    pub async fn apply_saved(&mut self, plan: &SavedPlan) -> Result<()> {
        let access = Access::WriteOver(plan.header.state_checksum.clone());
        let step = Step::new("apply", Output::Events).with(EVENT_FLAGS).with_turn(Turn::Free);
        let mut step = self.with_state(step, access);
        // A plan keeps no ephemeral variable, and OpenTofu needs its key before it can read one.
        let has_ephemeral = self.sources.outline.variables.values().any(|it| it.is_ephemeral);
        if self.release.takes_variables_with_plan() && (has_ephemeral || self.release.is_opentofu())
        {
            step = self.with_variables(step);
        }
        self.session.run(self.with_plan(step, plan)?).await.map(drop)
    }

    /// Drops it on a thread that may block.
    pub async fn close(self) {
        tokio::task::spawn_blocking(move || drop(self)).await.ok();
    }

    /// A state can need a provider that the configuration no longer names, which only `init` finds.
    async fn run_or_init(&mut self, step: impl Fn(&Self) -> Step) -> Result<Finished> {
        match self.session.run(step(self)).await {
            Err(error) if self.has_skipped_init && asks_for_init(&error) => {
                self.run_init().await?;
                self.session.run(step(self)).await
            }
            finished => finished,
        }
    }

    /// Runs a command whose output is a document about the state.
    pub(super) async fn ask(&mut self, step: impl Fn(&Self) -> Step) -> Result<Vec<u8>> {
        let whole = |driver: &Self| driver.on_backend(driver.with_early_variables(step(driver)));
        Ok(self.run_or_init(whole).await?.document)
    }

    pub(super) fn work(&self, name: &str) -> PathBuf {
        self.session.directory.work().join(name)
    }

    /// The unit's own values come last, so they win.
    pub(super) fn with_variables(&self, step: Step) -> Step {
        let step = step.with(self.var_files.iter().map(|file| joined("-var-file=", file)));
        step.with_file("-var-file=", self.work("variables.json"), self.variables.clone())
    }

    pub(super) fn with_early_variables(&self, step: Step) -> Step {
        if self.release.needs_variables_early(&step.name) {
            self.with_variables(step)
        } else {
            step
        }
    }

    /// Lends the command the store's state, if that is where the state is.
    pub(super) fn with_state(&self, mut step: Step, access: Access) -> Step {
        if self.keeper == Keeper::Module {
            return step;
        }
        step.state = Some(access);
        step.with([joined("-state=", &self.lent_state())])
    }

    fn lent_state(&self) -> PathBuf {
        state_file(&self.session.directory.state(), &self.job().workspace)
    }

    /// The flag `-state` has no effect on a remote backend, so a module's own is overridden.
    pub(super) fn on_backend(&self, mut step: Step) -> Step {
        if self.overrides_backend() {
            let lent = self.session.directory.state();
            let local = serde_json::json!({
                "path": state_file(&lent, DEFAULT_WORKSPACE).to_string_lossy(),
                "workspace_dir": lent.to_string_lossy(),
            });
            let note = "infrastate removes this file when its command ends. Delete it if it stays.";
            let file = serde_json::json!({"//": note, "terraform": {"backend": {"local": local}}});
            step.backend_override = Some(file.to_string());
            step.turn = Turn::Alone;
            step.state.get_or_insert(Access::Read);
        }
        step
    }

    pub(super) fn overrides_backend(&self) -> bool {
        match self.keeper {
            Keeper::Store => self.sources.outline.backend().is_some() || self.forces_override,
            Keeper::Module => false,
        }
    }

    fn with_plan(&self, step: Step, plan: &SavedPlan) -> Result<Step> {
        let stale = |why: String| Err(Error::new(ErrorKind::StalePlan, why));
        if !plan.is_applicable() {
            return stale("the plan was made by another release of infrastate".to_owned());
        }
        if plan.header.client != self.release.to_string() {
            return stale(format!("{} cannot read a plan of {}", self.release, plan.header.client));
        }
        Ok(step.with_file("", self.work("plan"), plan.file.clone()))
    }
}

fn asks_for_init(error: &Error) -> bool {
    let text = error.to_string();
    error.kind() == ErrorKind::Failed
        && ["tofu init", "terraform init", "not installed"].iter().any(|it| text.contains(it))
}

fn open_session(job: Job, start: Instant) -> Result<(Session, Sources)> {
    let program = job.client.find_program()?;
    let mut environment = job.client.variables();
    environment.check()?;
    environment.add_secrets(&job.secrets);

    let chosen = job.client.directory.as_deref();
    let directory = RunDirectory::claim(chosen, &job.key, !job.is_generated())?;
    let (module, shown_module) = match &job.module {
        Module::Directory(module) => {
            (std::path::absolute(module).map_err(cannot("find", module))?, module.clone())
        }
        Module::Generated(configuration) => {
            let module = directory.generated_module();
            write_private(&module.join("main.tf.json"), configuration.as_bytes())?;
            if let Some(text) = &job.lock_file {
                write_private(&module.join(LOCK_FILE), text.as_bytes())?;
            }
            (module, PathBuf::new())
        }
    };
    has_configuration(&module)?;
    let sources = Sources::find(&module, &[])?;
    let turns = match job.is_generated() {
        true => directory.path().join("module.lock"),
        false => {
            let name = blake3::hash(sources.root.as_os_str().as_encoded_bytes()).to_hex();
            directory.home().join("modules").join(format!("{}.lock", &name[..16]))
        }
    };
    turns.parent().map_or(Ok(()), create_private)?;

    // A relative path in the environment was meant from where the user is.
    for name in ["TF_CLI_CONFIG_FILE", "TF_PLUGIN_CACHE_DIR"] {
        if let Some(path) = environment.get(name) {
            environment.set(name, std::path::absolute(path)?);
        }
    }
    let provider_cache = match environment.get("TF_PLUGIN_CACHE_DIR") {
        Some(own) => own.into(),
        None => directory.home().join("providers"),
    };
    create_private(&provider_cache)?;
    let here = environment.get("PWD").map(Path::new);
    environment.set("PWD", as_the_shell_names(&module, &sources.root, here));
    environment.set("TF_DATA_DIR", directory.data());
    environment.set("CHECKPOINT_DISABLE", "1");
    if job.workspace != DEFAULT_WORKSPACE {
        environment.set("TF_WORKSPACE", &job.workspace);
    }

    let directory = Arc::new(directory);
    let session = Session {
        job,
        directory,
        module,
        shown_module,
        turns,
        program,
        provider_cache,
        environment,
        start,
    };
    Ok((session, sources))
}

/// What `$PWD` would be after a `cd` to `module`. The clients take `abspath` and `path.cwd` from it,
/// so it matters when the checkout is reached through a link.
fn as_the_shell_names(written: &Path, real: &Path, here: Option<&Path>) -> PathBuf {
    let mut typed = PathBuf::new();
    for part in written.components() {
        match part {
            Component::ParentDir => drop(typed.pop()),
            part => typed.push(part),
        }
    }
    let module = if typed.canonicalize().is_ok_and(|it| it == real) { &typed } else { real };
    let named = here
        .into_iter()
        .flat_map(Path::ancestors)
        .find_map(|above| Some(above.join(module.strip_prefix(above.canonicalize().ok()?).ok()?)));
    named.as_deref().unwrap_or(module).components().collect()
}

impl fmt::Debug for Driver {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Driver").field("job", &self.session.job).finish_non_exhaustive()
    }
}
