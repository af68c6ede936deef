//! Turns to upload a state, of which no tenant can take all.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::{AcquireError, OwnedSemaphorePermit, Semaphore};

use super::locked;

pub(crate) const USUAL_LIMIT: usize = 8;

/// A tenant's first upload takes a turn that only other tenants' first uploads compete for.
pub(crate) struct Uploads {
    first: Arc<Semaphore>,
    further: Arc<Semaphore>,
    /// For each tenant that is uploading, the one right to a first turn.
    tenants: Mutex<HashMap<Option<String>, Weak<Semaphore>>>,
}

/// It ends when it is dropped.
pub(crate) struct Turn {
    _permits: Vec<OwnedSemaphorePermit>,
}

impl Uploads {
    /// One tenant can have `limit` turns at once, and at least 1.
    pub(crate) fn new(limit: usize) -> Self {
        let limit = limit.clamp(1, Semaphore::MAX_PERMITS);
        Self {
            first: Arc::new(Semaphore::new(limit.max(USUAL_LIMIT))),
            further: Arc::new(Semaphore::new(limit - 1)),
            tenants: Mutex::default(),
        }
    }

    pub(crate) async fn turn(&self, tenant: Option<&str>) -> Result<Turn, AcquireError> {
        let right = self.right_of(tenant);
        let first = async {
            Ok(vec![right.acquire_owned().await?, self.first.clone().acquire_owned().await?])
        };
        let permits = tokio::select! {
            biased;
            permits = first => permits,
            permit = self.further.clone().acquire_owned() => permit.map(|permit| vec![permit]),
        };
        permits.map(|_permits| Turn { _permits })
    }

    fn right_of(&self, tenant: Option<&str>) -> Arc<Semaphore> {
        let mut tenants = locked(&self.tenants);
        tenants.retain(|_, right| right.strong_count() > 0);
        let known = tenants.entry(tenant.map(str::to_owned)).or_default();
        let right = known.upgrade().unwrap_or_else(|| Arc::new(Semaphore::new(1)));
        *known = Arc::downgrade(&right);
        right
    }
}
