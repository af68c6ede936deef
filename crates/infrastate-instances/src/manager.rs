//! The manager, and its changes to instances.

use std::fmt;
use std::sync::Arc;

use chrono::Utc;
use infrastate_model::tofu::Mode;
use infrastate_model::{Lock, StateDocument};
use infrastate_run::Cancellation;
use infrastate_storage::task::compute;
use infrastate_storage::{Bytes, Capability, GuardOptions, StateStorage, StateStorageExt};
use tokio::sync::Semaphore;
use tracing::Instrument;
use uuid::Uuid;

use crate::passwords::Passwords;
use crate::stored::{self, Claim, Place, Record};
use crate::{
    Client, DeleteOptions, Error, ErrorKind, InstanceCreate, InstanceDetail, InstanceStatus,
    InstanceSummary, InstanceUpdate, ManagerOptions, Result, ViewOptions, configuration,
};

/// Keeps instances in a storage, and runs their tasks in the background.
///
/// A handle reaches the instances of one [tenant](Self::with_tenant), at first those that have none.
/// Clones share the bounds on tasks. It checks no permissions: an
/// [`InstanceApi`](crate::InstanceApi) does.
///
/// Every method that takes an ID fails with [`ErrorKind::NotFound`] if the tenant has no such instance,
/// and any can fail with [`ErrorKind::Storage`].
#[derive(Clone)]
pub struct Manager {
    pub(crate) shared: Arc<Shared>,
    pub(crate) tenant: Option<String>,
    operator: Option<String>,
}

pub(crate) struct Shared {
    pub(crate) storage: Arc<dyn StateStorage>,
    pub(crate) client: Client,
    pub(crate) options: ManagerOptions,
    pub(crate) passwords: Passwords,
    /// A permit for each task that is pending or running.
    pub(crate) places: Arc<Semaphore>,
    /// A permit for each task that is running.
    pub(crate) turns: Semaphore,
    pub(crate) shutdown: Cancellation,
}

impl Manager {
    /// A manager that runs `client`, always under its [allow-list](Client::with_allow_list). It starts nothing yet.
    ///
    /// Fails, naming what is missing, on a storage that cannot keep other kinds under fenced leases.
    pub fn new(
        storage: impl StateStorage + 'static,
        client: Client,
        options: ManagerOptions,
    ) -> Result<Self> {
        use Capability::*;
        for needed in [Write, OtherKinds, List, Leases, LockHolder, Fencing, AtomicPreconditions] {
            storage.capabilities().require(needed)?;
        }
        let (running, pending) =
            (usize::from(options.max_running), usize::from(options.max_pending));
        let shared = Shared {
            storage: Arc::new(storage),
            client: client.with_allow_list(true).with_stop_timeout(options.stop_timeout),
            options,
            passwords: Passwords::new()?,
            places: Arc::new(Semaphore::new(running + pending)),
            turns: Semaphore::new(running),
            shutdown: Cancellation::new(),
        };
        Ok(Self { shared: Arc::new(shared), tenant: None, operator: None })
    }

    /// A handle on the instances of `tenant`. Fails unless that is 1 to 255 bytes of text.
    pub fn with_tenant(self, tenant: impl Into<String>) -> Result<Self> {
        let tenant = tenant.into();
        stored::query(Some(&tenant), Uuid::nil().to_string())?;
        Ok(Self { tenant: Some(tenant), ..self })
    }

    /// A handle whose tasks and changes are recorded as those of `operator`.
    #[must_use]
    pub fn with_operator(self, operator: impl Into<String>) -> Self {
        Self { operator: Some(operator.into()), ..self }
    }

    /// Stores a new instance, and runs nothing.
    ///
    /// Fails with [`ErrorKind::InvalidInput`] on an empty password, or on a configuration that is no
    /// object, is over 4 MiB, or names a backend or a local module. Marks on its values are not kept.
    pub async fn create(&self, request: InstanceCreate) -> Result<InstanceDetail> {
        self.create_as(Uuid::new_v4(), request).await
    }

    pub(crate) async fn create_as(
        &self,
        id: Uuid,
        request: InstanceCreate,
    ) -> Result<InstanceDetail> {
        let configuration = configuration::checked(&request.configuration)?;
        let password_hash = self.shared.passwords.hash(request.password).await?;
        let summary = InstanceSummary::new(id, Utc::now());
        let detail = InstanceDetail::new(summary.clone(), configuration::hidden(&configuration));
        self.place(id)?.create(&Record::new(summary, configuration, password_hash)).await?;
        Ok(detail)
    }

