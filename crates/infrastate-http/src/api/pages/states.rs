//! The list of states, with their locks.

use axum::http::StatusCode;
use infrastate_storage::Listed;
use maud::{Markup, html};

use super::layout::Page;
use super::link::Link;
use super::paging::Paging;
use super::problem::Problem;
use super::visit::Visit;
use super::{show, subject};
use crate::wire::refusal::Refusal;

const CHOICES: [(&str, &str); 3] = [("", "All"), ("locked", "Locked"), ("removed", "Removed")];

pub(super) async fn page(visit: &Visit<'_>) -> Result<Page, Problem> {
    let (filter, only) = (visit.text("filter"), visit.text("only"));
    let (mut states, unreadable) = match visit.listing(only == Some("removed")).await {
        Ok(listing) if !listing.0.is_empty() || visit.may_list().await => listing,
        Err(refusal) if refusal.status() != StatusCode::FORBIDDEN => return Err(refusal.into()),
        _ => return Ok(ask_for_a_name(visit.tenant().await)),
    };
    let wanted = filter.unwrap_or_default().trim().to_lowercase();
    states.retain(|listed| match only {
        Some("locked") => listed.holder().is_some(),
        Some("removed") => listed.revision().is_removal(),
        _ => true,
    });
    states.retain(|listed| wanted.is_empty() || show::matches(&full_name(listed), &wanted));

    let paging = Paging::new(visit.page()?, states.len());
    let list = Link::states().with_some("tenant", visit.text("tenant"));
    let here = list.clone().with_some("filter", filter).with_some("only", only);
    let locked = states.iter().filter(|listed| listed.holder().is_some()).count();
    let content = html! {
        div.title {
            h1 { "States" }
            span.quiet { (show::counted(states.len(), "state")) ", " (locked) " locked" }
        }
        (list.form(html! {
            label.wide { "Name contains" input type="search" name="filter" value=[filter]; }
            label { "Show" select name="only" { @for (value, label) in CHOICES {
                option value=(value) selected[only == Some(value)] { (label) }
            } } }
            button { "Filter" }
        }))
        @if unreadable > 0 {
            p.notice.locked { (show::counted(unreadable, "more state")) " cannot be read." }
        }
        @if !states.is_empty() {
            (table(&states[paging.rows()]))
            (paging.links(&here))
        } @else if filter.is_some() || only.is_some() {
            (show::nothing("No state matches."))
        } @else {
            (show::nothing("There are no states that this token may read."))
        }
    };
    Ok(Page::new("States", content))
}

/// As in `acme/shop/prod/eu`.
fn full_name(listed: &Listed) -> String {
    let query = listed.key().query();
    let names = [query.tenant(), Some(query.project()), Some(query.stack()), query.cluster()];
    names.into_iter().flatten().collect::<Vec<_>>().join("/")
}

fn table(states: &[Listed]) -> Markup {
    let rows = html! { tbody { @for listed in states {
        @let (query, revision) = (listed.key().query(), listed.revision());
        @let page = if revision.is_removal() { "history" } else { "state" };
        tr {
            th scope="row" {
                a href=(Link::of(listed.key(), page)) { (subject::names(query)) }
                (subject::scope(query))
            }
            td.holder { @if let Some(holder) = listed.holder() {
                span.badge.locked {
                    "Locked" @if let Some(who) = holder.who() { " by " (show::name(who)) }
                }
            } }
            td.brief data-label="Serial" { @if let Some(serial) = revision.serial() { (serial) } }
            td.brief { @if revision.is_removal() { "removed" } @else { (show::size(revision.size())) } }
            td.brief { (show::time(revision.time())) }
        }
    } } };
    show::table("States", &["State", "Lock", "Serial", "Size", "Written"], rows)
}

/// For a token that reads only outputs, which must not learn the names of states.
fn ask_for_a_name(tenant: Option<String>) -> Page {
    let content = html! {
        div.title { h1 { "States" } }
        p { "This token may not list these states. Name one to see its outputs." }
        (Link::to("outputs").form(html! {
            label { "Project" input name="project" required; }
            label { "Stack" input name="stack" required; }
            label { "Tenant, if any" input name="tenant" value=[tenant]; }
            label { "Cluster, if any" input name="cluster"; }
            button { "Show outputs" }
        }))
    };
    Page { refusal: Some(Refusal::forbidden("no listing")), ..Page::new("States", content) }
}
