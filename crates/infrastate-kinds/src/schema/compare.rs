//! Holding a table against the CRD that it describes.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Bounds, Shape, Table, Type};

/// What a table says about one value. `null` stands for a keyword that must be absent.
fn keywords(shape: &Shape, bounds: Bounds) -> Value {
    let Bounds { least, most } = bounds;
    let text = |format: Option<&str>, allowed: Option<&[&str]>, pattern: Option<&str>| {
        json!({ "type": "string", "format": format, "enum": allowed, "pattern": pattern,
                "minLength": least, "maxLength": most })
    };
    match shape {
        Shape::Any | Shape::Named(_) => json!({ "x-kubernetes-preserve-unknown-fields": true }),
        Shape::Bool => json!({ "type": "boolean" }),
        Shape::Int32 | Shape::Int64 => {
            json!({ "type": "integer", "minimum": least, "maximum": most })
        }
        Shape::Number => json!({ "type": "number", "minimum": least, "maximum": most }),
        Shape::Quantity => json!({ "x-kubernetes-int-or-string": true }),
        Shape::IntOrString => json!({ "x-kubernetes-int-or-string": true, "pattern": null }),
        // Only the operator knows that a string is a duration.
        Shape::String | Shape::Duration => text(None, None, None),
        Shape::Time => text(Some("date-time"), None, None),
        Shape::Bytes => text(Some("byte"), None, None),
        Shape::Enum(allowed) => text(None, Some(allowed), None),
        Shape::Pattern { regex, .. } => text(None, None, Some(regex.as_str())),
        Shape::List { unique_by, .. } => {
            let keys = unique_by.as_ref().filter(|keys| !keys.is_empty());
            let keys = keys.map(|keys| keys.iter().map(|key| key.name).collect::<Vec<_>>());
            json!({ "type": "array", "minItems": least, "maxItems": most,
                    "x-kubernetes-list-map-keys": keys })
        }
        Shape::Map(_) => json!({ "type": "object", "properties": null }),
        Shape::Object { .. } => json!({ "type": "object", "additionalProperties": null }),
    }
}

pub(super) fn kind(table: &Table, kind: &str, open_api: &Value) -> Vec<String> {
    let Some(ty) = table.types.get(kind) else { return vec![format!("{kind}: not in the table")] };
    let mut own = open_api.clone();
    if let Some(fields) = own.get_mut("properties").and_then(Value::as_object_mut) {
        fields.retain(|name, _| !["apiVersion", "kind", "metadata"].contains(&name.as_str()));
    }
    let mut found = Vec::new();
    compare(table, ty, &own, kind, &mut found);
    found
}

fn compare(table: &Table, ty: &Type, real: &Value, path: &str, found: &mut Vec<String>) {
    let (shape, bounds) = table.resolve(ty);
    for (keyword, ours) in keywords(shape, bounds).as_object().into_iter().flatten() {
        if real[keyword] != *ours {
            found.push(format!("{path}: {keyword} is {}, and {ours} in the table", real[keyword]));
        }
    }
    let mut expect = |is_same: bool, what: &str| {
        if !is_same {
            found.push(format!("{path}: {what} differs"));
        }
    };
    match shape {
        Shape::Int32 | Shape::Int64 => {
            expect((real["format"] == "int32") == matches!(shape, Shape::Int32), "the width");
        }
        Shape::Quantity => expect(real["pattern"].is_string(), "the pattern"),
        Shape::List { item, unique_by } => {
            let is_set = unique_by.as_ref().is_some_and(Vec::is_empty);
            expect((real["x-kubernetes-list-type"] == "set") == is_set, "the list type");
            for key in unique_by.iter().flatten() {
                let default = real["items"]["properties"][key.name]["default"].as_str();
                expect(default == key.default, "a key's default");
            }
            compare(table, item, &real["items"], &format!("{path}[]"), found);
        }
        Shape::Map(entry) => {
            let entries = real.get("additionalProperties").unwrap_or(real);
            compare(table, entry, entries, &format!("{path}{{}}"), found);
        }
        Shape::Object { fields, .. } => {
            let real_names = real["properties"].as_object().into_iter().flat_map(|p| p.keys());
            let names: BTreeSet<_> =
                real_names.map(String::as_str).chain(fields.iter().map(|f| f.name)).collect();
            for name in names {
                let path = format!("{path}.{name}");
                let ours = fields.iter().find(|field| field.name == name);
                match (ours, real["properties"].get(name)) {
                    (Some(ours), Some(theirs)) => {
                        // The server fills in defaults before it looks for required fields.
                        let is_required = theirs.get("default").is_none()
                            && real["required"]
                                .as_array()
                                .is_some_and(|r| r.contains(&json!(name)));
                        if is_required != ours.is_required {
                            found.push(format!("{path}: whether it is required differs"));
                        }
                        compare(table, &ours.holds, theirs, &path, found);
                    }
                    (Some(_), None) => found.push(format!("{path}: only in the table")),
                    (None, _) => found.push(format!("{path}: only in the CRD")),
                }
            }
        }
        _ => {}
    }
}
