//! The clients' lock: a Lease that is never renewed.

use infrastate_model::Lock;
use infrastate_storage::task::Backoff;
use infrastate_storage::{Error, ErrorKind, Holder, Result};
use serde_json::{Value, json};

use super::place::Place;
use crate::api::{set, unset};

const LOCK_INFO: &str = "app.terraform.io/lock-info";

impl Place<'_> {
    pub(super) async fn holder(&self) -> Result<Option<Holder>> {
        Ok(self.lease().await?.as_ref().and_then(holder_of))
    }

    pub(super) async fn acquire(&self, lock: &Lock) -> Result<()> {
        let mut contention = Backoff::contention();
        loop {
            let mut lease = self.lease().await?.unwrap_or_else(|| {
                self.hidden_object("coordination.k8s.io/v1", "Lease", &self.lease_name())
            });
            if let Some(holder) = holder_of(&lease) {
                return Err(Error::locked(self.key, holder));
            }
            self.reveal(&mut lease);
            let document = lock.to_json();
            set(&mut lease, &["metadata", "annotations", LOCK_INFO], document);
            set(&mut lease, &["spec", "holderIdentity"], lock.id());
            if self.namespace.api.save(&self.namespace.leases, &lease).await? {
                return Ok(());
            }
            lose_race(&mut contention).await?;
        }
    }

    /// Finishes a write that was cut short under the lock, and then releases it.
    pub(super) async fn release(&self, lock_id: &str) -> Result<bool> {
        let mut contention = Backoff::contention();
        loop {
            let Some(lease) = self.lease().await? else { return Ok(false) };
            match holder_of(&lease) {
                None => return Ok(false),
                Some(holder) if holder.id() == Some(lock_id) => {}
                Some(holder) => return Err(Error::locked(self.key, holder)),
            }
            let has_secrets = self.finish_interrupted().await?;
            if self.free(lease, has_secrets).await? {
                return Ok(true);
            }
            lose_race(&mut contention).await?;
        }
    }

    /// The clients keep a Lease for as long as its state.
    async fn free(&self, mut lease: Value, is_kept: bool) -> Result<bool> {
        let api = &self.namespace.api;
        if !is_kept {
            match api.delete(&self.lease_path(), &lease, "the Lease").await {
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
                result => return result,
            }
        }
        unset(&mut lease, "/spec", "holderIdentity");
        unset(&mut lease, "/metadata/annotations", LOCK_INFO);
        api.save(&self.namespace.leases, &lease).await
    }

    async fn lease(&self) -> Result<Option<Value>> {
        let what = format!("the Lease {}", self.lease_name());
        self.namespace.api.get(&self.lease_path(), &what).await
    }

    fn lease_name(&self) -> String {
        format!("lock-{}", self.name)
    }

    fn lease_path(&self) -> String {
        format!("{}/{}", self.namespace.leases, self.lease_name())
    }
}

/// As for the clients, any `holderIdentity` holds the lock, and it alone is the lock's ID.
fn holder_of(lease: &Value) -> Option<Holder> {
    let id = lease["spec"]["holderIdentity"].as_str()?;
    let described = lease["metadata"]["annotations"][LOCK_INFO].as_str().unwrap_or_default();
    let lock = Lock::from_bytes(described.as_bytes())
        .or_else(|_| Lock::from_bytes(json!({"ID": id}).to_string()));
    Some(match lock {
        Ok(lock) if !id.is_empty() => Holder::new(lock.with_id(id)),
        _ => Holder::unknown(),
    })
}

async fn lose_race(contention: &mut Backoff) -> Result<()> {
    let is_patient = contention.pause().await;
    let busy = || Error::new(ErrorKind::Unavailable, "others keep changing the Lease");
    is_patient.then_some(()).ok_or_else(busy)
}
