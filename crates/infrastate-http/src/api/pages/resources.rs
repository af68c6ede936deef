//! A state's resources, and the attributes of one.

use infrastate_cty::Value;
use infrastate_model::tofu::{Address, Mode};
use infrastate_model::{StateFormat, StateObject, resource_names};
use infrastate_storage::Revision;
use maud::{Markup, html};

use super::link::Link;
use super::paging::{Paging, ROWS};
use super::problem::Problem;
use super::reading::Reading;
use super::subject::Subject;
use super::veil::Veil;
use super::{leaves, show};

/// It shows no values, so it need not look for secrets.
pub(super) async fn list(subject: &Subject<'_>) -> Result<Markup, Problem> {
    let (page, here) = (subject.visit.page()?, subject.link("state"));
    let filter = subject.visit.text("filter").map(str::to_owned);
    let reading = Reading::alone(subject.visit, &subject.key, subject.revision).await?;
    let work = move |reading: &Reading| {
        let document = reading.document()?;
        let mut names = resource_names(document.bytes())?;
        let (total, wanted) = (names.len(), filter.as_deref().unwrap_or_default());
        let wanted = wanted.trim().to_lowercase();
        names.retain(|name| show::matches(name, &wanted));
        let (paging, resource) = (Paging::new(page, names.len()), here.at("resource"));
        let is_tofu = document.revision().format() == Some(StateFormat::Tofu);
        let titles = &["Address", "Type"][..1 + usize::from(is_tofu)];
        let rows = html! { tbody { @for name in &names[paging.rows()] {
            tr {
                th scope="row" { (show::address(name, &resource)) }
                // Only tofu's addresses tell a type.
                @if is_tofu { td.kind { @if let Ok(address) = name.parse::<Address>() {
                    (show::name(address.resource_type())) (mode(address.mode()))
                } } }
            }
        } } };
        Ok(html! {
            (facts(document.revision(), total))
            @if total == 0 { (show::nothing("The state has no resources.")) } @else {
                (here.form(html! {
                    label.wide {
                        "Address contains" input type="search" name="filter" value=[&filter];
                    }
                    button { "Filter" }
                }))
                @if names.is_empty() { (show::nothing("No resource matches.")) } @else {
                    (show::table("Resources", titles, rows))
                    (paging.links(&here.clone().with_some("filter", filter.as_ref())))
                }
            }
        })
    };
    reading.examine(work).await
}

fn mode(mode: Mode) -> Markup {
    html! { @if mode != Mode::Managed { " " span.badge { (mode) } } }
}

fn facts(revision: &Revision, resources: usize) -> Markup {
    html! { dl.facts.summary {
        div { dt { "Resources" } dd { (resources) } }
        @if let Some(number) = revision.number() { div { dt { "Revision" } dd { (number) } } }
        @if let Some(serial) = revision.serial() { div { dt { "Serial" } dd { (serial) } } }
        div { dt { "Size" } dd { (show::size(revision.size())) } }
        @if revision.time().is_some() { div { dt { "Written" } dd { (show::time(revision.time())) } } }
        @if let Some(who) = revision.operator() { div { dt { "By" } dd { (show::name(who)) } } }
    } }
}

pub(super) async fn one(subject: &Subject<'_>) -> Result<Markup, Problem> {
    let (page, address) = (subject.visit.page()?, subject.visit.address()?);
    let (here, has_history) = (subject.link("resource"), subject.visit.has_history());
    let reading = Reading::with_others(subject.visit, &subject.key, &[subject.revision]).await?;
    let work = move |reading: &Reading| {
        let (shown, others) = (reading.parse()?, reading.parse_others());
        let mut veil = Veil::new(&shown, &others)?;
        let watched = veil.watch(&[&address])?;
        let object = watched.objects.get(&address).ok_or_else(no_such_address)?;
        let attributes = veil.cover(&address, &object.attributes);
        let paging = Paging::new(page, leaves::count(&attributes));
        let rows = html! { tbody { @for (path, value) in leaves::within(&attributes, paging.rows()) {
            tr { th scope="row" { (show::path(&path)) } td { (show::value(value)) } }
        } } };
        Ok(html! {
            div.title {
                h2 { code { (show::name(&address)) } }
                @if has_history {
                    a.button href=(here.at("blame").with("address", &address)) { "Blame" }
                }
            }
            (properties(object, &veil))
            @if attributes.is_sensitive() {
                (show::nothing("All of its attributes are sensitive."))
            } @else if paging.rows().is_empty() {
                (show::nothing("It has no attributes."))
            } @else {
                div.pairs { (show::table("Attributes", &["Attribute", "Value"], rows)) }
                (paging.links(&here.clone().with("address", &address)))
            }
            (dependencies(object, &here.at("state")))
        })
    };
    reading.examine(work).await
}

pub(super) fn no_such_address() -> Problem {
    Problem::missing("No such address", "This revision of the state has nothing there.")
}

fn properties(object: &StateObject, veil: &Veil<'_>) -> Markup {
    let is_open = |text: &&str| !veil.mark_copies(Value::from(*text)).is_sensitive();
    html! { dl.facts.summary {
        div { dt { "Type" } dd {
            (show::name(&object.resource_type))
            (mode(object.mode))
            @if object.is_tainted { " " span.badge.locked { "tainted" } }
            @if object.deposed > 0 { " " span.badge.locked { (object.deposed) " deposed" } }
        } }
        @if let Some(provider) = object.provider.as_deref().filter(is_open) {
            div { dt { "Provider" } dd { (show::name(provider)) } }
        }
    } }
}

/// Tofu records them without keys, so each leads to the list of its instances.
fn dependencies(object: &StateObject, list: &Link) -> Markup {
    let all = &object.dependencies;
    html! { @if !all.is_empty() {
        h3 { "Depends on" }
        ul {
            @for name in all.iter().take(ROWS).map(show::name) {
                li { a href=(list.clone().with("filter", &name)) { code { (name) } } }
            }
            @if all.len() > ROWS { li.quiet { "and " (all.len() - ROWS) " more" } }
        }
    } }
}
