use chrono::{DateTime, Utc};
use clap::Args;
use infrastate::storage::{PruneOptions, upkeep};

use crate::failure::Result;
use crate::globals::Globals;
use crate::output;
use crate::state_name::{Access, NamedState, Names};

/// Erase a state's old revisions, and the old records of units and instances that repeat them
#[derive(Args)]
pub(crate) struct Prune {
    #[command(flatten)]
    names: Names,
    /// Keep the newest N revisions. A removal counts as one
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    keep: u64,
    /// Also keep all that was written since TIME, such as 2026-01-31T00:00:00Z
    #[arg(long, value_name = "TIME")]
    keep_since: Option<DateTime<Utc>>,
}

impl Prune {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let state = self.names.open(globals, Access::Change).await?;
        let NamedState { storage, key, .. } = &state;
        let options = PruneOptions::new(self.keep);
        let options = self.keep_since.into_iter().fold(options, PruneOptions::with_keep_since);
        let pruned = upkeep::prune(storage, key.query(), options).await?;
        if pruned.is_empty() {
            return Err(state.missing());
        }
        let (state, records): (Vec<_>, Vec<_>) = pruned.iter().partition(|it| it.key == *key);
        let [revisions, records] =
            [state, records].map(|all| all.iter().map(|it| it.revisions).sum());
        let mut note = format!("pruned {} of {key}", output::counted(revisions, "revision"));
        if records > 0 {
            note +=
                &format!(", and {} of units or instances", output::counted(records, "old record"));
        }
        output::note(note);
        Ok(())
    }
}
