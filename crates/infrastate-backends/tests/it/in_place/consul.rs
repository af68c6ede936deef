//! `tofu+consul` on a real agent.

use std::process::Command;

use infrastate_storage::conformance::StorageKit;
use infrastate_storage::{Bytes, ErrorKind, ListOptions, StateStorageExt, WriteOptions};
use infrastate_test_support::clouds::{self, TOKEN};
use infrastate_test_support::services::unique;
use infrastate_test_support::tofu::Client;
use serde_json::{Value, json};

use super::harness::Harness;
use super::{check_conformance, key, listing, lock, open, read, refused, state, unlock, write};
use crate::docs::check_capabilities;

fn url(attributes: &str) -> String {
    format!("{}?{attributes}", clouds::consul().replace("http", "tofu+consul"))
}

fn harness(client: Client, path: &str, more: &str) -> Harness {
    let block = format!("backend \"consul\" {{\npath = {path:?}\n{more}\n}}");
    Harness::new(client, &block, &[("CONSUL_HTTP_ADDR", clouds::consul())])
}

/// A call that goes around our backend.
fn call(method: &str, path: &str, body: &str) -> Value {
    let output = Command::new("curl")
        .args(["-sS", "--noproxy", "*", "-X", method, "--data-binary", body])
        .args(["-H", &format!("X-Consul-Token: {TOKEN}")])
        .arg(format!("{}/v1/{path}", clouds::consul()))
        .output()
        .unwrap();
    assert!(output.status.success());
    serde_json::from_slice(&output.stdout).unwrap_or_default()
}

fn keys(prefix: &str) -> Vec<String> {
    serde_json::from_value(call("GET", &format!("kv/{prefix}?keys"), "")).unwrap_or_default()
}

