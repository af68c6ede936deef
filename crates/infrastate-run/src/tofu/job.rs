//! What a driver is started with.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use infrastate_cty::Value;
use infrastate_storage::{Key, StateStorage};

use super::Client;
use super::message::Message;
use super::saved_plan::SavedPlan;
use super::sources::Sources;
use crate::{Cancellation, Result, Secrets};

/// One module directory and one state. [`Driver::init`](super::driver::Driver::init) starts on it.
#[derive(Clone)]
pub struct Job {
    pub(super) client: Client,
    pub(super) module: PathBuf,
    pub(super) storage: Arc<dyn StateStorage>,
    pub(super) key: Key,
    pub(super) variables: BTreeMap<String, Value>,
    pub(super) absent: Vec<String>,
    ignored: Vec<PathBuf>,
    pub(super) lock_file: Option<String>,
    pub(super) operator: String,
    pub(super) secrets: Secrets,
    pub(super) cancellation: Cancellation,
    pub(super) time_limit: Option<Duration>,
    pub(super) listener: Arc<dyn Fn(Message) + Send + Sync>,
}

impl Job {
    /// A job with no variables and no time limit, to which nobody listens.
    pub fn new(
        client: Client,
        module: impl Into<PathBuf>,
        storage: Arc<dyn StateStorage>,
        key: Key,
    ) -> Self {
        Self {
            client,
            module: module.into(),
            storage,
            key,
            variables: BTreeMap::new(),
            absent: Vec::new(),
            ignored: Vec::new(),
            lock_file: None,
            operator: "infrastate".to_owned(),
            secrets: Secrets::new(),
            cancellation: Cancellation::new(),
            time_limit: None,
            listener: Arc::new(|_| {}),
        }
    }

    /// Sets the module's variables. Their sensitive parts are scrubbed from messages and errors.
    #[must_use]
    pub fn with_variables(self, variables: BTreeMap<String, Value>) -> Self {
        Self { variables, ..self }
    }

    /// Names the variables that are left out if the module has a default for them.
    pub(super) fn with_absent(self, absent: Vec<String>) -> Self {
        Self { absent, ..self }
    }

    /// Leaves these paths, which start from the module, out of its copy.
    #[must_use]
    pub fn with_ignored(self, ignored: Vec<PathBuf>) -> Self {
        Self { ignored, ..self }
    }

    /// Installs exactly the providers that `plan` was made with, as showing or applying it needs.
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

    /// Reads the module, of which the client's directory is no part even if it lies inside.
    pub(super) fn sources(&self) -> Result<Sources> {
        let own = self.client.directory.iter().flat_map(std::path::absolute);
        Sources::find(&self.module, &own.chain(self.ignored.clone()).collect::<Vec<_>>())
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut job = formatter.debug_struct("Job");
        job.field("module", &self.module).field("key", &self.key).finish_non_exhaustive()
    }
}
