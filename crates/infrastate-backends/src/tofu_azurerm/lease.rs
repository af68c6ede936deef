//! The lock: an endless lease on the state's blob, and a document in its metadata.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::Method;
use infrastate_model::Lock;
use infrastate_storage::task::Backoff;
use infrastate_storage::{Error, ErrorKind, Holder, Key, Result};
use md5::{Digest, Md5};
use uuid::Uuid;

use super::TofuAzurerm;
use super::blob::{LOCK_HEADER, Properties};
use super::container::{code, is_absent, is_lease_lost};
use crate::remote::api::{Call, Reply};
use crate::remote::lock_document;

/// The lease of the lock `lock_id`. Azure takes only a UUID, so any other ID is hashed to one.
pub(super) fn id_for(lock_id: &str) -> String {
    match Uuid::try_parse(lock_id) {
        Ok(uuid) if uuid.to_string() == lock_id => uuid,
        _ => Uuid::from_bytes(Md5::digest(lock_id).into()),
    }
    .to_string()
}

impl TofuAzurerm {
    pub(super) async fn take_lease(&self, key: &Key, lock: &Lock) -> Result<()> {
        let (name, lease) = (self.names.blob(key)?, id_for(lock.id()));
        let mut contention = Backoff::contention();
        loop {
            let Some(blob) = self.properties(&name).await? else {
                self.create_empty(&name).await?;
                match contention.pause().await {
                    true => continue,
                    false => break,
                }
            };
            let call = (self.lease_call(&name, "acquire")?)
                .header("x-ms-lease-duration", "-1")
                .header("x-ms-proposed-lease-id", &lease);
            let reply = self.container.send(call).await?;
            if reply.is_success() {
                return self.sign_lease(&name, blob, lock, &lease).await;
            }
            if !is_lease_lost(&reply) {
                return Err(self.container.refusal(&reply));
            }
            if let Some(holder) = self.settled_holder(&name).await? {
                return Err(locked(key, holder));
            }
            if !contention.pause().await {
                break;
            }
        }
        Err(Error::new(ErrorKind::Unavailable, "others keep winning the lock"))
    }

    /// Only a blob can be leased. The condition keeps a state that was written meanwhile.
    async fn create_empty(&self, name: &str) -> Result<()> {
        let call = self.upload(name, Bytes::new(), &None)?.header("if-none-match", "*");
        let reply = self.container.send(call).await?;
        let exists =
            matches!(code(&reply), "BlobAlreadyExists" | "ConditionNotMet" | "LeaseIdMissing");
        if reply.is_success() || exists { Ok(()) } else { Err(self.container.refusal(&reply)) }
    }

    /// Stores the document of a lease that was just taken, or gives the lease back.
    async fn sign_lease(
        &self,
        name: &str,
        blob: Properties,
        lock: &Lock,
        lease: &str,
    ) -> Result<()> {
        if holder_of(&blob).is_some_and(|holder| holder.has_id(lock.id())) {
            return Ok(());
        }
        let lock = lock.clone().with_path(format!("{}/{name}", self.container.name));
        let document = BASE64_STANDARD.encode(lock_document::encode(&lock, lease));
        let error = match self.set_document(name, blob, Some(&document), lease).await {
            Ok(reply) if reply.is_success() => return Ok(()),
            Ok(reply) if is_lease_lost(&reply) => {
                return Err(Error::new(ErrorKind::Unavailable, "the new lease was ended at once"));
            }
            Ok(reply) => self.container.refusal(&reply),
            Err(error) => error,
        };
        // The clients can neither take nor force a lease that has no document.
        let release = self.lease_call(name, "release")?.header("x-ms-lease-id", lease);
        let _ = self.container.send(release).await;
        Err(error)
    }

    pub(super) async fn end_lease(&self, key: &Key, lock_id: &str) -> Result<bool> {
        let (name, lease) = (self.names.blob(key)?, id_for(lock_id));
        let Some(blob) = self.properties(&name).await? else { return Ok(false) };
        let Some(holder) = holder_of(&blob) else { return Ok(false) };
        let reply = match (holder.lock().is_some(), holder.has_id(lock_id)) {
            (true, false) => return Err(locked(key, holder)),
            (false, true) => {
                let call = self.lease_call(&name, "break")?.header("x-ms-lease-break-period", "0");
                self.container.send(call.header("if-match", &blob.etag)).await?
            }
            // A lease with no document may be ours, from an attempt that was cut short.
            _ => self.give_back(&name, blob, &lease).await?,
        };
        if reply.is_success() {
            return Ok(true);
        }
        if !is_lease_lost(&reply) && code(&reply) != "ConditionNotMet" {
            return Err(self.container.refusal(&reply));
        }
        self.settled_holder(&name).await?.map_or(Ok(false), |holder| Err(locked(key, holder)))
    }

