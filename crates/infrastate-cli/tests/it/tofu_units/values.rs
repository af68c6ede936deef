//! What reaches a module: its variables, its secrets and its environment.

use std::os::unix::fs::symlink;

use super::{Site, with_both};

with_both!(
    values_arrive_as_they_were_written,
    a_secret_reaches_its_consumer_and_is_never_shown,
    the_environment_is_inherited,
);

fn values_arrive_as_they_were_written(program: &str) {
    let site = Site::new(program);
    site.write(
        "app/main.tf",
        r#"
        variable "account" { type = string }
        variable "release" { default = "1.0" }
        variable "ratio" { type = number }
        variable "nested" {
          type = list(object({
            id    = string
            count = optional(number, 1)
          }))
        }
        variable "from_file" {}
        output "all" { value = [var.account, var.release, var.ratio, var.nested, var.from_file] }"#,
    );
    site.write("app/prod.tfvars", "from_file = \"yes\"\nratio = 9");
    site.project(
        "app: {tofu: {module: ./app, var_files: prod.tfvars}, \
         args: {account: 004211998877, release: 2.10, ratio: 2.10, nested: [{id: 1e3, count: 1e3}]}}",
    );
    site.ok("up");
    assert_eq!(
        site.ok("exec app -- output -json all").trim(),
        r#"["004211998877","2.10",2.1,[{"count":1000,"id":"1e3"}],"yes"]"#
    );
}

