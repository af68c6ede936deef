//! The commands of one client on one module and one state.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use infrastate_cty::{Type, Value};
use infrastate_model::tofu::Plan;
use infrastate_model::{StateFormat, StateSummary};
use infrastate_storage::{Document, StateStorageExt};
use tokio::time::{Instant, sleep};

use super::job::Job;
use super::message::Message;
use super::saved_plan::{Header, SavedPlan};
use super::scratch::{Scratch, create_private, state_name, try_lock};
use super::session::{PLAN, Session, Step};
use super::sources::{LOCAL_STATE, LOCK_FILE, Sources, has_configuration};
use super::{blocking, cannot, outputs_of};
use crate::error::no_such;
use crate::{Error, ErrorKind, Outputs, Result};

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

/// An initialized private copy of a module. Dropping it removes the copy, once no client runs there.
///
/// A command fails with [`ErrorKind::Cancelled`] or [`ErrorKind::TimedOut`] if it was stopped,
/// [`ErrorKind::Locked`] or [`ErrorKind::Storage`] if the storage refused, and otherwise
/// [`ErrorKind::Failed`] with the client's diagnostics. When it returns, its lock is released.
pub struct Driver {
    session: Arc<Session>,
    /// The client's name and version.
    client: String,
    var_file: OsString,
    /// For the variables that a plan does not keep.
    ephemeral_file: Option<OsString>,
}

impl Driver {
    /// Copies the module, runs `init`, and checks that the copy uses the job's state.
    pub async fn init(job: Job) -> Result<Self> {
        let start = Instant::now();
        let state = job.storage.get(&job.key).await?;
        let mut driver = blocking(move || Self::prepare(job, state.as_ref(), start)).await?;

        if let Err(error) = driver.run_init().await {
            driver.close().await;
            return Err(error);
        }
        Ok(driver)
    }

    async fn run_init(&mut self) -> Result<()> {
        let mut step = Step::new("init").with(["-input=false"]).with([&self.var_file]);
        step.turn = self.wait_for_cache().await?;
        self.client = self.session.run(step).await?.client;

        let record = self.session.scratch.path("data").join(LOCAL_STATE);
        let record = blocking(move || Ok(fs::read(record).unwrap_or_default())).await?;
        let record: serde_json::Value = serde_json::from_slice(&record).unwrap_or_default();
        let backend = &record["backend"];
        if backend["type"] == "http" && backend["config"]["address"].is_null() {
            return Ok(());
        }
        Err(Error::failed(format!(
            "the backend override did not take effect in {}: its state would go to the {} backend",
            self.session.job.module.display(),
            backend["type"].as_str().unwrap_or("local"),
        )))
    }

    fn prepare(job: Job, state: Option<&Document>, start: Instant) -> Result<Self> {
        let program = job.client.find_program()?;
        has_configuration(&job.module)?;
        let sources = job.sources()?;
        hide_secrets(&job, &sources, state);
        warn_of_undeclared(&job, &sources);
        if state.is_none() {
            warn_of_other_state(&job, &sources);
        }

        let scratch = Scratch::create(job.client.directory.as_deref(), &job.key, &sources)?;
        let lock_file = scratch.module().join(LOCK_FILE);
        if let Some(text) = &job.lock_file {
            fs::write(&lock_file, text).map_err(cannot("write", &lock_file))?;
        }
        let write = |name, variables: Vec<(&String, &Value)>| {
            let variables =
                variables.into_iter().map(|(name, value)| (name.as_str(), value.clone()));
            let json = Value::object(variables).to_json()?;
            Result::<_>::Ok(flag("-var-file=", &scratch.write(name, json.as_bytes())?))
        };
        let declared = |name| sources.outline.variables.get(name).copied().unwrap_or_default();
        let given = (job.variables.iter())
            .filter(|(name, _)| !(job.absent.contains(name) && declared(*name).has_default));
        let var_file = write("variables.json", given.clone().collect())?;
        let ephemeral: Vec<_> = given.filter(|(name, _)| declared(*name).is_ephemeral).collect();
        let ephemeral_file =
            (!ephemeral.is_empty()).then(|| write("ephemeral.json", ephemeral)).transpose()?;

        let mut environment = job.client.environment();
        let provider_cache = match environment.get(OsStr::new("TF_PLUGIN_CACHE_DIR")) {
            Some(own) if !own.is_empty() => std::path::absolute(own)?,
            _ => scratch.home().join("providers"),
        };
        create_private(&provider_cache)?;
        let mut set = |name: &str, value: &OsStr| environment.insert(name.into(), value.into());
        set("TF_PLUGIN_CACHE_DIR", provider_cache.as_os_str());
        set("TF_DATA_DIR", scratch.path("data").as_os_str());
        for (name, value) in [
            ("TF_IN_AUTOMATION", "1"),
            ("TF_INPUT", "0"),
            ("CHECKPOINT_DISABLE", "1"),
            ("GIT_TERMINAL_PROMPT", "0"),
        ] {
            set(name, value.as_ref());
        }
        // Without this the cache serves only providers whose checksums a lock file has.
        if !lock_file.exists() {
            set("TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE", "1".as_ref());
        }
        if let Some(config) = environment.get_mut(OsStr::new("TF_CLI_CONFIG_FILE")) {
            *config = std::path::absolute(&config).map_or_else(|_| config.clone(), Into::into);
        }

        let scratch = Arc::new(scratch);
        let session = Session { job, scratch, program, provider_cache, environment, start };
        Ok(Self { session: Arc::new(session), client: String::new(), var_file, ephemeral_file })
    }