    /// Changes the configuration or the password, and runs nothing. A new configuration makes every
    /// saved plan stale.
    ///
    /// Fails as [`create`](Self::create) does, and with [`ErrorKind::Busy`] while a task has not ended.
    pub async fn update(&self, id: Uuid, request: InstanceUpdate) -> Result<InstanceDetail> {
        let configuration =
            request.configuration.as_ref().map(configuration::checked).transpose()?;
        let password_hash = self.shared.passwords.hash(request.password).await?;
        let mut claim = self.claim(id).await?;
        let changed = claim.change(|record, _| {
            configuration.into_iter().for_each(|new| record.set_configuration(new));
            record.password_hash = password_hash.or(record.password_hash.take());
        });
        changed.await?;
        self.detail(claim.release().await, &ViewOptions::new()).await
    }

    /// Erases the instance with its logs and plans, and removes its state, whose history stays.
    ///
    /// Fails with [`ErrorKind::Busy`] while a task has not ended and, unless forced, with
    /// [`ErrorKind::HasResources`] or [`ErrorKind::StateLocked`].
    pub async fn delete(&self, id: Uuid, options: DeleteOptions) -> Result<()> {
        let manager = self.clone();
        to_the_end(async move {
            let claim = manager.claim(id).await?;
            let deleted = manager.delete_claimed(&claim, &options).await;
            claim.release().await;
            deleted
        })
        .await
    }

    /// The state's lock keeps the owner from adding resources between the look and the removal.
    async fn delete_claimed(&self, claim: &Claim, options: &DeleteOptions) -> Result<()> {
        let Place { storage, state, .. } = &claim.place;
        if options.is_forced {
            storage.force_unlock(state).await?;
        }
        let leased = GuardOptions::new().with_lease(self.shared.options.lease);
        let guard = storage.acquire(state, Lock::new("delete the instance"), leased).await?;
        let deleted = async {
            if !options.is_forced {
                check_not_interrupted(claim.record().summary.status)?;
                if let Some(document) = storage.get(state).await? {
                    check_no_resources(document.into_bytes()).await?;
                }
            }
            claim.remove().await?;
            storage.remove(state, guard.write_options()).await?;
            Ok(())
        };
        let deleted = deleted.await;
        if let Err(error) = guard.release().await {
            tracing::warn!("{error}");
        }
        deleted
    }

    /// Releases the lock `lock_id` on the state, as an interrupted task leaves one. Returns whether it
    /// was still held. Whoever held it can no longer write.
    ///
    /// Fails with [`ErrorKind::Busy`] while a task has not ended, and with [`ErrorKind::StateLocked`]
    /// if the lock has another ID.
    pub async fn unlock(&self, id: Uuid, lock_id: &str) -> Result<bool> {
        if lock_id.is_empty() {
            return Err(Error::invalid("lock_id", "it is empty"));
        }
        let claim = self.claim(id).await?;
        let released = self.shared.storage.unlock(&claim.place.state, lock_id).await;
        claim.release().await;
        Ok(released?)
    }

    pub(crate) fn place(&self, id: Uuid) -> Result<Place> {
        Place::new(self.shared.storage.clone(), self.tenant.as_deref(), id, self.operator.clone())
    }

    pub(crate) async fn claim(&self, id: Uuid) -> Result<Claim> {
        self.place(id)?.claim(self.shared.options.lease).await
    }

    pub(crate) async fn load(&self, id: Uuid) -> Result<Record> {
        self.place(id)?.load(self.shared.options.lease).await
    }
}

fn check_not_interrupted(status: InstanceStatus) -> Result<()> {
    let why = "a task was interrupted, and may have made resources that the state lacks; \
               destroy the instance first, or force";
    match status {
        InstanceStatus::Interrupted => Err(Error::new(ErrorKind::HasResources, why)),
        _ => Ok(()),
    }
}

async fn check_no_resources(state: Bytes) -> Result<()> {
    let count = compute(state.len() as u64, move || {
        let StateDocument::Tofu(state) = StateDocument::from_bytes(state)? else { return Ok(None) };
        Ok(Some(state.instances().iter().filter(|it| it.address().mode() == Mode::Managed).count()))
    });
    let why = match count.await? {
        Some(0) => return Ok(()),
        Some(count) => {
            format!("the state still has resources ({count}); destroy them first, or force")
        }
        None => "the state is encrypted or not tofu's, and may have resources; force".to_owned(),
    };
    Err(Error::new(ErrorKind::HasResources, why))
}

/// Runs a change of several steps to its end, even if its caller goes away.
pub(crate) async fn to_the_end<T: Send + 'static>(
    change: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    tokio::spawn(change.in_current_span()).await.map_err(Error::other)?
}

impl fmt::Debug for Manager {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut manager = formatter.debug_struct("Manager");
        manager.field("tenant", &self.tenant).field("options", &self.shared.options);
        manager.finish_non_exhaustive()
    }
}
