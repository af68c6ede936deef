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
