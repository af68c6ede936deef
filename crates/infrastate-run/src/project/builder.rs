//! Putting a project together, and checking it as a whole.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use infrastate_cty::Value;
use infrastate_resolve::{self as resolve, Graph, Hub, Instance, Library, Wiring};

use super::environments::Environments;
use super::substitution::Scope;
use super::{
    Args, Checked, CheckedUnit, Definition, Project, ProjectHeader, Setting, Unit, check_name,
    file, renames, setting,
};
use crate::error::no_such;
use crate::{Result, Runner};

const DEFAULT_SIZE_LIMIT: usize = 64 << 20;

/// Puts a [`Project`] together, from Rust or from a file.
///
/// [`build`](Self::build) and [`load`](Self::load) read files, and block while they do.
#[derive(Default)]
#[must_use]
pub struct ProjectBuilder {
    pub(super) name: Option<String>,
    pub(super) previous_name: Option<String>,
    pub(super) environment: Option<String>,
    pub(super) original_environment: Option<String>,
    environments: BTreeMap<String, Value>,
    pub(super) file: Option<PathBuf>,
    pub(super) directory: PathBuf,
    size_limit: Option<usize>,
    pub(super) library: Library,
    wiring: Wiring,
    pub(super) units: Vec<Unit>,
    pub(super) runners: BTreeMap<String, Arc<dyn Runner>>,
    pub(super) root: Option<Setting>,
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

    /// Says which environment was deployed before the project had any, as `original_environment`
    /// does in a file. Its states stay where they are, with no cluster.
    pub fn with_original_environment(mut self, name: impl Into<String>) -> Self {
        self.original_environment = Some(name.into());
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

    pub(super) fn size_limit(&self) -> usize {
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

    /// Reads only the top of the project file at `file`, so that its states can be found even while
    /// its units have faults. No environment need be chosen, unless the backend refers to it.
    ///
    /// # Errors
    ///
    /// As for [`load`](Self::load).
    pub fn load_header(mut self, file: impl AsRef<Path>) -> Result<ProjectHeader> {
        let file = file.as_ref();
        let bytes = setting::read_limited(file, self.size_limit());
        let root = file::read_top(
            &mut self,
            file,
            &bytes.map_err(|error| file::unreadable(file, error))?,
        )?;
        let scope = Scope::new(self.environments(&root), self.size_limit());
        let header = ProjectHeader::check(&self, &root, &scope, &self.absolute_directory()?);
        root.faults().check().map(|()| header)
    }

    /// As [`load`](Self::load), for a `file` whose content is at hand. It need not exist.
    ///
    /// # Errors
    ///
    /// As for `load`.
    pub fn parse(mut self, file: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<Project> {
        let (file, content) = (file.as_ref(), content.as_ref());
        setting::check_size(content, self.size_limit())
            .map_err(|error| file::unreadable(file, error))?;
        let root = file::read_top(&mut self, file, content)?;
        file::read_units(&mut self, root);
        self.build()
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
        let directory = self.absolute_directory()?;
        renames::check_units(&self.units, &root);
        let instances = self.units.iter().map(|unit| unit.instance.clone());
        let wiring = instances.fold(std::mem::take(&mut self.wiring), Wiring::with_instance);
        let graph = Graph::check(&self.library, &wiring).inspect_err(|error| {
            error.faults().iter().for_each(|fault| place_fault(fault, &root));
        });

        let environments = self.environments(&root);
        environments.require_choice();
        if !environments.is_settled() {
            // Each reference to the environment would be one more fault.
            root.faults().check()?;
        }
        let scope = Scope::new(environments, self.size_limit());
        let header = ProjectHeader::check(&self, &root, &scope, &directory);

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
        let runners = self.runners;
        Ok(Project(Arc::new(Checked { header, directory, graph, units, runners, root })))
    }

    fn absolute_directory(&self) -> Result<PathBuf> {
        std::path::absolute(self.directory.join(".")).map_err(|error| {
            file::unreadable(&self.directory, format_args!("cannot find the directory: {error}"))
        })
    }

    fn environments(&self, root: &Setting) -> Environments {
        let environments =
            Environments::read(root, &self.environments, self.environment.as_deref());
        self.original_environment.iter().for_each(|name| environments.check_original(name, root));
        environments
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
