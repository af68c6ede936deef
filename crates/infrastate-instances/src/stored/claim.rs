//! The right to change one instance.
//!
//! It is a lease on the record's key. A task holds it from its acceptance to its result, so the
//! storage itself refuses a second task, and the result of a manager that was replaced.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use infrastate_model::Lock;
use infrastate_storage::{
    self as storage, GuardOptions, LockGuard, PruneOptions, StateStorageExt, Version,
};
use tokio::time::sleep;

use super::{Attachment, KEPT_RECORD_REVISIONS, Outcome, Place, Record};
use crate::{Error, ErrorKind, Result};

/// How long to wait for a holder that runs no task, and so is about to release.
const PATIENCE: Duration = Duration::from_secs(5);
const OUTAGE_PAUSE: Duration = Duration::from_millis(250);

pub(crate) struct Claim {
    pub(crate) place: Place,
    pub(crate) lease: Arc<LockGuard>,
    record: Record,
    version: Version,
}

impl Place {
    /// Takes the lease. A task that is then unfinished has no manager, and is ended as interrupted.
    pub(crate) async fn claim(&self, lease: Duration) -> Result<Claim> {
        // Reading first keeps a wrong ID from leaving a lock record behind.
        self.read().await?;
        let place = self.clone();
        let is_hopeless = move |refusal: storage::Error| {
            let place = place.clone();
            async move {
                refusal.kind() != storage::ErrorKind::Locked
                    || !matches!(place.running_task(&refusal).await, Ok(None))
            }
        };
        let lock = Lock::new("manage").with_who(self.operator.as_deref().unwrap_or("manager"));
        let options =
            GuardOptions::new().with_lease(lease).with_wait(PATIENCE).with_give_up(is_hopeless);
        let guard = match self.storage.acquire(&self.record, lock, options).await {
            Ok(guard) => guard,
            Err(refusal) if refusal.kind() == storage::ErrorKind::Locked => {
                return Err(self.busy(self.running_task(&refusal).await?));
            }
            Err(error) => return Err(error.into()),
        };
        let (record, version) = self.read().await?;
        let mut claim = Claim { place: self.clone(), lease: Arc::new(guard), record, version };
        if let Some(entry) = claim.record.unfinished() {
            tracing::warn!(instance = %self.id, task = entry.task.id, "the task has no manager");
            claim.change(|record, now| record.finish(Outcome::Interrupted, now)).await?;
        }
        Ok(claim)
    }

    /// The record, in which an unfinished task has a live manager.
    pub(crate) async fn load(&self, lease: Duration) -> Result<Record> {
        let (record, _) = self.read().await?;
        let Some(entry) = record.unfinished() else { return Ok(record) };
        let is_alive = self.storage.holder(&self.record).await?.is_some_and(|holder| {
            holder.id() == Some(&entry.lease_id) && holder.lease_end() > Some(Utc::now())
        });
        if is_alive {
            return Ok(record);
        }
        // Most often the task has just ended.
        let (latest, _) = self.read().await?;
        if latest.unfinished().is_none_or(|latest| latest.task.id != entry.task.id) {
            return Ok(latest);
        }
        match self.claim(lease).await {
            Ok(claim) => Ok(claim.release().await),
            Err(error) if error.kind() == ErrorKind::Busy => Ok(self.read().await?.0),
            Err(error) => Err(error),
        }
    }

    /// The ID of the task that is run by the holder whom `refusal` names.
    async fn running_task(&self, refusal: &storage::Error) -> Result<Option<u64>> {
        let holder_id = refusal.holder().and_then(|holder| holder.id());
        let (record, _) = self.read().await?;
        let running = record.unfinished().filter(|it| Some(it.lease_id.as_str()) == holder_id);
        Ok(running.map(|entry| entry.task.id))
    }

    fn busy(&self, task_id: Option<u64>) -> Error {
        let why = match task_id {
            Some(id) => format!("its task {id} has not ended; wait for it or cancel it"),
            None => "someone else is changing it; try again".to_owned(),
        };
        Error::new(ErrorKind::Busy, format_args!("the instance {} is busy: {why}", self.id))
    }
}

impl Claim {
    pub(crate) fn record(&self) -> &Record {
        &self.record
    }

    /// Stores what `edit` makes of the record, if the lease is held and the record is as it was read.
    pub(crate) async fn change<T>(
        &mut self,
        edit: impl FnOnce(&mut Record, DateTime<Utc>) -> T,
    ) -> Result<T> {
        let (mut record, now) = (self.record.clone(), Utc::now());
        let result = edit(&mut record, now);
        record.summary.updated_at = now;
        self.version = loop {
            if self.lease.is_lost() {
                return Err(self.lease.lost().await.into());
            }
            let options = self.place.write_options(Some(&self.version));
            match self.place.write(&record, options.with_lock_id(self.lease.id())).await {
                Ok(version) => break version,
                // A task's result is worth the wait, which ends with the lease if the store stays away.
                Err(error) if self.record.unfinished().is_some() && is_outage(&error) => {
                    sleep(OUTAGE_PAUSE).await;
                }
                Err(error) => return Err(error),
            }
        };
        let before = std::mem::replace(&mut self.record, record);
        for plan in before.plans.iter().filter(|plan| !self.record.plans.contains(plan)) {
            for attachment in [Attachment::Plan(plan.slot), Attachment::PlanFile(plan.slot)] {
                self.place.detach(attachment, plan.task_id).await;
            }
        }
        Ok(result)
    }

    /// Gives up the lease, and returns the record. If that fails, the lease runs out.
    pub(crate) async fn release(self) -> Record {
        self.place.prune(&self.place.record, KEPT_RECORD_REVISIONS).await;
        if let Some(lease) = Arc::into_inner(self.lease)
            && let Err(error) = lease.release().await
        {
            tracing::warn!("{error}");
        }
        self.record
    }

    /// Removes the record, and then all that belongs to it but the state.
    pub(crate) async fn remove(&self) -> Result<()> {
        let place = &self.place;
        let options = place.write_options(Some(&self.version)).with_lock_id(self.lease.id());
        place.storage.remove(&place.record, options).await?;
        for attachment in Attachment::all(self.record.tasks().count()) {
            place.detach(attachment, u64::MAX).await;
        }
        place.prune_with(&place.record, PruneOptions::new(1)).await;
        Ok(())
    }
}

fn is_outage(error: &Error) -> bool {
    use storage::ErrorKind::{OutcomeUnknown, Unavailable};
    error.storage_error().is_some_and(|error| matches!(error.kind(), OutcomeUnknown | Unavailable))
}
