//! Finding the moves that would keep plans from destroying an object and creating it again.

use std::collections::BTreeMap;
use std::fmt::Write;

use infrastate_cty::{Value, View};
use serde::Serialize;

use super::{Migration, Step};
use crate::tofu::{Action, Address, Mode, Plan, ResourceChange};
use crate::{json, value};

/// What one or more plans would destroy, paired with what they would create.
///
/// Two objects match if they have the same type and provider, and all that is known of the new one
/// equals the old one. Unknown values prove nothing, so a new object whose arguments are all unknown
/// is only a near miss. A pair is made only if neither has another match. Nothing here holds a
/// value from a plan.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Pairing {
    moves: Vec<Match>,
    ambiguous: Vec<Match>,
    near_misses: Vec<NearMiss>,
}

/// An object that a plan would destroy, and one that a plan would create.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Match {
    state: String,
    from: Address,
    /// What the plan calls the object. A `moved` block may have renamed it since it was stored.
    #[serde(skip)]
    planned: Address,
    to_state: String,
    to: Address,
}

/// An object with no match, and the new one that is most like it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct NearMiss {
    #[serde(flatten)]
    pair: Match,
    attributes: Vec<String>,
    #[serde(rename = "unknown")]
    is_unknown: bool,
}

/// A change, and the name of its plan.
type Named<'a> = (&'a str, &'a ResourceChange);

/// More candidates than these tell a reader nothing new.
const MOST_CANDIDATES: usize = 5;

impl Pairing {
    /// Pairs the changes of `plans`, each of which comes with the name of its state.
    pub fn of<'a>(plans: impl IntoIterator<Item = (&'a str, &'a Plan)>) -> Self {
        let mut kinds: BTreeMap<_, [Vec<Named<'_>>; 2]> = BTreeMap::new();
        for (state, plan) in plans {
            for change in plan.resource_changes() {
                let side = match change.change().action() {
                    _ if change.address().mode() != Mode::Managed => continue,
                    _ if change.deposed().is_some() => continue,
                    Action::Delete => 0,
                    Action::Create => 1,
                    _ => continue,
                };
                // The two clients differ in a provider's host.
                let provider = change.provider_name().and_then(|it| it.split_once('/'));
                let kind = (change.address().resource_type(), provider.map(|(_, name)| name));
                kinds.entry(kind).or_default()[side].push((state, change));
            }
        }
        let mut pairing = Self::default();
        kinds.values().for_each(|[old, new]| pairing.add(old, new));
        pairing
    }

    fn add(&mut self, old: &[Named<'_>], new: &[Named<'_>]) {
        let mut suitors = vec![0_usize; new.len()];
        let unknown: Vec<_> = new.iter().map(|(_, change)| unknown_arguments(change)).collect();
        let mut matches = Vec::new();
        for gone in old {
            let fits = |at: &usize| {
                unknown[*at].is_empty() && differences(gone, &new[*at]).next().is_none()
            };
            let mut found: Vec<usize> = (0..new.len()).filter(fits).collect();
            found.iter().for_each(|at| suitors[*at] += 1);
            found.truncate(MOST_CANDIDATES);
            matches.push(found);
        }
        for (gone, found) in old.iter().zip(matches) {
            match found[..] {
                [only] if suitors[only] == 1 => self.moves.push(Match::new(gone, &new[only])),
                [] => {
                    let free = new.iter().zip(&suitors).filter(|(_, suitors)| **suitors == 0);
                    let best = free.min_by_key(|(other, _)| differences(gone, other).count());
                    let best = best.map(|(other, _)| NearMiss::new(gone, other));
                    self.near_misses.extend(best);
                }
                _ => self.ambiguous.extend(found.iter().map(|at| Match::new(gone, &new[*at]))),
            }
        }
    }

    /// The pairs in which each object is the other's only match.
    pub fn moves(&self) -> &[Match] {
        &self.moves
    }

    /// The matches that are not the only one: up to five for each object that would be destroyed.
    pub fn ambiguous(&self) -> &[Match] {
        &self.ambiguous
    }

    /// The objects that would be destroyed and match nothing, where a new one has their type.
    pub fn near_misses(&self) -> &[NearMiss] {
        &self.near_misses
    }

    /// A `moved` block for each move within one state. Such a block cannot cross states.
    pub fn to_moved_blocks(&self) -> String {
        let within = self.moves.iter().filter(|pair| pair.state == pair.to_state);
        let block = |pair: &Match| {
            format!("moved {{\n  from = {}\n  to   = {}\n}}\n", pair.planned, pair.to)
        };
        within.map(block).collect::<Vec<_>>().join("\n")
    }

    /// The moves as a migration.
    pub fn to_migration(&self) -> Migration {
        Migration::new(self.moves.iter().map(|pair| {
            let step = Step::mv(pair.from.clone().into(), pair.to.clone().into());
            step.with_state(&pair.state).with_to_state(&pair.to_state)
        }))
    }

    /// The moves as a migration file, given each state's name, directory and workspace.
    pub fn to_migration_file<'a>(
        &self,
        directories: impl IntoIterator<Item = (&'a str, &'a str, &'a str)>,
    ) -> String {
        let mut file =
            String::from("# Each `dir` starts from the folder that holds this file.\nstates:\n");
        for (name, directory, workspace) in directories {
            let [name, directory, workspace] = [name, directory, workspace].map(scalar);
            let _ = writeln!(file, "  {name}:\n    dir: {directory}\n    workspace: {workspace}");
        }
        file.push_str(if self.moves.is_empty() { "steps: []\n" } else { "steps:\n" });
        for Match { state, from, to_state, to, .. } in &self.moves {
            let [from, to] = [from, to].map(|address| scalar(&address.to_string()));
            let _ = writeln!(file, "  - state: {}\n    mv: {from}\n    to: {to}", scalar(state));
            if to_state != state {
                let _ = writeln!(file, "    to_state: {}", scalar(to_state));
            }
        }
        file
    }
}

