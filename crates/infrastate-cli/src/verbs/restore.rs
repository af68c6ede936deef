use clap::Args;
use infrastate::prelude::*;
use infrastate::storage::{ErrorKind, RestoreOptions};

use crate::failure::{Failure, Result};
use crate::globals::Globals;
use crate::passphrase::Passphrase;
use crate::state_name::{Access, StateName};
use crate::writer::Writer;

/// Store an earlier revision as the newest, under a serial above all that the state has had
#[derive(Args)]
pub(crate) struct Restore {
    #[command(flatten)]
    state: StateName,
    /// The revision to bring back
    revision: u64,
    /// Keep the old serial. Delete every saved plan first: tofu may take one for current
    #[arg(long)]
    keep_serial: bool,
    #[command(flatten)]
    passphrase: Passphrase,
    #[command(flatten)]
    writer: Writer,
}

impl Restore {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let state = self.state.open(globals, Access::Change).await?;
        let options = RestoreOptions::new()
            .with_write_options(self.writer.options(&state))
            .with_keep_serial(self.keep_serial)
            .with_encryption(self.passphrase.encryption_of(&state)?);
        let restored = state.storage.restore_with(&state.key, self.revision, options).await;
        let revision = restored.map_err(|error| match error.kind() {
            ErrorKind::Encrypted => Failure::new(format!(
                "{error}; give that in $INFRASTATE_PASSPHRASE or with --passphrase-file, or else \
                 delete every saved plan of this state and restore with --keep-serial"
            )),
            _ => error.into(),
        })?;
        super::push::report_stored(&state, &revision);
        Ok(())
    }
}
