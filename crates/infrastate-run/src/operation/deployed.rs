//! Refreshing or destroying one unit, with what it was deployed with.

use std::sync::Arc;

use infrastate_cty::{Path, Step};

use super::attempt::{declared_outputs, source_hash};
use super::context::{Context, caught};
use super::record::{Deployment, Record};
use super::stored::{load_all, store_all};
use crate::{Action, Completion, Error, Outcome, Outputs, Request, Result, Runner, StateReader};

impl Context {
    pub(super) async fn refresh(&self, name: &str) -> Result<Outcome> {
        let Some(record) = self.records.get(name) else { return self.absent(name).await };
        let (unit, mut record) = (self.project().graph().unit(name)?, (*record).clone());
        let runner = self.runner(&record)?;
        let request = self.deployed_request(name, &record.deployment)?;
        let source = source_hash(&*runner, &request).await.ok();
        let is_as_deployed =
            record.success.is_some() && source.as_ref() == Some(&record.deployment.source);
        let request = request.with_difference_from_last_run(!is_as_deployed);
        self.records.check_state_is_current(name).await?;
        self.check_running()?;
        let completion = self.call(Action::Refresh, &request, runner.refresh(&request)).await?;
        request.cancellation().check()?;

        // Only the outputs and the drift are stored, so whatever was pending still is.
        let is_as_declared = record.deployment.declared == declared_outputs(unit);
        if let Some(success) = &mut record.success {
            let raw = completion.outputs().filter(|_| is_as_declared);
            let outputs = raw.map(|raw| store_all(&unit.check_outputs(raw)?));
            let has_drift = completion.changes().is_some_and(|changes| !changes.is_empty());
            let outputs = match outputs {
                Some(Ok(outputs)) if outputs == record.outputs => None,
                differing => differing,
            };
            if has_drift || outputs.is_some() {
                success.has_drifted = true;
                if let Some(Ok(outputs)) = &outputs {
                    record.outputs = outputs.clone();
                }
                self.records.write(name, &record).await?;
            }
            if let Some(Err(error)) = outputs {
                return Err(error.with_context("its outputs are no longer as declared"));
            }
        }
        let outputs = self.settled_outputs(unit);
        self.shared().outputs.extend(outputs.map(|outputs| (name.to_owned(), outputs)));
        Ok(Outcome::Refreshed { changes: completion.scrubbed_changes(&self.secrets) })
    }

    pub(super) async fn destroy(&self, name: &str) -> Result<Outcome> {
        let Some(record) = self.records.get(name) else { return self.absent(name).await };
        let runner = self.runner(&record)?;
        self.records.check_state_is_current(name).await?;
        let may_abandon = self.may_abandon();
        let is_free = match self.has_left(name) {
            _ if self.operation.options.forgets => {
                Err(Error::failed("its resources were left as they are"))
            }
            true => self.check_is_sole_holder(name, &record).await,
            false => Ok(()),
        };
        let request = is_free.and_then(|()| self.deployed_request(name, &record.deployment));
        let (request, obstacle) = match request {
            Ok(request) => (request, None),
            Err(error) if may_abandon => {
                let config = record.deployment.config.to_value()?;
                (self.request(name, config, Outputs::new(), &[], Outputs::new())?.0, Some(error))
            }
            Err(error) => return Err(error),
        };
        self.check_running()?;
        self.records.write(name, &Record { success: None, ..(*record).clone() }).await?;

        let work = async {
            obstacle.map_or(Ok(()), Err)?;
            runner.destroy(&request).await.map(|()| Completion::new())
        };
        let outcome = match self.call(Action::Destroy, &request, work).await {
            Ok(_) => Outcome::Destroyed,
            Err(error) if may_abandon => Outcome::Abandoned(error.scrubbed(&self.secrets)),
            Err(error) => return Err(error),
        };
        // A run that was told to stop may have left resources, which only the state knows of.
        self.check_running()?;
        runner.delete_state(&request).await?;
        self.records.remove(name).await?;
        Ok(outcome)
    }

