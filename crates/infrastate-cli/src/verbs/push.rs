use std::path::PathBuf;

use clap::Args;
use infrastate::Key;
use infrastate::model::CheckedState;
use infrastate::prelude::*;
use infrastate::storage::Revision;

use crate::failure::{At, Result};
use crate::globals::{Globals, Names, Writer};
use crate::{files, output};

/// Store a state file as the newest revision
#[derive(Args)]
pub(crate) struct Push {
    #[command(flatten)]
    names: Names,
    /// A tofu or Kusion state file, or - for stdin
    file: PathBuf,
    /// Allow another lineage, a serial that does not rise, or a clear state over an encrypted one.
    /// A lock still refuses the write
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    writer: Writer,
}

impl Push {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let key = self.names.key(globals)?;
        let bytes = files::read(&self.file, globals.limits())?;
        let state = CheckedState::from_bytes(bytes).at(files::name(&self.file))?;
        // Only now, so that a wrong file leaves no new storage behind.
        let storage = globals.open().await?;
        let options = self.writer.options(&key).with_force(self.force);
        let revision = storage.push(&key, state, options).await?;
        report_stored(&key, &revision);
        Ok(())
    }
}

pub(super) fn report_stored(key: &Key, revision: &Revision) {
    let number = revision.number().map(|number| format!("revision {number}, "));
    let serial = revision.serial().unwrap_or_default();
    output::note(format!("{key} is at {}serial {serial}", number.unwrap_or_default()));
}
