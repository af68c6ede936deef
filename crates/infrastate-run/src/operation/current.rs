//! Requests with the values that the project has now, as far as they are known without running it.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;

use infrastate_cty::Value;

use super::context::Context;
use super::record::Record;
use super::stored::load_all;
use crate::project::CheckedUnit;
use crate::{Action, Completion, Error, Outcome, Outputs, Peer, Place, Request, Result};

impl Context {
    /// Hands `arguments` to the unit's runner. A unit that has left the project gets its old values.
    pub(super) async fn exec(&self, name: &str, arguments: &[OsString]) -> Result<Outcome> {
        let (runner, request) = match (self.project().0.units.get(name), self.records.get(name)) {
            (Some(unit), _) => (unit.runner.clone(), self.current_request(name)?),
            (None, Some(old)) => {
                (self.runner(&old)?, self.deployed_request(name, &old.deployment)?)
            }
            (None, None) => return Err(Error::failed("there is no such unit")),
        };
        self.check_running()?;
        // The command may change a state whose version the store cannot tell.
        let is_outside = |record: &Record| record.place.as_ref().and_then(Place::address).is_some();
        if let Some(record) = self.records.get(name).filter(|record| is_outside(record)) {
            let mut record = (*record).clone();
            record.success.iter_mut().for_each(|success| success.has_drifted = true);
            self.records.write(name, &record).await?;
        }
        let mut code = 0;
        let work = async {
            code = runner.exec(&request, arguments).await?;
            Ok(Completion::new())
        };
        self.call(Action::Exec, &request, work).await?;
        Ok(Outcome::Exited { code })
    }

    pub(super) fn current_request(&self, name: &str) -> Result<Request> {
        let (unit, (args, inputs)) = (&self.project().0.units[name], self.known_values(name));
        Ok(self.request(name, unit.config.clone(), args, &unit.args.secrets, inputs)?.0)
    }

    /// The other units that have the runner of `name`.
    pub(super) fn peers(&self, name: &str) -> Vec<Peer> {
        let units = &self.project().0.units;
        let deployed = self.records.get(name).map(|record| record.deployment.runner.clone());
        let runner = units.get(name).map(|unit| unit.runner.name().to_owned()).or(deployed);
        let names = self.project().graph().units().map(|unit| unit.id());
        let names =
            names.filter(|it| *it != name && Some(units[*it].runner.name()) == runner.as_deref());
        let peers = names.map(|peer| {
            let (mut variables, inputs) = self.known_values(peer);
            variables.extend(inputs);
            let is_doomed = self.shared().doomed.contains(peer);
            Peer::new(peer, units[peer].config.clone(), variables).with_destruction(is_doomed)
        });
        peers.collect()
    }

    /// The other units that have the runner and the source of `name`, with their configs.
    pub(super) fn units_of_same_source(&self, name: &str) -> Vec<(String, Value)> {
        let units = &self.project().0.units;
        let source = |it: &CheckedUnit| (it.runner.name().to_owned(), it.runner.source(&it.config));
        let by_source = self.by_source.get_or_init(|| {
            let mut all = BTreeMap::<_, Vec<_>>::new();
            for unit in self.project().graph().units() {
                all.entry(source(&units[unit.id()])).or_default().push(unit.id().to_owned());
            }
            all
        });
        let same = units.get(name).and_then(|unit| by_source.get(&source(unit)));
        let others = same.into_iter().flatten().filter(|other| *other != name);
        others.map(|other| (other.clone(), units[other].config.clone())).collect()
    }

    /// The arguments and the inputs of a unit of the project, without those that are unknown.
    pub(super) fn known_values(&self, name: &str) -> (Outputs, Outputs) {
        let Ok(unit) = self.project().graph().unit(name) else { return Default::default() };
        let outputs = unit.dependencies().filter_map(|needed| {
            let fresh = self.shared().outputs.get(needed.id()).cloned();
            let stored = || load_all(&self.records.get(needed.id())?.outputs).ok();
            Some((needed.id(), fresh.or_else(stored)?))
        });
        let outputs: HashMap<_, _> = outputs.collect();
        let inputs = unit.resolve_inputs(|needed| outputs.get(needed)).map(|all| all.to_map());
        let inputs = inputs.unwrap_or_default();
        let args = self.project().0.units[name].args.evaluate_each(&inputs);
        let known =
            |all: Outputs| all.into_iter().filter(|(_, it)| !it.contains_unknown()).collect();
        (known(args), known(inputs))
    }
}
