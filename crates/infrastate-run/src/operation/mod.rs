//! Operations: walks over a project's graph under its lock.

mod attempt;
mod consent;
mod context;
mod current;
mod deployed;
mod environment;
mod identity;
mod options;
mod origin;
mod plan;
mod record;
mod rename;
mod schedule;
mod selection;
mod stored;
mod update;

use std::ffi::OsString;
use std::fmt;
use std::sync::Arc;

use infrastate_model::Lock;
use infrastate_storage::{
    self as storage, Capability, GuardOptions, Key, Kind, LockGuard, StateStorage, StateStorageExt,
};
use tracing::Instrument;

pub use consent::Proposal;
use context::Context;
use environment::Environment;
pub use options::OperationOptions;
pub use plan::ProjectPlan;
pub(crate) use record::{KIND as RECORD_KIND, scoped};

use crate::events::{Events, LockChange, LockEvent, OperationEvent, OperationStatus};
use crate::{Action, Cancellation, Error, ErrorKind, Outcome, Project, Report, Result};

const NEEDED: [Capability; 4] =
    [Capability::Write, Capability::OtherKinds, Capability::Leases, Capability::List];
const LOCK_KIND: &str = "infrastate-operation";
const LOCK_STACK: &str = "operation";

/// A project on a storage, to preview, bring up, refresh and destroy. Cloning is cheap.
///
/// Operations on one project exclude each other, across processes. Each runs in a task of its own:
/// dropping its future cancels it, and the task then waits for its runners and releases the lock.
///
/// # Errors
///
/// A unit's failure is in the [`Report`]. The operation itself fails before anything runs with
/// [`ErrorKind::Unsupported`] if the backend lacks other kinds or leases, [`ErrorKind::Locked`],
/// [`ErrorKind::InvalidOptions`], [`ErrorKind::StalePlan`], [`ErrorKind::Storage`], or [`ErrorKind::InvalidProject`] if a
/// secret is missing from the environment. It fails later only with [`ErrorKind::LockLost`].
#[derive(Clone)]
pub struct Operations {
    project: Project,
    storage: Arc<dyn StateStorage>,
    events: Events,
    environment: Environment,
    operator: String,
    tenant: Option<String>,
    cluster: Option<String>,
}

impl Operations {
    /// `project` on `storage`. Each unit's state has the project's name, and its own as the stack.
    /// Its cluster is [that of the project's environment](crate::ProjectHeader::cluster).
    pub fn new(project: Project, storage: impl StateStorage + 'static) -> Self {
        Self {
            cluster: project.header().cluster().map(str::to_owned),
            project,
            storage: Arc::new(storage),
            events: Events::new(),
            environment: Environment::default(),
            operator: String::new(),
            tenant: None,
        }
    }

    /// Sets where secret arguments come from, such as `|name| std::env::var(name).ok()`.
    #[must_use]
    pub fn with_env_lookup(
        mut self,
        get: impl Fn(&str) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        self.environment = Environment(Some(Arc::new(get)));
        self
    }

    /// Publishes on `events` instead of a bus of its own.
    #[must_use]
    pub fn with_events(mut self, events: Events) -> Self {
        self.events = events;
        self
    }

    /// Sets who is named in locks and history.
    #[must_use]
    pub fn with_operator(mut self, operator: impl Into<String>) -> Self {
        self.operator = operator.into();
        self
    }

    /// Sets the tenant of the project's states.
    #[must_use]
    pub fn with_tenant(mut self, tenant: impl Into<String>) -> Self {
        self.tenant = Some(tenant.into());
        self
    }

    /// Sets the cluster of the project's states. Operations refuse one that is not its environment.
    #[must_use]
    pub fn with_cluster(mut self, cluster: impl Into<String>) -> Self {
        self.cluster = Some(cluster.into());
        self
    }

    /// The bus to subscribe to.
    pub fn events(&self) -> &Events {
        &self.events
    }

    /// The key that operations lock. Breaking that lock cancels the one that holds it.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidValue`] if the tenant or the cluster is no valid name, and
    /// [`ErrorKind::InvalidOptions`] if the cluster is not the project's environment.
    pub fn lock_key(&self) -> Result<Key> {
        let (tenant, cluster) = (self.tenant.as_deref(), self.cluster.as_deref());
        if let Some(environment) =
            self.project.environment().filter(|_| self.project.header().cluster() != cluster)
        {
            let message = format!(
                "the environment {environment:?} decides the cluster of the states, so no other can be named"
            );
            return Err(Error::new(ErrorKind::InvalidOptions, message));
        }
        let query = scoped(self.project.name(), LOCK_STACK, tenant, cluster)?;
        Ok(Key::new(query, Kind::new(LOCK_KIND)?))
    }

    /// Says of each unit whether it is unchanged, planned, or deferred until its inputs are known.
    /// It stores nothing.
    pub async fn preview(&self, options: OperationOptions) -> Result<Report> {
        self.spawn(Action::Preview, options).await
    }

    /// Plans each unit and applies that plan, dependencies first. A failure stops only its dependents.
    ///
    /// A plan that deletes or replaces anything needs [consent](OperationOptions::with_approver).
    pub async fn up(&self, options: OperationOptions) -> Result<Report> {
        self.spawn(Action::Update, options).await
    }

    /// Has each deployed unit read its resources back. Those that drifted run at the next `up`.
    pub async fn refresh(&self, options: OperationOptions) -> Result<Report> {
        self.spawn(Action::Refresh, options).await
    }

    /// Destroys units, dependents first, with the edges and values that they were deployed with.
    pub async fn destroy(&self, options: OperationOptions) -> Result<Report> {
        self.spawn(Action::Destroy, options).await
    }

