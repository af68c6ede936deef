//! A tofu unit's keys in a project.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use infrastate_cty::Value;
use serde::{Deserialize, Serialize};

use super::Client;
use super::backend::is_workspace_name;
use super::place::Keeper;
use super::sources::has_configuration;
use crate::program::Spellings;
use crate::program::settings::{check_name, plain_text, program_path};
use crate::program::tree::tidy;
use crate::{Definition, Result, Setting};

const KEYS: [&str; 9] = [
    "module",
    "workspace",
    "backend_config",
    "var_files",
    "state",
    "program",
    "env",
    "pass_env",
    "ignore",
];

/// What is stored with the unit. Paths start from the project's directory, apart from `ignore`.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Settings {
    pub(super) module: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) workspace: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) backend_config: Vec<BackendConfig>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) var_files: Vec<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) state: Option<Keeper>,
    #[serde(skip_serializing_if = "Option::is_none")]
    program: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    env: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pass_env: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) ignore: Vec<PathBuf>,
    #[serde(skip_serializing_if = "Spellings::is_empty")]
    pub(super) spellings: Spellings,
    /// The other environments in which these settings lead to the same state of the module's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) same_in: Vec<String>,
}

/// One `-backend-config` of `init`.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum BackendConfig {
    File(PathBuf),
    Values(Value),
}

impl BackendConfig {
    pub(super) fn file(&self) -> Option<&PathBuf> {
        match self {
            Self::File(file) => Some(file),
            Self::Values(_) => None,
        }
    }
}

impl Settings {
    /// Reads the unit's key `tofu`, and reports its faults.
    pub(super) fn check(unit: &Definition<'_>) -> Self {
        let Some(tofu) = unit.settings().require("tofu") else { return Self::default() };
        let mut settings = Self::read(&tofu, unit.directory());
        for (name, other) in unit.settings_elsewhere() {
            let other = other.get("tofu").map(|tofu| Self::read(&tofu, unit.directory()));
            if other.is_some_and(|other| other.finds_same_state(&settings)) {
                settings.same_in.push(name);
            }
        }
        settings.spellings = Spellings::of(unit);
        settings
    }

    /// `tofu` is a path or a mapping.
    fn read(tofu: &Setting, directory: &Path) -> Self {
        let mut module = Some(tofu.clone());
        if tofu.value().as_entries().is_some() {
            tofu.allow_only(&KEYS);
            module = tofu.require("module");
        }
        let module = module.and_then(|module| check_module(&module)).unwrap_or_default();
        let list = |key| tofu.get(key).into_iter().flat_map(|list| list.items());
        let file = |setting: &Setting| find_file(setting, directory, &module);
        let backend_config =
            list("backend_config").filter_map(|item| match item.value().as_entries() {
                Some(_) => Some(BackendConfig::Values(backend_values(&item))),
                None => file(&item).map(BackendConfig::File),
            });
        let env = tofu.get("env");
        let env = env.iter().flat_map(Setting::entries).filter_map(|(name, value)| {
            check_variable(name, &value);
            Some((name.to_owned(), plain_text(&value)?))
        });
        let pass_env = list("pass_env").filter_map(|item| {
            let pattern: String = item.read()?;
            check_variable(&pattern, &item);
            Some(pattern)
        });
        Self {
            workspace: tofu.get("workspace").and_then(|name| check_workspace(&name)),
            backend_config: backend_config.collect(),
            var_files: list("var_files").filter_map(|item| file(&item)).collect(),
            state: tofu.get("state").and_then(|keeper| keeper.read()),
            program: tofu.get("program").and_then(|program| program.read()),
            env: env.collect(),
            pass_env: pass_env.collect(),
            ignore: list("ignore").filter_map(|path| path.read_text()).map(Into::into).collect(),
            module,
            ..Self::default()
        }
    }

    pub(super) fn to_config(&self) -> Value {
        // Text always has a value.
        Value::from_serialize(self).unwrap_or_else(|_| Value::null())
    }

    pub(super) fn from_config(config: &Value) -> Result<Self> {
        Ok(config.deserialize_into()?)
    }

    /// These settings, with those of `current` that only say how to run the client.
    pub(super) fn run_as(self, current: Self) -> Self {
        let Self { program, env, pass_env, ignore, .. } = current;
        Self { program, env, pass_env, ignore, ..self }
    }

    /// Whether both would use one state of the module's, if its backend takes no variable.
    pub(super) fn finds_same_state(&self, other: &Self) -> bool {
        let workspace = |it: &Self| it.workspace.clone().filter(|name| name != "default");
        (&self.module, workspace(self), &self.backend_config, &self.env)
            == (&other.module, workspace(other), &other.backend_config, &other.env)
            && ![self.state, other.state].contains(&Some(Keeper::Store))
    }

    /// `client`, with what the unit adds. A program's path starts from `directory`.
    pub(super) fn client(&self, client: &Client, directory: &Path) -> Client {
        let client = self.pass_env.iter().fold(client.clone(), Client::with_passed_env);
        let client =
            self.env.iter().fold(client, |client, (name, value)| client.with_env(name, value));
        let program = self.program.as_ref().map(|it| program_path(it, directory));
        program.into_iter().fold(client, Client::with_program)
    }
}

fn check_module(module: &Setting) -> Option<PathBuf> {
    let path = module.read_path()?;
    if let Err(error) = has_configuration(&path) {
        module.fault(error);
    }
    Some(tidy(Path::new(&module.read_text()?)))
}

/// A file's path may start from the module, as on the client's command line, or from the project.
fn find_file(setting: &Setting, directory: &Path, module: &Path) -> Option<PathBuf> {
    let written = PathBuf::from(plain_text(setting)?);
    let candidates = [module.join(&written), written];
    let real = candidates.each_ref().map(|path| directory.join(path).canonicalize().ok());
    let [in_module, in_project] = candidates;
    match real {
        [Some(one), Some(other)] if one != other => setting.fault(format_args!(
            "both {} and {} exist; rename one, or write a path that fits only one",
            in_module.display(),
            in_project.display()
        )),
        [_, Some(_)] => return Some(tidy(&in_project)),
        [Some(_), None] => return Some(tidy(&in_module)),
        [None, None] => {
            setting.fault("there is no such file, in the module or beside the project file")
        }
    }
    None
}

/// The client converts text to each attribute's type, so a number can keep its spelling.
fn backend_values(setting: &Setting) -> Value {
    let value = setting.value();
    if setting.get("secret").is_some_and(|secret| secret.get("env").is_some()) {
        setting.fault("these settings are stored; give the backend a secret in its own variable");
    }
    match (value.as_entries(), value.as_slice()) {
        (Some(_), _) => {
            Value::object(setting.entries().iter().map(|(k, v)| (*k, backend_values(v))))
        }
        (_, Some(_)) => Value::tuple(setting.items().iter().map(backend_values)),
        _ if value.is_null() || value.as_bool().is_some() => value.clone(),
        _ => plain_text(setting).map_or_else(Value::null, Value::from),
    }
}

fn check_workspace(setting: &Setting) -> Option<String> {
    let name = setting.read_text()?;
    if !is_workspace_name(&name) {
        setting.fault("a workspace's name has only letters, digits and marks such as - and _");
    }
    Some(name)
}

fn check_variable(name: &str, place: &Setting) {
    if name == "TF_WORKSPACE" {
        place.fault("name the workspace with the key `workspace`");
    } else if name == "TF_DATA_DIR" {
        place.fault("the runner gives each unit a TF_DATA_DIR of its own");
    } else {
        check_name(name, place);
    }
}
