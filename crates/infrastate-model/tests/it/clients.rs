//! Checks against the real `tofu` and `terraform`.

use infrastate_cty::Value;
use infrastate_model::tofu::{Action, Instance, Plan, TofuState};
use infrastate_model::{ErrorKind, StateHeader, diff, strategies};
use infrastate_test_support::data;
use infrastate_test_support::tofu::{Client, LOCAL_PROVIDER, Module};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use crate::{BUILT_IN, addresses, instance, json, text};

const STATE: &str = "terraform.tfstate";

fn read(project: &Module, name: &str) -> Vec<u8> {
    std::fs::read(project.path().join(name)).unwrap()
}

fn state_of(project: &Module) -> TofuState {
    TofuState::from_bytes(read(project, STATE)).unwrap()
}

fn assert_reads_alike(project: &Module) {
    let state = state_of(project);
    assert_eq!(addresses(&state), project.ok(&["state", "list"]).lines().collect::<Vec<_>>());
    assert_eq!(state.outputs().to_json(), project.ok(&["output", "-json"]));
}

/// The plan, and what the client printed while making it.
fn plan_of(project: &Module) -> (Plan, String) {
    let printed = project.ok(&["plan", "-out=saved"]);
    let error = StateHeader::from_bytes(read(project, "saved")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Foreign);
    (Plan::from_bytes(project.ok(&["show", "-json", "saved"]).as_bytes()).unwrap(), printed)
}

const CONFIGURATION: &str = r#"
variable "secret" {
  default   = "first-secret"
  sensitive = true
}
resource "terraform_data" "shapes" {
  for_each = toset(["", "0", "a.b\"]", "$${x}", "\u00a0\u2764\ufe0f<"])
  input = {
    set    = toset([10, 9, 1 / 3])
    map    = tomap({ "k.1" = var.secret, other = each.key })
    lookalike = { type = "string", value = "x" }
    empty  = [[], {}, tolist([]), null]
  }
}
resource "terraform_data" "plain" {
  count = 11
  input = count.index
}
output "shapes" { value = { n = 1e40, s = toset(["b", "a"]), t = ["<&>\u2028\u0008", null], e = tomap({}) } }
output "secret" {
  value     = { inner = var.secret }
  sensitive = true
}
"#;

#[test]
#[ignore = "needs tofu and terraform"]
fn we_read_what_they_write_and_they_accept_our_edits() {
    for client in Client::BOTH {
        let project = Module::new(client);
        project.write("main.tf", CONFIGURATION);
        project.ok(&["apply", "-auto-approve"]);
        assert_reads_alike(&project);
        let first = state_of(&project);
        assert_eq!(first.to_json().unwrap(), text(read(&project, STATE)));

        let shown = json(&project.ok(&["show", "-json"]));
        let resources =
            shown.get_path(&["values", "root_module", "resources"].into_iter().collect());
        for resource in resources.unwrap().as_slice().unwrap() {
            let ours = instance(&first, resource.get("address").unwrap().as_str().unwrap());
            assert_eq!(
                &json(&ours.attributes().unwrap().to_json().unwrap()),
                resource.get("values").unwrap()
            );
        }

        project.ok(&["apply", "-auto-approve", "-var", "secret=second-secret"]);
        let changes = diff(&first.clone().into(), &state_of(&project).into()).unwrap();
        assert_eq!(changes.resources().len(), 5);
        assert!(!changes.to_string().contains("-secret"), "{changes}");

        // One object is forgotten, one tainted, one changed and one made up.
        let mut edited = first.clone();
        edited.remove(&"terraform_data.plain[0]".parse().unwrap());
        edited.insert(instance(&first, "terraform_data.plain[1]").with_tainted(true)).unwrap();
        edited
            .insert(
                instance(&first, "terraform_data.plain[2]").with_attribute("input", "x").unwrap(),
            )
            .unwrap();
        let extra = Instance::new("terraform_data.plain[11]".parse().unwrap(), BUILT_IN);
        let extra = extra.with_attribute("id", "extra").unwrap();
        let marked = Value::object([("inner", Value::from("third-secret").sensitive())]);
        edited.insert(extra.with_dynamic_attribute("input", marked).unwrap()).unwrap();
        edited.set_output("extra", json("[1e-30]")).unwrap();
        edited.set_serial(100);
        project.write("edited", edited.to_json().unwrap());
        project.ok(&["state", "push", "edited"]);
        assert_reads_alike(&project);

        let (plan, printed) = plan_of(&project);
        assert_eq!(plan.counts().to_string(), "2 to add, 1 to change, 2 to destroy");
        assert!(printed.contains(&format!("Plan: {}.", plan.counts())));
        assert!(!printed.contains("third-secret"));
        assert!(!plan.to_redacted_json().unwrap().contains("-secret"));
        let (_, extra) = plan.output_changes().find(|(name, _)| *name == "extra").unwrap();
        assert_eq!(extra.action(), Action::Delete);
    }
}

