//! Taking over what was deployed under an earlier name.
//!
//! Each move writes the new state and record before it removes the old ones, so after a crash the
//! next operation finishes it.

use std::collections::BTreeMap;
use std::sync::Arc;

use infrastate_model::{Lock, StateQuery};
use infrastate_storage::{Document, GuardOptions, Key, StateStorageExt, WriteOptions};

use super::record::{Record, Records};
use super::{Operation, scoped};
use crate::{Action, Error, ErrorKind, Result, StateReader};

struct Move<'a> {
    from: &'a Records,
    old: String,
    new: String,
    /// A `state` unit only reads, so a state at its key is someone else's.
    owns_state: bool,
}

impl Operation {
    /// Carries out each `previously`. A preview only reads from the old places.
    pub(super) async fn rename(&self, records: &Records) -> Result<()> {
        let Some(previous) = self.on.project.header().previous_name() else {
            return self.rename_from(None, records).await;
        };
        let own = records.scope();
        let scope = scoped(previous, own.stack(), own.tenant(), own.cluster())?;
        let key = Key::new(scope.clone(), self.on.lock_key()?.kind().clone());
        let lock = Lock::new(self.action.to_string()).with_who(&self.on.operator);
        let lease = GuardOptions::new().with_lease(self.options.lease);
        let guard = self.on.storage.acquire(&key, lock, lease).await.map_err(|error| {
            Error::from(error).with_context(format_args!("cannot take over from {previous:?}"))
        })?;
        let renamed = async {
            let (storage, operator) = (Arc::clone(&self.on.storage), self.on.operator.clone());
            let former = Records::load(storage, scope, operator, |_| false).await?;
            self.rename_from(Some(&former), records).await
        };
        let renamed = renamed.await;
        renamed.and(guard.release().await.map_err(Error::from))
    }

    async fn rename_from(&self, former: Option<&Records>, records: &Records) -> Result<()> {
        let units = &self.on.project.0.units;
        let renamed: BTreeMap<&str, &str> = (units.iter())
            .filter_map(|(name, unit)| Some((unit.previously.as_deref()?, name.as_str())))
            .collect();
        let mut candidates: Vec<_> = renamed.keys().map(|old| (records, (*old).into())).collect();
        if let Some(former) = former {
            let known = renamed.keys().map(|old| (*old).to_owned()).chain(units.keys().cloned());
            let names: std::collections::BTreeSet<_> = known.chain(former.units()).collect();
            candidates.extend(names.into_iter().map(|old| (former, old)));
        }

        let mut moves: Vec<Move<'_>> = Vec::new();
        for (from, old) in candidates {
            let new = renamed.get(old.as_str()).map_or(old.clone(), |new| (*new).to_owned());
            let runner = match from.get(&old) {
                Some(record) => record.deployment.runner.clone(),
                None => units.get(&new).map(|it| it.runner.name().to_owned()).unwrap_or_default(),
            };
            let each = Move { from, old, new, owns_state: runner != StateReader::NAME };
            if self.is_due(&each, records).await? {
                if moves.iter().any(|other| other.new == each.new) {
                    return Err(clash(&each)?);
                }
                moves.push(each);
            }
        }
        for each in &moves {
            match self.action {
                Action::Preview => records.look_at(&each.new, each.from, &each.old)?,
                _ => self.carry_out(each, records, &renamed).await?,
            }
        }
        Ok(())
    }

    async fn is_due(&self, each: &Move<'_>, records: &Records) -> Result<bool> {
        let (old, new) = (each.from.query(&each.old)?, records.query(&each.new)?);
        let [from, to] = [self.state(each, &old).await?, self.state(each, &new).await?];
        let is_clear = match (each.from.get(&each.old), records.get(&each.new)) {
            (None, None) => return Ok(from.is_some() && to.is_none()),
            (None, Some(_)) => return Ok(false),
            (Some(_), Some(record)) => record.moved_from == Some(Key::state(old).to_string()),
            (Some(_), None) => from.zip(to).is_none_or(|(from, to)| continues(&to, &from)),
        };
        if is_clear { Ok(true) } else { Err(clash(each)?) }
    }

    async fn state(&self, each: &Move<'_>, query: &StateQuery) -> Result<Option<Document>> {
        match each.owns_state {
            true => Ok(self.on.storage.get(&Key::state(query.clone())).await?),
            false => Ok(None),
        }
    }

    async fn carry_out(
        &self,
        each: &Move<'_>,
        records: &Records,
        renamed: &BTreeMap<&str, &str>,
    ) -> Result<()> {
        let (storage, old) = (&self.on.storage, Key::state(each.from.query(&each.old)?));
        let lock = Lock::new("rename").with_who(&self.on.operator);
        let lease = GuardOptions::new().with_lease(self.options.lease);
        let guard = storage.acquire(&old, lock, lease).await.map_err(|error| {
            let advice = "if a run was killed, bring the unit up under its old name first";
            Error::from(error).with_context(format_args!("cannot rename {:?} ({advice})", each.old))
        })?;
        let moved = async {
            let new = records.query(&each.new)?;
            let state = self.state(each, old.query()).await?;
            if let (Some(state), None) = (&state, self.state(each, &new).await?) {
                let options = WriteOptions::new().with_operator(&self.on.operator);
                storage.write(&Key::state(new), state.bytes().clone(), options).await?;
            }
            let record = each.from.get(&each.old);
            if let Some(record) = &record {
                let moved_from = Some(old.to_string());
                records.write(&each.new, &Record { moved_from, ..(**record).clone() }).await?;
                redirect_dependencies(records, renamed).await?;
            }
            if state.is_some() {
                storage
                    .remove(&old, guard.write_options().with_operator(&self.on.operator))
                    .await?;
            }
            if let Some(new) = record.and(records.get(&each.new)) {
                each.from.remove(&each.old).await?;
                records.write(&each.new, &Record { moved_from: None, ..(*new).clone() }).await?;
            }
            Ok(())
        };
        let moved: Result<()> = moved.await;
        moved.and(guard.release().await.map_err(Error::from))
    }
}

/// A destroy takes its order from the records.
async fn redirect_dependencies(records: &Records, renamed: &BTreeMap<&str, &str>) -> Result<()> {
    for unit in records.units() {
        let Some(record) = records.get(&unit) else { continue };
        let new_name =
            |old: &String| renamed.get(old.as_str()).map_or(old.clone(), |&new| new.into());
        let dependencies = record.dependencies.iter().map(new_name).collect();
        if dependencies != record.dependencies {
            records.write(&unit, &Record { dependencies, ..(*record).clone() }).await?;
        }
    }
    Ok(())
}

/// Whether `new` is a copy of `old`, or has gone on from it.
fn continues(new: &Document, old: &Document) -> bool {
    let (is_copy, new, old) = (new.bytes() == old.bytes(), new.revision(), old.revision());
    is_copy
        || (old.lineage().is_some()
            && new.lineage() == old.lineage()
            && new.serial() > old.serial())
}

fn clash(each: &Move<'_>) -> Result<Error> {
    let old = each.from.query(&each.old)?;
    let message = format!(
        "{:?} cannot take over from the unit {:?} of {:?}, since both names are deployed; take out \
         `previously`, or destroy one of the two first",
        each.new,
        old.stack(),
        old.project()
    );
    Ok(Error::new(ErrorKind::InvalidProject, message))
}
