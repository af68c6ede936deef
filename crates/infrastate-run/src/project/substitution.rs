//! The references that are settled when a project is read, before any runner sees its settings.
//!
//! Those are references to the environment, and to arguments whose spelling their value has lost.
//! All others stay in the text, for a [`Template`](crate::Template) to evaluate later.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use infrastate_cty::MAX_DEPTH;
use infrastate_cty::{Path, Step, Type, Value};

use super::Setting;
use super::environments::Environments;
use crate::Reference;
use crate::template::{OPEN, find_references};

pub(super) const ENVIRONMENT: &str = "environment";
/// The bytes that a value counts for, besides its text.
const VALUE_WEIGHT: usize = 8;

/// What references can lead to in one unit, or at the top of a project.
#[derive(Clone)]
pub(super) struct Scope {
    environments: Arc<Environments>,
    /// The bytes that references may still bring into the project.
    room: Arc<AtomicUsize>,
    pub(super) args: BTreeMap<String, Setting>,
    /// Whether the unit has an input, or an argument, that is called `environment`.
    pub(super) has_rival_input: bool,
    pub(super) has_rival_arg: bool,
}

impl Scope {
    pub(super) fn new(environments: Environments, size_limit: usize) -> Self {
        Self {
            environments: Arc::new(environments),
            room: Arc::new(size_limit.into()),
            args: BTreeMap::new(),
            has_rival_input: false,
            has_rival_arg: false,
        }
    }

    pub(super) fn environment_names(&self) -> Vec<String> {
        self.environments.names().map(str::to_owned).collect()
    }

    /// The same scope in each of the other environments.
    pub(super) fn alternatives(&self) -> impl Iterator<Item = (String, Self)> {
        self.environments.alternatives().map(|(name, environments)| {
            let room = Arc::new(self.room.load(Ordering::Relaxed).into());
            (name, Self { environments: Arc::new(environments), room, ..self.clone() })
        })
    }

    /// The value of `setting` with its references settled, and the spellings that they brought.
    /// Text whose reference is at fault becomes unknown.
    pub(super) fn substitute(&self, setting: &Setting) -> (Value, BTreeMap<Path, String>) {
        let mut walk = Walk { scope: self, setting, path: Path::new(), spellings: BTreeMap::new() };
        let value = walk.value(setting.value());
        (value.unwrap_or_else(|| setting.value().clone()), walk.spellings)
    }

    /// `None` leaves `reference` for later.
    fn look_up(&self, reference: &Reference) -> Result<Option<Setting>, String> {
        let is_units_own = (self.has_rival_input || self.has_rival_arg)
            && (self.environments.is_empty() || reference.path().is_empty());
        if reference.name() != ENVIRONMENT || is_units_own {
            let part = self.args.get(reference.name()).and_then(|arg| arg.follow(reference).ok());
            return Ok(part.filter(|part| part.spelling().is_some()));
        }
        if self.has_rival_input {
            let why = "this could be the environment or the input of that name; rename the input";
            return Err(reference.flaw(why).1);
        }
        let found = self.environments.look_up(reference)?;
        let spend = |room: usize| (room > 0).then(|| room.saturating_sub(weight(found.value(), 0)));
        match self.room.fetch_update(Ordering::Relaxed, Ordering::Relaxed, spend) {
            Ok(_) => Ok(Some(found)),
            Err(_) => Err("references to the environment pass the project's size limit".into()),
        }
    }
}

fn weight(value: &Value, depth: usize) -> usize {
    let inner = |part| if depth < MAX_DEPTH { weight(part, depth + 1) } else { 0 };
    let items = value.as_slice().unwrap_or_default().iter().map(inner);
    let entries = value.entries().map(|(key, part)| key.len() + inner(part));
    VALUE_WEIGHT + value.as_str().map_or(0, str::len) + items.chain(entries).sum::<usize>()
}

struct Walk<'a> {
    scope: &'a Scope,
    setting: &'a Setting,
    path: Path,
    spellings: BTreeMap<Path, String>,
}

impl Walk<'_> {
    /// `None` if nothing in `value` changes.
    fn value(&mut self, value: &Value) -> Option<Value> {
        if let Some(text) = value.as_str() {
            let settled = self.text(text).unwrap_or_else(|why| {
                self.setting.fault_at(&self.path, why);
                Some(Value::unknown(Type::Dynamic))
            });
            return Some(settled?.sensitive_if(value.is_sensitive()));
        }
        if self.path.steps().len() > MAX_DEPTH {
            return None;
        }
        let items = value.as_slice().unwrap_or_default().iter().enumerate();
        let items = items.map(|(nth, item)| (Step::from(nth), item));
        let mut changed = BTreeMap::new();
        for (step, part) in items.chain(value.entries().map(|(key, part)| (key.into(), part))) {
            self.path.push(step.clone());
            self.check_key(&step);
            changed.extend(self.value(part).map(|part| (step, part)));
            self.path.pop();
        }
        (!changed.is_empty())
            .then(|| value.rebuild(|step, old| changed.remove(&step).unwrap_or(old.clone())))
    }

    fn check_key(&self, step: &Step) {
        if let Step::Key(key) = step
            && find_references(key).iter().any(|(_, each)| each.name() == ENVIRONMENT)
        {
            self.setting.fault_at(&self.path, "a key cannot hold a reference");
        }
    }

    fn text(&mut self, text: &str) -> Result<Option<Value>, String> {
        let (mut pieces, mut done, mut is_sensitive) = (Vec::new(), 0, false);
        for (range, reference) in find_references(text) {
            let Some(found) = self.scope.look_up(&reference)? else { continue };
            if range.len() == text.len() {
                for (inner, spelling) in found.spellings() {
                    let path = self.path.steps().iter().chain(inner.steps()).cloned().collect();
                    self.spellings.insert(path, spelling);
                }
                return Ok(Some(found.value().clone()));
            }
            let piece = match (found.spelling(), found.value().view()) {
                (Some(spelling), _) => spelling.to_owned(),
                (None, view) => reference.piece(view).map_err(|(_, why)| why)?,
            };
            pieces.extend([text[done..range.start].to_owned(), piece]);
            is_sensitive |= found.value().is_sensitive();
            done = range.end;
        }
        if pieces.is_empty() {
            return Ok(None);
        }
        pieces.push(text[done..].to_owned());
        let joined = pieces.concat();
        // A value that ends in `$` would turn the reference after it into plain text.
        let is_kept = |mark: &str| {
            let apart: usize = pieces.iter().map(|piece| piece.matches(mark).count()).sum();
            joined.matches(mark).count() == apart
        };
        if !is_kept(OPEN) || !is_kept(&format!("${OPEN}")) {
            return Err(format!("a value and the text beside it would form {OPEN} or ${OPEN}"));
        }
        Ok(Some(Value::from(joined).sensitive_if(is_sensitive)))
    }
}
