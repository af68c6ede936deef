//! What the units of one operation share.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use futures_util::FutureExt;
use infrastate_cty::{Path, Value};
use infrastate_storage::LockGuard;

use super::Operation;
use super::identity::Other;
use super::origin::Origin;
use super::plan::{Entry, ProjectPlan};
use super::record::Records;
use super::schedule::{Step, Work};
use super::selection::Selection;
use crate::events::{UnitEvent, Update};
use crate::{
    Action, Completion, Error, Outcome, Outputs, Project, Report, Request, Result, Secrets,
};

/// A runner's name, and what that runner says that a unit deploys.
type Source = (String, Option<String>);

pub(super) struct Context {
    pub(super) operation: Operation,
    pub(super) records: Records,
    pub(super) secrets: Secrets,
    guard: Arc<LockGuard>,
    /// Held while the approver has a question.
    pub(super) asking: tokio::sync::Mutex<()>,
    pub(super) origin: Origin,
    pub(super) removed_at_start: Vec<String>,
    /// The units of other projects and environments, which are read when first needed.
    pub(super) foreign: tokio::sync::OnceCell<Vec<Other>>,
    /// The project's units by their runner and source, which is worked out when first needed.
    pub(super) by_source: OnceLock<BTreeMap<Source, Vec<String>>>,
    shared: Mutex<Shared>,
    this: Weak<Self>,
}

/// What the units add to as they run.
#[derive(Default)]
pub(super) struct Shared {
    /// The checked outputs of each unit that others can build on.
    pub(super) outputs: BTreeMap<String, Outputs>,
    /// The unit that has each state, by its address and lineage.
    pub(super) claims: BTreeMap<(String, Option<String>), String>,
    pub(super) planned: BTreeMap<String, Entry>,
    /// The units whose preview has changes.
    pub(super) changing: BTreeSet<String>,
    /// The units that the operation is to destroy.
    pub(super) doomed: BTreeSet<String>,
}

impl Context {
    pub(super) async fn run(operation: Operation, guard: Arc<LockGuard>) -> Result<Report> {
        let Operation { on, action, options, .. } = &operation;
        let may_replace = |unit: &str| {
            (*action == Action::Update && options.force && on.project.0.units.contains_key(unit))
                && options.only.as_ref().is_none_or(|only| only.iter().any(|name| name == unit))
        };
        let (storage, scope) = (Arc::clone(&on.storage), guard.key().query().clone());
        options.plan.iter().try_for_each(|plan| plan.check_scope(&scope))?;
        let records = Records::load(storage, scope, on.operator.clone(), may_replace).await?;
        operation.rename(&records).await?;
        let mut removed_at_start = records.units();
        removed_at_start.retain(|unit| !on.project.0.units.contains_key(unit));
        let origin = Origin::of(on.project.file(), on.project.environment());
        let context = Arc::new_cyclic(|this| Self {
            operation,
            records,
            secrets: Secrets::new(),
            guard,
            asking: Default::default(),
            origin,
            removed_at_start,
            foreign: Default::default(),
            by_source: OnceLock::new(),
            shared: Mutex::default(),
            this: this.clone(),
        });
        context.run_selected().await
    }

