//! Ending the plugins that a Pulumi which did not end well has left running.
//!
//! Each plugin has a process group of its own, so no signal to Pulumi's group reaches it. What they
//! all share is their environment.

use std::process::Command;

use crate::program::blocking;

const VARIABLE: &str = "INFRASTATE_PULUMI_RUN";

/// What tells the descendants of one command from every other process.
pub(super) struct Mark(String);

impl Mark {
    pub(super) fn new() -> Self {
        Self(uuid::Uuid::new_v4().to_string())
    }

    pub(super) fn put_on(&self, command: &mut Command) {
        command.env(VARIABLE, &self.0);
    }

    pub(super) async fn end_processes(self) {
        let entry = format!("{VARIABLE}={}", self.0);
        if let Err(error) = blocking(move || Ok(kill_all_with(&entry)?)).await {
            tracing::warn!("cannot look for Pulumi's plugins: {error}");
        }
    }
}

/// A process in a session of its own is spared: that is a service which the program has deployed.
#[cfg(target_os = "linux")]
fn kill_all_with(entry: &str) -> std::io::Result<()> {
    use std::fs;

    use rustix::process::{Pid, Signal, kill_process};

    let session = |process: &str| {
        let status = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
        Some(status.rsplit_once(") ")?.1.split(' ').nth(3)?.to_owned())
    };
    let own = session("self");
    let is_marked = |process: &str| {
        let environment = fs::read(format!("/proc/{process}/environ")).unwrap_or_default();
        environment.split(|byte| *byte == 0).any(|each| each == entry.as_bytes())
    };
    // One may start another before it is reached.
    for _ in 0..2 {
        for process in fs::read_dir("/proc")?.flatten().flat_map(|it| it.file_name().into_string())
        {
            let Some(id) = process.parse().ok().and_then(Pid::from_raw) else { continue };
            if session(&process) == own && is_marked(&process) {
                // It fails only if the process has just ended.
                kill_process(id, Signal::KILL).ok();
            }
        }
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn kill_all_with(_: &str) -> std::io::Result<()> {
    Ok(())
}
