use clap::Args;
use infrastate::storage::Capability;

use crate::failure::{Failure, Result};
use crate::globals::{Globals, Names, Writer};
use crate::output;
use crate::source::no_state;

/// Remove a state. Its history stays until it is pruned
#[derive(Args)]
pub(crate) struct Remove {
    #[command(flatten)]
    names: Names,
    /// Remove it even from a backend that keeps no history
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    writer: Writer,
}

impl Remove {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let key = self.names.key(globals)?;
        let storage = globals.open_existing().await?;
        let keeps_history = storage.capabilities().has(Capability::History);
        if !keeps_history && !self.force {
            return Err(Failure::new(format!(
                "{key}: this backend keeps no history, so a removal is final; pass --force"
            )));
        }
        storage.check_current(&key).await?;
        if !storage.remove(&key, self.writer.options(&key)).await? {
            return Err(no_state(&key));
        }
        let way_back = if keeps_history { "; `infrastate restore` brings it back" } else { "" };
        output::note(format!("removed {key}{way_back}"));
        Ok(())
    }
}
