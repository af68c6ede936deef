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

    sandbox.write("app/.terraform/terraform.tfstate", r#"{"backend": {"type": "cos"}}"#);
    assert!(sandbox.refused(&["resources", "--dir", "app"]).contains("\"cos\" is not supported"));
}

#[cfg(target_os = "linux")]
#[test]
fn with_a_directory_a_verb_takes_only_its_own_arguments() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path().join("app")).unwrap();
    sandbox.write("one.json", state(1));
    sandbox.write("two.json", state(2));

    sandbox.ok(&["push", "one.json", "--dir=app"]);
    sandbox.ok(&["push", "--dir", "app", "--workspace", "blue", "two.json"]);
    assert_eq!(sandbox.ok(&["pull", "--dir", "app"]), state(1));
    assert_eq!(sandbox.ok(&["pull", "--dir", "app", "--workspace", "blue"]), state(2));
    sandbox.ok(&["diff", "--dir", "app", "--file", "two.json"]);
    sandbox.ok(&["unlock", "--dir", "app", "some-id"]);
    for verb in [&["history"][..], &["restore", "1"], &["diff", "1", "2"]] {
        let refusal = sandbox.refused(&[verb, &["--dir", "app"]].concat());
        assert!(refusal.contains("history"), "{refusal}");
    }
    sandbox.ok(&["remove", "--dir", "app", "--workspace", "blue", "--force"]);
    assert!(!sandbox.path().join("app/terraform.tfstate.d/blue").exists());
    assert!(!sandbox.path().join("infrastate.db").exists());

    let misuses: [(&[&str], &str); 4] = [
        (&["pull", "--dir", "app", "shop", "prod"], "unexpected argument 'shop'"),
        (&["pull", "shop", "prod", "--workspace", "blue"], "--dir"),
        (&["push", "--dir", "app"], "<FILE>"),
        (&["push", "--dir", "app", "--env", "prod", "two.json"], "--workspace"),
    ];
    for (arguments, advice) in misuses {
        let output = sandbox.command(arguments).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && said.contains(advice), "{arguments:?}: {said}");
    }
    assert_eq!(sandbox.ok(&["pull", "--dir", "app"]), state(1));
}

#[cfg(target_os = "linux")]
#[test]
fn a_lock_on_one_directory_is_not_claimed_in_another() {
    let sandbox = Sandbox::new();
    for directory in ["app", "other"] {
        fs::create_dir(sandbox.path().join(directory)).unwrap();
    }
    sandbox.write("one.json", state(1));
    let locked = ["lock", "--dir", "app", "--", env!("CARGO_BIN_EXE_infrastate")];
    sandbox.ok(&[&locked[..], &["push", "--dir", "other", "one.json"]].concat());
    let refusal = sandbox.refused(&[&locked[..], &["unlock", "--dir", "app"]].concat());
    assert!(refusal.contains("of app is locked by"), "{refusal}");
    // After `--`, the option is the command's.
    sandbox.ok(&["lock", "shop", "prod", "--", "true", "--dir", "app"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_state_behind_a_link_is_read_and_written_through_it() {
    use std::os::unix::fs::symlink;
    let sandbox = Sandbox::new();
    for directory in ["app", "shared/blue"] {
        fs::create_dir_all(sandbox.path().join(directory)).unwrap();
    }
    symlink("../shared/default", sandbox.path().join("app/terraform.tfstate")).unwrap();
    symlink("../shared", sandbox.path().join("app/terraform.tfstate.d")).unwrap();
    sandbox.write("two.json", state(2));
    for (workspace, file) in
        [("default", "shared/default"), ("blue", "shared/blue/terraform.tfstate")]
    {
        let target = sandbox.write(file, state(1));
        assert_eq!(sandbox.ok(&["pull", "--dir", "app", "--workspace", workspace]), state(1));
        sandbox.ok(&["push", "--dir", "app", "--workspace", workspace, "two.json"]);
        assert_eq!(fs::read_to_string(target).unwrap(), state(2));
    }
    assert!(sandbox.path().join("app/terraform.tfstate").is_symlink());
    let by_url = sandbox.refused(&["--backend", "tofu+local://.", "pull", "app", "default"]);
    assert!(by_url.contains("follow_links"), "{by_url}");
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
