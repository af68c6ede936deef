//! A recorded backend block, on its way to becoming our backend's settings.

use std::collections::BTreeMap;
use std::path::Path;

use infrastate_cty::Value;
use infrastate_storage::Result;

use crate::directory::{Environment, refusal};

pub(super) struct Block<'a> {
    pub(super) settings: BTreeMap<String, Value>,
    /// It becomes the stack.
    pub(super) workspace: String,
    pub(super) directory: &'a Path,
    pub(super) environment: &'a Environment,
}

impl Block<'_> {
    pub(super) fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.settings.insert(name.to_owned(), value.into());
    }

    pub(super) fn text(&self, name: &str) -> Option<String> {
        self.settings.get(name)?.as_str().map(str::to_owned)
    }

    pub(super) fn required(&self, name: &str) -> Result<String> {
        self.text(name).ok_or_else(|| refusal(format!("its backend has no {name}")))
    }

    /// Gives each setting that is missing the value of its variable.
    pub(super) fn fill(&mut self, variables: &[(&str, &str)]) {
        for (name, variable) in variables {
            if let Some(value) = self.environment.get(variable) {
                self.settings.entry((*name).to_owned()).or_insert(value.into());
            }
        }
    }

    pub(super) fn fill_by_prefix(&mut self, prefix: &str, names: &[&str]) {
        for name in names {
            self.fill(&[(name, &format!("{prefix}{}", name.to_ascii_uppercase()))]);
        }
    }

    /// For a backend that reads the clients' variables and files for itself.
    pub(super) fn pass_on_surroundings(&mut self) -> Result<()> {
        let given = self.environment.0.iter().map(|(name, value)| (name.clone(), value.clone()));
        self.set("env", Value::object(given));
        self.set("working_directory", path_value(self.directory)?);
        Ok(())
    }

    /// Makes the path or paths in the setting `name` start where the client would start them.
    pub(super) fn anchor(&mut self, name: &str) -> Result<()> {
        let (directory, home) = (self.directory, self.environment.get("HOME"));
        let anchored = |value: &Value| {
            let Some(path) = value.as_str() else { return Ok(value.clone()) };
            path_value(&match path.strip_prefix("~/").zip(home.as_ref()) {
                Some((rest, home)) => Path::new(home).join(rest),
                None => directory.join(path),
            })
        };
        if let Some(value) = self.settings.get_mut(name) {
            *value = match value.as_slice() {
                Some(paths) => {
                    Value::tuple(paths.iter().map(anchored).collect::<Result<Vec<_>>>()?)
                }
                None => anchored(value)?,
            };
        }
        Ok(())
    }
}

/// An empty setting means what an absent one does. `false` is judged backend by backend.
pub(super) fn says_something(value: &Value) -> bool {
    match (value.as_str(), value.as_slice(), value.as_entries()) {
        (Some(text), ..) => !text.is_empty(),
        (_, Some(items), _) => !items.is_empty(),
        (.., Some(entries)) => entries.iter().any(|(_, each)| !each.is_null()),
        _ => true,
    }
}

pub(super) fn path_value(path: &Path) -> Result<Value> {
    path.to_str().map(Value::from).ok_or_else(|| refusal("its path is not UTF-8"))
}
