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
        let summary = self.passphrase.open(self.source.load(globals).await?, Loaded::summary)?;
        if self.json {
            return output::json_text(&summary.outputs().to_json());
        }
        if summary.outputs().is_empty() {
            output::note("the state has no outputs");
        }
        output::lines(summary.outputs().iter().map(|(name, each)| self.line(name, each)))
    }

    fn line(&self, name: &str, output: &Output) -> String {
        if output.is_sensitive() && !self.show_sensitive {
            return format!("{name} = <sensitive>");
        }
        format!("{name} = {}", output.value().revealed())
    }
}
