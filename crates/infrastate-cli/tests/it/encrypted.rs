use crate::sandbox::{Ran, Sandbox, sample};

const PASSPHRASE: &str = "example-passphrase-for-tests";

fn with_passphrase(sandbox: &Sandbox, passphrase: &str, args: &[&str]) -> Ran {
    Ran::of(sandbox.command(args).env("INFRASTATE_PASSPHRASE", passphrase))
}

#[test]
fn every_reading_verb_opens_it_with_the_passphrase_and_asks_for_it_without() {
    let sandbox = Sandbox::new();
    let sealed = sample("tofu-encrypted");
    sandbox.ok(&["push", "shop", "prod", &sealed]);
    assert_eq!(sandbox.ok(&["pull", "shop", "prod"]), std::fs::read_to_string(&sealed).unwrap());
    let clear =
        with_passphrase(&sandbox, PASSPHRASE, &["pull", "shop", "prod", "--decrypt"]).stdout;
    let state: serde_json::Value = serde_json::from_str(&clear).unwrap();
    let id = state["resources"][0]["instances"][0]["attributes"]["id"].as_str().unwrap();
    sandbox.write("clear.json", &clear);
    sandbox.write("passphrase", format!("\u{feff}{PASSPHRASE}\r\n"));
    let plain = "--backend=sqlite://plain.db";
    sandbox.ok(&[plain, "push", "shop", "prod", "clear.json"]);

    for args in [
        &["outputs", "shop", "prod", "--json"][..],
        &["resources", "shop", "prod"],
        &["diff", "shop", "prod", "--file", &sample("tofu-modules")],
        &["find", id],
    ] {
        let expected = sandbox.ok(&[&[plain], args].concat());
        assert!(!expected.is_empty());
        assert_eq!(sandbox.ok(&[args, &["--passphrase-file", "passphrase"]].concat()), expected);
        let refusal = sandbox.refused(args);
        assert!(refusal.contains("$INFRASTATE_PASSPHRASE or with --passphrase-file"), "{refusal}");
    }
}

#[test]
fn a_wrong_passphrase_is_named_and_not_repeated() {
    let sandbox = Sandbox::new();
    let args = ["resources", "--file", &sample("tofu-encrypted")];
    let ran = with_passphrase(&sandbox, "a guess of mine", &args);
    assert_eq!(ran.code, Some(1));
    assert!(ran.stderr.contains("passphrase is wrong") && !ran.stderr.contains("guess"), "{ran:?}");

    sandbox.write("empty", "\n");
    let refusal = sandbox.refused(&[&args[..], &["--passphrase-file", "empty"]].concat());
    assert_eq!(refusal, "error: empty: the passphrase is empty\n");
}

/// A directory `app` whose state is encrypted with the passphrase in its variables file.
fn with_directory() -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path().join("app")).unwrap();
    let configuration = r#"variable "passphrases" { type = map(string) }
        terraform {
          encryption {
            key_provider "pbkdf2" "k" {
              passphrase    = var.passphrases[terraform.workspace]
              iterations    = 200000
              hash_function = "sha256"
            }
            method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
            state { method = method.aes_gcm.m }
          }
        }"#;
    sandbox.write("app/main.tf", configuration);
    sandbox.write("app/terraform.tfvars", format!("passphrases = {{ default = {PASSPHRASE:?} }}"));
    sandbox
}

#[test]
fn a_directory_gives_every_verb_its_keys() {
    let sandbox = with_directory();
    for serial in [1, 2] {
        sandbox.write("clear.json", crate::sandbox::state(serial));
        sandbox.ok(&["push", "--dir", "app", "clear.json"]);
        assert!(!sandbox.ok(&["pull", "--dir", "app"]).contains("secret"));
    }
    assert_eq!(sandbox.ok(&["pull", "--decrypt", "--dir", "app"]), crate::sandbox::state(2));
    assert_eq!(sandbox.ok(&["outputs", "--dir", "app"]), "size = 2\ntoken = <sensitive>\n");
    sandbox.write("clear.json", crate::sandbox::state(3));
    assert!(sandbox.ok(&["diff", "--dir", "app", "--file", "clear.json"]).contains("size"));

    sandbox.write(
        "p.yaml",
        "{project: p, units: {base: {state: {dir: app}, outputs: {size: number}}}}",
    );
    assert!(sandbox.ok(&["up", "p.yaml"]).starts_with("base: updated"));

    std::fs::remove_file(sandbox.path().join("app/terraform.tfvars")).unwrap();
    sandbox.ok(&["pull", "--dir", "app"]);
    for args in
        [&["outputs", "--dir", "app"][..], &["push", "--dir", "app", "clear.json", "--force"]]
    {
        let refusal = sandbox.refused(args);
        assert!(refusal.contains("main.tf:5: var.passphrases has no value"), "{refusal}");
    }
    let ran = with_passphrase(&sandbox, PASSPHRASE, &["outputs", "--dir", "app"]);
    assert!(ran.stdout.starts_with("size = 2"), "{ran:?}");
}

#[test]
fn a_clear_state_in_a_directory_that_encrypts_is_not_trusted() {
    let sandbox = with_directory();
    sandbox.write("app/terraform.tfstate", crate::sandbox::state(1));
    sandbox.write("p.yaml", "{project: p, units: {base: {state: app}}}");
    assert!(sandbox.refused(&["outputs", "--dir", "app"]).contains("no `unencrypted` method"));
    assert!(sandbox.run(&["up", "p.yaml"]).stdout.contains("no `unencrypted` method"));
    assert_eq!(sandbox.ok(&["pull", "--dir", "app"]), crate::sandbox::state(1));
}
