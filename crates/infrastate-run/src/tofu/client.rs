//! Which program runs, where, and what it sees of the environment.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use crate::{Error, Result, Secrets};

/// What every client gets. None of it is a credential, unless a proxy's address holds one.
const ALLOWED: &str = "PATH HOME USER LOGNAME LANG LC_* TZ TMPDIR XDG_* SSL_CERT_FILE SSL_CERT_DIR \
    HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy AWS_EC2_METADATA_DISABLED \
    TF_CLI_CONFIG_FILE TF_PLUGIN_CACHE_DIR Path PATHEXT SystemRoot ComSpec APPDATA USERPROFILE TEMP TMP";

/// What would change the command or its state, or print secrets.
const RESERVED: &str = "TF_CLI_ARGS* TF_WORKSPACE TF_DATA_DIR TF_HTTP_* TF_LOG TF_LOG_* TF_INPUT \
    TF_IN_AUTOMATION TF_FORCE_LOCAL_BACKEND";

type Wrapper = dyn Fn(Command, &Invocation<'_>) -> Command + Send + Sync;

/// How to run OpenTofu or Terraform.
///
/// ```
/// use infrastate_run::tofu::{Client, TofuRunner};
///
/// let client = Client::from_env().with_program("terraform").with_passed_env("AWS_*");
/// let runner = TofuRunner::new(client);
/// ```
#[derive(Clone)]
pub struct Client {
    program: Option<PathBuf>,
    pub(super) directory: Option<PathBuf>,
    inherited: Arc<BTreeMap<OsString, OsString>>,
    passed: Vec<String>,
    set: BTreeMap<OsString, OsString>,
    pub(super) wrapper: Option<Arc<Wrapper>>,
    pub(super) stop_timeout: Option<Duration>,
}

/// What a [sandbox](Client::with_sandbox) must let a command reach.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Invocation<'a> {
    /// The run's own directory, to read and write. The command's working directory is below it.
    pub directory: &'a Path,
    /// The cache of providers, which `init` writes and the other commands read.
    pub provider_cache: &'a Path,
    /// The URL, on loopback, of the one state that the command may use.
    pub state_address: &'a str,
}

impl Client {
    /// Takes a copy of the process's environment, of which modules see only an allow-list.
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
            inherited: Arc::new(inherited),
            passed: Vec::new(),
            set: BTreeMap::new(),
            wrapper: None,
            stop_timeout: None,
        }
    }

    /// Sets the program: a path, or a name to look for on `PATH`.
    #[must_use]
    pub fn with_program(self, program: impl Into<PathBuf>) -> Self {
        Self { program: Some(program.into()), ..self }
    }

    /// Sets where runs take place, and where providers and unsaved states are kept.
    #[must_use]
    pub fn with_directory(self, directory: impl Into<PathBuf>) -> Self {
        Self { directory: Some(directory.into()), ..self }
    }

    /// Adds a name to the allow-list. A final `*` stands for any ending.
    ///
    /// `TF_CLI_ARGS*`, `TF_WORKSPACE`, `TF_DATA_DIR`, `TF_HTTP_*` and `TF_LOG*` are never passed, and
    /// `INFRASTATE_*` only by its whole name.
    #[must_use]
    pub fn with_passed_env(mut self, pattern: impl Into<String>) -> Self {
        self.passed.push(pattern.into());
        self
    }

    /// Sets a variable for every command, unless it is one that is [never passed](Self::with_passed_env).
    #[must_use]
    pub fn with_env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.set.insert(name.into(), value.into());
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

    /// The variables that a command gets from outside.
    pub(super) fn environment(&self) -> BTreeMap<OsString, OsString> {
        let is_passed = |name: &str| {
            let is_ours = name.starts_with("INFRASTATE_");
            let mut patterns = ALLOWED.split(' ').chain(self.passed.iter().map(String::as_str));
            patterns.any(|pattern| pattern == name || (!is_ours && matches(pattern, name)))
        };
        let passed = self.inherited.iter().filter(|(name, _)| is_passed(&name.to_string_lossy()));
        let all = passed.chain(&self.set).filter(|(name, _)| !is_reserved(&name.to_string_lossy()));
        all.map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// Hides the values of those variables whose names say that they are credentials.
    pub(super) fn add_secrets(&self, secrets: &Secrets) {
        let signs =
            ["SECRET", "TOKEN", "PASSWORD", "PASSPHRASE", "KEY", "CREDENTIALS", "ENCRYPTION"];
        for (name, value) in self.environment() {
            let name = name.to_string_lossy().to_uppercase();
            let is_path = name.ends_with("_FILE") || name.ends_with("_PATH");
            // A short value is a switch, such as `ARM_USE_KEY=1`.
            if value.len() > 5
                && !is_path
                && name.split('_').any(|word| signs.iter().any(|sign| word.ends_with(sign)))
            {
                secrets.add(&value.to_string_lossy());
            }
        }
    }

    /// The program's absolute path.
    pub(super) fn find_program(&self) -> Result<PathBuf> {
        let search = self.environment().remove(OsStr::new("PATH")).unwrap_or_default();
        let on_path = |name: &Path| {
            let mut name = name.as_os_str().to_owned();
            name.push(std::env::consts::EXE_SUFFIX);
            let mut all = std::env::split_paths(&search).map(|directory| directory.join(&name));
            all.find(|path| is_executable(path))
        };
        let found = match &self.program {
            Some(path) if path.components().nth(1).is_some() => path.clone(),
            Some(name) => on_path(name)
                .ok_or_else(|| Error::failed(format!("{} is not on PATH", name.display())))?,
            None => (on_path(Path::new("tofu")).or_else(|| on_path(Path::new("terraform"))))
                .ok_or_else(|| Error::failed("neither tofu nor terraform is on PATH"))?,
        };
        Ok(std::path::absolute(found)?)
    }
}

/// Whether the runner keeps the variable `name` to itself.
pub(super) fn is_reserved(name: &str) -> bool {
    RESERVED.split(' ').any(|pattern| matches(pattern, name))
}

fn matches(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| {
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::mode(&found) & 0o111 == 0 {
            return false;
        }
        found.is_file()
    })
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Client")
            .field("program", &self.program)
            .field("directory", &self.directory)
            .field("passed", &self.passed)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_passes_nothing_that_would_change_the_run() {
        let names =
            "PATH AWS_REGION TF_VAR_a TF_CLI_ARGS_plan TF_WORKSPACE TF_LOG INFRASTATE_TOKEN";
        let client = Client::new(names.split(' ').map(|name| (name, "value")));
        let passed = |client: &Client| client.environment().into_keys().collect::<Vec<_>>();
        assert_eq!(passed(&client), ["PATH"]);
        let client = client.with_passed_env("*").with_env("TF_HTTP_ADDRESS", "elsewhere");
        assert_eq!(passed(&client), ["AWS_REGION", "PATH", "TF_VAR_a"]);
    }

    #[test]
    fn passed_credentials_are_scrubbed() {
        let environment = [("AWS_SECRET_ACCESS_KEY", "abcd1234"), ("AWS_REGION", "eu-west-1")];
        let (client, secrets) = (Client::new(environment).with_passed_env("AWS_*"), Secrets::new());
        client.add_secrets(&secrets);
        assert_eq!(secrets.scrub("abcd1234 in eu-west-1"), "(sensitive) in eu-west-1");
        assert!(!format!("{client:?}").contains("abcd1234"));
    }
}
