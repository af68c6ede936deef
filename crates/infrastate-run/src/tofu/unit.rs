//! A unit whose module has been read, and whose state has been found.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::backend::{
    Recorded, is_workspace_name, local_state, selected_workspace, user_data_directory,
};
use super::driver::Driver;
use super::first_run::FirstRun;
use super::job::{DEFAULT_WORKSPACE, Job};
use super::module_copy::ModuleCopy;
use super::place::{Decision, Keeper, Pin, Situation, needs_backend};
use super::saved_plan::SavedPlan;
use super::settings::{BackendConfig, Settings};
use super::snapshot::Snapshot;
use super::sources::UNSAVED_STATE;
use super::{Client, blocking, progress, variables};
use crate::{Error, Place, Request, Result};

const OWN_FILE: &str = "the module's own state file";

/// Whether the values are about to be deployed, or are those that were.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Values {
    Checked,
    AsTheyAre,
}

pub(super) struct OpenUnit {
    pub(super) driver: Driver,
    /// What is wrong with values that are deployed already. They may stay, but not be applied again.
    pub(super) unfit: Option<Error>,
    keeper: Keeper,
    pub(super) state: Option<Snapshot>,
    pub(super) moves_to: Option<Keeper>,
    /// The place of a state that the unit is to go on without.
    pub(super) leaves: Option<String>,
    pub(super) copy: Option<ModuleCopy>,
    /// Where the module keeps its state, or would.
    backend: String,
    workspace: String,
    is_chosen: bool,
}

/// The settings that the unit was deployed with, unless its module has moved since. How to run it is
/// as the project says now, so that a missing credential can be added before a destroy.
pub(super) fn settings(request: &Request) -> Result<Settings> {
    let deployed = Settings::from_config(request.config())?;
    let Some(current) = request.current_config() else { return Ok(deployed) };
    let current = Settings::from_config(current)?;
    Ok(match request.directory().join(&deployed.module).exists() {
        true => deployed.run_as(current),
        false => current,
    })
}

pub(super) fn module(request: &Request, settings: &Settings) -> PathBuf {
    request.directory().join(&settings.module).components().collect()
}

/// The workspace that `tofu apply` would use in the module, unless the unit names its own.
pub(super) fn workspace(request: &Request, settings: &Settings, client: &Client) -> Result<String> {
    let environment = client.variables();
    let named = match (&settings.workspace, environment.text("TF_WORKSPACE")) {
        (Some(own), Some(other)) if *own != other => {
            return Err(Error::failed(format_args!(
                "TF_WORKSPACE is {other:?}, but the unit's workspace is {own:?}; unset it"
            )));
        }
        (own, other) => own.clone().or(other),
    };
    let in_store = Pin::of(request).filter(|pin| !needs_backend(Some(pin), settings.state));
    let data = user_data_directory(&module(request, settings), &environment);
    match named
        .or(in_store.map(|pin| pin.workspace))
        .map_or_else(|| selected_workspace(&data), |it| Ok(Some(it)))?
    {
        Some(name) if is_workspace_name(&name) => Ok(name),
        Some(name) => Err(Error::failed(format_args!("{name:?} is no name for a workspace"))),
        None => Ok(DEFAULT_WORKSPACE.to_owned()),
    }
}

/// The unit's settings, and the job that they describe.
pub(super) async fn read(client: &Client, request: &Request) -> Result<(Settings, Job)> {
    let (client, request) = (client.clone(), request.clone());
    blocking(move || {
        let settings = settings(&request)?;
        let job = job(&request, &settings, &client)?;
        Ok((settings, job))
    })
    .await
}

fn job(request: &Request, settings: &Settings, client: &Client) -> Result<Job> {
    let (client, module) =
        (settings.client(client, request.directory()), module(request, settings));
    let workspace = workspace(request, settings, &client)?;
    let job = Job::new(client, module, request.storage().clone(), request.state_key().clone())
        .with_operator(request.operator())
        .with_secrets(request.reporter().secrets().clone())
        .with_cancellation(request.cancellation().clone())
        .with_listener(progress::listener(request));
    Ok(Job { workspace, has_run: request.has_run(), ..job })
}

