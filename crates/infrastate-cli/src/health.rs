//! How `check` and `repair` show what is wrong with a document.

use infrastate::storage::upkeep::{Caution, Health};
use serde::Serialize;

#[derive(Serialize)]
pub(crate) struct HealthJson<'a> {
    kind: Option<&'a str>,
    tenant: Option<&'a str>,
    project: Option<&'a str>,
    stack: Option<&'a str>,
    cluster: Option<&'a str>,
    damaged: bool,
    faults: Vec<FaultJson<'a>>,
    whole: &'a [u64],
    lost: &'a [u64],
    caution: Option<&'static str>,
}

#[derive(Serialize)]
struct FaultJson<'a> {
    record: Option<&'a str>,
    message: String,
}

impl<'a> HealthJson<'a> {
    pub(crate) fn new(health: &'a Health) -> Self {
        let query = health.key().map(|key| key.query());
        let faults = health.faults().iter();
        Self {
            kind: health.key().map(|key| key.kind().as_str()),
            tenant: query.and_then(|query| query.tenant()),
            project: query.map(|query| query.project()),
            stack: query.map(|query| query.stack()),
            cluster: query.and_then(|query| query.cluster()),
            damaged: health.is_damaged(),
            faults: faults
                .map(|it| FaultJson { record: it.record(), message: it.to_string() })
                .collect(),
            whole: health.whole_revisions(),
            lost: health.lost_revisions(),
            caution: health.caution().map(|caution| match caution {
                Caution::NoSecondCopy => "no-second-copy",
                Caution::ContentLost => "content-lost",
                _ => "other",
            }),
        }
    }
}

/// A heading for a damaged document, and indented lines with its faults and its revisions.
pub(crate) fn lines(health: &Health) -> Vec<String> {
    let mut lines = vec![format!("{} is damaged", name(health))];
    lines.extend(health.faults().iter().map(|fault| format!("  {fault}")));
    let (whole, lost) = (health.whole_revisions(), health.lost_revisions());
    if !whole.is_empty() || !lost.is_empty() {
        lines.push(format!("  whole revisions: {}", ranges(whole)));
        lines.push(format!("  lost revisions: {}", ranges(lost)));
    }
    lines
}

pub(crate) fn name(health: &Health) -> String {
    health.key().map_or_else(|| "the store".to_owned(), ToString::to_string)
}

/// What the owner of a state that is not damaged should still do.
pub(crate) fn caution(health: &Health) -> Option<String> {
    let key = health.key().filter(|key| key.is_state() && !health.is_damaged())?;
    let names = key.to_arguments();
    match health.caution()? {
        Caution::NoSecondCopy => Some(format!(
            "{key} has no second copy of its newest revision yet; `infrastate prune --keep 1000000 \
             {names}` makes one"
        )),
        Caution::ContentLost => Some(format!(
            "{key} has lost its content, and cannot be read until you push a copy or remove it"
        )),
        _ => None,
    }
}

/// Rising `numbers`, as in `1-4, 7`.
fn ranges(numbers: &[u64]) -> String {
    let show = |run: &[u64]| match run {
        [first, .., last] => format!("{first}-{last}"),
        run => run.iter().map(u64::to_string).collect(),
    };
    let runs: Vec<String> = numbers.chunk_by(|a, b| a + 1 == *b).map(show).collect();
    if runs.is_empty() { "none".to_owned() } else { runs.join(", ") }
}
