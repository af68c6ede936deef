//! Where a unit's state is, and whose it is.

use std::fs;

use infrastate_test_support::services;
use infrastate_test_support::tofu::s3_backend;

use super::{Site, with_both};

with_both!(
    a_state_moves_between_the_store_and_the_module,
    environments_have_a_state_each,
    a_state_keeps_its_unit_from_backend_to_backend
);

const DATABASE: &str = r#"
    resource "terraform_data" "db" {
      provisioner "local-exec" { command = "echo made >> @SITE/made" }
    }"#;
const BACKEND: &str = "terraform {\n backend \"local\" { path = \"kept.tfstate\" }\n}";

fn deployed(program: &str, unit: &str) -> Site {
    let site = Site::new(program);
    site.write("db/main.tf", DATABASE);
    site.project(unit);
    site.ok("up");
    site
}

fn a_state_moves_between_the_store_and_the_module(program: &str) {
    let site = deployed(program, "db: {tofu: ./db}");
    site.write("db/backend.tf", BACKEND);
    site.fails("up", "`state: module` or `state: store`");
    for state in ["store", "module", "store"] {
        site.project(&format!("db: {{tofu: {{module: ./db, state: {state}}}}}"));
        site.ok("up");
        assert_eq!(site.ok("up"), "db: unchanged\n");
        let is_stored = site.sandbox.run(&["pull", "shop", "db"]).code == Some(0);
        assert_eq!(is_stored, state == "store");
    }
    site.plain("db", "init");
    site.plain("db", "plan -detailed-exitcode");
    assert_eq!(site.read("made"), "made\n");
}

#[test]
#[ignore = "needs tofu"]
fn a_state_in_both_places_or_in_neither_is_refused() {
    let site = deployed("tofu", "db: {tofu: ./db}");
    site.plain("db", "apply -auto-approve");
    site.fails("up", "both the store and the module's own state file");
    site.project("db: {tofu: {module: ./db, state: module}}");
    assert_eq!(site.ok("up"), "db: unchanged\n");

    // As in a fresh checkout.
    fs::remove_file(site.path("db/terraform.tfstate")).unwrap();
    for line in ["up", "destroy"] {
        site.fails(line, "is not there now");
    }
    assert!(site.ok("destroy --only db --forget").contains("abandoned"));
    assert_eq!(site.read("made"), "made\nmade\n");
}

fn a_state_keeps_its_unit_from_backend_to_backend(program: &str) {
    let site = deployed(program, "db: {tofu: ./db}");
    let use_new_key = || {
        let key = services::unique("moved");
        let block = s3_backend(&services::s3_endpoint(), services::S3_BUCKET, &key);
        site.write("db/backend.tf", &format!("terraform {{\n{block}\n}}"));
    };
    use_new_key();
    site.project("db: {tofu: {module: ./db, state: module}}");
    site.ok("up");
    assert_eq!(site.ok("up"), "db: unchanged\n");

    site.plain("db", "init");
    use_new_key();
    site.plain("db", "init -migrate-state -force-copy");
    assert_eq!(site.ok("up"), "db: unchanged\n");
    assert_eq!(site.read("made"), "made\n");
}

#[test]
#[ignore = "needs tofu"]
fn to_go_on_without_the_state_needs_consent() {
    let site = Site::new("tofu");
    site.write("db/main.tf", DATABASE);
    site.plain("db", "apply -auto-approve");
    site.project("db: {tofu: ./db}");
    site.ok("up");
    site.ok("exec db -- taint terraform_data.db");
    site.fails("up --changed", "replace terraform_data.db");
    site.project("db: {tofu: {module: ./db, workspace: other, state: module}}");
    site.fails("up", "replace its state");
    assert_eq!(site.read("made"), "made\n");
}

#[test]
#[ignore = "needs tofu"]
fn a_project_file_that_moves_up_does_not_leave_its_store() {
    let site = Site::new("tofu");
    site.write("db/main.tf", DATABASE);
    site.write("deploy/project.yaml", "project: shop\nunits: {db: {tofu: ../db}}");
    assert!(site.command_on("deploy/project.yaml", "up").output().unwrap().status.success());
    fs::remove_file(site.path("deploy/project.yaml")).unwrap();
    site.project("db: {tofu: ./db}");
    site.fails("up", "backend: sqlite://deploy/infrastate.db");
}

