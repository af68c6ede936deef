//! Saying what an edit did.

use std::path::Path;

use infrastate::model::tofu::edit::{Change, ChangeKind, Progress, Report};
use infrastate::storage::edit::Edited;
use serde::Serialize;

use crate::failure::Result;
use crate::output;

#[derive(Serialize)]
struct Json<'a> {
    dry_run: bool,
    #[serde(flatten)]
    report: &'a Report,
    new_states: &'a [String],
    written: Vec<WrittenRow<'a>>,
}

#[derive(Serialize)]
struct WrittenRow<'a> {
    state: &'a str,
    created: bool,
    serial: Option<u64>,
    revision: Option<u64>,
    backup: Option<String>,
}

pub(super) fn print(
    edited: &Edited,
    names_states: bool,
    is_dry_run: bool,
    is_json: bool,
) -> Result {
    let report = edited.report();
    for address in report.missing() {
        output::note(format!("warning: there is no {address}"));
    }
    for warning in report.warnings() {
        output::note(format!("warning: {warning}"));
    }
    for write in edited.written().iter().filter(|write| !write.was_locked()) {
        output::note(format!(
            "warning: {} was not locked, since its backend has no locks",
            write.state()
        ));
    }
    if is_json {
        let rows = edited.written().iter().map(|write| WrittenRow {
            state: write.state(),
            created: write.is_new(),
            serial: write.revision().serial(),
            revision: write.revision().number(),
            backup: write.backup().map(|path| path.display().to_string()),
        });
        let (new_states, written) = (edited.new_states(), rows.collect());
        return output::json(&Json { dry_run: is_dry_run, report, new_states, written });
    }

    match report.progress() {
        Progress::AlreadyApplied => {
            output::note("Nothing to do: these steps have been applied.");
        }
        Progress::Interrupted => output::note("An earlier run stopped halfway. This is the rest."),
        _ if report.changes().is_empty() => output::note("Nothing to do."),
        _ => {}
    }
    let changes = report.changes().iter().map(|change| line(change, names_states, is_dry_run));
    let crossings = report.crossings().iter().map(|it| {
        format!(
            "Crosses states: {} in {} depends on {} in {}",
            it.resource(),
            it.state(),
            it.dependency(),
            it.dependency_state()
        )
    });
    output::lines(changes.chain(crossings))?;
    for state in edited.new_states().iter().filter(|_| is_dry_run) {
        output::note(format!("Would create {state}, where there is no state yet."));
    }
    for write in edited.written() {
        let backup =
            write.backup().map(Path::display).map(|it| format!(" The old state is in {it}."));
        output::note(format!(
            "{} {} with serial {}.{}",
            if write.is_new() { "Created" } else { "Stored" },
            write.state(),
            output::cell(write.revision().serial()),
            backup.unwrap_or_default()
        ));
    }
    Ok(())
}

fn line(change: &Change, names_states: bool, is_dry_run: bool) -> String {
    let (would, did) = match change.kind() {
        ChangeKind::Move => ("Would move", "Moved"),
        ChangeKind::Remove => ("Would remove", "Removed"),
        ChangeKind::ReplaceProvider => {
            ("Would replace the provider of", "Replaced the provider of")
        }
        ChangeKind::Taint => ("Would taint", "Tainted"),
        ChangeKind::Untaint => ("Would untaint", "Untainted"),
        _ => ("Would change", "Changed"),
    };
    let within =
        |state: Option<&str>| state.map(|state| format!(" in {state}")).unwrap_or_default();
    let to = change.to().map(|to| format!(" to {to}{}", within(change.to_state())));
    format!(
        "{} {}{}{}",
        if is_dry_run { would } else { did },
        change.address(),
        within(names_states.then(|| change.state())),
        to.unwrap_or_default()
    )
}
