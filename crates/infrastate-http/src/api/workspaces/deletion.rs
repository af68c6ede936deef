//! Deleting a workspace. Its state's history stays.

use std::time::Duration;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use infrastate_model::tofu::Mode;
use infrastate_model::{StateDocument, StateFormat};
use infrastate_storage::task::compute;
use infrastate_storage::{Capability, LockOptions, WriteOptions};

use super::document::invalid;
use super::settings;
use super::workspace::Workspace;
use crate::api::caller::Permit;
use crate::wire::refusal::Refusal;

/// How long a server that dies in a deletion keeps others out.
const LEASE: Duration = Duration::from_secs(120);

/// How many times its size a state takes to parse.
const PARSED_COPIES: u64 = 8;

impl Workspace<'_> {
    /// Deletes under the lock, which ends with the workspace even if the caller held it before.
    pub(super) async fn delete(&self, is_safe: bool) -> Result<Response, Refusal> {
        self.require_settings().await?;
        let held = self.own_lock_id(self.holder().await?.as_ref());
        let lock_id = match &held {
            Some(lock_id) => lock_id.clone(),
            None => self.lock_briefly().await?,
        };
        let deleted = self.delete_under(&lock_id, is_safe).await;
        if deleted.is_ok() || held.is_none() {
            self.caller.unlock(&self.permit, &lock_id).await?;
        }
        deleted.map(|()| StatusCode::NO_CONTENT.into_response())
    }

    async fn lock_briefly(&self) -> Result<String, Refusal> {
        let (lock, mut options) = (self.new_lock().with_info("deletion"), LockOptions::new());
        if self.storage().capabilities().has(Capability::Leases) {
            options = options.with_lease(LEASE);
        }
        let lock_id = lock.id().to_owned();
        self.caller.lock(&self.permit, lock, options).await.map(|()| lock_id)
    }

    async fn delete_under(&self, lock_id: &str, is_safe: bool) -> Result<(), Refusal> {
        if is_safe {
            self.check_manages_nothing().await?;
        }
        self.caller.remove(&self.permit, WriteOptions::new().with_lock_id(lock_id)).await?;
        if self.storage().capabilities().has(Capability::OtherKinds) {
            let key = settings::beside(&self.permit.key, settings::KIND)?;
            let permit = Permit { key, operator: self.permit.operator.clone() };
            self.caller.remove(&permit, WriteOptions::new()).await?;
        }
        Ok(())
    }

    async fn check_manages_nothing(&self) -> Result<(), Refusal> {
        let read = self.caller.read(&self.permit.key, None, PARSED_COPIES).await?;
        let Some((document, _reservation)) = read else { return Ok(()) };
        if document.revision().format() == Some(StateFormat::Encrypted) {
            return Err(invalid(
                "the state is encrypted, so the server cannot see that it is empty; add -force",
            ));
        }
        let bytes = document.into_bytes();
        let is_idle = compute(bytes.len() as u64, move || {
            Ok(match StateDocument::from_bytes(bytes) {
                Ok(StateDocument::Tofu(state)) => {
                    state.addresses().all(|address| address.mode() != Mode::Managed)
                }
                other => other.and_then(|it| it.resource_names()).is_ok_and(|it| it.is_empty()),
            })
        });
        if is_idle.await? {
            return Ok(());
        }
        let message = "the workspace still manages resources; destroy them, or add -force";
        Err(Refusal::new(StatusCode::CONFLICT, "not-empty", message))
    }
}
