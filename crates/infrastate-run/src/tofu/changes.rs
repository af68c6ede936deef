//! A client's plan as the changes that an operation reports.

use infrastate_model::tofu::{self, Action, Plan, ResourceChange};

use crate::program::with_differences;
use crate::{Change, ChangeKind, Outputs};

/// The changes to resources, or those to outputs if there are no others.
pub(super) fn planned(plan: &Plan) -> Vec<Change> {
    let mut changes: Vec<_> = plan.resource_changes().iter().filter_map(of_resource).collect();
    if changes.is_empty() {
        changes.extend(plan.output_changes().filter_map(|(name, change)| {
            Some(with_attributes(of_output(name, kind(change)?), change))
        }));
    }
    changes
}

/// The outputs as they would be afterwards, which may be unknown in part.
pub(super) fn planned_outputs(plan: &Plan) -> Outputs {
    let kept = plan.output_changes().filter(|(_, change)| change.action() != Action::Delete);
    kept.map(|(name, change)| (name.to_owned(), change.after().clone())).collect()
}

/// To take an output away destroys nothing, so it is no deletion.
pub(super) fn of_output(name: &str, kind: ChangeKind) -> Change {
    let kind = if kind == ChangeKind::Create { kind } else { ChangeKind::Update };
    Change::new(kind, format!("output.{name}"))
}

pub(super) fn of_resource(resource: &ResourceChange) -> Option<Change> {
    let (address, previous) = (resource.address().to_string(), resource.previous_address());
    let kind = match kind(resource.change()) {
        Some(kind) => kind,
        None if resource.change().is_import() => ChangeKind::Import,
        None => previous.map(|_| ChangeKind::Update)?,
    };
    let change = previous.into_iter().fold(Change::new(kind, &address), |change, previous| {
        change.with_attribute(
            "(address)",
            Some(previous.to_string().into()),
            Some((&address).into()),
        )
    });
    Some(match kind {
        ChangeKind::Delete | ChangeKind::Forget => change,
        _ => with_attributes(change, resource.change()),
    })
}

fn kind(change: &tofu::Change) -> Option<ChangeKind> {
    Some(match change.action() {
        Action::NoOp | Action::Read => return None,
        Action::Create => ChangeKind::Create,
        Action::Update => ChangeKind::Update,
        Action::Delete => ChangeKind::Delete,
        Action::Forget => ChangeKind::Forget,
        // An action that we have no name for needs consent too.
        _ => ChangeKind::Replace,
    })
}

fn with_attributes(change: Change, planned: &tofu::Change) -> Change {
    let is_new = planned.action() == Action::Create;
    with_differences(change, planned.before(), planned.after(), is_new)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_changes_is_shown_and_no_secret() {
        let plan = Plan::from_bytes(
            r#"{"format_version": "1.2", "resource_changes": [
              {"address": "a.new", "change": {"actions": ["create"],
                "after": {"size": 2, "note": null}, "after_unknown": {"id": true}}},
              {"address": "a.old", "change": {"actions": ["delete"], "before": {"id": "x"}}},
              {"address": "a.b", "previous_address": "a.c", "change": {"actions": ["delete", "create"],
                "before": {"id": "x", "same": 1, "pin": "hunter2", "tags": {"a": "1", "b": "2"}, "l": [1]},
                "after": {"same": 1, "pin": "hunter3", "tags": {"a": "3"}, "l": [1, 2]},
                "after_unknown": {"id": true}, "after_sensitive": {"pin": true}}}]}"#,
        );
        let lines = planned(&plan.unwrap()).into_iter().flat_map(|change| {
            let attributes = change.attributes().iter().map(|each| format!("  {each}"));
            [change.to_string()].into_iter().chain(attributes).collect::<Vec<_>>()
        });
        insta::assert_snapshot!(lines.collect::<Vec<_>>().join("\n"), @r#"
        create a.new
          size: 2
        delete a.old
        replace a.b
          (address): "a.c" -> "a.b"
          id: "x" -> (unknown)
          l: [1] -> [1, 2]
          pin: (sensitive) -> (sensitive)
          tags.a: "1" -> "3"
          tags.b: "2" -> (absent)
        "#);
    }
}
