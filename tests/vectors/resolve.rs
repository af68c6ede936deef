//! What Highstate's `resolveUnitInputValues` returned or threw.

use std::collections::BTreeMap;

use infrastate_cty::Value;
use infrastate_resolve::{Captured, Connection, ErrorKind, Library, Request, Source};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::harness::{Outcome, same};

#[derive(Deserialize)]
struct Case {
    request: CaseRequest,
    expect: Option<Vec<Expected>>,
    error: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CaseRequest {
    library: Library,
    input_name: String,
    resolved_input: ResolvedInput,
    dependency_instance_type: String,
    captured: Vec<BTreeMap<String, Box<RawValue>>>,
    effective_output_type: Option<String>,
    effective_root_output_type: Option<String>,
}

#[derive(Deserialize)]
struct ResolvedInput {
    input: Source,
    #[serde(rename = "type")]
    wanted: String,
}

#[derive(Deserialize)]
struct Expected {
    value: Box<RawValue>,
    source: Source,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Failure {
    snapshot_id: String,
    message: String,
}

pub(crate) fn check(line: &str) -> Outcome {
    let Case { request: case, expect, error } = serde_json::from_str(line)?;
    let ResolvedInput { input, wanted } = case.resolved_input;
    let mut request = Request::new(case.dependency_instance_type, input, case.input_name, wanted);
    if let Some(entity) = case.effective_output_type {
        request = request.with_effective_type(entity);
    }
    if let Some(entity) = case.effective_root_output_type {
        request = request.with_root_type(entity);
    }

    let (mut captured, mut values) = (Vec::new(), Vec::new());
    for item in &case.captured {
        if item["ok"].get() == "true" {
            let value = Value::from_json(item["value"].get())?;
            captured.push(Captured::from(value.clone()));
            values.push(value);
        } else {
            let Failure { snapshot_id, message } = serde_json::from_str(item["error"].get())?;
            captured.push(Captured::failed(snapshot_id, message));
        }
    }

    let expected = match expect {
        Some(items) => Ok(items
            .into_iter()
            .map(|item| Ok((Value::from_json(item.value.get())?, item.source)))
            .collect::<infrastate_cty::Result<Vec<_>>>()?),
        None => Err(error.as_deref().ok_or("the case has neither `expect` nor `error`")?),
    };
    let summary = |outcome: infrastate_resolve::Result<Vec<infrastate_resolve::InputValue>>| {
        let items = outcome.map_err(|error| name_of(error.kind()))?;
        Ok(items.iter().map(|item| (item.value().clone(), item.source().clone())).collect())
    };

    let at_once = infrastate_resolve::resolve_unit_input_values(&case.library, &request, &captured);
    same("the result", &summary(at_once), &expected)?;
    if values.is_empty() || values.len() < captured.len() {
        return Ok(());
    }
    let in_two_steps = Connection::new(&case.library, &request)
        .and_then(|connection| Ok(connection.apply(&values)?.to_vec()));
    same("the result of a checked connection", &summary(in_two_steps), &expected)
}

fn name_of(kind: &ErrorKind) -> &'static str {
    match kind {
        ErrorKind::UnknownComponent { .. } => "unknown_component",
        ErrorKind::UnknownOutput { .. } => "unknown_output",
        ErrorKind::UnknownRootEntity { .. } => "unknown_root_entity",
        ErrorKind::UnknownOutputEntity { .. } => "unknown_output_entity",
        ErrorKind::CaptureFailed { .. } => "captured_error",
        ErrorKind::InvalidPathSegment { .. } => "invalid_path_segment",
        ErrorKind::UnknownInclusion { .. } => "unknown_inclusion",
        ErrorKind::UnknownInclusionEntity { .. } => "unknown_inclusion_entity",
        ErrorKind::EmptyTargetType => "empty_target_type",
        ErrorKind::PathTypeMismatch { .. } => "path_type_mismatch",
        ErrorKind::PathNonObject { .. } => "path_non_object",
        ErrorKind::PathNotArray { .. } => "path_not_array",
        ErrorKind::NoMatchingInclusion { .. } => "no_matching_inclusion",
        ErrorKind::InclusionNonObject { .. } => "inclusion_non_object",
        ErrorKind::InclusionNotArray { .. } => "inclusion_not_array",
        _ => "an error that Highstate does not have",
    }
}
