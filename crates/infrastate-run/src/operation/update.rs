//! Previewing or updating one unit: plan, ask if that is needed, and apply that plan.

use std::collections::BTreeSet;

use infrastate_cty::{Type, Value};
use infrastate_resolve::Unit;

use super::attempt::Attempt;
use super::consent::Proposal;
use super::context::{Context, caught};
use super::environment::SecretsHash;
use super::plan::{PlannedStep, UnitPlan, stale};
use super::record::{Record, Success};
use super::stored::{load_all, store_all};
use crate::events::Update;
use crate::{Action, Change, Completion, Error, Outcome, Outputs, Reason, Result, StateReader};

impl Context {
    pub(super) async fn update(&self, name: &str) -> Result<Outcome> {
        let (unit, checked) = (self.project().graph().unit(name)?, &self.project().0.units[name]);
        let record = self.records.get(name);
        if let Some(record) = &record {
            check_runner(&record.deployment.runner, checked.runner.name())?;
        }
        let step = self.operation.options.plan.as_ref().and_then(|plan| plan.step(name));
        let inputs = match (step, self.inputs(unit)) {
            (Some(PlannedStep::Deferred(unknown)), _) => return self.defer(name, unknown).await,
            (_, inputs) => match inputs? {
                Ok(inputs) => inputs,
                Err(unknown) => return self.defer(name, &unknown).await,
            },
        };

        let mut attempt = self.prepare(unit, checked, inputs).await?;
        let reason = self.reason(&attempt, record.as_deref()).await?;
        attempt.request = attempt.request.with_difference_from_last_run(reason.is_some());
        let plan = match step {
            Some(PlannedStep::Planned(planned)) => self.resume(&mut attempt, planned).await?,
            Some(_) if reason.is_some() => return Err(stale("this unit has changed since")),
            Some(_) => return self.skip(unit).await,
            None if reason.is_none() && self.operation.options.is_changed_only => {
                return self.skip(unit).await;
            }
            None => self.plan(&attempt).await?,
        };
        self.claim(name, plan.place()).await?;
        if record.is_none() {
            self.check_is_new(attempt.runner, name, &attempt.deployment, plan.place()).await?;
        }
        if self.is_saving() && plan.reads_other_states() {
            let changing = unit.dependencies().find(|it| self.shared().changing.contains(it.id()));
            if let Some(changing) = changing {
                return self.defer(name, &[format!("the state of {}", changing.id())]).await;
            }
        }
        let is_news = || record.as_ref().is_some_and(|record| brings_news(unit, &plan, record));
        let Some(reason) = reason.or_else(|| is_news().then_some(Reason::Plan)) else {
            return self.skip(unit).await;
        };

        let changes = plan.scrubbed_changes(&self.secrets);
        if self.operation.action == Action::Preview {
            self.publish_planned(&attempt, &plan).await?;
            return Ok(if is_idle(&plan) {
                Outcome::Unchanged
            } else {
                Outcome::Planned { reason, changes }
            });
        }
        if let Some(changes) = changes.filter(|all| all.iter().any(Change::is_destructive))
            && !self.has_consent(Proposal::update(name, changes.clone())).await?
        {
            return Ok(Outcome::Refused { changes: Some(changes) });
        }
        self.deploy(attempt, plan, reason).await
    }

    /// The values of the unit's inputs, or else what it must wait for.
    fn inputs(&self, unit: Unit<'_>) -> Result<Result<Outputs, Vec<String>>> {
        let shared = self.shared();
        let missing = unit.dependencies().find(|needed| !shared.outputs.contains_key(needed.id()));
        if let Some(needed) = missing.filter(|_| self.operation.action != Action::Preview) {
            return Err(Error::failed(format_args!(
                "it needs {:?}, which is not selected and has no successful run to build on",
                needed.id()
            )));
        }
        let inputs = unit.resolve_inputs(|needed| shared.outputs.get(needed))?;
        let mut unknown: Vec<_> = inputs.unknown().into_iter().map(str::to_owned).collect();
        // A saved plan must not get ahead of a unit that it only waits for.
        if unknown.is_empty() && self.is_saving() {
            unknown.extend(missing.map(|needed| format!("the result of {}", needed.id())));
        }
        Ok(if unknown.is_empty() { Ok(inputs.to_map()) } else { Err(unknown) })
    }

