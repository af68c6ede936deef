//! Options, as values.

use std::time::Duration;

use uuid::Uuid;

/// The bounds of a [`Manager`](crate::Manager).
#[derive(Clone, Debug)]
pub struct ManagerOptions {
    pub(crate) max_running: u16,
    pub(crate) max_pending: u16,
    pub(crate) time_limit: Duration,
    pub(crate) stop_timeout: Duration,
    pub(crate) lease: Duration,
    pub(crate) poll_interval: Duration,
}

impl Default for ManagerOptions {
    fn default() -> Self {
        Self {
            max_running: 4,
            max_pending: 64,
            time_limit: Duration::from_secs(3600),
            stop_timeout: Duration::from_secs(120),
            lease: Duration::from_secs(15),
            poll_interval: Duration::from_millis(500),
        }
    }
}

impl ManagerOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how many tasks run at once: 4 by default, and from 1 to 65,535.
    #[must_use]
    pub fn with_max_running(self, tasks: usize) -> Self {
        Self { max_running: u16::try_from(tasks.max(1)).unwrap_or(u16::MAX), ..self }
    }

    /// Sets how many more may wait: 64 by default, and at most 65,535. Further ones are refused.
    #[must_use]
    pub fn with_max_pending(self, tasks: usize) -> Self {
        Self { max_pending: u16::try_from(tasks).unwrap_or(u16::MAX), ..self }
    }

    /// Sets how long a task may run before it is interrupted and fails: an hour by default.
    #[must_use]
    pub fn with_time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// Sets how long an interrupted client has to save its state before it is killed: 2 minutes by
    /// default. It replaces the client's [own setting](infrastate_run::tofu::Client::with_stop_timeout).
    #[must_use]
    pub fn with_stop_timeout(self, stop_timeout: Duration) -> Self {
        Self { stop_timeout, ..self }
    }

    /// Sets how long a manager may be silent before its tasks count as interrupted: 15 seconds by
    /// default, and at least 1. It must be well above the difference between the managers' clocks.
    #[must_use]
    pub fn with_lease(self, lease: Duration) -> Self {
        Self { lease: lease.clamp(Duration::from_secs(1), Duration::from_secs(86_400)), ..self }
    }

    /// Sets how often a task stores its log and looks for a cancellation, and how often
    /// [`wait`](crate::Manager::wait) looks: every 500 milliseconds by default, and at least 10.
    #[must_use]
    pub fn with_poll_interval(self, interval: Duration) -> Self {
        Self { poll_interval: interval.max(Duration::from_millis(10)), ..self }
    }
}

/// How to show an instance or a plan.
#[derive(Clone, Debug, Default)]
pub struct ViewOptions {
    pub(crate) reveals: bool,
}

impl ViewOptions {
    /// With sensitive values hidden.
    pub fn new() -> Self {
        Self::default()
    }

    /// Shows **sensitive values in clear**.
    #[must_use]
    pub fn with_sensitive(self, reveals: bool) -> Self {
        Self { reveals }
    }
}

/// Which page of a listing to give.
#[derive(Clone, Debug)]
pub struct PageOptions {
    pub(crate) after: Option<Uuid>,
    pub(crate) limit: usize,
}

impl Default for PageOptions {
    fn default() -> Self {
        Self { after: None, limit: 50 }
    }
}

impl PageOptions {
    /// The first 50 instances.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts after `id`, which is the last page's `next`.
    #[must_use]
    pub fn with_after(self, id: Uuid) -> Self {
        Self { after: Some(id), ..self }
    }

    /// Sets the most instances on the page, from 1 to 500.
    #[must_use]
    pub fn with_limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }
}

/// How to delete an instance.
#[derive(Clone, Debug, Default)]
pub struct DeleteOptions {
    pub(crate) is_forced: bool,
}

impl DeleteOptions {
    /// Only if its state has no resources and is not locked.
    pub fn new() -> Self {
        Self::default()
    }

    /// Breaks the state's lock, and leaves any resources standing with nothing to manage them.
    #[must_use]
    pub fn with_force(self, is_forced: bool) -> Self {
        Self { is_forced }
    }
}
