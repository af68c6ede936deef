use std::ffi::OsString;
use std::time::Duration;

use clap::Args;
use infrastate::run::events::{UnitEvent, Update};
use infrastate::run::{Cancellation, OperationOptions};

use crate::failure::{Failure, Result};
use crate::globals::Globals;
use crate::opening::{IfMissing, ProjectFile};
use crate::output;
use crate::signals::{self, Signals};

/// Run tofu, Terraform or Pulumi in one unit, with its variables and its state
#[derive(Args)]
pub(crate) struct Exec {
    #[command(flatten)]
    project: ProjectFile,
    /// The unit
    unit: String,
    /// Wait this long for another operation on the project to end
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    wait: u64,
    /// The client's arguments, such as `state list`
    #[arg(last = true, required = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
}

impl Exec {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let operations = self.project.open(globals, IfMissing::Create).await?;
        let cancellation = Cancellation::new();
        let options = OperationOptions::new()
            .with_lock_wait(Duration::from_secs(self.wait))
            .with_cancellation(cancellation.clone());
        let (mut events, mut signals) =
            (operations.events().subscribe_all::<UnitEvent>(), Signals::catch()?);
        let mut running = std::pin::pin!(operations.exec(&self.unit, &self.arguments, options));
        let code = loop {
            tokio::select! {
                code = &mut running => break code?,
                Some(Ok(event)) = events.recv() => if let Update::Message(text) = event.update {
                    text.lines().for_each(output::note);
                },
                stop = signals.next() => if !signals::has_reached_children(stop) {
                    cancellation.cancel();
                },
            }
        };
        match u8::try_from(code) {
            Ok(0) => Ok(()),
            code => Err(Failure::silent(code.unwrap_or(1))),
        }
    }
}
