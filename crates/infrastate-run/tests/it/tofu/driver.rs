//! The driver's commands, with the real clients.

use std::fs;
use std::process::Command;

use infrastate_cty::Value;
use infrastate_model::Lock;
use infrastate_run::ErrorKind;
use infrastate_run::tofu::driver::{Driver, Mode, SavedPlan};
use infrastate_storage::{LockOptions, StateStorageExt, WriteOptions};
use infrastate_test_support::tofu::LOCAL_PROVIDER;

use super::{Site, apply, files, key, with_both};

with_both!(
    a_backend_is_overridden_and_nothing_is_left_in_the_module,
    a_saved_plan_travels_and_goes_stale,
    values_cross_exactly_and_failures_hide_secrets,
);

async fn a_backend_is_overridden_and_nothing_is_left_in_the_module(program: &str) {
    let site = Site::with_program(program);
    site.write("app/zzz_override.tf", "terraform {\n backend \"http\" {}\n}").write(
        "app/main.tf",
        r#"
        resource "terraform_data" "a" {
          input = path.cwd
          provisioner "local-exec" { command = "ls -A > @SITE/seen" }
        }
        output "here" { value = path.cwd }"#,
    );
    let before = files(&site.path("source"));

    let mut driver = Driver::init(site.job()).await.unwrap();
    apply(&mut driver).await.unwrap();
    let here = site.path("source/app").canonicalize().unwrap();
    assert_eq!(driver.outputs().await.unwrap()["here"].as_str(), here.to_str());
    driver.close().await;
    assert_eq!(files(&site.path("source")), before);
    assert_eq!(fs::read_to_string(site.path("seen")).unwrap(), "main.tf\nzzz_override.tf\n");
    assert_eq!(site.resources().await, ["terraform_data.a"]);
    assert_eq!(site.left_over(), [""; 0].map(std::path::PathBuf::from));

    let mut driver = Driver::init(site.job()).await.unwrap();
    assert!(!driver.plan(Mode::Normal).await.unwrap().has_changes());
}

async fn a_saved_plan_travels_and_goes_stale(program: &str) {
    let module = r#"
        variable "token" { ephemeral = true }
        variable "text" {}
        resource "local_file" "a" {
          filename = "@SITE/made"
          content  = var.text
        }"#;
    let given = || [("token", "brief".into()), ("text", "hello".into())];
    let site = Site::with_program(program);
    site.write("app/main.tf", module).write("app/providers.tf", LOCAL_PROVIDER);
    let stored = site.driver(given()).await.plan(Mode::Normal).await.unwrap().to_bytes();
    assert!(!site.path("made").exists());
    let saved = SavedPlan::from_bytes(stored).unwrap();

    let mut later = Site::with_program(program);
    later.storage = site.storage.clone();
    later.write("app/main.tf", module).write("app/providers.tf", LOCAL_PROVIDER);
    let mut driver = later.driver(given()).await;
    assert_eq!(driver.show(&saved).await.unwrap().counts().add, 1);
    driver.apply_saved(&saved).await.unwrap();
    assert_eq!(fs::read_to_string(site.path("made")).unwrap(), "hello");
    assert_eq!(driver.apply_saved(&saved).await.unwrap_err().kind(), ErrorKind::StalePlan);
    assert!(!site.is_locked().await);

    let saved = driver.plan(Mode::Destroy).await.unwrap();
    driver.apply_saved(&saved).await.unwrap();
    assert!(!site.path("made").exists() && site.resources().await.is_empty());
}

