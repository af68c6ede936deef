//! Asking before anything is destroyed.

use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::context::{Context, caught};
use crate::{Action, Change, ChangeKind, Error, Result};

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

    /// [`Action::Update`] for one unit's plan, or [`Action::Destroy`] for whole units.
    pub fn action(&self) -> Action {
        self.action
    }

    /// The unit to update, or all the units to destroy.
    pub fn units(&self) -> &[String] {
        &self.units
    }

    /// The whole plan of an update, with secrets hidden. For a destroy it is the
    /// [data that goes with the resources](crate::Runner::data_at_stake).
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
    /// Asks once for all of `units`.
    pub(super) async fn may_destroy(&self, units: Vec<String>) -> bool {
        let mut changes = Vec::new();
        if self.operation.options.approver.is_some() {
            for unit in &units {
                changes.extend(self.data_at_stake(unit).await);
            }
        }
        let changes = changes.iter().map(|change| change.scrubbed(&self.secrets)).collect();
        let proposal = Proposal { action: Action::Destroy, units, changes };
        self.has_consent(proposal).await.unwrap_or(false)
    }

    /// A failure is listed too, since the destroy itself may get further.
    async fn data_at_stake(&self, unit: &str) -> Vec<Change> {
        let Some((runner, request)) = self.as_deployed(unit) else { return Vec::new() };
        caught(runner.data_at_stake(&request)).await.unwrap_or_else(|error| {
            let data = format!("any data of the unit {unit}, which cannot be listed: {error}");
            vec![Change::new(ChangeKind::Delete, data)]
        })
    }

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