    /// tofu locks the provider cache itself. Terraform does not, so its inits take turns.
    async fn wait_for_cache(&self) -> Result<Option<File>> {
        if self.session.program.file_stem() == Some(OsStr::new("tofu")) {
            return Ok(None);
        }
        loop {
            let path = self.session.provider_cache.join(".infrastate.lock");
            if let Some(turn) = blocking(move || try_lock(&path)).await? {
                return Ok(Some(turn));
            }
            self.session.check_time()?;
            sleep(Duration::from_millis(20)).await;
        }
    }

    /// Makes a plan, and changes nothing.
    pub async fn plan(&mut self, mode: Mode) -> Result<SavedPlan> {
        let path = self.session.scratch.path(PLAN);
        let earlier = path.clone();
        blocking(move || Ok(fs::remove_file(earlier).ok())).await?;
        let step = Step::new("plan").with(["-input=false", "-detailed-exitcode"]).with(mode.flag());
        let finished = self.session.run(step.with([&self.var_file, &flag("-out=", &path)])).await?;

        let lock_file = self.session.scratch.module().join(LOCK_FILE);
        let mut header = Header {
            client: self.client.clone(),
            state: state_name(&self.session.job.key),
            state_version: finished.state_version,
            has_changes: finished.has_changes,
            lock_file: None,
        };
        blocking(move || {
            header.lock_file = fs::read_to_string(lock_file).ok();
            Ok(SavedPlan { header, file: fs::read(&path).map_err(cannot("read", &path))?.into() })
        })
        .await
    }

    /// What `plan` holds. Values have the marks that the client gave them, and no others.
    pub async fn show(&mut self, plan: &SavedPlan) -> Result<Plan> {
        let step = Step::new("show").with(self.early_variables()).with([self.put(plan).await?]);
        let document = self.session.run(step).await?.document;
        blocking(move || Ok(Plan::from_bytes(&document)?)).await
    }

    /// Applies exactly `plan`. If another driver made it, this one needs
    /// [its providers](Job::with_providers_of) and its ephemeral variables.
    ///
    /// Fails with [`ErrorKind::StalePlan`] if it was made by another client, for another state, or
    /// before the state's last write.
    pub async fn apply_saved(&mut self, plan: &SavedPlan) -> Result<()> {
        let Job { storage, key, .. } = &self.session.job;
        let stale = |why| Err(Error::new(ErrorKind::StalePlan, format!("{key}: the plan {why}")));
        if plan.header.state != state_name(key) {
            return stale("was made for another state");
        }
        if storage.get(key).await?.as_ref().map(Document::version) != plan.state_version() {
            return stale("is stale, since the state has changed");
        }
        self.check_nothing_unsaved().await?;
        let step = Step::new("apply").with(["-input=false"]).with(&self.ephemeral_file);
        self.session.run(step.with([self.put(plan).await?])).await.map(drop)
    }

