//! The states of one edit, and what each kind of step does to them.

use std::collections::HashSet;
use std::mem::discriminant;
use std::sync::Arc;

use bytes::Bytes;
use infrastate_cty::text::nearest;

use super::dependencies::Renames;
use super::index::{Index, provider};
use super::moves::Route;
use super::object::Object;
use super::step::{Move, Operation};
use super::{Change, ChangeKind, Report, Selector, Step, providers, refused};
use crate::tofu::version4::key_json;
use crate::tofu::{Address, Mode, Target};
use crate::{Error, ErrorKind, Result};

/// Cloning copies no text.
#[derive(Clone)]
pub(super) struct States {
    pub(super) names: Arc<[String]>,
    pub(super) indexes: Vec<Index>,
    pub(super) renames: Renames,
}

/// The numbers of the state that a step works on, and of the one that it moves to.
pub(super) type Ends = [usize; 2];

/// An instance that has left its state.
pub(super) struct Leaver {
    /// Where it is bound.
    pub(super) address: Address,
    /// The provider of the resource that it left.
    pub(super) provider: Option<String>,
    pub(super) objects: Vec<Object>,
}

impl States {
    /// A state with no bytes does not exist yet.
    pub(super) fn read(states: Vec<(String, Option<Bytes>)>) -> Result<Self> {
        let (mut names, mut found) = (Vec::new(), Vec::new());
        for (number, (name, bytes)) in states.into_iter().enumerate() {
            if names.contains(&name) {
                return Err(Error::invalid(format_args!("two states have the name {name}")));
            }
            let index = bytes.map(|bytes| Index::read(number, bytes)).transpose();
            found.push(index.map_err(|error| about_state(error, &name))?);
            names.push(name);
        }
        let mut indexes = Vec::new();
        for number in 0..found.len() {
            indexes.push(match found[number].take() {
                Some(index) => index,
                None => Index::fresh(indexes.iter().chain(found.iter().flatten()).next())?,
            });
        }
        Ok(Self { names: names.into(), indexes, renames: Renames::default() })
    }

    pub(super) fn ends(&self, step: &Step) -> Result<Ends> {
        ends(&self.names, step)
    }

    /// Changes nothing if it fails.
    pub(super) fn apply(&mut self, step: &Step, ends: Ends, report: &mut Report) -> Result<()> {
        let [state, _] = ends;
        let (index, name) = (&mut self.indexes[state], self.names[state].as_str());
        let (kind, changed) = match &step.operation {
            Operation::Move(what) => return self.send(step, what, ends, true, report).map(drop),
            Operation::Remove(selectors) => {
                (ChangeKind::Remove, remove(index, step, selectors, report))
            }
            Operation::ReplaceProvider { from, to } => {
                report.warnings.extend(providers::unused(index, from));
                (ChangeKind::ReplaceProvider, providers::replace(index, from, to))
            }
            Operation::Taint { selector, is_tainted } => {
                let kind = if *is_tainted { ChangeKind::Taint } else { ChangeKind::Untaint };
                (kind, taint(index, step, selector, *is_tainted, report))
            }
        };
        let changed = changed.map_err(|error| about_state(error, name))?;
        report.changes.extend(changed.into_iter().map(|it| Change::new(kind, name, it)));
        Ok(())
    }

    /// Makes a move. Unless it `arrives`, the instances only leave, and are returned.
    pub(super) fn send(
        &mut self,
        step: &Step,
        what: &Move,
        [from, to]: Ends,
        arrives: bool,
        report: &mut Report,
    ) -> Result<Vec<Leaver>> {
        let (source, destination) = (&self.indexes[from], &self.indexes[to]);
        let route = Route::find(source, what, from == to).and_then(|route| {
            check_id(source, step, route.instances.iter().map(|(old, _)| old)).map(|()| route)
        });
        let route = route.map_err(|error| about_state(error, &self.names[from]))?;
        if arrives {
            let checked = route.check(source, destination, from == to);
            checked.map_err(|error| about_state(error, &self.names[to]))?;
        }

        let source = &mut self.indexes[from];
        let taken: Vec<_> = route.instances.iter().map(|(old, _)| source.take(old)).collect();
        self.renames.note(&route, source, [from, to]);
        let destination = &mut self.indexes[to];
        let mut leavers = Vec::new();
        for ((old, new), taken) in route.instances.into_iter().zip(taken) {
            let Some((frame, mut objects)) = taken else { continue };
            if old.key != new.key {
                let key = new.key.as_ref().map(key_json);
                let changes = [("index_key", key.as_deref())];
                objects.iter_mut().try_for_each(|object| object.change(&changes))?;
            }
            if !arrives {
                leavers.push(Leaver { address: new.clone(), provider: provider(&frame), objects });
            } else {
                destination.put(&new, &frame, objects)?;
                // Old clients note the kind of keys in `each`, which no longer holds.
                if old.key.as_ref().map(discriminant) != new.key.as_ref().map(discriminant)
                    && let Some(resource) = destination.resource_mut(&new)
                {
                    resource.frame = resource.frame.rewrite("instances", &[("each", None)])?;
                }
            }
            report.changes.push(Change {
                to: Some(new),
                to_state: (from != to).then(|| self.names[to].clone()),
                ..Change::new(ChangeKind::Move, &self.names[from], old)
            });
        }
        if from == to && !route.modules.is_empty() {
            destination.moved_modules.push(route.modules.into());
        }
        Ok(leavers)
    }

