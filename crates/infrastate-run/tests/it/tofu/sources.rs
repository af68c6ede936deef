//! What a unit's fingerprint covers.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use infrastate_cty::Value;
use infrastate_run::Runner;
use infrastate_run::tofu::TofuRunner;

use super::Site;

fn site() -> Site {
    let site = Site::new();
    site.write(
        "app/main.tf",
        r#"
            module "outer" { source = "../modules/outer" }
            module "remote" { source = "git::https://example.com/m?ref=${var.ref}" }
            locals { note = file("${path.module}/../shared/note") }"#,
    )
    .write("modules/outer/main.tf.json", r#"{"module": {"inner": {"source": "../inner"}}}"#)
    .write("modules/inner/main.tf", r#"module "circle" { source = "../outer" }"#)
    .write("modules/unused/main.tf", "")
    .write("shared/note", "")
    .write("shared/linked.tf", "")
    .write("shared/folder/file", "")
    .write("app/build/big", "");
    symlink("../shared/linked.tf", site.path("source/app/linked.tf")).unwrap();
    symlink("../shared/folder", site.path("source/app/folder")).unwrap();
    symlink("..", site.path("source/app/above")).unwrap();
    symlink("nowhere", site.path("source/app/dangling")).unwrap();
    site
}

async fn fingerprint(site: &Site) -> String {
    let config = Value::from_json(r#"{"module": "app", "ignore": ["build"]}"#).unwrap();
    let request = site.request().with_config(config);
    TofuRunner::new(site.client.clone()).fingerprint(&request).await.unwrap()
}

#[tokio::test]
async fn whatever_the_module_reads_counts() {
    let site = site();
    let mut seen = vec![fingerprint(&site).await];
    for name in [
        "app/new.tf",
        "app/.terraform.lock.hcl",
        "app/prod.auto.tfvars",
        "app/templates/user-data.sh",
        "app/scripts/archive-wal",
        "app/scripts/archive",
        "modules/outer/file",
        "modules/inner/variables.tf",
        "shared/note",
        "shared/linked.tf",
        "shared/folder/file",
    ] {
        let now = fingerprint(site.write(name, "# changed")).await;
        assert!(!seen.contains(&now), "{name} does not count");
        seen.push(now);
    }
    let script = site.path("source/app/templates/user-data.sh");
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    assert!(!seen.contains(&fingerprint(&site).await));
    seen.push(fingerprint(&site).await);
    fs::rename(&script, script.with_extension("bash")).unwrap();
    assert!(!seen.contains(&fingerprint(&site).await));
}

#[tokio::test]
async fn leftovers_neighbours_and_the_checkout_do_not() {
    let (site, expected) = (site(), fingerprint(&site()).await);
    for name in [
        "app/.terraform/modules/modules.json",
        "app/terraform.tfstate",
        "app/terraform.tfstate.1700000000.backup",
        "app/terraform.tfstate.d/prod/terraform.tfstate",
        "app/.git/HEAD",
        "app/infrastate.db",
        "app/build/big",
        "modules/inner/.terraform/x",
        "modules/unused/main.tf",
        "shared/other",
    ] {
        assert_eq!(fingerprint(site.write(name, "changed")).await, expected, "{name} counts");
    }
    site.write("app/state.db", "").write("app/state.db-wal", "").write("app/state.db-shm", "");
    assert_eq!(fingerprint(&site).await, expected, "an open database counts");
}

#[tokio::test]
async fn a_computed_local_source_is_never_taken_as_unchanged() {
    let site = site();
    site.write("app/more.tf", r#"module "m" { source = "../modules/${var.name}" }"#);
    assert_ne!(fingerprint(&site).await, fingerprint(&site).await);
}

#[tokio::test]
async fn a_computed_path_counts_with_its_directory() {
    for path in ["${path.module}/../shared/${var.name}.txt", "../shared/*.txt", "../shared/a%s"] {
        let site = site();
        site.write("app/more.tf", &format!("locals {{ path = \"{path}\" }}"));
        let before = fingerprint(&site).await;
        assert_eq!(fingerprint(site.write("modules/unused/main.tf", "#")).await, before, "{path}");
        assert_ne!(fingerprint(site.write("shared/a.txt", "")).await, before, "{path}");
    }
}

#[tokio::test]
async fn a_path_to_anything_above_the_module_is_never_taken_as_unchanged() {
    for path in ["${path.module}/..", "../${var.stage}.yaml", "%s/../note", "${var.top}/../note"] {
        let site = site();
        site.write("app/more.tf", &format!("locals {{ path = \"{path}\" }}"));
        assert_ne!(fingerprint(&site).await, fingerprint(&site).await, "{path}");
    }
    // A module up there is known, and is hashed whole.
    let site = site();
    site.write("app/more.tf", r#"module "parent" { source = "../" }"#);
    assert_eq!(fingerprint(&site).await, fingerprint(&site).await);
}

#[tokio::test]
async fn a_variable_from_the_environment_counts_if_it_is_passed() {
    let mut site = site();
    let before = fingerprint(&site).await;
    site.client = site.client.clone().with_env("AWS_SESSION_TOKEN", "fresh");
    assert_eq!(fingerprint(&site).await, before);
    site.client = site.client.clone().with_env("TF_VAR_size", "2");
    assert_ne!(fingerprint(&site).await, before);
}

#[tokio::test]
async fn a_file_counts_however_it_is_named() {
    for (file, text) in [
        ("app/more.tf", r#"locals { a = "@SITE/source/shared/other" }"#),
        ("app/more.tf", r#"locals { a = "${abspath(path.module)}/../shared/other" }"#),
        ("app/terraform.tfvars", r#"a = "../shared/other""#),
    ] {
        let site = site();
        let before = fingerprint(site.write(file, text).write("shared/other", "one")).await;
        assert_eq!(fingerprint(&site).await, before, "{text}");
        assert_ne!(fingerprint(site.write("shared/other", "two")).await, before, "{text}");
    }
}
