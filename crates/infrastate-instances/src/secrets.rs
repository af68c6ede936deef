//! An instance's secrets, and hiding the copies of them that carry no mark.
//!
//! A provider drops the mark when it copies a value, as `terraform_data` does from `input` to `output`.

use infrastate_cty::Value;
use infrastate_model::tofu::{Plan, TofuState};
use infrastate_run::Secrets;
use infrastate_storage::Bytes;

use crate::configuration::{self, HIDDEN};

/// What the configuration marks, and the sensitive attributes of the state.
pub(crate) fn known(configuration: &Value, state: Option<Bytes>) -> Secrets {
    let secrets = Secrets::new();
    secrets.add_value(&configuration::marked(configuration));
    let state = state.and_then(|state| TofuState::from_bytes(state).ok());
    for instance in state.iter().flat_map(TofuState::instances) {
        instance.attributes().iter().for_each(|attributes| secrets.add_value(attributes));
    }
    secrets
}

/// Adds the sensitive values of `plan`.
pub(crate) fn add_planned(secrets: &Secrets, plan: &Plan) {
    let changes = plan.resource_changes().iter().map(|resource| resource.change());
    for change in changes.chain(plan.output_changes().map(|(_, change)| change)) {
        secrets.add_value(change.before());
        secrets.add_value(change.after());
    }
}

/// Whether some part of `value` is marked, or holds one of `secrets`.
pub(crate) fn is_in(secrets: &Secrets, value: &Value) -> bool {
    secrets.scrub_value(value).contains_sensitive()
}

/// The JSON of a plan, or a `part` of that, without `secrets` in the values of its changes.
pub(crate) fn hide_in_plan(secrets: &Secrets, part: &Value) -> Value {
    if let Some(items) = part.as_slice() {
        return Value::tuple(items.iter().map(|item| hide_in_plan(secrets, item)));
    }
    if part.as_entries().is_none() {
        return part.clone();
    }
    let is_change = part.get("actions").is_some_and(|actions| actions.as_slice().is_some());
    Value::object(part.entries().map(|(name, inner)| match name {
        "before" | "after" if is_change => {
            (name, secrets.scrub_value(inner).redacted(&HIDDEN.into()))
        }
        _ => (name, hide_in_plan(secrets, inner)),
    }))
}
