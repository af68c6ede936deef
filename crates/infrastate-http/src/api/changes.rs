//! Writing, removing, locking and unlocking, for every family of routes.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use bytes::Bytes;
use chrono::Utc;
use infrastate_model::Lock;
use infrastate_storage::{
    Error, ErrorKind, Holder, Key, LockOptions, RenewOptions, Revision, StateStorage,
    StateStorageExt, WriteOptions,
};
use tokio::time::timeout;
use tracing::Instrument;

use super::caller::{Caller, Permit};
use crate::bounds::connections::Party;
use crate::bounds::uploads::Turn;
use crate::wire::body::Upload;
use crate::wire::refusal::Refusal;

/// A body that has arrived whole, and its turn.
pub(crate) struct Received {
    pub(crate) bytes: Bytes,
    turn: Turn,
}

impl Caller<'_> {
    pub(crate) async fn write(
        &self,
        permit: &Permit,
        body: Body,
        options: WriteOptions,
    ) -> Result<Revision, Refusal> {
        self.check_lock_is_named(permit, &options)?;
        let received = self.receive(permit, body, self.api.storage.limits().document_size());
        self.store(permit, received.await?, options).await
    }

    /// Waits for a turn to upload, and reads a body of at most `limit` bytes.
    pub(crate) async fn receive(
        &self,
        permit: &Permit,
        body: Body,
        limit: u64,
    ) -> Result<Received, Refusal> {
        let (tenant, patience) = (permit.key.query().tenant(), self.api.body_timeout);
        // A permit that came with a signed address has not been counted yet.
        self.charge(Party::Tenant(tenant.map(str::to_owned)))?;
        let upload = Upload::new(&self.head.headers, body, limit)?;
        let Ok(Ok(turn)) = timeout(patience, self.api.uploads.turn(tenant)).await else {
            return Err(Refusal::unavailable("too many states are being uploaded"));
        };
        Ok(Received { bytes: upload.receive(patience).await?, turn })
    }

    pub(crate) async fn store(
        &self,
        permit: &Permit,
        Received { bytes, turn }: Received,
        options: WriteOptions,
    ) -> Result<Revision, Refusal> {
        let options = self.complete(permit, options)?;
        let lapsed = self.lapsed_lock(permit, options.lock_id()).await;
        let written = self.change(permit, |storage, key| async move {
            let _turn = turn;
            check_current_if_unlocked(&*storage, &key, &options).await?;
            storage.write(&key, bytes, options).await
        });
        Ok(written.await.inspect(|_| log_takeover(permit, lapsed))?)
    }

    pub(crate) async fn remove(
        &self,
        permit: &Permit,
        options: WriteOptions,
    ) -> Result<bool, Refusal> {
        let options = self.complete(permit, options)?;
        let is_fenced = options.lock_id().is_some() || options.precondition().is_some();
        let lapsed = self.lapsed_lock(permit, options.lock_id()).await;
        let removed = self.change(permit, |storage, key| async move {
            check_current_if_unlocked(&*storage, &key, &options).await?;
            storage.remove(&key, options).await
        });
        let removed = removed.await.inspect(|_| log_takeover(permit, lapsed));
        removed.map_err(|error| if is_fenced { error.into() } else { forbid_repeat(error) })
    }

    /// Takes a lock, which is a lease of the API's length unless `options` give one.
    pub(crate) async fn lock(
        &self,
        permit: &Permit,
        lock: Lock,
        options: LockOptions,
    ) -> Result<(), Refusal> {
        // An apply on an old head must be stopped before it changes any resource.
        self.api.storage.check_current(&permit.key).await?;
        let ttl = self.api.lock_ttl;
        let lease = options.lease().or(ttl);
        let options = lease.into_iter().fold(options, LockOptions::with_lease);
        let lapsed = self.lapsed_lock(permit, None).await.filter(|it| it.id() != Some(lock.id()));
        let locked = self.change(permit, |storage, key| async move {
            let outcome = storage.lock(&key, &lock, options).await;
            // A lock from before the setting has no end. Its own time comes from its holder's
            // clock, and may be anything, so it is given an end now.
            let holder = outcome.as_ref().err().and_then(Error::holder);
            let endless = holder.filter(|holder| holder.lease_end().is_none()).and_then(Holder::id);
            if let Some((lock_id, ttl)) = endless.zip(ttl) {
                restart_lease(&*storage, &key, lock_id, ttl).await;
            }
            outcome
        });
        Ok(locked.await.inspect(|()| log_takeover(permit, lapsed))?)
    }

    /// The lock that a change would take over, unless the caller has a lock of its own.
    async fn lapsed_lock(&self, permit: &Permit, own_lock_id: Option<&str>) -> Option<Holder> {
        self.api.lock_ttl.filter(|_| own_lock_id.is_none())?;
        // It is only for the log, and the change itself meets any failure.
        self.api.storage.holder(&permit.key).await.ok()?.filter(|holder| !is_in_force(holder))
    }

    /// Starts the time of a lock anew, because its holder has shown that it is alive.
    pub(crate) async fn extend_lock(&self, permit: &Permit, lock_id: &str) {
        if let Some(ttl) = self.api.lock_ttl {
            restart_lease(&*self.api.storage, &permit.key, lock_id, ttl).await;
        }
    }

    pub(crate) async fn unlock(&self, permit: &Permit, lock_id: &str) -> Result<bool, Refusal> {
        let id = lock_id.to_owned();
        Ok(self
            .change(permit, |storage, key| async move { storage.unlock(&key, &id).await })
            .await?)
    }

    pub(crate) async fn force_unlock(&self, permit: &Permit) -> Result<Option<Holder>, Refusal> {
        let broken =
            self.change(permit, |storage, key| async move { storage.force_unlock(&key).await });
        let broken = broken.await.map_err(forbid_repeat)?;
        if let Some(holder) = &broken {
            tracing::warn!(operator = permit.operator, "{}: broke the lock {holder}", permit.key);
        }
        Ok(broken)
    }

    /// Runs a change to its end, even if the client hangs up and this request is dropped.
    pub(crate) async fn change<T, F>(
        &self,
        permit: &Permit,
        start: impl FnOnce(Arc<dyn StateStorage>, Key) -> F,
    ) -> Result<T, Error>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let change = start(self.api.storage.clone(), permit.key.clone()).in_current_span();
        tokio::spawn(change).await.unwrap_or_else(|_| {
            Err(Error::new(ErrorKind::OutcomeUnknown, "the task that made the change did not end"))
        })
    }

    /// Reads a body that is too small to need a turn.
    pub(crate) async fn small_body(&self, body: Body, limit: u64) -> Result<Bytes, Refusal> {
        super::own_routes::read_body(self.api, self.head, body, limit).await
    }

    fn complete(&self, permit: &Permit, options: WriteOptions) -> Result<WriteOptions, Refusal> {
        self.check_lock_is_named(permit, &options)?;
        Ok(permit.operator.iter().fold(options, WriteOptions::with_operator))
    }

    fn check_lock_is_named(&self, permit: &Permit, options: &WriteOptions) -> Result<(), Refusal> {
        if self.api.require_lock && permit.key.is_state() && options.lock_id().is_none() {
            let message = "this server changes a state only under a lock; set lock_address and \
                           unlock_address, and leave out -lock=false";
            return Err(Refusal::new(StatusCode::PRECONDITION_REQUIRED, "lock-required", message));
        }
        Ok(())
    }
}

