//! One process, from its start to its end.
//!
//! A client that is killed, or whose pipe closes, saves nothing. So it is stopped with one SIGINT, and
//! threads of its own read its pipes to the end, even if the runtime shuts down.

use std::future::pending;
use std::io::{self, BufRead, BufReader, PipeReader, Read};
use std::pin::pin;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use tokio::process::Child;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::scratch::Scratch;

/// A longer line is dropped. Only `outputs` events come near it.
const LONGEST_LINE: u64 = 16 << 20;
const LARGEST_DOCUMENT: u64 = 512 << 20;
/// How long a client has between the second SIGINT, on which it still saves most, and SIGKILL.
const LAST_CHANCE: Duration = Duration::from_secs(5);
/// How long a pipe is read after the exit, in case some descendant holds it open.
const LINGER: Duration = Duration::from_secs(2);

pub(super) enum Printed {
    Line(Vec<u8>),
    /// The whole standard output.
    Document(Vec<u8>),
}

pub(super) struct Process {
    child: Child,
    printed: mpsc::Receiver<Printed>,
    is_interrupted: bool,
}

impl Process {
    /// Starts `command` in a process group of its own, where a terminal's Ctrl-C does not reach it.
    pub(super) fn start(
        mut command: Command,
        prints_document: bool,
        scratch: &Arc<Scratch>,
    ) -> io::Result<Self> {
        let (sender, printed) = mpsc::channel(256);
        let drained = |is_document| {
            let (reader, writer) = io::pipe()?;
            let (sender, scratch) = (sender.clone(), scratch.clone());
            std::thread::Builder::new().name("tofu output".into()).spawn(move || {
                drain(reader, is_document, &sender);
                drop(scratch);
            })?;
            io::Result::Ok(writer)
        };
        command.stdin(Stdio::null()).stdout(drained(prints_document)?).stderr(drained(false)?);
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let child = tokio::process::Command::from(command).spawn()?;
        Ok(Self { child, printed, is_interrupted: false })
    }

    /// Waits for the exit. `stop` interrupts the process; `force`, which is awaited after that, ends it.
    pub(super) async fn wait(
        mut self,
        stop: impl Future<Output = ()>,
        force: impl Future<Output = ()>,
        mut take: impl FnMut(Printed),
    ) -> io::Result<ExitStatus> {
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
                status = self.child.wait() => break status?,
                Some(printed) = self.printed.recv() => take(printed),
                Some(signal) = due.recv() => self.send(signal),
                () = &mut escalation => {}
            }
        };
        let rest = async {
            while let Some(printed) = self.printed.recv().await {
                take(printed);
            }
        };
        timeout(LINGER, rest).await.ok();
        Ok(status)
    }

    /// Sending fails only if the process has just ended.
    #[cfg(unix)]
    fn send(&mut self, signal: Signal) {
        use rustix::process::{self, Pid, kill_process, kill_process_group};

        self.is_interrupted = true;
        let Some(pid) = self.child.id().and_then(|id| Pid::from_raw(id.cast_signed())) else {
            return;
        };
        let _ = match signal {
            // Its group is stopped if something in it has tried to prompt on the terminal.
            Signal::Interrupt => kill_process(pid, process::Signal::INT)
                .and(kill_process_group(pid, process::Signal::CONT)),
            Signal::Kill => kill_process_group(pid, process::Signal::KILL),
        };
    }

    /// Only the console can interrupt a process here, which Ctrl-C does.
    #[cfg(not(unix))]
    fn send(&mut self, signal: Signal) {
        self.is_interrupted = true;
        if let Signal::Kill = signal {
            let _ = self.child.start_kill();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if !self.is_interrupted {
            self.send(Signal::Interrupt);
        }
    }
}

enum Signal {
    Interrupt,
    Kill,
}

/// Reads to the end, whether or not anyone still listens.
fn drain(pipe: PipeReader, is_document: bool, sender: &mpsc::Sender<Printed>) {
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
