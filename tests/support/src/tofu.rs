//! Runs the real `tofu` or `terraform` in a temporary directory, with a clean environment.
//!
//! ```no_run
//! use infrastate_test_support::tofu::{self, Client, Module};
//!
//! let module = Module::new(Client::Tofu)
//!     .with_backend(&tofu::http_backend("http://127.0.0.1:8080/states/shop/prod"))
//!     .with_file("main.tf", r#"output "answer" { value = 42 }"#);
//! module.init();
//! module.apply();
//!
//! let held = module.hold_lock();
//! // Whatever runs here meets the client's lock.
//! held.finish().assert_success();
//! ```

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::services;

/// How long a command may take before its test fails.
const PATIENCE: Duration = Duration::from_secs(120);

/// Declares the `local` provider under the address that the mirror has, which suits both clients.
pub const LOCAL_PROVIDER: &str = r#"terraform {
  required_providers {
    local = { source = "registry.terraform.io/hashicorp/local" }
  }
}
"#;

/// One of the two programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(clippy::exhaustive_enums)]
pub enum Client {
    /// OpenTofu.
    Tofu,
    /// Terraform.
    Terraform,
}

impl Client {
    /// OpenTofu, then Terraform.
    pub const BOTH: [Self; 2] = [Self::Tofu, Self::Terraform];

    /// The name of the program, which is looked up on `PATH`.
    pub fn program(self) -> &'static str {
        match self {
            Self::Tofu => "tofu",
            Self::Terraform => "terraform",
        }
    }
}

/// A `backend "s3"` block with lock files, for `key` in `bucket` on the MinIO at `endpoint`.
pub fn s3_backend(endpoint: &str, bucket: &str, key: &str) -> String {
    use crate::services::{S3_ACCESS_KEY, S3_SECRET_KEY};
    format!(
        r#"backend "s3" {{
            bucket = {bucket:?}
            key = {key:?}
            region = "us-east-1"
            endpoints = {{ s3 = {endpoint:?} }}
            access_key = {S3_ACCESS_KEY:?}
            secret_key = {S3_SECRET_KEY:?}
            use_path_style = true
            use_lockfile = true
            skip_metadata_api_check = true
            skip_credentials_validation = true
            skip_requesting_account_id = true
        }}"#
    )
}

/// A `backend "http"` block that locks at the state's own address.
///
/// Credentials go in the variables `TF_HTTP_USERNAME` and `TF_HTTP_PASSWORD`.
pub fn http_backend(address: &str) -> String {
    format!(
        "backend \"http\" {{\naddress = {address:?}\nlock_address = {address:?}\n\
         unlock_address = {address:?}\n}}"
    )
}

/// A CLI configuration under which providers come from the installed mirror and from nowhere else.
pub fn mirror_config() -> String {
    let plugins = services::tools().join("plugins");
    format!("provider_installation {{\nfilesystem_mirror {{ path = {plugins:?} }}\n}}\n")
}

/// A root module, and the client that runs in it.
#[derive(Debug)]
pub struct Module {
    client: Client,
    /// The client's home, with its configuration and the output of its commands.
    home: TempDir,
    directory: PathBuf,
    environment: Vec<(OsString, OsString)>,
}

impl Module {
    /// An empty module in a directory that is removed on drop.
    pub fn new(client: Client) -> Self {
        let home = TempDir::new().unwrap();
        let directory = home.path().join("module");
        fs::create_dir(&directory).unwrap();
        fs::write(home.path().join("cli.tfrc"), mirror_config()).unwrap();
        Self { client, home, directory, environment: Vec::new() }
    }

    /// Runs in `directory`, which is created if need be and outlives this value.
    pub fn with_directory(mut self, directory: impl Into<PathBuf>) -> Self {
        self.directory = directory.into();
        fs::create_dir_all(&self.directory).unwrap();
        self
    }

