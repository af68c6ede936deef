//! Telling a new unit from one that was renamed, and keeping two units off one state.

use std::sync::Arc;

use futures_util::StreamExt;
use infrastate_model::StateQuery;
use infrastate_storage::ListOptions;

use super::context::Context;
use super::origin::Origin;
use super::record::{Deployment, Record};
use crate::{Error, Place, Result, Runner, StateReader};

/// A unit that is deployed, in this project or another.
pub(super) type Other = (StateQuery, Arc<Record>);

impl Context {
    /// Refuses a unit whose state another unit has, in any project or environment.
    pub(super) async fn claim(&self, name: &str, place: Option<&Place>) -> Result<()> {
        let Some((place, address)) = place.and_then(|it| Some((it, it.address()?))) else {
            return Ok(());
        };
        let is_pinned = self.records.get(name).is_some_and(|record| {
            record.place.as_ref().is_some_and(|pinned| is_same_state(pinned, place))
        });
        let mut holder = None;
        if !is_pinned {
            let mut others = self.others(name).await?.into_iter();
            holder =
                others.find(|(_, it)| it.place.as_ref().is_some_and(|it| is_same_state(it, place)));
        }
        if let Some((other, _)) = holder {
            let own = self.records.scope();
            let is_gone = other.project() != own.project() || self.has_left(other.stack());
            let advice = match other.cluster() == own.cluster() && is_gone {
                true => self.rename_advice(&other),
                false => "give each its own state".to_owned(),
            };
            let other = self.describe(&other);
            return Err(Error::failed(format_args!("{other} has its state, {address}; {advice}")));
        }
        let key = (address.to_owned(), place.lineage().map(str::to_owned));
        match self.shared().claims.entry(key).or_insert_with(|| name.to_owned()) {
            other if other == name => Ok(()),
            other => Err(Error::failed(format_args!(
                "the unit {other:?} has the same state, {address}; give each its own"
            ))),
        }
    }

    /// Refuses a unit with no record that looks like a deployed one under a new name.
    pub(super) async fn check_is_new(
        &self,
        runner: &dyn Runner,
        name: &str,
        new: &Deployment,
        place: Option<&Place>,
    ) -> Result<()> {
        if runner.name() == StateReader::NAME {
            return Ok(());
        }
        let source = |it: &Deployment| runner.source(&it.config.to_value().ok()?);
        let (own_source, lineage) = (source(new), place.and_then(Place::lineage));
        let own = self.records.scope();
        let removed = self.removed_at_start.iter().filter_map(|unit| self.other(unit));
        for (query, record) in removed.chain(self.foreign().await?.iter().cloned()) {
            let old = &record.deployment;
            if query.cluster() != own.cluster() && query.stack() == name && lineage.is_none() {
                self.check_environment_is_kept(&query, &record)?;
            }
            if old.runner != new.runner || query.cluster() != own.cluster() {
                continue;
            }
            let has_same_values = (&old.config, &old.args) == (&new.config, &new.args);
            let is_alike = || match &own_source {
                Some(_) => source(old) == own_source || old.source == new.source,
                None => has_same_values && old.inputs == new.inputs && old.source == new.source,
            };
            let is_predecessor = match &record.origin {
                _ if query.project() == own.project() => is_alike(),
                Some(origin) if self.origin.succeeds(origin) => query.stack() == name || is_alike(),
                // With no sure sign that it is the same file, only an exact twin counts.
                origin => {
                    let may_be_same = origin.as_ref().is_none_or(|it| self.origin.is_like(it));
                    self.origin.is_file() && may_be_same && query.stack() == name && has_same_values
                }
            };
            // A unit that brings a state of its own is not deployed a second time.
            let has_own_state = async || {
                Result::<_>::Ok(
                    lineage.is_some() && self.lineage(&query, &record).await?.as_deref() != lineage,
                )
            };
            if is_predecessor && !has_own_state().await? {
                let otherwise = match query.project() == own.project() {
                    true => "destroy that unit first, or keep both in the file for one run",
                    false if record.origin.is_none() => "bring that project up once first",
                    false => "give it a project file with another name",
                };
                return Err(Error::failed(format_args!(
                    "it looks like {}, which is deployed; {}. If this one is new, {otherwise}",
                    self.describe(&query),
                    self.rename_advice(&query),
                )));
            }
        }
        Ok(())
    }

