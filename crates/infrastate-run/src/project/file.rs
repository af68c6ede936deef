//! Reading a project file into a builder.

use std::collections::BTreeMap;
use std::path::Path;

use infrastate_cty::Type;
use infrastate_cty::document::Dialect;
use infrastate_cty::text::nearest;
use infrastate_resolve::{Entity, Library, Port, Source};

use super::environments::{ENVIRONMENTS, ORIGINAL};
use super::header::BACKEND;
use super::renames::PREVIOUSLY;
use super::{ProjectBuilder, Setting, Unit};
use crate::error::no_such;
use crate::{Error, Fault, Result, Runner};

const PROJECT_KEYS: [&str; 8] =
    ["project", PREVIOUSLY, BACKEND, ENVIRONMENTS, ORIGINAL, "types", "library", "units"];
pub(super) const UNIT_KEYS: [&str; 5] = ["args", "inputs", "outputs", "depends_on", PREVIOUSLY];
const PORT_KEYS: [&str; 3] = ["type", "required", "multiple"];

pub(super) fn unreadable(file: &Path, message: impl ToString) -> Error {
    let (file, path) = (Some(file.to_owned()), Default::default());
    Error::of_faults(vec![Fault { file, position: None, path, message: message.to_string() }])
}

/// Fails only if there is no project to go on with. Other faults wait for the builder's check.
pub(super) fn read_top(builder: &mut ProjectBuilder, file: &Path, bytes: &[u8]) -> Result<Setting> {
    builder.directory = file.parent().unwrap_or(Path::new("")).to_owned();
    builder.file = Some(file.to_owned());
    let start = Setting::root(&builder.directory, builder.size_limit());
    let mut documents = start.parse(file, bytes, Dialect::Core).unwrap_or_default().into_iter();
    let root = documents.next();
    if let Some(second) = documents.next() {
        second.fault("a project file has one document, and a second starts here");
    }
    if let Some(root) = root.as_ref().filter(|root| root.value().as_entries().is_none()) {
        root.fault("a project file is a mapping with the keys project and units");
    }
    start.faults().check()?;
    let root = root.ok_or_else(|| unreadable(file, "the file is empty"))?;

    // Keys that start with `x-` are a place for YAML anchors.
    root.allow_only_or(&PROJECT_KEYS, |key| key.starts_with("x-"));
    builder.name = root.require("project").and_then(|name| name.read_text());
    builder.previous_name =
        root.get(PREVIOUSLY).and_then(|name| name.read_text()).or(builder.previous_name.take());
    let original = root.get(ORIGINAL).and_then(|name| name.read_text());
    builder.original_environment = original.or(builder.original_environment.take());
    Ok(root)
}

pub(super) fn read_units(builder: &mut ProjectBuilder, root: Setting) {
    let library = root.get("library").map(|library| read_library(&library));
    let is_library_known = !matches!(library, Some(None));
    builder.library = library.flatten().unwrap_or_else(|| std::mem::take(&mut builder.library));
    let types = Types::read(&root, &builder.library, is_library_known);
    // A file that was cut short must not read as a project whose units have all left.
    let units = root.require("units");
    let units = units.iter().flat_map(Setting::entries);
    let units: Vec<_> = units.map(|(name, unit)| read_unit(name, &unit, builder, &types)).collect();
    builder.units.extend(units);
    builder.root = Some(root);
}

fn read_library(setting: &Setting) -> Option<Library> {
    if setting.value().as_str().is_none() {
        return setting.read();
    }
    match &setting.read_file(Dialect::Core)?[..] {
        [only] => only.read(),
        _ => {
            setting.fault("the library's file must have one document");
            None
        }
    }
}

/// What the name of a type can stand for.
struct Types<'a> {
    named: BTreeMap<String, Type>,
    library: &'a Library,
    is_library_known: bool,
}

impl<'a> Types<'a> {
    fn read(root: &Setting, library: &'a Library, is_library_known: bool) -> Self {
        let mut named = BTreeMap::new();
        for (name, setting) in root.get("types").iter().flat_map(Setting::entries) {
            if name.parse::<Type>().is_ok() || library.entity(name).is_some() {
                setting.fault("a built-in type or an entity has this name already");
                continue;
            }
            let ty = setting.read_text().and_then(|text| expression(&setting, &text));
            named.insert(name.to_owned(), ty.unwrap_or(Type::Dynamic));
        }
        Self { named, library, is_library_known }
    }

    fn find(&self, setting: &Setting) -> Option<Port> {
        let name = setting.read_text()?;
        if let Some(ty) = self.named.get(&name) {
            return Some(Port::of_type(ty.clone()));
        }
        if self.library.entity(&name).is_some() {
            return Some(Port::new(name));
        }
        if name.contains('(') || name.parse::<Type>().is_ok() {
            return expression(setting, &name).map(Port::of_type);
        }
        if self.is_library_known {
            let names = self.named.keys().map(String::as_str);
            let names = names.chain(self.library.entities().map(Entity::name));
            let names = names.chain(["string", "number", "bool", "any"]);
            setting.fault(setting.no_such("type", &name, names));
        }
        None
    }