#[test]
#[ignore = "needs tofu and terraform"]
fn they_list_generated_and_old_states_as_we_do() {
    let mut runner = TestRunner::deterministic();
    let mut merged = TofuState::new();
    for round in 0..60 {
        let state = strategies::tofu_state().new_tree(&mut runner).unwrap().current();
        state.instances().iter().for_each(|each| drop(merged.insert(each.clone()).unwrap()));
        for (name, output) in state.outputs().iter() {
            merged.set_output(format!("{name}{round}"), output.value()).unwrap();
        }
    }
    for client in Client::BOTH {
        let project = Module::new(client);
        for state in [merged.to_json().unwrap().into_bytes(), data::read("version3/legacy.tfstate")]
        {
            project.write(STATE, state);
            assert_reads_alike(&project);
        }
    }
}

#[test]
#[ignore = "needs tofu and terraform"]
fn their_backend_record_is_no_state() {
    for client in Client::BOTH {
        let project = Module::new(client);
        project.write("main.tf", "terraform {\n backend \"local\" {}\n}");
        project.ok(&["init"]);
        let error =
            StateHeader::from_bytes(read(&project, ".terraform/terraform.tfstate")).unwrap_err();
        assert!(error.to_string().contains("backend"), "{error}");
    }
}

#[test]
#[ignore = "needs tofu"]
fn decrypts_other_settings_than_the_default() {
    let project = Module::new(Client::Tofu);
    let configuration = r#"
        terraform {
          encryption {
            key_provider "pbkdf2" "k" {
              passphrase               = "sixteen or more é characters"
              key_length               = 16
              iterations               = 200000
              hash_function            = "sha256"
              encrypted_metadata_alias = "alias"
            }
            method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
            state { method = method.aes_gcm.m }
          }
        }
        output "o" { value = 7 }"#;
    project.write("main.tf", configuration);
    project.ok(&["apply", "-auto-approve"]);
    let clear = crate::encrypted::encrypted(text(read(&project, STATE)))
        .decrypt("sixteen or more é characters");
    assert_eq!(
        TofuState::from_bytes(clear.unwrap()).unwrap().outputs().to_json(),
        project.ok(&["output", "-json"])
    );
}

#[test]
#[ignore = "needs tofu, terraform and the local provider"]
fn notices_real_drift() {
    let configuration = r#"
        resource "local_sensitive_file" "key" {
          filename = "key.txt"
          content  = "file-secret"
        }
        data "local_file" "seen" { filename = "provider.tf" }"#;
    for client in Client::BOTH {
        let project = Module::new(client)
            .with_file("provider.tf", LOCAL_PROVIDER)
            .with_file("main.tf", configuration);
        project.init();
        project.apply();
        assert_reads_alike(&project);
        let created = diff(&TofuState::new().into(), &state_of(&project).into()).unwrap();
        assert!(!created.to_string().contains("file-secret"), "{created}");
        assert!(!plan_of(&project).0.has_changes());

        std::fs::remove_file(project.path().join("key.txt")).unwrap();
        let (plan, _) = plan_of(&project);
        let drift: Vec<_> =
            plan.drift().map(|each| (each.address().name(), each.change().action())).collect();
        assert_eq!(drift, [("key", Action::Delete)]);
        assert_eq!(plan.counts().to_string(), "1 to add, 0 to change, 0 to destroy");
        assert!(!plan.to_redacted_json().unwrap().contains("file-secret"));
    }
}
