//! The state that a page is about, and what all of its pages show above their content.

use chrono::Utc;
use infrastate_model::StateQuery;
use infrastate_storage::{Holder, Key};
use maud::{Markup, html};

use super::layout::Page;
use super::link::Link;
use super::problem::Problem;
use super::show;
use super::visit::Visit;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tab {
    Resources,
    Outputs,
    History,
    Diff,
}

/// A state that the visitor may read.
pub(super) struct Subject<'a> {
    pub(super) visit: &'a Visit<'a>,
    pub(super) key: Key,
    /// `None` for the latest.
    pub(super) revision: Option<u64>,
    /// False for a visitor who may read only the latest outputs.
    pub(super) reads_all: bool,
}

impl Subject<'_> {
    /// Another page about the same revision.
    pub(super) fn link(&self, page: &'static str) -> Link {
        Link::of(&self.key, page).with_some("revision", self.revision)
    }

    /// A state that cannot be shown keeps its name, its lock and the way to its history.
    pub(super) async fn page(&self, tab: Tab, content: Result<Markup, Problem>) -> Page {
        let (content, refusal) = match content {
            Ok(content) => (content, None),
            Err(problem) => (problem.to_markup(), Some(problem.refusal)),
        };
        let query = self.key.query();
        let tabs = [
            (Tab::Resources, "Resources", self.link("state")),
            (Tab::Outputs, "Outputs", self.link("outputs")),
            (Tab::History, "History", Link::of(&self.key, "history")),
            (Tab::Diff, "Diff", Link::of(&self.key, "diff").with_some("to", self.revision)),
        ];
        let label = tabs.iter().find(|(each, ..)| *each == tab).map_or("", |(_, label, _)| *label);
        let lock = self.lock().await;
        let content = html! {
            div.title { h1 { (names(query)) } (scope(query)) }
            (lock)
            nav.tabs aria-label="This state" {
                @for (each, label, link) in &tabs { @if self.reads_all || *each == Tab::Outputs {
                    a href=(link) aria-current=[(*each == tab).then_some("page")] { (label) }
                } }
            }
            @if let Some(number) = self.revision {
                p.notice {
                    "This is revision " (number) ". "
                    a href=(Link::of(&self.key, "state")) { "Go to the latest" }
                }
            }
            (content)
        };
        Page { title: format!("{label} · {query}"), content, refusal }
    }

    async fn lock(&self) -> Markup {
        if !self.reads_all {
            return html! {};
        }
        match self.visit.api.storage.holder(&self.key).await {
            Ok(Some(holder)) => lock_notice(&holder),
            Ok(None) => html! {},
            Err(error) => {
                tracing::debug!("{error}");
                html! { p.quiet { "The backend does not tell whether this state is locked." } }
            }
        }
    }
}

pub(super) fn names(query: &StateQuery) -> Markup {
    html! {
        bdi { (show::name(query.project())) }
        span.quiet { " / " }
        bdi { (show::name(query.stack())) }
    }
}

/// The tenant and the cluster, where there are any.
pub(super) fn scope(query: &StateQuery) -> Markup {
    html! { @for (role, name) in [("tenant", query.tenant()), ("cluster", query.cluster())] {
        @if let Some(name) = name { " " span.badge { (role) " " bdi { (show::name(name)) } } }
    } }
}

fn lock_notice(holder: &Holder) -> Markup {
    let lock = holder.lock();
    let facts = [
        ("Operation", lock.map(|lock| lock.operation().trim_start_matches("OperationType"))),
        ("ID", holder.store_id().or(holder.id())),
        ("Note", lock.map(|lock| lock.info())),
    ];
    let lease =
        if holder.lease_end().is_some_and(|end| end < Utc::now()) { "ended" } else { "ends" };
    html! { section.notice.locked aria-label="Lock" {
        strong { "Locked" @if let Some(who) = holder.who() { " by " bdi { (show::name(who)) } } }
        dl.facts {
            @if let Some(created) = lock.and_then(|lock| lock.created()) {
                div { dt { "Since" } dd { (show::time(Some(created))) } }
            }
            @if holder.lease_end().is_some() {
                div { dt { "Lease " (lease) } dd { (show::time(holder.lease_end())) } }
            }
            @for (label, text) in facts { @if let Some(text) = text.filter(|it| !it.is_empty()) {
                div { dt { (label) } dd { (show::name(text)) } }
            } }
        }
    } }
}
