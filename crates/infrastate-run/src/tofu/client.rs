//! Which program runs, and how.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::sync::Mutex;

use super::environment::Environment;
use super::version::Release;
use crate::program::Variables;
use crate::{Error, Result};

/// By a program's path and the time when it last changed.
type Releases = BTreeMap<(PathBuf, Option<SystemTime>), Release>;
type Wrapper = dyn Fn(Command, &Invocation<'_>) -> Command + Send + Sync;

/// How to run OpenTofu or Terraform.
///
/// ```
/// use infrastate_run::tofu::{Client, TofuRunner};
///
/// let client = Client::from_env().with_program("terraform").with_env("AWS_PROFILE", "sandbox");
/// let runner = TofuRunner::new(client);
/// ```
#[derive(Clone)]
pub struct Client {
    program: Option<PathBuf>,
    pub(super) directory: Option<PathBuf>,
    environment: Environment,
    releases: Arc<Mutex<Releases>>,
    pub(super) wrapper: Option<Arc<Wrapper>>,
    pub(super) stop_timeout: Option<Duration>,
}

/// What a [sandbox](Client::with_sandbox) must let a command reach.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Invocation<'a> {
    /// The root module, which is the command's working directory. The client writes there, and reads
    /// whatever the module names.
    pub module: &'a Path,
    /// The run's own directory, to read and write. A managed instance's module is below it.
    pub directory: &'a Path,
    /// The cache of providers, which `init` writes and the other commands read.
    pub provider_cache: &'a Path,
}

impl Client {
    /// Takes a copy of the process's environment, which modules see apart from `INFRASTATE_*`.
    ///
    /// The program is `$INFRASTATE_TOFU`, or else `tofu` or `terraform` from `PATH`. The directory is
    /// `$INFRASTATE_TOFU_DIR`, or else `infrastate/tofu` in `$XDG_STATE_HOME` or `~/.local/state`.
    pub fn from_env() -> Self {
        Self::new(std::env::vars_os())
    }

    /// As [`from_env`](Self::from_env), with `environment` in place of the process's.
    pub fn new(
        environment: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        let inherited: BTreeMap<OsString, OsString> =
            environment.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        let path = |name: &str| {
            inherited.get(OsStr::new(name)).filter(|value| !value.is_empty()).map(PathBuf::from)
        };
        let states = (path("XDG_STATE_HOME").or_else(|| path("LOCALAPPDATA")))
            .or_else(|| Some(path("HOME")?.join(".local/state")));
        Self {
            program: path("INFRASTATE_TOFU"),
            directory: path("INFRASTATE_TOFU_DIR")
                .or_else(|| Some(states?.join("infrastate/tofu"))),
            environment: Environment { inherited, ..Environment::default() },
            releases: Arc::default(),
            wrapper: None,
            stop_timeout: None,
        }
    }

    /// Sets the program: a path, or a name to look for on `PATH`.
    #[must_use]
    pub fn with_program(self, program: impl Into<PathBuf>) -> Self {
        Self { program: Some(program.into()), ..self }
    }

    /// Sets where working files, providers and unsaved states are kept.
    #[must_use]
    pub fn with_directory(self, directory: impl Into<PathBuf>) -> Self {
        Self { directory: Some(directory.into()), ..self }
    }

    /// Lets modules see only an allow-list of the environment, which has no credentials. A manager of
    /// instances always turns this on.
    ///
    /// `TF_CLI_ARGS*`, `TF_WORKSPACE`, `TF_DATA_DIR` and `TF_LOG*` are then never passed.
    #[must_use]
    pub fn with_allow_list(mut self, has_allow_list: bool) -> Self {
        self.environment.has_allow_list = has_allow_list;
        self
    }

    /// Adds a name to the [allow-list](Self::with_allow_list). A final `*` stands for any ending.
    ///
    /// With or without that list, an `INFRASTATE_*` variable is passed only by its whole name.
    #[must_use]
    pub fn with_passed_env(mut self, pattern: impl Into<String>) -> Self {
        self.environment.passed.push(pattern.into());
        self
    }

    /// Sets a variable for every command, unless the [allow-list](Self::with_allow_list) bars it.
    #[must_use]
    pub fn with_env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.environment.set.insert(name.into(), value.into());
        self
    }

    /// Has `wrap` turn each command into the one that is started, to put it in a sandbox.
    ///
    /// The command that it is given has its arguments, its working directory and its whole environment,
    /// and the one that it returns should clear its environment likewise. That one must `exec` the
    /// client or pass SIGINT on, once. Its standard streams and process group are set afterwards.
    #[must_use]
    pub fn with_sandbox(
        self,
        wrap: impl Fn(Command, &Invocation<'_>) -> Command + Send + Sync + 'static,
    ) -> Self {
        Self { wrapper: Some(Arc::new(wrap)), ..self }
    }

    /// [Forces](crate::Cancellation::force) a client that still runs this long after it was
    /// interrupted. By default it has all the time that it needs to save its state.
    #[must_use]
    pub fn with_stop_timeout(self, stop_timeout: Duration) -> Self {
        Self { stop_timeout: Some(stop_timeout), ..self }
    }

    pub(super) fn variables(&self) -> Variables {
        self.environment.variables()
    }

    /// Which client `program` is. Only the first of the units that ask has to `find_out`.
    pub(super) async fn release(
        &self,
        program: &Path,
        find_out: impl Future<Output = Result<Release>>,
    ) -> Result<Release> {
        let key = (program.to_owned(), program.metadata().and_then(|it| it.modified()).ok());
        let mut known = self.releases.lock().await;
        if let Some(release) = known.get(&key) {
            return Ok(release.clone());
        }
        let release = find_out.await?;
        known.insert(key, release.clone());
        Ok(release)
    }

    /// The program's absolute path.
    pub(super) fn find_program(&self) -> Result<PathBuf> {
        let variables = self.variables();
        let find = |name: &str| variables.find_program(Path::new(name));
        match &self.program {
            Some(program) => variables.find_program(program),
            None => (find("tofu").or_else(|_| find("terraform")))
                .map_err(|_| Error::failed("neither tofu nor terraform is on PATH")),
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Client")
            .field("program", &self.program)
            .field("directory", &self.directory)
            .field("has_allow_list", &self.environment.has_allow_list)
            .field("passed", &self.environment.passed)
            .finish_non_exhaustive()
    }
}
