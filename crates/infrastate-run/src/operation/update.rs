//! Previewing or updating one unit, and the rule for skipping it.

use std::collections::BTreeSet;

use infrastate_cty::{Type, Value};
use infrastate_resolve::{Port, Unit};

use super::context::Context;
use super::environment::SecretsHash;
use super::record::{Deployment, Record, Success};
use super::stored::{Stored, load_all, store_all};
use crate::project::CheckedUnit;
use crate::{Action, Error, Outcome, Outputs, Reason, Request, Result, Runner, StateReader};

/// A unit whose every value is known.
struct Attempt<'a> {
    unit: Unit<'a>,
    runner: &'a dyn Runner,
    request: Request,
    deployment: Deployment,
    secrets: Vec<String>,
}

impl Context {
    pub(super) async fn update(&self, name: &str) -> Result<Outcome> {
        let is_preview = self.operation.action == Action::Preview;
        let (unit, checked) = (self.project().graph().unit(name)?, &self.project().0.units[name]);
        let record = self.records.get(name);
        if let Some(record) = &record {
            check_runner(&record.deployment.runner, checked.runner.name())?;
        }
        let inputs = {
            let outputs = self.outputs();
            let missing = unit.dependencies().find(|needed| !outputs.contains_key(needed.id()));
            if let Some(needed) = missing.filter(|_| !is_preview) {
                return Err(Error::failed(format_args!(
                    "it needs {:?}, which is not selected and has no successful run to build on",
                    needed.id()
                )));
            }
            unit.resolve_inputs(|needed| outputs.get(needed))?
        };
        if !inputs.unknown().is_empty() {
            let unknown = inputs.unknown().into_iter().map(str::to_owned).collect();
            return Ok(Outcome::Deferred { unknown });
        }

        let attempt = self.prepare(unit, checked, inputs.to_map()).await?;
        match self.reason(&attempt, record.as_deref()).await? {
            Some(reason) if is_preview => self.plan(&attempt, reason).await,
            Some(reason) => self.deploy(attempt, reason).await,
            None => {
                // An edge can move without changing a value, and a destroy must know.
                let dependencies = dependencies(unit);
                if let Some(old) =
                    record.filter(|old| !is_preview && old.dependencies != dependencies)
                {
                    self.check_running()?;
                    self.records.write(name, &Record { dependencies, ..(*old).clone() }).await?;
                }
                let outputs = self.settled_outputs(unit);
                self.outputs().extend(outputs.map(|outputs| (name.to_owned(), outputs)));
                Ok(Outcome::Unchanged)
            }
        }
    }

    /// The stored outputs, if the last run succeeded and they fit what the unit declares now.
    pub(super) fn settled_outputs(&self, unit: Unit<'_>) -> Option<Outputs> {
        let record = self.records.get(unit.id()).filter(|record| record.success.is_some())?;
        unit.check_outputs(&load_all(&record.outputs).ok()?).ok()
    }

    async fn prepare<'a>(
        &self,
        unit: Unit<'a>,
        checked: &'a CheckedUnit,
        inputs: Outputs,
    ) -> Result<Attempt<'a>> {
        let CheckedUnit { runner, config, args, .. } = checked;
        let values = args.evaluate(&inputs)?;
        let (stored_args, stored_inputs) = (store_all(&values)?, store_all(&inputs)?);
        let (request, secrets) =
            self.request(unit.id(), config.clone(), values, &args.secrets, inputs)?;
        let deployment = Deployment {
            runner: runner.name().to_owned(),
            config: Stored::new(config)?,
            args: stored_args,
            secrets: args.secrets.iter().map(|(path, name)| (path.into(), name.clone())).collect(),
            inputs: stored_inputs,
            source: blake3::hash(runner.fingerprint(&request).await?.as_bytes()).to_string(),
            declared: declared_outputs(unit),
        };
        Ok(Attempt { unit, runner: &**runner, request, deployment, secrets })
    }

    /// Why the unit must run, or `None` if it can be skipped. The cheap comparisons come first.
    async fn reason(&self, attempt: &Attempt<'_>, last: Option<&Record>) -> Result<Option<Reason>> {
        let Some(last) = last else { return Ok(Some(Reason::New)) };
        let Some(success) = &last.success else { return Ok(Some(Reason::Unfinished)) };
        let (old, new, options) = (&last.deployment, &attempt.deployment, &self.operation.options);
        let reason = if (&old.runner, &old.config, &old.source)
            != (&new.runner, &new.config, &new.source)
        {
            Reason::Source
        } else if old.inputs != new.inputs {
            Reason::Inputs
        } else if old.args != new.args || old.secrets != new.secrets {
            Reason::Arguments
        } else if old.declared != new.declared || self.settled_outputs(attempt.unit).is_none() {
            Reason::Outputs
        } else if success.has_drifted {
            Reason::Drift
        } else if success.state != self.records.state_version(attempt.unit.id()).await? {
            Reason::State
        } else if !SecretsHash::matches(success.secrets.as_ref(), &attempt.secrets).await? {
            Reason::Secrets
        } else if options.force || options.run.refreshes() || options.run.deletes_unreachable() {
            Reason::Forced
        } else {
            return Ok(None);
        };
        Ok(Some(reason))
    }

    async fn plan(&self, attempt: &Attempt<'_>, reason: Reason) -> Result<Outcome> {
        let Attempt { unit, runner, request, .. } = attempt;
        self.check_running()?;
        let plan = self.call(Action::Preview, request, runner.preview(request)).await?;
        self.check_running()?;
        let unknown = |(name, _): (&str, _)| (name.to_owned(), Value::unknown(Type::Dynamic));
        let mut outputs: Outputs = unit.outputs().map(unknown).collect();
        outputs.extend(plan.outputs().cloned().unwrap_or_default());
        let outputs = unit.check_outputs(&outputs)?;
        self.outputs().insert(unit.id().to_owned(), outputs);
        Ok(Outcome::Planned { reason, changes: plan.scrubbed_changes(&self.secrets) })
    }

    async fn deploy(&self, attempt: Attempt<'_>, reason: Reason) -> Result<Outcome> {
        let Attempt { unit, runner, request, deployment, secrets } = attempt;
        let name = unit.id();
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
        self.check_running()?;
        self.records.write(name, &record).await?;

        let completion = self.call(Action::Update, &request, runner.update(&request)).await?;
        // A runner that was told to stop may have left work undone, whatever it returns.
        request.cancellation().check()?;
        record = Record { deployment, has_completed: true, ..record };
        record.has_resource_hooks = completion.has_resource_hooks();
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
        self.outputs().insert(name.to_owned(), outputs);
        Ok(Outcome::Updated { reason, changes: completion.scrubbed_changes(&self.secrets) })
    }
}

fn dependencies(unit: Unit<'_>) -> BTreeSet<String> {
    unit.dependencies().map(|needed| needed.id().to_owned()).collect()
}

pub(super) fn declared_outputs(unit: Unit<'_>) -> std::collections::BTreeMap<String, String> {
    let describe = |port: &Port| {
        let multiple = if port.is_multiple() { "multiple " } else { "" };
        let optional = if port.is_required() { "" } else { "optional " };
        format!("{optional}{multiple}{}", port.ty())
    };
    unit.outputs().map(|(name, port)| (name.to_owned(), describe(port))).collect()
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
