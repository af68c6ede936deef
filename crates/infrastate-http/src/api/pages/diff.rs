//! What changed between two revisions.

use std::collections::BTreeMap;

use infrastate_cty::{Path, Value};
use infrastate_model::{EntryDiff, StateDiff, StateDocument, ValueDiff, diff};
use maud::{Markup, html};

use super::link::Link;
use super::paging::Paging;
use super::problem::Problem;
use super::reading::{Reading, newest};
use super::show;
use super::subject::Subject;
use super::veil::{Veil, output_address, without_deposed};

pub(super) async fn between(subject: &Subject<'_>) -> Result<Markup, Problem> {
    let (visit, key) = (subject.visit, &subject.key);
    if !visit.has_history() {
        return Err(Problem::no_history());
    }
    let to = match visit.number("to")? {
        Some(number) => number,
        None => newest(visit, key, None).await?.ok_or_else(Problem::no_state)?,
    };
    let from = match visit.number("from")? {
        None => newest(visit, key, Some(to)).await?,
        number => number,
    };
    let (page, form) = (visit.page()?, Link::of(key, "diff"));
    let here = form.clone().with_some("from", from).with("to", to);
    let sides: Vec<_> = [Some(to), from].into_iter().filter(Option::is_some).collect();
    let reading = Reading::with_others(visit, key, &sides).await?;
    let work = move |reading: &Reading| {
        let (new, old) = (reading.parse_or_empty(0)?, reading.parse_or_empty(1)?);
        let changes = diff(&old, &new)?;
        let table = table(&changes, &reading.parse_others(), page, &here)?;
        Ok(html! {
            (form.form(html! {
                label { "From revision" input type="number" name="from" min="1" value=[from]; }
                label { "To revision" input type="number" name="to" min="1" value=(to); }
                button { "Compare" }
            }))
            @if from.is_none() {
                p.notice { "No earlier revision is kept, so everything shows as added." }
            }
            (table)
        })
    };
    reading.examine(work).await
}

/// One row, by which a long diff is paged. An entry with no attributes has a row with no change.
struct Row<'a> {
    entry: &'a EntryDiff,
    is_output: bool,
    change: Option<&'a ValueDiff>,
    is_property: bool,
}

impl Row<'_> {
    fn name(&self) -> String {
        let name = self.entry.name();
        if self.is_output { output_address(name) } else { name.to_owned() }
    }

    /// The place, and the value before and after.
    fn covered(&self, veil: &Veil<'_>) -> Option<(Path, [Option<Value>; 2])> {
        let (change, name) = (self.change?, self.name());
        let address = if self.is_property { "" } else { without_deposed(&name) };
        let sides = [change.before(), change.after()]
            .map(|side| side.map(|value| veil.cover_at(address, change.path(), value)));
        let path = sides.iter().flatten().next()?.0.clone();
        let is_secret = sides.iter().flatten().any(|(_, value)| value.is_sensitive());
        Some((path, sides.map(|side| side.map(|(_, value)| value.sensitive_if(is_secret)))))
    }
}

fn rows(changes: &StateDiff) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    for (entries, is_output) in [(changes.resources(), false), (changes.outputs(), true)] {
        for entry in entries {
            let row = |change, is_property| Row { entry, is_output, change, is_property };
            rows.extend(entry.values().iter().map(|change| row(Some(change), false)));
            rows.extend(entry.properties().iter().map(|change| row(Some(change), true)));
            if entry.values().is_empty() && entry.properties().is_empty() {
                rows.push(row(None, false));
            }
        }
    }
    rows
}

fn table(
    changes: &StateDiff,
    others: &[StateDocument],
    page: usize,
    here: &Link,
) -> Result<Markup, Problem> {
    if changes.is_empty() {
        return Ok(show::nothing("No resource or output differs."));
    }
    let rows = rows(changes);
    let paging = Paging::new(page, rows.len());
    let entries = || rows[paging.rows()].chunk_by(|a, b| std::ptr::eq(a.entry, b.entry));
    let names: Vec<_> = entries().map(|rows| rows[0].name()).collect();
    let mut veil = Veil::of_others(others);
    veil.watch(&names.iter().map(|name| without_deposed(name)).collect::<Vec<_>>())?;

    let mut counts = BTreeMap::<_, usize>::new();
    for entry in changes.resources().iter().chain(changes.outputs()) {
        *counts.entry(entry.kind().to_string()).or_default() += 1;
    }
    let groups = html! { @for rows in entries() { (group(rows, &veil)) } };
    Ok(html! {
        p { @for (kind, count) in &counts {
            span class={ "badge " (kind) } { (count) " " (kind) } " "
        } }
        div.diff { (show::table("Changes", &["Attribute", "Before", "After"], groups)) }
        (paging.links(here))
    })
}

/// The `rows` of one resource or output.
fn group(rows: &[Row<'_>], veil: &Veil<'_>) -> Markup {
    let mut changes: Vec<_> =
        rows.iter().filter_map(|row| Some((row.is_property, row.covered(veil)?))).collect();
    // The parts of a hidden value share one row.
    changes.dedup_by(|a, b| a.0 == b.0 && a.1.0 == b.1.0);
    let kind = rows[0].entry.kind();
    html! { tbody {
        tr.group { th scope="rowgroup" colspan="3" {
            code { (show::name(rows[0].name())) } " " span class={ "badge " (kind) } { (kind) }
        } }
        @for (is_property, (path, [before, after])) in &changes { tr {
            th scope="row" {
                @if *is_property { span.quiet { (show::name(path)) } } @else { (show::path(path)) }
            }
            td.before { @if let Some(value) = before { (show::value(value)) } }
            td.after { @if let Some(value) = after { (show::value(value)) } }
        } }
    } }
}
