//! An instance in the storage.
//!
//! All its keys have one project, and the instance's ID as their stack.
//!
//! | Kind | Stack | Holds |
//! |---|---|---|
//! | `state` | `ID` | tofu's state, under tofu's lock |
//! | `infrastate-instance` | `ID` | the record, under the lease of whoever changes it or runs its task |
//! | `infrastate-instance-log` | `ID/SLOT` | a task's log |
//! | `infrastate-instance-plan` | `ID/SLOT` | a plan as it is shown |
//! | `infrastate-instance-plan-file` | `ID/SLOT` | a plan as the client applies it |
//! | `infrastate-instance-cancel` | `ID` | the last task that was asked to stop |
//!
//! Slots are reused, because a removed key still leaves a record in the store.

mod attachment;
mod claim;
mod record;

use std::sync::Arc;

use infrastate_http::routes::INSTANCES_PROJECT;
use infrastate_model::StateQuery;
use infrastate_storage::task::compute;
use infrastate_storage::{
    self as storage, Capability, Key, Kind, ListOptions, PruneOptions, StateStorage,
    StateStorageExt, Version, WriteOptions,
};
use uuid::Uuid;

pub(crate) use attachment::Attachment;
pub(crate) use claim::Claim;
pub(crate) use record::{Outcome, PlanBinding, Record};

use crate::{Error, ErrorKind, Result};

/// The format of the record and of each attachment. A reader refuses a higher one.
const FORMAT: u64 = 1;
const RECORD_KIND: &str = "infrastate-instance";
/// A few, so that a damaged record can be restored.
const KEPT_RECORD_REVISIONS: u64 = 4;

/// Where one instance is kept, and in whose name it is changed.
#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) storage: Arc<dyn StateStorage>,
    pub(crate) id: Uuid,
    pub(crate) state: Key,
    pub(crate) operator: Option<String>,
    record: Key,
}

impl Place {
    pub(crate) fn new(
        storage: Arc<dyn StateStorage>,
        tenant: Option<&str>,
        id: Uuid,
        operator: Option<String>,
    ) -> Result<Self> {
        let query = query(tenant, id.to_string())?;
        let record = Key::new(query.clone(), Kind::new(RECORD_KIND)?);
        Ok(Self { storage, id, state: Key::state(query), operator, record })
    }

    /// The record as it is stored, in which a task may lack a live manager.
    pub(crate) async fn read(&self) -> Result<(Record, Version)> {
        let Some(document) = self.storage.get(&self.record).await? else {
            let message = format_args!("there is no instance {}", self.id);
            return Err(Error::new(ErrorKind::NotFound, message));
        };
        let (version, bytes) = (document.version().clone(), document.into_bytes());
        let record = compute(bytes.len() as u64, move || Record::from_slice(&bytes)).await;
        Ok((record.map_err(|error| error.with_key(&self.record))?, version))
    }

    pub(crate) async fn create(&self, record: &Record) -> Result<()> {
        self.write(record, self.write_options(None)).await.map(drop)
    }

    /// An attempt whose outcome is unknown counts if the record is there to be read.
    async fn write(&self, record: &Record, options: WriteOptions) -> Result<Version> {
        let bytes = record.to_bytes()?;
        match self.storage.write(&self.record, bytes.clone(), options).await {
            Ok(revision) => Ok(revision.version().clone()),
            Err(error) => match self.storage.get(&self.record).await {
                Ok(Some(stored)) if *stored.bytes() == bytes => Ok(stored.version().clone()),
                _ => Err(error.into()),
            },
        }
    }

    /// For a change that needs `version` to be the stored one.
    pub(crate) fn write_options(&self, version: Option<&Version>) -> WriteOptions {
        let options =
            WriteOptions::new().with_precondition(storage::Precondition::unchanged(version));
        self.operator.iter().fold(options, WriteOptions::with_operator)
    }

    /// Fails if someone holds the state's lock, on which the client would fail too.
    pub(crate) async fn check_state_is_free(&self) -> Result<()> {
        match self.storage.holder(&self.state).await? {
            Some(holder) => Err(storage::Error::locked(&self.state, holder).into()),
            None => Ok(()),
        }
    }

    pub(crate) async fn state_version(&self) -> Result<Option<Version>> {
        Ok(self.storage.get(&self.state).await?.map(|state| state.version().clone()))
    }

    /// This runs for every piece of a log, which is too often to rewrite a database.
    async fn prune(&self, key: &Key, keep: u64) {
        self.prune_with(key, PruneOptions::new(keep).with_erase_journal(false)).await;
    }

    /// What this fails to delete, the next one does.
    async fn prune_with(&self, key: &Key, options: PruneOptions) {
        if self.storage.capabilities().has(Capability::History)
            && let Err(error) = self.storage.prune(key, options).await
        {
            tracing::warn!("cannot prune: {error}");
        }
    }
}

pub(crate) fn query(tenant: Option<&str>, stack: String) -> Result<StateQuery> {
    let query = StateQuery::new(INSTANCES_PROJECT, stack);
    let query = tenant.into_iter().fold(query, |query, tenant| query?.with_tenant(tenant));
    query.map_err(|cause| Error::invalid("tenant", cause))
}

/// The listing of every tenant's records.
pub(crate) fn all_records() -> Result<ListOptions> {
    Ok(ListOptions::new().with_kind(Kind::new(RECORD_KIND)?).with_project(INSTANCES_PROJECT))
}

/// Whether `error` is about one entry, so that a listing can go on.
pub(crate) fn is_unreadable(error: &storage::Error) -> bool {
    use storage::ErrorKind::{Damaged, MissingKey, NewerFormat};
    matches!(error.kind(), Damaged | MissingKey | NewerFormat)
}

fn check_format(format: Option<u64>) -> storage::Result<()> {
    match format {
        Some(1..=FORMAT) => Ok(()),
        Some(newer @ 2..) => Err(storage::Error::new(
            storage::ErrorKind::NewerFormat,
            format!("it has format {newer}, and this release reads up to {FORMAT}"),
        )),
        _ => Err(damaged("it names no format")),
    }
}

pub(crate) fn damaged(fault: impl std::fmt::Display) -> storage::Error {
    storage::Error::new(storage::ErrorKind::Damaged, format!("cannot read the record: {fault}"))
}
