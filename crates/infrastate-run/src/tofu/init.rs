//! Running `init`, and leaving it out when nothing that it reads has changed.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::backend::{self, user_data_directory};
use super::blocking;
use super::driver::Driver;
use super::job::DEFAULT_WORKSPACE;
use super::place::Keeper;
use super::session::Session;
use super::settings::BackendConfig;
use super::sources::{LOCAL_STATE, LOCK_FILE, is_configuration};
use super::step::{Step, Turn, joined};
use crate::program::files::{create_private, list, read, remove, write_private};
use crate::program::process::Output;
use crate::{Error, ErrorKind, Result};

/// In the data directory: a hash of what the last `init` read.
const STAMP: &str = "infrastate-init";
const MANIFEST: &str = "modules/modules.json";

impl Driver {
    /// Gets ready to run commands on the state that `keeper` has.
    pub(super) async fn prepare(&mut self, keeper: Keeper) -> Result<()> {
        let wanted = Some((keeper, self.forces_override));
        if std::mem::replace(&mut self.prepared_for, wanted) == wanted {
            return Ok(());
        }
        self.keeper = keeper;
        let (stamp, path) = (self.stamp().await?, self.data(STAMP));
        let is_current = blocking(move || read(&path)).await? == Some(stamp.into_bytes());
        if is_current {
            self.has_skipped_init = true;
            return Ok(());
        }
        self.run_init().await
    }

    /// Makes the next run start with `init`.
    pub(super) async fn forget_init(&self) -> Result<()> {
        let path = self.data(STAMP);
        blocking(move || remove(&path)).await
    }

    pub(super) async fn run_init(&mut self) -> Result<()> {
        self.has_skipped_init = false;
        self.forget_init().await?;
        self.get_modules().await?;
        self.reset_backend().await?;
        match self.session.run(self.init_step()).await {
            // Any later command makes the workspace.
            Err(error) if self.lacks_workspace(&error) => {
                self.reset_backend().await?;
                let mut step = self.init_step();
                step.environment.push(("TF_WORKSPACE", DEFAULT_WORKSPACE.into()));
                self.session.run(step).await?
            }
            finished => finished?,
        };
        if self.keeper == Keeper::Store {
            self.check_backend_is_local().await?;
        }
        let (stamp, path) = (self.stamp().await?, self.data(STAMP));
        blocking(move || write_private(&path, stamp.as_bytes()).map(drop)).await
    }

    fn data(&self, name: &str) -> PathBuf {
        self.session.directory.data().join(name)
    }

    fn init_step(&self) -> Step {
        let step = Step::new("init", Output::Events).with(["-no-color", "-input=false"]);
        let mut step =
            self.with_variables(step.with(self.release.has_json_init().then_some("-json")));
        for (nth, config) in self.backend_config().iter().enumerate() {
            const FLAG: &str = "-backend-config=";
            step = match config {
                BackendConfig::File(file) => step.with([joined(FLAG, file)]),
                BackendConfig::Values(values) => {
                    let json = values.to_json().unwrap_or_default().into();
                    step.with_file(FLAG, self.work(&format!("backend-{nth}.json")), json)
                }
            };
        }
        self.on_backend(self.with_cache(step).with_turn(Turn::Alone))
    }

    fn backend_config(&self) -> &[BackendConfig] {
        if self.keeper == Keeper::Module { &self.backend_config } else { &[] }
    }

    /// With no lock file a client fetches each provider anew, over the copy that others are running.
    fn with_cache(&self, mut step: Step) -> Step {
        let Session { environment, provider_cache, module, .. } = &*self.session;
        let has_lock_file = module.join(LOCK_FILE).exists();
        if self.job().is_generated() && !has_lock_file {
            // The lock file that this spoils is nobody's.
            step.environment.push(("TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE", "1".into()));
        }
        let is_cached = has_lock_file || self.job().is_generated();
        if is_cached {
            step.environment.push(("TF_PLUGIN_CACHE_DIR", provider_cache.into()));
        }
        let may_race = is_cached || environment.get("TF_PLUGIN_CACHE_DIR").is_some();
        if may_race && !self.release.locks_provider_cache() {
            step.cache_lock = Some(provider_cache.join(".infrastate.lock"));
        }
        step
    }

    /// A remote module's `path.module` is where it is installed, and resources keep that path. So such
    /// modules go where the plain client puts them, and our `init` finds them installed.
    async fn get_modules(&self) -> Result<()> {
        if !self.shares_modules() {
            return Ok(());
        }
        let mut step = Step::new("get", Output::Events).with(["-no-color"]).with_turn(Turn::Alone);
        let theirs = self.job().client.variables().get("TF_DATA_DIR").map(OsString::from);
        step.environment.push(("TF_DATA_DIR", theirs.unwrap_or_else(|| ".terraform".into())));
        self.session.run(self.with_early_variables(step)).await?;
        let (from, to) = (self.user_data(MANIFEST), self.data(MANIFEST));
        blocking(move || copy(&from, &to)).await
    }

    fn shares_modules(&self) -> bool {
        let sources = &self.sources;
        (self.keeper == Keeper::Module || self.shares_modules)
            && sources.has_remote_calls
            && !sources.is_computed
    }

