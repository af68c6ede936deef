use chrono::{DateTime, Utc};
use clap::Args;
use infrastate::storage::{HistoryOptions, PruneOptions};

use crate::failure::Result;
use crate::globals::{Globals, Names};
use crate::output;
use crate::source::no_state;

/// Delete a state's old revisions for good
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
        let key = self.names.key(globals)?;
        let storage = globals.open_existing().await?;
        if storage.history(&key, HistoryOptions::new().with_limit(1)).await?.is_empty() {
            return Err(no_state(&key));
        }
        let options = PruneOptions::new(self.keep);
        let options = self.keep_since.into_iter().fold(options, PruneOptions::with_keep_since);
        let pruned = storage.prune(&key, options).await?;
        output::note(format!("pruned {} of {key}", output::counted(pruned, "revision")));
        Ok(())
    }
}
