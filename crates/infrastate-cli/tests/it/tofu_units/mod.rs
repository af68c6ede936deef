//! Projects of tofu units, with the real clients.
#![cfg(unix)]

mod adoption;
mod copies;
mod first_runs;
mod places;
mod review;
mod stopping;
mod values;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use infrastate::storage::{Key, Kind, StateStorageExt};
use infrastate_test_support::tofu::mirror_config;
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::sandbox::{Ran, Sandbox};

macro_rules! with_both {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            #[ignore = "needs tofu"]
            fn tofu() {
                super::$name("tofu");
            }

            #[test]
            #[ignore = "needs terraform"]
            fn terraform() {
                super::$name("terraform");
            }
        }
    )*};
}
use with_both;

/// A project whose client notes each of its commands in `commands`.
pub(crate) struct Site {
    pub(crate) sandbox: Sandbox,
    program: String,
    pub(crate) environment: Vec<(&'static str, String)>,
}

impl Site {
    pub(crate) fn new(program: &str) -> Self {
        let site = Self::without_providers(program);
        site.write("cli.tfrc", &mirror_config());
        let config = site.path("cli.tfrc");
        site.with_env("TF_CLI_CONFIG_FILE", config.to_str().unwrap())
    }

    /// For a test that never runs `program`, and so needs no tool installed.
    pub(crate) fn without_providers(program: &str) -> Self {
        let site =
            Self { sandbox: Sandbox::new(), program: program.into(), environment: Vec::new() };
        let script = format!(
            "#!/bin/sh\necho \"${{PWD##*/}} $*\" >> @SITE/commands\nexec {program} \"$@\"\n"
        );
        site.write("client", &script);
        fs::set_permissions(site.path("client"), fs::Permissions::from_mode(0o755)).unwrap();
        site
    }

    pub(crate) fn with_env(mut self, name: &'static str, value: &str) -> Self {
        self.environment.push((name, value.to_owned()));
        self
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.sandbox.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        self.sandbox.write(name, text.replace("@SITE", self.sandbox.path().to_str().unwrap()));
    }

    /// Writes the project `shop`, with a unit on each line of `units`.
    pub(crate) fn project(&self, units: &str) {
        self.write(
            "project.yaml",
            &format!("project: shop\nunits:\n  {}\n", units.replace('\n', "\n  ")),
        );
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// `line` is a verb and its arguments, without the project file.
    pub(crate) fn command(&self, line: &str) -> Command {
        self.command_on("project.yaml", line)
    }

    pub(crate) fn command_on(&self, file: &str, line: &str) -> Command {
        let mut words: Vec<_> = line.split(' ').collect();
        words.insert(1, file);
        self.write("commands", "");
        let mut command = self.sandbox.command(&words);
        command
            .env("INFRASTATE_TOFU", self.path("client"))
            .env("INFRASTATE_TOFU_DIR", self.path("work"));
        command.envs(self.environment.clone());
        command
    }

    pub(crate) fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }

    /// The stdout of a run that must succeed.
    #[track_caller]
    pub(crate) fn ok(&self, line: &str) -> String {
        let ran = self.run(line);
        assert_eq!(ran.code, Some(0), "{line}:\n{}{}", ran.stderr, ran.stdout);
        ran.stdout
    }

    /// All that a run printed, escaped as by `Debug`. It must exit 1 and say `cause`.
    #[track_caller]
    pub(crate) fn fails(&self, line: &str, cause: &str) -> String {
        let ran = self.run(line);
        let said = format!("{ran:?}");
        let has_cause = said.contains(cause) || ran.stdout.contains(cause);
        assert!(ran.code == Some(1) && has_cause, "{line}:\n{}{}", ran.stderr, ran.stdout);
        said
    }

    /// Runs `line` with a terminal as its input, on which `answer` is typed.
    fn on_a_terminal(&self, line: &str, answer: &str) -> Ran {
        let keyboard = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).unwrap();
        let terminal = File::open(ptsname(&keyboard, []).unwrap().to_str().unwrap()).unwrap();
        let mut keyboard = File::from(keyboard);
        writeln!(keyboard, "{answer}").unwrap();
        Ran::of(self.command(line).stdin(terminal))
    }

    /// The module and the verb of each command that the last run started.
    fn commands(&self) -> Vec<String> {
        let all = self.read("commands");
        let starts = all.lines().map(|line| line.split(' ').take(2).collect::<Vec<_>>().join(" "));
        starts.filter(|start| !start.ends_with(" version")).collect()
    }

    /// Runs the client itself in `module`. It must succeed.
    #[track_caller]
    fn plain(&self, module: &str, line: &str) {
        let mut command = Command::new(&self.program);
        command.args(line.split(' ')).current_dir(self.path(module)).envs(self.environment.clone());
        let ran = Ran::of(&mut command);
        assert_eq!(ran.code, Some(0), "{line} in {module}:\n{}{}", ran.stderr, ran.stdout);
    }

    /// Spares waiting for the lease of a killed operation to run out.
    fn end_lease(&self) {
        let query = infrastate::StateQuery::new("shop", "operation").unwrap();
        let key = Key::new(query, Kind::new("infrastate-operation").unwrap());
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let url = format!("sqlite://{}", self.path("infrastate.db").display());
            infrastate::open(&url).await.unwrap().force_unlock(&key).await.unwrap().unwrap();
        });
    }
}

/// The text of each file below `directory`.
pub(crate) fn files(directory: &Path) -> BTreeMap<PathBuf, String> {
    let mut all = BTreeMap::new();
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        if entry.path().is_dir() {
            all.extend(files(&entry.path()));
        } else {
            let bytes = fs::read(entry.path()).unwrap_or_default();
            all.insert(entry.path(), String::from_utf8_lossy(&bytes).into_owned());
        }
    }
    all
}

pub(crate) fn until(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(90), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}
