//! Who has a lock.

use std::fmt;

use chrono::{DateTime, SecondsFormat, Utc};
use infrastate_model::Lock;

/// Whoever holds a lock.
///
/// It serializes as an object with `lock`, `lease_end` and `store_id`, each of which can be null.
#[derive(Clone, Debug, Eq, PartialEq, serde::Serialize)]
pub struct Holder {
    lock: Option<Lock>,
    lease_end: Option<DateTime<Utc>>,
    store_id: Option<String>,
}

impl Holder {
    /// The holder of `lock`, until it is released.
    pub fn new(lock: Lock) -> Self {
        Self { lock: Some(lock), ..Self::unknown() }
    }

    /// A holder on a backend that can tell that a lock is held, but not by whom.
    pub fn unknown() -> Self {
        Self { lock: None, lease_end: None, store_id: None }
    }

    /// Makes the lock a lease that ends at `end`.
    #[must_use]
    pub fn with_lease_end(mut self, end: DateTime<Utc>) -> Self {
        self.lease_end = Some(end);
        self
    }

    /// Sets the ID by which the store knows the lock. See [`store_id`](Self::store_id).
    #[must_use]
    pub fn with_store_id(mut self, id: impl Into<String>) -> Self {
        self.store_id = Some(id.into()).filter(|id| self.id() != Some(id));
        self
    }

    /// The holder's lock document, if the backend has it.
    pub fn lock(&self) -> Option<&Lock> {
        self.lock.as_ref()
    }

    /// The lock's ID, if the backend has it.
    pub fn id(&self) -> Option<&str> {
        self.lock().map(Lock::id)
    }

    /// The ID that the store gave the lock, if it differs from [`id`](Self::id): an object's
    /// generation or a session, for example.
    ///
    /// `tofu force-unlock` takes only this one. A storage takes either.
    pub fn store_id(&self) -> Option<&str> {
        self.store_id.as_deref()
    }

    /// Whether `lock_id` is the lock's own ID or the store's.
    pub fn has_id(&self, lock_id: &str) -> bool {
        [self.id(), self.store_id()].contains(&Some(lock_id))
    }

    /// Who took the lock, if the backend has it and the lock says.
    pub fn who(&self) -> Option<&str> {
        self.lock().map(Lock::who).filter(|who| !who.is_empty())
    }

    /// When others may take the lock over, if it is a lease. It is held until someone else locks or
    /// writes after that time.
    pub fn lease_end(&self) -> Option<DateTime<Utc>> {
        self.lease_end
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.lock {
            Some(lock) => write!(formatter, "{lock}")?,
            None => formatter.write_str("an unknown holder")?,
        }
        if let Some(id) = &self.store_id {
            write!(formatter, ", force-unlock ID {}", id.escape_debug())?;
        }
        if let Some(end) = self.lease_end {
            write!(formatter, ", leased until {}", end.to_rfc3339_opts(SecondsFormat::Secs, true))?;
        }
        Ok(())
    }
}