    /// Raises the serial of `state` if it differs from what it was `before`, and tells whether it does.
    pub(super) fn settle(&mut self, state: usize, before: &Index) -> Result<bool> {
        let index = &mut self.indexes[state];
        if index.is_same(before) {
            return Ok(false);
        }
        let next = before.serial.checked_add(1);
        index.serial = next.ok_or_else(|| Error::invalid("the serial cannot rise any further"))?;
        index.exists = true;
        Ok(true)
    }
}

/// Finds the states of `step` among `names`.
pub(super) fn ends(names: &[String], step: &Step) -> Result<Ends> {
    let find = |name: &String| {
        names.iter().position(|known| known == name).ok_or_else(|| {
            let hint = nearest(name, names.iter().map(String::as_str));
            let hint = hint.map(|name| format!("; did you mean {name}?")).unwrap_or_default();
            Error::invalid(format_args!("no state has the name {name:.200}{hint}"))
        })
    };
    let state = match &step.state {
        Some(name) => find(name)?,
        None if names.len() == 1 => 0,
        None => return Err(Error::invalid("the step must name its state")),
    };
    match (&step.to_state, &step.operation) {
        (None, _) => Ok([state, state]),
        (Some(name), Operation::Move(_)) => Ok([state, find(name)?]),
        (Some(_), _) => Err(Error::invalid("only a move can go to another state")),
    }
}

pub(super) fn about_state(error: Error, name: &str) -> Error {
    if name.is_empty() { error } else { error.about(name) }
}

pub(super) fn has_id(index: &Index, address: &Address, id: &str) -> bool {
    index.objects(address).iter().any(|object| object.has_id(id))
}

fn check_id<'a>(
    index: &Index,
    step: &Step,
    mut selected: impl Iterator<Item = &'a Address>,
) -> Result<()> {
    match &step.id {
        Some(id) if !selected.any(|address| has_id(index, address, id)) => {
            Err(refused("no object that the step selects has the id that it gives"))
        }
        _ => Ok(()),
    }
}

fn remove(
    index: &mut Index,
    step: &Step,
    selectors: &[Selector],
    report: &mut Report,
) -> Result<Vec<Address>> {
    let (mut selected, mut missing) = (Vec::new(), Vec::new());
    for selector in selectors {
        match (selector.select(index), selector) {
            (found, _) if !found.is_empty() => selected.extend(found),
            (_, Selector::Glob(_)) => return Err(selector.not_found(index.addresses())),
            _ => missing.push(selector),
        }
    }
    if selected.is_empty() {
        let none = || Error::invalid("the step names nothing to remove");
        return Err(missing.first().map_or_else(none, |first| first.not_found(index.addresses())));
    }
    check_id(index, step, selected.iter())?;
    let mut seen = HashSet::new();
    selected.retain(|address| seen.insert(address.clone()) && index.take(address).is_some());
    report.missing.extend(missing.iter().map(ToString::to_string));
    Ok(selected)
}

fn taint(
    index: &mut Index,
    step: &Step,
    selector: &Selector,
    is_tainted: bool,
    report: &mut Report,
) -> Result<Vec<Address>> {
    let mut selected = match selector {
        Selector::Target(Target::Module(module)) => {
            let message = format!("{module} is a module; name one instance of a resource");
            return Err(Error::new(ErrorKind::InvalidAddress, message));
        }
        Selector::Target(Target::Resource(address)) => {
            if is_tainted && address.mode() != Mode::Managed {
                return Err(refused(format_args!("{address} is only read, and cannot be tainted")));
            }
            vec![address.clone()]
        }
        Selector::Glob(_) => {
            selector.select(index).into_iter().filter(|it| it.mode() == Mode::Managed).collect()
        }
    };
    let current =
        |address: &Address| index.objects(address).first().filter(|it| it.deposed.is_none());
    let has_deposed = selected.iter().any(|address| !index.objects(address).is_empty());
    selected.retain(|address| current(address).is_some());
    if selected.is_empty() && step.allows_missing {
        report.missing.push(selector.to_string());
        return Ok(selected);
    } else if selected.is_empty() && has_deposed {
        let message =
            format!("{selector} has only deposed objects, which will be destroyed anyway");
        return Err(Error::new(ErrorKind::NotFound, message));
    } else if selected.is_empty() {
        return Err(selector.not_found(index.addresses()));
    }
    check_id(index, step, selected.iter())?;
    selected.retain(|address| current(address).is_some_and(|it| it.is_tainted() != is_tainted));
    if selected.is_empty() && !is_tainted {
        return Err(refused(format_args!("{selector} is not tainted")));
    }
    for address in &selected {
        let objects = index.resource_mut(address).and_then(|it| it.instances.get_mut(&address.key));
        if let Some(current) = objects.and_then(|objects| objects.first_mut()) {
            current.change(&[("status", is_tainted.then_some("\"tainted\""))])?;
        }
    }
    Ok(selected)
}
