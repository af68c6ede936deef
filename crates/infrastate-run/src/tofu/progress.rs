//! A client's messages as a unit's events.

use std::sync::{Mutex, PoisonError};

use super::message::{Message, MessageKind};
use crate::{Change, ChangeKind, Completion, Request};

/// Reports each message, and how much of the request's plan has been applied.
pub(super) fn listener(request: &Request) -> impl Fn(Message) + Send + Sync + 'static {
    let (reporter, is_debug) = (request.reporter().clone(), request.options().is_debug());
    let planned = request.plan().and_then(Completion::changes).unwrap_or_default();
    let total: u64 = planned.iter().map(steps).sum();
    let done = Mutex::new(0);
    move |message| match message.kind {
        MessageKind::Applied(_) => {
            let mut done = done.lock().unwrap_or_else(PoisonError::into_inner);
            *done += 1;
            reporter.message(message.text);
            reporter.progress(*done, (total > 0).then(|| total.max(*done)));
        }
        // The whole of it is in the error that the run ends with.
        MessageKind::Diagnostic(error) if error.is_error => reporter.error(error.summary),
        MessageKind::Diagnostic(_) | MessageKind::Progress | MessageKind::Raw => {
            reporter.message(message.text);
        }
        _ if is_debug => reporter.message(message.text),
        _ => {}
    }
}

/// How many times a client reports that a part of `change` is complete.
fn steps(change: &Change) -> u64 {
    match change.kind() {
        ChangeKind::Replace => 2,
        ChangeKind::Import | ChangeKind::Forget => 0,
        _ => 1,
    }
}
