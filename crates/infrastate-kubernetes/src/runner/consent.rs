//! Deleting only what the preview listed.

use infrastate_run::{ChangeKind, Error, ErrorKind, Result};

use super::ledger::{Entry, Ledger};
use super::manifest::Address;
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
    /// Fails if the update would by now delete an object that the request's plan does not list.
    pub(super) async fn check_consent(
        &self,
        program: &Program,
        ledger: &Ledger<'_>,
    ) -> Result<Consent> {
        let Some(plan) = self.request.plan() else { return Ok(Consent::Unlimited) };
        let (sketch, usual) = (program.sketch(), self.namespace.as_str());
        let stays = |entry: &Entry| {
            sketch.values().any(|each| entry.address.is_subject_of(each, usual) == Some(true))
        };
        if ledger.entries.iter().all(stays) {
            return Ok(Consent::Only(Vec::new()));
        }

        let mut listed = Vec::from_iter(plan.changes().unwrap_or_default());
        listed.retain(|change| change.is_destructive());
        let doomed = self.foresee_all(program, ledger, false).await?.doomed;
        for address in &doomed {
            // Two objects can look alike once their secret names are hidden, so each is counted.
            let deletion = self.change(ChangeKind::Delete, address);
            let Some(at) = listed.iter().position(|each| each.resource() == deletion.resource())
            else {
                let message =
                    format!("it would now delete {address}, which its plan does not list");
                return Err(Error::new(ErrorKind::StalePlan, message));
            };
            listed.swap_remove(at);
        }
        Ok(Consent::Only(doomed))
    }
}
