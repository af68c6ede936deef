//! Which key opens a state, and which one writes it.

use infrastate_model::StateDocument;
use infrastate_storage::ErrorKind;
use infrastate_storage::encryption::Encryption;

use super::*;

const PASSPHRASE: &str = "a test passphrase, not secret";

fn key_providers(stored: &Bytes) -> Vec<String> {
    match StateDocument::from_bytes(stored.clone()).unwrap() {
        StateDocument::Encrypted(state) => state.key_providers(),
        _ => Vec::new(),
    }
}

/// The providers `old` and `new`, a method for each, and `clear`.
fn rotation(state: &str) -> Checkout {
    let each = ["old", "new"].map(|name| {
        format!(
            "key_provider \"external\" \"{name}\" {{ command = [\"sh\", \"key.sh\", \"{name}\"] }}\n\
             method \"aes_gcm\" \"{name}\" {{ keys = key_provider.external.{name} }}\n"
        )
    });
    Checkout::of(&format!(
        "{}method \"unencrypted\" \"clear\" {{}}\nstate {{\n{state}\n}}",
        each.concat()
    ))
}

#[tokio::test]
async fn states_that_tofu_wrote_open() {
    let chained = format!(
        r#"key_provider "external" "e" {{ {KEY_COMMAND} }}
        key_provider "pbkdf2" "k" {{
          chain                    = key_provider.external.e
          encrypted_metadata_alias = "renamed"
        }}
        method "aes_gcm" "m" {{
          keys = key_provider.pbkdf2.k
          aad  = [1, 2, 3]
        }}
        state {{ method = method.aes_gcm.m }}"#
    );
    for (name, body) in [
        ("pbkdf2", body("pbkdf2", &format!("passphrase = {PASSPHRASE:?}"))),
        ("external", body("external", KEY_COMMAND)),
        ("chained", chained),
    ] {
        let clear = Checkout::of(&body).open(sample(&format!("{name}.tfstate"))).await.unwrap();
        assert_eq!(clear, sample(&format!("{name}.plain.json")), "{name}");
    }
}

#[tokio::test]
async fn a_passphrase_alone_says_what_else_a_state_needs() {
    let refusal = Encryption::passphrase(PASSPHRASE).open(sample("chained.tfstate")).await;
    assert!(refusal.unwrap_err().to_string().ends_with("needs its `encryption` block"));
}

#[tokio::test]
async fn a_change_asks_for_no_second_key() {
    let checkout = rotation("method = method.aes_gcm.new");
    let (encryption, stored) = (checkout.encryption(), checkout.encrypt().await.unwrap());
    let state = encryption.open(stored.clone()).await.unwrap();
    let changed = encryption.encrypt(CLEAR.into(), Some(&state)).await.unwrap();
    assert_eq!(checkout.asked().unwrap(), "new|new|");
    assert_ne!(changed, stored, "the nonce must be new");
    assert_eq!(checkout.open(changed).await.unwrap(), CLEAR);
}

#[tokio::test]
async fn a_state_leaves_its_fallback_key_but_never_becomes_clear() {
    let stored = rotation("method = method.aes_gcm.old").encrypt().await.unwrap();
    for (first, expected) in [("aes_gcm.new", "new"), ("unencrypted.clear", "old")] {
        let checkout = rotation(&format!(
            "method = method.{first}\nfallback {{ method = method.aes_gcm.old }}"
        ));
        let encryption = checkout.encryption();
        let state = encryption.open(stored.clone()).await.unwrap();
        let changed = encryption.encrypt(CLEAR.into(), Some(&state)).await.unwrap();
        assert_eq!(key_providers(&changed), [format!("key_provider.external.{expected}")]);
    }
}

#[tokio::test]
async fn a_clear_state_is_trusted_only_where_tofu_trusts_it() {
    let strict = rotation("method = method.aes_gcm.new");
    assert_eq!(strict.open(CLEAR).await.unwrap_err().kind(), ErrorKind::InvalidState);

    let migrating = "method = method.aes_gcm.new\nfallback { method = method.unencrypted.clear }";
    let checkout = rotation(migrating);
    let state = checkout.encryption().open(CLEAR.into()).await.unwrap();
    assert_eq!((strict.asked(), checkout.asked()), (None, None));
    let stored = checkout.encryption().encrypt(CLEAR.into(), Some(&state)).await.unwrap();
    assert_eq!(key_providers(&stored), ["key_provider.external.new"]);

    let enforced = rotation(migrating).with_env("TF_ENCRYPTION", "state { enforced = true }");
    let refusal = enforced.open(CLEAR).await.unwrap_err().to_string();
    assert!(refusal.ends_with("`enforced` forbids an unencrypted method"), "{refusal}");
}

#[tokio::test]
async fn a_directory_that_encrypts_no_state_has_no_keys() {
    let only_plans = body("external", KEY_COMMAND).replace("state {", "plan {");
    for checkout in [Checkout::new(&[("main.tf", "# encryption")]), Checkout::of(&only_plans)] {
        assert_eq!(checkout.open(CLEAR).await.unwrap(), CLEAR);
        assert_eq!(checkout.encrypt().await.unwrap(), CLEAR);
        let refusal = checkout.open(sample("external.tfstate")).await.unwrap_err();
        assert_eq!((refusal.kind(), checkout.asked()), (ErrorKind::Encrypted, None));
    }
}

#[tokio::test]
async fn a_state_starts_no_command_that_its_method_does_not_name() {
    let checkout = rotation("method = method.aes_gcm.new");
    let stored = rotation("method = method.aes_gcm.old").encrypt().await.unwrap();
    let refusal = checkout.open(stored).await.unwrap_err();
    assert_eq!((refusal.kind(), checkout.asked()), (ErrorKind::InvalidState, None));
}

#[tokio::test]
async fn a_program_is_found_from_the_directory_and_gets_the_callers_variables() {
    let checkout =
        Checkout::of(&body("external", r#"command = ["${path.module}/shell", "wrap.sh"]"#));
    std::os::unix::fs::symlink("/bin/sh", checkout.path().join("shell")).unwrap();
    checkout.write("wrap.sh", "sh key.sh \"$GIVEN\"");
    let checkout = checkout.with_env("GIVEN", "a value");
    checkout.encrypt().await.unwrap();
    assert_eq!(checkout.asked().unwrap(), "a value|");
}