/// Whether a new lock would be refused. A lease that has ended gives way.
pub(super) fn is_in_force(holder: &Holder) -> bool {
    holder.lease_end().is_none_or(|end| end > Utc::now())
}

/// Its holder may be alive, and will then fail to save what it has done.
fn log_takeover(permit: &Permit, lapsed: Option<Holder>) {
    if let Some(holder) = lapsed {
        tracing::warn!(operator = permit.operator, "{}: took over the lock {holder}", permit.key);
    }
}

/// A failure is no reason to refuse: whatever the caller does next is checked against the lock.
async fn restart_lease(storage: &dyn StateStorage, key: &Key, lock_id: &str, ttl: Duration) {
    match storage.renew(key, lock_id, RenewOptions::new(ttl)).await {
        Err(error) if error.kind() != ErrorKind::LockNotHeld => {
            tracing::warn!("cannot set when the lock ends: {error}");
        }
        _ => {}
    }
}

/// Under a lock, the head was checked when that lock was granted.
async fn check_current_if_unlocked(
    storage: &dyn StateStorage,
    key: &Key,
    options: &WriteOptions,
) -> Result<(), Error> {
    if options.lock_id().is_some() { Ok(()) } else { storage.check_current(key).await }
}

/// For a change that names no lock or version, whose repetition could hit the next user's.
fn forbid_repeat(error: Error) -> Refusal {
    match error.kind() {
        ErrorKind::OutcomeUnknown => Refusal::from(error).with_status(StatusCode::CONFLICT),
        _ => error.into(),
    }
}