    async fn run_selected(self: Arc<Self>) -> Result<Report> {
        if let Some(plan) = &self.operation.options.plan {
            self.check_plan_is_fresh(plan).await?;
        }
        let selection = Selection::new(&self)?;
        self.check_environment(&selection)?;
        let action = self.operation.action;
        let mut outcomes: Vec<(String, Outcome)> = Vec::new();
        if matches!(action, Action::Preview | Action::Update) {
            for unit in self.project().graph().units().filter(|unit| !selection.has(unit.id())) {
                let outputs = self.settled_outputs(unit).map(|all| (unit.id().into(), all));
                self.shared().outputs.extend(outputs);
            }
        }
        outcomes.extend(match action {
            Action::Destroy => self.destroy_all(selection.destroy_steps(&self)?).await,
            _ => self.walk(action, selection.steps(&self)).await,
        });
        if action == Action::Update && !selection.removed.is_empty() {
            let failed = outcomes.iter().find(|(_, outcome)| !outcome.is_success());
            let steps = selection.removal_steps(&self, failed.map(|(unit, _)| unit.as_str()));
            outcomes.extend(self.destroy_all(steps).await);
        }
        let Shared { outputs, planned, .. } = std::mem::take(&mut *self.shared());
        let is_whole = self.is_saving() && outcomes.iter().all(|(_, it)| it.is_success());
        Ok(Report {
            operation_id: self.operation.id.clone(),
            outcomes,
            outputs,
            removed: self.removed(),
            plan: is_whole.then(|| ProjectPlan::new(self.records.scope(), planned)),
        })
    }

    /// Asks once for all of `steps`.
    async fn destroy_all(self: &Arc<Self>, mut steps: Vec<Step>) -> Vec<(String, Outcome)> {
        let chosen = steps.iter().filter(|it| matches!(it.work, Work::Run));
        self.shared().doomed = chosen.map(|it| it.unit.clone()).collect();
        let is_due =
            |it: &Step| matches!(it.work, Work::Run) && self.records.get(&it.unit).is_some();
        let units: Vec<_> =
            steps.iter().filter(|it| is_due(it)).map(|it| it.unit.clone()).collect();
        let destroys = !units.is_empty() && !self.operation.options.forgets;
        if let Some((unit, error)) = self.obstacle(&units).await {
            for step in steps.iter_mut().filter(|it| is_due(it)) {
                step.work = match step.unit == unit {
                    true => Work::Fail(error.clone()),
                    false => Work::Blocked(unit.clone()),
                };
            }
        } else if destroys && !self.may_destroy(units).await {
            steps.iter_mut().filter(|it| is_due(it)).for_each(|step| step.work = Work::Refuse);
        }
        self.walk(Action::Destroy, steps).await
    }

    /// Finds a missing secret before anything runs, and not halfway through.
    fn check_environment(&self, selection: &Selection) -> Result<()> {
        let (action, root) = (self.operation.action, self.project().root());
        let may_abandon = self.may_abandon();
        for unit in selection.units.iter().chain(&selection.removed) {
            let needed = match (action, self.project().0.units.get(unit)) {
                (Action::Preview | Action::Update | Action::Exec, Some(unit)) => {
                    unit.args.secrets.clone()
                }
                (Action::Update | Action::Destroy, _) if may_abandon => Vec::new(),
                _ => self
                    .records
                    .get(unit)
                    .map_or(Vec::new(), |record| self.deployed_secrets(unit, &record.deployment)),
            };
            for (path, variable) in needed {
                match self.operation.on.environment.get(&variable) {
                    Ok(secret) => self.secrets.add(&secret),
                    Err(error) => root.place(&["units", unit, "args"]).fault_at(&path, error),
                }
            }
        }
        root.faults().check()
    }

    pub(super) fn project(&self) -> &Project {
        &self.operation.on.project
    }

    /// The units that are deployed and have left the project.
    pub(super) fn removed(&self) -> Vec<String> {
        let units = self.records.units().into_iter();
        units.filter(|unit| self.has_left(unit)).collect()
    }

    /// Whether a unit's state is deleted even if its resources are not.
    pub(super) fn may_abandon(&self) -> bool {
        self.operation.options.forgets || self.operation.options.run.forces_state_deletion()
    }

    pub(super) fn has_left(&self, unit: &str) -> bool {
        !self.project().0.units.contains_key(unit)
    }