async fn values_cross_exactly_and_failures_hide_secrets(program: &str) {
    let site = Site::with_program(program);
    site.write("app/x.auto.tfvars", "any = \"loses\"").write(
        "app/main.tf",
        r#"
        variable "any" {}
        variable "password" {
          validation {
            condition     = length(var.password) > 12
            error_message = "${var.password} is short"
          }
        }
        resource "terraform_data" "a" {
          provisioner "local-exec" { command = "echo '${var.password}'; env" }
        }
        output "any" { value = var.any }"#,
    );
    let any =
        Value::from_json(r#"{"big": 12345678901234567890123, "text": "${x} \"é\""}"#).unwrap();
    let given = |password| [("any", any.clone()), ("password", Value::from(password).sensitive())];

    let error = apply(&mut site.driver(given("hunter2")).await).await.unwrap_err().to_string();
    assert!(error.contains("(sensitive) is short"), "{error}");

    let mut driver = site.driver(given("hunter2\"<b>\nhunter2 again")).await;
    let (saved, lock) = (driver.plan(Mode::Normal).await.unwrap(), Lock::new("test"));
    site.storage.lock(&key("app"), &lock, LockOptions::new()).await.unwrap();
    for refusal in [driver.plan(Mode::Normal).await.map(drop), driver.apply_saved(&saved).await] {
        assert_eq!(refusal.unwrap_err().holder().and_then(|holder| holder.id()), Some(lock.id()));
    }
    assert!(site.storage.unlock(&key("app"), lock.id()).await.unwrap());

    driver.apply_saved(&saved).await.unwrap();
    assert_eq!(driver.outputs().await.unwrap()["any"], any);
    let said = site.said() + &error;
    assert!(said.contains("TF_DATA_DIR=") && !said.contains("hunter2"), "{said}");
    // It would also reach every `terraform_remote_state` over HTTP.
    assert!(!said.contains("TF_HTTP_"), "{said}");
}

/// Applies a module while someone breaks the lock, and returns the file that the error names.
async fn fail_to_store(site: &Site) -> std::path::PathBuf {
    site.write(
        "app/main.tf",
        r#"
        resource "terraform_data" "a" {
          provisioner "local-exec" {
            command = "touch @SITE/held; while [ -e @SITE/held ]; do sleep 0.05; done"
          }
        }"#,
    );
    let mut driver = Driver::init(site.job()).await.unwrap();
    let (failed, ()) = tokio::join!(apply(&mut driver), async {
        site.wait_for("held").await;
        site.storage.force_unlock(&key("app")).await.unwrap();
        fs::remove_file(site.path("held")).unwrap();
    });
    let error = failed.unwrap_err().to_string();
    let named =
        site.kept("unsaved").into_iter().find(|file| error.contains(file.to_str().unwrap()));
    named.unwrap_or_else(|| panic!("no file was kept: {error}"))
}

#[tokio::test]
#[ignore = "needs tofu"]
async fn a_state_that_was_not_stored_is_stored_by_the_next_run() {
    let site = Site::with_program("tofu");
    fail_to_store(&site).await;
    let mut driver = Driver::init(site.job()).await.unwrap();
    assert!(!driver.plan(Mode::Normal).await.unwrap().has_changes());
    assert!(site.kept("unsaved").is_empty());
}

#[tokio::test]
#[ignore = "needs tofu"]
async fn a_state_that_was_not_stored_stops_all_if_the_store_went_another_way() {
    let site = Site::with_program("tofu");
    let file = fail_to_store(&site).await;
    let other = r#"{"version": 4, "serial": 1, "lineage": "other"}"#;
    site.storage.write(&key("app"), other.into(), WriteOptions::new()).await.unwrap();
    let error = Driver::init(site.job()).await.unwrap_err().to_string();
    assert!(error.contains(file.to_str().unwrap()), "{error}");

    let bytes = fs::read(&file).unwrap().into();
    site.storage.write(&key("app"), bytes, WriteOptions::new()).await.unwrap();
    Driver::init(site.job()).await.unwrap();
    assert_eq!(site.resources().await, ["terraform_data.a"]);
    assert!(site.kept("unsaved").is_empty());
}

#[tokio::test]
#[ignore = "needs tofu"]
async fn an_encrypted_state_gives_its_outputs_in_a_sandbox() {
    let mut site = Site::with_program("tofu");
    let log = site.path("commands");
    site.client = site.client.with_sandbox(move |inner, invocation| {
        assert_eq!(inner.get_current_dir(), Some(invocation.module));
        let mut outer = Command::new("sh");
        outer.args(["-c", r#"echo "$@" >> "$0"; exec "$@""#]).arg(&log);
        outer.arg(inner.get_program()).args(inner.get_args());
        outer.env_clear().envs(inner.get_envs().map(|(name, value)| (name, value.unwrap())));
        outer.current_dir(inner.get_current_dir().unwrap());
        outer
    });
    site.write(
        "app/main.tf",
        r#"
        variable "passphrase" { sensitive = true }
        terraform {
          encryption {
            key_provider "pbkdf2" "main" {
              passphrase = var.passphrase
              iterations = 200000
            }
            method "aes_gcm" "main" { keys = key_provider.pbkdf2.main }
            state { method = method.aes_gcm.main }
          }
        }
        output "open" { value = toset(["a"]) }
        output "closed" {
          value     = "b"
          sensitive = true
        }"#,
    );
    site.client = site.client.with_env("TF_VAR_passphrase", "overridden by the unit's own");
    let mut driver = site.driver([("passphrase", "correct horse battery".into())]).await;
    apply(&mut driver).await.unwrap();
    let outputs = driver.outputs().await.unwrap();
    assert_eq!(outputs["open"], Value::set(infrastate_cty::Type::String, ["a"]).unwrap());
    assert_eq!(outputs["closed"], Value::from("b").sensitive());

    let commands = fs::read_to_string(site.path("commands")).unwrap();
    let verbs: Vec<_> = commands.lines().filter_map(|line| line.split(' ').nth(1)).collect();
    assert_eq!(verbs, ["version", "init", "plan", "apply", "output"]);
    assert!(!commands.contains("horse"));
}
