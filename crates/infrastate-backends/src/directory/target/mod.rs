//! From a recorded backend block to one of our backends.
//!
//! A setting is passed on under its own name, translated, or dropped because it cannot change which
//! state is reached, as whom, or what a write stores. The backend refuses whatever else is left.

mod azurerm;
mod block;
mod consul;
mod gcs;
mod http;
mod kubernetes;
mod pg;
mod s3;
mod tfe;

use std::collections::BTreeMap;
use std::path::Path;

use infrastate_cty::Value;
use infrastate_model::StateQuery;
use infrastate_storage::{Key, Result};

use self::block::{Block, path_value, says_something};
use super::record::Record;
use super::{Environment, refusal};

type Mapping = fn(&mut Block<'_>) -> Result<Place>;

/// Each backend type, and what turns its block into our settings.
const TYPES: &[(&str, Mapping)] = &[
    ("azurerm", azurerm::map),
    ("cloud", tfe::cloud),
    ("consul", consul::map),
    ("gcs", gcs::map),
    ("http", http::map),
    ("kubernetes", kubernetes::map),
    ("local", local),
    ("pg", pg::map),
    ("remote", tfe::remote),
    ("s3", s3::map),
];

/// What to open, and the state in it.
pub(super) struct Target {
    pub(super) backend_type: String,
    pub(super) scheme: &'static str,
    pub(super) key: Key,
    pub(super) settings: BTreeMap<String, Value>,
}

/// One of our backends, and the project in it.
struct Place {
    scheme: &'static str,
    project: String,
}

impl Place {
    fn new(scheme: &'static str, project: impl Into<String>) -> Self {
        Self { scheme, project: project.into() }
    }
}

impl Target {
    pub(super) fn new(record: Record, directory: &Path, environment: &Environment) -> Result<Self> {
        let Record { backend_type, mut settings, workspace, .. } = record;
        let Some((_, map)) = TYPES.iter().find(|(name, _)| *name == backend_type) else {
            let choices: Vec<&str> = TYPES.iter().map(|(name, _)| *name).collect();
            return Err(refusal(format!(
                "its backend type {backend_type:?} is not supported; the choices are {}",
                choices.join(", ")
            )));
        };
        settings.retain(|name, value| name == "workspace_key_prefix" || says_something(value));
        let mut block = Block { settings, workspace, directory, environment };
        let Place { scheme, project } = map(&mut block)?;
        let key = Key::state(StateQuery::new(project, block.workspace)?);
        Ok(Self { backend_type, scheme, key, settings: block.settings })
    }
}

fn local(block: &mut Block<'_>) -> Result<Place> {
    block.set("root", path_value(block.directory)?);
    block.set("follow_links", true);
    Ok(Place::new("tofu+local", "."))
}