/// A state that needs pieces even when it is compressed.
fn large_state(serial: u64) -> Bytes {
    let digits =
        (0..80_000_u64).map(|n| format!("{:016x}", (2 * (n + serial) + 1).wrapping_pow(63)));
    let outputs = json!({"noise": {"value": digits.collect::<String>(), "type": "string"}});
    json!({"version": 4, "serial": serial, "lineage": "one", "outputs": outputs}).to_string().into()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Consul"]
async fn passes_the_kit() {
    check_capabilities("tofu+consul", &*open(&url("")).await);
    check_conformance(url("")).await;
    let kit = StorageKit::new(open(&url("lock=false&gzip=true")).await);
    kit.with_large_state(2 << 20).run().await.assert_passed();
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tofu, terraform and Consul"]
async fn is_shared_with_both_clients() {
    for (client, ending) in Client::BOTH.into_iter().zip(["/app", "/a b/"]) {
        harness(client, &(unique("shared") + ending), "").check().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tofu, terraform and Consul"]
async fn each_side_reads_and_clears_away_the_pieces_of_the_other() {
    for (client, settings) in Client::BOTH.into_iter().zip(["gzip = true", ""]) {
        let path = unique("pieces");
        let harness = harness(client, &path, settings);
        let (storage, key) = harness.open().await;
        storage.write(&key, large_state(1), WriteOptions::new()).await.unwrap();
        let ours = keys(&format!("{path}/"));
        assert!(ours.len() > 1, "{ours:?}");
        let pulled: Value = serde_json::from_str(&harness.module.ok(&["state", "pull"])).unwrap();
        let written: Value = serde_json::from_slice(&large_state(1)).unwrap();
        assert!(pulled["outputs"] == written["outputs"]);

        harness.module.write("next.json", large_state(2));
        harness.module.ok(&["state", "push", "next.json"]);
        let theirs = keys(&format!("{path}/"));
        assert!(theirs.len() > 1 && theirs.iter().all(|key| !ours.contains(key)), "{theirs:?}");
        let found: Value =
            serde_json::from_slice(&read(&storage, &key).await.unwrap().unwrap()).unwrap();
        let pushed: Value = serde_json::from_slice(&large_state(2)).unwrap();
        assert!(found["outputs"] == pushed["outputs"]);

        write(&storage, &key, 9).await;
        assert_eq!(keys(&path), [path]);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Consul"]
async fn a_state_with_a_wrong_or_missing_piece_is_damaged_until_a_write_is_forced() {
    let (storage, path) = (open(&url("")).await, unique("damaged"));
    let key = key(&path, "default");
    storage.write(&key, large_state(1), WriteOptions::new()).await.unwrap();

    // A copy of the key lists the original's pieces, which must outlive the copy.
    let copy = unique("copy");
    call("PUT", &format!("kv/{copy}"), &call("GET", &format!("kv/{path}?raw"), "").to_string());
    assert!(storage.remove(&super::key(&copy, "default"), WriteOptions::new()).await.unwrap());
    assert!(read(&storage, &key).await.unwrap() == Some(large_state(1)));

    let piece = format!("kv/{}", keys(&format!("{path}/"))[1]);
    call("PUT", &piece, "other");
    refused(read(&storage, &key).await, ErrorKind::Damaged, "do not match its hash");
    call("DELETE", &piece, "");
    refused(read(&storage, &key).await, ErrorKind::Damaged, "lacks its piece");
    assert!(
        listing(&storage, ListOptions::new()).await.contains(&format!("{path} default (Damaged)"))
    );
    refused(storage.write(&key, state(2), WriteOptions::new()).await, ErrorKind::Damaged, "force");
    storage.write(&key, state(2), WriteOptions::new().with_force(true)).await.unwrap();
    assert_eq!(keys(&path), [path]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Consul"]
async fn only_a_session_holds_a_lock() {
    let (storage, path) = (open(&url("")).await, unique("sessions"));
    let key = key(&path, "default");
    let take = || {
        let session = call("PUT", "session/create", r#"{"LockDelay": "300ms"}"#)["ID"].clone();
        let session = session.as_str().unwrap().to_owned();
        assert_eq!(call("PUT", &format!("kv/{path}/.lock?acquire={session}"), ""), true);
        session
    };
    call("PUT", &format!("kv/{path}/.lockinfo"), r#"{"ID": "old", "Who": "a killed client"}"#);
    assert_eq!(storage.holder(&key).await.unwrap(), None);

    let session = take();
    let error = refused(lock(&storage, &key).await, ErrorKind::Locked, &session);
    assert!(error.holder().unwrap().lock().is_none());
    storage.force_unlock(&key).await.unwrap().unwrap();
    assert_eq!(call("GET", &format!("session/info/{session}"), ""), json!([]));

    // The delay after a session's end is waited out.
    call("PUT", &format!("session/destroy/{}", take()), "");
    let held = lock(&storage, &key).await.unwrap();
    let session = storage.holder(&key).await.unwrap().unwrap().store_id().unwrap().to_owned();
    assert_eq!(call("GET", &format!("session/info/{session}"), "")[0]["TTL"], "");
    unlock(&storage, &key, &held).await;
    assert_eq!(keys(&path), [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Consul"]
async fn a_listing_passes_over_what_other_programs_keep() {
    let (storage, folder) = (open(&url("")).await, unique("mixed"));
    for (name, value) in [("motd", "hello"), ("settings", "{}"), ("empty", ""), ("folder/", "")] {
        call("PUT", &format!("kv/{folder}/{name}"), value);
    }
    write(&storage, &key(&format!("{folder}/empty"), "default"), 1).await;
    write(&storage, &key(&format!("{folder}/app"), "blue"), 1).await;
    let mut all = listing(&storage, ListOptions::new()).await;
    all.retain(|line| line.starts_with(&folder));
    assert_eq!(all, [format!("{folder}/app blue"), format!("{folder}/empty default")]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Consul and the stand-in for Cloud Storage"]
async fn a_refusal_names_its_cause_and_not_the_token() {
    let path = unique("guarded");
    let key = key(&path, "default");
    write(&open(&url("")).await, &key, 1).await;
    let token = |policy: &str| {
        let (name, rules) = (unique("p"), format!("key_prefix {path:?} {{ policy = {policy:?} }}"));
        call("PUT", "acl/policy", &json!({"Name": name, "Rules": rules}).to_string());
        let token = call("PUT", "acl/token", &json!({"Policies": [{"Name": name}]}).to_string());
        token["SecretID"].as_str().unwrap().to_owned()
    };
    for (token, can_read, advice) in [
        (token("read"), true, "key_prefix policy"),
        (token("deny"), false, "key_prefix policy"),
        (unique("hush"), false, "may have expired"),
    ] {
        let storage = open(&url(&format!("access_token={token}"))).await;
        assert_eq!(read(&storage, &key).await.is_ok(), can_read);
        let result = storage.write(&key, state(2), WriteOptions::new()).await;
        let error = refused(result, ErrorKind::PermissionDenied, advice);
        assert!(!format!("{error:?} {storage:?}").contains(&token));
    }
    let far = open(&url("datacenter=far")).await;
    refused(read(&far, &key).await, ErrorKind::Config, "no such datacenter");
    let other_server = open(&clouds::gcs().replace("http", "tofu+consul")).await;
    refused(read(&other_server, &key).await, ErrorKind::Config, "no Consul agent");
}
