//! What the units of one operation share.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::FutureExt;
use infrastate_cty::{Path, Value};
use infrastate_storage::LockGuard;

use super::Operation;
use super::record::Records;
use super::selection::Selection;
use crate::events::{UnitEvent, Update};
use crate::secrets::hidden;
use crate::{
    Action, Completion, Error, Outcome, Outputs, Project, Report, Request, Result, Secrets,
};

pub(super) struct Context {
    pub(super) operation: Operation,
    pub(super) records: Records,
    pub(super) secrets: Secrets,
    guard: Arc<LockGuard>,
    /// Held while the approver has a question.
    pub(super) asking: tokio::sync::Mutex<()>,
    /// The checked outputs of each unit that others can build on.
    outputs: Mutex<BTreeMap<String, Outputs>>,
}

impl Context {
    pub(super) async fn run(operation: Operation, guard: Arc<LockGuard>) -> Result<Report> {
        let Operation { on, action, options, .. } = &operation;
        let may_replace = |unit: &str| {
            (*action == Action::Update && options.force && on.project.0.units.contains_key(unit))
                && options.only.as_ref().is_none_or(|only| only.iter().any(|name| name == unit))
        };
        let (storage, scope) = (Arc::clone(&on.storage), guard.key().query().clone());
        let records = Records::load(storage, scope, on.operator.clone(), may_replace).await?;
        let (secrets, asking, outputs) = Default::default();
        Arc::new(Self { operation, records, secrets, guard, asking, outputs }).run_selected().await
    }

    async fn run_selected(self: Arc<Self>) -> Result<Report> {
        let selection = Selection::new(&self)?;
        self.check_environment(&selection)?;
        let action = self.operation.action;
        let mut outcomes: Vec<(String, Outcome)> = Vec::new();
        if matches!(action, Action::Preview | Action::Update) {
            for unit in self.project().graph().units().filter(|unit| !selection.has(unit.id())) {
                self.outputs().extend(self.settled_outputs(unit).map(|o| (unit.id().into(), o)));
            }
        }
        outcomes.extend(match action {
            Action::Destroy => self.walk(action, selection.destroy_steps(&self)?).await,
            _ => self.walk(action, selection.steps(&self)).await,
        });
        if action == Action::Update && !selection.removed.is_empty() {
            let failed = outcomes.iter().find(|(_, outcome)| !outcome.is_success());
            let steps = selection.removal_steps(&self, failed.map(|(unit, _)| unit.as_str()));
            outcomes.extend(self.walk(Action::Destroy, steps).await);
        }
        Ok(Report {
            operation_id: self.operation.id.clone(),
            outcomes,
            outputs: std::mem::take(&mut *self.outputs()),
            removed: self.removed(),
        })
    }

    /// Finds a missing secret before anything runs, and not halfway through.
    fn check_environment(&self, selection: &Selection) -> Result<()> {
        let (action, root) = (self.operation.action, self.project().root());
        let may_abandon = self.operation.options.run.forces_state_deletion();
        for unit in selection.units.iter().chain(&selection.removed) {
            let needed = match (action, self.project().0.units.get(unit)) {
                (Action::Preview | Action::Update, Some(unit)) => unit.args.secrets.clone(),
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
        units.filter(|unit| !self.project().0.units.contains_key(unit)).collect()
    }

    pub(super) fn outputs(&self) -> MutexGuard<'_, BTreeMap<String, Outputs>> {
        self.outputs.lock().unwrap_or_else(PoisonError::into_inner)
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
        let has_hooks = record.is_some_and(|record| record.has_resource_hooks);
        let request = Request::new(Arc::clone(&on.storage), self.records.query(unit)?)
            .with_secrets(self.secrets.clone())
            .with_directory(&on.project.0.directory)
            .with_config(config)
            .with_operation_id(id)
            .with_operator(&on.operator)
            .with_options(options.run.clone().with_resource_hooks(has_hooks))
            .with_cancellation(stop.clone())
            .with_events(on.events.clone());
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
            raw.map(|(name, value)| (self.secrets.scrub(name), hidden(&self.secrets, value)));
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
