//! Asking before anything is destroyed.

use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::context::Context;
use crate::{Action, Change, Error, Result};

/// What an [approver](crate::OperationOptions::with_approver) is asked to allow.
#[derive(Clone, Debug)]
pub struct Proposal {
    action: Action,
    units: Vec<String>,
    changes: Vec<Change>,
}

impl Proposal {
    pub(super) fn update(unit: &str, changes: Vec<Change>) -> Self {
        Self { action: Action::Update, units: vec![unit.to_owned()], changes }
    }

    pub(super) fn destroy(units: Vec<String>) -> Self {
        Self { action: Action::Destroy, units, changes: Vec::new() }
    }

    /// [`Action::Update`] for one unit's plan, or [`Action::Destroy`] for whole units.
    pub fn action(&self) -> Action {
        self.action
    }

    /// The unit to update, or all the units to destroy.
    pub fn units(&self) -> &[String] {
        &self.units
    }

    /// The whole plan of an update, with secrets hidden. It is empty for a destroy.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }
}

#[derive(Clone)]
pub(super) struct Approver(
    pub(super) Arc<dyn Fn(Proposal) -> BoxFuture<'static, bool> + Send + Sync>,
);

impl fmt::Debug for Approver {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Approver")
    }
}

impl Context {
    /// With no approver, only a destroy has consent, since the caller asked for it by name.
    pub(super) async fn has_consent(&self, proposal: Proposal) -> Result<bool> {
        let Some(Approver(approve)) = &self.operation.options.approver else {
            return Ok(proposal.action == Action::Destroy);
        };
        let answer = async {
            let _turn = self.asking.lock().await;
            approve(proposal).await
        };
        tokio::select! {
            biased;
            () = self.operation.stop.cancelled() => Err(Error::cancelled()),
            answer = answer => Ok(answer),
        }
    }
}
