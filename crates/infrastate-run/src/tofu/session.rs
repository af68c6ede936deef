//! Runs a job's commands. Each has its files only for as long as it runs.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::future::pending;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

use infrastate_storage::Version;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};
use tracing::Instrument;

use super::checkout::{Access, Checkout};
use super::home::RunDirectory;
use super::job::Job;
use super::message::{Message, MessageKind};
use super::step::{Step, Turn};
use super::{Invocation, blocking, unsaved};
use crate::program::Variables;
use crate::program::files::{cannot, create_private, read, remove, try_lock_with, write_private};
use crate::program::process::Output;
use crate::program::process::{Printed, Process};
use crate::{Change, Error, ErrorKind, Result};

/// How many errors, or else how many of the last other lines, explain a failure.
const MOST_CAUSES: usize = 20;
/// The last override in order of name wins.
pub(super) const OVERRIDE_FILE: &str = "zzzz_infrastate_override.tf.json";

pub(super) struct Session {
    pub(super) job: Job,
    pub(super) directory: Arc<RunDirectory>,
    /// Where the client runs.
    pub(super) module: PathBuf,
    /// What stands before a file's name in a message.
    pub(super) shown_module: PathBuf,
    /// The file that the commands on this module lock to take turns.
    pub(super) turns: PathBuf,
    pub(super) program: PathBuf,
    pub(super) provider_cache: PathBuf,
    pub(super) environment: Variables,
    pub(super) start: Instant,
}

/// What a command that succeeded leaves.
#[derive(Default)]
pub(super) struct Finished {
    pub(super) code: Option<i32>,
    /// The standard output of a [`Output::Document`], or the step's product.
    pub(super) document: Vec<u8>,
    /// Of the store's state, as the command got it.
    pub(super) state_version: Option<Version>,
    pub(super) state_checksum: Option<String>,
    /// The changes that it announced. `None` if it announced one that we have no name for.
    pub(super) planned: Option<Vec<Change>>,
    pub(super) planned_outputs: Vec<Change>,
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
    fn check_time(&self) -> Result<()> {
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
        let _turn = match step.turn {
            Turn::Free => None,
            Turn::Shared => Some(self.wait_for(&self.turns, File::try_lock_shared).await?),
            Turn::Alone => Some(self.wait_for(&self.turns, File::try_lock).await?),
        };
        let _cache = match &step.cache_lock {
            Some(path) => Some(self.wait_for(path, File::try_lock).await?),
            None => None,
        };
        let mut leftovers = vec![self.directory.work()];
        leftovers.extend(step.backend_override.as_ref().map(|_| self.module.join(OVERRIDE_FILE)));
        leftovers.extend((step.state == Some(Access::Read)).then(|| self.directory.state()));

        let generated = self.job.is_generated().then(|| self.module.clone());
        let after_a_kill: Vec<_> = leftovers.iter().cloned().chain(generated).collect();
        let mut process = Process::new(self.directory.clone(), &after_a_kill)?;
        let step = Arc::new(step);
        let finished = self.run_with_files(&step, &mut process, abandoned).await;

        let directory = self.directory.clone();
        let cleared = blocking(move || {
            directory.rescue_state()?;
            leftovers.iter().chain([&directory.state()]).try_for_each(|path| remove(path))
        });
        let cleared = cleared.await;
        process.close().await;
        finished.and_then(|finished| cleared.map(|()| finished))
    }

    async fn wait_for(
        &self,
        path: &std::path::Path,
        lock: fn(&File) -> Result<(), fs::TryLockError>,
    ) -> Result<File> {
        loop {
            let path = path.to_owned();
            if let Some(turn) = blocking(move || try_lock_with(&path, lock)).await? {
                return Ok(turn);
            }
            self.check_time()?;
            sleep(Duration::from_millis(10)).await;
        }
    }

