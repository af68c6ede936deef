//! The driver's commands, with the real clients.

use std::fs;
use std::process::Command;

use infrastate_cty::Value;
use infrastate_model::Lock;
use infrastate_run::ErrorKind;
use infrastate_run::tofu::internal::{Driver, Mode, SavedPlan};
use infrastate_storage::{LockOptions, StateStorageExt, WriteOptions};
use infrastate_test_support::tofu::LOCAL_PROVIDER;

use super::{Site, files, key, variables, with_both};

with_both!(
    the_source_is_read_and_never_written,
    a_saved_plan_travels_and_goes_stale,
    values_cross_exactly_and_failures_hide_secrets,
);

async fn the_source_is_read_and_never_written(program: &str) {
    let site = Site::with_program(program);
    site.write(
        "modules/outer/main.tf",
        "module \"inner\" { source = \"../inner\" }\noutput \"o\" { value = module.inner.o }",
    )
    .write("modules/inner/main.tf", r#"output "o" { value = file("${path.module}/../../note") }"#)
    .write("note", "from above")
    .write("app/written", "as it was")
    .write(
        "app/terraform.tfstate",
        r#"{"version":4,"serial":1,"lineage":"old","outputs":{"a":{"value":1,"type":"number"}}}"#,
    )
    .write("app/zzz_override.tf", "terraform {\n backend \"local\" {}\n}")
    .write("app/zzz_override.tofu.json", r#"{"terraform":{"backend":{"local":{}}}}"#)
    .write("app/providers.tf", LOCAL_PROVIDER)
    .write(
        "app/.terraform.lock.hcl",
        "provider \"registry.terraform.io/hashicorp/local\" {\n version = \"2.9.0\"\n}",
    )
    .write(
        "app/main.tf",
        r#"
            module "outer" { source = "../modules/outer" }
            resource "terraform_data" "a" {
              input = path.cwd
              provisioner "local-exec" { command = "echo changed > written; echo new > ../new" }
            }
            output "note" { value = module.outer.o }"#,
    );
    let before = files(&site.path("source"));

    let mut driver = Driver::init(site.job()).await.unwrap();
    driver.apply(Mode::Normal).await.unwrap();
    assert_eq!(driver.outputs().await.unwrap()["note"], Value::from("from above"));
    driver.close().await;
    assert_eq!(files(&site.path("source")), before);
    assert_eq!(site.resources().await, ["terraform_data.a"]);
    assert!(site.said().contains("terraform.tfstate is not used"), "{}", site.said());
    assert_eq!(site.kept("runs"), [""; 0].map(std::path::PathBuf::from));

    let mut driver = Driver::init(site.job()).await.unwrap();
    assert!(!driver.plan(Mode::Normal).await.unwrap().has_changes(), "path.cwd has moved");

    site.write(
        "app/.terraform.lock.hcl",
        "provider \"registry.terraform.io/hashicorp/local\" {\n version = \"2.8.0\"\n}",
    );
    let error = Driver::init(site.job()).await.unwrap_err();
    assert!(error.to_string().contains("2.8.0"), "{error}");
}

async fn a_saved_plan_travels_and_goes_stale(program: &str) {
    let module = r#"
        variable "token" { ephemeral = true }
        variable "text" {}
        resource "local_file" "a" {
          filename = "@SITE/made"
          content  = var.text
        }"#;
    let given = || variables([("token", "brief".into()), ("text", "hello".into())]);
    let site = Site::with_program(program);
    site.write("app/main.tf", module).write("app/providers.tf", LOCAL_PROVIDER);
    let mut driver = Driver::init(site.job().with_variables(given())).await.unwrap();
    let stored = driver.plan(Mode::Normal).await.unwrap().to_bytes();
    drop(driver);
    assert!(!site.path("made").exists());
    let saved = SavedPlan::from_bytes(stored).unwrap();

    let mut later = Site::with_program(program);
    later.storage = site.storage.clone();
    later.write("app/main.tf", module).write("app/providers.tf", LOCAL_PROVIDER);
    let job = later.job_on("another").with_providers_of(&saved);
    let error = Driver::init(job).await.unwrap().apply_saved(&saved).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::StalePlan, "{error}");

    let job = later.job().with_variables(given()).with_providers_of(&saved);
    let mut driver = Driver::init(job).await.unwrap();
    assert_eq!(driver.show(&saved).await.unwrap().counts().add, 1);
    driver.apply_saved(&saved).await.unwrap();
    assert_eq!(fs::read_to_string(site.path("made")).unwrap(), "hello");
    assert_eq!(driver.apply_saved(&saved).await.unwrap_err().kind(), ErrorKind::StalePlan);

    let saved = driver.plan(Mode::Destroy).await.unwrap();
    driver.apply_saved(&saved).await.unwrap();
    assert!(!site.path("made").exists() && site.resources().await.is_empty());

    site.said.lock().unwrap().clear();
    Driver::init(site.job()).await.unwrap();
    assert!(site.said().contains("shared cache"), "installed again:\n{}", site.said());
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
    let job = |password: &str| {
        let password = Value::from(password).sensitive();
        site.job().with_variables(variables([
            ("any", any.clone()),
            ("password", password),
            ("pasword", 1.into()),
        ]))
    };

    let mut driver = Driver::init(job("hunter2")).await.unwrap();
    let error = driver.apply(Mode::Normal).await.unwrap_err().to_string();
    assert!(error.contains("(sensitive) is short"), "{error}");
    drop(driver);

    let mut driver = Driver::init(job("hunter2\"<b>\nhunter2 again")).await.unwrap();
    let lock = Lock::new("test").with_who("bob");
    site.storage.lock(&key("app"), &lock, LockOptions::new()).await.unwrap();
    let refusal = driver.apply(Mode::Normal).await.unwrap_err();
    assert_eq!(refusal.holder().and_then(|holder| holder.id()), Some(lock.id()), "{refusal}");
    assert!(site.storage.unlock(&key("app"), lock.id()).await.unwrap());

    driver.apply(Mode::Normal).await.unwrap();
    assert_eq!(driver.outputs().await.unwrap()["any"], any);
    let said = site.said() + &error;
    assert!(said.contains("TF_HTTP_PASSWORD=(sensitive)") && !said.contains("hunter2"), "{said}");
    assert!(said.contains("declare it sensitive"), "{said}");
    assert!(said.contains(r#"did you mean \"password\"?"#), "{said}");
}

#[tokio::test]
#[ignore = "needs tofu"]
async fn a_state_that_was_not_stored_is_kept_and_stops_further_applies() {
    let site = Site::with_program("tofu");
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
    let (failed, ()) = tokio::join!(driver.apply(Mode::Normal), async {
        site.wait_for("held").await;
        site.storage.force_unlock(&key("app")).await.unwrap();
        fs::remove_file(site.path("held")).unwrap();
    });
    drop(driver);
    let [file] = &site.kept("unsaved")[..] else { panic!("no file was kept: {failed:?}") };
    let name = file.file_name().unwrap().to_str().unwrap();
    assert!(failed.unwrap_err().to_string().contains(name));

    let mut driver = Driver::init(site.job()).await.unwrap();
    assert!(driver.apply(Mode::Normal).await.unwrap_err().to_string().contains(name));
    let bytes = fs::read(file).unwrap().into();
    site.storage.write(&key("app"), bytes, WriteOptions::new()).await.unwrap();
    driver.apply(Mode::Normal).await.unwrap();
    assert_eq!(site.resources().await, ["terraform_data.a"]);
    assert!(!file.exists() && !site.path("held").exists());
}

#[tokio::test]
#[ignore = "needs tofu"]
async fn an_encrypted_state_gives_its_outputs_in_a_sandbox() {
    let mut site = Site::with_program("tofu");
    let log = site.path("commands");
    site.client = site.client.with_sandbox(move |inner, invocation| {
        assert!(inner.get_current_dir().unwrap().starts_with(invocation.directory));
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
    let given = variables([("passphrase", "correct horse battery".into())]);
    let mut driver = Driver::init(site.job().with_variables(given)).await.unwrap();
    driver.apply(Mode::Normal).await.unwrap();
    let outputs = driver.outputs().await.unwrap();
    assert_eq!(outputs["open"], Value::set(infrastate_cty::Type::String, ["a"]).unwrap());
    assert_eq!(outputs["closed"], Value::from("b").sensitive());

    let commands = fs::read_to_string(site.path("commands")).unwrap();
    let verbs: Vec<_> = commands.lines().filter_map(|line| line.split(' ').nth(1)).collect();
    assert_eq!(verbs, ["init", "apply", "output"]);
    assert!(!commands.contains("horse"));
}