    pub(super) fn shared(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether this is a preview whose plans are kept.
    pub(super) fn is_saving(&self) -> bool {
        self.operation.action == Action::Preview && self.operation.options.is_saving
    }

    /// Whether to start nothing more. It does not wait for the news to be passed on.
    pub(super) fn is_stopping(&self) -> bool {
        let Operation { stop, options, .. } = &self.operation;
        stop.is_cancelled() || options.cancellation.is_cancelled() || self.guard.is_lost()
    }

    pub(super) fn check_running(&self) -> Result<()> {
        if self.is_stopping() { Err(Error::cancelled()) } else { Ok(()) }
    }

    pub(super) fn request(
        &self,
        unit: &str,
        config: Value,
        mut args: BTreeMap<String, Value>,
        secrets: &[(Path, String)],
        inputs: BTreeMap<String, Value>,
    ) -> Result<(Request, Vec<String>)> {
        let Operation { on, id, options, stop, .. } = &self.operation;
        let secrets = on.environment.fill(&mut args, secrets)?;
        let record = self.records.get(unit);
        for output in record.iter().flat_map(|record| record.outputs.values()) {
            self.secrets.add_value(&output.to_value()?);
        }
        let has_hooks = record.as_ref().is_some_and(|record| record.has_resource_hooks);
        let (this, name) = (self.this.clone(), unit.to_owned());
        let (context, own) = (this.clone(), name.clone());
        let same_source =
            move || context.upgrade().map(|it| it.units_of_same_source(&own)).unwrap_or_default();
        let declared = self.project().graph().unit(unit).ok();
        let declared = declared.map(|it| it.outputs().map(|(name, _)| name.to_owned()).collect());
        let referred = self.project().0.units.get(unit).map(|unit| unit.args.referred_inputs());
        let request = Request::new(Arc::clone(&on.storage), self.records.query(unit)?)
            .with_names(on.project.name(), unit)
            .with_secrets(self.secrets.clone())
            .with_last_run(record.as_ref().map(|record| record.success.is_some()))
            .with_referred_inputs(referred.unwrap_or_default())
            .with_declared_outputs(declared)
            .with_peers(move || this.upgrade().map(|it| it.peers(&name)).unwrap_or_default())
            .with_units_of_same_source(same_source)
            .with_directory(&on.project.0.directory)
            .with_config(config)
            .with_operation_id(id)
            .with_operator(&on.operator)
            .with_options(options.run.clone().with_resource_hooks(has_hooks))
            .with_cancellation(stop.clone())
            .with_events(on.events.clone());
        let place = record.and_then(|record| record.place.clone());
        let request = place.into_iter().fold(request, Request::with_place);
        let request = args.into_iter().fold(request, |all, (name, arg)| all.with_arg(name, arg));
        let request = inputs.into_iter().fold(request, |all, (name, v)| all.with_input(name, v));
        Ok((request, secrets))
    }

    /// Awaits a runner's work, between the events that say so.
    pub(super) async fn call(
        &self,
        action: Action,
        request: &Request,
        work: impl Future<Output = Result<Completion>>,
    ) -> Result<Completion> {
        request.reporter().publish(Update::Started(action));
        let completion = caught(work).await?;
        let raw = completion.outputs().into_iter().flatten();
        raw.clone().for_each(|(_, value)| self.secrets.add_value(value));
        let outputs =
            raw.map(|(name, value)| (self.secrets.scrub(name), self.secrets.scrub_value(value)));
        request.reporter().publish(Update::Completion { action, outputs: outputs.collect() });
        Ok(completion)
    }

    pub(super) fn finish(&self, unit: &str, outcome: &Outcome) {
        self.operation.on.events.publish(UnitEvent {
            project: self.project().name().to_owned(),
            operation_id: self.operation.id.clone(),
            unit: unit.to_owned(),
            update: Update::Finished(outcome.clone()),
        });
    }
}

/// A runner's panic fails its unit alone. What it said is left out, since it may hold a secret.
pub(super) async fn caught<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = AssertUnwindSafe(work).catch_unwind().await;
    outcome.unwrap_or_else(|_| Err(Error::failed("the runner panicked")))
}
