//! The runner of modules.

use std::ffi::OsString;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use infrastate_cty::Value;
use infrastate_model::StateHeader;
use infrastate_model::tofu::Action;
use infrastate_storage::{StateStorageExt, WriteOptions};

use super::driver::Mode;
use super::home::RunDirectory;
use super::job::DEFAULT_WORKSPACE;
use super::module_copy::ModuleCopy;
use super::place::{Keeper, Pin};
use super::saved_plan::SavedPlan;
use super::settings::{BackendConfig, Settings};
use super::sources::{Sources, has_configuration};
use super::unit::{self, OpenUnit, Values};
use super::{Client, blocking, changes, unsaved};
use crate::program::repeats;
use crate::{
    Change, ChangeKind, Completion, Definition, Error, ErrorKind, Outputs, Request, Result, Runner,
    Secrets,
};

/// Deploys a unit whose key `tofu` names a root module. Its arguments and inputs become the module's
/// variables, and the module's outputs become its own.
#[derive(Clone, Debug)]
pub struct TofuRunner {
    client: Client,
}

impl TofuRunner {
    /// A runner of `client`.
    pub fn new(client: Client) -> Self {
        Self { client }
    }

    /// A runner of [`Client::from_env`], which reads the environment.
    pub fn from_env() -> Self {
        Self::new(Client::from_env())
    }

    /// The unit as it was deployed. `None` if the store keeps its state, and that has nothing in it.
    async fn open_deployed(&self, request: &Request) -> Result<Option<OpenUnit>> {
        let (settings, job) = unit::read(&self.client, request).await?;
        let module = unit::module(request, &settings);
        let (chosen, key, path) = (self.client.directory.clone(), job.key.clone(), module.clone());
        let found = blocking(move || {
            let directory = RunDirectory::claim(chosen.as_deref(), &key, true)?;
            Ok((directory.home().to_owned(), has_configuration(&path).err()))
        });
        let (home, absence) = found.await?;
        if Pin::of(request).map_or(absence.is_some(), |pin| pin.keeper == Keeper::Store) {
            unsaved::recover(&home, &job).await?;
            let Some(state) = job.storage.get(&job.key).await? else { return Ok(None) };
            if blocking(move || Ok(StateHeader::from_bytes(state.bytes())?.is_empty())).await? {
                return Ok(None);
            }
        }
        // With no configuration, a provider would look in its default account and find nothing.
        if absence.is_some() {
            return Err(Error::failed(format_args!(
                "its module is gone, and its providers cannot be set up without it; restore the \
                 folder {}, run this again, and then delete the folder",
                module.display()
            )));
        }
        OpenUnit::locate((settings, job), request, Values::AsTheyAre)
            .await?
            .prepared()
            .await
            .map(Some)
    }
}

#[async_trait]
impl Runner for TofuRunner {
    fn name(&self) -> &str {
        "tofu"
    }

    fn configure(&self, unit: &Definition<'_>) -> Value {
        Settings::check(unit).to_config()
    }

    fn source(&self, config: &Value) -> Option<String> {
        Some(Settings::from_config(config).ok()?.module.display().to_string())
    }

    async fn fingerprint(&self, request: &Request) -> Result<String> {
        let (client, request) = (self.client.clone(), request.clone());
        blocking(move || fingerprint(&client, &request)).await
    }

    async fn preview(&self, request: &Request) -> Result<Completion> {
        let mut unit = OpenUnit::open(&self.client, request, Values::Checked).await?;
        let mut planned = preview(&mut unit, request).await;
        match &mut planned {
            Ok(plan) if is_applied_at_once(plan, request) => {
                plan.open = Some(Arc::new(Mutex::new(Some(unit))));
            }
            _ => unit.close().await,
        }
        planned
    }

    async fn update(&self, request: &Request) -> Result<Completion> {
        let mut unit = match request.plan().and_then(take_open_unit) {
            Some(unit) => unit,
            None => OpenUnit::open(&self.client, request, Values::Checked).await?,
        };
        let updated = update(&mut unit, request).await;
        unit.close().await;
        updated
    }

    async fn refresh(&self, request: &Request) -> Result<Completion> {
        let Some(mut unit) = self.open_deployed(request).await? else {
            return Ok(Completion::new().with_changes([]));
        };
        let found = refresh(&mut unit, request).await;
        unit.close().await;
        found
    }

