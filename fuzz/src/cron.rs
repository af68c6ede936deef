//! Spellings of one schedule get one verdict, and a schedule that a hint offers is valid.

use infrastate_kinds::cnpg::{ScheduledBackup, ScheduledBackupSpec};
use infrastate_kinds::manifest::{Diagnostics, Kind};

use crate::{check_message, samples};

pub fn check(input: &[u8]) {
    let Ok(schedule) = str::from_utf8(input) else { return };
    let diagnostics = validate(schedule);
    for diagnostic in &diagnostics {
        check_message(diagnostic);
        assert_eq!(diagnostic.path(), "spec.schedule");
        if let Some((_, offer)) = diagnostic.hint().split_once("did you mean \"")
            && !offer.contains('\\')
        {
            assert!(validate(offer.trim_end_matches("\"?")).is_empty(), "{offer}");
        }
    }
    if schedule.starts_with('@') {
        return;
    }
    let mut fields: Vec<_> = schedule.split_whitespace().collect();
    if fields.len() == 5 {
        assert!(!diagnostics.is_empty(), "five fields are never what they seem");
        fields.push("*");
    }
    let respelt = format!(" {}", fields.join("\t").to_ascii_uppercase().replace('?', "*"));
    assert_eq!(validate(&respelt).has_errors(), diagnostics.has_errors());
}

fn validate(schedule: &str) -> Diagnostics {
    ScheduledBackup::new("nightly", ScheduledBackupSpec::new("orders", schedule)).validate()
}

pub fn seeds() -> Vec<Vec<u8>> {
    samples::texts(&[
        "0 0 2 * * *",
        "0 2 * * 1-7",
        "*/15 0-30/5 1,13 ? Jan-Jun Mon-Fri",
        "0 0 0 30 Feb *",
        "@daily",
        "@every 1h30m",
    ])
}
