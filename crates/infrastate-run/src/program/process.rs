//! One process, from its start to its end.
//!
//! A client that is killed, or whose pipe closes, saves nothing. So it is stopped with one SIGINT, and
//! a thread of its own reads its pipe to the end, even if the runtime shuts down. Its standard error
//! goes to a file with no name, which cannot close.

use std::fs::File;
use std::future::pending;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Seek};
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use tokio::process::Child;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::watchdog::Watchdog;

/// A longer line is dropped. Only `outputs` events come near it.
const LONGEST_LINE: u64 = 16 << 20;
const LARGEST_DOCUMENT: u64 = 512 << 20;
/// How long a client has between the second SIGINT, on which it still saves most, and SIGKILL.
const LAST_CHANCE: Duration = Duration::from_secs(5);
/// How long a pipe is read after the exit, in case some descendant holds it open.
const LINGER: Duration = Duration::from_secs(2);

/// What becomes of a command's standard output.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Output {
    /// Each line is a message.
    Events,
    /// The whole of it is the result.
    Document,
    /// The command has our own standard streams, and its exit code is the result.
    Inherited,
}

/// A private directory, which is kept for as long as a process may use it.
pub(crate) trait Workplace: Send + Sync {
    fn path(&self) -> &Path;

    /// The file whose lock keeps the directory ours, for as long as any process has it open.
    fn lock_file(&self) -> Option<&File>;
}

pub(crate) enum Printed {
    Line(Vec<u8>),
    /// The whole standard output.
    Document(Vec<u8>),
}

/// Dropping it while the client runs interrupts the client.
pub(crate) struct Process {
    directory: Arc<dyn Workplace>,
    /// The standard input, if there is any.
    pub(crate) input: Option<PipeReader>,
    pipe: Option<(PipeReader, PipeWriter)>,
    watchdog: Option<Watchdog>,
}

impl Process {
    /// From now on, `leftovers` are removed if this process is killed.
    pub(crate) fn new(directory: Arc<dyn Workplace>, leftovers: &[PathBuf]) -> io::Result<Self> {
        let pipe = io::pipe()?;
        let watchdog = cfg!(unix).then(|| {
            Watchdog::start(&pipe.0, directory.lock_file(), leftovers)
                .inspect_err(|error| tracing::warn!("cannot start /bin/sh to watch: {error}"))
        });
        let watchdog = watchdog.and_then(Result::ok);
        Ok(Self { directory, input: None, pipe: Some(pipe), watchdog })
    }

    /// Waits for the exit. `stop` interrupts the process; `force`, which is awaited after that, ends it.
    pub(crate) async fn run(
        &mut self,
        mut command: Command,
        output: Output,
        stop: impl Future<Output = ()>,
        force: impl Future<Output = ()>,
        mut take: impl FnMut(Printed),
    ) -> io::Result<ExitStatus> {
        let (reader, writer) = self.pipe.take().ok_or(io::ErrorKind::AlreadyExists)?;
        let mut errors = tempfile::tempfile_in(self.directory.path())?;
        if output != Output::Inherited {
            command.stdin(self.input.take().map_or_else(Stdio::null, Stdio::from));
            command.stdout(writer.try_clone()?).stderr(errors.try_clone()?);
            // A terminal's Ctrl-C does not reach another process group.
            #[cfg(unix)]
            std::os::unix::process::CommandExt::process_group(&mut command, 0);
        }
        let mut printed = self.read(reader, output == Output::Document)?;
        let mut child = tokio::process::Command::from(command).spawn()?;
        drop(writer);
        self.watch(child.id());

        let (signals, mut due) = mpsc::unbounded_channel();
        let mut escalation = pin!(async {
            stop.await;
            signals.send(Signal::Interrupt).ok();
            // Two signals that are sent at once arrive as one.
            tokio::join!(force, sleep(Duration::from_millis(100)));
            signals.send(Signal::Interrupt).ok();
            sleep(LAST_CHANCE).await;
            signals.send(Signal::Kill).ok();
            pending().await
        });
        let status = loop {
            tokio::select! {
                status = child.wait() => break status?,
                Some(printed) = printed.recv() => take(printed),
                Some(signal) = due.recv() => {
                    self.watch(None);
                    send(&mut child, signal);
                }
                () = &mut escalation => {}
            }
        };
        self.watch(None);
        let rest = async {
            while let Some(printed) = printed.recv().await {
                take(printed);
            }
        };
        timeout(LINGER, rest).await.ok();
        self.read_errors(&mut errors, take).await?;
        Ok(status)
    }

    fn watch(&mut self, client: Option<u32>) {
        self.watchdog.iter_mut().for_each(|watchdog| watchdog.watch(client));
    }

    /// The thread keeps the run's directory until the client has closed `source`.
    fn read(
        &self,
        source: impl Read + Send + 'static,
        is_document: bool,
    ) -> io::Result<mpsc::Receiver<Printed>> {
        let (sender, printed) = mpsc::channel(256);
        let directory = self.directory.clone();
        std::thread::Builder::new().name("client output".into()).spawn(move || {
            drain(source, is_document, &sender);
            drop(directory);
        })?;
        Ok(printed)
    }

    async fn read_errors(&self, file: &mut File, mut take: impl FnMut(Printed)) -> io::Result<()> {
        let length = file.metadata()?.len();
        if length > 0 {
            file.rewind()?;
            let mut lines = self.read(file.try_clone()?.take(length), false)?;
            while let Some(line) = lines.recv().await {
                take(line);
            }
        }
        Ok(())
    }

    /// Call it once the leftovers are gone.
    pub(crate) async fn close(self) {
        if let Some(watchdog) = self.watchdog {
            watchdog.dismiss().await;
        }
    }
}

enum Signal {
    Interrupt,
    Kill,
}

/// Sending fails only if the process has just ended, or has no group of its own.
#[cfg(unix)]
fn send(child: &mut Child, signal: Signal) {
    use rustix::process::{self, Pid, kill_process, kill_process_group};

    let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) else { return };
    let _ = match signal {
        // Its group is stopped if something in it has tried to prompt on the terminal.
        Signal::Interrupt => kill_process(pid, process::Signal::INT)
            .and(kill_process_group(pid, process::Signal::CONT)),
        Signal::Kill => kill_process_group(pid, process::Signal::KILL)
            .or_else(|_| kill_process(pid, process::Signal::KILL)),
    };
}

/// Only the console can interrupt a process here, which Ctrl-C does.
#[cfg(not(unix))]
fn send(child: &mut Child, signal: Signal) {
    if let Signal::Kill = signal {
        let _ = child.start_kill();
    }
}

/// Reads to the end, whether or not anyone still listens.
fn drain(pipe: impl Read, is_document: bool, sender: &mpsc::Sender<Printed>) {
    let mut pipe = BufReader::new(pipe);
    let mut bytes = Vec::new();
    if is_document {
        if (&mut pipe).take(LARGEST_DOCUMENT).read_to_end(&mut bytes).is_ok() {
            sender.blocking_send(Printed::Document(bytes)).ok();
        }
        io::copy(&mut pipe, &mut io::sink()).ok();
        return;
    }
    while let Ok(length @ 1..) = (&mut pipe).take(LONGEST_LINE).read_until(b'\n', &mut bytes) {
        let line = std::mem::take(&mut bytes);
        if length as u64 == LONGEST_LINE && !line.ends_with(b"\n") {
            pipe.skip_until(b'\n').ok();
        } else {
            sender.blocking_send(Printed::Line(line)).ok();
        }
    }
}
