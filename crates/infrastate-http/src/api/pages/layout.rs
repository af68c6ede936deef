//! What every page has around its content, and the headers that confine it.

use axum::http::header::{self, HeaderName};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use uuid::Uuid;

use super::problem::Problem;
use crate::wire::refusal::Refusal;

const STYLE: &str = include_str!("style.css");

const HEADERS: [(HeaderName, &str); 7] = [
    (header::CONTENT_TYPE, "text/html; charset=utf-8"),
    (header::CACHE_CONTROL, "no-store"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::X_FRAME_OPTIONS, "DENY"),
    (header::REFERRER_POLICY, "no-referrer"),
    // A site that links here keeps no handle on the window.
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

pub(super) struct Page {
    pub(super) title: String,
    pub(super) content: Markup,
    /// Gives the status, and headers such as `Retry-After`.
    pub(super) refusal: Option<Refusal>,
}

impl Page {
    pub(super) fn new(title: impl Into<String>, content: Markup) -> Self {
        Self { title: title.into(), content, refusal: None }
    }

    /// `folder` leads from the requested path to `/ui/`.
    pub(super) fn respond(self, folder: &str) -> Response {
        // The style is inline, so that the page that asks for a token has it too.
        let nonce = Uuid::new_v4().simple().to_string();
        let policy = format!(
            "default-src 'none'; style-src 'nonce-{nonce}'; img-src data:; form-action 'self'; \
             base-uri 'none'; frame-ancestors 'none'"
        );
        let document = self.document(folder, &nonce).into_string();
        let (status, mut headers) =
            self.refusal.map(|it| (it.status(), it.headers())).unwrap_or_default();
        headers.extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
        if status == StatusCode::UNAUTHORIZED {
            let challenge = HeaderValue::from_static(r#"Basic realm="infrastate""#);
            headers.insert(header::WWW_AUTHENTICATE, challenge);
        }
        (status, headers, [(header::CONTENT_SECURITY_POLICY, policy)], document).into_response()
    }

    fn document(&self, folder: &str, nonce: &str) -> Markup {
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) " · infrastate" }
                    // Otherwise the browser asks for /favicon.ico, which may be another service's.
                    link rel="icon" href="data:,";
                    style nonce=(nonce) { (PreEscaped(STYLE)) }
                }
                body {
                    a.skip href="#content" { "Skip to content" }
                    header.site { nav aria-label="Site" {
                        span.brand { "infrastate" }
                        a href=(folder) { "States" }
                        a href={ (folder) "search" } { "Search" }
                    } }
                    main id="content" tabindex="-1" { (self.content) }
                }
            }
        }
    }
}

impl From<Problem> for Page {
    fn from(problem: Problem) -> Self {
        let content = html! { section.empty { h1 { (problem.title()) } p { (problem.detail()) } } };
        Self { title: problem.title().to_owned(), content, refusal: Some(problem.refusal) }
    }
}