#[test]
#[ignore = "needs tofu"]
fn a_backend_that_was_added_waits_for_the_state() {
    let site = Site::new("tofu");
    site.write("db/main.tf", DATABASE);
    site.plain("db", "apply -auto-approve");
    site.write("db/backend.tf", BACKEND);
    site.project("db: {tofu: ./db}");
    let before = super::files(&site.path("db"));
    site.fails("up", "`init -migrate-state`");
    assert_eq!(super::files(&site.path("db")), before);
    site.plain("db", "init -migrate-state -force-copy");
    site.write("db/backend.tf", "");
    site.fails("up", "was initialised on the local backend");
    site.write("db/backend.tf", BACKEND);
    assert_eq!(site.ok("up"), "db: unchanged\n");
}

#[test]
#[ignore = "needs tofu"]
fn a_workspace_that_is_not_selected_is_not_overlooked() {
    let site = Site::new("tofu");
    site.write("db/main.tf", DATABASE);
    for line in ["workspace new prod", "apply -auto-approve", "workspace select default"] {
        site.plain("db", line);
    }
    site.project("db: {tofu: ./db}");
    site.fails("up", "deployed in other workspaces (prod)");
    site.project("db: {tofu: {module: ./db, workspace: prod}}");
    assert_eq!(site.ok("up"), "db: unchanged\n");
    site.project("db: {tofu: {module: ./db, workspace: staging}}");
    site.fails("up", "the module now uses");
}

fn environments_have_a_state_each(program: &str) {
    let site = Site::new(program);
    site.write("db/main.tf", DATABASE);
    site.write("db/backend.tf", BACKEND);
    let file = |tofu: &str| {
        format!(
            "project: shop\nenvironments: {{dev: {{}}, prod: {{}}}}\nunits:\n  db: {{tofu: {tofu}}}"
        )
    };
    site.write("project.yaml", &file("./db"));
    site.fails("up --env dev", r#"with the environment \"prod\""#);
    site.write("project.yaml", &file("{module: ./db, workspace: '${{ environment.name }}'}"));
    for line in ["up --env dev", "up --env prod", "up --env dev"] {
        site.ok(line);
    }
    assert_eq!(site.read("made"), "made\nmade\n");

    // Only `init` can tell that these settings lead to the state of `dev`.
    site.write(
        "other.yaml",
        "project: other\nunits:\n  db: {tofu: {module: db/../db, workspace: dev}}",
    );
    let ran = crate::sandbox::Ran::of(&mut site.command_on("other.yaml", "up"));
    assert!(ran.stdout.contains(r#"in the environment "dev" has its state"#), "{ran:#?}");
}

#[test]
#[ignore = "needs tofu"]
fn units_share_a_module_but_never_its_state() {
    let site = deployed("tofu", "a: {tofu: ./db}\nb: {tofu: ./db}\nc: {tofu: ./db}");
    assert_eq!(site.read("made").lines().count(), 3);
    assert_eq!(super::files(&site.path("db")).len(), 1);

    site.write("own/main.tf", &format!("{DATABASE}\n{BACKEND}"));
    site.write("project.yaml", "project: own\nunits: {x: {tofu: ./own}, y: {tofu: ./own}}");
    site.fails("up", r#"with the unit \"y\""#);
    assert_eq!(site.read("made").lines().count(), 3);
}

#[test]
#[ignore = "needs tofu"]
fn a_rename_never_deploys_again() {
    for state in ["store", "module"] {
        let unit = |name: &str, rest: &str| {
            format!("{name}: {{tofu: {{module: ./{name}, state: {state}}}, {rest}}}")
        };
        let site = deployed("tofu", &unit("db", ""));
        fs::rename(site.path("db"), site.path("data")).unwrap();
        site.project(&unit("data", ""));
        site.fails("up --destroy-removed", "`previously: db`");
        site.project(&unit("data", "previously: db"));
        site.ok("preview --out plan");
        assert_eq!(site.ok("up --plan plan"), "data: unchanged\n");

        let renamed = site.read("project.yaml").replace("project: shop", "project: webshop");
        site.write("project.yaml", &renamed);
        site.fails("up", "`previously: shop`");
        site.write("project.yaml", &format!("previously: shop\n{renamed}"));
        assert_eq!(site.ok("up --destroy-removed"), "data: unchanged\n");
        assert_eq!(site.read("made"), "made\n");
    }
}

#[test]
#[ignore = "needs tofu"]
fn a_removed_unit_asks_for_its_folder() {
    let site = deployed("tofu", "db: {tofu: ./db}");
    site.write("project.yaml", "project: shop\nunits: {}");
    fs::rename(site.path("db"), site.path("gone")).unwrap();
    site.fails("up --destroy-removed", "restore the folder");
    fs::rename(site.path("gone"), site.path("db")).unwrap();
    assert_eq!(site.ok("up --destroy-removed"), "db: destroyed\n");
}
