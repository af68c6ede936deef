//! Asking the person at the terminal before anything is destroyed.

use std::io::{self, IsTerminal, Write};

use clap::Args;
use infrastate::run::{Action, OperationOptions, Proposal};
use tokio::sync::{mpsc, oneshot};

use crate::{output, report};

/// The argument of the verbs that can destroy.
#[derive(Args, Default)]
pub(crate) struct Consent {
    /// Delete and replace resources without asking
    #[arg(long, short = 'y')]
    yes: bool,
}

pub(crate) struct Question {
    proposal: Proposal,
    answer: oneshot::Sender<bool>,
}

impl Consent {
    /// Adds the approver, whose questions the receiver gets. With no terminal there is none.
    pub(crate) fn attach(
        &self,
        options: OperationOptions,
    ) -> (OperationOptions, mpsc::UnboundedReceiver<Question>) {
        let (sender, questions) = mpsc::unbounded_channel();
        let options = match io::stdin().is_terminal() {
            _ if self.yes => options.with_approver(async |_| true),
            false => options,
            true => options.with_approver(move |proposal| {
                let (answer, answered) = oneshot::channel();
                sender.send(Question { proposal, answer }).ok();
                async { answered.await.unwrap_or(false) }
            }),
        };
        (options, questions)
    }
}

impl Question {
    /// Prints it, and ends when it has been answered.
    pub(crate) async fn ask(self) {
        let units = self.proposal.units().join(", ");
        let question = if self.proposal.action() == Action::Destroy {
            output::note(format!("This destroys every resource of: {units}"));
            if !self.proposal.changes().is_empty() {
                output::note("This data goes with them:");
            }
            report::detailed(self.proposal.changes()).iter().for_each(output::note);
            "Destroy them?"
        } else {
            output::note(format!("The plan for {units} deletes or replaces resources:"));
            report::detailed(self.proposal.changes()).iter().for_each(output::note);
            "Apply it?"
        };
        let _ = write!(io::stderr(), "{question} [y/N] ");
        // A read cannot be cancelled, and the runtime would wait for one of its own threads.
        let (typed, line) = oneshot::channel();
        std::thread::spawn(move || typed.send(io::stdin().lines().next()));
        let line = line.await.ok().flatten().and_then(Result::ok).unwrap_or_default();
        self.answer.send(matches!(&*line.trim().to_lowercase(), "y" | "yes")).ok();
    }
}
