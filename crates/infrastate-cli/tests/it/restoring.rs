//! `restore` and `push`, against the real `tofu`.

use infrastate_test_support::tofu::{Client, Module};

use crate::sandbox::{Sandbox, sample, state, with_revisions};

const STATE: &str = "terraform.tfstate";

const CONFIGURATION: &str = r#"
variable "v" {}
resource "terraform_data" "app" { input = var.v }
output "v" { value = terraform_data.app.output }"#;

const ENCRYPTION: &str = r#"
terraform {
  encryption {
    key_provider "pbkdf2" "k" {
      passphrase    = "sixteen or more characters"
      iterations    = 200000
      hash_function = "sha256"
    }
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
    state { method = method.aes_gcm.m }
  }
}"#;

#[test]
#[ignore = "needs tofu"]
fn a_plan_from_before_a_restore_stays_stale() {
    for encryption in ["", ENCRYPTION] {
        let (sandbox, module) = (Sandbox::new(), Module::new(Client::Tofu));
        module.write("main.tf", [CONFIGURATION, encryption].concat());
        sandbox.write("passphrase", "sixteen or more characters");
        for value in ["v=good", "v=bad"] {
            module.ok(&["apply", "-auto-approve", "-var", value]);
            sandbox.ok(&["push", "shop", "prod", module.path().join(STATE).to_str().unwrap()]);
        }
        module.ok(&["plan", "-var", "v=stale", "-out=saved"]);

        sandbox.ok(&["restore", "shop", "prod", "1", "--passphrase-file", "passphrase"]);
        let restored = sandbox.ok(&["pull", "shop", "prod"]);
        assert_eq!(restored.contains("good"), encryption.is_empty());
        module.write(STATE, restored);
        assert_eq!(module.ok(&["output", "-raw", "v"]), "good");
        module.ok(&["apply", "-auto-approve", "-var", "v=later"]);
        module.run(&["apply", "saved"]).assert_failure("Saved plan is stale");
    }
}

#[test]
fn an_encrypted_state_is_neither_wound_back_nor_replaced_in_clear_unasked() {
    let (sandbox, sealed) = (Sandbox::new(), sample("tofu-encrypted"));
    sandbox.write("clear.json", state(99));
    sandbox.ok(&["push", "shop", "prod", &sealed]);
    let refusal = sandbox.refused(&["push", "shop", "prod", "clear.json", "--force"]);
    assert!(refusal.contains("would be stored in clear"), "{refusal}");
    sandbox.ok(&["push", "shop", "prod", "clear.json", "--force", "--replace-encrypted"]);

    insta::assert_snapshot!(sandbox.refused(&["restore", "shop", "prod", "1"]), @"error: state shop/prod: cannot restore revision 1: OpenTofu encrypted it, and its serial cannot be raised to 100 without the passphrase; give that in $INFRASTATE_PASSPHRASE or with --passphrase-file, or else delete every saved plan of this state and restore with --keep-serial");
    sandbox.ok(&["restore", "shop", "prod", "1", "--keep-serial"]);
    assert_eq!(sandbox.ok(&["pull", "shop", "prod"]), std::fs::read_to_string(sealed).unwrap());
}

#[test]
fn not_even_force_pushes_a_state_that_tofu_cannot_load() {
    let sandbox = with_revisions(1);
    let resource = r#"{"mode": "managed", "type": "t", "name": "n", "provider": "hashicorp/aws"}"#;
    sandbox.write("edited.json", format!("{{\"version\": 4, \"resources\": [\n{resource}]}}"));
    insta::assert_snapshot!(sandbox.refused(&["push", "shop", "prod", "edited.json", "--force"]), @r#"error: edited.json: t.n: `hashicorp/aws` is not an address: expected `provider["NAMESPACE/TYPE"]` at character 1, in resources[0].provider, at line 2, column 59"#);
    assert_eq!(sandbox.ok(&["pull", "shop", "prod"]), state(1));
}
