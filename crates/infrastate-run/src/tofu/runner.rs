//! The runner of modules.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use infrastate_cty::Value;
use infrastate_model::StateHeader;
use infrastate_model::tofu::{Action, Plan, ResourceChange};
use infrastate_storage::StateStorageExt;

use super::driver::{Driver, Mode};
use super::job::Job;
use super::message::{Message, MessageKind};
use super::settings::Settings;
use super::{Client, blocking, unsaved};
use crate::{
    Change, ChangeKind, Completion, Definition, Outputs, Reporter, Request, Result, Runner, Secrets,
};

/// Deploys a unit whose key `tofu` names a root module. Its arguments and inputs become the module's
/// variables, and the module's outputs become its own.
#[derive(Clone, Debug)]
pub struct TofuRunner {
    client: Client,
}

/// What a run has planned and done so far.
#[derive(Default)]
struct Tally {
    planned: Vec<Change>,
    done: u64,
    total: u64,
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

    /// The module is the one that the variables were made for, unless it has moved since. How to run it
    /// is as the project says now, so that a missing credential can be added before a destroy.
    async fn job(&self, request: &Request) -> Result<Job> {
        let module = request.directory().join(Settings::from_config(request.config())?.module);
        let current = Settings::from_config(request.current_config().unwrap_or(request.config()))?;
        let moved = request.directory().join(&current.module);
        let module =
            blocking(move || Ok(if module == moved || module.exists() { module } else { moved }));
        let module: PathBuf = module.await?.components().collect();

        let client = current.client(&self.client, request.directory());
        let absent = request.inputs().iter().filter(|(_, value)| value.is_null());
        Ok(Job::new(client, module, request.storage().clone(), request.state_key().clone())
            .with_variables(request.variables())
            .with_absent(absent.map(|(name, _)| name.clone()).collect())
            .with_ignored(current.ignore)
            .with_operator(request.operator())
            .with_secrets(request.reporter().secrets().clone())
            .with_cancellation(request.cancellation().clone()))
    }

    async fn start(&self, request: &Request) -> Result<(Driver, Arc<Mutex<Tally>>)> {
        let tally = Arc::<Mutex<Tally>>::default();
        let (shared, reporter) = (tally.clone(), request.reporter().clone());
        let is_debug = request.options().is_debug();
        let listener = move |message| report(message, &mut lock(&shared), &reporter, is_debug);
        Ok((Driver::init(self.job(request).await?.with_listener(listener)).await?, tally))
    }

    /// Whether no command could find anything to act on.
    async fn is_empty(&self, request: &Request) -> Result<bool> {
        unsaved::check(&self.client, request.storage(), request.state_key()).await?;
        let Some(state) = request.storage().get(request.state_key()).await? else {
            return Ok(true);
        };
        blocking(move || Ok(StateHeader::from_bytes(state.bytes())?.is_empty())).await
    }
}

#[async_trait]
impl Runner for TofuRunner {
    fn name(&self) -> &str {
        "tofu"
    }

    fn configure(&self, unit: &Definition<'_>) -> Value {
        let settings = unit.settings().require("tofu").map(|tofu| Settings::check(&tofu));
        settings.unwrap_or_default().to_config()
    }

    async fn fingerprint(&self, request: &Request) -> Result<String> {
        let job = self.job(request).await?;
        blocking(move || {
            let Some(files) = job.sources()?.fingerprint()? else {
                return Ok(uuid::Uuid::new_v4().to_string());
            };
            let mut hasher = blake3::Hasher::new();
            for (name, value) in job.client.environment() {
                if name.as_encoded_bytes().starts_with(b"TF_VAR_") {
                    hasher.update(name.as_encoded_bytes()).update(b"=");
                    hasher.update(value.as_encoded_bytes()).update(&[0]);
                }
            }
            Ok(hasher.update(files.as_bytes()).finalize().to_hex().to_string())
        })
        .await
    }

    async fn update(&self, request: &Request) -> Result<Completion> {
        let (mut driver, tally) = self.start(request).await?;
        let outputs = update(&mut driver).await;
        driver.close().await;
        let changes = std::mem::take(&mut lock(&tally).planned);
        Ok(completion(request, (outputs?, changes)))
    }

    async fn preview(&self, request: &Request) -> Result<Completion> {
        let (mut driver, _) = self.start(request).await?;
        let planned = preview(&mut driver).await;
        driver.close().await;
        Ok(completion(request, planned?))
    }

    async fn refresh(&self, request: &Request) -> Result<Completion> {
        if self.is_empty(request).await? {
            return Ok(Completion::new().with_changes([]));
        }
        let (mut driver, _) = self.start(request).await?;
        let found = refresh(&mut driver).await;
        driver.close().await;
        Ok(completion(request, found?))
    }

