//! Starting the command line and its peers.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// `$INFRASTATE_BINARY`, or else the command line that was built beside this program.
pub(crate) fn binary() -> PathBuf {
    match env::var_os("INFRASTATE_BINARY") {
        Some(path) => std::path::absolute(path).unwrap(),
        None => env::current_exe().unwrap().with_file_name("infrastate"),
    }
}

/// A file of the repository's `scripts`.
pub(crate) fn script(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts").join(name)
}

/// `program` with none of the user's settings, and no look for updates or credentials.
pub(crate) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::null()).env_clear().env("PATH", env::var_os("PATH").unwrap());
    command.envs([("CHECKPOINT_DISABLE", "1"), ("AWS_EC2_METADATA_DISABLED", "true")]);
    command
}

pub(crate) fn infrastate(backend: &str, arguments: &[&str]) -> Command {
    let mut command = command(binary());
    command.args(["--backend", backend]).args(arguments);
    command
}

/// What `command`, which must succeed, prints.
pub(crate) fn output(command: &mut Command) -> String {
    let program = command.get_program().display().to_string();
    let output = command.output().unwrap_or_else(|error| panic!("cannot start {program}: {error}"));
    assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub(crate) fn json(text: &str) -> serde_json::Value {
    serde_json::from_str(text).unwrap()
}
