//! What the verbs that take a project file share.

use std::num::NonZeroUsize;
use std::time::Duration;

use clap::Args;
use futures_util::FutureExt;
use futures_util::future::{Fuse, FusedFuture};
use infrastate::run::events::{Events, UnitEvent};
use infrastate::run::{self, Cancellation, OperationOptions, Operations, Report};
use tokio::sync::mpsc;

use crate::consent::{Consent, Question};
use crate::failure::{Failure, Result};
use crate::globals::Globals;
use crate::opening::{IfMissing, ProjectFile};
use crate::progress::Progress;
use crate::signals::{Signals, Stop};
use crate::{output, report};

/// Room for a burst of events while the terminal is slow.
const EVENT_CAPACITY: usize = 1 << 15;

/// The arguments of every operation.
#[derive(Args)]
pub(crate) struct Operation {
    #[command(flatten)]
    project: ProjectFile,
    /// Work on just this unit. It can be repeated, or hold names between commas
    #[arg(long, value_name = "UNIT", value_delimiter = ',')]
    only: Vec<String>,
    /// How many units may run at once
    #[arg(long, short = 'j', value_name = "N", default_value = "8")]
    concurrency: NonZeroUsize,
    /// Wait this long for another operation on the project to end
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    wait: u64,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Operation {
    /// Runs what `start` starts, shows its progress, and prints its report. Fails if a unit did.
    pub(crate) async fn run(
        self,
        globals: &Globals,
        missing: IfMissing,
        consent: Consent,
        start: impl AsyncFnOnce(&Operations, OperationOptions) -> run::Result<Report>,
    ) -> Result<Report> {
        let operations = self.project.open(globals, missing).await?;
        let operations = operations.with_events(Events::new().with_capacity(EVENT_CAPACITY));
        let cancellation = Cancellation::new();
        let mut options = OperationOptions::new()
            .with_concurrency(self.concurrency.get())
            .with_lock_wait(Duration::from_secs(self.wait))
            .with_cancellation(cancellation.clone());
        if !self.only.is_empty() {
            options = options.with_only(&self.only);
        }

        let (options, questions) = consent.attach(options);
        let report =
            watch(&operations, &cancellation, questions, start(&operations, options)).await?;
        let printed = if self.json { report::print_json(&report) } else { report::print(&report) };
        if let Some(units) = report::units_that_are(&report, "refused") {
            output::note(format!("nothing was changed in {units}; to give consent, add --yes"));
        }
        if !report.removed().is_empty() {
            output::note("`up --destroy-removed` destroys the units that have left the project");
        }
        match report.is_success() {
            true => printed.map(|()| report),
            false => Err(Failure::new(report::summary(&report))),
        }
    }
}

/// Shows events, asks questions and passes on signals until `operation` ends.
async fn watch(
    operations: &Operations,
    cancellation: &Cancellation,
    mut questions: mpsc::UnboundedReceiver<Question>,
    operation: impl Future<Output = run::Result<Report>>,
) -> Result<Report> {
    let mut events = operations.events().subscribe_all::<UnitEvent>();
    let (mut signals, mut progress) = (Signals::catch()?, Progress::new());
    let (mut operation, mut interrupts) = (std::pin::pin!(operation), 0);
    let mut redraw = tokio::time::interval(Duration::from_millis(100));
    let mut asking = std::pin::pin!(Fuse::terminated());
    let report = loop {
        // Nothing else is printed while a question waits for its answer.
        let is_free = asking.is_terminated();
        tokio::select! {
            report = &mut operation => break report,
            Some(event) = events.recv(), if is_free => progress.show(event),
            _ = redraw.tick(), if is_free => progress.redraw(),
            Some(question) = questions.recv(), if is_free => {
                std::iter::from_fn(|| events.try_recv()).for_each(|event| progress.show(event));
                progress.erase();
                asking.set(question.ask().fuse());
            }
            () = &mut asking => {}
            stop = signals.next() => {
                asking.set(Fuse::terminated());
                interrupts += u8::from(stop == Stop::Interrupt);
                match interrupts {
                    0 | 1 => {
                        cancellation.cancel();
                        progress.say("stopping; waiting for the running units to save their state");
                    }
                    2 => {
                        cancellation.force();
                        progress.say("forcing a stop; resources that are being made may be lost");
                    }
                    _ => return Err(Failure::new("gave up waiting; locks may be left")),
                }
            }
        }
    };
    std::iter::from_fn(|| events.try_recv()).for_each(|event| progress.show(event));
    Ok(report?)
}
