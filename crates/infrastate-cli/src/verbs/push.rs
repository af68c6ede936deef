use std::path::PathBuf;

use clap::Args;
use infrastate::Key;
use infrastate::model::StateDocument;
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
    /// Allow another lineage, or a serial that does not rise. A lock still refuses the write
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    writer: Writer,
}

impl Push {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let key = self.names.key(globals)?;
        let bytes = files::read(&self.file, globals.limits())?;
        // Storage checks only that a state is whole. A file may also have been edited into one that
        // tofu refuses, with a repeated instance, say.
        StateDocument::from_bytes(bytes.clone()).at(files::name(&self.file))?;
        // Only now, so that a wrong file leaves no new storage behind.
        let storage = globals.open().await?;
        let options = self.writer.options(&key).with_force(self.force);
        let revision = storage.write(&key, bytes, options).await?;
        report_stored(&key, &revision);
        Ok(())
    }
}

pub(super) fn report_stored(key: &Key, revision: &Revision) {
    let number = revision.number().map(|number| format!("revision {number}, "));
    let serial = revision.serial().unwrap_or_default();
    output::note(format!("{key} is at {}serial {serial}", number.unwrap_or_default()));
}
