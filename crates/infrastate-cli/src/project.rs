//! What the verbs that take a project file share.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::time::Duration;

use clap::Args;
use infrastate::cty::internal::printable;
use infrastate::run::events::{Events, UnitEvent};
use infrastate::run::{self, Cancellation, OperationOptions, Operations, Outcome, Report};
use serde_json::json;

use crate::failure::{Failure, Result};
use crate::globals::Globals;
use crate::opening::{IfMissing, ProjectFile};
use crate::output;
use crate::progress::Progress;
use crate::signals::{Signals, Stop};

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
    /// Runs what `start` starts, shows its progress, and prints its report.
    pub(crate) async fn run(
        self,
        globals: &Globals,
        missing: IfMissing,
        start: impl AsyncFnOnce(&Operations, OperationOptions) -> run::Result<Report>,
    ) -> Result {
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

        let report = watch(&operations, &cancellation, start(&operations, options)).await?;
        let printed = if self.json { print_json(&report) } else { print(&report) };
        if !report.removed().is_empty() {
            output::note("`up --destroy-removed` destroys the units that have left the project");
        }
        if report.is_success() { printed } else { Err(Failure::new(summary(&report))) }
    }
}

/// Shows events and passes on signals until `operation` ends.
async fn watch(
    operations: &Operations,
    cancellation: &Cancellation,
    operation: impl Future<Output = run::Result<Report>>,
) -> Result<Report> {
    let mut events = operations.events().subscribe_all::<UnitEvent>();
    let (mut signals, mut progress) = (Signals::catch()?, Progress::new());
    let (mut operation, mut interrupts) = (std::pin::pin!(operation), 0);
    let mut redraw = tokio::time::interval(Duration::from_millis(100));
    let report = loop {
        tokio::select! {
            report = &mut operation => break report,
            Some(event) = events.recv() => progress.show(event),
            _ = redraw.tick() => progress.redraw(),
            stop = signals.next() => {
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

fn print(report: &Report) -> Result {
    let mut lines = Vec::new();
    for (unit, outcome) in report.outcomes() {
        let text = format!("{}: {outcome}", printable(unit)).replace('\n', "\n  ");
        lines.extend(text.lines().map(str::to_owned));
        lines.extend(outcome.changes().into_iter().flatten().map(|change| format!("  {change}")));
    }
    let removed = report.removed().iter();
    lines.extend(
        removed.map(|unit| format!("{unit}: removed from the project, and still deployed")),
    );
    output::lines(lines)
}

fn print_json(report: &Report) -> Result {
    let units = report.outcomes().map(|(unit, outcome)| {
        let mut entry = json!({"unit": unit, "outcome": outcome.name()});
        match outcome {
            Outcome::Planned { reason, .. } | Outcome::Updated { reason, .. } => {
                entry["reason"] = reason.to_string().into();
            }
            Outcome::Deferred { unknown, .. } => entry["unknown"] = json!(unknown),
            Outcome::Blocked { by, .. } => entry["by"] = json!(by),
            Outcome::Failed(error) | Outcome::Abandoned(error) => {
                entry["error"] = error.to_string().into();
            }
            _ => {}
        }
        if let Some(changes) = outcome.changes() {
            let changes = changes.iter().map(
                |change| json!({"kind": change.kind().to_string(), "resource": change.resource()}),
            );
            entry["changes"] = changes.collect();
        }
        entry
    });
    let units: Vec<_> = units.collect();
    let id = report.operation_id();
    output::json(&json!({"operation": id, "units": units, "removed": report.removed()}))
}

/// Such as `1 failed, 2 blocked`.
fn summary(report: &Report) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    for (_, outcome) in report.outcomes().filter(|(_, outcome)| !outcome.is_success()) {
        *counts.entry(outcome.name()).or_default() += 1;
    }
    let counts: Vec<_> =
        counts.iter().rev().map(|(name, count)| format!("{count} {name}")).collect();
    let total = output::counted(report.outcomes().len() as u64, "unit");
    format!("of {total}, {}", counts.join(", "))
}
