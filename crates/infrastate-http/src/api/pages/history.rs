//! A state's revisions, newest first.

use infrastate_storage::{Key, Revision, StateStorageExt};
use maud::{Markup, html};

use super::link::Link;
use super::paging::{ROWS, pager};
use super::problem::Problem;
use super::reading::window;
use super::show;
use super::subject::Subject;

pub(super) async fn list(subject: &Subject<'_>) -> Result<Markup, Problem> {
    let (visit, key) = (subject.visit, &subject.key);
    if !visit.has_history() {
        return Err(Problem::no_history());
    }
    let before = visit.number("before")?;
    // One more than is shown tells whether there are older ones.
    let history = visit.api.storage.readable_history(key, window(before, ROWS as u64 + 1)).await?;
    let (revisions, lost) = (history.revisions(), history.lost());
    if revisions.is_empty() && lost.is_empty() && before.is_none() {
        return Err(Problem::no_state());
    }
    let mut numbers: Vec<u64> = revisions.iter().filter_map(Revision::number).collect();
    numbers.extend(lost);
    numbers.sort_unstable();
    let older = numbers.len().checked_sub(ROWS).filter(|extra| *extra > 0).map(|at| numbers[at]);
    let shown = revisions.iter().rev().filter(|revision| revision.number() >= older);

    let here = Link::of(key, "history");
    let rows = html! { tbody { @for revision in shown { (row(key, revision)) } } };
    let titles = ["Revision", "Written", "By", "Serial", "Size", "Changes"];
    Ok(html! {
        @if let (Some(first), Some(last)) = (lost.first(), lost.last()) {
            p.notice.locked {
                "Damage hides " (show::counted(lost.len(), "revision"))
                ", from " (first) " to " (last) "."
            }
        }
        @if revisions.is_empty() { (show::nothing("No earlier revision is kept.")) } @else {
            (show::table("Revisions", &titles, rows))
        }
        (pager(
            before.map(|_| ("Newest", here.clone())),
            "",
            older.map(|number| ("Older", here.clone().with("before", number))),
        ))
    })
}

fn row(key: &Key, revision: &Revision) -> Markup {
    let number = revision.number().unwrap_or_default();
    html! { tr {
        th.brief scope="row" {
            @if revision.is_removal() { "Revision " (number) " " span.badge.removed { "removed" } }
            @else { a href=(Link::of(key, "state").with("revision", number)) { "Revision " (number) } }
        }
        td.brief { (show::time(revision.time())) }
        td data-label="By" { (show::name(revision.operator().unwrap_or_default())) }
        td.brief data-label="Serial" { @if let Some(serial) = revision.serial() { (serial) } }
        td.brief { @if !revision.is_removal() { (show::size(revision.size())) } }
        td.brief {
            a href=(Link::of(key, "diff").with("to", number))
                aria-label={ "Diff of revision " (number) } { "Diff" }
        }
    } }
}