    /// Plans and applies in one process, under one lock.
    pub async fn apply(&mut self, mode: Mode) -> Result<()> {
        self.check_nothing_unsaved().await?;
        let step = Step::new("apply").with(["-input=false", "-auto-approve"]).with(mode.flag());
        self.session.run(step.with([&self.var_file])).await.map(drop)
    }

    /// The stored state's outputs, the sensitive ones marked. Only an encrypted state takes a process.
    pub async fn outputs(&mut self) -> Result<Outputs> {
        let Job { storage, key, .. } = &self.session.job;
        let Some(state) = storage.get(key).await? else { return Ok(Outputs::new()) };
        if state.revision().format() != Some(StateFormat::Encrypted) {
            return blocking(move || outputs_of(&state)).await;
        }
        let step = Step::new("output").with(self.early_variables());
        let printed = Value::from_json(self.session.run(step).await?.document)?;
        let outputs = printed.entries().map(|(name, output)| {
            let part = |name| output.get(name).cloned().unwrap_or_else(Value::null);
            let ty: Type = infrastate_cty::internal::type_from_value(&part("type"))?;
            let value = part("value").sensitive_if(part("sensitive").as_bool() != Some(false));
            let typed = infrastate_cty::internal::value_with_type(&value, &ty)?;
            Ok((name.to_owned(), typed.sensitive_if(value.is_sensitive())))
        });
        outputs.collect()
    }

    /// Drops it on a thread that may block.
    pub async fn close(self) {
        tokio::task::spawn_blocking(move || drop(self)).await.ok();
    }

    /// tofu evaluates its encryption settings and module sources for every command.
    fn early_variables(&self) -> Option<&OsString> {
        self.client.starts_with("OpenTofu").then_some(&self.var_file)
    }

    async fn put(&self, plan: &SavedPlan) -> Result<PathBuf> {
        if plan.header.client != self.client {
            let message = format!("{} cannot read a plan of {}", self.client, plan.header.client);
            return Err(Error::new(ErrorKind::StalePlan, message));
        }
        let (scratch, file) = (self.session.scratch.clone(), plan.file.clone());
        blocking(move || scratch.write(PLAN, &file)).await
    }

    async fn check_nothing_unsaved(&self) -> Result<()> {
        let Job { client, storage, key, .. } = &self.session.job;
        super::unsaved::check(client, storage, key).await
    }
}

fn hide_secrets(job: &Job, sources: &Sources, state: Option<&Document>) {
    job.client.add_secrets(&job.secrets);
    if let Some(summary) = state.and_then(|state| StateSummary::from_bytes(state.bytes()).ok()) {
        job.secrets.add_value(&summary.outputs().to_value());
    }
    for (name, value) in &job.variables {
        let declared = sources.outline.variables.get(name);
        let is_declared_secret = declared.map(|it| it.is_sensitive || it.is_ephemeral);
        job.secrets.add_value(&value.clone().sensitive_if(is_declared_secret == Some(true)));
        if value.contains_sensitive() && is_declared_secret == Some(false) {
            (job.listener)(Message::warning(format!(
                "the variable {name:?} gets a secret; declare it sensitive, so that values made \
                 from it are hidden too"
            )));
        }
    }
}

/// A misspelt name would leave the real variable at its default.
fn warn_of_undeclared(job: &Job, sources: &Sources) {
    let declared = &sources.outline.variables;
    for name in job.variables.keys().filter(|name| !declared.contains_key(*name)) {
        let absence = no_such("variable", name, declared.keys().map(String::as_str));
        (job.listener)(Message::warning(format!("a value is not used: in the module {absence}")));
    }
}

/// A first run of a module that was in use before would make all its resources again.
fn warn_of_other_state(job: &Job, sources: &Sources) {
    let has_local_state = sources.root.join(LOCAL_STATE).metadata().is_ok_and(|it| it.len() > 0);
    let other = match &sources.outline.backend {
        _ if has_local_state => LOCAL_STATE.to_owned(),
        Some(backend) => format!("{backend} backend"),
        None => return,
    };
    (job.listener)(Message::warning(format!(
        "the module's {other} is not used, and {} is empty; `infrastate push` brings a state over",
        job.key
    )));
}

fn flag(name: &str, path: &Path) -> OsString {
    [name.as_ref(), path.as_os_str()].into_iter().collect()
}

impl fmt::Debug for Driver {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Driver").field("job", &self.session.job).finish_non_exhaustive()
    }
}