#[test]
#[ignore = "needs tofu"]
fn a_value_that_would_not_arrive_as_it_is_refuses_the_unit() {
    let site = Site::new("tofu").with_env("KEY", "hunter2");
    site.write("net/main.tf", r#"output "ids" { value = toset(["a"]) }"#);
    let variables = "variable \"size\" { default = 1 }\nvariable \"groups\" {\n type = map(any)\n default = {}\n}";
    site.write("app/main.tf", &format!("{variables}\nresource \"terraform_data\" \"a\" {{}}"));
    for (unit, advice) in [
        ("args: {sise: 2}", r#"there is no variable "sise"; did you mean "size"?"#),
        ("inputs: {sise: net.ids}", r#"the input "sise" is not used"#),
        ("args: {size: [{secret: {env: KEY}}]}", "add `sensitive = true`"),
        ("args: {size: 007}", "quote it"),
        ("inputs: {size: net.ids}", "add `type = set(string)`"),
        ("inputs: {ids: net.ids}, args: {groups: {a: '${{ ids }}'}}", "add `type = object({a"),
    ] {
        site.project(&format!(
            "net: {{tofu: ./net, outputs: {{ids: set(string)}}}}\napp: {{tofu: ./app, {unit}}}"
        ));
        site.fails("up", advice);
        assert!(!site.commands().contains(&"app apply".into()), "{unit}");
    }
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
        variable "password" { sensitive = true }
        locals { password = nonsensitive(var.password) }
        resource "terraform_data" "app" {
          for_each = toset([local.password])
          input    = "as ${local.password}"
          provisioner "local-exec" {
            command = "echo ${local.password} ${base64encode(local.password)} | tee @SITE/got; test -e @SITE/pass"
          }
        }"#);
    site.project(
        "db: {tofu: ./db, outputs: {password: string}}\napp: {tofu: ./app, inputs: {password: db.password}}",
    );

    let mut shown = site.fails("up", "app/main.tf:7: local-exec provisioner error");
    site.write("pass", "");
    for line in ["preview", "preview --json", "up --yes"] {
        shown += &format!("{:?}{}", site.run(line), site.read("commands"));
    }
    let outputs = site.sandbox.json(&["outputs", "shop", "db", "--json"]);
    let got = site.read("got");
    let (password, encoded) = got.trim().split_once(' ').unwrap();
    assert_eq!(outputs["password"]["value"], password);
    assert!(shown.contains("(local-exec): (sensitive) (sensitive)"), "{shown}");
    assert!(!shown.contains(password) && !shown.contains(encoded), "{shown}");
}

fn the_environment_is_inherited(program: &str) {
    let site =
        Site::new(program).with_env("AWS_PROFILE", "sandbox").with_env("TF_VAR_size", "large");
    site.write(
        "app/main.tf",
        r#"
        variable "size" { default = "small" }
        resource "terraform_data" "a" {
          provisioner "local-exec" { command = "echo ${var.size} $AWS_PROFILE $INFRASTATE_OPERATOR > seen" }
        }"#,
    );
    site.project("app: {tofu: {module: ./app, workspace: blue}}");
    for (name, value) in [("TF_WORKSPACE", "green"), ("TF_CLI_ARGS_apply", "-lock=false")] {
        let ran = crate::sandbox::Ran::of(site.command("up").env(name, value));
        assert!(ran.code == Some(1) && ran.stdout.contains(name), "{ran:#?}");
    }
    site.ok("up");
    assert_eq!(site.read("app/seen"), "large sandbox\n");
}

#[test]
#[ignore = "needs tofu"]
fn an_encrypted_state_stays_encrypted_and_can_be_refreshed() {
    let site = Site::new("tofu").with_env("PASSPHRASE", "correct horse battery");
    site.write("app/providers.tf", infrastate_test_support::tofu::LOCAL_PROVIDER);
    site.write(
        "app/main.tf",
        r#"
        variable "passphrase" { sensitive = true }
        terraform {
          encryption {
            key_provider "pbkdf2" "main" {
              passphrase = var.passphrase
              iterations = 200000
            }
            method "aes_gcm" "main" { keys = key_provider.pbkdf2.main }
            state { method = method.aes_gcm.main }
            plan { method = method.aes_gcm.main }
          }
        }
        resource "local_file" "a" {
          filename = "made"
          content  = "plum-tractor"
        }"#,
    );
    site.project("app: {tofu: ./app, args: {passphrase: {secret: {env: PASSPHRASE}}}}");
    site.ok("up");
    site.write("app/made", "edited");
    assert!(site.ok("refresh").contains("delete local_file.a"));
    assert!(site.commands().contains(&"app apply".into()));
    let stored = site.sandbox.ok(&["pull", "shop", "app"]);
    assert!(stored.contains("encrypted_data") && !stored.contains("plum-tractor"));
}

#[test]
#[ignore = "needs terraform"]
fn terraform_gets_a_constant_for_every_command() {
    let site = Site::new("terraform");
    site.write("shared/main.tf", "resource \"terraform_data\" \"a\" {}");
    site.write(
        "app/main.tf",
        "variable \"name\" { const = true }\nmodule \"m\" { source = \"../${var.name}\" }",
    );
    for state in ["store", "module"] {
        site.project(&format!(
            "app: {{tofu: {{module: ./app, state: {state}}}, args: {{name: shared}}}}"
        ));
        for line in ["preview", "up", "refresh", "exec app -- state list"] {
            site.ok(line);
        }
    }
}

#[test]
#[ignore = "needs terraform"]
fn a_file_that_the_client_would_not_read_destroys_nothing() {
    let site = Site::new("terraform");
    site.write("app/main.tf", "");
    site.write("elsewhere.tf", "resource \"terraform_data\" \"a\" {}");
    symlink("../elsewhere.tf", site.path("app/linked.tf")).unwrap();
    site.project("app: {tofu: ./app}");
    site.ok("up");

    std::fs::rename(site.path("elsewhere.tf"), site.path("app/own.tofu")).unwrap();
    site.fails("up --yes", "linked.tf");
    std::fs::remove_file(site.path("app/linked.tf")).unwrap();
    site.fails("up --yes", "run this unit with OpenTofu");
    assert_eq!(site.sandbox.ok(&["resources", "shop", "app"]), "terraform_data.a\n");
}

#[test]
#[ignore = "needs tofu"]
fn a_sensitive_variable_is_hidden_wherever_its_value_comes_from() {
    let site = Site::new("tofu").with_env("TF_VAR_a", "plum-one");
    let variables =
        ["a", "b", "c"].map(|name| format!("variable \"{name}\" {{ sensitive = true }}\n"));
    site.write("app/variables.tf", &variables.concat());
    site.write("app/terraform.tfvars", "b = {\n  key = [\"plum-two\"]\n}");
    site.write("app/prod.tfvars.json", r#"{"c": "plum-three"}"#);
    site.write(
        "app/main.tf",
        r#"resource "terraform_data" "a" {
          provisioner "local-exec" { command = "echo got $TF_VAR_a; cat *.tfvars*; exit 1" }
        }"#,
    );
    site.project("app: {tofu: {module: ./app, var_files: prod.tfvars.json}}");
    let said = site.fails("up", "got (sensitive)");
    assert!(!said.contains("plum"), "{said}");
}
