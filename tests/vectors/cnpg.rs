//! CloudNativePG manifests, with the verdict and the field at fault.

use infrastate_kinds::manifest::{Diagnostics, ValidationOptions};
use serde::Deserialize;
use serde_json::Value;

use crate::harness::{Outcome, same};

#[derive(Deserialize)]
struct Case {
    manifest: Value,
    valid: bool,
    field: Option<String>,
}

pub(crate) fn check(line: &str) -> Outcome {
    check_with(infrastate_kinds::cnpg::validate, line)
}

/// Checks a case of the kinds that `validate` knows.
pub(crate) fn check_with(
    validate: fn(&Value, &ValidationOptions) -> Option<Diagnostics>,
    line: &str,
) -> Outcome {
    let case: Case = serde_json::from_str(line)?;
    let diagnostics = validate(&case.manifest, &ValidationOptions::new()).ok_or("unknown kind")?;
    let fields: Vec<_> = diagnostics.errors().map(|error| error.path().to_string()).collect();
    same(&format!("the verdict, with errors at {fields:?},"), fields.is_empty(), case.valid)?;
    match case.field {
        Some(field) if !fields.contains(&field) => same("the field", fields, vec![field]),
        _ => Ok(()),
    }
}
