//! Runs a job's commands, each against an endpoint of its own.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsString;
use std::fs::File;
use std::future::pending;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

use infrastate_http::Role;
use infrastate_http::internal::Endpoint;
use infrastate_storage::Version;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};
use tracing::Instrument;

use super::Invocation;
use super::job::Job;
use super::message::{Message, MessageKind};
use super::process::{Printed, Process};
use super::scratch::Scratch;
use super::watched::{Refusal, Watched};
use crate::{Error, ErrorKind, Result};

/// How many errors, or else how many of the last other lines, explain a failure.
const MOST_CAUSES: usize = 20;
/// The plan file's name in the scratch directory.
pub(super) const PLAN: &str = "plan";

pub(super) struct Session {
    pub(super) job: Job,
    pub(super) scratch: Arc<Scratch>,
    pub(super) program: PathBuf,
    pub(super) provider_cache: PathBuf,
    pub(super) environment: BTreeMap<OsString, OsString>,
    pub(super) start: Instant,
}

/// A subcommand with its arguments.
pub(super) struct Step {
    name: &'static str,
    arguments: Vec<OsString>,
    /// A file lock that lasts as long as the process.
    pub(super) turn: Option<File>,
}

impl Step {
    pub(super) fn new(name: &'static str) -> Self {
        Self { name, arguments: vec!["-json".into(), "-no-color".into()], turn: None }
    }

    pub(super) fn with(mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }
}

/// What a command that succeeded leaves.
#[derive(Default)]
pub(super) struct Finished {
    pub(super) has_changes: bool,
    /// What `show` or `output` printed.
    pub(super) document: Vec<u8>,
    /// The client's name and version.
    pub(super) client: String,
    pub(super) state_version: Option<Version>,
    /// Whether it got as far as resources.
    has_begun: bool,
    errors: Vec<String>,
    last_lines: VecDeque<String>,
}

impl Session {
    /// Dropping the future interrupts the client, and a task of its own sees it to its end.
    pub(super) async fn run(self: &Arc<Self>, step: Step) -> Result<Finished> {
        self.check_time()?;
        let (_waiting, abandoned) = oneshot::channel::<()>();
        let span = tracing::info_span!("tofu", command = step.name, key = %self.job.key);
        let task = tokio::spawn(self.clone().supervise(step, abandoned).instrument(span));
        let finished = task.await.unwrap_or_else(|cause| Err(Error::failed(cause)));
        finished.map_err(|error| error.scrubbed(&self.job.secrets))
    }

    /// Fails if the job is cancelled or out of time.
    pub(super) fn check_time(&self) -> Result<()> {
        self.job.cancellation.check()?;
        match self.job.time_limit {
            Some(limit) if self.start.elapsed() >= limit => Err(Error::new(
                ErrorKind::TimedOut,
                format_args!("stopped at the time limit of {limit:?}"),
            )),
            _ => Ok(()),
        }
    }

    async fn supervise(
        self: Arc<Self>,
        step: Step,
        abandoned: oneshot::Receiver<()>,
    ) -> Result<Finished> {
        let job = &self.job;
        let watched = Arc::new(Watched::new(job.storage.clone()));
        let endpoint =
            Endpoint::start(watched.clone(), job.key.clone(), Role::Write, &job.operator);
        let endpoint = endpoint.await.map_err(Error::failed)?;
        job.secrets.add(endpoint.token());

        let prints_document = matches!(step.name, "show" | "output");
        let process =
            Process::start(self.command(&step, &endpoint), prints_document, &self.scratch)
                .map_err(super::cannot("start", &self.program))?;
        let stop = async {
            tokio::select! {
                () = job.cancellation.cancelled() => {}
                () = after(job.time_limit.map(|limit| limit.saturating_sub(self.start.elapsed()))) => {}
                _ = abandoned => {}
            }
        };
        let force = async {
            tokio::select! {
                () = job.cancellation.forced() => {}
                () = after(job.client.stop_timeout) => {}
            }
        };
        let mut finished = Finished::default();
        let status = process.wait(stop, force, |printed| self.take(printed, &mut finished)).await;

        if let Err(error) = endpoint.stop().await {
            tracing::warn!("{error}");
        }
        let seen = watched.finish(&job.key).await;
        let status = status?;
        finished.state_version = seen.version;
        // A Go program that panics exits with 2 as well, and has then written no plan.
        finished.has_changes =
            step.name == "plan" && status.code() == Some(2) && self.scratch.path(PLAN).exists();
        if status.success() || finished.has_changes {
            return Ok(finished);
        }
        let scratch = self.scratch.clone();
        let unsaved = super::blocking(move || Ok(scratch.rescue_state())).await?;
        Err(self.failure(&step, status, &finished, seen.refusal, unsaved))
    }

