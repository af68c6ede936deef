//! A unit as its runner sees it before anything runs.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use infrastate_cty::{self as cty, Value};
use infrastate_resolve::{self as resolve, Library, PortType};

use super::substitution::{ENVIRONMENT, Scope};
use super::unit::Arg;
use super::{Setting, Unit};
use crate::Template;

/// What [`Runner::configure`](crate::Runner::configure) is given, whether the unit came from a
/// project file or from Rust. Each `${{ environment.… }}` in it has been replaced by its value.
pub struct Definition<'a> {
    pub(super) unit: &'a Unit,
    /// `None` if the wiring has faults. The rest is still checked, so that all are reported at once.
    checked: Option<resolve::Unit<'a>>,
    pub(super) settings: Setting,
    pub(super) args: BTreeMap<String, Setting>,
    scope: Arc<Scope>,
    library: &'a Library,
    directory: &'a Path,
}

impl<'a> Definition<'a> {
    /// `None` if a reference to the environment is at fault, since other faults would follow.
    pub(super) fn new(
        unit: &'a Unit,
        checked: Option<resolve::Unit<'a>>,
        root: &Setting,
        scope: &Scope,
        library: &'a Library,
        directory: &'a Path,
    ) -> Option<Self> {
        let faults = root.faults().count();
        let place = root.place(&["units"]).child(unit.name(), Value::object(unit.settings.clone()));
        let mut scope = scope.clone();
        scope.has_rival_input = has_input(unit, checked, ENVIRONMENT);

        // An argument cannot refer to another, so the arguments join the scope only afterwards.
        let for_args = Arc::new(scope.clone());
        let args = unit.args.iter().map(|(name, arg)| {
            let at = |value: &Value| place.place(&["args"]).child(name.as_str(), value.clone());
            match arg {
                Arg::Literal(value) => (name.clone(), at(value)),
                Arg::Expression(value) => (name.clone(), at(value).substituted(&for_args)),
            }
        });
        let args: BTreeMap<_, _> = args.collect();
        scope.has_rival_arg = args.contains_key(ENVIRONMENT);
        scope.args.clone_from(&args);

        let scope = Arc::new(scope);
        let settings = place.substituted(&scope);
        let definition = Self { unit, checked, settings, args, scope, library, directory };
        (root.faults().count() == faults).then_some(definition)
    }

    /// The unit's name.
    pub fn name(&self) -> &str {
        self.unit.name()
    }

    /// The project's directory, which relative paths start from.
    pub fn directory(&self) -> &Path {
        self.directory
    }

    /// An object of the unit's keys that are the runner's. A fault on it is placed at the unit.
    pub fn settings(&self) -> &Setting {
        &self.settings
    }

    /// The [`settings`](Self::settings) as each of the other environments would have them, by its name.
    /// A fault on one of these is not reported.
    pub fn settings_elsewhere(&self) -> Vec<(String, Setting)> {
        let written = Value::object(self.unit.settings.clone());
        let written = self.settings.afresh(self.directory).with_value(written);
        let all = self.scope.alternatives();
        all.map(|(name, scope)| (name, written.substituted(&Arc::new(scope)))).collect()
    }

    /// Each declared output, with an object of its keys that are the runner's.
    ///
    /// Under the key `value`, a number or a bool is the text that was written wherever the output's
    /// type says string.
    pub fn outputs(&self) -> Vec<(&str, Setting)> {
        let place = self.settings.place(&["outputs"]);
        let declared = self.checked.iter().flat_map(resolve::Unit::outputs).map(|(name, _)| name);
        let mut names: Vec<&str> = self.unit.outputs.keys().map(String::as_str).collect();
        names.extend(declared.filter(|name| !self.unit.outputs.contains_key(*name)));
        let settings = names.into_iter().map(|name| {
            let keys = self.unit.outputs.get(name).cloned().unwrap_or_default();
            let keys = place.child(name, Value::object(keys)).substituted(&self.scope);
            (name, self.with_spelled_value(name, keys))
        });
        settings.collect()
    }

    fn with_spelled_value(&self, output: &str, keys: Setting) -> Setting {
        let port = self.checked.and_then(|unit| unit.output(output));
        let (Some(port), Some(value)) = (port, keys.get("value")) else { return keys };
        let ty = self.library.type_of(port.ty());
        let ty = if port.is_multiple() { cty::Type::List(ty.into()) } else { ty };
        keys.with_value(super::put(keys.value(), &["value".into()], &value.spelled_for(&ty)))
    }

    /// The names of the arguments.
    pub fn args(&self) -> impl Iterator<Item = &str> {
        self.unit.args.keys().map(String::as_str)
    }

    /// Each number and bool in the arguments that was not written as it converts to a string, such
    /// as an unquoted `007`, `2.10` or `True`, with the text that was written.
    ///
    /// A path starts with the argument's name. Use the text wherever a string is wanted, and keep
    /// it in the config, since the values in a [`Request`](crate::Request) no longer have it.
    pub fn spellings(&self) -> Vec<(cty::Path, String)> {
        let found = self.args.iter().flat_map(|(name, arg)| {
            arg.spellings().into_iter().map(|(path, text)| {
                let steps = [name.as_str().into()].into_iter().chain(path.steps().iter().cloned());
                (steps.collect(), text)
            })
        });
        found.collect()
    }

    /// The names of the inputs.
    pub fn inputs(&self) -> Vec<&str> {
        self.input_names().collect()
    }

    fn input_names(&self) -> impl Iterator<Item = &str> {
        let checked = self.checked.iter().flat_map(resolve::Unit::inputs).map(|(name, _)| name);
        let written = self.checked.is_none().then_some(&self.unit.inputs);
        checked.chain(written.into_iter().flatten().map(String::as_str))
    }

    pub(super) fn has_input(&self, name: &str) -> bool {
        has_input(self.unit, self.checked, name)
    }

    /// `setting` as a template over the inputs and `others`, such as `self`.
    ///
    /// It is a fault if a reference is malformed, names anything else, or takes a part that its
    /// input's type does not have.
    pub fn template(&self, setting: &Setting, others: &[&str]) -> Option<Template> {
        let report = |(place, message)| setting.fault_at(&place, message);
        let template = Template::try_parse(setting.value()).map_err(report).ok()?;

        let flaws = template.references().into_iter().filter_map(|reference| {
            let name = reference.name();
            if !self.has_input(name) && !others.contains(&name) {
                let names = self.input_names().chain(others.iter().copied());
                return Some(reference.flaw(setting.no_such("input", name, names)));
            }
            let port = self.checked?.input(name).filter(|port| !port.is_multiple())?;
            let PortType::Value(ty) = port.ty() else { return None };
            reference.check(ty).err()
        });
        (flaws.map(report).count() == 0).then_some(template)
    }
}

fn has_input(unit: &Unit, checked: Option<resolve::Unit<'_>>, name: &str) -> bool {
    checked.map_or_else(|| unit.inputs.contains(name), |checked| checked.input(name).is_some())
}

impl fmt::Debug for Definition<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Definition").field(&self.name()).finish()
    }
}
