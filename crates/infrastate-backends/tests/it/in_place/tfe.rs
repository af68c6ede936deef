//! `tofu+tfe` on the stand-in for the Terraform Enterprise API.

use std::process::Command;

use infrastate_storage::conformance::StorageKit;
use infrastate_storage::{
    ErrorKind, HistoryOptions, ListOptions, ReadOptions, StateStorageExt, WriteOptions,
};
use infrastate_test_support::clouds::{self, TOKEN};
use infrastate_test_support::services::unique;
use infrastate_test_support::tofu::{Client, Module};
use serde_json::{Value, json};

use super::harness::Harness;
use super::{check_conformance, key, listing, lock, open, read, refused, state, unlock, write};
use crate::docs::check_capabilities;

fn url(token: &str, attributes: &str) -> String {
    let (host, authority) = (clouds::tfe_hostname(), clouds::ca_file());
    format!("tofu+tfe://{host}?ca_file={}&token={token}&{attributes}", authority.display())
}

/// A call that goes around our backend.
fn call(method: &str, path: &str, body: &Value) -> Value {
    let output = Command::new("curl")
        .args(["-sS", "--noproxy", "*", "-X", method, "-d", &body.to_string()])
        .args(["-H", &format!("Authorization: Bearer {TOKEN}"), "--cacert"])
        .arg(clouds::ca_file())
        .arg(format!("https://{}/api/v2/{path}", clouds::tfe_hostname()))
        .output()
        .unwrap();
    serde_json::from_slice::<Value>(&output.stdout).unwrap()["data"].clone()
}

fn workspace(organization: &str, name: &str) -> Value {
    call("GET", &format!("organizations/{organization}/workspaces/{name}"), &json!({}))
}

