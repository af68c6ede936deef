//! Modules whose state was copied to the store, as the first release adopted them, and is still read
//! where it was.

use std::fs;

use infrastate_test_support::services;
use infrastate_test_support::tofu::s3_backend;

use super::{Site, files, with_both};

with_both!(a_reader_of_the_module_s_file_gets_each_change, a_backend_s_copy_is_kept_up);

const NETWORK: &str = r#"
    variable "cidr" { default = "first" }
    resource "terraform_data" "net" { input = var.cidr }
    output "cidr" { value = var.cidr }"#;

fn project(site: &Site, state: &str, cidr: &str, more: &str) {
    let tofu = format!("{{module: ./network, {state}}}");
    site.project(&format!("network: {{tofu: {tofu}, args: {{cidr: {cidr}}}}}\n{more}"));
}

/// The unit `network`, whose state has moved on in the store since the module last had it.
fn adopted(program: &str, backend: &str) -> Site {
    let site = Site::new(program);
    site.write("network/main.tf", &format!("{NETWORK}\nterraform {{\n{backend}\n}}"));
    site.plain("network", "init");
    site.plain("network", "apply -auto-approve");
    for (state, cidr) in [("", "first"), ("state: store", "first"), ("state: store", "second")] {
        project(&site, state, cidr, "");
        site.ok("up");
    }
    site
}

fn a_reader_of_the_module_s_file_gets_each_change(program: &str) {
    let site = adopted(program, "");
    site.write(
        "app/main.tf",
        r#"
        data "terraform_remote_state" "network" {
          backend = "local"
          config  = { path = "../network/terraform.tfstate" }
        }
        output "allowed" { value = data.terraform_remote_state.network.outputs.cidr }"#,
    );
    let original = site.read("network/terraform.tfstate");
    for cidr in ["second", "third"] {
        project(&site, "", cidr, "app: {tofu: ./app, depends_on: network}");
        site.ok("up");
        assert_eq!(site.sandbox.ok(&["outputs", "shop", "app"]), format!("allowed = {cidr:?}\n"));
        let stored = site.sandbox.ok(&["pull", "shop", "network"]);
        assert_eq!(site.read("network/terraform.tfstate"), stored);
    }
    assert_eq!(Vec::from_iter(files(&site.path("work/replaced")).into_values()), [original]);

    site.ok("destroy");
    assert!(!site.read("network/terraform.tfstate").contains("terraform_data"));
}

fn a_backend_s_copy_is_kept_up(program: &str) {
    let key = services::unique("copy");
    let site = adopted(program, &s3_backend(&services::s3_endpoint(), services::S3_BUCKET, &key));
    project(&site, "", "second", "");
    assert!(site.ok("up").contains("update 1"));
    site.plain("network", "plan -detailed-exitcode -var cidr=second");

    // The record knows of the copy, so a fresh checkout keeps it up too.
    fs::remove_dir_all(site.path("network/.terraform")).unwrap();
    project(&site, "", "third", "");
    site.ok("up");
    assert_eq!(site.ok("up"), "network: unchanged\n");
    site.plain("network", "init");
    site.plain("network", "plan -detailed-exitcode -var cidr=third");
    assert_eq!(files(&site.path("work/replaced")).len(), 1);

    project(&site, "state: module", "third", "");
    site.ok("up");
    site.sandbox.refused(&["pull", "shop", "network"]);
    site.plain("network", "plan -detailed-exitcode -var cidr=third");
}

#[test]
#[ignore = "needs tofu"]
fn a_copy_that_has_overtaken_the_state_is_not_replaced() {
    let site = adopted("tofu", "backend \"local\" { path = \"kept.tfstate\" }");
    project(&site, "", "second", "");
    for cidr in ["fourth", "fifth"] {
        site.plain("network", &format!("apply -auto-approve -var cidr={cidr}"));
    }
    site.fails("up", "has changed since the store's did");
}
