use clap::Args;
use infrastate::storage::Capability;

use crate::failure::{Failure, Result};
use crate::globals::Globals;
use crate::output;
use crate::state_name::{Access, NamedState, StateName};
use crate::writer::Writer;

/// Remove a state. Its history stays until it is pruned
#[derive(Args)]
pub(crate) struct Remove {
    #[command(flatten)]
    state: StateName,
    /// Remove it even from a backend that keeps no history
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    writer: Writer,
}

impl Remove {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let state = self.state.open(globals, Access::Change).await?;
        let NamedState { storage, key, .. } = &state;
        let keeps_history = storage.capabilities().has(Capability::History);
        // A backend that removes nothing says so itself.
        if !keeps_history && !self.force && storage.capabilities().has(Capability::Write) {
            let risk = match storage.capabilities().has(Capability::NativeHistory) {
                true => {
                    "a removal can be final: the backends remote and cloud delete the workspace \
                     with all its versions, and a bucket keeps versions only if it is set to"
                }
                false => "this backend keeps no history, so a removal is final",
            };
            return Err(Failure::new(format!("{state}: {risk}; pass --force")));
        }
        storage.check_current(key).await?;
        if !storage.remove(key, self.writer.options(&state)).await? {
            return Err(state.missing());
        }
        let way_back = if keeps_history { "; `infrastate restore` brings it back" } else { "" };
        output::note(format!("removed {state}{way_back}"));
        Ok(())
    }
}