impl OpenUnit {
    /// The unit, ready for commands.
    pub(super) async fn open(client: &Client, request: &Request, values: Values) -> Result<Self> {
        Self::locate(read(client, request).await?, request, values).await?.prepared().await
    }

    pub(super) async fn prepared(mut self) -> Result<Self> {
        self.driver.prepare(self.keeper).await?;
        Ok(self)
    }

    /// Refuses a unit whose state is not where it was, or could be in two places.
    pub(super) async fn locate(
        (settings, job): (Settings, Job),
        request: &Request,
        values: Values,
    ) -> Result<Self> {
        let mut driver = Driver::open(job).await?;
        let mut unfit = None;
        if values == Values::Checked {
            unfit =
                variables::check(request, &driver.sources.outline, &settings.spellings.to_vec())
                    .err();
        }
        if let Some(fault) = unfit.clone().filter(|_| request.differs_from_last_run()) {
            return Err(fault);
        }
        configure(&mut driver, request, &settings)?;

        variables::hide_other_values(&driver);

        let pinned = Pin::of(request);
        driver.shares_modules = pinned.as_ref().is_none_or(|pin| pin.shares_modules);
        let stored = driver.snapshot(Keeper::Store).await?;
        let (mut backend, mut workspace) = (declared(&driver), driver.job().workspace.clone());
        let has_backend = !driver.has_plain_file();
        let mut own = None;
        let looks_at_backend = has_backend && needs_backend(pinned.as_ref(), settings.state);
        if looks_at_backend {
            driver.prepare(Keeper::Module).await?;
            let data = driver.session.directory.data();
            let found = blocking(move || Ok((Recorded::read(&data)?, selected_workspace(&data)?)));
            let (recorded, selected) = found.await?;
            backend = recorded.map_or(backend, |it| it.describe(&driver.session.environment));
            // A `cloud` block names its workspace itself.
            workspace = selected.filter(|_| workspace == DEFAULT_WORKSPACE).unwrap_or(workspace);
        }
        if looks_at_backend || !has_backend {
            own = driver.snapshot(Keeper::Module).await?;
        }

        let situation = Situation {
            pinned: pinned.as_ref(),
            wanted: settings.state,
            workspace: &workspace,
            backend: &backend,
            declares_backend: has_backend,
            stored: stored.as_ref().map(|it| &it.header),
            own: own.as_ref().map(|it| &it.header),
        };
        let Decision { mut keeper, mut moves_to, starts_afresh } = situation.decide()?;
        // Without a move, the store would keep a state that goes out of date.
        if let (Keeper::Module, Some(own), Some(stored)) = (keeper, &own, &stored)
            && ModuleCopy::is_as_written(request, own, stored)
        {
            (keeper, moves_to) = (Keeper::Store, Some(Keeper::Module));
        }
        let mut leaves = pinned.as_ref().filter(|_| starts_afresh).map(Pin::describe);
        if pinned.is_none() && values == Values::Checked {
            let keeper = moves_to.unwrap_or(keeper);
            let run = FirstRun { request, settings: &settings, situation, keeper };
            leaves = run.check(&mut driver).await?;
        }
        if keeper == Keeper::Module && has_backend && own.is_none() {
            driver.check_nothing_to_migrate().await?;
        }
        if keeper == Keeper::Module && request.is_unfinished() {
            check_nothing_unsaved(&driver.session.module)?;
        }
        let mut copy = None;
        if let (Keeper::Store, None, Some(stored)) = (keeper, settings.state, &stored) {
            copy = ModuleCopy::find(&driver, request, values, (stored, own.as_ref())).await?;
        }
        if moves_to.is_some() {
            driver.check_movable()?;
        }
        let state = if keeper == Keeper::Store { stored } else { own };
        let is_chosen = settings.state.is_some();
        Ok(Self {
            driver,
            unfit,
            keeper,
            state,
            moves_to,
            leaves,
            copy,
            backend,
            workspace,
            is_chosen,
        })
    }

    /// Whether no command could find anything to act on.
    pub(super) fn is_empty(&self) -> bool {
        self.state.as_ref().is_none_or(|state| state.header.is_empty())
    }

    /// Reads the state again, after a command has written it.
    pub(super) async fn reload(&mut self) -> Result<()> {
        self.state = self.driver.snapshot(self.keeper).await?;
        Ok(())
    }

