//! `--dir`, and the verbs on a tree of local states.

use std::fs;

use infrastate_test_support::services;
use infrastate_test_support::tofu::{Client, Module};

use crate::sandbox::{Sandbox, state};

#[test]
fn a_working_directory_is_read_through_its_backend() {
    let sandbox = Sandbox::new();
    for directory in ["app/.terraform", "app/terraform.tfstate.d/blue"] {
        fs::create_dir_all(sandbox.path().join(directory)).unwrap();
    }
    let file = "app/terraform.tfstate.d/blue/terraform.tfstate";
    sandbox.write(file, state(1));
    assert!(
        sandbox.refused(&["outputs", "--dir", "app"]).contains("\"default\" of app has no state")
    );

    let expected = sandbox.ok(&["outputs", "--json", "--file", file]);
    assert_eq!(sandbox.ok(&["outputs", "--json", "--dir", "app", "--workspace", "blue"]), expected);
    sandbox.write("app/.terraform/environment", "blue");
    assert_eq!(sandbox.ok(&["outputs", "--json", "--dir", "app"]), expected);
    assert_eq!(sandbox.ok(&["--backend", "tofu+local://.", "pull", "app", "blue"]), state(1));

    sandbox.write("app/.terraform/terraform.tfstate", r#"{"backend": {"type": "azurerm"}}"#);
    assert!(
        sandbox.refused(&["resources", "--dir", "app"]).contains("\"azurerm\" is not supported")
    );
}

#[test]
#[ignore = "needs tofu, terraform and kube-apiserver"]
fn a_recorded_kubernetes_backend_is_followed() {
    for client in Client::BOTH {
        let (suffix, kubeconfig) = (services::unique("dir"), services::kubeconfig());
        let block = format!(
            "backend \"kubernetes\" {{\nsecret_suffix = {suffix:?}\nconfig_path = {kubeconfig:?}\n}}"
        );
        let module = Module::new(client)
            .with_backend(&block)
            .with_file("main.tf", r#"output "space" { value = terraform.workspace }"#);
        module.init();
        module.ok(&["workspace", "new", "blue"]);
        module.apply();
        let outputs = Sandbox::new().ok(&["outputs", "--dir", module.path().to_str().unwrap()]);
        assert_eq!(outputs, "space = \"blue\"\n");
    }
}