    async fn destroy(&self, request: &Request) -> Result<()> {
        let Some(mut unit) = self.open_deployed(request).await? else { return Ok(()) };
        let destroyed = destroy(&mut unit).await;
        unit.close().await;
        destroyed
    }

    /// A state that the module keeps stays there, as the client leaves it.
    async fn delete_state(&self, request: &Request) -> Result<()> {
        if Pin::of(request).is_none_or(|pin| pin.keeper == Keeper::Store) {
            let options = WriteOptions::new().with_operator(request.operator());
            request.storage().remove(request.state_key(), options).await?;
        }
        let (home, key) = (self.client.directory.clone(), request.state_key().clone());
        blocking(move || RunDirectory::claim(home.as_deref(), &key, false).map(drop)).await
    }

    async fn has_state_elsewhere(&self, request: &Request) -> Result<bool> {
        let read = unit::read(&self.client, request).await?;
        let unit = OpenUnit::locate(read, request, Values::AsTheyAre).await?;
        let has_state = !unit.is_empty();
        unit.close().await;
        Ok(has_state)
    }

    async fn exec(&self, request: &Request, arguments: &[OsString]) -> Result<i32> {
        // The way to put an unsaved state back is a command too.
        let request = request.clone().with_last_run(request.has_run().then_some(true));
        let mut unit = OpenUnit::open(&self.client, &request, Values::AsTheyAre).await?;
        let code = unit.exec(arguments).await;
        unit.close().await;
        code
    }
}

/// Whether an update follows with no question in between, during which the state could move.
fn is_applied_at_once(plan: &Completion, request: &Request) -> bool {
    let changes = plan.changes().unwrap_or_default();
    request.options().is_brief()
        && (request.differs_from_last_run() || !changes.is_empty())
        && !changes.iter().any(Change::is_destructive)
}

fn take_open_unit(plan: &Completion) -> Option<OpenUnit> {
    plan.open.as_deref()?.downcast_ref::<Mutex<Option<OpenUnit>>>()?.lock().ok()?.take()
}

/// Part of the stored format. What cannot be known or read gives a text that is never seen again.
fn fingerprint(client: &Client, request: &Request) -> Result<String> {
    let settings = unit::settings(request)?;
    let client = settings.client(client, request.directory());
    let own = client.directory.iter().flat_map(std::path::absolute);
    let ignored: Vec<_> = own.chain(settings.ignore.clone()).collect();
    let mut sources = Sources::find(&unit::module(request, &settings), &ignored)?;
    let backend_files = settings.backend_config.iter().filter_map(BackendConfig::file);
    for file in settings.var_files.iter().chain(backend_files) {
        sources.add_variable_file(&request.directory().join(file));
    }
    request.variables().values().for_each(|value| sources.add_files_named_in(value));
    let Ok(Some(files)) = sources.fingerprint() else {
        return Ok(uuid::Uuid::new_v4().to_string());
    };

    let mut hasher = blake3::Hasher::new();
    for (name, value) in client.variables().0 {
        if name.as_encoded_bytes().starts_with(b"TF_VAR_") || name == "TF_CLI_ARGS_init" {
            hasher.update(name.as_encoded_bytes()).update(b"=");
            hasher.update(value.as_encoded_bytes()).update(&[0]);
        }
    }
    let workspace = unit::workspace(request, &settings, &client)?;
    if workspace != DEFAULT_WORKSPACE {
        hasher.update(workspace.as_bytes()).update(&[0]);
    }
    hasher.update(&client.last_edit(&sources.root)?.unwrap_or_default());
    Ok(hasher.update(files.as_bytes()).finalize().to_hex().to_string())
}

