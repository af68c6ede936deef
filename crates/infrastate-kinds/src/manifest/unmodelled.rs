//! Fields that have no Rust field.

use std::collections::BTreeMap;
use std::fmt;

use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::manifest::FieldPath;

/// The fields of one object that its Rust type has no field for. They survive a round trip,
/// and are validated like any other. A later release may give one a Rust field, to which parsing
/// then takes it.
///
/// `Debug` shows their names only, since nothing is known about what they hold.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Unmodelled(BTreeMap<String, Value>);

impl Unmodelled {
    /// The value of the field `name`, as a manifest spells it.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    /// Sets a field and returns its earlier value. It wins over a modelled field of that name
    /// when the manifest is rendered.
    pub fn insert(&mut self, name: impl Into<String>, value: impl Into<Value>) -> Option<Value> {
        self.0.insert(name.into(), value.into())
    }

    /// Takes a field out.
    pub fn remove(&mut self, name: &str) -> Option<Value> {
        self.0.remove(name)
    }

    /// Names and values, in the order of the names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Debug for Unmodelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

/// The fields of `manifest` that `T`'s JSON Schema does not declare.
pub(crate) fn list<T: JsonSchema>(manifest: &Value) -> Vec<FieldPath> {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let schema = settings.into_generator().into_root_schema_for::<T>();
    let mut found = Vec::new();
    collect(manifest, schema.as_value(), &FieldPath::root(), &mut found);
    found.sort();
    found
}

fn collect(value: &Value, schema: &Value, path: &FieldPath, found: &mut Vec<FieldPath>) {
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                collect(item, &schema["items"], &path.index(index), found);
            }
        }
        Value::Object(fields) if schema.is_object() => {
            for (name, field) in fields {
                match schema.get("properties").map(|declared| declared.get(name)) {
                    Some(Some(declared)) => collect(field, declared, &path.key(name), found),
                    Some(None) => found.push(path.key(name)),
                    None => collect(field, &schema["additionalProperties"], &path.key(name), found),
                }
            }
        }
        _ => {}
    }
}
