use std::path::PathBuf;

use clap::Args;
use infrastate::model::CheckedState;
use infrastate::storage::Revision;

use crate::failure::{At, Result};
use crate::globals::Globals;
use crate::passphrase::Passphrase;
use crate::state_name::{Access, NamedState, StateName};
use crate::writer::Writer;
use crate::{files, output};

/// Store a state file as the newest revision
#[derive(Args)]
pub(crate) struct Push {
    #[command(flatten)]
    state: StateName,
    /// A tofu or Kusion state file, or - for stdin
    file: PathBuf,
    /// Allow another lineage, or a serial that does not rise. A lock still refuses the write
    #[arg(long)]
    force: bool,
    /// Replace an encrypted state without its key: with the directory's key, or else in clear
    #[arg(long)]
    replace_encrypted: bool,
    #[command(flatten)]
    passphrase: Passphrase,
    #[command(flatten)]
    writer: Writer,
}

impl Push {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let bytes = files::read(&self.file, globals.limits())?;
        let checked = CheckedState::from_bytes(bytes).at(files::name(&self.file))?;
        // Only now, so that a wrong file leaves no new storage behind.
        let state = self.state.open(globals, Access::Create).await?;
        let options = self.writer.options(&state).with_force(self.force);
        let options = options.with_replace_encrypted(self.replace_encrypted);
        let encryption = self.passphrase.encryption_of(&state)?;
        let revision = encryption.push(&state.storage, &state.key, checked, options).await?;
        report_stored(&state, &revision);
        Ok(())
    }
}

pub(super) fn report_stored(state: &NamedState, revision: &Revision) {
    let number = revision.number().map(|number| format!("revision {number}, "));
    let serial = revision.serial().unwrap_or_default();
    output::note(format!("{state} is at {}serial {serial}", number.unwrap_or_default()));
}
