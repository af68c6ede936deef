//! A Pulumi unit's keys in a project.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use infrastate_cty::Value;
use serde::{Deserialize, Serialize};

use super::backend;
use super::project_file::ProjectFile;
use crate::program::Spellings;
use crate::program::settings::{check_name, plain_text};
use crate::program::tree::tidy;
use crate::{Definition, Result, Setting};

const KEYS: [&str; 6] =
    ["directory", "stack", "backend", "run_program_on_destroy", "program", "env"];
const NAME_RULE: &str = "a stack's name has only letters, digits, `-`, `_` and `.`";

/// What is stored with the unit. Paths start from the project's directory.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Settings {
    pub(super) directory: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) stack: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) backend: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) run_program_on_destroy: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) program: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) env: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Spellings::is_empty")]
    pub(super) spellings: Spellings,
    /// The other environments in which these settings lead to the same stack.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) same_in: Vec<String>,
    /// The stacks that the unit names in the other environments.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) stacks_elsewhere: BTreeSet<String>,
}

impl Settings {
    /// Reads the unit's key `pulumi`, and reports its faults.
    pub(super) fn check(unit: &Definition<'_>) -> Self {
        let Some(pulumi) = unit.settings().require("pulumi") else { return Self::default() };
        let mut settings = Self::read(&pulumi);
        if settings.stack.is_none() && !is_name(unit.name()) {
            pulumi.fault(format_args!("{NAME_RULE}, so name one with the key `stack`"));
        }
        for (name, other) in unit.settings_elsewhere() {
            let Some(other) = other.get("pulumi").map(|it| Self::read(&it)) else { continue };
            if other.place(unit.name()) == settings.place(unit.name()) {
                settings.same_in.push(name);
            }
            settings.stacks_elsewhere.extend(other.stack);
        }
        Self { spellings: Spellings::of(unit), ..settings }
    }

    /// `pulumi` is a path or a mapping.
    fn read(pulumi: &Setting) -> Self {
        let mut directory = Some(pulumi.clone());
        if pulumi.value().as_entries().is_some() {
            pulumi.allow_only(&KEYS);
            directory = pulumi.require("directory");
        }
        let env = pulumi.get("env");
        let env = env.iter().flat_map(Setting::entries).filter_map(|(name, value)| {
            check_variable(name, &value);
            Some((name.to_owned(), plain_text(&value)?))
        });
        let runs_program = pulumi.get("run_program_on_destroy").and_then(|flag| flag.read());
        Self {
            directory: directory.and_then(|it| check_directory(&it)).unwrap_or_default(),
            stack: pulumi.get("stack").and_then(|name| check_stack(&name)),
            backend: pulumi.get("backend").and_then(|url| check_backend(&url)),
            run_program_on_destroy: runs_program.unwrap_or(false),
            program: pulumi.get("program").and_then(|program| program.read()),
            env: env.collect(),
            ..Self::default()
        }
    }

    /// The name of the stack, for a unit that has not been deployed.
    pub(super) fn stack_of<'a>(&'a self, unit: &'a str) -> &'a str {
        self.stack.as_deref().unwrap_or(unit)
    }

    /// What decides the stack that `unit` would have.
    pub(super) fn place<'a>(&'a self, unit: &'a str) -> (&'a Path, Option<&'a str>, &'a str) {
        (&self.directory, self.backend.as_deref(), self.stack_of(unit))
    }

    pub(super) fn to_config(&self) -> Value {
        // Text always has a value.
        Value::from_serialize(self).unwrap_or_else(|_| Value::null())
    }

    pub(super) fn from_config(config: &Value) -> Result<Self> {
        Ok(config.deserialize_into()?)
    }

    /// These settings, with those of `current` that only say how to run Pulumi.
    pub(super) fn run_as(self, current: Self) -> Self {
        let Self { program, env, run_program_on_destroy, .. } = current;
        Self { program, env, run_program_on_destroy, ..self }
    }
}

/// Whether Pulumi takes it as the name of a stack or a project, and a path as one plain part.
pub(super) fn is_name(name: &str) -> bool {
    let is_fit = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    name.bytes().all(is_fit) && !matches!(name, "" | "." | "..")
}

/// `stack` without its organization and project.
pub(super) fn short_name(stack: &str) -> &str {
    stack.rsplit('/').next().unwrap_or(stack)
}

fn check_directory(directory: &Setting) -> Option<PathBuf> {
    if let Err(error) = ProjectFile::require(&directory.read_path()?) {
        directory.fault(error);
    }
    Some(tidy(Path::new(&directory.read_text()?)))
}

fn check_stack(setting: &Setting) -> Option<String> {
    let name = plain_text(setting)?;
    if name.split('/').count() > 3 || !name.split('/').all(is_name) {
        setting.fault(format_args!("{NAME_RULE}, and may follow `ORGANIZATION/PROJECT/`"));
    }
    Some(name)
}

fn check_backend(setting: &Setting) -> Option<String> {
    let url = plain_text(setting)?;
    if !url.contains("://") || url.starts_with("pulumi+") {
        setting.fault("a URL for `pulumi login` is required, such as file://. or s3://bucket");
    } else if !backend::split_credentials(&url).1.is_empty() {
        setting.fault("this URL is stored; put one with a credential in PULUMI_BACKEND_URL");
    }
    Some(url)
}

fn check_variable(name: &str, place: &Setting) {
    match name {
        "PULUMI_BACKEND_URL" => place.fault("name the backend with the key `backend`"),
        "PULUMI_STACK" => place.fault("name the stack with the key `stack`"),
        "PULUMI_CONFIG_PASSPHRASE" | "PULUMI_ACCESS_TOKEN" => {
            place.fault("these settings are stored; set this variable in your own environment");
        }
        _ => check_name(name, place),
    }
}
