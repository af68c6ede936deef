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
    let refusal = sandbox.refused(&["lock", "--dir", "app", "--workspace", "blue", "--", "true"]);
    assert!(refusal.contains("has no workspace \"blue\""), "{refusal}");
    fs::create_dir_all(sandbox.path().join("app/terraform.tfstate.d/blue")).unwrap();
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

#[test]
#[ignore = "needs tofu and terraform"]
fn an_edited_block_stops_a_write_and_an_overridden_one_does_not() {
    for client in Client::BOTH {
        let (sandbox, module) = (Sandbox::new(), Module::new(client));
        let block = |path| format!("terraform {{\nbackend \"local\" {{ path = \"{path}\" }}\n}}\n");
        let push = ["push", "--force", "--dir", module.path().to_str().unwrap(), "one.json"];
        sandbox.write("one.json", state(1));
        module.write("main.tf", block("unused"));
        module.ok(&["init", "-backend-config=path=prod"]);
        let output = sandbox.command(&push).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success() && said.contains("with path \"prod\""), "{said}");

        module.write("main.tf", block("staging"));
        sandbox.write("one.json", state(2));
        let refusal = sandbox.refused(&push);
        assert!(refusal.contains("path in its backend block is not what init"), "{refusal}");
        assert_eq!(fs::read_to_string(module.path().join("prod")).unwrap(), state(1));
    }
}

#[test]
fn unlock_gives_no_all_clear_where_it_cannot_see_the_lock() {
    use std::io::{BufRead, BufReader, Write};
    let bucket = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = bucket.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in bucket.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let answer = "HTTP/1.1 404 Not Found\r\nconnection: close\r\n\r\n\
                          <Error><Code>NoSuchKey</Code></Error>";
            stream.write_all(answer.as_bytes()).unwrap();
        }
    });
    let url = format!("tofu+s3://b?endpoint=http://{address}&access_key=a&secret_key=s");
    let refusal = Sandbox::new().refused(&["--backend", &url, "unlock", "app", "default"]);
    assert!(refusal.contains("how the clients lock"), "{refusal}");
}