    async fn run_with_files(
        self: &Arc<Self>,
        step: &Arc<Step>,
        process: &mut Process,
        abandoned: oneshot::Receiver<()>,
    ) -> Result<Finished> {
        let (session, files) = (self.clone(), step.clone());
        blocking(move || session.write_files(&files)).await?;
        let mut finished = Finished { planned: Some(Vec::new()), ..Finished::default() };
        let status = match &step.state {
            None => self.run_process(step, process, abandoned, &mut finished).await?,
            Some(access) => {
                let checkout =
                    Checkout::begin(&self.job, self.directory.state(), access, &step.name);
                let mut checkout = checkout.await?;
                finished.state_version.clone_from(&checkout.version);
                finished.state_checksum.clone_from(&checkout.checksum);
                let running = self.run_process(step, process, abandoned, &mut finished);
                let status = checkout.keep_saving(running).await;
                if let Err(cause) = checkout.finish().await {
                    return Err(self.unsaved(step, cause).await);
                }
                status?
            }
        };

        finished.code = status.code();
        if let Some(path) = step.product.clone() {
            finished.document = blocking(move || read(&path)).await?.unwrap_or_default();
        }
        // A Go program that panics exits with 2 as well, and has then written no plan.
        let is_plan = step.product.is_some() && !finished.document.is_empty();
        if status.success() || (is_plan && status.code() == Some(2)) {
            return Ok(finished);
        }
        match step.output {
            Output::Inherited if status.code().is_some() => Ok(finished),
            _ => Err(self.failure(step, status, &finished)),
        }
    }

    fn write_files(&self, step: &Step) -> Result<()> {
        create_private(&self.directory.work())?;
        for (path, contents) in &step.files {
            write_private(path, contents)?;
        }
        let path = self.module.join(OVERRIDE_FILE);
        match &step.backend_override {
            Some(text) => fs::write(&path, text).map_err(cannot("write", &path)),
            // It is our turn, so one that is there was left by a crash.
            None if step.turn != Turn::Free => remove(&path),
            None => Ok(()),
        }
    }

    async fn run_process(
        &self,
        step: &Step,
        process: &mut Process,
        abandoned: oneshot::Receiver<()>,
        finished: &mut Finished,
    ) -> Result<ExitStatus> {
        let job = &self.job;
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
        let take = |printed| self.take(printed, finished);
        let running = process.run(self.command(step), step.output, stop, force, take);
        running.await.map_err(cannot("run", &self.program))
    }

    fn command(&self, step: &Step) -> Command {
        let mut command = Command::new(&self.program);
        command.args(step.name.split(' ')).args(&step.arguments);
        command.current_dir(step.directory.as_ref().unwrap_or(&self.module));
        command.env_clear().envs(&self.environment.0).envs(step.environment.iter().cloned());
        if step.output != Output::Inherited {
            command.envs([("TF_IN_AUTOMATION", "1"), ("TF_INPUT", "0")]);
            command.env("GIT_TERMINAL_PROMPT", "0");
        }
        let Some(wrap) = &self.job.client.wrapper else { return command };
        let invocation = Invocation {
            module: &self.module,
            directory: self.directory.path(),
            provider_cache: &self.provider_cache,
        };
        wrap(command, &invocation)
    }

    fn take(&self, printed: Printed, finished: &mut Finished) {
        let line = match printed {
            Printed::Line(line) => line,
            Printed::Document(document) => return finished.document = document,
        };
        let Some(message) = Message::parse(&line, &self.shown_module, &self.job.secrets) else {
            return;
        };
        match &message.kind {
            MessageKind::Diagnostic(each)
                if each.is_error && finished.errors.len() < MOST_CAUSES =>
            {
                finished.errors.push(message.text.clone());
            }
            MessageKind::Planned(change) => {
                finished.planned.iter_mut().for_each(|all| all.push(change.clone()));
            }
            MessageKind::PlannedOutputs(changes) => finished.planned_outputs.clone_from(changes),
            MessageKind::PlannedOther => finished.planned = None,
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

    fn describe(&self, step: &Step) -> String {
        format!("{} {}", self.program.file_name().unwrap_or_default().display(), step.name)
    }

    async fn unsaved(&self, step: &Step, cause: Error) -> Error {
        let directory = self.directory.clone();
        let advice = match blocking(move || directory.rescue_state()).await {
            Ok(Some(path)) => unsaved::advice(&self.job, &path),
            Ok(None) => return cause,
            Err(error) => error.to_string(),
        };
        let command = self.describe(step);
        let retry = "The next run on this machine tries again.";
        let message = format!("{command} could not store its state: {cause}\n{retry} {advice}");
        Error::new(ErrorKind::Storage, message)
    }

    fn failure(&self, step: &Step, status: ExitStatus, finished: &Finished) -> Error {
        let command = self.describe(step);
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
        match self.check_time() {
            Err(stop) => stop,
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
