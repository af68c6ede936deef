//! `serve --instances`, as a process.
#![cfg(unix)]

use std::fs;
use std::io::{Read, Write};
use std::time::{Duration, Instant};

use infrastate_test_support::tofu::{Client, LOCAL_PROVIDER, Module, http_backend, mirror_config};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::serve::{SERVE, Serving};

const TOKEN: &str = "s3cret-token";

struct Service(Serving);

impl Service {
    fn start(sandbox: &Sandbox, options: &[&str]) -> Self {
        let mut command = sandbox.command(&SERVE);
        command.arg("--instances").args(options).env("INFRASTATE_TOKEN", TOKEN);
        command
            .env("INFRASTATE_TOFU_DIR", sandbox.path().join("home"))
            .env("INFRASTATE_TOFU", "tofu");
        command.env("TF_CLI_CONFIG_FILE", sandbox.write("cli.tfrc", mirror_config()));
        Self(Serving::start(&mut command))
    }

    /// `path` is below `/instances`, and is in the tenant `acme`.
    #[track_caller]
    fn send(&self, status: u16, method: &str, path: &str, body: Value) -> Value {
        let (line, body) = (format!("{method} /instances{path}?tenant=acme"), body.to_string());
        let body = if body == "null" { "" } else { &body };
        let mut stream = self.0.begin(TOKEN, &line, body.len(), "Connection: close\r\n");
        stream.write_all(body.as_bytes()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{line}: {answer}");
        serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap_or_default()
    }

    fn get(&self, path: &str) -> Value {
        self.send(200, "GET", path, Value::Null)
    }

    /// The new instance's path.
    fn create(&self, body: Value) -> String {
        format!("/{}", self.send(201, "POST", "", body)["id"].as_str().unwrap())
    }

    #[track_caller]
    fn run(&self, instance: &str, request: Value) -> Value {
        let accepted = self.send(202, "POST", &format!("{instance}/tasks"), request);
        let path = format!("{instance}/tasks/{}", accepted["id"]);
        until(|| !self.get(&path)["end_time"].is_null());
        let task = self.get(&path);
        assert_eq!(task["status"], "succeeded", "{task}");
        task
    }
}

fn until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(90), "it never happened");
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[test]
fn it_needs_a_token_on_loopback_too() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run(&[&SERVE[..], &["--instances", "--no-auth"]].concat()).code, Some(2));
    let server = Serving::start(sandbox.command(&SERVE).arg("--instances"));
    assert_eq!(server.status("guess", "GET /instances", ""), "401");
}

#[test]
#[ignore = "needs tofu"]
fn an_instance_lives_its_whole_life_by_the_routes() {
    let sandbox = Sandbox::new();
    let (service, file) = (Service::start(&sandbox, &[]), sandbox.path().join("made"));
    let with = |content: &str| {
        json!({"password": "owner's own", "configuration": {
            "terraform": {"required_providers": {"local": {"source": "registry.terraform.io/hashicorp/local"}}},
            "resource": {"local_file": {"made": {"filename": file, "content": content}}},
            "output": {"content": {"value": "${local_file.made.content}"}},
        }})
    };
    let instance = service.create(with("one"));
    let run = |task: &str| service.run(&instance, json!({"task": task}));
    let approval = |plan: &Value| json!({"task": "apply", "plan_task_id": plan["id"]});
    let plan = run("plan");
    assert_eq!(service.get(&instance)["plan"]["resource_changes"][0]["address"], "local_file.made");
    service.run(&instance, approval(&plan));
    assert_eq!(fs::read_to_string(&file).unwrap(), "one");

    service.send(200, "PATCH", &instance, with("two"));
    let plan = run("plan");
    let address = format!("{}/instances{instance}/state?tenant=acme", service.0.url);
    let owner = Module::new(Client::Tofu).with_backend(&http_backend(&address));
    let owner =
        owner.with_env("TF_HTTP_USERNAME", "me").with_env("TF_HTTP_PASSWORD", "owner's own");
    owner.write("main.tf", LOCAL_PROVIDER);
    owner.init();
    owner.ok(&["taint", "local_file.made"]);
    let refusal = service.send(409, "POST", &format!("{instance}/tasks"), approval(&plan));
    assert_eq!(refusal["error"], "stale-plan");
    run("apply");
    assert_eq!(service.get(&instance)["outputs"]["content"]["value"], "two");

    fs::write(&file, "edited").unwrap();
    assert_eq!(run("drift_check")["drifted_resources"], json!(["local_file.made"]));
    assert_eq!(service.get(&instance)["status"], "drifted");
    run("apply");
    assert_eq!(fs::read_to_string(&file).unwrap(), "two");

    assert_eq!(service.send(409, "DELETE", &instance, Value::Null)["error"], "has-resources");
    run("destroy");
    assert!(!file.exists() && service.get(&instance)["status"] == "destroyed");
    service.send(204, "DELETE", &instance, Value::Null);
    service.send(404, "GET", &instance, Value::Null);
}

