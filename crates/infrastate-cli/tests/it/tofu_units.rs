//! Projects of tofu units, with the real clients.
#![cfg(unix)]

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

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

with_both!(
    only_what_a_change_reaches_runs_again,
    an_interrupt_loses_nothing,
    an_interrupt_of_the_whole_group_loses_nothing,
    a_secret_reaches_its_consumer_and_is_never_shown,
);

/// A project whose client notes each of its commands in `commands`.
struct Site(Sandbox);

impl Site {
    fn new(program: &str) -> Self {
        let site = Self(Sandbox::new());
        let script = format!(
            "#!/bin/sh\necho \"${{PWD##*/}} $*\" >> @SITE/commands\nexec {program} \"$@\"\n"
        );
        site.write(&format!("bin/{program}"), &script);
        let path = site.0.path().join("bin").join(program);
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        std::os::unix::fs::symlink(path, site.0.path().join("client")).unwrap();
        site
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.0.path().join(name).parent().unwrap()).unwrap();
        self.0.write(name, text.replace("@SITE", self.0.path().to_str().unwrap()));
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap_or_default()
    }

    fn command(&self, verb: &str) -> Command {
        let mut command = self.0.command(&[verb, "project.yaml"]);
        command.env("INFRASTATE_TOFU", self.0.path().join("client").canonicalize().unwrap());
        command.env("INFRASTATE_TOFU_DIR", self.0.path().join("work"));
        // Each of these would break the run if the client saw it.
        command.envs([("TF_WORKSPACE", "other"), ("TF_CLI_ARGS_apply", "-lock=false")]);
        command
    }

    /// Runs `verb`, which must succeed, and returns what it printed and which commands it started.
    #[track_caller]
    fn ok(&self, verb: &str) -> (Ran, Vec<String>) {
        self.write("commands", "");
        let ran = Ran::of(&mut self.command(verb));
        assert_eq!(ran.code, Some(0), "{verb}:\n{}{}", ran.stderr, ran.stdout);
        let commands = self.read("commands");
        let starts =
            commands.lines().map(|line| line.split(' ').take(2).collect::<Vec<_>>().join(" "));
        (ran, starts.filter(|start| !start.ends_with(" init")).collect())
    }
}

fn only_what_a_change_reaches_runs_again(program: &str) {
    let site = Site::new(program);
    site.write(
        "net/main.tf",
        r#"
        variable "cidr" {}
        variable "label" {}
        resource "terraform_data" "net" { input = { cidr = var.cidr, label = var.label } }
        output "net" { value = terraform_data.net.output }"#,
    );
    site.write(
        "shared/main.tf",
        "variable \"text\" {}\nresource \"terraform_data\" \"it\" { input = var.text }",
    );
    for unit in ["firewall", "dns"] {
        site.write(
            &format!("{unit}/main.tf"),
            r#"
            variable "text" {}
            module "shared" {
              source = "../shared"
              text   = var.text
            }"#,
        );
    }
    let project = r#"
project: shop
units:
  net: {tofu: ./net, args: {cidr: 10.0.0.0/16, label: one}, outputs: {net: "object({cidr=string, label=string})"}}
  firewall: {tofu: ./firewall, inputs: {text: net.net.cidr}}
  dns: {tofu: ./dns, inputs: {text: net.net.label}}
"#;
    site.write("project.yaml", project);

    let (preview, commands) = site.ok("preview");
    assert_eq!(commands, ["net plan", "net show"]);
    assert!(preview.stdout.contains("firewall: deferred (unknown: text)"), "{}", preview.stdout);
    assert_eq!(site.ok("up").1.len(), 3);

    for verb in ["up", "preview"] {
        site.ok(verb);
        assert_eq!(site.read("commands"), "", "{verb} started a process");
    }

    site.write("project.yaml", &project.replace("label: one", "label: two"));
    assert_eq!(site.ok("up").1, ["net apply", "dns apply"]);
    assert!(site.0.ok(&["pull", "shop", "dns"]).contains("two"));

    assert_eq!(site.ok("destroy").1.last().unwrap(), "net apply");
    assert_eq!(site.0.json(&["list", "--json"]), serde_json::json!([]));
}

fn an_interrupt_loses_nothing(program: &str) {
    interrupt(program, kill_process);
}

fn an_interrupt_of_the_whole_group_loses_nothing(program: &str) {
    interrupt(program, kill_process_group);
}

fn interrupt(program: &str, send: fn(Pid, Signal) -> rustix::io::Result<()>) {
    let site = Site::new(program);
    site.write("project.yaml", "project: shop\nunits:\n  app: {tofu: ./app}");
    site.write("hold", "");
    site.write(
        "app/main.tf",
        r#"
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

    let log = File::create(site.0.path().join("log")).unwrap();
    let mut up = site.command("up");
    let mut up = up.process_group(0).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
    let start = Instant::now();
    while !site.read("made").contains("second") {
        let is_coming =
            up.try_wait().unwrap().is_none() && start.elapsed() < Duration::from_secs(90);
        assert!(is_coming, "{}", site.read("log"));
        std::thread::sleep(Duration::from_millis(10));
    }
    send(Pid::from_child(&up), Signal::INT).unwrap();
    assert_eq!(up.wait().unwrap().code(), Some(1), "{}", site.read("log"));
    assert!(site.read("log").contains("app: cancelled"), "{}", site.read("log"));

    let resources = || site.0.ok(&["resources", "shop", "app"]);
    assert_eq!(resources(), "terraform_data.first\nterraform_data.second\n");
    site.0.ok(&["lock", "shop", "app", "--", "true"]);

    fs::remove_file(site.0.path().join("hold")).unwrap();
    site.ok("up");
    assert_eq!(site.read("made"), "first\nsecond\nsecond\n");
    assert_eq!(resources().lines().count(), 3);
}

fn a_secret_reaches_its_consumer_and_is_never_shown(program: &str) {
    let site = Site::new(program);
    site.write(
        "db/main.tf",
        r#"
        resource "terraform_data" "password" {}
        output "password" {
          value     = terraform_data.password.id
          sensitive = true
        }"#,
    );
    // The consumer is as careless as it can be.
    site.write("app/main.tf", r#"
        variable "password" {}
        resource "terraform_data" "app" {
          for_each = toset([var.password])
          provisioner "local-exec" {
            command = "echo ${var.password} ${base64encode(var.password)} | tee @SITE/got; test -e @SITE/pass"
          }
        }
        output "url" { value = "postgres://app:${var.password}@db" }"#);
    site.write(
        "project.yaml",
        "
project: shop
units:
  db: {tofu: ./db, outputs: {password: string}}
  app: {tofu: ./app, inputs: {password: db.password}, outputs: {url: string}}
",
    );

    let failed = Ran::of(&mut site.command("up"));
    assert_eq!(failed.code, Some(1), "{failed:#?}");
    assert!(failed.stdout.contains("app/main.tf:5: local-exec provisioner error"), "{failed:#?}");
    let mut shown = format!("{failed:?}{}", site.read("commands"));
    site.write("pass", "");
    for verb in ["preview", "up"] {
        shown += &format!("{:?}{}", site.ok(verb).0, site.read("commands"));
    }

    let outputs = site.0.json(&["outputs", "shop", "db", "--json"]);
    let got = site.read("got");
    let (password, encoded) = got.trim().split_once(' ').unwrap();
    assert_eq!(outputs["password"]["value"], password);
    assert!(shown.contains("(local-exec): (sensitive) (sensitive)"), "{shown}");
    assert!(!shown.contains(password) && !shown.contains(encoded), "{shown}");
}