    /// The reply to the last call that was needed.
    async fn give_back(&self, name: &str, blob: Properties, lease: &str) -> Result<Reply> {
        // The clients would list an empty blob as a workspace. It stays if it has snapshots, or if
        // we may not delete.
        if blob.is_empty {
            let call = Call::change(Method::DELETE, self.container.blob(name)?);
            let call = call.header("if-match", &blob.etag).header("x-ms-lease-id", lease);
            let reply = self.container.send(call).await?;
            if reply.is_success() || is_absent(&reply) {
                return Ok(reply);
            }
        }
        let reply = self.set_document(name, blob, None, lease).await?;
        if !reply.is_success() {
            return Ok(reply);
        }
        self.container.send(self.lease_call(name, "release")?.header("x-ms-lease-id", lease)).await
    }

    /// Every lease lacks its document for a moment as it starts and as it ends, so this waits a few
    /// seconds before it reports an unknown holder.
    pub(super) async fn settled_holder(&self, name: &str) -> Result<Option<Holder>> {
        let fresh = || Backoff::new(Duration::from_millis(10), Duration::from_secs(1), 11);
        let (mut patience, mut contention, mut last) = (fresh(), Backoff::contention(), None);
        loop {
            let Some(blob) = self.properties(name).await? else { return Ok(None) };
            if !blob.is_leased || blob.metadata.0.contains_key(LOCK_HEADER) {
                return Ok(holder_of(&blob));
            }
            let goes_on = if last.as_ref() == Some(&blob.etag) {
                patience.pause().await
            } else {
                patience = fresh();
                contention.pause().await
            };
            if !goes_on {
                return Ok(holder_of(&blob));
            }
            last = Some(blob.etag);
        }
    }

    async fn set_document(
        &self,
        name: &str,
        mut blob: Properties,
        document: Option<&str>,
        lease: &str,
    ) -> Result<Reply> {
        blob.metadata.0.remove(LOCK_HEADER);
        let call = Call::change(Method::PUT, self.container.blob(name)?).query("comp", "metadata");
        let call = blob.metadata.add_to(self.encrypted(call, blob.scope.as_ref()));
        let call = document.iter().fold(call, |call, document| call.header(LOCK_HEADER, document));
        self.container.send(call.header("x-ms-lease-id", lease)).await
    }

    fn lease_call(&self, name: &str, action: &str) -> Result<Call> {
        let call = Call::change(Method::PUT, self.container.blob(name)?);
        Ok(call.query("comp", "lease").header("x-ms-lease-action", action))
    }
}

/// A lease with no document goes by the blob's ETag, so that breaking it can spare a later one.
fn holder_of(blob: &Properties) -> Option<Holder> {
    if !blob.is_leased {
        return None;
    }
    let document = blob.metadata.0.get(LOCK_HEADER).and_then(|it| BASE64_STANDARD.decode(it).ok());
    let holder = lock_document::decode(&document.unwrap_or_default());
    let Some(lock) = holder.lock().filter(|lock| !lock.id().is_empty()) else {
        return Some(Holder::unknown().with_store_id(blob.etag.trim_matches('"')));
    };
    // Tofu gives the blob's URL as the path, with the `sas_token` as its query.
    let path = lock.path().split_once('?').filter(|(url, _)| url.contains("://"));
    let shown = path.map_or_else(|| lock.clone(), |(url, _)| lock.clone().with_path(url));
    Some(Holder::new(shown).with_store_id(holder.store_id().unwrap_or(lock.id())))
}

fn locked(key: &Key, holder: Holder) -> Error {
    let Some(id) = holder.store_id().filter(|_| holder.lock().is_none()) else {
        return Error::locked(key, holder);
    };
    let advice = format!(
        "the blob has a lease but no lock document, which the clients cannot force; if nobody is at \
         work, unlock here with the ID {id} to break the lease"
    );
    Error::locked(key, holder).with_source(advice)
}
