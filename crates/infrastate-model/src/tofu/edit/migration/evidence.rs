//! Telling from the states whether a step has been applied.

use crate::tofu::edit::index::Index;
use crate::tofu::edit::object::Object;
use crate::tofu::edit::states::{Ends, Leaver, States, about_state, has_id};
use crate::tofu::edit::step::{Move, Operation};
use crate::tofu::edit::{Selector, Step, providers, refused};
use crate::{Error, ErrorKind, Result};

/// What is known of an earlier run of a migration, apart from what its states hold now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Evidence {
    /// Nothing. A step whose source is missing is an error.
    Nothing,
    /// Its steps once found their sources. Those that the states show to be done are skipped.
    Begun,
    /// It made its last write, and is not applied again, whatever the states hold now.
    Finished,
}

/// A step, with the numbers of its states.
#[derive(Clone, Copy)]
pub(super) struct Placed<'a> {
    pub(super) step: &'a Step,
    pub(super) ends: Ends,
}

/// A part of a state that a step may touch, by the text that its addresses start with.
struct Region {
    state: usize,
    prefix: String,
    is_glob: bool,
}

impl Region {
    fn new(state: usize, selector: &Selector) -> Self {
        match selector {
            Selector::Target(target) => Self { state, prefix: target.to_string(), is_glob: false },
            Selector::Glob(glob) => Self { state, prefix: glob.prefix().to_owned(), is_glob: true },
        }
    }

    fn overlaps(&self, other: &Self) -> bool {
        let holds = |outer: &Self, inner: &Self| {
            inner.prefix.strip_prefix(&outer.prefix).is_some_and(|rest| {
                outer.is_glob || rest.is_empty() || rest.starts_with(['.', '['])
            })
        };
        self.state == other.state && (holds(self, other) || holds(other, self))
    }
}

/// What some steps may have emptied and filled. It hides the traces of the steps before them.
#[derive(Default)]
struct Later {
    emptied: Vec<Region>,
    filled: Vec<Region>,
}

impl Later {
    fn add(&mut self, placed: &Placed<'_>) {
        let [source, destination] = placed.ends;
        match &placed.step.operation {
            Operation::Move(what) => {
                let (from, to) = what.ends();
                self.emptied.push(Region::new(source, &from));
                self.filled.push(Region::new(destination, &to));
            }
            Operation::Remove(all) => {
                self.emptied.extend(all.iter().map(|it| Region::new(source, it)))
            }
            Operation::ReplaceProvider { .. } | Operation::Taint { .. } => {}
        }
    }
}

fn touches(regions: &[Region], state: usize, selector: &Selector) -> bool {
    let region = Region::new(state, selector);
    regions.iter().any(|other| other.overlaps(&region))
}

/// Whether `index` holds all that `steps` take from the state `name` and do not put there.
pub(super) fn finds_sources(steps: &[Step], name: &str, index: &Index) -> bool {
    let is_here = |state: Option<&str>| state.is_none_or(|state| state == name);
    let mut filled = Vec::new();
    steps.iter().all(|step| {
        let finds = |source: &Selector| {
            let is_meant = |it: &_| step.id.as_ref().is_none_or(|id| has_id(index, it, id));
            touches(&filled, 0, source) || source.select(index).iter().any(is_meant)
        };
        let is_found = !is_here(step.state.as_deref())
            || match &step.operation {
                Operation::Move(what) => finds(&what.ends().0),
                Operation::Remove(all) => all.iter().any(finds),
                Operation::Taint { selector, .. } => step.allows_missing || finds(selector),
                Operation::ReplaceProvider { .. } => true,
            };
        if let Operation::Move(what) = &step.operation
            && is_here(step.to_state.as_deref().or(step.state.as_deref()))
        {
            filled.push(Region::new(0, &what.ends().1));
        }
        is_found
    })
}

/// Adds to the `error` of a step that finds no source what else the states show of that step.
pub(super) fn explain(error: Error, placed: &Placed<'_>, states: &States, is_last: bool) -> Error {
    if error.kind() != ErrorKind::NotFound {
        return error;
    }
    let destination = placed.ends[1];
    let mut message = error.to_string();
    if let Operation::Move(Move::One { to, .. }) = &placed.step.operation {
        let to = Selector::from(to.clone());
        if to.select(&states.indexes[destination]).is_empty() {
            return error;
        }
        message += &format!(
            "; {} has the destination {to}, so the step looks applied, but nothing shows that \
             this edit has run",
            states.names[destination]
        );
    }
    if !is_last {
        message += "; if the step was applied before, put new steps in a migration of their own";
    }
    Error::new(ErrorKind::NotFound, message)
}

