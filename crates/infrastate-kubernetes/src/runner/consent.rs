//! Deleting only what the preview listed.

use infrastate_run::{Change, ChangeKind, Error, ErrorKind, Result};

use super::databases::may_drop;
use super::ledger::{Entry, Ledger};
use super::manifest::Address;
use super::preview::Forecast;
use super::program::Program;
use super::session::Session;

/// The objects that an update may delete.
pub(super) enum Consent {
    /// The runner was called with no plan.
    Unlimited,
    Only(Vec<Address>),
}

impl Consent {
    pub(super) fn covers(&self, address: &Address) -> bool {
        match self {
            Self::Unlimited => true,
            Self::Only(addresses) => addresses.contains(address),
        }
    }
}

impl Session<'_> {
    /// Fails if the update would by now delete anything that the request's plan does not list.
    pub(super) async fn check_consent(
        &self,
        program: &Program,
        ledger: &Ledger<'_>,
    ) -> Result<Consent> {
        if self.request.plan().is_none() {
            return Ok(Consent::Unlimited);
        }
        let (sketch, usual) = (program.sketch(), self.namespace.as_str());
        let stays = |entry: &Entry| {
            sketch.values().any(|each| entry.address.is_subject_of(each, usual) == Some(true))
        };
        if ledger.entries.iter().all(stays) && !sketch.values().any(may_drop) {
            return Ok(Consent::Only(Vec::new()));
        }

        let Forecast { doomed, drops, .. } = self.foresee_all(program, ledger, false).await?;
        let deletions = doomed.iter().map(|address| self.change(ChangeKind::Delete, address));
        self.check_planned(&deletions.chain(drops).collect::<Vec<_>>())?;
        Ok(Consent::Only(doomed))
    }

    /// Fails if the request has a plan that does not list each of `deletions`.
    pub(super) fn check_planned(&self, deletions: &[Change]) -> Result<()> {
        let Some(plan) = self.request.plan() else { return Ok(()) };
        let mut listed = Vec::from_iter(plan.changes().unwrap_or_default());
        listed.retain(|change| change.is_destructive());
        for resource in deletions.iter().map(Change::resource) {
            // Two objects can look alike once their secret names are hidden, so each is counted.
            let Some(at) = listed.iter().position(|each| each.resource() == resource) else {
                let message =
                    format!("it would now delete {resource}, which its plan does not list");
                return Err(Error::new(ErrorKind::StalePlan, message));
            };
            listed.swap_remove(at);
        }
        Ok(())
    }
}
