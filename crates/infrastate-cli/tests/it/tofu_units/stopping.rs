//! Runs that are interrupted or killed.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::{Site, files, until, with_both};

with_both!(
    an_interrupt_loses_nothing,
    an_interrupt_of_the_whole_group_loses_nothing,
    a_kill_loses_nothing_in_the_store,
    a_kill_loses_nothing_in_the_module,
);

const TOKEN: &str = "plum-tractor-8841";

/// Starts an `up`, and returns when it is making the second of three resources.
fn halfway(site: &Site, settings: &str) -> Child {
    let args = "args: {token: {secret: {env: TOKEN}}}";
    site.project(&format!("app: {{tofu: {{module: ./app, {settings}}}, {args}}}"));
    site.write("hold", "");
    site.write(
        "app/main.tf",
        r#"
        variable "token" { sensitive = true }
        resource "terraform_data" "first" {
          provisioner "local-exec" { command = "echo first >> @SITE/made" }
        }
        resource "terraform_data" "second" {
          depends_on = [terraform_data.first]
          provisioner "local-exec" {
            command = "echo second >> @SITE/made; while [ -e @SITE/hold ]; do sleep 0.05; done"
          }
        }
        resource "terraform_data" "third" { depends_on = [terraform_data.second] }"#,
    );
    let log = File::create(site.path("log")).unwrap();
    let mut up = site.command("up");
    let mut up = up.process_group(0).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
    until(|| {
        assert!(up.try_wait().unwrap().is_none(), "{}", site.read("log"));
        site.read("made").contains("second")
    });
    up
}

/// The interrupted resource is tainted, and to replace it needs consent.
fn carry_on(site: &Site) {
    fs::remove_file(site.path("hold")).unwrap();
    site.fails("up", "replace terraform_data.second");
    site.ok("up --yes");
    assert_eq!(site.read("made"), "first\nsecond\nsecond\n");
    assert_eq!(site.ok("exec app -- state list").lines().count(), 3);
}

fn an_interrupt_loses_nothing(program: &str) {
    interrupt(program, kill_process);
}

fn an_interrupt_of_the_whole_group_loses_nothing(program: &str) {
    interrupt(program, kill_process_group);
}

fn interrupt(program: &str, send: fn(Pid, Signal) -> rustix::io::Result<()>) {
    let site = Site::new(program).with_env("TOKEN", TOKEN);
    let mut up = halfway(&site, "");
    send(Pid::from_child(&up), Signal::INT).unwrap();
    assert_eq!(up.wait().unwrap().code(), Some(1), "{}", site.read("log"));
    assert!(site.read("log").contains("app: cancelled"), "{}", site.read("log"));
    let resources = site.sandbox.ok(&["resources", "shop", "app"]);
    assert_eq!(resources, "terraform_data.first\nterraform_data.second\n");
    site.sandbox.ok(&["lock", "shop", "app", "--", "true"]);
    carry_on(&site);
}

fn a_kill_loses_nothing_in_the_store(program: &str) {
    kill(program, "state: store");
}

fn a_kill_loses_nothing_in_the_module(program: &str) {
    kill(program, "state: module");
}

fn kill(program: &str, settings: &str) {
    let site = Site::new(program).with_env("TOKEN", TOKEN);
    let mut up = halfway(&site, settings);
    let has_secret = || files(&site.path("work")).values().any(|text| text.contains(TOKEN));
    let claims = files(&site.path("work/runs")).into_keys();
    let claims: Vec<_> =
        claims.filter(|path| path.extension().is_some_and(|it| it == "lock")).collect();
    kill_process_group(Pid::from_child(&up), Signal::KILL).unwrap();
    up.wait().unwrap();
    until(|| claims.iter().all(|claim| File::open(claim).unwrap().try_lock().is_ok()));
    assert!(!has_secret() && !files(&site.path("work")).keys().any(|path| path.ends_with("plan")));

    site.end_lease();
    carry_on(&site);
}
