use clap::Args;
use infrastate::model::pulumi::Checkpoint;
use infrastate::model::tofu::{self, Output};
use infrastate::model::{self, ErrorKind, StateSummary};
use infrastate::storage::Bytes;

use crate::failure::Result;
use crate::globals::Globals;
use crate::output;
use crate::passphrase::Passphrase;
use crate::source::Source;

/// Print a state's outputs
#[derive(Args)]
pub(crate) struct Outputs {
    #[command(flatten)]
    source: Source,
    /// Print what `tofu output -json` does, which includes sensitive values
    #[arg(long)]
    json: bool,
    /// Print sensitive values too
    #[arg(long)]
    show_sensitive: bool,
    #[command(flatten)]
    passphrase: Passphrase,
}

impl Outputs {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let outputs = match self.source.stored_outputs(globals).await? {
            Some(outputs) => outputs,
            None => {
                let state = self.source.load(globals).await?;
                self.passphrase.reveal(state, |bytes| self.read(bytes)).await?
            }
        };
        if self.json {
            return output::json_text(&outputs.to_json());
        }
        if outputs.is_empty() {
            output::note("the state has no outputs");
        }
        output::lines(outputs.iter().map(|(name, each)| self.line(name, each)))
    }

    /// A secret that is not printed can stay sealed.
    fn read(&self, state: &Bytes) -> model::Result<tofu::Outputs> {
        let hides = !self.json && !self.show_sensitive;
        match StateSummary::from_bytes(state) {
            Err(error)
                if hides
                    && matches!(error.kind(), ErrorKind::Encrypted | ErrorKind::Unsupported) =>
            {
                let checkpoint = Checkpoint::from_bytes(state.clone()).map_err(|_| error)?;
                Ok(checkpoint.readable_outputs().clone())
            }
            summary => Ok(summary?.outputs().clone()),
        }
    }

    fn line(&self, name: &str, output: &Output) -> String {
        match output.value() {
            value if self.show_sensitive => format!("{name} = {}", value.revealed()),
            value if value.is_sensitive() => format!("{name} = <sensitive>"),
            value => format!("{name} = {value}"),
        }
    }
}
