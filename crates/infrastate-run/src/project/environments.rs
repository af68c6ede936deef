//! The environments of a project, and the one that is chosen.

use std::collections::BTreeMap;

use infrastate_cty::{Step, Value};

use super::{Setting, check_name};
use crate::{Reference, Template};

pub(super) const ENVIRONMENTS: &str = "environments";
pub(super) const ORIGINAL: &str = "original_environment";
/// The key that gives an environment's own name, unless the environment has such a key itself.
const NAME: &str = "name";

/// Each environment's values, and which one is chosen.
#[derive(Clone)]
pub(super) struct Environments {
    all: BTreeMap<String, Setting>,
    chosen: Option<String>,
    place: Setting,
}

impl Environments {
    /// Those of the file at `root`, and those `added` from Rust.
    pub(super) fn read(
        root: &Setting,
        added: &BTreeMap<String, Value>,
        chosen: Option<&str>,
    ) -> Self {
        let place = root.get(ENVIRONMENTS).unwrap_or_else(|| root.place(&[ENVIRONMENTS]));
        let mut all: BTreeMap<_, _> =
            place.entries().into_iter().map(|(name, values)| (name.to_owned(), values)).collect();
        for (name, values) in added {
            let values = place.child(name.as_str(), values.clone());
            if all.insert(name.clone(), values.clone()).is_some() {
                values.fault("the file has an environment of this name already");
            }
        }
        all.iter().for_each(|(name, values)| check(name, values));
        let environments = Self { all, chosen: chosen.map(str::to_owned), place };
        if let Some(name) = chosen.filter(|name| !environments.all.contains_key(*name)) {
            environments.refuse(name);
        }
        environments
    }

    /// Each environment that is not chosen, with these environments as they would be if it were.
    pub(super) fn alternatives(&self) -> impl Iterator<Item = (String, Self)> {
        let others = self.all.keys().filter(|name| Some(*name) != self.chosen.as_ref());
        others.map(|name| (name.clone(), Self { chosen: Some(name.clone()), ..self.clone() }))
    }

    fn refuse(&self, name: &str) {
        let missing = self.place.no_such("environment", name, self.names());
        match self.is_empty() {
            true => self.place.fault(format_args!("{missing}; the project has none")),
            false if missing.ends_with('?') => self.place.fault(missing),
            false => self.place.fault(format_args!("{missing}; there are {}", self.listed())),
        }
    }

    /// Checks the name of the environment that has the states with no cluster.
    pub(super) fn check_original(&self, name: &str, root: &Setting) {
        if !self.all.contains_key(name) {
            root.place(&[ORIGINAL]).fault(root.no_such("environment", name, self.names()));
        }
    }

    /// A default would sooner or later send a change to the wrong environment.
    pub(super) fn require_choice(&self) {
        if self.chosen.is_none() && !self.is_empty() {
            self.place.fault(self.no_choice());
        }
    }

    fn no_choice(&self) -> String {
        format!("no environment is chosen; name one of {} with --env", self.listed())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Whether it is clear what a reference stands for.
    pub(super) fn is_settled(&self) -> bool {
        self.chosen.as_ref().map_or(self.is_empty(), |name| self.all.contains_key(name))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.all.keys().map(String::as_str)
    }

    fn listed(&self) -> String {
        self.names().collect::<Vec<_>>().join(", ")
    }

    /// The part of the chosen environment that `reference` leads to.
    pub(super) fn look_up(&self, reference: &Reference) -> Result<Setting, String> {
        let chosen = self.chosen.as_ref().and_then(|name| self.all.get_key_value(name));
        let Some((name, values)) = chosen else {
            let why = match self.is_empty() {
                true => "the project has no environments".to_owned(),
                false => self.no_choice(),
            };
            return Err(reference.flaw(why).1);
        };
        match reference.path().steps() {
            [] => {
                let advice = "a key must follow, as in ${{ environment.name }}";
                Err(reference.flaw(advice).1)
            }
            [Step::Key(key)] if key == NAME && values.value().get(NAME).is_none() => {
                Ok(values.child(NAME, name.into()))
            }
            [Step::Key(key), ..] if values.value().get(key).is_none() => {
                Err(reference.flaw(self.lacks(name, values, key)).1)
            }
            _ => values.follow(reference),
        }
    }

    fn lacks(&self, name: &str, values: &Setting, key: &str) -> String {
        match self.all.iter().find(|(_, other)| other.value().get(key).is_some()) {
            Some((other, _)) => {
                format!("the environment {name:?} lacks the key {key:?}, which {other:?} has")
            }
            None => {
                let keys = values.value().entries().map(|(key, _)| key).chain([NAME]);
                format!("in the environment {name:?} {}", values.no_such("key", key, keys))
            }
        }
    }
}

fn check(name: &str, values: &Setting) {
    check_name(name, values);
    values.entries();
    if values.value().contains_unknown() {
        values.fault("an environment's value cannot be unknown");
    }
    match Template::try_parse(values.value()) {
        Ok(template) => template.references().into_iter().for_each(|reference| {
            values.fault_at(reference.place(), "an environment's value cannot hold a reference");
        }),
        Err((place, message)) => values.fault_at(&place, message),
    }
}
