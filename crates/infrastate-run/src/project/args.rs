//! Arguments, with their templates and their secrets from the environment.

use std::collections::{BTreeMap, BTreeSet};

use infrastate_cty::text::nearest;
use infrastate_cty::{Path, Step, Value};

use super::unit::Arg;
use super::{Definition, Setting};
use crate::{Result, Template};

const BARE_SECRET: &str = "a secret is a value of its own: write secret: {secret: {env: VARIABLE}}";

/// The arguments of one unit, checked.
#[derive(Default)]
pub(crate) struct Args {
    literals: BTreeMap<String, Value>,
    /// Each has a null where a secret goes.
    templates: BTreeMap<String, Template>,
    /// The variable for each such null. The path starts with the argument's name.
    pub(crate) secrets: Vec<(Path, String)>,
}

impl Args {
    pub(super) fn check(unit: &Definition<'_>) -> Self {
        let mut args = Self::default();
        for (name, arg) in &unit.unit.args {
            let setting = &unit.args[name];
            if unit.has_input(name) {
                setting.fault("an input has the same name");
            }
            if setting.value().contains_unknown() {
                setting.fault("an argument cannot be unknown");
            }
            if let Arg::Literal(value) = arg {
                args.literals.insert(name.clone(), value.clone());
            } else if unit.template(setting, &[]).is_some() {
                if name == "secret" && names_a_variable(setting) {
                    setting.fault(BARE_SECRET);
                }
                let rest = args.take_secrets(setting, &mut Path::new().join(name.as_str()));
                args.templates.extend(Template::parse(&rest).map(|rest| (name.clone(), rest)));
            }
        }
        args
    }

    /// A template was made of `setting`, so its depth is bounded.
    fn take_secrets(&mut self, setting: &Setting, path: &mut Path) -> Value {
        if let Some(source) = setting.get("secret").filter(names_a_variable) {
            if setting.value().entries().len() > 1 {
                source.fault(BARE_SECRET);
            }
            source.allow_only(&["env"]);
            match source.require("env").and_then(|name| name.read::<String>()) {
                Some(name) if name.is_empty() || name.contains(['=', '\0', '$', ' ']) => {
                    source.fault("env takes the bare name of a variable, such as NET_TOKEN");
                }
                name => self.secrets.extend(name.map(|name| (path.clone(), name))),
            }
            return Value::null();
        }
        let found = self.secrets.len();
        let rest = setting.value().rebuild(|step, part| {
            path.push(step.clone());
            let rest = self.take_secrets(&setting.child(step, part.clone()), path);
            path.pop();
            rest
        });
        if self.secrets.len() == found { setting.value().clone() } else { rest }
    }

    /// The names of the inputs that arguments refer to.
    pub(crate) fn referred_inputs(&self) -> BTreeSet<String> {
        let references = self.templates.values().flat_map(Template::references);
        references.map(|reference| reference.name().to_owned()).collect()
    }

    /// As [`evaluate`](Self::evaluate), without those that fail.
    pub(crate) fn evaluate_each(
        &self,
        inputs: &BTreeMap<String, Value>,
    ) -> BTreeMap<String, Value> {
        let evaluated = self
            .templates
            .iter()
            .filter_map(|(name, template)| Some((name.clone(), template.evaluate(inputs).ok()?)));
        evaluated.chain(self.literals.clone()).collect()
    }

    /// The values, still with a null for each secret.
    pub(crate) fn evaluate(
        &self,
        inputs: &BTreeMap<String, Value>,
    ) -> Result<BTreeMap<String, Value>> {
        let mut values = self.literals.clone();
        for (name, template) in &self.templates {
            let place = Path::new().join("args").join(name.as_str());
            let value = template.evaluate(inputs).map_err(|error| error.with_context(place))?;
            values.insert(name.clone(), value);
        }
        Ok(values)
    }
}

/// Any other object under a key `secret` is plain data, such as a Kubernetes volume's.
fn names_a_variable(source: &Setting) -> bool {
    source.value().entries().any(|(key, _)| nearest(key, ["env"]).is_some())
}

/// `value` with `part` in place of what `steps` lead to.
pub(crate) fn put(value: &Value, steps: &[Step], part: &Value) -> Value {
    let Some((first, rest)) = steps.split_first() else { return part.clone() };
    value.rebuild(|step, old| if step == *first { put(old, rest, part) } else { old.clone() })
}
