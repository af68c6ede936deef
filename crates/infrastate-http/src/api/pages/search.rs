//! Which states, resources and attributes hold a value.
//!
//! A search for a secret must answer exactly like one for a value that no state has.

use axum::http::StatusCode;
use futures_util::{StreamExt, stream};
use infrastate_cty::Value;
use infrastate_model::tofu::Address;
use infrastate_model::{Found, Role, Search, StateDocument, mark_by_name};
use infrastate_storage::task::compute;
use infrastate_storage::{Key, Listed, ReadOptions};
use maud::{Markup, html};

use super::layout::Page;
use super::link::Link;
use super::paging::{ROWS, pager};
use super::problem::Problem;
use super::reading::{COPIES, Reading};
use super::veil::{Veil, Watched, output_address, without_deposed};
use super::visit::Visit;
use super::{show, subject};
use crate::access::browser;

const STATES_AT_ONCE: usize = 8;
/// Each page repeats the search up to its own rows.
const LAST_PAGE: usize = 20;

#[derive(Default)]
struct Findings {
    rows: Vec<Markup>,
    searched: usize,
    /// Encrypted or damaged.
    passed_over: usize,
}

pub(super) async fn page(visit: &Visit<'_>) -> Result<Page, Problem> {
    let value = visit.text("value").map(str::trim).filter(|value| !value.is_empty());
    let (inside, page) = (visit.parameters.flag("inside")?, visit.page()?.clamp(1, LAST_PAGE));
    let form = Link::to("search").with_some("tenant", visit.text("tenant"));
    let (repeated, results) = match value {
        None => {
            (None, html! { p.quiet { "Finds who holds a value, such as an id or an address." } })
        }
        // Another site could learn from the time that a search takes.
        Some(_) if browser::check_site(visit.caller.head).is_err() => {
            (value, html! { p.notice { "Another site sent you here. Press Search to go on." } })
        }
        Some(value) => {
            let search = Search::new(value).with_substrings(inside);
            let findings = find(visit, &search, page * ROWS + 1).await?;
            let here =
                form.clone().with("value", value).with_some("inside", inside.then_some(true));
            // What was typed may be a secret, unless it was found in the open.
            let is_found = findings.rows.len() > (page - 1) * ROWS;
            (is_found.then_some(value), results(&findings, page, &here))
        }
    };
    let content = html! {
        div.title { h1 { "Search" } }
        (form.form(html! {
            label.wide {
                "Value" input type="search" name="value" value=[repeated] autocomplete="off" required;
            }
            label.check {
                input type="checkbox" name="inside" value="true" checked[inside];
                "Also inside longer text"
            }
            button { "Search" }
        }))
        (results)
    };
    Ok(Page::new("Search", content))
}

fn results(findings: &Findings, page: usize, here: &Link) -> Markup {
    let first = (page - 1) * ROWS;
    let rows: Vec<_> = findings.rows.iter().skip(first).take(ROWS).collect();
    let has_more = findings.rows.len() > first + ROWS;
    let to = |page: usize| here.clone().with("page", page);
    html! {
        @if findings.passed_over > 0 {
            p.notice.locked {
                "Not searched: " (show::counted(findings.passed_over, "encrypted or damaged state")) "."
            }
        }
        @if rows.is_empty() {
            (show::nothing(&format!(
                "Nothing found in {}. Sensitive values are never found.",
                show::counted(findings.searched, "state"),
            )))
        } @else {
            @let body = html! { tbody { @for row in &rows { (row) } } };
            (show::table("Places", &["Address", "State", "Attribute", "Value", "Role"], body))
            @if has_more && page == LAST_PAGE { p.notice { "There is more. Narrow the search." } }
            (pager(
                (page > 1).then(|| ("Previous", to(page - 1))),
                &format!("{} to {}", first + 1, first + rows.len()),
                (has_more && page < LAST_PAGE).then(|| ("Next", to(page + 1))),
            ))
        }
    }
}

