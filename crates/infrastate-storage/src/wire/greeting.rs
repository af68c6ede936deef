//! What a client learns as it opens the storage.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Json;
use crate::{Capabilities, Capability, Limits, Result};

/// What a server's storage can do, and where the caller's documents are.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub struct Greeting {
    /// The storage's capabilities, apart from those that this release does not know.
    pub capabilities: Capabilities,
    /// The storage's limits.
    pub limits: Limits,
    /// The only tenant that the caller can use, if there is such a one.
    pub tenant: Option<String>,
    /// The only cluster that the caller can use, if there is such a one.
    pub cluster: Option<String>,
    /// Whether the storage has [notifications](crate::StateStorage::notifications).
    pub notifies: bool,
    /// Whether the storage [is sealed](crate::StateStorage::is_sealed).
    pub is_sealed: bool,
    /// The lease that the server gives to a lock that asks for none.
    pub lock_ttl: Option<Duration>,
}

#[derive(Deserialize, Serialize)]
pub(super) struct GreetingForm {
    capabilities: Vec<String>,
    max_document_size: u64,
    max_lock_size: u64,
    tenant: Option<String>,
    cluster: Option<String>,
    notifies: bool,
    sealed: bool,
    lock_ttl: Option<Duration>,
}

impl Json for Greeting {
    type Form = GreetingForm;

    fn to_form(&self) -> Result<GreetingForm> {
        Ok(GreetingForm {
            capabilities: self.capabilities.iter().map(|it| name(it).to_owned()).collect(),
            max_document_size: self.limits.document_size(),
            max_lock_size: self.limits.lock_size(),
            tenant: self.tenant.clone(),
            cluster: self.cluster.clone(),
            notifies: self.notifies,
            sealed: self.is_sealed,
            lock_ttl: self.lock_ttl,
        })
    }

    fn from_form(form: GreetingForm) -> Result<Self> {
        let is_named = |it: &Capability| form.capabilities.iter().any(|text| text == name(*it));
        let limits = Limits::new().with_document_size(form.max_document_size);
        Ok(Self {
            capabilities: Capability::ALL.into_iter().filter(is_named).collect(),
            limits: limits.with_lock_size(form.max_lock_size),
            tenant: form.tenant,
            cluster: form.cluster,
            notifies: form.notifies,
            is_sealed: form.sealed,
            lock_ttl: form.lock_ttl,
        })
    }
}

fn name(capability: Capability) -> &'static str {
    match capability {
        Capability::Write => "write",
        Capability::List => "list",
        Capability::Locks => "locks",
        Capability::LockHolder => "lock-holder",
        Capability::DurableLocks => "durable-locks",
        Capability::Leases => "leases",
        Capability::Fencing => "fencing",
        Capability::AtomicPreconditions => "atomic-preconditions",
        Capability::History => "history",
        Capability::OtherKinds => "other-kinds",
        Capability::Tenants => "tenants",
        Capability::AnyName => "any-name",
        Capability::NativeHistory => "native-history",
    }
}
