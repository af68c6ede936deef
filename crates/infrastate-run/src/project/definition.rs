//! A unit as its runner sees it before anything runs.

use std::fmt;
use std::path::Path;

use infrastate_cty::Value;
use infrastate_resolve::{self as resolve, PortType};

use super::{Setting, Unit};
use crate::Template;

/// What [`Runner::configure`](crate::Runner::configure) is given, whether the unit came from a
/// project file or from Rust.
pub struct Definition<'a> {
    pub(super) unit: &'a Unit,
    /// `None` if the wiring has faults. The rest is still checked, so that all are reported at once.
    pub(super) checked: Option<resolve::Unit<'a>>,
    pub(super) settings: Setting,
    pub(super) directory: &'a Path,
}

impl Definition<'_> {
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

    /// Each declared output, with an object of its keys that are the runner's.
    pub fn outputs(&self) -> Vec<(&str, Setting)> {
        let place = self.settings.place(&["outputs"]);
        let declared = self.checked.iter().flat_map(resolve::Unit::outputs).map(|(name, _)| name);
        let mut names: Vec<&str> = self.unit.outputs.keys().map(String::as_str).collect();
        names.extend(declared.filter(|name| !self.unit.outputs.contains_key(*name)));
        let settings = names.into_iter().map(|name| {
            let keys = self.unit.outputs.get(name).cloned().unwrap_or_default();
            (name, place.child(name, Value::object(keys)))
        });
        settings.collect()
    }

    /// The names of the arguments.
    pub fn args(&self) -> impl Iterator<Item = &str> {
        self.unit.args.keys().map(String::as_str)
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
        match self.checked {
            Some(checked) => checked.input(name).is_some(),
            None => self.unit.inputs.contains(name),
        }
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

impl fmt::Debug for Definition<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Definition").field(&self.name()).finish()
    }
}
