//! Reading Pulumi's checkpoints, from files and in place.

mod in_place;
#[cfg(target_os = "linux")]
mod real;
mod secrets;

use std::fs;

use infrastate_test_support::data;

use crate::sandbox::{Ran, Sandbox};

const BACKEND: &str = "pulumi+file://backend?no_tmp_dir=true";
const THING: &str = "urn:pulumi:dev::app::pulumi-python:dynamic:Resource::thing";

type Env<'a> = &'a [(&'a str, &'a str)];

fn sample(name: &str) -> Vec<u8> {
    data::read(&format!("pulumi/states/{name}"))
}

/// A sandbox with a backend that has these `files` under its `.pulumi`, each a copy of a sample.
fn backend(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    files.iter().for_each(|(path, name)| put(&sandbox, path, sample(name)));
    sandbox
}

fn put(sandbox: &Sandbox, path: &str, content: impl AsRef<[u8]>) {
    let path = sandbox.path().join("backend/.pulumi").join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

fn run_args(sandbox: &Sandbox, env: Env<'_>, args: &[&str]) -> Ran {
    let mut command = sandbox.command(args);
    command.env_remove("PULUMI_CONFIG_PASSPHRASE").env_remove("PULUMI_CONFIG_PASSPHRASE_FILE");
    Ran::of(command.envs(env.iter().copied()))
}

/// Runs `line`, split at spaces, on [`BACKEND`].
fn run(sandbox: &Sandbox, env: Env<'_>, line: &str) -> Ran {
    run_args(
        sandbox,
        env,
        &Vec::from_iter(["--backend", BACKEND].into_iter().chain(line.split(' '))),
    )
}

#[track_caller]
fn ok(sandbox: &Sandbox, env: Env<'_>, line: &str) -> String {
    let ran = run(sandbox, env, line);
    assert_eq!(ran.code, Some(0), "{line}: {ran:#?}");
    ran.stdout
}

#[track_caller]
fn refuses(sandbox: &Sandbox, env: Env<'_>, line: &str, why: &str) {
    let ran = run(sandbox, env, line);
    assert!(
        ran.code == Some(1) && ran.stdout.is_empty() && ran.stderr.contains(why),
        "{line}: {ran:#?}"
    );
}
