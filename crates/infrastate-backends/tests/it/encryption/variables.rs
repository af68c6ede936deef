//! Which value a variable of a key gets.

use super::*;

fn asking_for(expression: &str) -> Checkout {
    let main = block(&body("external", &format!(r#"command = ["sh", "key.sh", {expression}]"#)));
    let checkout = Checkout::new(&[
        ("main.tf", &main),
        ("variables.tf", "variable \"pass\" {}"),
        ("terraform.tfvars", "pass = \"dev\""),
        ("prod.tfvars", "pass = \"prod\""),
        ("my test.json", r#"{"pass": "test"}"#),
    ]);
    checkout.with_env("TF_CLI_ARGS", "").with_env("TF_CLI_ARGS_apply", "")
}

#[tokio::test]
async fn options_beat_files_in_tofus_order() {
    for (exported, arguments, files, expected) in [
        ("dev", "-no-color", "", "dev|"),
        ("other", "", "prod.tfvars", "prod|"),
        ("", "", "prod.tfvars,my test.json", "test|"),
        ("", "-var-file 'my test.json'", "", "test|"),
        ("", "-var-file=prod.tfvars -var 'pass=a=b c'", "", "a=b c|"),
        ("", "-var=pass=early", "prod.tfvars", "prod|"),
    ] {
        let mut checkout = asking_for("var.pass").with_env("TF_VAR_pass", exported);
        checkout = checkout.with_env("TF_CLI_ARGS", arguments);
        let files = files.split_terminator(',');
        checkout.options = files.fold(checkout.options, DirectoryOptions::with_var_file);
        checkout.encrypt().await.unwrap();
        assert_eq!(checkout.asked().unwrap(), expected);
    }
}

#[tokio::test]
async fn a_key_that_is_in_doubt_encrypts_nothing() {
    let overridden = asking_for("var.pass").with_env("TF_VAR_pass", "hunter2");
    let refusal = overridden.hide_path(overridden.encrypt().await.unwrap_err());
    assert!(refusal.starts_with("terraform.tfvars:1: this overrides"), "{refusal}");
    assert!(!refusal.contains("hunter2") && overridden.asked().is_none());

    let misspelt = asking_for("var.pass").with_env("TF_CLI_ARGS", "-var-file=prdo.tfvars");
    let refusal = misspelt.hide_path(misspelt.encrypt().await.unwrap_err());
    assert_eq!(refusal, "prdo.tfvars: this variables file does not exist");
}

#[tokio::test]
async fn a_wrong_key_names_where_its_variables_are_from() {
    let checkout = asking_for("var.pass").with_env("TF_VAR_pass", "");
    let stored = checkout.encrypt().await.unwrap();
    checkout.write("key.sh", KEY_PROGRAM.replace("\"a2tr", "\"b2tr"));
    let refusal = checkout.hide_path(checkout.open(stored).await.unwrap_err());
    assert!(refusal.ends_with("(var.pass is from terraform.tfvars:1)"), "{refusal}");
}

#[tokio::test]
async fn digests_are_spelt_as_tofu_spells_them() {
    let checkout = asking_for(r#"md5("abc"), sha1("abc"), sha256("abc"), base64sha256("abc")"#);
    checkout.encrypt().await.unwrap();
    let expected = "900150983cd24fb0d6963f7d28e17f72|a9993e364706816aba3e25717850c26c9cd0d89d|\
                    ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad|\
                    ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0=|";
    assert_eq!(checkout.asked().unwrap(), expected);
}

#[tokio::test]
async fn force_does_not_replace_a_state_that_the_key_cannot_open() {
    use infrastate_model::{CheckedState, StateQuery};
    use infrastate_storage::{Engine, Key, MemoryStore, WriteOptions};

    let (storage, checkout) = (Engine::new(MemoryStore::new()), asking_for("\"any\""));
    let key = Key::state(StateQuery::new("shop", "prod").unwrap());
    let push = async |options| {
        let state = CheckedState::from_bytes(Bytes::from(CLEAR)).unwrap();
        checkout.encryption().push(&storage, &key, state, options).await
    };
    let forced = WriteOptions::new().with_force(true);
    push(forced.clone()).await.unwrap();
    checkout.write("key.sh", KEY_PROGRAM.replace("\"a2tr", "\"b2tr"));
    assert!(push(forced.clone()).await.unwrap_err().to_string().contains("is wrong"));
    assert_eq!(push(forced.with_replace_encrypted(true)).await.unwrap().number(), Some(2));
}
