//! The plan file, with which Pulumi refuses any step that its preview did not list.

use infrastate_cty::{Step, Value};
use infrastate_model::pulumi::{PassphraseKey, Urn, read_value};

use crate::{Outputs, Result};

const UNKNOWN: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";
const SIGNATURE: &str = "4dabf18193072939515e22adb298388d";

/// Its secrets are encrypted.
pub(super) struct Plan(pub(super) Value);

impl Plan {
    fn stack(&self) -> Option<&Value> {
        let is_stack = |urn: &str| {
            urn.parse::<Urn>().is_ok_and(|urn| urn.qualified_type() == "pulumi:pulumi:Stack")
        };
        self.0.get("resourcePlans")?.entries().find(|(urn, _)| is_stack(urn)).map(|(_, it)| it)
    }

    /// The outputs as they would be. A secret that changes is unknown, unless `key` opens it.
    pub(super) fn outputs(&self, old: &Outputs, key: Option<&PassphraseKey>) -> Result<Outputs> {
        let diff = self.stack().and_then(|it| it.get("goal")?.get("outputDiff"));
        let changes = |name: &str| {
            ["adds", "updates"]
                .iter()
                .any(|part| diff.and_then(|it| it.get(part)?.get(name)).is_some())
        };
        let all = self.stack().and_then(|it| it.get("state")).into_iter().flat_map(Value::entries);
        let outputs = all.map(|(name, value)| {
            let planned = read_value(&opened(value, key))?;
            let is_sealed = planned.contains_sensitive() && planned.contains_unknown();
            let kept = old.get(name).filter(|_| is_sealed && !changes(name));
            Ok((name.to_owned(), kept.cloned().unwrap_or(planned)))
        });
        outputs.collect()
    }

    /// Whether [`outputs`](Self::outputs) has any use for a key.
    pub(super) fn changes_secret_outputs(&self) -> bool {
        let diff = self.stack().and_then(|it| it.get("goal")?.get("outputDiff"));
        diff.is_some_and(|diff| read_value(diff).is_ok_and(|diff| diff.contains_sensitive()))
    }

    /// The plan with any value allowed for an output. Pulumi compares those only after it has
    /// changed the resources, and then drops them without a word.
    ///
    /// With `frees_inputs`, an input that changes may take any value too, as a timestamp does. The
    /// steps that are allowed stay the same.
    pub(super) fn loosened(&self, frees_inputs: bool) -> Value {
        let loosen = |resource: &Value| {
            change_part(resource, "goal", |goal| {
                let goal = change_part(goal, "outputDiff", |diff| any_outputs(diff, resource));
                match frees_inputs {
                    true => change_part(&goal, "inputDiff", any_values),
                    false => goal,
                }
            })
        };
        change_part(&self.0, "resourcePlans", |all| all.rebuild(|_, resource| loosen(resource)))
    }
}

fn change_part(value: &Value, key: &str, change: impl Fn(&Value) -> Value) -> Value {
    let wanted = Step::from(key);
    value.rebuild(|step, part| if step == wanted { change(part) } else { part.clone() })
}

fn any_values(diff: &Value) -> Value {
    let unknown = |all: &Value| all.rebuild(|_, _| UNKNOWN.into());
    change_part(&change_part(diff, "adds", unknown), "updates", unknown)
}

fn any_outputs(diff: &Value, resource: &Value) -> Value {
    let outputs = resource.get("state").into_iter().flat_map(Value::entries);
    let is_new = |name: &str| diff.get("adds").is_some_and(|adds| adds.get(name).is_some());
    let updates = outputs.filter(|(name, _)| !is_new(name)).map(|(name, _)| (name, UNKNOWN));
    let diff = any_values(diff);
    let rest = diff.entries().filter(|(part, _)| *part != "updates");
    let rest = rest.map(|(part, value)| (part, value.clone()));
    Value::object(rest.chain([("updates", Value::object(updates))]))
}

/// `value` with the plaintext of each secret that `key` opens, in a plan or a configuration.
pub(super) fn opened(value: &Value, key: Option<&PassphraseKey>) -> Value {
    let open = |field| key?.decrypt(value.get(field)?.as_str()?).ok();
    if let Some((signature, text)) = value.get(SIGNATURE).zip(open("ciphertext")) {
        return Value::object([(SIGNATURE, signature.clone()), ("plaintext", text.into())]);
    }
    match open("secure") {
        Some(text) => Value::from(text).sensitive(),
        None => value.rebuild(|_, part| opened(part, key)),
    }
}
