//! The commands that report events: `preview`, `up`, `refresh` and `destroy`.
//!
//! A program can print a secret that it has just made, and only the plan or the state tells that it
//! is one. So what it says is held back until the command has ended and those have been read.

use std::process::ExitStatus;

use infrastate_cty::Value;
use infrastate_model::pulumi::{Checkpoint, read_value};

use super::events::Log;
use super::plan::{Plan, opened};
use super::session::Call;
use super::stack::Stack;
use super::{config, masks};
use crate::program::blocking;
use crate::program::files::{read, remove, write_private};
use crate::program::process::{Output, Printed};
use crate::{Cancellation, Change, Error, ErrorKind, Outputs, Request, Result, Secrets};

/// How many of the last messages explain a failure.
const MOST_CAUSES: usize = 30;

/// What `pulumi preview` found.
pub(super) struct Preview {
    pub(super) changes: Vec<Change>,
    pub(super) outputs: Outputs,
    pub(super) plan: Plan,
}

impl Stack {
    async fn run(&mut self, name: &str, flags: Vec<String>, log: &mut Log) -> Result<ExitStatus> {
        let call = Call::new(name).with(["--json", "--config-file"]);
        let call = call.with([self.config_file().await?]).with([self.session.stack_flag()]);
        let take = |printed| {
            if let Printed::Line(line) = printed {
                log.take(&line);
            }
        };
        self.session.run(call.with(flags), Output::Events, take).await
    }

    pub(super) async fn preview(&mut self, request: &Request, log: &mut Log) -> Result<Preview> {
        let path = self.session.work("plan.json");
        let mut flags = vec![format!("--save-plan={}", path.display())];
        flags.extend(request.options().refreshes().then(|| "--refresh".into()));
        let status = self.run("preview", flags, log).await?;
        let plan = blocking(move || {
            let plan = read(&path)?.map(Value::from_json).transpose();
            remove(&path).and(plan.map_err(Error::from))
        });
        let plan = Plan(plan.await?.unwrap_or_else(Value::null));
        self.tell(request, log, None, &plan.0).await?;
        if !status.success() {
            return Err(self.failure(request, "preview", status, log));
        } else if plan.0.is_null() {
            return Err(Error::failed("pulumi preview saved no plan"));
        }
        let key = match plan.changes_secret_outputs() {
            true => config::written(&self.session).await?.1,
            false => None,
        };
        let outputs = plan.outputs(&self.outputs()?, key.as_ref())?;
        for (name, clear) in &outputs {
            if let Some(masked) = log.masked_outputs.as_ref().and_then(|all| all.get(name)) {
                masks::learn(clear, masked, request.reporter().secrets());
            }
        }
        Ok(Preview { changes: log.changes(), outputs, plan })
    }

    /// Runs `up`, held to `plan` if there is one.
    pub(super) async fn up(
        &mut self,
        request: &Request,
        plan: Option<Value>,
        log: &mut Log,
    ) -> Result<()> {
        let mut flags = Vec::from_iter(request.options().refreshes().then(|| "--refresh".into()));
        if let Some(plan) = plan {
            let path = self.session.work("allowed.json");
            flags.push(format!("--plan={}", path.display()));
            blocking(move || write_private(&path, plan.to_json()?.as_bytes()).map(drop)).await?;
        }
        self.change(request, "up", flags, log).await
    }

    /// Runs a command that writes the state, and reads the state that it leaves.
    pub(super) async fn change(
        &mut self,
        request: &Request,
        name: &str,
        mut flags: Vec<String>,
        log: &mut Log,
    ) -> Result<()> {
        flags.extend(["--yes".into(), "--skip-preview".into()]);
        let status = self.run(name, flags, log).await?;
        if status.success() && name != "up" && log.messages.is_empty() {
            return Ok(());
        }
        // A run that was asked to stop has made something all the same.
        let mut after = self.session.clone();
        after.cancellation = Cancellation::new();
        let exported = tokio::select! {
            biased;
            () = request.cancellation().forced() => Err(Error::cancelled()),
            exported = after.export() => exported,
        };
        let before = match exported {
            Ok(state) => std::mem::replace(&mut self.state, state),
            Err(error) if status.success() => return Err(error),
            Err(_) => {
                // Without the state, there is no telling what in the rest is secret.
                log.messages.retain(|message| message.is_error);
                None
            }
        };
        self.tell(request, log, before.as_ref(), &Value::null()).await?;
        if status.success() { Ok(()) } else { Err(self.failure(request, name, status, log)) }
    }

    /// Reports the messages of `log`, and leaves them there scrubbed.
    async fn tell(
        &self,
        request: &Request,
        log: &mut Log,
        before: Option<&Checkpoint>,
        plan: &Value,
    ) -> Result<()> {
        if log.messages.is_empty() {
            return Ok(());
        }
        // These are far more than the operation needs to look for in other units' messages.
        let secrets = Secrets::new();
        for resource in before.into_iter().chain(&self.state).flat_map(Checkpoint::resources) {
            secrets.add_value(&resource.inputs()?);
            secrets.add_value(&resource.outputs()?);
        }
        // If the passphrase is wrong, Pulumi has opened nothing either.
        if let Ok((config, key)) = config::written(&self.session).await {
            secrets.add_value(&opened(&config, key.as_ref()));
            secrets.add_value(&read_value(&opened(plan, key.as_ref()))?);
        }
        let is_retried = log.is_trial && (log.has_left_plan() || log.lacks_stack());
        let mut carry = String::new();
        for message in &mut log.messages {
            message.text = secrets.scrub_next(&mut carry, &message.text);
            match message.is_error {
                true if is_retried => {}
                true => request.reporter().error(&message.text),
                false => request.reporter().message(&message.text),
            }
        }
        Ok(())
    }

    fn failure(&self, request: &Request, name: &str, status: ExitStatus, log: &Log) -> Error {
        if let Err(stop) = request.cancellation().check() {
            return stop;
        }
        let last = log.messages.iter().skip(log.messages.len().saturating_sub(MOST_CAUSES));
        let mut causes: Vec<_> = last.map(|message| message.text.clone()).collect();
        if causes.is_empty() || status.code().is_none() {
            causes.insert(0, format!("it ended with {status}"));
        }
        let mut kind = ErrorKind::Failed;
        if causes.iter().any(|cause| cause.contains("the stack is currently locked")) {
            kind = ErrorKind::Locked;
            let unlock = format!("infrastate exec FILE {} -- cancel --yes", request.unit());
            causes.push(format!("If that run has ended, release its lock with `{unlock}`"));
        } else if name != "preview" && !self.pending().is_empty() {
            causes.push(format!("It did not finish:\n{}", self.pending().join("\n")));
        }
        Error::new(kind, causes.join("\n")).with_context(format_args!("pulumi {name}"))
    }
}
