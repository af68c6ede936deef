//! First runs in which a misspelt name would deploy a module a second time.

use std::fs;

use super::{Site, with_both};

with_both!(a_misspelt_backend_key_or_workspace_needs_consent);

const DATABASE: &str = r#"
    resource "terraform_data" "db" {
      provisioner "local-exec" { command = "echo made >> @SITE/made" }
    }"#;

fn a_misspelt_backend_key_or_workspace_needs_consent(program: &str) {
    let site = Site::new(program);
    site.write("db/main.tf", &format!("{DATABASE}\nterraform {{\n backend \"local\" {{}}\n}}"));
    site.plain("db", "init -backend-config=path=../prod.tfstate");
    site.plain("db", "apply -auto-approve");
    let up = |keys: &str, place: &str| {
        site.project(&format!("db: {{tofu: {{module: ./db, {keys}}}}}"));
        let said = site.fails("up", "replace its state");
        assert!(said.contains(place), "{said}");
    };
    up("backend_config: {path: ../prdo.tfstate}", "(path ../prod.tfstate)");
    up("workspace: live", "default");

    // A fresh checkout has no trace of what was last used.
    site.plain("db", "workspace new staging");
    site.plain("db", "apply -auto-approve");
    fs::remove_dir_all(site.path("db/.terraform")).unwrap();
    for _ in 0..2 {
        up("workspace: stagnig", "staging");
    }
    assert_eq!(site.read("made"), "made\nmade\n");
    assert!(site.ok("up --yes").starts_with("db: updated"));
    assert_eq!(site.ok("up"), "db: unchanged\n");
}

#[test]
#[ignore = "needs tofu"]
fn a_misspelt_workspace_of_a_module_with_no_backend_needs_consent() {
    let site = Site::new("tofu");
    site.write("db/main.tf", DATABASE);
    for line in ["workspace new prod", "apply -auto-approve", "workspace select default"] {
        site.plain("db", line);
    }
    site.project("db: {tofu: {module: ./db, workspace: prdo}}");
    site.fails("up", "replace its state");
    assert_eq!(site.read("made"), "made\n");

    site.project("db: {tofu: {module: ./db, workspace: testing}}");
    assert!(site.ok("up").starts_with("db: updated"));
}
