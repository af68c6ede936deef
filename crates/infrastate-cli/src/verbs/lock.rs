use std::ffi::OsString;
use std::process::ExitStatus;
use std::time::Duration;

use clap::Args;
use infrastate::prelude::*;
use infrastate::storage::{GuardOptions, LockGuard};
use tokio::process::Command;

use crate::failure::{At, Failure, Result};
use crate::globals::Globals;
use crate::signals::{self, Signals, Stop};
use crate::state_name::{Access, NamedState, StateName};
use crate::{identity, output, writer};

/// Hold a state's lock while a command runs, and exit as the command does
#[derive(Args)]
pub(crate) struct Lock {
    #[command(flatten)]
    state: StateName,
    /// Wait this long for a busy lock
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    wait: u64,
    /// Take a lease, which ends this long after a crash. The command is stopped if it is lost
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..))]
    lease: Option<u64>,
    /// Why the lock is taken, for whoever is refused
    #[arg(long, value_name = "TEXT", default_value = "")]
    info: String,
    /// The command. It gets the lock's ID in $INFRASTATE_LOCK_ID
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Lock {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let state = self.state.open(globals, Access::Create).await?;
        let NamedState { storage, key, .. } = &state;
        let lock = infrastate::Lock::new("infrastate lock")
            .with_who(identity::operator())
            .with_info(&self.info);
        let options = GuardOptions::new().with_wait(Duration::from_secs(self.wait));
        let options =
            self.lease.map(Duration::from_secs).into_iter().fold(options, GuardOptions::with_lease);

        let mut signals = Signals::catch()?;
        let guard = tokio::select! {
            guard = storage.acquire(key, lock.clone(), options) => guard?,
            _ = signals.next() => {
                // The lock may have been taken just now, and the process will not wait for a guard.
                let _ = storage.unlock(key, lock.id()).await;
                return Err(Failure::new(format!("{state}: stopped while waiting for the lock")));
            }
        };
        let status = self.supervise(&state, &guard, signals).await;
        guard.release().await?;
        match exit_code(status?) {
            0 => Ok(()),
            code => Err(Failure::silent(code)),
        }
    }

    /// Whatever happens, the lock is kept until the command has ended.
    async fn supervise(
        &self,
        state: &NamedState,
        guard: &LockGuard,
        mut signals: Signals,
    ) -> Result<ExitStatus> {
        let program = &self.command[0];
        let mut child = Command::new(program)
            .args(&self.command[1..])
            .envs(writer::holder_variables(state, guard.id()))
            .spawn()
            .at(format!("cannot run {}", program.display()))?;
        let mut is_held = true;
        loop {
            tokio::select! {
                status = child.wait() => return Ok(status?),
                stop = signals.next() => signals::pass_on(stop, &mut child),
                loss = guard.lost(), if is_held => {
                    is_held = false;
                    output::error(format!("{loss}; stopping the command"));
                    signals::pass_on(Stop::Terminate, &mut child);
                }
            }
        }
    }
}

/// What a shell would report.
fn exit_code(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal as u8;
    }
    status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(1)
}