    /// The first of `units` whose runner knows that it cannot destroy it, and why.
    pub(super) async fn obstacle(&self, units: &[String]) -> Option<(String, Error)> {
        for unit in units.iter().filter(|_| !self.may_abandon()) {
            let Some((runner, request)) = self.as_deployed(unit) else { continue };
            if let Err(error) = caught(runner.check_destroy(&request)).await {
                return Some((unit.clone(), error.scrubbed(&self.secrets)));
            }
        }
        None
    }

    /// `None` if the unit's destroy cannot start, which then says why.
    pub(super) fn as_deployed(&self, unit: &str) -> Option<(Arc<dyn Runner>, Request)> {
        let record = self.records.get(unit)?;
        Some((self.runner(&record).ok()?, self.deployed_request(unit, &record.deployment).ok()?))
    }

    /// A state that someone put there must not be called absent, since its resources are not.
    async fn absent(&self, name: &str) -> Result<Outcome> {
        let unit = self.project().0.units.get(name);
        let has_state = match unit {
            Some(unit) if unit.runner.name() == StateReader::NAME => false,
            _ if self.records.state_version(name).await?.is_some() => true,
            // Without its secrets there is no looking further.
            Some(unit) => match self.current_request(name) {
                Ok(request) => unit.runner.has_state_elsewhere(&request).await?,
                Err(_) => false,
            },
            None => false,
        };
        if !has_state {
            return Ok(Outcome::Absent);
        }
        Err(Error::failed("it has a state, but no operation has run it yet; bring it up first"))
    }

    pub(super) fn runner(&self, record: &Record) -> Result<Arc<dyn Runner>> {
        let name = &record.deployment.runner;
        self.project().0.runners.get(name).cloned().ok_or_else(|| {
            Error::failed(format_args!("it was deployed by the runner {name:?}, which is missing"))
        })
    }

    /// The source may have gained a variable since, so those that are new in the project are added.
    pub(super) fn deployed_request(&self, name: &str, deployed: &Deployment) -> Result<Request> {
        let (mut args, mut inputs) = (load_all(&deployed.args)?, load_all(&deployed.inputs)?);
        let current = self.project().0.units.get(name);
        let current = current.filter(|unit| unit.runner.name() == deployed.runner);
        if let Some(current) = current {
            let is_new = |(name, _): &(String, _)| !deployed.has_variable(name);
            let mut scope = self.known_values(name).1;
            inputs.extend(scope.clone().into_iter().filter(is_new));
            scope.extend(inputs.clone());
            args.extend(current.args.evaluate(&scope).into_iter().flatten().filter(is_new));
        }
        let (config, secrets) =
            (deployed.config.to_value()?, self.deployed_secrets(name, deployed));
        let (request, _) = self.request(name, config, args, &secrets, inputs)?;
        Ok(current.into_iter().fold(request, |all, unit| all.with_current_config(&unit.config)))
    }

    /// The secrets of a deployment. Where the project has one in the same place, it names the
    /// variable.
    pub(super) fn deployed_secrets(
        &self,
        name: &str,
        deployed: &Deployment,
    ) -> Vec<(Path, String)> {
        let stored = deployed.secrets.iter().map(|(path, name)| (path.to_path(), name.clone()));
        let mut secrets: std::collections::BTreeMap<_, _> = stored.collect();
        let current = self.project().0.units.get(name);
        let current = current.filter(|unit| unit.runner.name() == deployed.runner);
        for (path, variable) in current.iter().flat_map(|unit| &unit.args.secrets) {
            let is_new =
                matches!(path.steps(), [Step::Key(arg), ..] if !deployed.has_variable(arg));
            if is_new || secrets.contains_key(path) {
                secrets.insert(path.clone(), variable.clone());
            }
        }
        secrets.into_iter().collect()
    }
}

impl Deployment {
    fn has_variable(&self, name: &str) -> bool {
        self.args.contains_key(name) || self.inputs.contains_key(name)
    }
}
