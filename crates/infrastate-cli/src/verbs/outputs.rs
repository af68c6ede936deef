use clap::Args;
use infrastate::model::tofu::Output;

use crate::failure::Result;
use crate::globals::Globals;
use crate::output;
use crate::passphrase::Passphrase;
use crate::source::{Loaded, Source};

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
                self.passphrase.open(state, Loaded::summary).await?.outputs().clone()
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

    fn line(&self, name: &str, output: &Output) -> String {
        if output.is_sensitive() && !self.show_sensitive {
            return format!("{name} = <sensitive>");
        }
        format!("{name} = {}", output.value().revealed())
    }
}
