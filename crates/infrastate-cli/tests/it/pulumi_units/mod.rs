//! Projects with Pulumi units, with the real program.
#![cfg(unix)]

mod adoption;
mod faults;
mod mixed;
mod programs;
mod stopping;

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};

use infrastate_test_support::data;

use crate::sandbox::Ran;
use crate::tofu_units::{Site, files, until};

const PASSWORD: &str = "plum-tractor-8841";

/// A site with the sample program in `app`, and a backend in `state`. Pulumi's commands are noted
/// with tofu's, and the ID of its last process is in `pid`.
fn site() -> Site {
    with_pulumi(Site::new("tofu"))
}

fn with_pulumi(site: Site) -> Site {
    let note = "echo \"pulumi $*\" >> @SITE/commands; echo $$ > @SITE/pid";
    script(&site, "pulumi", &format!("{note}\nexec pulumi \"$@\""));
    copy(&site, &data::path("pulumi/program"), "app");
    ["state", "tmp"].iter().for_each(|name| fs::create_dir(site.path(name)).unwrap());
    let [program, home, state, tmp] =
        ["pulumi", "pulumi-home", "state", "tmp"].map(|it| site.path(it).display().to_string());
    site.with_env("INFRASTATE_PULUMI", &program)
        .with_env("PULUMI_HOME", &home)
        .with_env("PULUMI_CREDENTIALS_PATH", &home)
        .with_env("PULUMI_BACKEND_URL", &format!("file://{state}"))
        .with_env("PULUMI_CONFIG_PASSPHRASE", "correct horse")
        .with_env("PULUMI_SKIP_UPDATE_CHECK", "true")
        .with_env("TMPDIR", &tmp)
        .with_env("GIVEN", PASSWORD)
}

fn script(site: &Site, name: &str, text: &str) {
    site.write(name, &format!("#!/bin/sh\n{text}\n"));
    fs::set_permissions(site.path(name), fs::Permissions::from_mode(0o755)).unwrap();
}

fn copy(site: &Site, from: &Path, to: &str) {
    for (path, text) in files(from) {
        site.write(Path::new(to).join(path.strip_prefix(from).unwrap()).to_str().unwrap(), &text);
    }
}

/// Runs Pulumi itself in `app`. It must succeed.
#[track_caller]
fn plain(site: &Site, line: &str) -> String {
    let mut command = Command::new("pulumi");
    command.args(line.split(' ')).arg("--non-interactive").current_dir(site.path("app"));
    let ran = Ran::of(command.envs(site.environment.clone()).env("PYTHONDONTWRITEBYTECODE", "1"));
    assert_eq!(ran.code, Some(0), "{line}:\n{}{}", ran.stderr, ran.stdout);
    ran.stdout
}

/// The verb of each of Pulumi's commands that the last run started.
fn verbs(site: &Site) -> String {
    let all = site.read("commands");
    let all = all.lines().filter_map(|line| line.strip_prefix("pulumi ")?.split(" --").next());
    all.collect::<Vec<_>>().join(", ")
}

/// How many of the sample's resources the stack has.
fn things(site: &Site, stack: &str) -> usize {
    let state = site.read(&format!("state/.pulumi/stacks/app/{stack}.json"));
    let state: serde_json::Value = serde_json::from_str(&state).unwrap();
    let all = state["checkpoint"]["latest"]["resources"].as_array().into_iter().flatten();
    all.filter(|resource| resource["type"] == "pulumi-python:dynamic:Resource").count()
}

/// Starts `line`, and returns when the sample's resource is being made. `hold.go` lets it go on.
fn halfway(site: &Site, line: &str) -> Child {
    let log = File::create(site.path("log")).unwrap();
    let mut up = site.command(line);
    let mut up = up.process_group(0).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
    until(|| {
        assert!(up.try_wait().unwrap().is_none(), "{}", site.read("log"));
        site.path("hold.holding").exists()
    });
    up
}

/// How many processes have the site's `PULUMI_HOME` in their environment.
fn processes(site: &Site) -> usize {
    let entry = format!("PULUMI_HOME={}\0", site.path("pulumi-home").display());
    let all = fs::read_dir("/proc").into_iter().flatten().flatten();
    let environments = all.filter_map(|process| fs::read(process.path().join("environ")).ok());
    environments.filter(|all| String::from_utf8_lossy(all).contains(&entry)).count()
}
