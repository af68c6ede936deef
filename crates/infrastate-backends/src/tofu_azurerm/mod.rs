//! The blobs of the `azurerm` backend, in place: `tofu+azurerm://account/container`.
//!
//! A project is the `key` of a backend block.

mod access;
mod blob;
mod blob_names;
mod config;
mod container;
mod history;
mod lease;
mod listing;
mod withheld;

use async_trait::async_trait;
use bytes::Bytes;
use http::Method;
use infrastate_model::Lock;
use infrastate_storage::in_place::{Candidates, Claim, KeptVersion, Layout, Stored};
use infrastate_storage::{
    Capabilities, Capability, Error, ErrorKind, Holder, Key, Limits, ListOptions, Result,
};

use self::blob_names::BlobNames;
pub(crate) use self::config::Config;
use self::container::{Container, code, is_lease_lost};
use crate::remote::api::Call;
use crate::remote::customer_key::CustomerKey;

#[derive(Debug)]
struct TofuAzurerm {
    container: Container,
    names: BlobNames,
    takes_snapshots: bool,
    customer_key: Option<CustomerKey>,
    encryption_scope: Option<String>,
    limits: Limits,
}

#[async_trait]
impl Layout for TofuAzurerm {
    type LockHandle = ();

    fn capabilities(&self) -> Capabilities {
        use Capability::{
            AtomicPreconditions, DurableLocks, Fencing, List, LockHolder, Locks, NativeHistory,
            Write,
        };
        [Write, List, Locks, DurableLocks, LockHolder, Fencing, AtomicPreconditions, NativeHistory]
            .into_iter()
            .collect()
    }

    fn check_names(&self, key: &Key) -> Result<()> {
        self.names.blob(key).map(drop)
    }

    async fn load(&self, key: &Key, _: Option<Claim<'_, ()>>) -> Result<Option<Stored>> {
        let reply = self.container.send(self.download(&self.names.blob(key)?)?).await?;
        Ok(self.stored(reply)?.filter(|stored| !stored.bytes().is_empty()))
    }

    /// Deleting the blob would end its lease, so a removal empties it. Unlocking deletes it.
    async fn replace(
        &self,
        key: &Key,
        old: Option<&Stored>,
        bytes: Option<Bytes>,
        claim: Option<Claim<'_, ()>>,
    ) -> Result<bool> {
        let lost =
            || Error::new(ErrorKind::LockNotHeld, "the lock is not held: its lease has ended");
        let name = self.names.blob(key)?;
        let lease = lease::id_for(claim.ok_or_else(lost)?.lock_id());
        let blob = self.properties(&name).await?.ok_or_else(lost)?;
        if old.map_or(!blob.is_empty, |old| old.tag() != Some(&blob.etag)) {
            return Ok(false);
        }
        let snapshot =
            Call::read(Method::PUT, self.container.blob(&name)?).query("comp", "snapshot");
        let snapshot = self.takes_snapshots.then(|| self.encrypted(snapshot, blob.scope.as_ref()));
        // Putting a blob replaces its metadata, and the lock's document is in there.
        let put =
            blob.metadata.add_to(self.upload(&name, bytes.unwrap_or_default(), &blob.scope)?);
        for call in snapshot.into_iter().chain([put.header("if-match", &blob.etag)]) {
            let reply = self.container.send(call.header("x-ms-lease-id", &lease)).await?;
            match code(&reply) {
                _ if reply.is_success() => {}
                _ if is_lease_lost(&reply) => return Err(lost()),
                "ConditionNotMet" => return Ok(false),
                _ => return Err(self.container.refusal(&reply)),
            }
        }
        Ok(true)
    }

    async fn acquire(&self, key: &Key, lock: &Lock) -> Result<()> {
        self.take_lease(key, lock).await
    }

    async fn release(&self, key: &Key, lock_id: &str, _: Option<()>) -> Result<bool> {
        self.end_lease(key, lock_id).await
    }

    async fn holder(&self, key: &Key) -> Result<Option<Holder>> {
        self.settled_holder(&self.names.blob(key)?).await
    }

    fn discover(&self, options: &ListOptions) -> Candidates<'_> {
        self.search(options.project())
    }

    async fn versions(&self, key: &Key) -> Result<Vec<KeptVersion>> {
        self.kept_versions(&self.names.blob(key)?).await
    }

    async fn load_version(
        &self,
        key: &Key,
        version: &KeptVersion,
        start: Option<u64>,
    ) -> Result<Option<Stored>> {
        self.download_version(&self.names.blob(key)?, version, start).await
    }
}