    /// Runs a command of the unit's own program, such as `tofu import`, with the unit's values and
    /// state and on this process's standard streams. It returns the command's exit code.
    ///
    /// # Errors
    ///
    /// Also the unit's own error, such as [`ErrorKind::Unsupported`] if its runner has no program.
    pub async fn exec(
        &self,
        unit: &str,
        arguments: impl IntoIterator<Item: Into<OsString>>,
        options: OperationOptions,
    ) -> Result<i32> {
        let command = arguments.into_iter().map(Into::into).collect();
        let options = OperationOptions { command, ..options.with_only([unit]) };
        match self.spawn(Action::Exec, options).await?.outcome(unit) {
            Some(Outcome::Exited { code }) => Ok(*code),
            Some(Outcome::Failed(error)) => Err(error.clone().with_context(unit)),
            _ => Err(Error::cancelled()),
        }
    }

    async fn spawn(&self, action: Action, options: OperationOptions) -> Result<Report> {
        let id = options.id.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let span = tracing::info_span!("operation", project = self.project.name(), %action, id);
        let stop = CancelOnDrop(Cancellation::new());
        let operation = Operation { on: self.clone(), action, id, options, stop: stop.0.clone() };
        match tokio::spawn(operation.run().instrument(span)).await {
            Ok(report) => report,
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            Err(_) => Err(Error::cancelled()),
        }
    }
}

impl fmt::Debug for Operations {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut operations = formatter.debug_struct("Operations");
        operations.field("project", &self.project.name()).finish_non_exhaustive()
    }
}

struct CancelOnDrop(Cancellation);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// One operation, before and after it has the lock.
#[derive(Clone)]
struct Operation {
    on: Operations,
    action: Action,
    id: String,
    options: OperationOptions,
    /// What runners watch. The caller's cancellation, a dropped future and a lost lock all set it.
    stop: Cancellation,
}

impl Operation {
    async fn run(self) -> Result<Report> {
        let guard = Arc::new(self.lock().await?);
        let lock = guard.lock().clone();
        self.publish_lock(&lock, LockChange::Locked);
        self.publish(OperationStatus::Running);
        let report = tokio::select! {
            biased;
            never = self.watch(&guard) => match never {},
            report = Context::run(self.clone(), Arc::clone(&guard)) => report,
        };

        let loss = release(guard).await;
        let change = if loss.is_some() { LockChange::Lost } else { LockChange::Unlocked };
        self.publish_lock(&lock, change);
        let report = loss.map_or(report, |loss| {
            let error = Error::new(ErrorKind::LockLost, loss);
            Err(error.with_context("the operation lost its lock on the project"))
        });
        self.publish(match &report {
            Ok(report) if report.is_success() => OperationStatus::Succeeded,
            Ok(report) if report.was_cancelled() => OperationStatus::Cancelled,
            _ => OperationStatus::Failed,
        });
        report
    }

    /// Waits between tries and never within one, so that a cancelled wait leaves no lock behind.
    async fn lock(&self) -> Result<LockGuard> {
        let capabilities = self.on.storage.capabilities();
        let lacking = NEEDED.into_iter().filter(|needed| !capabilities.has(*needed));
        let lacking: Vec<String> = lacking.map(|needed| needed.to_string()).collect();
        if !lacking.is_empty() {
            let message = format!("operations need a backend with {}", lacking.join(" and "));
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        self.on
            .project
            .header()
            .check_deployments(&*self.on.storage, self.on.tenant.as_deref())
            .await?;
        let (stop, cancellation) = (self.stop.clone(), self.options.cancellation.clone());
        let go_on = move || stop.check().and(cancellation.check());
        let key = self.on.lock_key()?;
        go_on()?;
        let lock =
            Lock::new(self.action.to_string()).with_who(&self.on.operator).with_info(&self.id);
        let still = go_on.clone();
        let options = (GuardOptions::new().with_lease(self.options.lease))
            .with_wait(self.options.lock_wait)
            .with_give_up(move |_| std::future::ready(still().is_err()));
        self.on.storage.acquire(&key, lock, options).await.or_else(|error| {
            go_on()?;
            Err(match error.kind() {
                storage::ErrorKind::Locked => {
                    Error::from(error).with_context("another operation is running")
                }
                _ => error.into(),
            })
        })
    }

    async fn watch(&self, guard: &LockGuard) -> std::convert::Infallible {
        tokio::select! {
            () = self.stop.cancelled() => {}
            () = self.options.cancellation.cancelled() => {}
            _ = guard.lost() => {}
        }
        self.stop.cancel();
        self.publish(OperationStatus::Cancelling);
        self.options.cancellation.forced().await;
        self.stop.force();
        std::future::pending().await
    }

    fn publish(&self, status: OperationStatus) {
        let (project, operation_id) = (self.on.project.name().to_owned(), self.id.clone());
        let action = self.action;
        self.on.events.publish(OperationEvent { project, operation_id, action, status });
    }

    fn publish_lock(&self, lock: &Lock, change: LockChange) {
        let project = self.on.project.name().to_owned();
        self.on.events.publish(LockEvent { project, lock: lock.clone(), change });
    }
}

/// Returns why the lock had been lost, if it had.
async fn release(guard: Arc<LockGuard>) -> Option<storage::Error> {
    let loss = if guard.is_lost() { Some(guard.lost().await) } else { None };
    // Every unit's task has ended, so this is the last reference.
    let Some(guard) = Arc::into_inner(guard) else { return loss };
    match guard.release().await {
        Err(error) if error.kind() == storage::ErrorKind::LockNotHeld => loss.or(Some(error)),
        Err(error) => {
            tracing::warn!(%error, "could not release the lock, which ends with its lease");
            loss
        }
        Ok(()) => loss,
    }
}
