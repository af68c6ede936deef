//! The events that operations and runners publish. None holds a secret.

use infrastate_model::Lock;

use super::Event;
use crate::{Action, Outcome, Outputs};

/// An operation started or ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OperationEvent {
    /// The project, which is the key.
    pub project: String,
    /// The operation's ID.
    pub operation_id: String,
    /// What the operation does.
    pub action: Action,
    /// How it stands.
    pub status: OperationStatus,
}

/// How an operation stands.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum OperationStatus {
    /// It has the project's lock.
    Running,
    /// It was asked to stop, and waits for its runners.
    Cancelling,
    /// It ended, and no unit failed.
    Succeeded,
    /// It ended with a failure.
    Failed,
    /// It was stopped before its end.
    Cancelled,
}

/// An operation took or gave up its lock on a project.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LockEvent {
    /// The project, which is the key.
    pub project: String,
    /// The lock. Its info is the operation's ID.
    pub lock: Lock,
    /// What happened to it.
    pub change: LockChange,
}

/// What happened to a lock.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum LockChange {
    /// It was taken.
    Locked,
    /// It was released.
    Unlocked,
    /// It was broken, or its lease ran out.
    Lost,
}

/// News of one unit in an operation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct UnitEvent {
    /// The project, which is the key.
    pub project: String,
    /// The operation's ID.
    pub operation_id: String,
    /// The unit's name.
    pub unit: String,
    /// The news.
    pub update: Update,
}

/// What a unit is doing. Each unit of an operation ends with one [`Finished`](Self::Finished).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Update {
    /// Its runner was started.
    Started(Action),
    /// Its runner has dealt with `done` resources.
    #[non_exhaustive]
    Progress {
        /// How many are done.
        done: u64,
        /// How many there are, if that is known.
        total: Option<u64>,
    },
    /// Its runner said something. The text may hold control characters.
    Message(String),
    /// Its runner reported an error. The text may hold control characters.
    Error(String),
    /// Its runner completed.
    #[non_exhaustive]
    Completion {
        /// What was done.
        action: Action,
        /// The raw outputs. Each secret part is a null that is marked sensitive.
        outputs: Outputs,
    },
    /// The operation is done with it, whether or not its runner was started.
    Finished(Outcome),
}

/// A message or error from a runner.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LogEvent {
    /// The operation's ID: the first part of the key.
    pub operation_id: String,
    /// The unit's name: the second part of the key.
    pub unit: String,
    /// The text, which may hold control characters.
    pub text: String,
    /// Whether it reports an error.
    pub is_error: bool,
}

/// A version of a worker changed its status.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct WorkerVersionEvent {
    /// The project, which is the key.
    pub project: String,
    /// The version's ID.
    pub worker_version_id: String,
    /// Its new status.
    pub status: WorkerVersionStatus,
}

impl WorkerVersionEvent {
    /// The event for a version that now has `status`.
    pub fn new(
        project: impl Into<String>,
        worker_version_id: impl Into<String>,
        status: WorkerVersionStatus,
    ) -> Self {
        Self { project: project.into(), worker_version_id: worker_version_id.into(), status }
    }
}

/// How a version of a worker stands.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum WorkerVersionStatus {
    /// Nothing is known.
    Unknown,
    /// It takes no work yet.
    Starting,
    /// It takes work.
    Running,
    /// It is finishing its work.
    Stopping,
    /// It has finished.
    Stopped,
    /// It failed.
    Error,
}

macro_rules! keyed_by_project {
    ($($event:ty),*) => {$(
        impl Event for $event {
            type Key = String;

            fn key(&self) -> String {
                self.project.clone()
            }
        }
    )*};
}

keyed_by_project!(OperationEvent, LockEvent, UnitEvent, WorkerVersionEvent);

impl Event for LogEvent {
    type Key = (String, String);

    fn key(&self) -> Self::Key {
        (self.operation_id.clone(), self.unit.clone())
    }
}
