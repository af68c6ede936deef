//! The keys of the `consul` backend, in place: `tofu+consul://host:8500`.
//!
//! A project is the `path` of a backend block.

mod agent;
mod config;
mod discover;
mod keys;
mod session;
mod value;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{TryFutureExt, stream};
use infrastate_model::Lock;
use infrastate_storage::in_place::{Candidates, Claim, Layout, Stored};
use infrastate_storage::{Capabilities, Capability, Holder, Key, Limits, ListOptions, Result};

use self::agent::Agent;
pub(crate) use self::config::Config;
use self::keys::Keys;

#[derive(Debug)]
struct TofuConsul {
    agent: Agent,
    keys: Keys,
    compresses: bool,
    locks: bool,
    limits: Limits,
}

#[async_trait]
impl Layout for TofuConsul {
    type LockHandle = ();

    fn capabilities(&self) -> Capabilities {
        use Capability::{
            AtomicPreconditions, DurableLocks, Fencing, List, LockHolder, Locks, Write,
        };
        let with_locks = [Locks, DurableLocks, Fencing].into_iter().filter(|_| self.locks);
        [List, Write, LockHolder, AtomicPreconditions].into_iter().chain(with_locks).collect()
    }

    fn why_not(&self, capability: Capability) -> Option<&str> {
        match capability {
            Capability::Locks => Some("lock is false, and such a client would ignore a lock"),
            Capability::History => Some("Consul keeps only the latest value of a key"),
            _ => None,
        }
    }

    fn check_names(&self, key: &Key) -> Result<()> {
        self.keys.state(key).map(drop)
    }

    async fn load(&self, key: &Key, _: Option<Claim<'_, ()>>) -> Result<Option<Stored>> {
        self.read_state(&self.keys.state(key)?).await
    }

    async fn replace(
        &self,
        key: &Key,
        old: Option<&Stored>,
        bytes: Option<Bytes>,
        claim: Option<Claim<'_, ()>>,
    ) -> Result<bool> {
        let state = self.keys.state(key)?;
        let mut fence = None;
        if let Some(claim) = claim {
            match self.read_lock(&state).await? {
                Some(held) if held.holder.has_id(claim.lock_id()) => fence = Some(held.fence()),
                _ => return Ok(false),
            }
        }
        self.replace_state(&state, old, bytes, fence).await
    }

    async fn acquire(&self, key: &Key, lock: &Lock) -> Result<()> {
        self.take_lock(key, lock).await
    }

    async fn release(&self, key: &Key, lock_id: &str, _: Option<()>) -> Result<bool> {
        self.end_lock(key, lock_id).await
    }

    async fn holder(&self, key: &Key) -> Result<Option<Holder>> {
        Ok(self.read_lock(&self.keys.state(key)?).await?.map(|held| held.holder))
    }

    fn discover(&self, options: &ListOptions) -> Candidates<'_> {
        let project = options.project().or(self.keys.only_project()).map(str::to_owned);
        let found = self.candidates(project).map_ok(|all| stream::iter(all.into_iter().map(Ok)));
        Box::pin(found.try_flatten_stream())
    }
}
