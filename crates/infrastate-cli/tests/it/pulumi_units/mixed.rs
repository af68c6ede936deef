//! Tofu feeds Pulumi, and Pulumi feeds tofu.

use std::path::Path;

use rustix::process::{Pid, Signal, kill_process_group};

use super::{PASSWORD, copy, files, halfway, processes, site, things, until, verbs};
use crate::tofu_units::Site;

const FIRST: &str = r#"
    variable "size" { type = string }
    variable "given" { sensitive = true }
    output "size" { value = var.size }
    output "password" {
      value     = "${var.given}-made"
      sensitive = true
    }"#;
const LAST: &str = r#"
    variable "id" { type = string }
    variable "host" { type = string }
    variable "password" { sensitive = true }
    resource "terraform_data" "user" { input = [var.id, var.host] }
    resource "terraform_data" "login" { triggers_replace = var.password }
    output "length" { value = nonsensitive(length(var.password)) }"#;

fn project(site: &Site, size: &str, more: &str) {
    site.project(&format!(
        "first: {{tofu: ./first, args: {{size: {size}, given: {{secret: {{env: GIVEN}}}}}}, \
           outputs: {{size: string, password: string}}}}
app: {{pulumi: ./app, args: {{{more}}}, inputs: {{size: first.size, password: first.password}}, \
           outputs: {{id: string, db: 'object({{host=string, password=string}})'}}}}
last: {{tofu: ./last, inputs: {{id: app.id, host: app.db.host, password: app.db.password}}, \
           outputs: {{length: number}}}}"
    ));
}

/// All that a run printed. The secret is not in it, nor in anything that Pulumi got or wrote.
#[track_caller]
fn run(site: &Site, line: &str, code: i32) -> String {
    let ran = site.run(line);
    let said = format!("{}{}", ran.stderr, ran.stdout);
    assert_eq!(ran.code, Some(code), "{line}:\n{said}");
    let written = files(&site.path("state")).into_values().chain([site.read("commands")]);
    assert!(written.chain([said.clone()]).all(|text| !text.contains(PASSWORD)), "{line}:\n{said}");
    assert_eq!(files(&site.path("tmp")).keys().next(), None);
    said
}

#[track_caller]
fn assert_has(said: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(said.contains(part), "no {part:?} in:\n{said}"));
}

#[test]
#[ignore = "needs pulumi and tofu"]
fn a_secret_field_stays_secret_through_every_operation() {
    const THING: &str = "pulumi-python:dynamic:Resource::thing";
    let site = site();
    site.write("first/main.tf", FIRST);
    site.write("last/main.tf", LAST);
    let program = files(&site.path("app"));
    project(&site, "small", "");

    let said = run(&site, "preview", 0);
    assert_has(&said, &[&format!("create {THING}"), "last: deferred (unknown: id)"]);
    assert!(!site.path("state/.pulumi/stacks").exists());

    let said = run(&site, "up", 0);
    assert_has(&said, &["app: updated (new): create 1", &format!("create {THING}: done")]);
    assert_eq!(
        verbs(&site),
        "stack export, stack ls, stack export, stack init, preview, up, stack export"
    );
    let length = site.sandbox.ok(&["outputs", "shop", "last"]);
    assert_has(&length, &[&(PASSWORD.len() + "-made".len()).to_string()]);
    assert_has(&run(&site, "up --changed", 0), &["app: unchanged"]);
    assert_eq!(verbs(&site), "");

    // A replacement needs consent, also from a saved plan.
    project(&site, "large", "");
    let said = run(&site, "preview --out plan", 0);
    assert_has(&said, &[&format!("replace {THING}"), r#"size: "small" -> "large""#]);
    assert_has(&run(&site, "up --plan plan", 1), &["app: refused (no consent): replace 1"]);
    run(&site, "preview --out plan", 0);
    assert_has(&run(&site, "up --plan plan --yes", 0), &["replace 1", "last: deferred"]);

    // One interrupt finishes the step that is under way.
    project(&site, "huge", "hold: @SITE/hold");
    let mut up = halfway(&site, "up --yes");
    kill_process_group(Pid::from_child(&up), Signal::INT).unwrap();
    until(|| site.read("log").to_lowercase().contains("stop"));
    std::thread::sleep(std::time::Duration::from_secs(1));
    site.write("hold.go", "");
    assert!(!up.wait().unwrap().success());
    assert_has(&site.read("log"), &["app: cancelled"]);
    assert!(!site.read("log").contains(PASSWORD));
    assert_eq!((things(&site, "app"), processes(&site)), (2, 0));
    let said = run(&site, "up --yes", 0);
    assert_has(&said, &["app: updated (its last run did not succeed): delete 1", "last: updated"]);
    assert_eq!(things(&site, "app"), 1);

    assert_has(&run(&site, "refresh --only app", 0), &["app: refreshed"]);
    assert_has(&run(&site, "destroy", 0), &["app: destroyed"]);
    assert_eq!(things(&site, "app"), 0);
    assert_eq!(files(&site.path("app")), program);
}

#[test]
#[ignore = "needs pulumi and tofu"]
fn the_example_runs() {
    let site = site();
    std::fs::remove_dir_all(site.path("app")).unwrap();
    copy(&site, &Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/tofu_and_pulumi"), "");
    site.ok("up");
    let outputs = site.sandbox.ok(&["outputs", "orders", "dns"]);
    assert_has(&outputs, &["db.orders.example -> db.internal.example"]);
    assert_eq!(site.ok("preview"), "network: unchanged\napp: unchanged\ndns: unchanged\n");
}
