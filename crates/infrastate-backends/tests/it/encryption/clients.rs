//! Each key provider with the real `tofu`: we read its state, and it reads ours.

use infrastate_model::{CheckedState, StateSummary};
use infrastate_storage::{StateStorageExt, WriteOptions};
use infrastate_test_support::clouds::{self, Variables};
use infrastate_test_support::tofu::{Client, Module};

use super::*;

const STATE: &str = "terraform.tfstate";
const FAST: &str = "iterations = 200000\nhash_function = \"sha256\"";

/// Edits the payload with the `sed` command in its argument.
const METHOD_PROGRAM: &str = r#"
echo '{"magic": "OpenTofu-External-Encryption-Method", "version": 1}'
sed -e 's/"key": *"[^"]*", *//' -e "$1"
"#;

fn module(body: &str, variables: &Variables) -> (Module, DirectoryOptions) {
    let module = Module::new(Client::Tofu)
        .with_file("main.tf", block(body))
        .with_file("outputs.tf", "output \"word\" { value = \"theirs\" }")
        .with_file("key.sh", KEY_PROGRAM)
        .with_file("method.sh", METHOD_PROGRAM);
    variables.iter().fold((module, DirectoryOptions::new()), |(module, options), (name, value)| {
        (module.with_env(name, value), options.with_env(*name, value))
    })
}

async fn round_trip(body: &str, variables: Variables) {
    let (module, options) = module(body, &variables);
    module.apply();
    let encryption = directory::encryption(module.path(), options.clone()).unwrap();
    let registry = infrastate_backends::registry();
    let (storage, key) = directory::open(&registry, module.path(), options).await.unwrap();
    let theirs = storage.get(&key).await.unwrap().unwrap().into_bytes();
    let clear = encryption.open(theirs).await.unwrap().into_bytes();
    let summary = StateSummary::from_bytes(&clear).unwrap();
    assert_eq!(summary.outputs().get("word").unwrap().value().as_str(), Some("theirs"));

    for (serial, word) in [(8, "under-their-key"), (9, "under-a-new-key")] {
        let changed = str::from_utf8(&clear).unwrap().replace("theirs", word);
        let changed = infrastate_model::with_serial(changed, serial).unwrap();
        let state = CheckedState::from_bytes(changed).unwrap();
        encryption.push(&storage, &key, state, WriteOptions::new()).await.unwrap();
        assert!(!fs::read_to_string(module.path().join(STATE)).unwrap().contains(word));
        assert_eq!(module.ok(&["output", "-raw", "word"]), word);
        fs::remove_file(module.path().join(STATE)).unwrap();
    }
}

#[tokio::test]
#[ignore = "needs tofu"]
async fn a_chain_with_aad_and_a_key_of_24_bytes() {
    let body = format!(
        r#"key_provider "pbkdf2" "first" {{
          key_length = 40
          {FAST}
        }}
        key_provider "pbkdf2" "k" {{
          chain                    = key_provider.pbkdf2.first
          key_length               = 24
          encrypted_metadata_alias = "renamed"
          {FAST}
        }}
        method "aes_gcm" "m" {{
          keys = key_provider.pbkdf2.k
          aad  = [1, 2, 255]
        }}
        state {{ method = method.aes_gcm.m }}"#
    );
    let exported = r#"key_provider "pbkdf2" "first" { passphrase = "sixteen or more characters" }"#;
    round_trip(&body, vec![("TF_ENCRYPTION", exported.into())]).await;
}

#[tokio::test]
#[ignore = "needs tofu"]
async fn an_external_key_provider_and_method() {
    round_trip(&body("external", KEY_COMMAND), Vec::new()).await;
    let method = format!(
        r#"key_provider "external" "k" {{ {KEY_COMMAND} }}
        method "external" "m" {{
          keys            = key_provider.external.k
          encrypt_command = ["sh", "method.sh", "s/:\"/:\"AAAA/"]
          decrypt_command = ["sh", "method.sh", "s/:\"AAAA/:\"/"]
        }}
        state {{ method = method.external.m }}"#
    );
    round_trip(&method, Vec::new()).await;
}

#[test]
#[ignore = "needs tofu"]
fn tofu_gives_the_expressions_the_same_values() {
    let (module, _) = module("", &Vec::new());
    language::every_expression().iter().for_each(|(name, text)| module.write(name, text));
    module.apply();
    let (asked, expected) =
        (fs::read_to_string(module.path().join("asked")), language::every_value());
    assert_eq!(asked.unwrap().get(..expected.len()), Some(&*expected));
}

#[tokio::test]
#[ignore = "needs tofu and vault"]
async fn openbao() {
    let attributes =
        format!("address = {:?}\nkey_name = \"state\"\nkey_length = 16", clouds::vault());
    round_trip(&body("openbao", &attributes), vec![("BAO_TOKEN", clouds::TOKEN.into())]).await;

    let stranger = Checkout::of(&body("openbao", &attributes)).with_env("BAO_TOKEN", "hunter2");
    let refusal = stranger.encrypt().await.unwrap_err();
    assert_eq!(refusal.kind(), infrastate_storage::ErrorKind::PermissionDenied);
    assert!(!refusal.to_string().contains("hunter2"));
}

#[tokio::test]
#[ignore = "needs tofu and the stand-in for Key Vault"]
async fn azure_vault() {
    let tools = TempDir::new().unwrap();
    let token = format!(
        r#"{{"id": "test", "accessToken": "{}", "tokenType": "Bearer",
            "expires_on": 4102444800, "subscription": "test", "tenant": "test"}}"#,
        clouds::TOKEN
    );
    fs::write(tools.path().join("az"), format!("#!/bin/sh\necho '{token}'\n")).unwrap();
    make_executable(&tools.path().join("az"));
    let mut variables = clouds::key_vault_env();
    variables
        .push(("PATH", format!("{}:{}", tools.path().display(), std::env::var("PATH").unwrap())));
    let attributes = format!(
        "vault_uri = {:?}\nvault_key_name = \"state\"\nkey_length = 32",
        clouds::KEY_VAULT_URI
    );
    round_trip(&body("azure_vault", &attributes), variables).await;
}

#[tokio::test]
#[ignore = "needs tofu and moto"]
async fn aws_kms() {
    let (key, url) = (clouds::KMS_KEY, clouds::moto());
    let attributes = format!(
        "kms_key_id = {key:?}\nkey_spec = \"AES_256\"\nregion = \"us-east-1\"\n\
         endpoints {{\nsts = {url:?}\niam = {url:?}\n}}"
    );
    round_trip(&body("aws_kms", &attributes), clouds::moto_env()).await;
}