    fn user_data(&self, name: &str) -> PathBuf {
        user_data_directory(&self.session.module, &self.job().client.variables()).join(name)
    }

    /// The settings that someone once gave to `init` in the module are part of what `apply` does there.
    fn users_backend(&self) -> Option<PathBuf> {
        let arguments = self.session.environment.text("TF_CLI_ARGS_init").unwrap_or_default();
        let is_configured = !self.backend_config.is_empty() || arguments.contains("backend-config");
        (self.keeper == Keeper::Module && !is_configured).then(|| self.user_data(LOCAL_STATE))
    }

    /// With no record of our last backend, `init` has no state to migrate.
    async fn reset_backend(&self) -> Result<()> {
        let (data, users) = (self.session.directory.data(), self.users_backend());
        let module = self.session.module.clone();
        let would_migrate = blocking(move || {
            create_private(&data)?;
            remove(&data.join("environment"))?;
            let record = data.join(LOCAL_STATE);
            users.map_or_else(|| remove(&record), |users| copy(&users, &record))?;
            let has_state = backend::has_local_state(&module, DEFAULT_WORKSPACE)
                || !backend::local_workspaces(&module).is_empty();
            Ok(has_state && !record.exists())
        });
        if would_migrate.await? && (self.overrides_backend() || !self.has_plain_file()) {
            self.record_backend().await?;
        }
        Ok(())
    }

    /// A first `init` wants to move the module's state files to its backend, and then empties them. So
    /// the backend is set up from a copy of the configuration, where there are none.
    async fn record_backend(&self) -> Result<()> {
        let (mut step, copy) = (self.init_step().with(["-get=false"]), self.work("configuration"));
        let (module, is_overridden) =
            (self.session.module.clone(), step.backend_override.is_some());
        let originals = blocking(move || {
            let is_read = |name: &str| {
                is_configuration(name) || name.contains(".tfvars") || name == LOCK_FILE
            };
            let files =
                list(&module)?.into_iter().filter(|(name, path)| is_read(name) && path.is_file());
            let files = files.filter(|_| !is_overridden);
            files
                .map(|(name, path)| Ok((name, read(&path)?.unwrap_or_default())))
                .collect::<Result<Vec<_>>>()
        });
        let own =
            step.backend_override.take().map(|text| ("main.tf.json".into(), text.into_bytes()));
        let files = originals.await?.into_iter().chain(own);
        step.files.extend(files.map(|(name, bytes)| (copy.join(name), bytes.into())));
        step.environment.push(("TF_WORKSPACE", DEFAULT_WORKSPACE.into()));
        (step.directory, step.output) = (Some(copy), Output::Document);
        // It may miss a module once it has done the backend. The real `init` reports what matters.
        match self.session.run(step).await {
            Err(error) if error.kind() != ErrorKind::Failed => Err(error),
            _ => Ok(()),
        }
    }

    fn lacks_workspace(&self, error: &Error) -> bool {
        let missing = format!("workspace {:?} does not exist", self.job().workspace);
        self.job().workspace != DEFAULT_WORKSPACE && error.to_string().contains(&missing)
    }

    async fn check_backend_is_local(&self) -> Result<()> {
        let data = self.session.directory.data();
        match blocking(move || backend::Recorded::read(&data)).await? {
            Some(backend) if backend.kind != "local" => Err(Error::failed(format!(
                "the backend override did not take effect in {}: its state would go to the {} backend",
                self.session.module.display(),
                backend.kind,
            ))),
            _ => Ok(()),
        }
    }

    /// If variables decide what `init` does, no two stamps are alike.
    async fn stamp(&self) -> Result<String> {
        if self.sources.is_computed {
            return Ok(uuid::Uuid::new_v4().to_string());
        }
        let session = Arc::clone(&self.session);
        let mut files = self.sources.configuration.clone();
        files.push(session.module.join(LOCK_FILE));
        files.extend(self.users_backend());
        files.extend(self.shares_modules().then(|| self.user_data(MANIFEST)));
        files.extend(session.environment.get("TF_CLI_CONFIG_FILE").map(PathBuf::from));
        let mut texts = vec![
            self.release.to_string(),
            format!("{:?} {} {}", self.keeper, self.overrides_backend(), session.job.workspace),
        ];
        let arguments = session.environment.text("TF_CLI_ARGS_init").unwrap_or_default();
        let named = arguments.split([' ', '=', '"', '\'']).map(|word| session.module.join(word));
        files.extend(named.filter(|path| path.is_file()));
        texts.push(arguments);
        for config in self.backend_config() {
            match config {
                BackendConfig::File(file) => files.push(file.clone()),
                BackendConfig::Values(values) => texts.push(values.to_json()?),
            }
        }
        blocking(move || {
            let contents =
                files.iter().map(|file| blake3::hash(&fs::read(file).unwrap_or_default()));
            let all = format!("{texts:?} {files:?} {:?}", contents.collect::<Vec<_>>());
            Ok(blake3::hash(all.as_bytes()).to_string())
        })
        .await
    }
}

/// Afterwards `to` is there only if `from` is.
fn copy(from: &Path, to: &Path) -> Result<()> {
    read(from)?.map_or_else(|| remove(to), |bytes| write_private(to, &bytes).map(drop))
}
