//! Read-only pages under `/ui/`.

mod blame;
mod diff;
mod history;
mod layout;
mod leaves;
mod link;
mod outputs;
mod paging;
mod problem;
mod reading;
mod resources;
mod search;
mod show;
mod states;
mod subject;
mod veil;
mod visit;

use std::sync::LazyLock;

use async_trait::async_trait;
use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};

use self::layout::Page;
use self::problem::Problem;
use self::subject::Tab;
use self::visit::Visit;
use super::caller::Caller;
use super::family::Family;
use crate::Action;
use crate::wire::refusal::Refusal;
use crate::wire::table::RouteTable;

#[derive(Clone, Copy, PartialEq)]
enum View {
    States,
    Search,
    OfState(StateView),
}

#[derive(Clone, Copy, PartialEq)]
enum StateView {
    Resources,
    Resource,
    Outputs,
    History,
    Diff,
    Blame,
}

/// The path of each page, and its parameters beside the names of a state.
const PAGES: [(&str, View, &[&str]); 8] = [
    ("/ui/", View::States, &["filter", "only", "page"]),
    ("/ui/search", View::Search, &["value", "inside", "page"]),
    ("/ui/state", View::OfState(StateView::Resources), &["revision", "filter", "page"]),
    ("/ui/resource", View::OfState(StateView::Resource), &["revision", "address", "page"]),
    ("/ui/outputs", View::OfState(StateView::Outputs), &["revision", "page"]),
    ("/ui/history", View::OfState(StateView::History), &["before"]),
    ("/ui/diff", View::OfState(StateView::Diff), &["from", "to", "page"]),
    ("/ui/blame", View::OfState(StateView::Blame), &["revision", "address", "page"]),
];

static TABLE: LazyLock<RouteTable<(View, &[&str])>> = LazyLock::new(|| {
    RouteTable::new(PAGES.map(|(path, view, parameters)| ("GET", path, (view, parameters))))
});

pub(super) struct Pages;

#[async_trait]
impl Family for Pages {
    fn paths(&self) -> &'static [&'static str] {
        &["/ui", "/ui/", "/ui/{*rest}"]
    }

    fn routes(&self) -> Vec<(&'static str, &'static str)> {
        PAGES.iter().map(|(path, ..)| ("GET", *path)).collect()
    }

    fn admits_links(&self) -> bool {
        true
    }

    async fn answer(&self, caller: &Caller<'_>, _body: Body) -> Result<Response, Refusal> {
        if caller.head.uri.path() == "/ui" {
            // Relative, because a proxy may have taken off a prefix.
            return Ok((StatusCode::FOUND, [(LOCATION, "ui/")]).into_response());
        }
        let route = caller.route(&TABLE);
        caller.authenticate().await?;
        let (view, own) = route?.ok_or_else(|| Refusal::not_found("there is no such page"))?.value;
        let names: &[&str] = match view {
            View::OfState(_) => &["tenant", "project", "stack", "cluster"],
            View::States | View::Search => &["tenant"],
        };
        let parameters = caller.parameters(&[names, own].concat())?;
        let visit = Visit { api: caller.api, caller, parameters };
        let page = match view {
            View::States => states::page(&visit).await,
            View::Search => search::page(&visit).await,
            View::OfState(view) => Ok(of_state(&visit, view).await?),
        };
        let response = page.unwrap_or_else(Page::from).respond("./");
        if response.status() != StatusCode::OK {
            return Ok(response);
        }
        // A visitor who reads slowly holds the page's memory.
        Ok(caller.reserve(visit.tenant().await.as_deref(), 0).await?.attach(response))
    }

    fn refuse(&self, head: &Parts, refusal: Refusal) -> Response {
        let folder = match head.uri.path().matches('/').count() {
            0 | 1 => "ui/".to_owned(),
            depth => format!("./{}", "../".repeat(depth - 2)),
        };
        Page::from(Problem::from(refusal)).respond(&folder)
    }
}

async fn of_state(visit: &Visit<'_>, view: StateView) -> Result<Page, Refusal> {
    let least = if view == StateView::Outputs { Action::ReadOutputs } else { Action::Read };
    let subject = visit.subject(least).await?;
    let (tab, content) = match view {
        StateView::Resources => (Tab::Resources, resources::list(&subject).await),
        StateView::Resource => (Tab::Resources, resources::one(&subject).await),
        StateView::Outputs => (Tab::Outputs, outputs::list(&subject).await),
        StateView::History => (Tab::History, history::list(&subject).await),
        StateView::Diff => (Tab::Diff, diff::between(&subject).await),
        StateView::Blame if visit.text("address").is_some_and(|it| it.starts_with("output.")) => {
            (Tab::Outputs, blame::of(&subject).await)
        }
        StateView::Blame => (Tab::Resources, blame::of(&subject).await),
    };
    Ok(subject.page(tab, content).await)
}
