//! Why a page cannot show what was asked for, in words for a person.

use axum::http::StatusCode;
use infrastate_model as model;
use infrastate_storage::{Error, ErrorKind};
use maud::{Markup, html};

use crate::wire::refusal::Refusal;

pub(super) struct Problem {
    title: &'static str,
    pub(super) refusal: Refusal,
}

impl Problem {
    pub(super) fn new(status: StatusCode, title: &'static str, detail: impl Into<String>) -> Self {
        Self { title, refusal: Refusal::new(status, "page", detail) }
    }

    pub(super) fn missing(title: &'static str, detail: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, title, detail)
    }

    pub(super) fn no_state() -> Self {
        Self::missing("No such state", "Nothing has been stored under this name.")
    }

    pub(super) fn removed() -> Self {
        Self::missing("The state was removed", "Its history has the revisions before that.")
    }

    /// Nothing is wrong with the request or the state, so the status is 200.
    pub(super) fn no_history() -> Self {
        let detail = "Only the latest state is stored, so there is no history, diff or blame.";
        Self::new(StatusCode::OK, "This backend keeps no history", detail)
    }

    pub(super) fn encrypted() -> Self {
        let detail = "The server has no key for it. The command line reads it with its passphrase.";
        Self::new(StatusCode::OK, "The state is encrypted", detail)
    }

    /// The cause can name a part of a sensitive value or the store's paths, so only the log has it.
    fn unreadable(cause: impl std::fmt::Display) -> Self {
        tracing::warn!("{cause}");
        let detail = "It is damaged, sealed with a key that the server lacks, or of a later \
                      format. The server's log and the command “infrastate check” tell which.";
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, "The state cannot be read", detail)
    }

    pub(super) fn title(&self) -> &'static str {
        self.title
    }

    /// The message as a sentence. Those of refusals start in lower case and have no full stop.
    pub(super) fn detail(&self) -> String {
        let mut text = self.refusal.to_string();
        if let Some(first) = text.get_mut(..1) {
            first.make_ascii_uppercase();
        }
        if !text.ends_with(['.', '?']) {
            text.push('.');
        }
        text
    }

    pub(super) fn to_markup(&self) -> Markup {
        html! { section.empty { h2 { (self.title) } p { (self.detail()) } } }
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let title = match refusal.status() {
            StatusCode::UNAUTHORIZED => {
                let detail = "Load the page again, and give your token as the password. \
                              The user name can be anything.";
                return Self::new(StatusCode::UNAUTHORIZED, "A token is needed", detail);
            }
            StatusCode::FORBIDDEN => "Not allowed",
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::GONE => "That revision was pruned",
            StatusCode::NOT_IMPLEMENTED => "This backend cannot do that",
            StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS => "Try again shortly",
            status if status.is_client_error() => "This request is not understood",
            _ => "The server failed",
        };
        Self { title, refusal }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        use ErrorKind::*;
        match error.kind() {
            Encrypted => Self::encrypted(),
            Damaged | InvalidState | MissingKey | NewerFormat => Self::unreadable(error),
            _ => Refusal::from(error).into(),
        }
    }
}

impl From<model::Error> for Problem {
    fn from(error: model::Error) -> Self {
        match error.kind() {
            model::ErrorKind::Encrypted => Self::encrypted(),
            _ => Self::unreadable(error),
        }
    }
}
