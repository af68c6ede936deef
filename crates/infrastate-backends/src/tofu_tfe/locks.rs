//! A workspace's lock: a flag and a reason, with no ID. Our lock's document is the reason.

use std::time::Duration;

use infrastate_model::Lock;
use infrastate_storage::in_place::BRIEF_OPERATION;
use infrastate_storage::task::Backoff;
use infrastate_storage::{Error, ErrorKind, Holder, Key, Result};
use serde_json::json;

use super::TofuTfe;
use super::service::{explanation, refusal, resource};
use super::workspaces::{Attributes, Workspace};
use crate::remote::api::Reply;

/// What only the taker of a lock knows.
#[derive(Debug)]
pub(super) struct Taken {
    /// Some servers do not give the reason back, so that our lock looks like any other.
    is_anonymous: bool,
    /// The workspace was created for one write, and goes again if that stores nothing.
    is_provisional: bool,
}

impl Workspace {
    pub(super) fn holder(&self) -> Option<Holder> {
        let Attributes { name, locked, locked_reason } = &self.resource.attributes;
        if !locked {
            return None;
        }
        // This is what `force-unlock` takes.
        let id = format!("{}/{name}", self.organization);
        let who = self.resource.related("locked-by");
        let theirs = json!({"ID": id, "Info": locked_reason, "Who": who}).to_string();
        let lock = self.own_lock().or_else(|| Lock::from_bytes(theirs).ok());
        Some(lock.map_or_else(Holder::unknown, Holder::new).with_store_id(id))
    }

    pub(super) fn is_locked_by(&self, lock_id: &str, taken: Option<&Taken>) -> bool {
        let is_anonymous = taken.is_some_and(|taken| taken.is_anonymous);
        self.holder().is_some_and(|holder| is_anonymous || holder.has_id(lock_id))
    }

    fn own_lock(&self) -> Option<Lock> {
        Lock::from_bytes(self.resource.attributes.locked_reason.as_ref()?).ok()
    }
}

impl TofuTfe {
    pub(super) async fn take_lock(&self, key: &Key, lock: &Lock) -> Result<Taken> {
        let mut contention = Backoff::contention();
        loop {
            let (workspace, is_new) = self.ensure_workspace(key).await?;
            if let Some(holder) = workspace.holder() {
                return Err(Error::locked(key, holder));
            }
            // The API's documentation has the first form, and the clients send the second.
            let reason = lock.to_json();
            let body = json!({"reason": reason, "data": {"attributes": {"reason": reason}}});
            let call = self.service.post(&["workspaces", workspace.id(), "actions", "lock"], &body);
            let reply = self.service.send(call).await?;
            let is_overtaken = match reply.status() {
                404 => self.workspace(key).await?.is_none_or(|now| now.id() != workspace.id()),
                status => status == 409,
            };
            if !(is_overtaken && contention.pause().await) {
                let locked: Attributes = resource(&reply, "lock the workspace")?.attributes;
                return Ok(Taken {
                    is_anonymous: locked.locked_reason != Some(reason),
                    is_provisional: is_new && lock.operation() == BRIEF_OPERATION,
                });
            }
        }
    }

    pub(super) async fn end_lock(
        &self,
        key: &Key,
        lock_id: &str,
        taken: Option<Taken>,
    ) -> Result<bool> {
        let mut processing = Backoff::new(Duration::from_millis(200), Duration::from_secs(2), 12);
        let mut action = "unlock";
        loop {
            let Some(workspace) = self.workspace(key).await? else { return Ok(false) };
            let Some(holder) = workspace.holder() else { return Ok(false) };
            if !workspace.is_locked_by(lock_id, taken.as_ref()) {
                return Err(Error::locked(key, holder));
            }
            if taken.as_ref().is_some_and(|taken| taken.is_provisional)
                && self.current_version(&workspace).await?.is_none()
                && self.delete_workspace(&workspace).await.is_ok()
            {
                return Ok(true);
            }
            let path = ["workspaces", workspace.id(), "actions", action];
            let reply = self.service.send(self.service.post(&path, &json!({}))).await?;
            // A lock that we cannot tell from ours is not forced in our name.
            let may_force = action == "unlock" && taken.as_ref().is_none_or(|it| !it.is_anonymous);
            match reply.status() {
                200..300 => return Ok(true),
                _ if is_pending(&reply) && processing.pause().await => {}
                // The lock is another user's, or waits for an upload that failed.
                status if may_force && (status == 409 || is_pending(&reply)) => {
                    action = "force-unlock";
                }
                409 if !is_pending(&reply) => return Ok(false),
                _ => return Err(refusal(&reply, &format!("{action} the workspace"))),
            }
        }
    }

    /// A state goes only with its workspace, and the lock would go too. So a new workspace takes
    /// over a lock that its holder still needs.
    pub(super) async fn delete_under_lock(&self, key: &Key, workspace: &Workspace) -> Result<()> {
        self.delete_workspace(workspace).await?;
        let Some(lock) = workspace.own_lock().filter(|it| it.operation() != BRIEF_OPERATION) else {
            return Ok(());
        };
        match self.take_lock(key, &lock).await {
            Err(error) if error.kind() != ErrorKind::Locked => {
                let message = "the workspace is deleted, but its lock could not be taken again";
                Err(Error::new(ErrorKind::LockNotHeld, message).with_source(error))
            }
            _ => Ok(()),
        }
    }
}

/// Whether the server waits for the newest state version before it lets go of the lock.
fn is_pending(reply: &Reply) -> bool {
    !reply.is_success() && explanation(reply).contains("pending")
}
