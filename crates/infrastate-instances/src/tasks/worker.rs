//! Sees one task from its acceptance to its result.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use infrastate_run::{self as run, Cancellation};
use infrastate_storage::LockGuard;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::sleep;
use tracing::Instrument;

use super::log::Lines;
use crate::manager::Shared;
use crate::stored::{Attachment, Claim, Outcome, Place};
use crate::{Error, Task};

pub(super) struct Worker {
    pub(super) shared: Arc<Shared>,
    pub(super) place: Place,
    pub(super) task: Task,
    pub(super) cancellation: Cancellation,
    lines: Mutex<Lines>,
    log_slot: usize,
    /// The end of what the storage has of the log.
    stored_end: AtomicU64,
}

/// Why a task stopped short.
pub(super) enum Stop {
    Client(run::Error),
    Manager(Error),
}

impl From<run::Error> for Stop {
    fn from(error: run::Error) -> Self {
        Self::Client(error)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Manager(error)
    }
}

/// If the work panics or its runtime ends, the lease goes and the next reader finds it interrupted.
pub(super) fn spawn(
    shared: Arc<Shared>,
    claim: Claim,
    task: Task,
    log_slot: usize,
    room: OwnedSemaphorePermit,
) {
    let span = tracing::info_span!("task", instance = %claim.place.id, id = task.id);
    let worker = Arc::new(Worker {
        shared,
        place: claim.place.clone(),
        task,
        cancellation: Cancellation::new(),
        lines: Mutex::default(),
        log_slot,
        stored_end: AtomicU64::new(0),
    });
    let work = async move {
        worker.see_through(claim).await;
        drop(room);
    };
    tokio::spawn(work.instrument(span));
}

impl Worker {
    async fn see_through(self: Arc<Self>, mut claim: Claim) {
        let lease = claim.lease.clone();
        let result = tokio::select! {
            biased;
            _ = async { tokio::join!(self.stop_when_due(&lease), self.keep_in_touch(&lease)) } => {
                Err(run::Error::cancelled().into())
            }
            result = self.run_in_turn(&mut claim) => result,
        };
        let outcome = result.unwrap_or_else(|stop| self.explain(stop));
        self.store_log(&lease).await;
        drop(lease);
        match claim.change(|record, now| record.finish(outcome, now)).await {
            Ok(()) => tracing::info!("the task has ended"),
            Err(error) => tracing::warn!("the task's result is not recorded: {error}"),
        }
        claim.release().await;
    }

    async fn run_in_turn(self: &Arc<Self>, claim: &mut Claim) -> Result<Outcome, Stop> {
        let _turn = tokio::select! {
            turn = self.shared.turns.acquire() => turn,
            () = self.cancellation.cancelled() => return Err(run::Error::cancelled().into()),
        };
        self.check_not_cancelled().await?;
        claim.change(|record, now| record.start(now)).await?;
        self.run(claim).await
    }

    /// Needs no answer from the storage, whose silence is one of the reasons to stop.
    async fn stop_when_due(&self, lease: &LockGuard) {
        tokio::select! {
            _ = lease.lost() => {}
            () = self.shared.shutdown.cancelled() => {}
        }
        self.cancellation.cancel();
    }

    /// Never returns.
    async fn keep_in_touch(&self, lease: &LockGuard) {
        loop {
            sleep(self.shared.options.poll_interval).await;
            self.store_log(lease).await;
            if let Err(Stop::Manager(error)) = self.check_not_cancelled().await {
                tracing::warn!("cannot look for a cancellation: {error}");
            }
        }
    }

    pub(super) async fn check_not_cancelled(&self) -> Result<(), Stop> {
        if self.place.attached(Attachment::Cancel, self.task.id).await?.is_some() {
            self.cancellation.cancel();
        }
        Ok(self.cancellation.check()?)
    }

    pub(super) fn lines(&self) -> MutexGuard<'_, Lines> {
        self.lines.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn store_log(&self, lease: &LockGuard) {
        let (end, stored) = {
            let lines = self.lines();
            if lease.is_lost() || lines.end() == self.stored_end.load(Ordering::Relaxed) {
                return;
            }
            (lines.end(), lines.to_stored())
        };
        match self.place.attach(Attachment::Log(self.log_slot), self.task.id, &stored).await {
            Ok(()) => self.stored_end.store(end, Ordering::Relaxed),
            Err(error) => tracing::warn!("cannot store the log: {error}"),
        }
    }

    fn explain(&self, stop: Stop) -> Outcome {
        // The cause can name the store's hosts and users, which are not for a tenant to see.
        let of_storage = |cause: String| {
            tracing::error!("{cause}");
            Outcome::Failed("the storage failed or refused; see the manager's log".to_owned())
        };
        match stop {
            Stop::Client(error) if error.kind() == run::ErrorKind::Storage => {
                of_storage(error.to_string())
            }
            Stop::Client(error) if error.kind() != run::ErrorKind::Cancelled => {
                Outcome::Failed(error.to_string())
            }
            Stop::Client(error) if self.shared.shutdown.is_cancelled() => {
                Outcome::Cancelled(format!("its manager shut down: {error}"))
            }
            Stop::Client(error) => Outcome::Cancelled(error.to_string()),
            Stop::Manager(error) if error.kind() == crate::ErrorKind::Storage => {
                of_storage(error.to_string())
            }
            Stop::Manager(error) => Outcome::Failed(error.to_string()),
        }
    }
}
