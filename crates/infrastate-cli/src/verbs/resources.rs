use clap::Args;
use infrastate::TofuState;
use infrastate::model::tofu::edit::{Selector, list};
use infrastate::model::{self, resource_names};
use infrastate::storage::Bytes;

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
    /// Only what these modules, resources and instances cover
    #[arg(value_name = "ADDRESS")]
    addresses: Vec<String>,
    /// Only the instances with this `id` attribute
    #[arg(long)]
    id: Option<String>,
    /// Take each address as a pattern, in which * matches any text
    #[arg(long)]
    glob: bool,
    #[command(flatten)]
    passphrase: Passphrase,
}

impl Resources {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let selectors = self.addresses.iter().map(|text| Selector::parse(text, self.glob));
        let selectors = selectors.collect::<model::Result<Vec<_>>>()?;
        let names = |bytes: &Bytes| {
            if selectors.is_empty() && self.id.is_none() {
                return resource_names(bytes);
            }
            let found =
                list(&TofuState::from_bytes(bytes.clone())?, &selectors, self.id.as_deref());
            Ok(found?.iter().map(ToString::to_string).collect())
        };
        let state = self.source.load(globals).await?;
        output::lines(self.passphrase.open(state, |it| names(&it.bytes).at(&it.place)).await?)
    }
}
