//! `tofu+kubernetes://NAMESPACE`: the Secrets and Leases of OpenTofu's and Terraform's
//! `kubernetes` backend, in place.

mod config;
mod gzip;
mod lease;
mod place;
mod secrets;

use std::collections::BTreeMap;
use std::future::ready;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use infrastate_backends::net::retry_while_opening;
use infrastate_model::Lock;
use infrastate_storage::backend::Registry;
use infrastate_storage::in_place::{Candidate, Candidates, Claim, Layout, Stored};
use infrastate_storage::{
    Capabilities, Capability, Holder, Key, Limits, ListOptions, Result, async_trait,
};

use self::config::Config;
use self::place::Place;
use crate::api::Api;

/// `registry` with the backend `tofu+kubernetes://NAMESPACE`: the Secrets and Leases of OpenTofu's and
/// Terraform's `kubernetes` backend, in place.
///
/// A state's project is the backend's `secret_suffix`, and its stack is the workspace. The config
/// attributes have the names of the backend block.
///
/// Opening reads `$KUBECONFIG` if no attribute names a file, a host or the pod's own cluster.
/// `~/.kube/config` is read only for a `config_context` or with `load_config_file`.
///
/// ```no_run
/// use infrastate_model::StateQuery;
/// use infrastate_storage::backend::Registry;
///
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let registry = infrastate_kubernetes::register(Registry::new());
/// let storage = registry.open("tofu+kubernetes://infra?config_context=prod").await?;
/// let state = storage.get_latest_state(&StateQuery::new("network", "default")?).await?;
/// # Ok(()) }
/// ```
#[must_use]
pub fn register(registry: Registry) -> Registry {
    registry.with_config::<Config>("tofu+kubernetes")
}

/// A listing sees no sizes. This is a full Secret that unpacks to eight times its size.
const ASSUMED_SIZE: u64 = 8 << 20;

/// The states of one namespace.
#[derive(Debug)]
struct Namespace {
    api: Api,
    /// The paths of the two collections.
    secrets: String,
    leases: String,
    labels: BTreeMap<String, String>,
    may_split: bool,
    limits: Limits,
}

#[async_trait]
impl Layout for Namespace {
    type LockHandle = ();

    fn capabilities(&self) -> Capabilities {
        Capabilities::new()
            .with(Capability::Write)
            .with(Capability::List)
            .with(Capability::Locks)
            .with(Capability::LockHolder)
            .with(Capability::DurableLocks)
            .with(Capability::AtomicPreconditions)
    }

    fn check_names(&self, key: &Key) -> Result<()> {
        Place::new(self, key).check_names()
    }

    async fn load(&self, key: &Key, _: Option<Claim<'_, ()>>) -> Result<Option<Stored>> {
        Place::new(self, key).load().await
    }

    async fn replace(
        &self,
        key: &Key,
        old: Option<&Stored>,
        bytes: Option<Bytes>,
        _: Option<Claim<'_, ()>>,
    ) -> Result<bool> {
        Place::new(self, key).replace(old, bytes).await
    }

    async fn acquire(&self, key: &Key, lock: &Lock) -> Result<()> {
        Place::new(self, key).acquire(lock).await
    }

    async fn release(&self, key: &Key, lock_id: &str, _: Option<()>) -> Result<bool> {
        Place::new(self, key).release(lock_id).await
    }

    async fn holder(&self, key: &Key) -> Result<Option<Holder>> {
        Place::new(self, key).holder().await
    }

    fn discover(&self, options: &ListOptions) -> Candidates<'_> {
        let selector = place::selector(options.project());
        let pages = stream::try_unfold(Some(String::new()), move |token| {
            let selector = selector.clone();
            async move {
                let Some(token) = token else { return Ok(None) };
                retry_while_opening(|| self.api.page(&self.secrets, &selector, &token))
                    .await
                    .map(Some)
            }
        });
        let secrets = pages.map_ok(|page| stream::iter(page).map(Ok)).try_flatten();
        Box::pin(secrets.try_filter_map(|secret| {
            ready(Ok(place::key_of(&secret).map(|key| Candidate::new(key, ASSUMED_SIZE))))
        }))
    }
}
