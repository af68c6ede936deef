//! `lock` and `unlock`.
#![cfg(unix)]

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::sandbox::{BINARY, Sandbox, state, with_revisions};

/// Holds the lock until its stdin is closed. Returns once it does, with the lock's ID.
fn hold(sandbox: &Sandbox, options: &[&str]) -> (Child, String) {
    let script = ["--", "sh", "-c", "echo $INFRASTATE_LOCK_ID; exec cat"];
    let mut command = sandbox.command(&[&["lock", "shop", "prod"], options, &script].concat());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    let mut lock_id = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut lock_id).unwrap();
    (child, lock_id.trim().to_owned())
}

/// `Child::wait` would close stdin, and so end the command by itself.
fn wait_with_stdin_open(mut child: Child) -> Option<i32> {
    let _stdin = child.stdin.take();
    child.wait().unwrap().code()
}

#[test]
fn a_held_lock_refuses_everyone_else_and_names_its_holder() {
    let sandbox = with_revisions(1);
    sandbox.write("2.json", state(2));
    let (mut holder, lock_id) = hold(&sandbox, &[]);
    for args in [
        &["push", "shop", "prod", "2.json", "--force"][..],
        &["remove", "shop", "prod"],
        &["restore", "shop", "prod", "1"],
        &["lock", "shop", "prod", "--", "echo", "ran"],
        &["unlock", "shop", "prod"],
        &["unlock", "shop", "prod", "another-id"],
    ] {
        let error = sandbox.refused(args);
        assert!(error.contains(&lock_id) && error.contains("alice"), "{error}");
    }
    assert_eq!(sandbox.json(&["list", "--json"])[0]["lock"]["ID"], lock_id);
    assert!(holder.wait().unwrap().success());
    sandbox.ok(&["push", "shop", "prod", "2.json"]);
}

#[test]
fn the_command_writes_under_the_lock_and_gives_its_exit_code() {
    let sandbox = with_revisions(2);
    sandbox.write("3.json", state(3));
    let under_lock = |args: &[&str]| sandbox.run(&[&["lock", "shop", "prod", "--"], args].concat());
    assert_eq!(under_lock(&[BINARY, "push", "shop", "prod", "1.json"]).code, Some(1));
    assert_eq!(under_lock(&[BINARY, "push", "shop", "prod", "3.json"]).code, Some(0));
    assert_eq!(under_lock(&[BINARY, "push", "shop", "other", "1.json"]).code, Some(0));
    assert_eq!(under_lock(&["sh", "-c", "exit 7"]).code, Some(7));
    assert!(under_lock(&["no-such-program"]).stderr.contains("cannot run no-such-program"));
    assert_eq!(under_lock(&[BINARY, "pull", "shop", "prod"]).stdout, state(3));
}

#[test]
fn a_broken_lock_writes_nothing_and_fails_its_command() {
    let sandbox = with_revisions(1);
    sandbox.write("2.json", state(2));
    let (mut holder, lock_id) = hold(&sandbox, &[]);
    sandbox.ok(&["unlock", "shop", "prod", "--force"]);
    let error = sandbox.refused(&["push", "shop", "prod", "2.json", "--lock-id", &lock_id]);
    assert!(error.contains("is not held"), "{error}");
    assert_eq!(holder.wait().unwrap().code(), Some(1));
}

#[test]
fn sigterm_reaches_the_command_and_the_lock_is_released() {
    let sandbox = with_revisions(1);
    let (holder, _) = hold(&sandbox, &[]);
    let kill = format!("kill -TERM {}", holder.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    assert_eq!(wait_with_stdin_open(holder), Some(143));
    assert_eq!(sandbox.json(&["list", "--json"])[0]["locked"], false);
}

#[test]
fn a_lost_lease_stops_the_command() {
    let sandbox = with_revisions(1);
    let (holder, lock_id) = hold(&sandbox, &["--lease", "2"]);
    sandbox.ok(&["unlock", "shop", "prod", &lock_id]);
    assert_eq!(wait_with_stdin_open(holder), Some(1));
}

#[test]
#[cfg(target_os = "linux")]
fn a_hangup_stops_the_command_except_under_nohup() {
    let sandbox = with_revisions(1);
    let hang_up =
        [BINARY, "lock", "shop", "prod", "--", "sh", "-c", "kill -HUP $PPID; exec sleep $0"];
    for (wrapper, seconds, code) in
        [(&["env", "--default-signal=HUP"][..], "60", 143), (&["nohup"], "1", 0)]
    {
        let outer = ["lock", "outer", "lock", "--"];
        let ran = sandbox.run(&[&outer, wrapper, &hang_up, &[seconds]].concat());
        assert_eq!(ran.code, Some(code), "{ran:?}");
    }
}