/// Searches the states in order, until it has `enough` rows.
async fn find(visit: &Visit<'_>, search: &Search, enough: usize) -> Result<Findings, Problem> {
    let (states, passed_over) = visit.listing(false).await?;
    let mut findings = Findings { passed_over, ..Findings::default() };
    let searches = stream::iter(states).map(|listed| rows_of(visit, listed, search, enough));
    let mut searches = searches.buffered(STATES_AT_ONCE);
    while findings.rows.len() < enough {
        match searches.next().await {
            None => break,
            Some(Ok(rows)) => {
                findings.searched += 1;
                findings.rows.extend(rows);
            }
            Some(Err(problem)) if problem.refusal.status() == StatusCode::SERVICE_UNAVAILABLE => {
                return Err(problem);
            }
            Some(Err(_)) => findings.passed_over += 1,
        }
    }
    Ok(findings)
}

async fn rows_of(
    visit: &Visit<'_>,
    listed: Listed,
    search: &Search,
    enough: usize,
) -> Result<Vec<Markup>, Problem> {
    if !holds(visit, &listed, search.clone()).await? {
        return Ok(Vec::new());
    }
    let (key, search) = (listed.key().clone(), search.clone());
    let reading = Reading::with_others(visit, &key, &[None]).await?;
    let work = move |reading: &Reading| {
        let places = search.find_in(reading.document()?.bytes().clone())?;
        let (shown, others) = (reading.parse()?, reading.parse_others());
        let addresses: Vec<_> = places.iter().map(address_of).collect();
        let mut veil = Veil::new(&shown, &others)?;
        let watched = veil.watch(&addresses.iter().map(String::as_str).collect::<Vec<_>>())?;
        let rows = places.iter().zip(&addresses).filter_map(|(place, address)| {
            let value = value_at(place, address, &watched, &shown)?;
            let (_, value) = veil.cover_at(address, place.path(), &value);
            (!value.contains_sensitive()).then(|| row(&key, place, address, &value))
        });
        Ok(rows.take(enough).collect())
    };
    reading.examine(work).await
}

/// Most states do not, and telling that takes no other revision.
async fn holds(visit: &Visit<'_>, listed: &Listed, search: Search) -> Result<bool, Problem> {
    let (key, size) = (listed.key(), listed.revision().size());
    let reservation = visit.caller.reserve(key.query().tenant(), size * COPIES).await?;
    let Some(document) = visit.api.storage.read(key, ReadOptions::new()).await? else {
        return Ok(false);
    };
    let size = document.bytes().len() as u64;
    let work = move || {
        let _reservation = reservation;
        Ok(search.find_in(document.into_bytes()))
    };
    Ok(!compute(size, work).await??.is_empty())
}

fn address_of(place: &Found) -> String {
    match place.role() {
        Role::Output => output_address(place.name()),
        _ => without_deposed(place.name()).to_owned(),
    }
}

fn value_at(
    place: &Found,
    address: &str,
    watched: &Watched,
    state: &StateDocument,
) -> Option<Value> {
    let is_deposed = place.role() != Role::Output && place.name() != address;
    let current = watched.value(address).filter(|_| !is_deposed);
    if let Some(value) = current.and_then(|whole| whole.get_path(place.path())) {
        return Some(value.clone());
    }
    // A search also goes through deposed objects, and takes an old state's flat attributes as they are.
    let StateDocument::Tofu(state) = state else { return None };
    let address: Address = address.parse().ok()?;
    let instance = state.instances().iter().filter(|it| *it.address() == address).find(|it| {
        it.deposed().map_or(!is_deposed, |key| place.name().ends_with(&format!(" {key})")))
    })?;
    mark_by_name(&instance.attributes().ok()?).get_path(place.path()).cloned()
}

fn row(key: &Key, place: &Found, address: &str, value: &Value) -> Markup {
    html! { tr {
        th scope="row" {
            @if place.role() == Role::Output {
                a href=(Link::of(key, "outputs")) { code { (show::name(address)) } }
            } @else {
                (show::address(address, &Link::of(key, "resource")))
                @if place.name() != address { " " span.badge { "deposed" } }
            }
        }
        td.full {
            a href=(Link::of(key, "state")) { (subject::names(key.query())) }
            (subject::scope(key.query()))
        }
        td.path { (show::path(place.path())) }
        td.full { (show::value(value)) }
        td.brief { span.badge { (place.role()) } }
    } }
}
