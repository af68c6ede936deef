//! The clients' lock: a session on `.lock`, and its document in `.lockinfo`.

use std::time::Duration;

use infrastate_model::Lock;
use infrastate_storage::in_place::BRIEF_OPERATION;
use infrastate_storage::task::Backoff;
use infrastate_storage::{Error, ErrorKind, Holder, Key, Result};
use serde_json::json;

use super::TofuConsul;
use super::agent::Step;
use super::keys::StateKey;
use crate::remote::lock_document;

/// Marks a key as a lock of Consul's client library, which refuses a key without it.
const LOCK_FLAGS: u64 = 0x2ddc_cbc0_58a5_0c18;

/// A lock that is held.
pub(super) struct Held {
    pub(super) holder: Holder,
    session: String,
    key: String,
}

impl Held {
    /// The step that fails a transaction once this lock has ended.
    pub(super) fn fence(&self) -> Step {
        Step::new("check-session", &self.key).with("Session", &*self.session)
    }
}

impl TofuConsul {
    /// Only a session on `.lock` counts, since both keys outlast a client that was killed.
    pub(super) async fn read_lock(&self, state: &StateKey) -> Result<Option<Held>> {
        let (key, info) = (state.lock(), state.lock_info());
        // This is refused without the permission, where a read of several keys leaves them out.
        if self.agent.get(&key).await?.is_none_or(|lock| lock.session.is_none()) {
            return Ok(None);
        }
        let both = self.agent.get_all(&key).await?;
        let find = |wanted: &str| both.iter().find(|pair| pair.key == wanted);
        let Some(session) = find(&key).and_then(|lock| lock.session.clone()) else {
            return Ok(None);
        };
        let named = find(&info).map(|info| lock_document::decode(&info.value));
        let holder = (named.filter(|holder| holder.has_id(&session)))
            .unwrap_or_else(|| Holder::unknown().with_store_id(&session));
        Ok(Some(Held { holder, session, key }))
    }

    pub(super) async fn take_lock(&self, key: &Key, lock: &Lock) -> Result<()> {
        let state = self.keys.state(key)?;
        self.refuse_if_held(key, &state).await?;
        // With no time to live and no health check, the lock outlasts this process and its node.
        // A write's own lock has nobody to release it after a crash, so that one expires.
        let lifetime = if lock.operation() == BRIEF_OPERATION { "5m" } else { "" };
        let settings = json!({
            "Name": "infrastate", "TTL": lifetime, "LockDelay": "1ms", "Checks": [], "NodeChecks": [],
        });
        let session = self.agent.create_session(&settings).await?;
        let result = self.lock_with(key, &state, lock, &session).await;
        if result.is_err() {
            self.destroy(&session).await;
        }
        result
    }

    async fn lock_with(
        &self,
        key: &Key,
        state: &StateKey,
        lock: &Lock,
        session: &str,
    ) -> Result<()> {
        let document = lock_document::encode(&lock.clone().with_path(state.as_str()), session);
        // For five seconds after a client's session has ended, nobody holds its lock or gets it.
        let mut delay = Backoff::new(Duration::from_millis(2), Duration::from_millis(500), 70);
        loop {
            let steps = [
                Step::new("lock", &state.lock()).with("Session", session).with("Flags", LOCK_FLAGS),
                Step::new("set", &state.lock_info()).with_value(document.as_bytes()),
            ];
            if self.agent.transact(steps).await? {
                return Ok(());
            }
            self.refuse_if_held(key, state).await?;
            if !delay.pause().await {
                let message = format!("Consul refuses {}, which nobody holds", state.lock());
                return Err(Error::new(ErrorKind::Other, message));
            }
        }
    }

    async fn refuse_if_held(&self, key: &Key, state: &StateKey) -> Result<()> {
        self.read_lock(state).await?.map_or(Ok(()), |held| Err(Error::locked(key, held.holder)))
    }

    pub(super) async fn end_lock(&self, key: &Key, lock_id: &str) -> Result<bool> {
        let state = self.keys.state(key)?;
        let Some(held) = self.read_lock(&state).await? else { return Ok(false) };
        if !held.holder.has_id(lock_id) {
            return Err(Error::locked(key, held.holder));
        }
        // The keys go first: a session that ends while it holds a lock delays the next holder.
        let deletions = [state.lock_info(), state.lock()].map(|key| Step::new("delete", &key));
        let was_held = self.agent.transact([held.fence()].into_iter().chain(deletions)).await?;
        self.destroy(&held.session).await;
        Ok(was_held)
    }

    async fn destroy(&self, session: &str) {
        if let Err(error) = self.agent.destroy_session(session).await {
            tracing::warn!(session, %error, "cannot end a Consul session");
        }
    }
}