    /// A port whose type is at fault takes anything, so that no other fault follows from it.
    fn port(&self, setting: &Setting) -> Port {
        let any = || Port::of_type(Type::Dynamic);
        if setting.value().as_entries().is_none() {
            return self.find(setting).unwrap_or_else(any);
        }
        let flag = |key| setting.get(key).and_then(|flag| flag.read());
        let port = setting.require("type").and_then(|ty| self.find(&ty)).unwrap_or_else(any);
        port.with_required(flag("required").unwrap_or(true))
            .with_multiple(flag("multiple").unwrap_or(false))
    }
}

fn expression(setting: &Setting, text: &str) -> Option<Type> {
    let report = |error: infrastate_cty::Error| setting.fault(error.message());
    text.parse().map_err(report).ok()
}

fn read_unit(name: &str, setting: &Setting, builder: &ProjectBuilder, types: &Types<'_>) -> Unit {
    let runner = choose_runner(setting, builder);
    let mut unit = Unit::new(name, runner.map_or("", Runner::name));
    unit.previously = setting.get(PREVIOUSLY).and_then(|name| name.read_text());
    for (key, value) in setting.value().entries().filter(|(key, _)| !UNIT_KEYS.contains(key)) {
        unit = unit.with_setting(key, value);
    }
    for (name, arg) in setting.get("args").iter().flat_map(Setting::entries) {
        unit = unit.with_arg_template(name, arg.value());
    }
    for (name, input) in setting.get("inputs").iter().flat_map(Setting::entries) {
        unit = read_input(unit, name, &input, types);
    }
    for (name, output) in setting.get("outputs").iter().flat_map(Setting::entries) {
        unit = unit.with_output(name, types.port(&output));
        for (key, value) in output.value().entries().filter(|(key, _)| !PORT_KEYS.contains(key)) {
            unit = unit.with_output_setting(name, key, value);
        }
        if let Some(runner) = runner.filter(|_| output.value().as_entries().is_some()) {
            output.allow_only(&[&PORT_KEYS, runner.output_keys()].concat());
        }
    }
    let dependencies = setting.get("depends_on").into_iter().flat_map(|list| list.items());
    dependencies
        .filter_map(|name| name.read_text())
        .fold(unit, |unit, name| unit.with_dependency(&name))
}

fn read_input(mut unit: Unit, name: &str, input: &Setting, types: &Types<'_>) -> Unit {
    unit.inputs.insert(name.to_owned());
    let mut sources = Some(input.clone());
    if input.value().as_entries().is_some() {
        input.allow_only(&[&PORT_KEYS[..], &["from"]].concat());
        sources = input.get("from");
    }
    let edges: Vec<Option<Source>> = (sources.iter().flat_map(Setting::items))
        .map(|source| source.read_text()?.parse().map_err(|error| source.fault(error)).ok())
        .collect();
    let is_list = sources.is_some_and(|sources| sources.value().as_slice().is_some());
    let any = Port::of_type(Type::Dynamic).with_required(false);
    if edges.contains(&None) {
        return unit.with_input(name, any);
    } else if input.value().as_entries().is_some() {
        let port = types.port(input);
        let is_multiple = port.is_multiple() || (is_list && input.get("multiple").is_none());
        unit = unit.with_input(name, port.with_multiple(is_multiple));
    } else if is_list && edges.len() < 2 {
        // A list stays a list, however short.
        unit = unit.with_input(name, any.with_multiple(true));
    }
    edges.into_iter().flatten().fold(unit, |unit, source| unit.with_edge(name, source))
}

/// The runner whose name is a key of the unit, or else one that owns another of its keys.
fn choose_runner<'b>(unit: &Setting, builder: &'b ProjectBuilder) -> Option<&'b dyn Runner> {
    let has = |key: &&str| unit.value().get(key).is_some();
    let runners = || builder.runners.values().map(|runner| &**runner);
    let mut chosen: Vec<_> = runners().filter(|runner| has(&runner.name())).collect();
    if chosen.is_empty() {
        chosen.extend(runners().filter(|runner| runner.keys().iter().any(has)));
    }
    let names: Vec<&str> = runners().map(Runner::name).collect();
    match chosen[..] {
        [only] => return Some(only),
        [first, second, ..] => unit.fault(format_args!(
            "a unit has one runner, but this has both {} and {}",
            first.name(),
            second.name()
        )),
        [] => {
            let mut keys = unit.value().entries().map(|(key, _)| key);
            match keys.find(|key| nearest(key, names.iter().copied()).is_some()) {
                Some(key) => unit.place(&[key]).fault(no_such("runner", key, names)),
                None => unit.fault(format_args!("it needs one of the keys {}", names.join(", "))),
            }
        }
    }
    None
}
