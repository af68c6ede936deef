//! A workspace's lock is its state's lock. The API carries no lock ID, so the server makes one
//! whose first half says which caller and which run it belongs to.

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::Response;
use infrastate_model::Lock;
use infrastate_storage::{ErrorKind, Holder, LockOptions};
use serde_json::{Value, json};
use uuid::Uuid;

use super::client_version;
use super::document::{self, SMALL_BODY};
use super::workspace::Workspace;
use crate::wire::refusal::Refusal;

/// The clients do not say what they lock for.
const OPERATION: &str = "workspace";

/// The reason that the holder gave or, if it locked by another route, its lock's document.
pub(super) fn reason(holder: &Holder) -> Option<String> {
    let lock = holder.lock()?;
    Some(if lock.operation() == OPERATION { lock.info().to_owned() } else { lock.to_json() })
}

impl Workspace<'_> {
    pub(super) async fn lock(&self, body: Body) -> Result<Response, Refusal> {
        let body = self.caller.small_body(body, SMALL_BODY).await?;
        let sent: Value = if body.is_empty() { Value::Null } else { document::parse(&body)? };
        // The API's documentation has the first form, and the clients send the second.
        let reason = sent["reason"].as_str().or(sent["data"]["attributes"]["reason"].as_str());
        let (settings, _) = self.require_settings().await?;

        let lock = self.new_lock().with_info(reason.unwrap_or_default());
        if let Err(refusal) = self.caller.lock(&self.permit, lock, LockOptions::new()).await {
            // A run whose answer was lost asks again.
            let is_own = refusal.holder().is_some_and(|lock| self.owns(lock));
            if !is_own || self.detail.is_empty() {
                return Err(refusal);
            }
        }
        self.show_with(StatusCode::OK, &settings).await
    }

    pub(super) async fn unlock(&self) -> Result<Response, Refusal> {
        let lock_id = self.require_lock().await?;
        if !self.caller.unlock(&self.permit, &lock_id).await? {
            return Err(not_held(None));
        }
        self.show(StatusCode::OK).await
    }

    pub(super) async fn force_unlock(&self) -> Result<Response, Refusal> {
        let (settings, _) = self.require_settings().await?;
        match self.caller.force_unlock(&self.permit).await? {
            Some(_) => self.show_with(StatusCode::OK, &settings).await,
            None => Err(conflict("the workspace is not locked")),
        }
    }

    /// `None` also if the backend cannot tell.
    pub(super) async fn holder(&self) -> Result<Option<Holder>, Refusal> {
        match self.storage().holder(&self.permit.key).await {
            Err(error) if error.kind() == ErrorKind::Unsupported => Ok(None),
            holder => Ok(holder?),
        }
    }

    /// The ID of the caller's lock. The storage checks it again in the same step as a change.
    pub(super) async fn require_lock(&self) -> Result<String, Refusal> {
        let holder = self.holder().await?;
        self.own_lock_id(holder.as_ref()).ok_or_else(|| not_held(holder.as_ref()))
    }

    pub(super) fn own_lock_id(&self, holder: Option<&Holder>) -> Option<String> {
        holder?.lock().filter(|lock| self.owns(lock)).map(|lock| lock.id().to_owned())
    }

    pub(super) fn new_lock(&self) -> Lock {
        let id = Uuid::from_u64_pair(self.owner(), Uuid::new_v4().as_u64_pair().1);
        Lock::new(OPERATION)
            .with_id(id.to_string())
            .with_who(self.permit.operator.as_deref().unwrap_or_default())
            .with_version(client_version(self.caller).unwrap_or_default())
    }

    fn owns(&self, lock: &Lock) -> bool {
        lock.uuid().is_some_and(|id| id.as_u64_pair().0 == self.owner())
    }

    fn owner(&self) -> u64 {
        let names = json!([self.permit.operator, self.detail]).to_string();
        let mut start = [0; 8];
        blake3::Hasher::new().update(names.as_bytes()).finalize_xof().fill(&mut start);
        u64::from_be_bytes(start)
    }
}

/// The clients know a refused unlock by the words "is locked by User".
fn not_held(holder: Option<&Holder>) -> Refusal {
    conflict(match holder {
        Some(holder) => format!(
            "this run does not hold the lock; the workspace is locked by User {}, for {holder}",
            holder.who().unwrap_or("unknown")
        ),
        None => "this run does not hold the lock: it was forced, it was taken over after the \
                 server's --lock-ttl, or the run has -lock=false"
            .into(),
    })
}

fn conflict(message: impl Into<String>) -> Refusal {
    Refusal::new(StatusCode::CONFLICT, "lock-not-held", message)
}
