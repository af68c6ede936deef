//! What a driver is started with.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use infrastate_storage::{Key, StateStorage};

use super::Client;
use super::message::Message;
use super::saved_plan::SavedPlan;
use crate::{Cancellation, Secrets};

pub(super) const DEFAULT_WORKSPACE: &str = "default";

/// One root module and one state. [`Driver::init`](super::driver::Driver::init) starts on it.
#[derive(Clone)]
pub struct Job {
    pub(super) client: Client,
    pub(super) module: Module,
    pub(super) storage: Arc<dyn StateStorage>,
    pub(super) key: Key,
    pub(super) workspace: String,
    /// Whether the store knows of an earlier run on this key.
    pub(super) has_run: bool,
    pub(super) lock_file: Option<String>,
    pub(super) operator: String,
    pub(super) secrets: Secrets,
    pub(super) cancellation: Cancellation,
    pub(super) time_limit: Option<Duration>,
    pub(super) listener: Arc<dyn Fn(Message) + Send + Sync>,
}

#[derive(Clone)]
pub(super) enum Module {
    /// The user's own, where the client runs.
    Directory(PathBuf),
    /// The text of a `main.tf.json`, for which the driver makes a directory.
    Generated(String),
}

impl Job {
    /// A job on the module in the directory `module`, with no time limit, to which nobody listens.
    pub fn new(
        client: Client,
        module: impl Into<PathBuf>,
        storage: Arc<dyn StateStorage>,
        key: Key,
    ) -> Self {
        Self::of(client, Module::Directory(module.into()), storage, key)
    }

    /// As [`new`](Self::new), for a module that is only `configuration`, in tofu's JSON syntax.
    pub fn of_json(
        client: Client,
        configuration: String,
        storage: Arc<dyn StateStorage>,
        key: Key,
    ) -> Self {
        Self::of(client, Module::Generated(configuration), storage, key)
    }

    fn of(client: Client, module: Module, storage: Arc<dyn StateStorage>, key: Key) -> Self {
        Self {
            client,
            module,
            storage,
            key,
            workspace: DEFAULT_WORKSPACE.to_owned(),
            has_run: true,
            lock_file: None,
            operator: "infrastate".to_owned(),
            secrets: Secrets::new(),
            cancellation: Cancellation::new(),
            time_limit: None,
            listener: Arc::new(|_| {}),
        }
    }

    /// Has a module [of JSON](Self::of_json) use exactly the providers that `plan` was made with, as
    /// showing or applying it needs.
    #[must_use]
    pub fn with_providers_of(self, plan: &SavedPlan) -> Self {
        Self { lock_file: plan.header.lock_file.clone(), ..self }
    }

    /// Sets whose writes the history records, unless `operator` is empty.
    #[must_use]
    pub fn with_operator(self, operator: &str) -> Self {
        if operator.is_empty() { self } else { Self { operator: operator.to_owned(), ..self } }
    }

    /// Sets what else is scrubbed. The driver adds to it.
    #[must_use]
    pub fn with_secrets(self, secrets: Secrets) -> Self {
        Self { secrets, ..self }
    }

    /// Cancelling sends the client one SIGINT. Forcing sends a second, and SIGKILL 5 seconds later.
    #[must_use]
    pub fn with_cancellation(self, cancellation: Cancellation) -> Self {
        Self { cancellation, ..self }
    }

    /// Interrupts the client once all the driver's commands together have taken this long.
    ///
    /// Only a [stop timeout](Client::with_stop_timeout) bounds the time that it then takes to stop.
    #[must_use]
    pub fn with_time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit: Some(time_limit), ..self }
    }

    /// Has `listener` called with each message, on the runtime. It must not block.
    #[must_use]
    pub fn with_listener(self, listener: impl Fn(Message) + Send + Sync + 'static) -> Self {
        Self { listener: Arc::new(listener), ..self }
    }

    pub(super) fn is_generated(&self) -> bool {
        matches!(self.module, Module::Generated(_))
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Job").field("key", &self.key).finish_non_exhaustive()
    }
}
