//! `watch`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use infrastate_test_support::services;
use serde_json::Value;

use crate::sandbox::{Sandbox, state, with_revisions};

/// A running `watch`, until this is dropped.
struct Watcher {
    child: Child,
    lines: Receiver<String>,
}

impl Watcher {
    fn start(sandbox: &Sandbox, args: &[&str]) -> Self {
        let mut command = sandbox.command(args);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (stdout, mut note) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut note).unwrap();
        assert_eq!(note, "watching for changes\n");
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || stdout.lines().try_for_each(|it| sender.send(it.unwrap())));
        Self { child, lines }
    }

    fn next(&self) -> String {
        summary(&self.lines.recv_timeout(Duration::from_secs(120)).unwrap())
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn summary(line: &str) -> String {
    assert!(!line.contains("secret"), "{line}");
    let event: Value = serde_json::from_str(line).unwrap();
    let fields = ["event", "project", "stack", "revision", "serial"];
    fields.map(|field| event[field].to_string().replace('"', "")).join(" ")
}

fn push(sandbox: &Sandbox, backend: &str, project: &str, serial: u64) {
    sandbox.write("new.json", state(serial));
    sandbox.ok(&["--backend", backend, "push", project, "default", "new.json"]);
}

fn follows_a_store(backend: &str, interval: &str) {
    let sandbox = Sandbox::new();
    push(&sandbox, backend, "shop", 1);
    let watch = ["--backend", backend, "watch", "shop", "--json", "--interval", interval];
    let watcher = Watcher::start(&sandbox, &watch);
    for (project, serial) in [("shop", 2), ("other", 1), ("shop", 3)] {
        push(&sandbox, backend, project, serial);
    }
    // A push takes a lock for a moment, which a look may or may not meet.
    let mut events = std::iter::repeat_with(|| watcher.next());
    let written: Vec<_> = events.by_ref().filter(|it| !it.contains("locked")).take(2).collect();
    assert_eq!(written, ["written shop default 2 2", "written shop default 3 3"]);
}

#[test]
fn follows_sqlite() {
    follows_a_store("sqlite://states.db", "0.05");
}

/// With an hour between looks, only notifications can bring the events.
#[test]
#[ignore = "needs PostgreSQL"]
fn follows_postgres() {
    let (server, schema) = (services::postgres(), services::unique("watch_"));
    follows_a_store(&format!("{server}/postgres?schema={schema}"), "3600");
}

#[test]
fn follows_a_local_state_in_place() {
    let sandbox = Sandbox::new();
    let backend = format!("tofu+local://{}", sandbox.path().display());
    std::fs::create_dir(sandbox.path().join("shop")).unwrap();
    push(&sandbox, &backend, "shop", 1);
    let watcher = Watcher::start(&sandbox, &["--backend", &backend, "watch", "--interval", "0.05"]);
    let next = || std::iter::repeat_with(|| watcher.next()).find(|it| !it.contains("locked"));
    push(&sandbox, &backend, "shop", 2);
    assert_eq!(next().unwrap(), "written shop default null 2");
    std::fs::remove_file(sandbox.path().join("shop/terraform.tfstate")).unwrap();
    assert_eq!(next().unwrap(), "removed shop default null null");
}

#[test]
fn resumes_and_tells_of_a_gap() {
    let sandbox = with_revisions(2);
    let once = |more: &[&str]| {
        let args = [&["watch", "shop", "prod", "--once", "--resume", "at.json"], more].concat();
        sandbox.ok(&args).lines().map(summary).collect::<Vec<_>>()
    };
    assert_eq!(once(&["--from-start"]), ["written shop prod 1 1", "written shop prod 2 2"]);
    assert_eq!(once(&["--from-start"]), [""; 0]);
    for serial in 3..=5 {
        sandbox.write("new.json", state(serial));
        sandbox.ok(&["push", "shop", "prod", "new.json"]);
    }
    sandbox.ok(&["prune", "shop", "prod", "--keep", "1"]);

    // As an editor on Windows might have saved it.
    let saved = std::fs::read_to_string(sandbox.path().join("at.json")).unwrap();
    sandbox.write("at.json", format!("\u{feff}{saved} \r\n"));
    assert_eq!(once(&[]), ["gap shop prod 4 null", "written shop prod 5 5"]);
}

#[test]
fn another_file_is_not_taken_for_a_position() {
    let sandbox = with_revisions(1);
    let refusal = sandbox.refused(&["watch", "--once", "--resume", "1.json"]);
    assert!(refusal.starts_with("error: 1.json:3:") && !refusal.contains("secret"), "{refusal}");
    assert_eq!(std::fs::read_to_string(sandbox.path().join("1.json")).unwrap(), state(1));
}
