//! What a unit would be deployed with, and how that differs from its last run.

use std::collections::BTreeMap;

use infrastate_resolve::{Port, Unit};

use super::context::Context;
use super::environment::SecretsHash;
use super::record::{Deployment, Record};
use super::stored::{Stored, load_all, store_all};
use crate::project::CheckedUnit;
use crate::{Outputs, Reason, Request, Result, Runner};

/// A unit whose every value is known.
pub(super) struct Attempt<'a> {
    pub(super) unit: Unit<'a>,
    pub(super) runner: &'a dyn Runner,
    pub(super) request: Request,
    pub(super) deployment: Deployment,
    pub(super) secrets: Vec<String>,
}

impl Context {
    pub(super) async fn prepare<'a>(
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
            source: source_hash(&**runner, &request).await?,
            declared: declared_outputs(unit),
        };
        Ok(Attempt { unit, runner: &**runner, request, deployment, secrets })
    }

    /// What has changed since the last run, if anything. The cheap comparisons come first.
    pub(super) async fn reason(
        &self,
        attempt: &Attempt<'_>,
        last: Option<&Record>,
    ) -> Result<Option<Reason>> {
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
}

impl Deployment {
    /// Whether `unit` would give it again, if it got the same inputs.
    pub(super) fn is_of(&self, unit: &CheckedUnit) -> Result<bool> {
        let args = unit.args.evaluate(&load_all(&self.inputs)?).and_then(|all| store_all(&all));
        Ok(self.runner == unit.runner.name()
            && self.config == Stored::new(&unit.config)?
            && args.is_ok_and(|args| args == self.args))
    }
}

pub(super) async fn source_hash(runner: &dyn Runner, request: &Request) -> Result<String> {
    Ok(blake3::hash(runner.fingerprint(request).await?.as_bytes()).to_string())
}

pub(super) fn declared_outputs(unit: Unit<'_>) -> BTreeMap<String, String> {
    let describe = |port: &Port| {
        let multiple = if port.is_multiple() { "multiple " } else { "" };
        let optional = if port.is_required() { "" } else { "optional " };
        format!("{optional}{multiple}{}", port.ty())
    };
    unit.outputs().map(|(name, port)| (name.to_owned(), describe(port))).collect()
}
