//! Which revision last changed each attribute of a resource or an output.

use infrastate_model::StateFormat;
use infrastate_storage::inspect::{self, Blame, Blamed, InspectOptions, Origin};
use infrastate_storage::{ErrorKind, Key};
use maud::{Markup, html};

use super::link::Link;
use super::paging::{Paging, ROWS};
use super::problem::Problem;
use super::reading::{Reading, newest};
use super::resources::no_such_address;
use super::show;
use super::subject::Subject;
use super::veil::Veil;

pub(super) async fn of(subject: &Subject<'_>) -> Result<Markup, Problem> {
    let (visit, key) = (subject.visit, subject.key.clone());
    if !visit.has_history() {
        return Err(Problem::no_history());
    }
    let (page, address) = (visit.page()?, visit.address()?);
    let here = subject.link("blame").with("address", &address);
    // By its number, so that a write meanwhile cannot bring secrets that the veil does not know.
    let number = match subject.revision {
        Some(number) => number,
        None => newest(visit, &key, None).await?.ok_or_else(Problem::no_state)?,
    };
    let reading = Reading::for_blame(visit, &key, number).await?;
    if reading.document()?.revision().format() == Some(StateFormat::Encrypted) {
        return Err(Problem::encrypted());
    }
    let options = InspectOptions::new().with_revision(number);
    let blame = match inspect::blame(&visit.api.storage, &key, &address, options).await {
        // Its message may suggest a key that only another revision holds secret.
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidInput) => {
            return Err(no_such_address());
        }
        blame => blame?,
    };
    let work = move |reading: &Reading| {
        let (shown, others) = (reading.parse()?, reading.parse_others());
        let mut veil = Veil::new(&shown, &others)?;
        // A path after the address could test the keys of a sensitive value.
        veil.watch(&[&address])?.value(&address).ok_or_else(no_such_address)?;
        let cover = |it: &Blamed| veil.cover_at(&address, it.path(), it.value());
        let mut rows: Vec<_> = blame.attributes().iter().map(|it| (cover(it), it)).collect();
        // The parts of a hidden value share one row, which has the newest of their revisions.
        rows.dedup_by(|((path, _), later), ((kept_path, _), kept)| {
            if path == kept_path && later.revision().number() > kept.revision().number() {
                *kept = *later;
            }
            path == kept_path
        });
        let paging = Paging::new(page, rows.len());
        let rows = html! { tbody { @for ((path, value), blamed) in &rows[paging.rows()] { tr {
            th scope="row" { (show::path(path)) }
            td.full { (show::value(value)) }
            (since(&key, blamed))
        } } } };
        let titles = ["Attribute", "Value", "Since", "Written", "By"];
        Ok(html! {
            div.title { h2 { "Blame of " code { (show::name(&address)) } } }
            (remarks(&blame))
            (show::table("Attributes, with the revision that set each", &titles, rows))
            (paging.links(&here))
        })
    };
    reading.examine(work).await
}

fn since(key: &Key, blamed: &Blamed) -> Markup {
    let revision = blamed.revision();
    let number = revision.number().unwrap_or_default();
    html! {
        td.brief {
            a href=(Link::of(key, "diff").with("to", number)) { "Revision " (number) }
            @if blamed.may_be_older() { " or earlier" }
        }
        td.brief { (show::time(revision.time())) }
        td data-label="By" { (show::name(revision.operator().unwrap_or_default())) }
    }
}

fn remarks(blame: &Blame) -> Markup {
    let origin = match blame.origin() {
        Origin::AfterRemoval => Some("follows a removal of the state"),
        Origin::NewLineage => Some("starts a new lineage"),
        Origin::NotKept => Some("follows one that is not kept, so its values may be older"),
        Origin::Unreadable(_) => {
            Some("follows one that cannot be read, so its values may be older")
        }
        _ => None,
    };
    html! {
        @for moved in blame.moves().iter().take(ROWS) {
            p.notice {
                "Revision " (moved.revision()) " moved it from " code { (show::name(moved.from())) } "."
            }
        }
        @if let Some(origin) = origin {
            p.notice { "Revision " (blame.oldest().number().unwrap_or_default()) " " (origin) "." }
        }
    }
}
