//! Repositories that are deployed already, by the plain clients or by the first release.

use std::fs;
use std::process::Command;

use infrastate_test_support::tofu::s3_backend;
use infrastate_test_support::{data, services};

use super::{Site, files, with_both};

with_both!(
    a_deployed_repository_is_adopted_changed_and_given_back,
    what_was_once_given_to_init_still_counts,
    a_fetched_module_keeps_its_path,
    a_project_of_the_first_release_is_unchanged,
);

fn a_deployed_repository_is_adopted_changed_and_given_back(program: &str) {
    let site = Site::new(program);
    let sized = |rest: &str| {
        format!(
            "locals {{ size = trimspace(file(\"../size\")) }}\n{rest}\n\
                 resource \"terraform_data\" \"sized\" {{ input = local.size }}"
        )
    };
    let backend =
        s3_backend(&services::s3_endpoint(), services::S3_BUCKET, &services::unique("up"));
    site.write("size", "small");
    site.write("network/main.tf", &sized(r#"output "size" { value = local.size }"#));
    site.write("bucket/main.tf", &sized(&format!("terraform {{\n{backend}\n}}")));
    site.write(
        "named/main.tf",
        &sized(r#"resource "terraform_data" "db" { triggers_replace = terraform.workspace }"#),
    );
    site.write(
        "app/main.tf",
        r#"
        data "terraform_remote_state" "network" {
          backend = "local"
          config  = { path = "../network/terraform.tfstate" }
        }
        resource "terraform_data" "volume" { triggers_replace = abspath("${path.module}/data") }
        resource "terraform_data" "writer" {
          triggers_replace = data.terraform_remote_state.network.outputs.size
          provisioner "local-exec" { command = "echo ${self.triggers_replace} > ${path.module}/written" }
        }"#,
    );
    let modules = ["network", "bucket", "named", "app"];
    for module in modules {
        site.plain(module, "init");
        if module == "named" {
            site.plain(module, "workspace new prod");
        }
        site.plain(module, "apply -auto-approve");
    }
    let all_files = || modules.map(|module| files(&site.path(module)));
    let before = all_files();

    site.project(
        "network: {tofu: ./network}\nbucket: {tofu: ./bucket}\nnamed: {tofu: ./named}\n\
         app: {tofu: ./app, depends_on: network}",
    );
    site.ok("up --only network");
    site.fails("destroy --only bucket,named", "bring it up first");
    assert_eq!(site.ok("up").matches(": unchanged").count(), 4);
    assert_eq!(all_files(), before);

    site.write("size", "large");
    assert!(
        site.ok("preview --out plan").contains("app: deferred (unknown: the state of network)")
    );
    assert_eq!(site.ok("up --yes").matches(": updated").count(), 4);
    assert_eq!(site.read("app/written"), "large\n");
    assert_eq!(site.sandbox.json(&["list", "--json"]), serde_json::json!([]));
    for module in modules {
        site.plain(module, "plan -detailed-exitcode");
    }
}

fn what_was_once_given_to_init_still_counts(program: &str) {
    let site = Site::new(program);
    site.write(
        "app/main.tf",
        "terraform {\n backend \"local\" {}\n}\nresource \"terraform_data\" \"a\" {}",
    );
    site.plain("app", "init -backend-config=path=../prod.tfstate");
    site.plain("app", "apply -auto-approve");
    site.project("app: {tofu: ./app}");
    assert_eq!(site.ok("up"), "app: unchanged\n");

    fs::remove_dir_all(site.path("app/.terraform")).unwrap();
    site.fails("up", "its state is in the local backend (path ../prod.tfstate)");
    site.write("app/prod.hcl", "path = \"../prod.tfstate\"");
    for config in ["{path: ../prod.tfstate}", "prod.hcl", "[app/prod.hcl]"] {
        site.project(&format!("app: {{tofu: {{module: ./app, backend_config: {config}}}}}"));
        assert_eq!(site.ok("up"), "app: unchanged\n");
    }
}

fn a_fetched_module_keeps_its_path(program: &str) {
    let site = Site::new(program);
    site.write(
        "library/main.tf",
        r#"resource "terraform_data" "a" { triggers_replace = path.module }"#,
    );
    for line in
        ["init -q", "add .", "-c user.name=test -c user.email=test@example.com commit -qm first"]
    {
        let mut git = Command::new("git");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(site.path("library"));
        assert!(git.args(line.split(' ')).status().unwrap().success());
    }
    site.write("app/main.tf", r#"module "m" { source = "git::file://@SITE/library" }"#);
    site.plain("app", "init");
    site.plain("app", "apply -auto-approve");
    fs::remove_dir_all(site.path("app/.terraform")).unwrap();
    site.project("app: {tofu: ./app}");
    assert_eq!(site.ok("up"), "app: unchanged\n");
    assert_eq!(site.ok("up"), "app: unchanged\n");
    assert_eq!(site.commands(), ["app plan"]);

    site.project("renamed: {tofu: {module: ./app, state: store}, previously: app}");
    site.ok("up");
    assert_eq!(site.ok("up"), "renamed: unchanged\n");
}

fn a_project_of_the_first_release_is_unchanged(program: &str) {
    let site = Site::new(program).with_env("NET_TOKEN", "made-up-token");
    let deployed = data::path("projects/first-release");
    for path in files(&deployed).into_keys() {
        let copy = site.sandbox.path().join(path.strip_prefix(&deployed).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(path, copy).unwrap();
    }
    let units = ["network", "remote", "adopted"];
    let states = || units.map(|unit| site.sandbox.ok(&["pull", "shop", unit]));
    let before = (states(), units.map(|unit| files(&site.path(unit))));
    for line in ["up --changed", "preview", "up", "up"] {
        assert_eq!(site.ok(line).matches(": unchanged").count(), 3, "{line}");
        assert_eq!(line == "up --changed", site.commands().is_empty(), "{line}");
    }
    assert_eq!((states(), units.map(|unit| files(&site.path(unit)))), before);

    site.write("project.yaml", &site.read("project.yaml").replace("10.0.", "10.9."));
    site.ok("up --yes");
    assert!(site.sandbox.ok(&["outputs", "shop", "remote"]).contains("10.9."));
    assert_eq!(site.ok("destroy").matches("destroyed").count(), 3);
}

#[test]
#[ignore = "needs tofu"]
fn a_checkout_that_is_reached_through_a_link_keeps_its_paths() {
    let site = Site::new("tofu");
    site.write("real/app/main.tf", r#"output "here" { value = abspath(path.module) }"#);
    site.write("real/project.yaml", "project: shop\nunits: {app: {tofu: ./app}}");
    std::os::unix::fs::symlink("real", site.path("link")).unwrap();
    let preview = site.command_on("link/project.yaml", "preview").output().unwrap();
    assert!(String::from_utf8(preview.stdout).unwrap().contains("/link/app\""));
}