    async fn defer(&self, name: &str, unknown: &[String]) -> Result<Outcome> {
        self.save_step(name, PlannedStep::Deferred(unknown.to_vec())).await?;
        Ok(Outcome::Deferred { unknown: unknown.to_vec() })
    }

    async fn skip(&self, unit: Unit<'_>) -> Result<Outcome> {
        let name = unit.id();
        self.save_step(name, PlannedStep::Skipped).await?;
        // An edge can move without changing a value, and a destroy must know.
        let (dependencies, origin) = (dependencies(unit), Some(self.origin.clone()));
        let is_outdated = |old: &Record| old.dependencies != dependencies || old.origin != origin;
        if let Some(old) = self.records.get(name).filter(|old| is_outdated(old))
            && self.operation.action != Action::Preview
        {
            self.check_running()?;
            self.records.write(name, &Record { dependencies, origin, ..(*old).clone() }).await?;
        }
        let outputs = self.settled_outputs(unit);
        self.shared().outputs.extend(outputs.map(|outputs| (name.to_owned(), outputs)));
        Ok(Outcome::Unchanged)
    }

    /// The stored outputs, if the last run succeeded and they fit what the unit declares now.
    pub(super) fn settled_outputs(&self, unit: Unit<'_>) -> Option<Outputs> {
        let record = self.records.get(unit.id()).filter(|record| record.success.is_some())?;
        unit.check_outputs(&load_all(&record.outputs).ok()?).ok()
    }

    async fn plan(&self, attempt: &Attempt<'_>) -> Result<Completion> {
        let Attempt { runner, request, .. } = attempt;
        self.check_running()?;
        let plan = if self.operation.action == Action::Preview {
            self.call(Action::Preview, request, runner.preview(request)).await?
        } else {
            let request = request.clone().with_options(request.options().clone().with_brief(true));
            request.reporter().publish(Update::Started(Action::Preview));
            let plan = caught(runner.preview(&request)).await?;
            plan.outputs().into_iter().flatten().for_each(|(_, it)| self.secrets.add_value(it));
            plan
        };
        self.check_running().map(|()| plan)
    }

    /// The plan that was saved. A runner that cannot save one must arrive at the same changes again.
    async fn resume(&self, attempt: &mut Attempt<'_>, planned: &UnitPlan) -> Result<Completion> {
        let (old, new) = (&planned.deployment, &attempt.deployment);
        if (&old.inputs, &old.args, &old.declared) != (&new.inputs, &new.args, &new.declared)
            || !SecretsHash::matches(planned.secrets.as_ref(), &attempt.secrets).await?
        {
            return Err(stale("its inputs, arguments or secrets are not those that were planned"));
        }
        if let Some(plan) = planned.to_completion()? {
            // What is deployed is the source as it was then.
            attempt.deployment.source.clone_from(&old.source);
            return Ok(plan);
        }
        let plan = self.plan(attempt).await?;
        let is_same = planned.is_same_as(&plan)
            && (plan.changes().is_some() || old.source == attempt.deployment.source);
        if is_same { Ok(plan) } else { Err(stale("its changes are no longer the same")) }
    }

    async fn publish_planned(&self, attempt: &Attempt<'_>, plan: &Completion) -> Result<()> {
        let unit = attempt.unit;
        let unknown = |(name, _): (&str, _)| (name.to_owned(), Value::unknown(Type::Dynamic));
        let mut outputs: Outputs = unit.outputs().filter(|_| !is_idle(plan)).map(unknown).collect();
        outputs.extend(plan.outputs().cloned().unwrap_or_default());
        let outputs = unit.check_outputs(&outputs)?;
        self.shared().outputs.insert(unit.id().to_owned(), outputs);
        if self.is_saving() {
            self.shared()
                .changing
                .extend((plan.changes() != Some(&[])).then(|| unit.id().to_owned()));
            let secrets = SecretsHash::new(&attempt.secrets).await?;
            let planned = UnitPlan::new(attempt.deployment.clone(), secrets, plan, &self.secrets);
            self.save_step(unit.id(), PlannedStep::Planned(planned.into())).await?;
        }
        Ok(())
    }

