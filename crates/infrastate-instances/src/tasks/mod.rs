//! Starting, following and stopping tasks.

mod log;
mod schedule;
mod steps;
mod worker;

use tokio::time::sleep;
use uuid::Uuid;

use crate::manager::to_the_end;
use crate::stored::{Attachment, Claim};
use crate::{Error, ErrorKind, Manager, Result, Task, TaskCreate, TaskKind, TaskLog};

impl Manager {
    /// Accepts a task, which this manager then runs in the background.
    ///
    /// Fails with [`ErrorKind::Busy`] while another has not ended, [`ErrorKind::StateLocked`] while
    /// someone holds the state, [`ErrorKind::StalePlan`] if the configuration or the state has changed
    /// since the plan to apply, and [`ErrorKind::Unavailable`] if too many tasks wait.
    pub async fn start(&self, id: Uuid, request: impl Into<TaskCreate>) -> Result<Task> {
        let (manager, request) = (self.clone(), request.into());
        if request.plan_task_id.is_some() && request.task != TaskKind::Apply {
            return Err(Error::invalid("plan_task_id", "only an apply takes a plan"));
        }
        to_the_end(async move { manager.accept(manager.claim(id).await?, request).await }).await
    }

    async fn accept(&self, mut claim: Claim, request: TaskCreate) -> Result<Task> {
        let (place, lease_id) = (claim.place.clone(), claim.lease.id().to_owned());
        let accepted = async {
            if let Some(task_id) = request.plan_task_id {
                claim.record().approvable(task_id, place.state_version().await?.as_ref())?;
            }
            place.check_state_is_free().await?;
            let room = match self.shared.places.clone().try_acquire_owned() {
                _ if self.shared.shutdown.is_cancelled() => Err("the manager is shutting down"),
                room => room.map_err(|_| "too many tasks are waiting"),
            };
            let room = room.map_err(|why| Error::new(ErrorKind::Unavailable, why))?;
            let operator = place.operator.as_deref();
            let entry =
                claim.change(|record, now| record.accept(&request, operator, &lease_id, now));
            Ok((entry.await?, room))
        };
        match accepted.await {
            Ok((entry, room)) => {
                worker::spawn(self.shared.clone(), claim, entry.task.clone(), entry.log_slot, room);
                Ok(entry.task)
            }
            Err(error) => {
                claim.release().await;
                Err(error)
            }
        }
    }

    /// The task, if it is among the 32 that the instance keeps.
    pub async fn task(&self, id: Uuid, task_id: u64) -> Result<Task> {
        Ok(self.load(id).await?.entry(task_id)?.task.clone())
    }

    /// The task once it has ended, well or not, on whichever manager runs it.
    pub async fn wait(&self, id: Uuid, task_id: u64) -> Result<Task> {
        loop {
            let task = self.task(id, task_id).await?;
            if task.status.has_ended() {
                return Ok(task);
            }
            sleep(self.shared.options.poll_interval).await;
        }
    }

    /// The task's log from the byte `offset` on, whichever manager runs it. The last 256 KiB are kept.
    pub async fn log(&self, id: Uuid, task_id: u64, offset: u64) -> Result<TaskLog> {
        // A task stores its last lines before its result, so the record is read first.
        let record = self.load(id).await?;
        let entry = record.entry(task_id)?;
        let stored = self.place(id)?.attached(Attachment::Log(entry.log_slot), task_id).await?;
        let mut log = log::Lines::from_stored(stored)?.since(offset);
        log.is_complete = entry.task.status.has_ended();
        Ok(log)
    }

    /// Asks whichever manager runs the task to stop it, and returns the task as it is now.
    ///
    /// The client is interrupted, and saves its state. A task that was nearly done may still succeed.
    /// Fails with [`ErrorKind::TaskEnded`] if it has ended.
    pub async fn cancel(&self, id: Uuid, task_id: u64) -> Result<Task> {
        let task = self.task(id, task_id).await?;
        if task.status.has_ended() {
            return Err(Error::new(ErrorKind::TaskEnded, format_args!("task {task_id} has ended")));
        }
        self.place(id)?.attach(Attachment::Cancel, task_id, b"").await?;
        Ok(task)
    }

    /// Cancels the tasks of this manager and its clones, waits for them, and accepts no more.
    ///
    /// Call it before the runtime ends. Otherwise the tasks are interrupted, and may lose state.
    pub async fn shutdown(&self) {
        let (shared, options) = (&self.shared, &self.shared.options);
        shared.shutdown.cancel();
        let all = u32::from(options.max_running) + u32::from(options.max_pending);
        drop(shared.places.acquire_many(all).await);
    }
}
