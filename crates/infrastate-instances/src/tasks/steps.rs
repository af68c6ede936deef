//! The client's commands for each kind of task.

use std::sync::Arc;

use infrastate_cty::Value;
use infrastate_model::tofu::Plan;
use infrastate_run::Secrets;
use infrastate_run::tofu::driver::{Driver, Job, Mode, SavedPlan};
use infrastate_storage::{Document, StateStorageExt};
use tokio::task::spawn_blocking;

use super::worker::{Stop, Worker};
use crate::reading::shown_plan;
use crate::stored::{Attachment, Claim, Outcome, PlanBinding};
use crate::{Error, ErrorKind, Result, TaskKind, ViewOptions, secrets};

/// Of a plan's file, and of its two shown forms together.
const LARGEST_PLAN: usize = 64 << 20;

impl Worker {
    pub(super) async fn run(self: &Arc<Self>, claim: &mut Claim) -> Result<Outcome, Stop> {
        let state = self.place.storage.get(&self.place.state).await.map_err(Error::from)?;
        let approved = self.approved_plan(claim, state.as_ref()).await?;
        let configuration = claim.record().configuration.clone();
        let prepared = off_executor(move || {
            let secrets = secrets::known(&configuration, state.map(Document::into_bytes));
            // With a line for each attribute, a diagnostic's line number says something.
            let json = infrastate_cty::document::to_json_pretty(&configuration);
            Ok((secrets, json.map_err(Error::other)?))
        });
        let (secrets, json) = prepared.await?;

        let job = self.job(json, secrets.clone());
        let mut driver = Driver::init(approved.iter().fold(job, Job::with_providers_of)).await?;
        let outcome = self.drive(&mut driver, claim, approved, &secrets).await;
        driver.close().await;
        outcome
    }

    /// Checked again, since the owner may have written the state while the task was pending.
    async fn approved_plan(
        &self,
        claim: &Claim,
        state: Option<&Document>,
    ) -> Result<Option<SavedPlan>, Stop> {
        let Some(task_id) = self.task.plan_task_id else { return Ok(None) };
        let binding = claim.record().approvable(task_id, state.map(Document::version))?;
        let file = self.place.attached(Attachment::PlanFile(binding.slot), task_id).await?;
        let gone =
            || Error::new(ErrorKind::StalePlan, format!("the plan of task {task_id} is gone"));
        Ok(Some(SavedPlan::from_bytes(file.ok_or_else(gone)?)?))
    }

    fn job(self: &Arc<Self>, json: String, secrets: Secrets) -> Job {
        let (worker, client, place) = (self.clone(), self.shared.client.clone(), &self.place);
        Job::of_json(client, json, place.storage.clone(), place.state.clone())
            .with_operator(place.operator.as_deref().unwrap_or_default())
            .with_secrets(secrets)
            .with_cancellation(self.cancellation.clone())
            .with_time_limit(self.shared.options.time_limit)
            .with_listener(move |message| worker.lines().push(&message.text))
    }

    async fn drive(
        &self,
        driver: &mut Driver,
        claim: &mut Claim,
        approved: Option<SavedPlan>,
        secrets: &Secrets,
    ) -> Result<Outcome, Stop> {
        let is_replanned = approved.as_ref().is_some_and(|plan| !plan.is_applicable());
        let saved = match (approved.filter(SavedPlan::is_applicable), self.task.task) {
            (Some(approved), _) => approved,
            (None, TaskKind::Plan | TaskKind::Apply) => driver.plan(Mode::Normal).await?,
            (None, TaskKind::Destroy) => driver.plan(Mode::Destroy).await?,
            (None, _) => driver.plan(Mode::RefreshOnly).await?,
        };
        let plan = driver.show(&saved).await?;
        secrets::add_planned(secrets, &plan);
        if is_replanned {
            self.check_is_as_approved(claim, &saved, &plan).await?;
        }
        match self.task.task {
            TaskKind::Plan => {
                Ok(Outcome::Planned(self.keep(claim, saved, plan, secrets.clone()).await?))
            }
            TaskKind::Apply | TaskKind::Destroy => {
                self.check_may_begin(&saved).await?;
                claim.change(|record, now| record.begin_changes(now)).await?;
                driver.apply_saved(&saved).await?;
                Ok(Outcome::Changed)
            }
            _ => Ok(Outcome::Checked(plan.drift().map(|it| it.address().to_string()).collect())),
        }
    }

    /// An approved plan of an earlier format is made again, and must come out the same.
    async fn check_is_as_approved(
        &self,
        claim: &Claim,
        saved: &SavedPlan,
        plan: &Plan,
    ) -> Result<()> {
        let task_id = self.task.plan_task_id.unwrap_or_default();
        let binding = claim.record().approvable(task_id, saved.state_version())?;
        let approved =
            shown_plan(&self.place, binding, &ViewOptions::new().with_sensitive(true)).await?;
        let again = Value::from_json(plan.to_revealed_json().map_err(Error::other)?);
        if approved.as_ref().map(changes) == Some(changes(&again.map_err(Error::other)?)) {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::StalePlan,
            "the plan is stale: its changes are no longer the same",
        ))
    }

    /// The client would refuse these too, but only once the instance counts as changing.
    async fn check_may_begin(&self, plan: &SavedPlan) -> Result<(), Stop> {
        self.place.check_state_is_free().await?;
        if self.place.state_version().await?.as_ref() != plan.state_version() {
            let why = "the plan is stale: the state has changed";
            return Err(Error::new(ErrorKind::StalePlan, why).into());
        }
        self.check_not_cancelled().await
    }

    async fn keep(
        &self,
        claim: &Claim,
        saved: SavedPlan,
        plan: Plan,
        secrets: Secrets,
    ) -> Result<PlanBinding, Stop> {
        let shown = off_executor(move || {
            let redacted = Value::from_json(plan.to_redacted_json().map_err(Error::other)?);
            let hidden = secrets::hide_in_plan(&secrets, &redacted.map_err(Error::other)?);
            let hidden = hidden.to_json().map_err(Error::other)?;
            let revealed = plan.to_revealed_json().map_err(Error::other)?;
            Ok(format!("{hidden}\n{revealed}").into_bytes())
        });
        let (shown, file) = (shown.await?, saved.to_bytes());
        if shown.len().max(file.len()) > LARGEST_PLAN {
            let why = format!("the plan is over the limit of {LARGEST_PLAN} bytes");
            return Err(Error::other(why).into());
        }
        self.cancellation.check()?;
        let (task_id, slot) = (self.task.id, claim.record().free_plan_slot());
        self.place.attach(Attachment::PlanFile(slot), task_id, &file).await?;
        self.place.attach(Attachment::Plan(slot), task_id, &shown).await?;
        Ok(PlanBinding { task_id, slot, state_version: saved.state_version().cloned() })
    }
}

async fn off_executor<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    spawn_blocking(work).await.map_err(Error::other)?
}

/// The part of a shown plan that says what it does.
fn changes(plan: &Value) -> [Option<&Value>; 2] {
    ["resource_changes", "output_changes"].map(|name| plan.get(name))
}
