//! The real Pulumi, on a backend and with a home of its own.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::{data, services};

/// What opens the samples in `tests/data/pulumi/states`, and the stacks of a [`Program`].
pub const PASSPHRASE: &str = "correct horse";

/// A copy of `tests/data/pulumi/program`, whose project is `app`.
#[derive(Debug)]
pub struct Program {
    directory: TempDir,
    backend: String,
}

impl Program {
    /// On a backend in a new directory.
    pub fn on_disk() -> Self {
        Self::new(|directory| format!("file://{}", directory.display()))
    }

    /// On a backend under a new prefix in MinIO.
    pub fn on_s3() -> Self {
        let (endpoint, prefix) = (services::s3_endpoint(), services::unique("pulumi"));
        let host = endpoint.trim_start_matches("http://");
        let query = "disableSSL=true&s3ForcePathStyle=true&region=us-east-1";
        Self::new(|_| format!("s3://{}/{prefix}?endpoint={host}&{query}", services::S3_BUCKET))
    }

    fn new(backend: impl FnOnce(&Path) -> String) -> Self {
        let directory = TempDir::new().unwrap();
        for name in ["Pulumi.yaml", "__main__.py"] {
            let content = data::read(&format!("pulumi/program/{name}"));
            std::fs::write(directory.path().join(name), content).unwrap();
        }
        Self { backend: backend(directory.path()), directory }
    }

    /// The program's directory, which on disk also holds the backend's `.pulumi`.
    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    /// Our URL for the backend: Pulumi's own, after `pulumi+`.
    pub fn url(&self) -> String {
        format!("pulumi+{}", self.backend)
    }

    /// The variables that give MinIO's keys.
    pub fn credentials() -> [(&'static str, &'static str); 3] {
        [
            ("AWS_ACCESS_KEY_ID", services::S3_ACCESS_KEY),
            ("AWS_SECRET_ACCESS_KEY", services::S3_SECRET_KEY),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ]
    }

    /// `pulumi` with `arguments`, and none of the user's settings.
    pub fn command(&self, arguments: &[impl AsRef<OsStr>]) -> Command {
        let (mut command, home) = (Command::new("pulumi"), self.path().join("home"));
        command.args(arguments).args(["--non-interactive", "--color", "never"]);
        command.current_dir(self.path()).stdin(Stdio::null()).env_clear();
        let inherited = ["PATH", "PULUMI_PYTHON_CMD"].into_iter();
        command.envs(inherited.filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.env("HOME", &home).env("PULUMI_HOME", &home).env("USER", "tester");
        command.envs(Self::credentials()).envs([
            ("PULUMI_BACKEND_URL", self.backend.as_str()),
            ("PULUMI_CONFIG_PASSPHRASE", PASSPHRASE),
            ("PULUMI_SKIP_UPDATE_CHECK", "true"),
            ("PYTHONDONTWRITEBYTECODE", "1"),
        ]);
        command
    }

    /// The stdout of a run that must succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> String {
        let output =
            self.command(arguments).output().expect("run this through scripts/services.sh");
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        assert!(output.status.success(), "pulumi {arguments:?}: {stdout}{stderr}");
        stdout
    }
}
