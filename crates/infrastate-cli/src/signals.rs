//! Requests to stop.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stop {
    /// SIGINT, or Ctrl-C.
    Interrupt,
    /// SIGTERM or SIGHUP.
    Terminate,
}

/// Once this exists, the signals no longer end the process.
pub(crate) struct Signals {
    #[cfg(unix)]
    streams: [Signal; 2],
    #[cfg(unix)]
    hangup: Option<Signal>,
}

#[cfg(unix)]
impl Signals {
    pub(crate) fn catch() -> io::Result<Self> {
        let [interrupt, terminate] = [SignalKind::interrupt(), SignalKind::terminate()].map(signal);
        let hangup = (!ignores_hangup()).then(|| signal(SignalKind::hangup())).transpose()?;
        Ok(Self { streams: [interrupt?, terminate?], hangup })
    }

    pub(crate) async fn next(&mut self) -> Stop {
        let ([interrupt, terminate], hangup) = (&mut self.streams, &mut self.hangup);
        tokio::select! {
            _ = interrupt.recv() => Stop::Interrupt,
            _ = terminate.recv() => Stop::Terminate,
            Some(()) = async { hangup.as_mut()?.recv().await } => Stop::Terminate,
        }
    }
}

/// Whether we run under `nohup`, which catching SIGHUP would undo. Only Linux tells safe code.
#[cfg(unix)]
fn ignores_hangup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    ignored
        .and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok())
        .is_some_and(|mask| mask & 1 == 1)
}

#[cfg(not(unix))]
impl Signals {
    pub(crate) fn catch() -> io::Result<Self> {
        Ok(Self {})
    }

    pub(crate) async fn next(&mut self) -> Stop {
        match tokio::signal::ctrl_c().await {
            Ok(()) => Stop::Interrupt,
            Err(_) => std::future::pending().await,
        }
    }
}

/// Whether the terminal has sent `stop` to our children too. tofu abandons its work on a second SIGINT.
pub(crate) fn has_reached_children(stop: Stop) -> bool {
    #[cfg(unix)]
    let is_in_foreground = std::fs::File::open("/dev/tty").is_ok_and(|terminal| {
        rustix::termios::tcgetpgrp(terminal) == Ok(rustix::process::getpgrp())
    });
    #[cfg(not(unix))]
    let is_in_foreground = true;
    stop == Stop::Interrupt && is_in_foreground
}

/// Asks `child` to stop, unless the terminal already has.
#[cfg(unix)]
pub(crate) fn pass_on(stop: Stop, child: &mut tokio::process::Child) {
    use rustix::process::{Pid, Signal, kill_process};

    let signal = match stop {
        _ if has_reached_children(stop) => return,
        Stop::Interrupt => Signal::INT,
        Stop::Terminate => Signal::TERM,
    };
    if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id as i32)) {
        // It fails only if the child has just ended.
        let _ = kill_process(pid, signal);
    }
}

/// Asks `child` to stop. Ctrl-C reaches it from the console.
#[cfg(not(unix))]
pub(crate) fn pass_on(stop: Stop, child: &mut tokio::process::Child) {
    if stop == Stop::Terminate {
        let _ = child.start_kill();
    }
}
