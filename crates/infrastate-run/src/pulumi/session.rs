//! Runs Pulumi's commands for one unit.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::Arc;

use infrastate_model::pulumi::Passphrase;
use infrastate_storage::encryption::pulumi_passphrase;
use tempfile::TempDir;
use tracing::Instrument;

use super::target::Target;
use super::{backend, orphans, project_file};
use crate::program::files::cannot;
use crate::program::process::{Output, Printed, Process, Workplace};
use crate::program::settings::program_path;
use crate::{Cancellation, Error, Request, Result};

#[derive(Clone)]
pub(super) struct Session {
    pub(super) target: Target,
    pub(super) passphrase: Option<String>,
    /// The keys of that passphrase, each derived once.
    pub(super) keys: Option<Passphrase>,
    pub(super) cancellation: Cancellation,
    program: PathBuf,
    /// It holds a project with no program, and the files that commands are given.
    work: Arc<TempDir>,
}

/// One command.
pub(super) struct Call {
    /// The subcommand, which may be several words.
    name: String,
    arguments: Vec<OsString>,
    input: Option<String>,
    is_outside: bool,
}

impl Call {
    pub(super) fn new(name: &str) -> Self {
        Self { name: name.to_owned(), arguments: Vec::new(), input: None, is_outside: false }
    }

    pub(super) fn with(mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    pub(super) fn with_input(self, input: String) -> Self {
        Self { input: Some(input), ..self }
    }

    /// Keeps it out of the program's directory, since it writes where it runs.
    pub(super) fn outside(self) -> Self {
        Self { is_outside: true, ..self }
    }
}

impl Workplace for TempDir {
    fn path(&self) -> &Path {
        self.as_ref()
    }

    fn lock_file(&self) -> Option<&File> {
        None
    }
}

impl Session {
    /// It blocks.
    pub(super) fn new(target: Target, program: &Path, request: &Request) -> Result<Self> {
        let named =
            target.settings.program.as_ref().map(|it| program_path(it, request.directory()));
        let program = target.variables.find_program(named.as_deref().unwrap_or(program))?;
        let passphrase =
            pulumi_passphrase(|name| target.variables.0.get(OsStr::new(name)).cloned())?;

        let secrets = request.reporter().secrets();
        target.variables.add_secrets(secrets);
        passphrase.iter().for_each(|it| secrets.add(it.expose()));
        for each in target.usual_backend.iter().chain([&target.backend]) {
            backend::split_credentials(&each.url).1.iter().for_each(|it| secrets.add(it));
        }

        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let work = builder.prefix("infrastate-pulumi-").tempdir();
        let work = work.map_err(cannot("create a directory in", &std::env::temp_dir()))?;
        project_file::write_stub(work.as_ref(), &target.project)?;
        Ok(Self {
            target,
            keys: passphrase.as_ref().map(|it| Passphrase::new(it.expose())),
            passphrase: passphrase.map(|it| it.expose().to_owned()),
            cancellation: request.cancellation().clone(),
            program,
            work: Arc::new(work),
        })
    }

    /// The path of a working file.
    pub(super) fn work(&self, name: &str) -> PathBuf {
        self.work.path().join(name)
    }

    pub(super) fn stack_flag(&self) -> String {
        format!("--stack={}", self.target.stack)
    }

    /// What the command prints. If it fails, the error has its last words.
    pub(super) async fn ask(&self, call: Call) -> Result<Vec<u8>> {
        let (name, mut document, mut said) = (call.name.clone(), Vec::new(), String::new());
        let take = |printed| match printed {
            Printed::Document(bytes) => document = bytes,
            Printed::Line(line) => said.push_str(&String::from_utf8_lossy(&line)),
        };
        let status = self.run(call, Output::Document, take).await?;
        if status.success() {
            return Ok(document);
        }
        self.cancellation.check()?;
        Err(match said.trim() {
            "" => Error::failed(format_args!("pulumi {name} ended with {status}")),
            said => Error::failed(said.strip_prefix("error: ").unwrap_or(said))
                .with_context(format_args!("pulumi {name}")),
        })
    }

    pub(super) async fn run(
        &self,
        mut call: Call,
        output: Output,
        take: impl FnMut(Printed),
    ) -> Result<ExitStatus> {
        self.cancellation.check()?;
        let mut process = Process::new(self.work.clone(), &[self.work.path().to_owned()])?;
        if let Some(input) = call.input.take() {
            let (reader, mut writer) = io::pipe()?;
            process.input = Some(reader);
            // If Pulumi does not read it, Pulumi has failed and says why.
            std::thread::Builder::new().spawn(move || writer.write_all(input.as_bytes()).ok())?;
        }
        let (mut command, mark) = (self.command(&call, output), orphans::Mark::new());
        mark.put_on(&mut command);
        let (stop, force) = (self.cancellation.cancelled(), self.cancellation.forced());
        let span = tracing::info_span!("pulumi", command = call.name);
        let status = process.run(command, output, stop, force, take).instrument(span).await;
        if !status.as_ref().is_ok_and(ExitStatus::success) {
            mark.end_processes().await;
        }
        process.close().await;
        status.map_err(cannot("run", &self.program))
    }

    fn command(&self, call: &Call, output: Output) -> Command {
        let Target { file, variables, backend, stack, .. } = &self.target;
        let own = file.as_ref().filter(|_| !call.is_outside).map(|file| &*file.directory);
        let mut command = Command::new(&self.program);
        command.args(call.name.split(' ')).args(&call.arguments);
        command.current_dir(own.unwrap_or(self.work.path())).env_clear().envs(&variables.0);
        command.envs([("PULUMI_BACKEND_URL", &backend.url), ("PULUMI_STACK", stack)]);
        command.envs([("PULUMI_SKIP_UPDATE_CHECK", "true"), ("PYTHONDONTWRITEBYTECODE", "1")]);
        if output != Output::Inherited {
            command.args(["--non-interactive", "--color=never"]);
            command.env("PULUMI_ENABLE_STREAMING_JSON_PREVIEW", "true");
            command.env("GIT_TERMINAL_PROMPT", "0");
        }
        command
    }
}
