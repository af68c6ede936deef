//! How a runner tells what it is doing.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use crate::Secrets;
use crate::events::{Events, LogEvent, UnitEvent, Update};

/// Publishes one unit's updates, with known secrets scrubbed, also those split between messages.
#[derive(Clone)]
pub struct Reporter {
    pub(crate) project: String,
    pub(crate) unit: String,
    pub(crate) operation_id: String,
    pub(crate) events: Events,
    pub(crate) secrets: Secrets,
    /// The end of the earlier messages, unscrubbed.
    pub(crate) carry: Arc<Mutex<String>>,
}

impl Reporter {
    /// Says that `done` of `total` resources are dealt with.
    pub fn progress(&self, done: u64, total: Option<u64>) {
        self.publish(Update::Progress { done, total });
    }

    /// Says something, usually one line.
    pub fn message(&self, text: impl AsRef<str>) {
        self.log(text.as_ref(), false);
    }

    /// Reports an error as it happens. The run fails only if the runner returns one.
    pub fn error(&self, text: impl AsRef<str>) {
        self.log(text.as_ref(), true);
    }

    /// What is scrubbed: at first, the sensitive parts of the operation's arguments, inputs and
    /// outputs. Add any other secret before it can be printed.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// The bus, for events of other topics. Those are published as they are.
    pub fn events(&self) -> &Events {
        &self.events
    }

    fn log(&self, text: &str, is_error: bool) {
        let mut carry = self.carry.lock().unwrap_or_else(PoisonError::into_inner);
        let text = self.secrets.scrub_next(&mut carry, text);
        let (operation_id, unit) = (self.operation_id.clone(), self.unit.clone());
        self.events.publish(LogEvent { operation_id, unit, text: text.clone(), is_error });
        self.publish(if is_error { Update::Error(text) } else { Update::Message(text) });
    }

    pub(crate) fn publish(&self, update: Update) {
        self.events.publish(UnitEvent {
            project: self.project.clone(),
            operation_id: self.operation_id.clone(),
            unit: self.unit.clone(),
            update,
        });
    }
}

impl fmt::Debug for Reporter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Reporter").field("unit", &self.unit).finish_non_exhaustive()
    }
}
