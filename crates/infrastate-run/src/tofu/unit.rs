//! A unit whose module has been read, and whose state has been found.

use std::path::{Path, PathBuf};

use super::backend::{
    Recorded, is_workspace_name, local_state, local_workspaces, selected_workspace,
    user_data_directory,
};
use super::driver::Driver;
use super::job::{DEFAULT_WORKSPACE, Job};
use super::place::{Decision, Keeper, Pin, Situation, needs_backend};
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

pub(super) fn job(request: &Request, settings: &Settings, client: &Client) -> Result<Job> {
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
        let mut unit = Self::locate(client, request, values).await?;
        unit.driver.prepare(unit.keeper).await?;
        Ok(unit)
    }

    /// Refuses a unit whose state is not where it was, or could be in two places.
    pub(super) async fn locate(client: &Client, request: &Request, values: Values) -> Result<Self> {
        let (client, owned) = (client.clone(), request.clone());
        let (settings, job) = blocking(move || {
            let settings = settings(&owned)?;
            let job = job(&owned, &settings, &client)?;
            Ok((settings, job))
        })
        .await?;
        let mut driver = Driver::open(job).await?;
        let mut unfit = None;
        if values == Values::Checked {
            unfit = variables::check(request, &driver.sources.outline, &settings.spellings()).err();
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
        let Decision { keeper, moves_to, starts_afresh } = situation.decide()?;
        if pinned.is_none() && values == Values::Checked {
            check_first_run(&driver, request, &settings, &situation, moves_to.unwrap_or(keeper))?;
        }
        if keeper == Keeper::Module && has_backend && own.is_none() {
            driver.check_nothing_to_migrate().await?;
        }
        if keeper == Keeper::Module && request.is_unfinished() {
            check_nothing_unsaved(&driver.session.module)?;
        }
        if keeper == Keeper::Store
            && settings.state.is_none()
            && situation.own.is_some_and(|it| !it.is_empty())
        {
            request.reporter().message(
                "warning: its state is in the store, and whatever reads the module's own state file \
                 gets an old copy; `state: module` under `tofu:` moves the state back there",
            );
        }
        if moves_to.is_some() {
            driver.check_movable()?;
        }
        let state = if keeper == Keeper::Store { stored } else { own };
        let is_chosen = settings.state.is_some();
        let leaves = pinned.filter(|_| starts_afresh).map(|pin| pin.describe());
        Ok(Self { driver, unfit, keeper, state, moves_to, leaves, backend, workspace, is_chosen })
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
            _ if pin.keeper == Keeper::Store => return pin.to_place(),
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
    let (outline, spellings) = (&driver.sources.outline, settings.spellings());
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

/// Refuses a first run that would take over another's state, or miss the module's.
fn check_first_run(
    driver: &Driver,
    request: &Request,
    settings: &Settings,
    situation: &Situation<'_>,
    keeper: Keeper,
) -> Result<()> {
    let peers = request.peers();
    let peers =
        peers.iter().filter_map(|it| Some((it.unit(), Settings::from_config(it.config()).ok()?)));
    let mut neighbours = peers.filter(|(_, peer)| peer.module == settings.module);
    let has_state = situation.own.is_some_and(|own| !own.is_empty());
    let is_blank = situation.stored.is_none() && situation.own.is_none();
    let apart = "give each its own `workspace` or `backend_config`";
    let fault = match keeper {
        Keeper::Module if !driver.sources.outline.is_backend_computed => {
            let unit = neighbours.find(|(_, peer)| peer.finds_same_state(settings));
            let unit = unit.map(|(name, _)| format!("the unit {name:?}"));
            let is_apart = driver.job().client.variables().text("TF_WORKSPACE").is_some();
            let environment = settings.same_in.first().filter(|_| !is_apart);
            let other = unit.or(environment.map(|name| format!("the environment {name:?}")));
            other.map(|it| format!("it would share {} with {it}; {apart}", situation.backend))
        }
        Keeper::Store if situation.wanted.is_none() && situation.stored.is_none() => {
            let data =
                user_data_directory(&driver.session.module, &driver.job().client.variables());
            Recorded::read(&data)?.map(|backend| {
                format!(
                    "its module has no backend block, but was initialised on the {} backend; put the \
                     block back, or write `state: store` under `tofu:` to deploy it afresh",
                    backend.kind
                )
            })
        }
        Keeper::Store if has_state && situation.stored.is_none() => {
            neighbours.all(|(_, peer)| peer.state == Some(Keeper::Store)).then(|| {
                "its module has a state, and the store has none; bring that over with `infrastate \
                 push`, or name another `workspace` to deploy the module a second time"
                    .to_owned()
            })
        }
        _ => None,
    };
    if keeper == Keeper::Module && is_blank {
        warn_of_last_use(driver, request, situation)?;
    }
    let is_unsaid = settings.workspace.is_none() && situation.workspace == DEFAULT_WORKSPACE;
    let fault = fault.or_else(|| {
        let deployed = local_workspaces(&driver.session.module);
        (is_blank && is_unsaid && driver.has_plain_file() && !deployed.is_empty()).then(|| {
            format!(
                "its module is deployed in other workspaces ({}); name one with `workspace` under \
                 `tofu:`, or write `workspace: default` to deploy it once more",
                deployed.join(", ")
            )
        })
    });
    fault.map_or(Ok(()), |fault| Err(Error::failed(fault)))
}

/// A new state may be meant, or a key or a workspace may be misspelt.
fn warn_of_last_use(driver: &Driver, request: &Request, situation: &Situation<'_>) -> Result<()> {
    let environment = driver.job().client.variables();
    let data = user_data_directory(&driver.session.module, &environment);
    let backend = Recorded::read(&data)?.map(|backend| backend.describe(&environment));
    let workspace = selected_workspace(&data)?;
    let last = (
        backend.as_deref().unwrap_or(situation.backend),
        workspace.as_deref().unwrap_or(situation.workspace),
    );
    if last != (situation.backend, situation.workspace) {
        request.reporter().message(format!(
            "warning: it starts a new state in {}, workspace {:?}; the module was last used with {}, \
             workspace {:?}",
            situation.backend, situation.workspace, last.0, last.1
        ));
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
