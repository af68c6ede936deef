//! The addresses of pages.
//!
//! All pages lie in one folder, so relative links work under any prefix. Names go in the query,
//! because a browser resolves `.` and `..` in a path however they are encoded.

use std::fmt;

use infrastate_storage::Key;
use maud::{Markup, Render, html};

#[derive(Clone)]
pub(super) struct Link {
    page: &'static str,
    parameters: Vec<(&'static str, String)>,
}

impl Link {
    pub(super) fn to(page: &'static str) -> Self {
        Self { page, parameters: Vec::new() }
    }

    pub(super) fn states() -> Self {
        Self::to("./")
    }

    pub(super) fn of(key: &Key, page: &'static str) -> Self {
        let query = key.query();
        Self::to(page)
            .with_some("tenant", query.tenant())
            .with("project", query.project())
            .with("stack", query.stack())
            .with_some("cluster", query.cluster())
    }

    /// Another page, with the same parameters.
    pub(super) fn at(&self, page: &'static str) -> Self {
        Self { page, ..self.clone() }
    }

    pub(super) fn with(mut self, name: &'static str, value: impl fmt::Display) -> Self {
        self.parameters.push((name, value.to_string()));
        self
    }

    pub(super) fn with_some(self, name: &'static str, value: Option<impl fmt::Display>) -> Self {
        value.into_iter().fold(self, |link, value| link.with(name, value))
    }

    /// A form that leads here with `fields` added.
    ///
    /// There is none for a name with a line break or a NUL, which a browser would alter.
    pub(super) fn form(&self, fields: Markup) -> Markup {
        let survives = self.parameters.iter().all(|(_, text)| !text.contains(['\r', '\n', '\0']));
        html! {
            @if survives {
                form action=(self.page) {
                    @for (name, value) in &self.parameters {
                        input type="hidden" name=(name) value=(value);
                    }
                    (fields)
                }
            }
        }
    }
}

impl Render for Link {
    fn render_to(&self, buffer: &mut String) {
        let mut query = form_urlencoded::Serializer::new(String::new());
        let query = query.extend_pairs(&self.parameters).finish();
        let separator = if query.is_empty() { "" } else { "?" };
        format!("{}{separator}{query}", self.page).render_to(buffer);
    }
}
