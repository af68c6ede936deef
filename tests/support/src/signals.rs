//! Signals for the shell scripts that stand in for a client.

use std::process::Command;
use std::sync::Once;

use tokio::runtime::Builder;
use tokio::signal::unix::{SignalKind, signal};

/// Lets the scripts that this process starts trap SIGINT, also when the tests run as a background job.
///
/// Such a job ignores SIGINT, its children inherit that, and a shell cannot undo it. A handler is not
/// inherited, so one that does nothing takes the place of ignoring. Ctrl-C still ends a foreground run.
pub fn let_scripts_trap_interrupts() {
    static DONE: Once = Once::new();
    DONE.call_once(|| {
        let is_ignored =
            Command::new("sh").args(["-c", "kill -INT $$"]).status().unwrap().success();
        if is_ignored {
            // The handler outlives both the stream and the runtime.
            let runtime = Builder::new_current_thread().enable_io().build().unwrap();
            let entered = runtime.enter();
            drop((signal(SignalKind::interrupt()).unwrap(), entered));
            runtime.shutdown_background();
        }
    });
}
