//! Units, their wiring and their runners, checked as a whole.

mod args;
mod definition;
mod environments;
mod file;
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
use infrastate_resolve::{self as resolve, Graph, Hub, Instance, Library, Wiring};

pub(crate) use args::{Args, put, rebuild};
pub use definition::Definition;
use environments::Environments;
pub use setting::Setting;
use substitution::Scope;
pub use unit::Unit;

use crate::error::no_such;
use crate::{Result, Runner};

const DEFAULT_SIZE_LIMIT: usize = 64 << 20;

/// Units that are ready to run: their wiring fits, and their runners accept their settings.
///
/// Cloning is cheap.
#[derive(Clone)]
pub struct Project(pub(crate) Arc<Checked>);

pub(crate) struct Checked {
    name: String,
    previous_name: Option<String>,
    environment: Option<String>,
    file: Option<PathBuf>,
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
        &self.0.name
    }

    /// The name that it had before, if it says that it was renamed.
    pub fn previous_name(&self) -> Option<&str> {
        self.0.previous_name.as_deref()
    }

    /// The environment that was chosen, which is the cluster of each unit's state.
    pub fn environment(&self) -> Option<&str> {
        self.0.environment.as_deref()
    }

    /// The absolute path of the file that it was read from. Symbolic links are not resolved.
    pub fn file(&self) -> Option<&Path> {
        self.0.file.as_deref()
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

/// Puts a [`Project`] together, from Rust or from a file.
///
/// [`build`](Self::build) and [`load`](Self::load) read files, and block while they do.
#[derive(Default)]
#[must_use]
pub struct ProjectBuilder {
    name: Option<String>,
    previous_name: Option<String>,
    environment: Option<String>,
    environments: BTreeMap<String, Value>,
    file: Option<PathBuf>,
    directory: PathBuf,
    size_limit: Option<usize>,
    library: Library,
    wiring: Wiring,
    units: Vec<Unit>,
    runners: BTreeMap<String, Arc<dyn Runner>>,
    root: Option<Setting>,
}

impl ProjectBuilder {
    /// Sets the name. A file has its own.
    pub fn with_name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Says that the project was deployed as `name`, as `previously` does at the top of a file.
    pub fn with_previous_name(mut self, name: impl Into<String>) -> Self {
        self.previous_name = Some(name.into());
        self
    }

    /// Chooses one of the project's environments, as `--env` does. A project that has any needs it.
    pub fn with_environment(mut self, name: impl Into<String>) -> Self {
        self.environment = Some(name.into());
        self
    }

    /// Adds an environment, as an entry of a file's `environments` does. `values` is an object.
    pub fn with_environment_values(
        mut self,
        name: impl Into<String>,
        values: impl Into<Value>,
    ) -> Self {
        self.environments.insert(name.into(), values.into());
        self
    }

    /// Sets where relative paths start. The default is the current directory, or that of the file.
    pub fn with_directory(mut self, directory: impl Into<PathBuf>) -> Self {
        self.directory = directory.into();
        self
    }

    /// Sets the most bytes in the project file, and in each file that it names. The default is 64 MiB.
    pub fn with_size_limit(mut self, bytes: usize) -> Self {
        self.size_limit = Some(bytes);
        self
    }

    fn size_limit(&self) -> usize {
        self.size_limit.unwrap_or(DEFAULT_SIZE_LIMIT)
    }

    /// Adds a runner, in place of any of the same name.
    pub fn with_runner(mut self, runner: impl Runner) -> Self {
        self.runners.insert(runner.name().to_owned(), Arc::new(runner));
        self
    }

    /// Adds a unit.
    pub fn with_unit(mut self, unit: Unit) -> Self {
        self.units.push(unit);
        self
    }

    /// Sets the entities and components that units may name.
    pub fn with_library(mut self, library: Library) -> Self {
        self.library = library;
        self
    }

    /// Adds a hub.
    pub fn with_hub(mut self, hub: Hub) -> Self {
        self.wiring = self.wiring.with_hub(hub);
        self
    }

    /// Adds a composite. Its children are units made with [`Unit::from_instance`].
    pub fn with_composite(mut self, composite: Instance) -> Self {
        self.wiring = self.wiring.with_instance(composite);
        self
    }

    /// Adds what the project file at `file` holds, and [builds](Self::build).
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidProject`](crate::ErrorKind::InvalidProject), with the file and line of
    /// every fault.
    pub fn load(self, file: impl AsRef<Path>) -> Result<Project> {
        let file = file.as_ref();
        let bytes = setting::read_limited(file, self.size_limit());
        self.parse(file, bytes.map_err(|error| file::unreadable(file, error))?)
    }

    /// As [`load`](Self::load), for a `file` whose content is at hand. It need not exist.
    ///
    /// # Errors
    ///
    /// As for `load`.
    pub fn parse(self, file: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<Project> {
        let (file, content) = (file.as_ref(), content.as_ref());
        setting::check_size(content, self.size_limit())
            .map_err(|error| file::unreadable(file, error))?;
        file::read(self, file, content)?.build()
    }

    /// Checks the wiring, the arguments and every runner's settings.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidProject`](crate::ErrorKind::InvalidProject), with every fault.
    pub fn build(mut self) -> Result<Project> {
        let is_file = self.root.is_some();
        let root =
            self.root.take().unwrap_or_else(|| Setting::root(&self.directory, self.size_limit()));
        let directory = std::path::absolute(self.directory.join(".")).map_err(|error| {
            file::unreadable(&self.directory, format_args!("cannot find the directory: {error}"))
        })?;
        match &self.name {
            Some(name) => check_name(name, &root.place(&["project"])),
            None if is_file => {}
            None => root.fault("the project has no name"),
        }
        if let Some((name, previous)) = self.name.as_ref().zip(self.previous_name.as_ref()) {
            renames::check_previous_name(name, previous, &root);
        }
        renames::check_units(&self.units, &root);
        let instances = self.units.iter().map(|unit| unit.instance.clone());
        let wiring = instances.fold(std::mem::take(&mut self.wiring), Wiring::with_instance);
        let graph = Graph::check(&self.library, &wiring).inspect_err(|error| {
            error.faults().iter().for_each(|fault| place_fault(fault, &root));
        });

        let environments =
            Environments::read(&root, &self.environments, self.environment.as_deref());
        environments.require_choice();
        if !environments.is_settled() {
            // Each reference to the environment would be one more fault.
            root.faults().check()?;
        }
        let scope = Scope::new(environments, self.size_limit());

        let mut units = HashMap::new();
        for unit in &self.units {
            let place = root.place(&["units", unit.name()]);
            let checked = graph.as_ref().ok().and_then(|graph| {
                let report = |_| place.fault("it is a composite, which no runner deploys");
                graph.unit(unit.name()).map_err(report).ok()
            });
            let definition =
                Definition::new(unit, checked, &root, &scope, &self.library, &directory);
            let checked = definition.and_then(|definition| self.check_unit(&definition, is_file));
            units.extend(checked.map(|checked| (unit.name().to_owned(), checked)));
        }
        root.faults().check()?;
        let graph = graph?;
        for unit in graph.units().filter(|unit| !units.contains_key(unit.id())) {
            root.place(&["units", unit.id()]).fault("it is no composite, and has no runner");
        }
        root.faults().check()?;
        Ok(Project(Arc::new(Checked {
            name: self.name.unwrap_or_default(),
            previous_name: self.previous_name,
            environment: self.environment,
            file: self.file.and_then(|file| Some(directory.join(file.file_name()?))),
            directory,
            graph,
            units,
            runners: self.runners,
            root,
        })))
    }

    fn check_unit(&self, definition: &Definition<'_>, is_file: bool) -> Option<CheckedUnit> {
        let (unit, settings) = (definition.unit, &definition.settings);
        check_name(unit.name(), settings);
        let args = Args::check(definition);
        let Some(runner) = self.runners.get(&unit.runner) else {
            // The file's reader has said why it found none.
            if !(is_file && unit.runner.is_empty()) {
                let names = self.runners.keys().map(String::as_str);
                settings.fault(no_such("runner", &unit.runner, names));
            }
            return None;
        };
        let shared = if is_file { &file::UNIT_KEYS[..] } else { &[] };
        settings.allow_only(&[&[runner.name()], runner.keys(), shared].concat());
        Some(CheckedUnit {
            runner: Arc::clone(runner),
            config: runner.configure(definition),
            args,
            previously: unit.previously.clone(),
        })
    }
}

impl fmt::Debug for ProjectBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut builder = formatter.debug_struct("ProjectBuilder");
        builder.field("name", &self.name).field("units", &self.units).finish_non_exhaustive()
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

fn place_fault(fault: &resolve::Error, root: &Setting) {
    let Some(unit) = fault.instance() else { return root.fault(fault) };
    let place = match (fault.input(), fault.output(), fault.kind()) {
        (Some(input), ..) => root.place(&["units", unit, "inputs", input]),
        (_, Some(output), _) => root.place(&["units", unit, "outputs", output]),
        (.., resolve::ErrorKind::UnknownInstance { .. }) => {
            root.place(&["units", unit, "depends_on"])
        }
        _ => root.place(&["units", unit]),
    };
    match fault.kind() {
        resolve::ErrorKind::UnknownInstance { instance, nearest, .. } => {
            place.fault(no_such("unit", instance, nearest.as_deref()));
        }
        kind => place.fault(kind),
    }
}
