//! Looks after a client if this process is killed.
//!
//! A client whose pipe closes dies at its next message, and saves nothing. So a small shell holds the
//! pipe too. If our end of its input closes, it interrupts the client, reads the pipe until the client
//! has exited, and removes the files that hold secrets.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::path::PathBuf;
use std::process::Stdio;

use tokio::process::{Child, Command};

/// Each line of its input is the process to interrupt, which may be none, or `done`.
const SCRIPT: &str = r#"
trap '' HUP INT PIPE TERM
client=
while read -r line; do
  [ "$line" = done ] && exit
  client=$line
done
[ -z "$client" ] || kill -INT "$client" 2>/dev/null
cat <&1 >/dev/null 2>&1
rm -rf -- "$@" >/dev/null 2>&1
"#;

/// Dropping it has the same effect as a kill of this process.
pub(super) struct Watchdog {
    shell: Child,
    input: PipeWriter,
}

impl Watchdog {
    /// It keeps `claim` open, so the next run leaves the directory alone until the client has saved.
    pub(super) fn start(
        client_output: &PipeReader,
        claim: Option<&File>,
        leftovers: &[PathBuf],
    ) -> io::Result<Self> {
        let (lines, input) = io::pipe()?;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT, "infrastate-watchdog"]).args(leftovers).current_dir("/");
        shell.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        shell.stdin(lines).stdout(client_output.try_clone()?);
        shell.stderr(claim.map(File::try_clone).transpose()?.map_or_else(Stdio::null, Stdio::from));
        #[cfg(unix)]
        shell.process_group(0);
        Ok(Self { shell: shell.spawn()?, input })
    }

    /// Names the client, or says with `None` that it needs no interrupt. A second would end it.
    pub(super) fn watch(&mut self, client: Option<u32>) {
        self.say(&client.map(|id| id.to_string()).unwrap_or_default());
    }

    pub(super) async fn dismiss(mut self) {
        self.say("done");
        self.shell.wait().await.ok();
    }

    /// It fails only if the shell was killed, and the run does not depend on it.
    fn say(&mut self, line: &str) {
        self.input.write_all(format!("{line}\n").as_bytes()).ok();
    }
}
