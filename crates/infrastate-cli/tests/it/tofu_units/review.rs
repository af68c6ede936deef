//! Planning, consent, saved plans and commands of the user's own.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{Site, with_both};

with_both!(
    every_unit_is_planned_and_only_changes_are_applied,
    a_replacement_needs_consent,
    a_saved_plan_is_applied_exactly_and_once,
    a_command_runs_on_the_units_variables_and_state,
);

const NETWORK: &str = r#"
    variable "cidr" {}
    resource "terraform_data" "net" { triggers_replace = var.cidr }
    output "id" { value = terraform_data.net.id }
    output "policy" { value = file("${dirname(path.cwd)}/policy") }"#;
const APP: &str = "variable \"net\" {}\nresource \"terraform_data\" \"app\" { input = var.net }";

fn chain(site: &Site, cidr: &str) {
    site.write("net/main.tf", NETWORK);
    site.write("app/main.tf", APP);
    site.write("policy", "open");
    site.project(&format!(
        "net: {{tofu: ./net, args: {{cidr: {cidr}}}, outputs: {{id: string}}}}\n\
         app: {{tofu: ./app, inputs: {{net: net.id}}}}"
    ));
}

fn every_unit_is_planned_and_only_changes_are_applied(program: &str) {
    let site = Site::new(program);
    chain(&site, "a");
    assert!(site.ok("preview").contains("app: deferred (unknown: net)"));
    assert_eq!(site.commands(), ["net init", "net plan", "net show"]);
    site.ok("up");
    assert_eq!(site.commands(), ["net plan", "net apply", "app init", "app plan", "app apply"]);
    assert_eq!(site.ok("up"), "net: unchanged\napp: unchanged\n");
    assert_eq!(site.commands(), ["net plan", "app plan"]);
    site.ok("up --changed");
    assert_eq!(site.read("commands"), "");

    // No reading of the configuration could tell that it reads this file.
    site.write("policy", "closed");
    assert!(site.ok("refresh").contains("net: refreshed: no drift"));
    assert!(site.sandbox.ok(&["outputs", "shop", "net"]).contains("open"));
    assert!(site.ok("up").contains("update output.policy"));
    assert!(site.sandbox.ok(&["outputs", "shop", "net"]).contains("closed"));

    site.ok("destroy");
    assert_eq!(site.commands(), ["app plan", "app apply", "net plan", "net apply"]);
    assert_eq!(site.sandbox.json(&["list", "--json"]), serde_json::json!([]));
    assert_eq!(site.ok("destroy"), "app: absent\nnet: absent\n");
}

fn a_replacement_needs_consent(program: &str) {
    let site = Site::new(program);
    chain(&site, "a");
    site.ok("up");
    let before = site.sandbox.ok(&["pull", "shop", "net"]);
    chain(&site, "b");
    let said = site.fails("up", r#"triggers_replace: \"a\" -> \"b\""#);
    assert!(said.contains("--yes") && said.contains("app: blocked by net"), "{said}");
    assert_eq!(site.sandbox.ok(&["pull", "shop", "net"]), before);
    assert!(site.ok("up --yes").contains("replace terraform_data.net"));
}

#[test]
#[ignore = "needs tofu"]
fn a_terminal_is_asked() {
    let site = Site::new("tofu");
    chain(&site, "a");
    site.ok("up");
    chain(&site, "b");
    for (line, question, done) in
        [("up", "Apply it?", "updated"), ("destroy", "Destroy them?", "destroyed")]
    {
        for (answer, code, outcome) in [("", 1, "refused"), ("yes", 0, done)] {
            let ran = site.on_a_terminal(line, answer);
            assert!(ran.stderr.contains(question) && ran.code == Some(code), "{ran:#?}");
            assert!(ran.stdout.contains(&format!("net: {outcome}")), "{ran:#?}");
        }
    }
}

fn a_saved_plan_is_applied_exactly_and_once(program: &str) {
    let site = Site::new(program);
    chain(&site, "a");
    site.fails("preview --out project.yaml", "is not a plan");
    site.ok("preview --out plan");
    assert_eq!(fs::metadata(site.path("plan")).unwrap().permissions().mode() & 0o777, 0o600);
    site.write("net/more.tf", "resource \"terraform_data\" \"unreviewed\" {}");
    let ran = site.run("up --plan plan");
    assert!(ran.code == Some(0) && ran.stderr.contains("another preview and up: app"), "{ran:#?}");
    assert_eq!(site.sandbox.ok(&["resources", "shop", "net"]), "terraform_data.net\n");
    site.fails("up --plan plan", "the plan is stale");

    site.ok("preview --changed --out plan");
    site.ok("up --plan plan");
    assert_eq!(site.commands(), ["net apply", "app apply"]);
    assert_eq!(site.ok("up"), "net: unchanged\napp: unchanged\n");
}

fn a_command_runs_on_the_units_variables_and_state(program: &str) {
    for state in ["store", "module"] {
        let site = Site::new(program);
        site.write("app/main.tf", APP);
        site.project(&format!(
            "app: {{tofu: {{module: ./app, state: {state}}}, args: {{net: a}}}}"
        ));
        site.ok("exec app -- import terraform_data.app found");
        assert_eq!(site.ok("exec app -- state list"), "terraform_data.app\n");
        assert!(site.ok("exec app -- state pull").contains("found"));
        assert_eq!(site.run("exec app -- plan -detailed-exitcode").code, Some(2));
        assert!(site.ok("up").contains("update terraform_data.app"));
        site.fails("exec ap -- plan", r#"did you mean \"app\""#);
        assert_eq!(site.path("app/terraform.tfstate").exists(), state == "module");
    }
}