/// `text` as YAML, in quotes only where it needs them.
fn scalar(text: &str) -> String {
    let is_plain = |each: char| each.is_ascii_alphanumeric() || "._-/[]\"".contains(each);
    let reads_back = Value::from_yaml(text).is_ok_and(|read| read.as_str() == Some(text));
    if text.chars().all(is_plain) && reads_back { text.to_owned() } else { json::string(text) }
}

impl Match {
    fn new((state, gone): &Named<'_>, (to_state, new): &Named<'_>) -> Self {
        let from = gone.previous_address().unwrap_or(gone.address()).clone();
        let (planned, to) = (gone.address().clone(), new.address().clone());
        Self { state: (*state).to_owned(), from, planned, to_state: (*to_state).to_owned(), to }
    }

    /// The name of the state whose plan would destroy the object.
    pub fn state(&self) -> &str {
        &self.state
    }

    /// Its address in that state.
    pub fn from(&self) -> &Address {
        &self.from
    }

    /// The name of the state whose plan would create one.
    pub fn to_state(&self) -> &str {
        &self.to_state
    }

    /// The address of the new object.
    pub fn to(&self) -> &Address {
        &self.to
    }
}

impl NearMiss {
    fn new(gone: &Named<'_>, new: &Named<'_>) -> Self {
        let differing: Vec<_> = differences(gone, new).collect();
        let is_unknown = differing.is_empty();
        let names = if is_unknown { unknown_arguments(new.1) } else { differing };
        let attributes = names.into_iter().map(str::to_owned).collect();
        Self { pair: Match::new(gone, new), attributes, is_unknown }
    }

    /// Whether nothing is known to differ, but the new object's [`attributes`](Self::attributes)
    /// are unknown until it is applied, and it has no other argument to compare.
    pub fn is_unknown(&self) -> bool {
        self.is_unknown
    }

    /// The two objects.
    pub fn pair(&self) -> &Match {
        &self.pair
    }

    /// The names of the attributes in which they differ.
    pub fn attributes(&self) -> &[String] {
        &self.attributes
    }
}

/// The arguments of a new object that are unknown, if no argument says anything about it.
fn unknown_arguments(new: &ResourceChange) -> Vec<&str> {
    let is_argument = |name: &str| match &new.arguments {
        Some(names) => names.iter().any(|it| it == name),
        None => name != "id",
    };
    let arguments = || new.change().after().entries().filter(|(name, _)| is_argument(name));
    if arguments().any(|(_, value)| says_something(value)) {
        return Vec::new();
    }
    arguments().filter(|(_, value)| value.contains_unknown()).map(|(name, _)| name).collect()
}

fn says_something(value: &Value) -> bool {
    match value.as_slice() {
        Some(items) => items.iter().any(says_something),
        None if value.as_entries().is_some() => value.entries().any(|(_, it)| says_something(it)),
        None => !value.is_unknown() && !is_blank(value),
    }
}

fn differences<'a>(gone: &Named<'a>, new: &Named<'a>) -> impl Iterator<Item = &'a str> {
    let (before, after) = (gone.1.change().before(), new.1.change().after());
    let differing = after.entries().filter(|(name, new)| !fits_part(before.get(name), new));
    differing.map(|(name, _)| name)
}

fn fits_part(old: Option<&Value>, new: &Value) -> bool {
    old.map_or_else(|| new.is_unknown() || is_blank(new), |old| fits(old, new))
}

/// Whether `old` can be what `new` becomes once all of it is known.
fn fits(old: &Value, new: &Value) -> bool {
    if new.is_unknown() || (is_blank(old) && is_blank(new) && (old.is_null() || new.is_null())) {
        return true;
    }
    match (old.as_slice(), new.as_slice()) {
        (Some(old), Some(items)) if old.len() == items.len() => {
            old.iter().zip(items).all(|(old, new)| fits(old, new))
                // A set with unknown parts has no order yet.
                || (new.contains_unknown() && fits_in_any_order(old, items))
        }
        _ if old.as_entries().is_some() && new.as_entries().is_some() => {
            new.entries().all(|(key, part)| fits_part(old.get(key), part))
                && old.entries().all(|(key, part)| new.get(key).is_some() || is_blank(part))
        }
        _ => value::same(old, new),
    }
}

fn fits_in_any_order(old: &[Value], new: &[Value]) -> bool {
    let mut free: Vec<&Value> = old.iter().collect();
    let mut known_first: Vec<&Value> = new.iter().collect();
    known_first.sort_by_key(|item| (item.contains_unknown(), item.is_unknown()));
    known_first.into_iter().all(|item| {
        free.iter().position(|old| fits(old, item)).map(|at| free.swap_remove(at)).is_some()
    })
}

/// Many providers store an empty value for an argument that the configuration leaves out.
fn is_blank(value: &Value) -> bool {
    match value.view() {
        View::String(text) => text.is_empty(),
        View::Bool(flag) => !flag,
        View::Number(_) => value.as_i64() == Some(0),
        View::Sequence(items) => items.is_empty(),
        _ => value.is_null() || value.as_entries().is_some_and(<[_]>::is_empty),
    }
}
