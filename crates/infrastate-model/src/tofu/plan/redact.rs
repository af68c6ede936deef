//! A plan that is fit to store and to show.

use infrastate_cty::{Path, Value};

use super::{Change, Plan, ResourceChange};
use crate::tofu::InstanceKey;
use crate::{Error, Result, value};

impl Plan {
    /// The plan in the client's own format, with null for each sensitive value.
    ///
    /// It has the changes, the drift and the output changes, and [`from_bytes`](Self::from_bytes)
    /// reads it. Variables, configuration, prior state, planned values and import ids are left
    /// out, since they hold secrets with no flag. Fails if a value nests too deeply.
    pub fn to_redacted_json(&self) -> Result<String> {
        self.to_json_with(shown)
    }

    /// As [`to_redacted_json`](Self::to_redacted_json), with **sensitive values in clear**.
    pub fn to_revealed_json(&self) -> Result<String> {
        self.to_json_with(|value| shown(&value.revealed()))
    }

    fn to_json_with(&self, show: fn(&Value) -> Value) -> Result<String> {
        let resources = |changes: &[ResourceChange]| {
            Value::tuple(changes.iter().map(|change| change.to_value(show)))
        };
        let outputs = self.output_changes().map(|(name, change)| (name, change.to_value(show)));
        let plan = present([
            ("format_version", Value::from(&self.format_version)),
            ("terraform_version", self.terraform_version().into()),
            ("timestamp", self.timestamp.as_ref().into()),
            ("errored", self.errored.into()),
            ("resource_changes", resources(&self.resource_changes)),
            ("resource_drift", resources(&self.resource_drift)),
            ("output_changes", Value::object(outputs)),
        ]);
        plan.to_json().map_err(|error| Error::from_document(&error))
    }
}

impl ResourceChange {
    fn to_value(&self, show: fn(&Value) -> Value) -> Value {
        let address = &self.address;
        let index = address.key().map(|key| match key {
            InstanceKey::Index(index) => Value::from(*index),
            InstanceKey::Name(name) => name.into(),
        });
        present([
            ("address", address.to_string().into()),
            ("previous_address", self.previous_address().map(ToString::to_string).into()),
            ("module_address", Some(address.module_text()).filter(|text| !text.is_empty()).into()),
            ("mode", address.mode().as_str().into()),
            ("type", address.resource_type().into()),
            ("name", address.name().into()),
            ("index", index.into()),
            ("deposed", self.deposed().into()),
            ("provider_name", self.provider_name.as_ref().into()),
            ("action_reason", self.reason().into()),
            ("change", self.change.to_value(show)),
        ])
    }
}

impl Change {
    fn to_value(&self, show: fn(&Value) -> Value) -> Value {
        let paths = |paths: &[Path]| Value::tuple(paths.iter().map(value::from_path));
        let optional = present([
            ("importing", self.is_import.then(Value::empty_object).into()),
            (
                "replace_paths",
                (!self.replace_paths.is_empty()).then(|| paths(&self.replace_paths)).into(),
            ),
        ]);
        let always = [
            ("actions", Value::tuple(&self.actions)),
            ("before", show(&self.before)),
            ("after", show(&self.after)),
            ("after_unknown", flags(&self.after, Value::is_unknown, Value::contains_unknown)),
            (
                "before_sensitive",
                flags(&self.before, Value::is_sensitive, Value::contains_sensitive),
            ),
            ("after_sensitive", flags(&self.after, Value::is_sensitive, Value::contains_sensitive)),
        ];
        Value::object(
            always.into_iter().chain(optional.entries().map(|(name, part)| (name, part.clone()))),
        )
    }
}

fn present<const N: usize>(members: [(&str, Value); N]) -> Value {
    Value::object(members.into_iter().filter(|(_, value)| !value.is_null()))
}

fn shown(value: &Value) -> Value {
    if value.is_sensitive() || value.is_unknown() {
        return Value::null();
    }
    value.rebuild(|_, part| shown(part))
}

/// The tree of flags for `value`. It never looks into a sensitive part, whose keys may be secret.
fn flags(value: &Value, is: fn(&Value) -> bool, contains: fn(&Value) -> bool) -> Value {
    if is(value) || !contains(value) || value.is_sensitive() {
        return is(value).into();
    }
    value.rebuild(|_, part| flags(part, is, contains))
}