#[test]
#[ignore = "needs tofu"]
fn a_killed_manager_leaves_an_interrupted_task_and_a_lock_to_release() {
    let sandbox = Sandbox::new();
    let mut first = Service::start(&sandbox, &["--task-lease", "5"]);
    let (hold, pid) = (sandbox.write("hold", ""), sandbox.path().join("pid"));
    let command =
        format!("echo $PPID > {pid:?}; echo held; while [ -e {hold:?} ]; do sleep 0.1; done");
    let held = json!({"provisioner": {"local-exec": {"command": command}}});
    let instance =
        first.create(json!({"configuration": {"resource": {"terraform_data": {"a": held}}}}));
    let (tasks, log) = (format!("{instance}/tasks"), format!("{instance}/tasks/2/log"));
    first.run(&instance, json!({"task": "plan"}));
    first.send(202, "POST", &tasks, json!({"task": "apply", "plan_task_id": 1}));
    until(|| first.get(&log)["text"].as_str().unwrap().contains("(local-exec): held"));
    let before = first.get(&instance);
    first.0.signal(Signal::KILL);
    assert_eq!(first.0.end().0, None);

    let mut second = Service::start(&sandbox, &[]);
    until(|| second.get(&instance)["status"] == "interrupted");
    let after = second.get(&instance);
    assert_eq!(after["tasks"][1]["status"], "interrupted");
    assert_eq!(after["state_lock"]["Operation"], "OperationTypeApply");
    for part in ["/configuration", "/tasks/0", "/state_lock", "/status_changes/1"] {
        assert_eq!(after.pointer(part).unwrap(), before.pointer(part).unwrap());
    }
    assert!(second.get(&log)["text"].as_str().unwrap().contains("(local-exec): held"));

    // The old tofu goes on while its lock is still held, and stores nothing.
    fs::remove_file(&hold).unwrap();
    let pid = fs::read_to_string(&pid).unwrap();
    let stat = || fs::read_to_string(format!("/proc/{}/stat", pid.trim()));
    until(|| !stat().is_ok_and(|stat| !stat.contains(") Z ")));
    let later = second.get(&instance);
    assert_eq!((&later["outputs"], &later["state_lock"]), (&Value::Null, &after["state_lock"]));

    assert_eq!(second.send(409, "POST", &tasks, json!({"task": "apply"}))["error"], "state-locked");
    let lock = json!({"lock_id": after["state_lock"]["ID"]});
    second.send(204, "POST", &format!("{instance}/unlock"), lock);
    assert_eq!(second.send(409, "DELETE", &instance, Value::Null)["error"], "has-resources");
    second.run(&instance, json!({"task": "apply"}));
    assert_eq!(second.get(&instance)["status"], "applied");
    second.0.signal(Signal::TERM);
    assert_eq!(second.0.end().0, Some(0));
}
