//! The client's commands for each kind of task.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use infrastate_cty::Value;
use infrastate_model::tofu::Plan;
use infrastate_run::tofu::internal::{Driver, Job, Mode, SavedPlan};
use infrastate_run::{self as run, Secrets};
use infrastate_storage::{Document, StateStorageExt};
use tempfile::TempDir;
use tokio::task::spawn_blocking;

use super::worker::{Stop, Worker};
use crate::stored::{Attachment, Claim, Outcome, PlanBinding};
use crate::{Error, ErrorKind, Result, TaskKind, secrets};

/// Of a plan's file, and of its two shown forms together.
const LARGEST_PLAN: usize = 64 << 20;
/// The same name each time, so that `path.cwd` plans no change.
const MODULE: &str = "module";

impl Worker {
    pub(super) async fn run(self: &Arc<Self>, claim: &mut Claim) -> Result<Outcome, Stop> {
        let state = self.place.storage.get(&self.place.state).await.map_err(Error::from)?;
        let approved = self.approved_plan(claim, state.as_ref()).await?;
        let configuration = claim.record().configuration.clone();
        let prepared = off_executor(move || {
            let secrets = secrets::known(&configuration, state.map(Document::into_bytes));
            Ok((secrets, write_module(&configuration)?))
        });
        let (secrets, directory) = prepared.await?;

        let module = directory.path().join(MODULE);
        let job = self.job(&module, secrets.clone());
        let driver = Driver::init(approved.iter().fold(job, Job::with_providers_of)).await;
        off_executor(move || Ok(directory.close().ok())).await?;
        let outcome = match driver {
            Ok(mut driver) => {
                let outcome = self.drive(&mut driver, claim, approved, &secrets).await;
                driver.close().await;
                outcome
            }
            Err(error) => Err(error.into()),
        };
        outcome.map_err(|stop| match stop {
            Stop::Client(error) => {
                run::Error::new(error.kind(), relative(&error.to_string(), &module)).into()
            }
            other => other,
        })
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

    fn job(self: &Arc<Self>, module: &Path, secrets: Secrets) -> Job {
        let (worker, root) = (self.clone(), module.to_owned());
        let (client, place) = (self.shared.client.clone(), &self.place);
        Job::new(client, module, place.storage.clone(), place.state.clone())
            .with_operator(place.operator.as_deref().unwrap_or_default())
            .with_secrets(secrets)
            .with_cancellation(self.cancellation.clone())
            .with_time_limit(self.shared.options.time_limit)
            .with_listener(move |message| worker.lines().push(&relative(&message.text, &root)))
    }

    async fn drive(
        &self,
        driver: &mut Driver,
        claim: &mut Claim,
        approved: Option<SavedPlan>,
        secrets: &Secrets,
    ) -> Result<Outcome, Stop> {
        let saved = match (approved, self.task.task) {
            (Some(approved), _) => approved,
            (None, TaskKind::Plan | TaskKind::Apply) => driver.plan(Mode::Normal).await?,
            (None, TaskKind::Destroy) => driver.plan(Mode::Destroy).await?,
            (None, _) => driver.plan(Mode::RefreshOnly).await?,
        };
        let plan = driver.show(&saved).await?;
        secrets::add_planned(secrets, &plan);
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

/// A directory that only this user can enter, with the configuration as the module in it.
fn write_module(configuration: &Value) -> Result<TempDir> {
    // With a line for each attribute, a diagnostic's line number says something.
    let json = infrastate_cty::internal::to_json_pretty(configuration).map_err(Error::other)?;
    let write = || {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let directory = builder.prefix("infrastate-instance-").tempdir()?;
        let module = directory.path().join(MODULE);
        fs::create_dir(&module)?;
        fs::write(module.join("main.tf.json"), json)?;
        std::io::Result::Ok(directory)
    };
    write().map_err(|cause| Error::other(format_args!("cannot write the configuration: {cause}")))
}

/// `text` without the module's temporary path before each file's name.
fn relative(text: &str, module: &Path) -> String {
    text.replace(&*module.join("").to_string_lossy(), "")
}
