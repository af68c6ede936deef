//! Our lock and the real Pulumi's.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use infrastate_test_support::pulumi::{PASSPHRASE, Program};
use serde_json::Value;

use crate::sandbox::{Ran, Sandbox};

const UP: [&str; 3] = ["up", "--yes", "--skip-preview"];

#[test]
#[ignore = "needs Pulumi"]
fn the_locks_exclude_each_other_in_a_directory() {
    exclude_each_other(&Program::on_disk());
}

#[test]
#[ignore = "needs Pulumi and MinIO"]
fn the_locks_exclude_each_other_on_s3() {
    let (program, sandbox) = (Program::on_s3(), Sandbox::new());
    let mut list = sandbox.command(&["--backend", &program.url(), "list"]);
    let unused = Ran::of(list.envs(Program::credentials()));
    assert!(unused.code == Some(1) && unused.stderr.contains("has no stacks under"), "{unused:#?}");
    exclude_each_other(&program);
}

fn exclude_each_other(program: &Program) {
    let (sandbox, url) = (Sandbox::new(), program.url());
    let ours = |args: &[&str]| -> Command {
        let mut command = sandbox.command(&[&["--backend", &url], args].concat());
        command.envs(Program::credentials()).env("PULUMI_CONFIG_PASSPHRASE", PASSPHRASE);
        command
    };
    let ok = |args: &[&str]| {
        let ran = Ran::of(&mut ours(args));
        assert_eq!(ran.code, Some(0), "{args:?}: {ran:#?}");
        ran.stdout
    };
    let json = |args: &[&str]| serde_json::from_str::<Value>(&ok(args)).unwrap();
    program.ok(&["stack", "init", "dev"]);
    program.ok(&["config", "set", "--secret", "password", "hunter2"]);
    assert_eq!(ok(&["outputs", "app", "dev"]), "");

    let mut holder = ours(&["lock", "app", "dev", "--", "sh", "-c", "echo held; exec cat"]);
    let mut holder = holder.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    assert_eq!(
        BufReader::new(holder.stdout.take().unwrap()).lines().next().unwrap().unwrap(),
        "held"
    );
    let refused = Ran::of(&mut program.command(&UP));
    assert!(holder.wait().unwrap().success());
    assert!(
        refused.code != Some(0) && refused.stderr.contains("created by alice@"),
        "{refused:#?}"
    );

    let mut up = start_holding(program, "small");
    let refused = Ran::of(&mut ours(&["lock", "app", "dev", "--", "echo", "ran"]));
    let listed = json(&["list", "--json"]);
    fs::write(program.path().join("small.go"), "").unwrap();
    assert!(up.wait().unwrap().success());
    assert!(refused.stdout.is_empty() && refused.stderr.contains("pulumi"), "{refused:#?}");
    assert_eq!((&listed[0]["stack"], &listed[0]["locked"]), (&"dev".into(), &true.into()));

    let mut outputs = json(&["outputs", "app", "dev", "--json"]);
    outputs.as_object_mut().unwrap().values_mut().for_each(|it| *it = it["value"].take());
    let printed = program.ok(&["stack", "output", "--json", "--show-secrets"]);
    assert_eq!(outputs, serde_json::from_str::<Value>(&printed).unwrap());
    assert_eq!(json(&["history", "app", "dev", "--json"]).as_array().unwrap().len(), 1);

    let mut killed = start_holding(program, "large");
    let plugins = descendants(&killed.id().to_string());
    killed.kill().unwrap();
    killed.wait().unwrap();
    // They are in groups of their own, and outlive it.
    Command::new("sh").args(["-c", r#"kill -KILL "$@""#, "sh"]).args(plugins).output().unwrap();
    let stale = Ran::of(&mut ours(&["unlock", "app", "dev"]));
    assert!(stale.stderr.contains("is locked by"), "{stale:#?}");
    ok(&["unlock", "app", "dev", "--force"]);
    // That run encrypted the secrets anew, and changed nothing.
    assert_eq!(ok(&["diff", "app", "dev"]), "");
    // An import writes the file in another way than an update does.
    program.ok(&["stack", "export", "--file", "export.json"]);
    program.ok(&["stack", "import", "--file", "export.json"]);
    assert_eq!(ok(&["get", "app", "dev", "size"]), "small\n");
    program.ok(&["stack", "rm", "--force", "--yes"]);
    assert_eq!(json(&["list", "--json"]), Value::Array(Vec::new()));
}

/// An `up` that is in the middle of creating its resource, until the file `SIZE.go` exists.
fn start_holding(program: &Program, size: &str) -> Child {
    let (hold, size) = (program.path().join(size), format!("size={size}"));
    let config = ["--config", &size, "--config", &format!("hold={}", hold.display())];
    let mut up =
        program.command(&[&UP[..], &config].concat()).stdout(Stdio::null()).spawn().unwrap();
    let deadline = Instant::now() + Duration::from_secs(120);
    while !hold.with_extension("holding").exists() {
        assert!(Instant::now() < deadline && up.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(50));
    }
    up
}

fn descendants(parent: &str) -> Vec<String> {
    let child = |process: fs::DirEntry| {
        let status = fs::read_to_string(process.path().join("status")).ok()?;
        let is_child = status.contains(&format!("\nPPid:\t{parent}\n"));
        process.file_name().into_string().ok().filter(|_| is_child)
    };
    let children = fs::read_dir("/proc").unwrap().flatten().filter_map(child);
    children.flat_map(|child| [descendants(&child), vec![child]].concat()).collect()
}