/// Whether `states`, on which all other steps have run, show the steps numbered `skipped` too.
pub(super) fn are_done(steps: &[Placed<'_>], skipped: &[usize], states: &States) -> bool {
    let Some(&first) = skipped.first() else { return true };
    let mut later = Later::default();
    steps.iter().enumerate().skip(first).rev().all(|(at, placed)| {
        let holds = skipped.binary_search(&at).is_err() || is_done(placed, &later, states);
        later.add(placed);
        holds
    })
}

fn is_done(placed: &Placed<'_>, later: &Later, states: &States) -> bool {
    let Placed { step, ends: [source, destination] } = *placed;
    let index = &states.indexes[source];
    let pinned = |selector: &Selector| {
        let mut selected = selector.select(index);
        selected.retain(|address| step.id.as_ref().is_none_or(|id| has_id(index, address, id)));
        selected
    };
    // With an id, the object is known from whatever has come to its address since.
    let is_refilled = |selector| step.id.is_none() && touches(&later.filled, source, selector);
    let is_stored = |state: usize| states.indexes[state].exists;
    is_stored(source)
        && match &step.operation {
            Operation::Move(what) => {
                let (from, to) = what.ends();
                let has_left = is_refilled(&from)
                    || pinned(&from)
                        .iter()
                        .all(|it| source == destination && is_nested(&from, &to) && to.covers(it));
                let has_arrived = touches(&later.emptied, destination, &to)
                    || !to.select(&states.indexes[destination]).is_empty();
                let is_known = step.id.as_ref().is_none_or(|id| {
                    let mut objects = states.indexes.iter().flat_map(objects);
                    objects.any(|object| object.has_id(id))
                });
                has_left && has_arrived && is_known
            }
            Operation::Remove(all) => all.iter().all(|it| is_refilled(it) || pinned(it).is_empty()),
            Operation::ReplaceProvider { from, to } => {
                later.filled.iter().any(|region| region.state == source)
                    || providers::replace(&mut index.clone(), from, to)
                        .is_ok_and(|it| it.is_empty())
            }
            Operation::Taint { selector, is_tainted } => pinned(selector).iter().all(|address| {
                index.objects(address).first().is_none_or(|it| it.is_tainted() == *is_tainted)
            }),
        }
}

fn objects(index: &Index) -> impl Iterator<Item = &Object> {
    index.resources().flat_map(|resource| resource.objects().map(|(_, object)| object))
}

/// Whether `to` can lie within `from`, as `module.a.module.b` does within `module.a`.
fn is_nested(from: &Selector, to: &Selector) -> bool {
    to.to_string().len() > from.to_string().len()
}

/// A move into its own source finds what it has moved before, and must not move that again.
pub(super) fn check_not_nested(placed: &Placed<'_>, states: &States) -> Result<()> {
    let Placed { step, ends: [source, destination] } = *placed;
    let Operation::Move(what) = &step.operation else { return Ok(()) };
    let (from, to) = what.ends();
    let selected = from.select(&states.indexes[source]);
    let is_moved = |address: &&_| to.covers(address) && is_nested(&from, &to);
    match selected.iter().filter(|_| source == destination).find(is_moved) {
        Some(address) => Err(about_state(
            refused(format_args!(
                "{address} is both among what the step moves and at its destination, so it may \
                 have been moved before; name the moves one by one"
            )),
            &states.names[source],
        )),
        None => Ok(()),
    }
}

/// Fails unless the `written` states hold the record of each object that the step `at` has sent.
pub(super) fn check_arrived(
    steps: &[Placed<'_>],
    at: usize,
    leavers: &[Leaver],
    states: &States,
    written: &[usize],
) -> Result<()> {
    let destination = steps[at].ends[1];
    let (mut later, mut ignored) = (Later::default(), vec!["dependencies", "index_key"]);
    for placed in &steps[at + 1..] {
        later.add(placed);
        match placed.step.operation {
            Operation::Taint { .. } => ignored.push("status"),
            Operation::ReplaceProvider { .. } => ignored.push("provider"),
            Operation::Move(_) | Operation::Remove(_) => {}
        }
    }
    let has_arrived = |Leaver { address, provider, objects: sent }: &Leaver| {
        if touches(&later.emptied, destination, &address.clone().into()) {
            let stored = || written.iter().flat_map(|state| objects(&states.indexes[*state]));
            return sent.iter().all(|sent| stored().any(|other| other.is_like(sent, &ignored)));
        }
        let index = &states.indexes[destination];
        let stored = index.objects(address);
        stored.len() == sent.len()
            && stored.iter().zip(sent).all(|(stored, sent)| stored.is_like(sent, &ignored))
            && (ignored.contains(&"provider")
                || index.resource(address).is_some_and(|it| it.provider() == *provider))
    };
    match leavers.iter().all(has_arrived) {
        true => Ok(()),
        false => Err(refused("the destination does not hold the objects")),
    }
}