    fn command(&self, step: &Step, endpoint: &Endpoint) -> Command {
        let mut command = Command::new(&self.program);
        command.arg(step.name).args(&step.arguments).current_dir(self.scratch.module());
        command.env_clear().envs(&self.environment).envs(endpoint.environment());
        let Some(wrap) = &self.job.client.wrapper else { return command };
        let invocation = Invocation {
            directory: self.scratch.directory(),
            provider_cache: &self.provider_cache,
            state_address: endpoint.address(),
        };
        wrap(command, &invocation)
    }

    fn take(&self, printed: Printed, finished: &mut Finished) {
        let line = match printed {
            Printed::Line(line) => line,
            Printed::Document(document) => return finished.document = document,
        };
        let Some(message) = Message::parse(&line, &self.job.module, &self.job.secrets) else {
            return;
        };
        match &message.kind {
            MessageKind::Version => finished.client.clone_from(&message.text),
            MessageKind::Diagnostic(each)
                if each.is_error && finished.errors.len() < MOST_CAUSES =>
            {
                finished.errors.push(message.text.clone());
            }
            MessageKind::Progress => finished.has_begun = true,
            MessageKind::Raw => {
                if finished.last_lines.len() == MOST_CAUSES {
                    finished.last_lines.pop_front();
                }
                finished.last_lines.push_back(message.text.clone());
            }
            _ => {}
        }
        (self.job.listener)(message);
    }

    fn failure(
        &self,
        step: &Step,
        status: ExitStatus,
        finished: &Finished,
        refusal: Option<Refusal>,
        unsaved: Option<PathBuf>,
    ) -> Error {
        let program = self.program.file_name().unwrap_or_default().display();
        let command = format!("{program} {}", step.name);
        if let Some(path) = unsaved {
            let cause = refusal.map_or_else(|| finished.errors.join("\n"), |it| it.message);
            let advice = super::unsaved::advice(&self.job.key, &path);
            let message = format!("{command} could not store its state: {cause}\n{advice}");
            return Error::new(ErrorKind::Storage, message);
        }
        let mut causes = finished.errors.clone();
        if causes.is_empty() {
            causes.extend(finished.last_lines.iter().cloned());
        }
        if step.name == "apply" && finished.has_begun && status.code() != Some(1) {
            let warning = "what it made since it last saved may be missing from the state";
            causes.insert(0, format!("{command} ended with {status}; {warning}"));
            let kind = self.check_time().map_or_else(|stop| stop.kind(), |()| ErrorKind::Failed);
            return Error::new(kind, causes.join("\n"));
        }
        match (self.check_time(), refusal) {
            (Err(stop), _) => stop,
            (_, Some(Refusal { holder: Some(holder), .. })) => {
                infrastate_storage::Error::locked(&self.job.key, holder).into()
            }
            (_, Some(refusal)) => {
                Error::new(ErrorKind::Storage, refusal.message).with_context(command)
            }
            _ if causes.is_empty() => Error::failed(format!("{command} ended with {status}")),
            _ => {
                let is_stale = causes.iter().any(|cause| cause.starts_with("Saved plan "));
                let kind = if is_stale { ErrorKind::StalePlan } else { ErrorKind::Failed };
                Error::new(kind, causes.join("\n")).with_context(command)
            }
        }
    }
}

async fn after(time: Option<Duration>) {
    match time {
        Some(time) => sleep(time).await,
        None => pending().await,
    }
}
