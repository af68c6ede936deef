//! The binary in a directory of its own.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use infrastate_test_support::data;
use tempfile::TempDir;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_infrastate");

pub(crate) struct Sandbox {
    directory: TempDir,
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Sandbox {
    pub(crate) fn new() -> Self {
        Self { directory: TempDir::new().unwrap() }
    }

    pub(crate) fn path(&self) -> &Path {
        self.directory.path()
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        std::fs::write(&path, content).unwrap();
        path
    }

    /// The binary with `args`, and none of the user's own settings.
    pub(crate) fn command(&self, args: &[impl AsRef<OsStr>]) -> Command {
        let mut command = Command::new(BINARY);
        for (name, _) in std::env::vars_os() {
            if name.to_string_lossy().starts_with("INFRASTATE_") {
                command.env_remove(name);
            }
        }
        command.args(args).current_dir(self.path()).stdin(Stdio::null());
        command
            .env("INFRASTATE_OPERATOR", "alice")
            .env("XDG_STATE_HOME", self.path().join(".state"));
        command
    }

    pub(crate) fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    /// The stdout of a run that must succeed.
    #[track_caller]
    pub(crate) fn ok(&self, args: &[&str]) -> String {
        let ran = self.run(args);
        assert_eq!(ran.code, Some(0), "{args:?}: {ran:#?}");
        ran.stdout
    }

    /// The stderr of a run that must exit 1 and print no result.
    #[track_caller]
    pub(crate) fn refused(&self, args: &[&str]) -> String {
        let ran = self.run(args);
        assert_eq!((ran.code, ran.stdout.as_str()), (Some(1), ""), "{args:?}: {ran:#?}");
        ran.stderr.replace(self.path().canonicalize().unwrap().to_str().unwrap(), "DIR")
    }

    #[track_caller]
    pub(crate) fn json(&self, args: &[&str]) -> serde_json::Value {
        serde_json::from_str(&self.ok(args)).unwrap()
    }
}

impl Ran {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

/// The path of a state in `tests/data/states`.
pub(crate) fn sample(name: &str) -> String {
    data::path(&format!("states/{name}.tfstate")).to_str().unwrap().to_owned()
}

/// A state whose sensitive output and plain output both tell its serial.
pub(crate) fn state(serial: u64) -> String {
    format!(
        r#"{{"version": 4, "serial": {serial}, "lineage": "one", "outputs": {{
            "size": {{"value": {serial}, "type": "number"}},
            "token": {{"value": "secret-{serial}", "type": "string", "sensitive": true}}}}}}"#
    )
}

/// A sandbox with revisions 1 to `count` of `shop prod`, from the files `1.json` and so on.
pub(crate) fn with_revisions(count: u64) -> Sandbox {
    let sandbox = Sandbox::new();
    for serial in 1..=count {
        let name = format!("{serial}.json");
        sandbox.write(&name, state(serial));
        sandbox.ok(&["push", "shop", "prod", &name]);
    }
    sandbox
}