    /// Adds a file.
    pub fn with_file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        self.write(name, contents);
        self
    }

    /// Puts `block`, such as `backend "pg" { … }`, in the `terraform` block of `backend.tf`.
    pub fn with_backend(self, block: &str) -> Self {
        self.set_backend(block);
        self
    }

    /// Sets an environment variable for every command.
    pub fn with_env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.environment.push((name.into(), value.as_ref().into()));
        self
    }

    /// The client.
    pub fn client(&self) -> Client {
        self.client
    }

    /// The module's directory.
    pub fn path(&self) -> &Path {
        &self.directory
    }

    /// The client's `HOME`. Its CLI configuration is `cli.tfrc` there.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// Writes or replaces a file.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.directory.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// Replaces the backend block.
    pub fn set_backend(&self, block: &str) {
        self.write("backend.tf", format!("terraform {{\n{block}\n}}\n"));
    }

    /// The command that [`spawn`](Self::spawn) would start.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.client.program());
        command
            .args(arguments)
            .current_dir(&self.directory)
            .stdin(Stdio::null())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .env("HOME", self.home.path())
            .env("TF_CLI_CONFIG_FILE", self.home.path().join("cli.tfrc"))
            .env("TF_CLI_ARGS", "-no-color")
            .env("TF_IN_AUTOMATION", "1")
            .env("TF_INPUT", "0")
            .env("CHECKPOINT_DISABLE", "1")
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .envs(self.environment.iter().cloned());
        command
    }

    /// Starts a command.
    pub fn spawn(&self, arguments: &[&str]) -> Running {
        let label = format!("{} {}", self.client.program(), arguments.join(" "));
        // Files, because a pipe that nobody reads would stall the client.
        let logs = TempDir::new_in(self.home.path()).unwrap();
        let child = self
            .command(arguments)
            .stdout(File::create(logs.path().join("stdout")).unwrap())
            .stderr(File::create(logs.path().join("stderr")).unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start `{label}`: {error}"));
        Running { label, child, logs }
    }

    /// Runs a command to its end, whether it succeeds or not.
    pub fn run(&self, arguments: &[&str]) -> Outcome {
        self.spawn(arguments).wait()
    }

    /// Runs a command that must succeed, and returns its standard output.
    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> String {
        self.run(arguments).assert_success().stdout
    }

    /// Runs `init`, which must succeed.
    #[track_caller]
    pub fn init(&self) {
        self.ok(&["init"]);
    }

    /// Runs `apply`, which must succeed.
    #[track_caller]
    pub fn apply(&self) {
        self.ok(&["apply", "-auto-approve"]);
    }

    /// Starts an apply, and returns once it holds the lock and waits in a provisioner.
    ///
    /// The apply creates or replaces `terraform_data.hold`, so it writes a state when it goes on.
    pub fn hold_lock(&self) -> Held {
        let signals = TempDir::new_in(self.home.path()).unwrap();
        let folder = signals.path().display();
        // The loop ends with the file, so a provisioner that outlives a killed client ends too.
        let script = format!(
            "touch '{folder}/waiting'; while [ -e '{folder}/waiting' ]; do sleep 0.05; done"
        );
        self.write(
            "hold.tf",
            format!(
                "resource \"terraform_data\" \"hold\" {{\ntriggers_replace = \"{folder}\"\n\
                 provisioner \"local-exec\" {{ command = {script:?} }}\n}}\n"
            ),
        );
        let mut apply = self.spawn(&["apply", "-auto-approve"]);
        let waiting = signals.path().join("waiting");
        apply.wait_until("its provisioner", |_| waiting.exists());
        fs::remove_file(self.directory.join("hold.tf")).unwrap();
        Held { signals, apply }
    }
}

/// A command that has started. Dropping it kills the client.
#[derive(Debug)]
pub struct Running {
    label: String,
    child: Child,
    logs: TempDir,
}

impl Running {
    /// The process ID.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Whether the client has yet to exit.
    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits until the client has printed `text`.
    pub fn wait_for_output(&mut self, text: &str) {
        self.wait_until(text, |running| running.printed().contains(text));
    }

    /// Waits for the client to exit.
    pub fn wait(mut self) -> Outcome {
        self.wait_until("its end", |running| !running.is_running());
        Outcome {
            code: self.child.wait().unwrap().code(),
            stdout: self.log("stdout"),
            stderr: self.log("stderr"),
            label: self.label.clone(),
        }
    }

    fn wait_until(&mut self, goal: &str, mut reached: impl FnMut(&mut Self) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let may_get_there = self.is_running() && Instant::now() < deadline;
            if reached(self) {
                return;
            }
            assert!(may_get_there, "`{}` did not reach {goal}:\n{}", self.label, self.printed());
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    fn printed(&self) -> String {
        self.log("stdout") + &self.log("stderr")
    }

    fn log(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.logs.path().join(name)).unwrap()).into_owned()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Either fails only if the client is gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// An apply that holds its lock. Dropping it kills the client, which leaves the lock behind.
#[derive(Debug)]
pub struct Held {
    apply: Running,
    signals: TempDir,
}

impl Held {
    /// Lets the apply go on to write its state and unlock, and waits for it.
    pub fn finish(self) -> Outcome {
        self.signals.close().unwrap();
        self.apply.wait()
    }
}

/// How a command ended.
#[derive(Debug)]
pub struct Outcome {
    label: String,
    /// The exit code, or `None` if a signal ended the client.
    pub code: Option<i32>,
    /// The standard output.
    pub stdout: String,
    /// The standard error.
    pub stderr: String,
}

impl Outcome {
    /// Checks that the exit code is 0.
    #[track_caller]
    pub fn assert_success(self) -> Self {
        assert_eq!(self.code, Some(0), "`{}`:\n{}{}", self.label, self.stdout, self.stderr);
        self
    }

    /// Checks that the command failed and printed `text`, however the client wrapped its lines.
    #[track_caller]
    pub fn assert_failure(self, text: &str) -> Self {
        let printed = format!("{}{}", self.stdout, self.stderr);
        let unwrapped = printed.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(
            self.code != Some(0) && unwrapped.contains(text),
            "`{}` should fail with {text:?}, but ended with {:?}:\n{printed}",
            self.label,
            self.code
        );
        self
    }
}