async fn preview(unit: &mut OpenUnit, request: &Request) -> Result<Completion> {
    let planned = unit.driver.plan_and_list(Mode::Normal).await;
    if let Some(fault) = unit.unfit.take() {
        if !planned.as_ref().is_ok_and(|(saved, _)| !saved.has_changes()) {
            return Err(fault);
        }
        request.reporter().message(format!("warning: its next change will be refused: {fault}"));
    }
    let (saved, listed) = planned?;
    let is_plain = |all: &Vec<Change>| !all.is_empty() && !all.iter().any(Change::is_destructive);
    let (outputs, mut changes) = match listed.filter(is_plain) {
        _ if !saved.has_changes() => {
            (unit.driver.outputs_of(unit.state.clone()).await?, Vec::new())
        }
        Some(listed) if request.options().is_brief() => (Outputs::new(), listed),
        _ => {
            let plan = unit.driver.show(&saved).await?;
            (changes::planned_outputs(&plan), changes::planned(&plan))
        }
    };
    if changes.is_empty() && saved.has_changes() {
        changes.push(Change::new(ChangeKind::Update, "its state"));
    }
    changes.extend(unit.moves_to.map(|keeper| {
        let to = Pin { keeper, ..unit.pin() }.describe();
        let [from, to] = [unit.pin().describe(), to].map(|place| Some(place.into()));
        Change::new(ChangeKind::Update, "the place of its state").with_attribute("place", from, to)
    }));
    changes.extend(unit.copy.as_ref().and_then(ModuleCopy::change));
    // What the old state had is left standing and made a second time, so that needs consent.
    changes.extend(unit.leaves.clone().map(|old| {
        let new = format!("a new state in {}", unit.pin().describe());
        let change = Change::new(ChangeKind::Replace, "its state");
        change.with_attribute("place", Some(old.into()), Some(new.into()))
    }));
    let completion = completion(request, outputs, changes).with_place(unit.place());
    let completion = completion.with_reads_of_other_states(unit.driver.sources.reads_remote_state);
    Ok(completion.with_saved_plan(saved.to_bytes()))
}

async fn update(unit: &mut OpenUnit, request: &Request) -> Result<Completion> {
    let plan = match request.plan() {
        Some(plan) => plan.clone(),
        None => preview(unit, request).await?,
    };
    let stale = |why| Error::new(ErrorKind::StalePlan, format_args!("the plan is stale: {why}"));
    let saved = plan.saved_plan().ok_or_else(|| stale("it was not made by this runner"))?;
    let saved = SavedPlan::from_bytes(saved.clone())?;
    // The client would apply a plan that was made on no state to any other empty place.
    if plan.place().map(Pin::from_place) != Some(unit.pin()) {
        return Err(stale("the state is not the one that it was made on"));
    }
    if saved.has_changes() {
        unit.apply(&saved).await?;
    } else if unit.copy.as_ref().is_some_and(|copy| copy.misleads) {
        unit.write_copy().await?;
    }
    let outputs = unit.driver.outputs_of(unit.state.clone()).await?;
    unit.finish_move().await?;
    let changes = plan.changes().unwrap_or_default().to_vec();
    Ok(completion(request, outputs, changes).with_place(unit.place()))
}

/// Applying the plan also evaluates the outputs, from the configuration as it is now. So it is applied
/// only if that leaves them alone, or if nothing but drift can be what changes them.
async fn refresh(unit: &mut OpenUnit, request: &Request) -> Result<Completion> {
    let mut drift = Vec::new();
    let saved =
        if unit.is_empty() { None } else { Some(unit.driver.plan(Mode::RefreshOnly).await?) };
    if let Some(saved) = saved.filter(SavedPlan::has_changes) {
        let plan = unit.driver.show(&saved).await?;
        drift.extend(plan.drift().filter_map(changes::of_resource));
        let keeps_outputs = plan.output_changes().all(|(_, it)| it.action() == Action::NoOp);
        if !drift.is_empty() && (keeps_outputs || !request.differs_from_last_run()) {
            unit.apply(&saved).await?;
        } else if !keeps_outputs {
            let note =
                "its outputs would change, so its state is left as it is until the next `up`";
            request.reporter().message(note);
        }
    }
    Ok(completion(request, unit.driver.outputs_of(unit.state.clone()).await?, drift))
}

async fn destroy(unit: &mut OpenUnit) -> Result<()> {
    if unit.is_empty() {
        return Ok(());
    }
    let saved = unit.driver.plan(Mode::Destroy).await?;
    unit.driver.apply_saved(&saved).await?;
    // A copy that still listed the resources would be adopted by the next `up`.
    if unit.copy.is_some() {
        unit.reload().await?;
        unit.write_copy().await?;
    }
    Ok(())
}

/// Marks do not cross into a module, so an output that repeats a secret variable is marked here.
fn completion(request: &Request, outputs: Outputs, changes: Vec<Change>) -> Completion {
    let secrets = Secrets::new();
    request.variables().values().for_each(|value| secrets.add_value(value));
    let outputs = outputs.into_iter().map(|(name, value)| {
        let has_secret = repeats(&value, &secrets);
        (name, value.sensitive_if(has_secret))
    });
    Completion::new().with_outputs(outputs).with_changes(changes)
}