    /// Refuses to deploy what an environment has, if that has been renamed or taken out of the file.
    fn check_environment_is_kept(&self, other: &StateQuery, record: &Record) -> Result<()> {
        let header = self.project().header();
        let environment = record.origin.as_ref().and_then(Origin::environment);
        let is_ours = other.project() == header.name();
        match environment.filter(|name| is_ours && !header.has_environment(name)) {
            Some(name) => Err(Error::failed(format_args!(
                "it is deployed in the environment {name:?}, which the project no longer has; put \
                 that environment back, and then keep its name or destroy it"
            ))),
            None => Ok(()),
        }
    }

    /// Refuses to destroy a unit that has left the project, if its resources live on in another.
    pub(super) async fn check_is_sole_holder(&self, name: &str, record: &Record) -> Result<()> {
        if record.deployment.runner == StateReader::NAME {
            return Ok(());
        }
        let own = self.records.query(name)?;
        let lineage = self.lineage(&own, record).await?;
        let others = self.others(name).await?;
        let holds = |(_, other): &&Other| {
            let outside = other.place.as_ref().filter(|place| place.address().is_some());
            outside.is_some_and(|other| {
                (lineage.is_some() && other.lineage() == lineage.as_deref())
                    || record.place.as_ref().is_some_and(|own| is_same_state(own, other))
            })
        };
        let mut holder = others.iter().find(holds).map(|(query, _)| query.clone());
        if holder.is_none() && lineage.is_some() {
            let is_unit = |query: &StateQuery| {
                let unit = self.project().0.units.get(query.stack());
                let unit =
                    unit.filter(|_| self.records.query(query.stack()).is_ok_and(|it| it == *query));
                let other = others.iter().find(|(other, _)| other == query);
                let runner = other.map(|(_, record)| record.deployment.runner.as_str());
                runner.or(unit.map(|it| it.runner.name())).is_some_and(|it| it != StateReader::NAME)
            };
            let mut states =
                self.operation.on.storage.list(ListOptions::new().with_tenant(own.tenant()));
            while let Some(state) = states.next().await {
                let Some(state) = super::record::unless_unreadable(state)? else { continue };
                if state.revision().lineage() == lineage.as_deref() && is_unit(state.key().query())
                {
                    holder = Some(state.key().query().clone());
                }
            }
        }
        holder.map_or(Ok(()), |holder| {
            Err(Error::failed(format_args!(
                "{} holds the same state, so its resources are still in use; to forget this unit \
                 and leave them, run `infrastate destroy` with `--only {name} --forget`",
                self.describe(&holder)
            )))
        })
    }

    /// Every deployed unit of the tenant but `name`.
    async fn others(&self, name: &str) -> Result<Vec<Other>> {
        let own = self.records.units().into_iter().filter(|unit| unit != name);
        let own: Vec<_> = own.filter_map(|unit| self.other(&unit)).collect();
        Ok(own.into_iter().chain(self.foreign().await?.iter().cloned()).collect())
    }

    fn other(&self, unit: &str) -> Option<Other> {
        Some((self.records.query(unit).ok()?, self.records.get(unit)?))
    }

    async fn foreign(&self) -> Result<&Vec<Other>> {
        self.foreign.get_or_try_init(|| self.records.of_other_projects()).await
    }

    async fn lineage(&self, query: &StateQuery, record: &Record) -> Result<Option<String>> {
        Ok(match record.place.as_ref().filter(|place| place.address().is_some()) {
            Some(place) => place.lineage().map(str::to_owned),
            None => self.records.state(query).await?.and_then(|it| it.lineage().map(str::to_owned)),
        })
    }

    fn describe(&self, other: &StateQuery) -> String {
        let own = self.records.scope();
        let mut text = format!("the unit {:?}", other.stack());
        if other.project() != own.project() {
            text += &format!(" of the project {:?}", other.project());
        }
        match other.cluster() {
            cluster if cluster == own.cluster() => text,
            Some(cluster) => format!("{text} in the environment {cluster:?}"),
            None => format!("{text} with no environment"),
        }
    }

    fn rename_advice(&self, other: &StateQuery) -> String {
        match other.project() == self.records.scope().project() {
            true => {
                format!("if that was renamed, add `previously: {}` to this unit", other.stack())
            }
            false => format!(
                "if the project was renamed, add `previously: {}` at the top of the file",
                other.project()
            ),
        }
    }
}

/// One address can lead to two states, as with two accounts. Their lineages then tell them apart.
fn is_same_state(pinned: &Place, found: &Place) -> bool {
    pinned.address().is_some()
        && pinned.address() == found.address()
        && pinned.lineage().is_none_or(|lineage| found.lineage() == Some(lineage))
}