    /// Applies `plan`, and reads the state that it leaves.
    pub(super) async fn apply(&mut self, plan: &SavedPlan) -> Result<()> {
        self.driver.apply_saved(plan).await?;
        self.reload().await?;
        self.write_copy().await
    }

    /// Runs a command of the user's, which may write the state.
    pub(super) async fn exec(&mut self, arguments: &[OsString]) -> Result<i32> {
        let code = self.driver.exec(arguments).await?;
        if self.copy.is_some() {
            let before = self.state.take().map(|state| state.bytes);
            self.reload().await?;
            if self.state.as_ref().map(|state| &state.bytes) != before.as_ref() {
                self.write_copy().await?;
            }
        }
        Ok(code)
    }

    /// Brings the module's copy of the state up to date, if it has one.
    pub(super) async fn write_copy(&mut self) -> Result<()> {
        let Some((copy, state)) = self.copy.as_mut().zip(self.state.as_ref()) else {
            return Ok(());
        };
        let context = "its state is stored, but the module's copy could not be written";
        copy.write(&mut self.driver, state).await.map_err(|error| error.with_context(context))
    }

    pub(super) async fn close(self) {
        self.driver.close().await;
        if let Some(copy) = self.copy {
            copy.close().await;
        }
    }

    /// Moves the state, if the project file asks for another place.
    pub(super) async fn finish_move(&mut self) -> Result<()> {
        if let Some((keeper, state)) = self.moves_to.take().zip(self.state.as_ref()) {
            self.driver.move_state(state, keeper).await?;
            // A backend gives the state a new lineage.
            self.keeper = keeper;
            self.reload().await?;
        }
        Ok(())
    }

    pub(super) fn pin(&self) -> Pin {
        let keeper = self.keeper;
        Pin {
            keeper,
            workspace: self.workspace.clone(),
            backend: Some(match keeper {
                Keeper::Module => self.backend.clone(),
                Keeper::Store => declared(&self.driver),
            }),
            lineage: self.state.as_ref().and_then(|it| it.header.lineage()).map(str::to_owned),
            is_chosen: self.is_chosen && self.moves_to.is_none(),
            shares_modules: self.driver.shares_modules || keeper == Keeper::Module,
        }
    }

    pub(super) fn place(&self) -> Place {
        let (pin, root) = (self.pin(), &self.driver.sources.root);
        let address = match self.driver.sources.outline.backend() {
            _ if pin.keeper == Keeper::Store => {
                return self.copy.iter().fold(pin.to_place(), |place, copy| copy.note_in(place));
            }
            None => root.join(local_state(&pin.workspace)).display().to_string(),
            Some("local") => format!("{}, from {}", pin.describe(), root.display()),
            Some(_) => pin.describe(),
        };
        pin.to_place().with_address(address)
    }
}

/// Where the module's configuration says that its state is, in words.
fn declared(driver: &Driver) -> String {
    let backend = driver.sources.outline.backend();
    backend.map_or(OWN_FILE.to_owned(), |kind| format!("the {kind} backend"))
}

fn configure(driver: &mut Driver, request: &Request, settings: &Settings) -> Result<()> {
    let (outline, spellings) = (&driver.sources.outline, settings.spellings.to_vec());
    if outline.backend().is_none() && !settings.backend_config.is_empty() {
        return Err(Error::failed(
            "it has a `backend_config`, but its module has no backend block",
        ));
    }
    driver.set_variables(variables::for_module(request, outline, &spellings))?;
    let whole = |file: &PathBuf| std::path::absolute(request.directory().join(file));
    driver.var_files = settings.var_files.iter().map(whole).collect::<Result<_, _>>()?;
    for config in &settings.backend_config {
        driver.backend_config.push(match config {
            BackendConfig::File(file) => BackendConfig::File(whole(file)?),
            values => values.clone(),
        });
    }
    Ok(())
}

/// A client writes this file when its own backend refuses the state.
fn check_nothing_unsaved(module: &Path) -> Result<()> {
    let path = module.join(UNSAVED_STATE);
    if !path.exists() {
        return Ok(());
    }
    Err(Error::failed(format_args!(
        "an earlier run could not save its state, and left {path:?}; store that with `state push`, \
         and then delete it"
    )))
}
