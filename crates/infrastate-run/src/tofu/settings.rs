//! A tofu unit's keys in a project.

use std::collections::BTreeMap;
use std::path::PathBuf;

use infrastate_cty::Value;
use serde::{Deserialize, Serialize};

use super::Client;
use super::client::is_reserved;
use super::sources::{has_configuration, with_slashes};
use crate::{Result, Setting};

/// What is stored with the unit.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Settings {
    pub(super) module: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    program: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    env: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pass_env: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) ignore: Vec<PathBuf>,
}

impl Settings {
    /// Reads the value of `tofu`, which is a path or a mapping, and reports its faults.
    pub(super) fn check(tofu: &Setting) -> Self {
        let mut module = Some(tofu.clone());
        if tofu.value().as_entries().is_some() {
            tofu.allow_only(&["module", "program", "env", "pass_env", "ignore"]);
            module = tofu.require("module");
        }
        let list = |key| tofu.get(key).into_iter().flat_map(|list| list.items());
        let env = tofu.get("env");
        let env = env.iter().flat_map(Setting::entries).filter_map(|(name, value)| {
            check_variable(name, &value);
            let text: String = value.read()?;
            if text.contains("${{") {
                value.fault("a reference is not evaluated here; give the module a variable");
            }
            Some((name.to_owned(), text))
        });
        let pass_env = list("pass_env").filter_map(|item| {
            let pattern: String = item.read()?;
            check_variable(&pattern, &item);
            Some(pattern)
        });
        Self {
            module: module.and_then(|module| check_module(&module)).unwrap_or_default(),
            program: tofu.get("program").and_then(|program| program.read()),
            env: env.collect(),
            pass_env: pass_env.collect(),
            ignore: list("ignore").filter_map(|path| path.read()).collect(),
        }
    }

    pub(super) fn to_config(&self) -> Value {
        // Text always has a value.
        Value::from_serialize(self).unwrap_or_else(|_| Value::null())
    }

    pub(super) fn from_config(config: &Value) -> Result<Self> {
        Ok(config.deserialize_into()?)
    }

    /// `client`, with what the unit adds. A program's path starts from `directory`.
    pub(super) fn client(&self, client: &Client, directory: &std::path::Path) -> Client {
        let client = self.pass_env.iter().fold(client.clone(), Client::with_passed_env);
        let client =
            self.env.iter().fold(client, |client, (name, value)| client.with_env(name, value));
        match &self.program {
            Some(path) if path.contains(std::path::is_separator) => {
                client.with_program(directory.join(path))
            }
            Some(name) => client.with_program(name),
            None => client,
        }
    }
}

fn check_module(module: &Setting) -> Option<PathBuf> {
    let path = module.read_path()?;
    if let Err(error) = has_configuration(&path) {
        module.fault(error);
    }
    Some(with_slashes(module.read::<PathBuf>()?.components().collect()))
}

fn check_variable(name: &str, place: &Setting) {
    if is_reserved(name) {
        place.fault(format_args!("{name} would change how the runner drives the client"));
    } else if name.is_empty() || name.contains(['=', '\0', '$', ' ']) {
        place.fault("the bare name of a variable is required, such as AWS_REGION");
    }
}
