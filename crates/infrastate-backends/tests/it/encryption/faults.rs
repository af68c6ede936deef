//! What a wrong configuration, a broken program and a forged state are answered with.

use infrastate_model::StateHeader;
use infrastate_model::tofu::{EncryptedState, KeyMetadata};

use super::*;

#[tokio::test]
async fn a_fault_names_its_line_and_no_secret() {
    let declarations = "variable \"unset\" {}\nlocals {\n a = local.b\n b = local.a\n}";
    let passphrase = |expression: &str| body("pbkdf2", &format!("passphrase = {expression}"));
    let script = |text: &str| body("external", &format!("command = [\"sh\", \"-c\", {text:?}]"));
    let mut refusals = Vec::new();
    for body in [
        passphrase("var.unset"),
        passphrase("var.unknown"),
        passphrase("local.a"),
        passphrase("my-hunter2"),
        passphrase("hunter2.hunter2"),
        passphrase("hunter2(1)"),
        passphrase("try(bcrypt(\"hunter2\"), \"another\")"),
        passphrase("data.vault.secret.value"),
        passphrase("file(\"hunter2\")"),
        passphrase("[\"hunter2\"]"),
        passphrase("\"hunter2\" \"hunter2\""),
        passphrase("\"hunter2\""),
        passphrase("\"hunter2\"\npepper = \"hunter2\""),
        body("pbkdf2", ""),
        body("pbkdf2", "chain = key_provider.pbkdf2.k"),
        body("pbkdf2", "chain = \"hunter2\""),
        body("hsm", ""),
        "state { enforced = true }".to_owned(),
        "state { method = method.aes_gcm.m }".to_owned(),
        body("external", "command = [\"./absent\", \"hunter2\"]"),
        script("echo hunter2 >&2; exit 3"),
        script("echo hunter2"),
        script("yes hunter2"),
    ] {
        let checkout = Checkout::new(&[("main.tf", &block(&body)), ("variables.tf", declarations)]);
        refusals.push(checkout.hide_path(checkout.encrypt().await.unwrap_err()));
    }
    let twice = Checkout::new(&[("a.tf", &block("")), ("b.tf", &block(""))]);
    refusals.push(twice.hide_path(twice.encrypt().await.unwrap_err()));
    let exported = Checkout::new(&[]).with_env("TF_ENCRYPTION", "{\n\"state\": hunter2}");
    refusals.push(exported.encrypt().await.unwrap_err().to_string());

    assert!(!format!("{refusals:?} {:?}", exported.encryption()).contains("hunter2"));
    insta::assert_snapshot!(refusals.join("\n"));
}

#[tokio::test]
async fn locals_that_double_are_refused() {
    let doubling = (1..30).map(|n| format!("l{n} = [local.l{0}, local.l{0}]\n", n - 1));
    let locals = format!("locals {{\nl0 = \"x\"\n{}}}", String::from_iter(doubling));
    let main = block(&body("pbkdf2", "passphrase = local.l29"));
    let checkout = Checkout::new(&[("main.tf", &main), ("locals.tf", &locals)]);
    let refusal = checkout.encrypt().await.unwrap_err().to_string();
    assert!(refusal.ends_with("a value is over the limit of 1 MiB"), "{refusal}");
}

#[tokio::test]
async fn metadata_cannot_ask_for_unbounded_work() {
    let checkout = Checkout::of(&body("pbkdf2", "passphrase = \"sixteen or more characters\""));
    for (iterations, length) in [(4_000_000_000_u64, 32), (19_000_000, 1024), (1, 1 << 30)] {
        let entry = format!(
            r#"{{"salt":"AA==","iterations":{iterations},"hash_function":"sha256","key_length":{length}}}"#
        );
        let metadata =
            KeyMetadata::from([("key_provider.pbkdf2.k".to_owned(), entry.into_bytes())]);
        let header = StateHeader::from_bytes(CLEAR).unwrap();
        let refusal = checkout.open(EncryptedState::envelope(&header, &metadata, &[0; 40])).await;
        let refusal = refusal.unwrap_err().to_string();
        assert!(refusal.contains("the state's metadata cannot be used"), "{refusal}");
    }
}

#[tokio::test]
async fn metadata_cannot_steer_a_call_to_a_vault() {
    let vault = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = vault.local_addr().unwrap();
    let attributes =
        format!("vault_uri = \"https://{address}\"\nvault_key_name = \"k\"\nkey_length = 32");
    let checkout = Checkout::of(&body("azure_vault", &format!("{attributes}\nuse_cli = false")));
    let entry = br#"{"ciphertext": "AA==", "key_version": "../other/v1"}"#;
    let metadata = KeyMetadata::from([("key_provider.azure_vault.k".to_owned(), entry.to_vec())]);
    let header = StateHeader::from_bytes(CLEAR).unwrap();
    let refusal = checkout.open(EncryptedState::envelope(&header, &metadata, &[0; 40])).await;
    let refusal = refusal.unwrap_err().to_string();
    assert!(refusal.ends_with("is damaged, or another provider's"), "{refusal}");
}

#[tokio::test]
async fn a_file_in_an_unknown_encoding_does_not_pass_for_one_with_no_encryption() {
    let (checkout, text) = (Checkout::new(&[]), block(&body("external", KEY_COMMAND)));
    checkout.write("main.tf", Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)));
    let refusal = checkout.hide_path(checkout.encrypt().await.unwrap_err());
    assert!(refusal.starts_with("main.tf is not text"), "{refusal}");
}
