use clap::Args;
use infrastate::prelude::*;
use infrastate::storage::Capability;

use crate::failure::{Failure, Result};
use crate::globals::Globals;
use crate::output;
use crate::state_name::{Access, NamedState, StateName};

/// Break a state's lock
#[derive(Args)]
pub(crate) struct Unlock {
    #[command(flatten)]
    state: StateName,
    /// The lock to break. Without it, or --force, the holder is only shown
    lock_id: Option<String>,
    /// Break the lock, whoever holds it
    #[arg(long, conflicts_with = "lock_id")]
    force: bool,
}

impl Unlock {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let state = self.state.open(globals, Access::Change).await?;
        let NamedState { storage, key, .. } = &state;
        // A backend without locks cannot say that there is none, and `force_unlock` says why not.
        let is_blind = !storage.capabilities().has(Capability::Locks)
            && !matches!(storage.holder(key).await, Ok(Some(_)));
        let released = match self.lock_id {
            Some(lock_id) => storage.unlock(key, &lock_id).await?.then_some(lock_id),
            None if self.force || is_blind => {
                storage.force_unlock(key).await?.map(|each| each.to_string())
            }
            None => match storage.holder(key).await? {
                Some(holder) => {
                    let advice = "to break the lock, give its ID or --force";
                    return Err(Failure::new(format!("{state} is locked by {holder}; {advice}")));
                }
                None => None,
            },
        };
        output::note(match released {
            Some(lock) => format!("{state}: broke the lock {lock}"),
            None => format!("{state}: there was no such lock to break"),
        });
        Ok(())
    }
}
