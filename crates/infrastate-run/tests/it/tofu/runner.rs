//! The runner's operations and settings.

use std::fs;

use infrastate_cty::Value;
use infrastate_run::tofu::TofuRunner;
use infrastate_run::{Completion, Project, Runner};
use infrastate_test_support::tofu::LOCAL_PROVIDER;

use super::{Site, with_both};

with_both!(a_unit_is_previewed_deployed_refreshed_and_destroyed);

fn changes(completion: &Completion) -> Vec<String> {
    completion.changes().unwrap().iter().map(ToString::to_string).collect()
}

async fn a_unit_is_previewed_deployed_refreshed_and_destroyed(program: &str) {
    let site = Site::with_program(program);
    site.write("app/providers.tf", LOCAL_PROVIDER).write(
        "app/main.tf",
        r#"
        variable "password" { sensitive = true }
        variable "unset" { default = "yes" }
        variable "unset_and_required" {}
        resource "local_file" "a" {
          filename = "@SITE/made"
          content  = "hello"
        }
        output "partly" { value = { known = var.unset, id = local_file.a.id } }
        output "url" { value = nonsensitive("postgres://app:${var.password}@db") }"#,
    );
    let runner = TofuRunner::new(site.client.clone());
    let request = site.request().with_arg("password", Value::from("hunter2").sensitive());
    let request =
        request.with_input("unset", Value::null()).with_input("unset_and_required", Value::null());

    let preview = runner.preview(&request).await.unwrap();
    assert_eq!(changes(&preview), ["create local_file.a"]);
    let partly = &preview.outputs().unwrap()["partly"];
    assert!(partly.get("id").unwrap().is_unknown() && partly.get("known") == Some(&"yes".into()));
    assert!(preview.outputs().unwrap()["url"].is_sensitive());
    assert!(site.resources().await.is_empty());

    let update = runner.update(&request).await.unwrap();
    assert_eq!(changes(&update), ["create local_file.a"]);
    let outputs = update.outputs().unwrap();
    assert!(outputs["url"].is_sensitive() && !outputs["partly"].contains_sensitive());

    // Only an output changes, which is a change and no drift.
    let other = request.clone().with_arg("password", "other");
    assert_eq!(changes(&runner.preview(&other).await.unwrap()), ["update output.url"]);
    let refreshed = runner.refresh(&other).await.unwrap();
    assert_eq!(changes(&refreshed), [""; 0]);
    assert_eq!(refreshed.outputs().unwrap()["url"].as_str(), Some("postgres://app:hunter2@db"));

    fs::write(site.path("made"), "edited").unwrap();
    assert_eq!(changes(&runner.refresh(&request).await.unwrap()), ["delete local_file.a"]);
    assert_eq!(site.resources().await, ["local_file.a"], "its outputs may come from an edit");
    runner.refresh(&request.clone().with_difference_from_last_run(false)).await.unwrap();
    assert!(site.resources().await.is_empty());

    runner.update(&request).await.unwrap();
    fs::rename(site.path("source/app"), site.path("source/moved")).unwrap();
    let request = request.with_current_config(Value::object([("module", "moved")]));
    runner.destroy(&request).await.unwrap();
    assert!(!site.path("made").exists());
}

#[tokio::test]
async fn with_no_state_there_is_nothing_to_run() {
    let site = Site::new();
    let runner = TofuRunner::new(site.client.clone().with_program("no-such-client"));
    runner.destroy(&site.request()).await.unwrap();
    assert_eq!(changes(&runner.refresh(&site.request()).await.unwrap()), [""; 0]);
    let error = runner.update(&site.request()).await.unwrap_err();
    assert_eq!(error.to_string(), "no-such-client is not on PATH");
}

#[test]
fn faults_in_the_settings_have_their_lines() {
    let site = Site::new();
    site.write("app/main.tf", "").write("empty/notes.md", "");
    site.write("both.tfvars", "").write("app/both.tfvars", "").write(
        "project.yaml",
        "project: shop
units:
  a: {tofu: ./missing}
  b: {tofu: ./empty}
  c: {tofu: {module: app, passenv: [A]}}
  d: {tofu: {module: app, pass_env: [TF_DATA_DIR, A=b], env: {TF_WORKSPACE: prod}}}
  f: {tofu: {module: app, workspace: a/b, state: cloud, var_files: [no.tfvars, both.tfvars]}}
  g: {tofu: {module: app, backend_config: {token: {secret: {env: TOKEN}}}}}
  e: {tofu: {program: terraform}}
",
    );
    let builder = Project::builder().with_runner(TofuRunner::new(site.client.clone()));
    let error = builder.load(site.path("source/project.yaml")).unwrap_err().to_string();
    insta::assert_snapshot!(error.replace(site.path("source/").to_str().unwrap(), ""));
}

#[test]
fn a_reference_in_the_environment_is_a_fault() {
    let site = Site::new();
    let unit = "a: {tofu: {module: app, env: {AWS_REGION: '${{ region }}'}}, args: {region: eu}}";
    site.write("app/main.tf", "")
        .write("project.yaml", &format!("project: shop\nunits: {{{unit}}}"));
    let builder = Project::builder().with_runner(TofuRunner::new(site.client.clone()));
    let error = builder.load(site.path("source/project.yaml")).unwrap_err().to_string();
    assert!(error.contains("AWS_REGION: a reference is not evaluated here"), "{error}");
}
