use clap::Args;
use infrastate::prelude::*;
use infrastate::storage::{ErrorKind, RestoreOptions};

use crate::failure::{Failure, Result};
use crate::globals::{Globals, Names, Writer};
use crate::passphrase::Passphrase;

/// Store an earlier revision as the newest, under a serial above all that the state has had
#[derive(Args)]
pub(crate) struct Restore {
    #[command(flatten)]
    names: Names,
    /// The revision to bring back
    revision: u64,
    /// Store the old bytes as they are. Delete every saved plan first: tofu may take one for current
    #[arg(long)]
    keep_serial: bool,
    #[command(flatten)]
    passphrase: Passphrase,
    #[command(flatten)]
    writer: Writer,
}

impl Restore {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let key = self.names.key(globals)?;
        let mut options = RestoreOptions::new()
            .with_write_options(self.writer.options(&key))
            .with_keep_serial(self.keep_serial);
        if let Some(passphrase) = self.passphrase.read()? {
            options = options.with_passphrase(passphrase.expose());
        }
        let storage = globals.open_existing().await?;
        let restored = storage.restore_with(&key, self.revision, options).await;
        let revision = restored.map_err(|error| match error.kind() {
            ErrorKind::Encrypted => Failure::new(format!(
                "{error}; give that in $INFRASTATE_PASSPHRASE or with --passphrase-file, or else \
                 delete every saved plan of this state and restore with --keep-serial"
            )),
            _ => error.into(),
        })?;
        super::push::report_stored(&key, &revision);
        Ok(())
    }
}
