//! Edits of what the real tofu has deployed.

use std::fs;

use infrastate_test_support::tofu::{Client, Module, mirror_config};

use super::{files, words};
use crate::sandbox::{Ran, Sandbox};

const DATABASE: &str = r#"resource "terraform_data" "db" { input = { size = 2, zone = "a" } }"#;
const CACHE: &str = r#"resource "terraform_data" "cache" { input = "small" }"#;

fn module(sandbox: &Sandbox, name: &str, main: &str) -> Module {
    Module::new(Client::Tofu).with_directory(sandbox.path().join(name)).with_file("main.tf", main)
}

fn run(sandbox: &Sandbox, line: &str) -> Ran {
    let mut command = sandbox.command(&words(line));
    command.env("TF_CLI_CONFIG_FILE", sandbox.write("cli.tfrc", mirror_config()));
    Ran::of(command.env("INFRASTATE_TOFU_DIR", sandbox.path().join("home")))
}

#[test]
#[ignore = "needs tofu"]
fn plans_give_a_migration_that_is_written_only_if_it_verifies() {
    let sandbox = Sandbox::new();
    let app = module(&sandbox, "app", &format!("{DATABASE}\n{CACHE}"));
    app.apply();
    app.write("main.tf", CACHE.replace("\"cache\"", "\"memo\""));
    let data =
        module(&sandbox, "data", DATABASE).with_backend(r#"backend "local" { path = "own" }"#);
    data.init();
    for module in [&app, &data] {
        module.ok(&["plan", "-out=saved"]);
        module.write("plan.json", module.ok(&["show", "-json", "saved"]));
    }
    let alone = run(&sandbox, "state moves app/plan.json");
    assert_eq!(
        alone.stdout,
        "moved {\n  from = terraform_data.cache\n  to   = terraform_data.memo\n}\n"
    );
    sandbox.write("split.yaml", sandbox.ok(&words("state moves app/plan.json data/plan.json")));

    data.write("main.tf", DATABASE.replace("size = 2", "size = 3"));
    let before = [files(app.path()), files(data.path())];
    let refused = run(&sandbox, "state migrate split.yaml --verify");
    assert!(
        refused.stderr.contains("the plan of data would update terraform_data.db"),
        "{refused:?}"
    );
    assert_eq!([files(app.path()), files(data.path())], before);

    data.write("main.tf", DATABASE);
    let applied = run(&sandbox, "state migrate split.yaml --verify");
    assert_eq!(applied.code, Some(0), "{applied:?}");
    for module in [&app, &data] {
        module.ok(&["plan", "-detailed-exitcode"]);
    }
}

#[test]
#[ignore = "needs tofu"]
fn the_next_run_of_what_changed_notices_an_edit() {
    let sandbox = Sandbox::new();
    let _modules = ["kept", "stored"].map(|name| module(&sandbox, name, CACHE));
    let units = "units:\n  kept:\n    tofu: {module: kept, state: module}\n  stored:\n    tofu: {module: stored, state: store}\n";
    sandbox.write("shop.yaml", format!("project: shop\n{units}"));
    let ok = |line| {
        let ran = run(&sandbox, line);
        assert_eq!(ran.code, Some(0), "{line}: {ran:?}");
    };
    ok("up shop.yaml");
    let first = fs::read(sandbox.path().join("kept/terraform.tfstate")).unwrap();
    for state in ["--dir kept", "--file kept/terraform.tfstate", "shop stored"] {
        let removal = run(&sandbox, &format!("state rm {state} terraform_data.cache"));
        assert_eq!(removal.code, Some(0), "{removal:?}");
        ok("up shop.yaml --changed");
        assert_eq!(sandbox.ok(&words(&format!("resources {state}"))), "terraform_data.cache\n");
    }
    assert_ne!(fs::read(sandbox.path().join("kept/terraform.tfstate")).unwrap(), first);
}
