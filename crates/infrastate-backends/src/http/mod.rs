//! A client for any server of tofu's `http` backend: `https://host/states/{project}/{stack}`.
//!
//! The attributes have the names of tofu's backend block. The protocol has no listing, no history
//! and no way to ask who holds a lock, and it is the server that ties a write to its lock.

mod address;
mod answer;
mod client;
mod config;

use async_trait::async_trait;
use bytes::Bytes;
use infrastate_model::Lock;
use infrastate_storage::in_place::{Candidates, Claim, Layout, Stored};
use infrastate_storage::{
    Capabilities, Capability, Error, ErrorKind, Holder, Key, Limits, ListOptions, Result,
};
use reqwest::header::{HeaderName, IF_MATCH, IF_NONE_MATCH};
use reqwest::{Method, Url};

use self::address::Address;
use self::answer::Answer;
use self::client::{Call, Client, Purpose};
pub(crate) use self::config::Config;

#[derive(Debug)]
struct Http {
    client: Client,
    limits: Limits,
    /// The state, and the method that writes it.
    state: Endpoint,
    locks: Option<Locks>,
}

#[derive(Debug)]
struct Locks {
    lock: Endpoint,
    unlock: Endpoint,
}

#[derive(Debug)]
struct Endpoint {
    method: Method,
    address: Address,
}

impl Http {
    fn locks(&self) -> Result<&Locks> {
        self.locks.as_ref().ok_or_else(|| Error::unsupported(Capability::Locks))
    }

    async fn send_lock(
        &self,
        purpose: Purpose,
        to: &Endpoint,
        key: &Key,
        lock: &Lock,
    ) -> Result<Answer> {
        let call = Call::new(purpose, to.method.clone(), to.address.url(key)?);
        self.client.send(Call { body: Some(lock.to_json().into()), ..call }).await
    }

    async fn send_change(
        &self,
        url: &Url,
        bytes: &Option<Bytes>,
        condition: Option<(HeaderName, &str)>,
    ) -> Result<Answer> {
        let method = if bytes.is_some() { self.state.method.clone() } else { Method::DELETE };
        let call = Call::new(Purpose::Change, method, url.clone());
        self.client.send(Call { body: bytes.clone(), condition, ..call }).await
    }
}

#[async_trait]
impl Layout for Http {
    /// The lock as it was sent, since some servers want it back whole.
    type LockHandle = Lock;

    fn capabilities(&self) -> Capabilities {
        let capabilities = Capabilities::new().with(Capability::Write);
        match self.locks {
            Some(_) => capabilities.with(Capability::Locks).with(Capability::DurableLocks),
            None => capabilities,
        }
    }

    fn why_not(&self, capability: Capability) -> Option<&str> {
        match capability {
            Capability::Locks => Some("it has no lock_address"),
            Capability::List => Some(
                "an http backend knows one state at a time; name the state or, for an infrastate \
                 server, use infrastate+https://HOST",
            ),
            Capability::History
            | Capability::Leases
            | Capability::OtherKinds
            | Capability::Tenants => Some("for an infrastate server, use infrastate+https://HOST"),
            _ => None,
        }
    }

    fn check_names(&self, key: &Key) -> Result<()> {
        let locks = self.locks.iter().flat_map(|locks| [&locks.lock, &locks.unlock]);
        locks.chain([&self.state]).try_for_each(|endpoint| endpoint.address.url(key).map(drop))
    }

    async fn load(&self, key: &Key, _: Option<Claim<'_, Lock>>) -> Result<Option<Stored>> {
        let call = Call::new(Purpose::Read, Method::GET, self.state.address.url(key)?);
        let answer = self.client.send(call).await?;
        match answer.status() {
            200 => answer.into_state(self.limits).await,
            204 | 404 => Ok(None),
            _ => Err(answer.into_refusal(self.limits).await.error()),
        }
    }

    async fn replace(
        &self,
        key: &Key,
        old: Option<&Stored>,
        bytes: Option<Bytes>,
        claim: Option<Claim<'_, Lock>>,
    ) -> Result<bool> {
        let lock_id = claim.map(|claim| claim.lock_id());
        let mut url = self.state.address.url(key)?;
        if let Some(lock_id) = lock_id {
            url.query_pairs_mut().append_pair("ID", lock_id);
        }
        // Most servers ignore these. One that does not closes the gap since the read.
        let condition = match old {
            Some(old) => old.tag().map(|tag| (IF_MATCH, tag)),
            None => Some((IF_NONE_MATCH, "*")),
        };
        let mut answer = self.send_change(&url, &bytes, condition.clone()).await?;
        if answer.status() == 412 && condition.is_some() {
            let now = self.load(key, None).await?;
            if now.as_ref().map(|now| now.bytes()) != old.map(|old| old.bytes()) {
                return Ok(false);
            }
            // To this server an empty answer is a document, or its tags do not come back as sent.
            answer = self.send_change(&url, &bytes, None).await?;
        }
        match answer.status() {
            200 | 201 | 204 => return Ok(true),
            404 if bytes.is_none() && self.load(key, None).await?.is_none() => return Ok(true),
            _ => {}
        }
        let refusal = answer.into_refusal(self.limits).await;
        Err(match (refusal.holder(), lock_id) {
            (Some(holder), None) => Error::locked(key, holder),
            (Some(holder), Some(id)) if holder.id() != Some(id) => {
                let message = format!("the lock {id:.255} is not held: the holder is {holder}");
                Error::new(ErrorKind::LockNotHeld, message).with_holder(holder)
            }
            (None, Some(id)) if refusal.is_bare_conflict() => {
                let message = format!("the lock {id:.255} seems not to be held");
                Error::new(ErrorKind::LockNotHeld, message).with_source(refusal.error())
            }
            _ => refusal.error(),
        })
    }

    async fn acquire(&self, key: &Key, lock: &Lock) -> Result<Lock> {
        let answer = self.send_lock(Purpose::Lock, &self.locks()?.lock, key, lock).await?;
        match answer.status() {
            200 => Ok(lock.clone()),
            _ => Err(answer.into_refusal(self.limits).await.lock_error(key)),
        }
    }

    async fn release(&self, key: &Key, lock_id: &str, handle: Option<Lock>) -> Result<bool> {
        let lock = handle.unwrap_or_else(|| Lock::new("").with_id(lock_id));
        let answer = self.send_lock(Purpose::Unlock, &self.locks()?.unlock, key, &lock).await?;
        match answer.status() {
            // Servers do not say whether the lock was still held.
            200 | 204 => Ok(true),
            _ => Err(answer.into_refusal(self.limits).await.lock_error(key)),
        }
    }

    async fn holder(&self, _: &Key) -> Result<Option<Holder>> {
        Err(Error::unsupported(Capability::LockHolder))
    }

    async fn confirm(&self, _: &Key, _: Claim<'_, Lock>) -> Result<bool> {
        Ok(true)
    }

    fn discover(&self, _: &ListOptions) -> Candidates<'_> {
        Box::pin(futures_util::stream::empty())
    }
}