    async fn destroy(&self, request: &Request) -> Result<()> {
        if self.is_empty(request).await? {
            return Ok(());
        }
        let (mut driver, _) = self.start(request).await?;
        let destroyed = driver.apply(Mode::Destroy).await;
        driver.close().await;
        destroyed
    }
}

async fn update(driver: &mut Driver) -> Result<Outputs> {
    driver.apply(Mode::Normal).await?;
    driver.outputs().await
}

async fn preview(driver: &mut Driver) -> Result<(Outputs, Vec<Change>)> {
    let saved = driver.plan(Mode::Normal).await?;
    if !saved.has_changes() {
        return Ok((driver.outputs().await?, Vec::new()));
    }
    let plan = driver.show(&saved).await?;
    let kept = plan.output_changes().filter(|(_, change)| change.action() != Action::Delete);
    let outputs = kept.map(|(name, change)| (name.to_owned(), change.after().clone()));
    Ok((outputs.collect(), planned_changes(&plan)))
}

async fn refresh(driver: &mut Driver) -> Result<(Outputs, Vec<Change>)> {
    let saved = driver.plan(Mode::RefreshOnly).await?;
    let mut drift = Vec::new();
    if saved.has_changes() {
        let plan = driver.show(&saved).await?;
        drift.extend(plan.drift().filter_map(resource_change));
        // Terraform also reports changes for a module that only reads a remote state.
        if !drift.is_empty() || plan.has_changes() {
            driver.apply_saved(&saved).await?;
        }
    }
    Ok((driver.outputs().await?, drift))
}

fn lock(tally: &Mutex<Tally>) -> MutexGuard<'_, Tally> {
    tally.lock().unwrap_or_else(PoisonError::into_inner)
}

fn report(message: Message, tally: &mut Tally, reporter: &Reporter, is_debug: bool) {
    match message.kind {
        MessageKind::Planned(change) => {
            tally.total += match change.kind() {
                ChangeKind::Replace => 2,
                ChangeKind::Import | ChangeKind::Forget => 0,
                _ => 1,
            };
            tally.planned.push(change);
            if is_debug {
                reporter.message(message.text);
            }
        }
        MessageKind::Applied(_) => {
            tally.done += 1;
            reporter.message(message.text);
            reporter.progress(tally.done, Some(tally.total.max(tally.done)));
        }
        // The whole of it is in the error that the run ends with.
        MessageKind::Diagnostic(error) if error.is_error => reporter.error(error.summary),
        MessageKind::Version | MessageKind::Detail if !is_debug => {}
        _ => reporter.message(message.text),
    }
}

/// Marks do not cross into a module, so an output that repeats a secret variable is marked here.
fn completion(request: &Request, (outputs, changes): (Outputs, Vec<Change>)) -> Completion {
    let secrets = Secrets::new();
    request.variables().values().for_each(|value| secrets.add_value(value));
    let outputs = outputs.into_iter().map(|(name, value)| {
        let has_secret = repeats(&value, &secrets);
        (name, value.sensitive_if(has_secret))
    });
    Completion::new().with_outputs(outputs).with_changes(changes)
}

fn repeats(value: &Value, secrets: &Secrets) -> bool {
    let mut texts = Vec::new();
    let mut pending = vec![value];
    while let Some(value) = pending.pop() {
        texts.extend(value.as_str().map(str::to_owned));
        texts.extend(value.as_number().map(ToString::to_string));
        texts.extend(value.entries().map(|(key, _)| key.to_owned()));
        pending.extend(value.as_slice().into_iter().flatten());
        pending.extend(value.entries().map(|(_, part)| part));
    }
    // The last character keeps an ending that only starts like a secret from counting as one.
    texts.into_iter().map(|text| text + "\0").any(|text| secrets.scrub(&text) != text)
}

fn planned_changes(plan: &Plan) -> Vec<Change> {
    let mut changes: Vec<_> = plan.resource_changes().iter().filter_map(resource_change).collect();
    if changes.is_empty() {
        changes.extend(plan.output_changes().filter_map(|(name, change)| {
            Some(Change::new(change_kind(change.action())?, format!("output.{name}")))
        }));
    }
    changes
}

fn resource_change(resource: &ResourceChange) -> Option<Change> {
    let kind = match change_kind(resource.change().action()) {
        Some(kind) => kind,
        None if resource.change().is_import() => ChangeKind::Import,
        None => resource.previous_address().map(|_| ChangeKind::Update)?,
    };
    Some(Change::new(kind, resource.address().to_string()))
}

fn change_kind(action: Action) -> Option<ChangeKind> {
    Some(match action {
        Action::NoOp | Action::Read => return None,
        Action::Create => ChangeKind::Create,
        Action::Delete => ChangeKind::Delete,
        _ if action.is_replacement() => ChangeKind::Replace,
        Action::Forget => ChangeKind::Forget,
        _ => ChangeKind::Update,
    })
}
