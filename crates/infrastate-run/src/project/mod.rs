//! Units, their wiring and their runners, checked as a whole.

mod args;
mod builder;
mod definition;
mod environments;
mod file;
mod header;
mod renames;
mod setting;
mod spelling;
mod substitution;
mod unit;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use infrastate_cty::Value;
use infrastate_model::StateQuery;
use infrastate_resolve::Graph;

pub(crate) use args::{Args, put};
pub use builder::ProjectBuilder;
pub use definition::Definition;
pub use header::ProjectHeader;
pub use setting::Setting;
pub use unit::Unit;

use crate::Runner;

/// Units that are ready to run: their wiring fits, and their runners accept their settings.
///
/// Cloning is cheap.
#[derive(Clone)]
pub struct Project(pub(crate) Arc<Checked>);

pub(crate) struct Checked {
    header: ProjectHeader,
    pub(crate) directory: PathBuf,
    graph: Graph,
    pub(crate) units: HashMap<String, CheckedUnit>,
    pub(crate) runners: BTreeMap<String, Arc<dyn Runner>>,
    root: Setting,
}

pub(crate) struct CheckedUnit {
    pub(crate) runner: Arc<dyn Runner>,
    pub(crate) config: Value,
    pub(crate) args: Args,
    /// The name that it had before, which no other unit has or claims.
    pub(crate) previously: Option<String>,
}

impl Project {
    /// A builder with no name, runners or units.
    pub fn builder() -> ProjectBuilder {
        ProjectBuilder::default()
    }

    /// Its name, which is the project of each unit's state.
    pub fn name(&self) -> &str {
        self.0.header.name()
    }

    /// The name that it had before, if it says that it was renamed.
    pub fn previous_name(&self) -> Option<&str> {
        self.0.header.previous_name()
    }

    /// The environment that was chosen, which decides the [cluster](ProjectHeader::cluster) of its states.
    pub fn environment(&self) -> Option<&str> {
        self.0.header.environment()
    }

    /// The absolute path of the file that it was read from. Symbolic links are not resolved.
    pub fn file(&self) -> Option<&Path> {
        self.0.header.file.as_deref()
    }

    /// Its names and its backend.
    pub fn header(&self) -> &ProjectHeader {
        &self.0.header
    }

    /// Its units and edges, to walk or draw.
    pub fn graph(&self) -> &Graph {
        &self.0.graph
    }

    /// The top of its file, to report faults on that only an operation can find.
    pub(crate) fn root(&self) -> Setting {
        self.0.root.afresh(&self.0.directory)
    }
}

impl fmt::Debug for Project {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut project = formatter.debug_struct("Project");
        project.field("name", &self.name()).field("graph", self.graph()).finish_non_exhaustive()
    }
}

fn check_name(name: &str, place: &Setting) {
    if StateQuery::new(name, name).is_err() {
        place.fault("a name is 1 to 255 bytes of text");
    } else if name.trim() != name {
        // It would look like the name without, and have other states.
        place.fault("a name cannot start or end with a space");
    }
}