/// A module whose workspace `name` exists, and whose token is in the CLI configuration.
fn harness(client: Client, organization: &str, kind: &str, choice: &str, name: &str) -> Harness {
    let tags = json!({"tags": {"data": [{"attributes": {"name": "app"}}]}});
    let data = json!({"data": {"attributes": {"name": name}, "relationships": tags}});
    call("POST", &format!("organizations/{organization}/workspaces"), &data);

    let host = clouds::tfe_hostname();
    let module = Module::new(client).with_backend(&format!(
        "{kind} {{\nhostname = {host:?}\norganization = {organization:?}\n\
         workspaces {{ {choice} }}\n}}"
    ));
    module.write("cli.tfrc", format!("credentials {host:?} {{\ntoken = {TOKEN:?}\n}}\n"));
    let mut environment = clouds::tls_env();
    environment.push(("TF_CLI_CONFIG_FILE", module.path().join("cli.tfrc").display().to_string()));
    Harness::with_module(module, &environment).without_lock_documents()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the stand-in for the Enterprise API"]
async fn passes_the_kit() {
    check_capabilities("tofu+tfe", &*open(&url(TOKEN, "")).await);
    // The prefix keeps the other tests' workspaces out of its listings.
    check_conformance(url(TOKEN, "prefix=kit-")).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tofu, terraform and the stand-in for the Enterprise API"]
async fn remote_is_shared_with_both_clients() {
    for client in Client::BOTH {
        let (kind, choice) = (r#"backend "remote""#, r#"prefix = "app-""#);
        harness(client, &unique("remote"), kind, choice, "app-main").check().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tofu, terraform and the stand-in for the Enterprise API"]
async fn cloud_is_shared_with_both_clients() {
    for client in Client::BOTH {
        harness(client, &unique("cloud"), "cloud", r#"tags = ["app"]"#, "main").check().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tofu and the stand-in for the Enterprise API"]
async fn a_block_with_one_workspace_has_the_history_that_the_client_wrote() {
    for kind in [r#"backend "remote""#, "cloud"] {
        let harness = harness(Client::Tofu, &unique("one"), kind, r#"name = "only""#, "only");
        let (storage, key) = harness.open().await;
        write(&storage, &key, 1).await;
        harness.module.apply();
        let history = storage.history(&key, HistoryOptions::new()).await.unwrap();
        assert_eq!(history.iter().map(|it| it.serial()).collect::<Vec<_>>(), [Some(1), Some(2)]);
        storage.restore(&key, history[0].number().unwrap(), WriteOptions::new()).await.unwrap();
        assert_eq!(harness.module.ok(&["output", "-raw", "answer"]), "ours");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the stand-in for the Enterprise API"]
async fn old_throttling_and_redirecting_servers_work_alike() {
    for behaviour in ["inline", "throttled", "elsewhere"] {
        let (storage, organization) = (open(&url(TOKEN, "")).await, unique(behaviour));
        let key = key(&organization, "app");
        write(&storage, &key, 1).await;
        let held = lock(&storage, &key).await.unwrap();
        refused(lock(&storage, &key).await, ErrorKind::Locked, &format!("{organization}/app"));
        storage.write(&key, state(2), held.clone()).await.unwrap();
        unlock(&storage, &key, &held).await;
        assert_eq!(read(&storage, &key).await.unwrap(), Some(state(2)));
        let only = ListOptions::new().with_project(&organization);
        assert_eq!(listing(&storage, only).await, [format!("{organization} app")]);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the stand-in for the Enterprise API"]
async fn a_write_waits_until_the_server_has_made_it_current() {
    let organization = unique("slow");
    let query = move |name: &str| infrastate_model::StateQuery::new(&organization, name);
    let kit = StorageKit::new(open(&url(TOKEN, "")).await).with_queries(query);
    kit.with_filter("locks::survive_writes").run().await.assert_passed();
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the stand-in for the Enterprise API"]
async fn workspaces_and_versions_are_listed_past_the_first_page() {
    let (storage, organization) = (open(&url(TOKEN, "")).await, unique("paged"));
    for number in 1..=5 {
        write(&storage, &key(&organization, &format!("w{number}")), 1).await;
        write(&storage, &key(&organization, "w1"), number + 1).await;
    }
    assert_eq!(listing(&storage, ListOptions::new().with_project(&organization)).await.len(), 5);
    let key = key(&organization, "w1");
    let history = storage.history(&key, HistoryOptions::new()).await.unwrap();
    assert_eq!(history.iter().filter_map(|it| it.serial()).collect::<Vec<_>>(), [1, 2, 3, 4, 5, 6]);
    let first = ReadOptions::new().with_revision(history[0].number().unwrap());
    assert_eq!(storage.read(&key, first).await.unwrap().unwrap().into_bytes(), state(1));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the stand-in for the Enterprise API"]
async fn nothing_is_sent_in_clear_beside_an_encrypted_state() {
    let (storage, organization) = (open(&url(TOKEN, "")).await, unique("sealed"));
    let key = key(&organization, "app");
    let outputs = || {
        let id = workspace(&organization, "app")["id"].as_str().unwrap().to_owned();
        call("GET", &format!("workspaces/{id}/current-state-version-outputs"), &json!({}))
    };
    write(&storage, &key, 1).await;
    assert_eq!(outputs()[0]["attributes"]["value"], "ours");
    let envelope = json!({
        "serial": 2, "lineage": "one", "meta": {}, "encrypted_data": "AAAA", "encryption_version": "v0",
    });
    storage.write(&key, envelope.to_string().into(), WriteOptions::new()).await.unwrap();
    assert_eq!(outputs(), json!([]));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the stand-in for the Enterprise API"]
async fn a_refusal_names_its_cause_and_not_the_token() {
    let (owner, organization) = (open(&url(TOKEN, "")).await, unique("guarded"));
    let app = key(&organization, "app");
    write(&owner, &app, 1).await;
    for (token, advice) in [("readtoken", "may not lock the workspace"), ("hush", "has expired")] {
        let storage = open(&url(token, "")).await;
        let result = storage.write(&app, state(2), WriteOptions::new()).await;
        let error = refused(result, ErrorKind::PermissionDenied, advice);
        assert!(!format!("{error:?} {storage:?}").contains(token));
    }
    let outputs_only = open(&url("outputstoken", "")).await;
    refused(read(&outputs_only, &app).await, ErrorKind::PermissionDenied, "not only outputs");
    let hidden = read(&owner, &key("hidden", "app")).await;
    refused(hidden, ErrorKind::PermissionDenied, "may not use this organization");

    // Only an owner breaks another user's lock, or deletes a workspace.
    let writer = open(&url("writetoken", "")).await;
    let held = lock(&owner, &app).await.unwrap();
    refused(writer.force_unlock(&app).await, ErrorKind::PermissionDenied, "may not force-unlock");
    unlock(&owner, &app, &held).await;
    let removal = writer.remove(&app, WriteOptions::new()).await;
    refused(removal, ErrorKind::PermissionDenied, "may not delete");
    lock(&writer, &app).await.unwrap();
    owner.force_unlock(&app).await.unwrap().unwrap();
    assert_eq!(owner.holder(&app).await.unwrap(), None);
    assert_eq!(read(&owner, &app).await.unwrap(), Some(state(1)));

    assert!(!owner.remove(&key(&organization, "typo"), WriteOptions::new()).await.unwrap());
    assert_eq!(workspace(&organization, "typo"), Value::Null);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the stand-in for the Enterprise API"]
async fn a_lock_creates_no_workspace_when_told_not_to() {
    let (storage, organization) =
        (open(&url(TOKEN, "create_workspaces=false")).await, unique("typo"));
    let locked = lock(&storage, &key(&organization, "prdo")).await;
    refused(locked, ErrorKind::NotFound, "has no workspace");
    assert_eq!(workspace(&organization, "prdo"), Value::Null);
}
