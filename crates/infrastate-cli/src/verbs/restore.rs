use clap::Args;
use infrastate::prelude::*;

use crate::failure::Result;
use crate::globals::{Globals, Names, Writer};

/// Store an earlier revision's bytes as the newest revision
#[derive(Args)]
pub(crate) struct Restore {
    #[command(flatten)]
    names: Names,
    /// The revision to bring back
    revision: u64,
    #[command(flatten)]
    writer: Writer,
}

impl Restore {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let key = self.names.key(globals)?;
        let storage = globals.open_existing().await?;
        let revision = storage.restore(&key, self.revision, self.writer.options(&key)).await?;
        super::push::report_stored(&key, &revision);
        Ok(())
    }
}
