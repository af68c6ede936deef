//! What an operation did, as text or JSON.

use std::collections::BTreeMap;

use infrastate::cty::text::printable;
use infrastate::run::{Change, Outcome, Report};
use serde_json::{Value, json};

use crate::failure::Result;
use crate::output;

pub(crate) fn print(report: &Report) -> Result {
    let mut lines = Vec::new();
    for (unit, outcome) in report.outcomes() {
        let text = format!("{}: {outcome}", printable(unit)).replace('\n', "\n  ");
        lines.extend(text.lines().map(str::to_owned));
        let changes = outcome.changes().unwrap_or_default();
        lines.extend(match outcome {
            Outcome::Updated { .. } => changes.iter().map(|change| format!("  {change}")).collect(),
            _ => detailed(changes),
        });
    }
    let removed = report.removed().iter();
    lines.extend(
        removed.map(|unit| format!("{unit}: removed from the project, and still deployed")),
    );
    output::lines(lines)
}

/// A line for each change, and below it one for each of its attributes.
pub(crate) fn detailed(changes: &[Change]) -> Vec<String> {
    let mut lines = Vec::new();
    for change in changes {
        lines.push(format!("  {change}"));
        lines.extend(change.attributes().iter().map(|attribute| format!("    {attribute}")));
    }
    lines
}

pub(crate) fn print_json(report: &Report) -> Result {
    let units = report.outcomes().map(|(unit, outcome)| {
        let mut entry = json!({"unit": unit, "outcome": outcome.name()});
        match outcome {
            Outcome::Planned { reason, .. } | Outcome::Updated { reason, .. } => {
                entry["reason"] = reason.to_string().into();
            }
            Outcome::Deferred { unknown, .. } => entry["unknown"] = json!(unknown),
            Outcome::Blocked { by, .. } => entry["by"] = json!(by),
            Outcome::Failed(error) | Outcome::Abandoned(error) => {
                entry["error"] = error.to_string().into();
            }
            _ => {}
        }
        if let Some(changes) = outcome.changes() {
            entry["changes"] = changes.iter().map(change_json).collect();
        }
        entry
    });
    let units: Vec<_> = units.collect();
    let id = report.operation_id();
    output::json(&json!({"operation": id, "units": units, "removed": report.removed()}))
}

/// Values are given as they print, since JSON has no way to say unknown or hidden.
fn change_json(change: &Change) -> Value {
    let mut entry = json!({"kind": change.kind().to_string(), "resource": change.resource()});
    let attributes = change.attributes().iter().map(|attribute| {
        let [before, after] =
            [attribute.before(), attribute.after()].map(|it| it.map(ToString::to_string));
        json!({"path": attribute.path(), "before": before, "after": after})
    });
    if attributes.len() > 0 {
        entry["attributes"] = attributes.collect();
    }
    entry
}

/// The names of the units whose outcome has the name `outcome`.
pub(crate) fn units_that_are(report: &Report, outcome: &str) -> Option<String> {
    let units = report.outcomes().filter(|(_, each)| each.name() == outcome);
    Some(units.map(|(unit, _)| unit).collect::<Vec<_>>().join(", ")).filter(|all| !all.is_empty())
}

/// Such as `1 failed, 2 blocked`.
pub(crate) fn summary(report: &Report) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    for (_, outcome) in report.outcomes().filter(|(_, outcome)| !outcome.is_success()) {
        *counts.entry(outcome.name()).or_default() += 1;
    }
    let counts: Vec<_> =
        counts.iter().rev().map(|(name, count)| format!("{count} {name}")).collect();
    let total = output::counted(report.outcomes().len() as u64, "unit");
    format!("of {total}, {}", counts.join(", "))
}
