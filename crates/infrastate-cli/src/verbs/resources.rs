use clap::Args;
use infrastate::model::resource_names;

use crate::failure::{At, Result};
use crate::globals::Globals;
use crate::output;
use crate::passphrase::Passphrase;
use crate::source::Source;

/// Print a state's resource addresses, as `tofu state list` does
#[derive(Args)]
pub(crate) struct Resources {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    passphrase: Passphrase,
}

impl Resources {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let state = self.source.load(globals).await?;
        output::lines(
            self.passphrase.open(state, |it| resource_names(&it.bytes).at(&it.place)).await?,
        )
    }
}