    async fn deploy(
        &self,
        attempt: Attempt<'_>,
        plan: Completion,
        reason: Reason,
    ) -> Result<Outcome> {
        let Attempt { unit, runner, request, deployment, secrets } = attempt;
        let name = unit.id();
        self.records.check_state_is_current(name).await?;
        let secrets = SecretsHash::new(&secrets).await?;
        let mut record = match self.records.get(name) {
            Some(old) => Record { success: None, ..(*old).clone() },
            None => Record::new(deployment.clone()),
        };
        if !record.has_completed || record.deployment.runner != deployment.runner {
            record.deployment = deployment.clone();
        }
        // Until the run succeeds, the unit may use both its old dependencies and its new ones.
        record.dependencies.extend(dependencies(unit));
        record.place = plan.place().cloned().or(record.place);
        record.origin = Some(self.origin.clone());
        self.check_running()?;
        self.records.write(name, &record).await?;

        let is_idle = is_idle(&plan);
        let request = record.place.clone().into_iter().fold(request, crate::Request::with_place);
        let request = request.with_plan(plan);
        let completion = self.call(Action::Update, &request, runner.update(&request)).await?;
        // A runner that was told to stop may have left work undone, whatever it returns.
        request.cancellation().check()?;
        record = Record { deployment, has_completed: true, ..record };
        record.has_resource_hooks = completion.has_resource_hooks();
        record.place = completion.place().cloned().or(record.place);
        let raw = completion.outputs().cloned().unwrap_or_default();
        match unit.check_outputs(&raw).map_err(Error::from).and_then(|all| store_all(&all)) {
            Ok(outputs) => record.outputs = outputs,
            Err(error) => {
                self.records.write(name, &record).await?;
                return Err(error.with_context("it ran, but its outputs are not as declared"));
            }
        }
        let state = self.records.state_version(name).await?;
        let operation_id = self.operation.id.clone();
        record.success = Some(Success { operation_id, state, secrets, has_drifted: false });
        record.dependencies = dependencies(unit);
        self.check_running()?;
        self.records.write(name, &record).await?;

        // Dependents get what was stored, so that they get the same when this unit is skipped.
        let outputs = unit.check_outputs(&load_all(&record.outputs)?)?;
        self.shared().outputs.insert(name.to_owned(), outputs);
        let changes = completion.scrubbed_changes(&self.secrets);
        let is_idle = is_idle && changes.as_ref().is_none_or(Vec::is_empty);
        Ok(if is_idle { Outcome::Unchanged } else { Outcome::Updated { reason, changes } })
    }
}

/// Whether an update would only keep the books. Without a saved plan, a runner must say so.
fn is_idle(plan: &Completion) -> bool {
    (plan.saved_plan().is_some() || plan.has_bookkeeping())
        && plan.changes().is_some_and(<[Change]>::is_empty)
}

/// Whether `plan` has something that a unit whose values and source are unchanged must still do.
fn brings_news(unit: Unit<'_>, plan: &Completion, record: &Record) -> bool {
    let Some(changes) = plan.changes() else { return false };
    let outputs = plan.outputs().and_then(|raw| store_all(&unit.check_outputs(raw).ok()?).ok());
    !changes.is_empty()
        || plan.has_bookkeeping()
        || outputs.map_or(is_idle(plan), |outputs| outputs != record.outputs)
        || plan.place().is_some_and(|place| record.place.as_ref() != Some(place))
}

fn dependencies(unit: Unit<'_>) -> BTreeSet<String> {
    unit.dependencies().map(|needed| needed.id().to_owned()).collect()
}

/// Another runner would not know the resources of the old one, and they would be lost.
fn check_runner(deployed: &str, current: &str) -> Result<()> {
    if deployed == current || deployed == StateReader::NAME {
        return Ok(());
    }
    Err(Error::failed(format_args!(
        "it was deployed by the runner {deployed:?} and now names {current:?}; destroy it first"
    )))
}
