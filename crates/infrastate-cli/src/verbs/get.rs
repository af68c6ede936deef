use std::io::{self, IsTerminal};

use clap::Args;
use infrastate::model::{ErrorKind, StateContents, StateDocument};
use infrastate::storage::Bytes;

use crate::failure::{At, Failure, Result};
use crate::globals::Globals;
use crate::output;
use crate::passphrase::Passphrase;
use crate::source::{Loaded, Source};

/// Print one resource, attribute or output
#[derive(Args)]
pub(crate) struct Get {
    #[command(flatten)]
    source: Source,
    /// Such as aws_vpc.main, aws_vpc.main.tags.Team, output.vpc_id or a URN
    #[arg(value_name = "ADDRESS[.PATH]")]
    address: String,
    /// Print a string as JSON too, in place of bare
    #[arg(long)]
    json: bool,
    /// Print sensitive values too
    #[arg(long)]
    show_sensitive: bool,
    #[command(flatten)]
    passphrase: Passphrase,
}

impl Get {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let whole = |state: &Bytes| {
            StateContents::new(&StateDocument::from_bytes(state.clone())?)?.get_whole(&self.address)
        };
        let hidden = |state: &Loaded| match StateContents::new(&state.document()?)
            .and_then(|it| it.get(&self.address))
        {
            Err(error) if error.kind() == ErrorKind::Encrypted => Err(Failure::new(format!(
                "{} is sensitive; --show-sensitive prints it, if it has Pulumi's passphrase",
                self.address
            ))),
            found => found.at(&state.place),
        };
        let state = self.source.load(globals).await?;
        let mut value = match self.show_sensitive {
            true => self.passphrase.reveal(state, whole).await?,
            false => self.passphrase.open(state, hidden).await?,
        };
        if value.contains_sensitive() && !self.show_sensitive {
            // A script would take any stand-in for the value itself.
            if value.is_sensitive() {
                let address = &self.address;
                return Err(Failure::new(format!(
                    "{address} is sensitive; --show-sensitive prints it"
                )));
            }
            output::note("sensitive values are hidden; --show-sensitive prints them");
            value = value.redacted(&"(sensitive)".into());
        }
        match value.as_str().filter(|_| !self.json) {
            Some(text) if io::stdout().is_terminal() => output::lines(text.split('\n')),
            Some(text) => output::raw(format!("{text}\n")),
            None => output::json_text(&value.to_json_pretty()?),
        }
    }
}
