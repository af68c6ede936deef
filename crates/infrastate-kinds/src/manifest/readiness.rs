//! Whether an object does its job yet.

use std::fmt;

use infrastate_cty::text::printable;
use serde::Serialize;

/// The verdict of a [`Readiness`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ReadinessState {
    /// It does its job.
    Ready,
    /// Its operator is working on it, or has not seen it yet. Waiting may help.
    Progressing,
    /// Someone paused it on purpose. Waiting does not help.
    Suspended,
    /// Its operator reports a fault.
    Failed,
}

impl fmt::Display for ReadinessState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ready => "ready",
            Self::Progressing => "progressing",
            Self::Suspended => "suspended",
            Self::Failed => "failed",
        })
    }
}

/// What an object's status says about it, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Readiness {
    state: ReadinessState,
    reason: String,
}

impl Readiness {
    fn new(state: ReadinessState, reason: impl AsRef<str>) -> Self {
        Self { state, reason: printable(reason.as_ref()).into_owned() }
    }

    /// A [`ReadinessState::Ready`] verdict.
    pub fn ready(reason: impl AsRef<str>) -> Self {
        Self::new(ReadinessState::Ready, reason)
    }

    /// A [`ReadinessState::Progressing`] verdict.
    pub fn progressing(reason: impl AsRef<str>) -> Self {
        Self::new(ReadinessState::Progressing, reason)
    }

    /// A [`ReadinessState::Suspended`] verdict.
    pub fn suspended(reason: impl AsRef<str>) -> Self {
        Self::new(ReadinessState::Suspended, reason)
    }

    /// A [`ReadinessState::Failed`] verdict.
    pub fn failed(reason: impl AsRef<str>) -> Self {
        Self::new(ReadinessState::Failed, reason)
    }

    /// The verdict.
    pub fn state(&self) -> ReadinessState {
        self.state
    }

    /// Whether the verdict is [`ReadinessState::Ready`].
    pub fn is_ready(&self) -> bool {
        self.state == ReadinessState::Ready
    }

    /// The reason, for people, with control characters escaped.
    pub fn reason(&self) -> &str {
        &self.reason
    }
}

impl fmt::Display for Readiness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.state, self.reason)
    }
}
