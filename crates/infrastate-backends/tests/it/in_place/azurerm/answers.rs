//! What Azure answers and Azurite does not: pages, versions, throttling and encryption.

use std::sync::Arc;

use infrastate_storage::{
    ErrorKind, HistoryOptions, ListOptions, ReadOptions, StateStorage, WriteOptions,
};

use super::{AZURE_KEY, CUSTOMER_KEY, signed};
use crate::in_place::scripted::{Pairs, Request, Scripted, field, message, ok};
use crate::in_place::{key, listing, read, refused, state};

async fn open(server: &Scripted, more: Pairs<'_>) -> Arc<dyn StateStorage> {
    let usual = [
        ("storage_account_name", "account"),
        ("container_name", "states"),
        ("blob_endpoint", "ORIGIN"),
        ("access_key", AZURE_KEY),
    ];
    server.open("tofu+azurerm", &[&usual, more].concat(), &[]).await.unwrap()
}

fn page(blobs: &[String], marker: &str) -> Vec<u8> {
    ok(format!(
        "\u{feff}<?xml version=\"1.0\" encoding=\"utf-8\"?><EnumerationResults ContainerName=\"states\">\
         <Blobs>{}</Blobs><NextMarker>{marker}</NextMarker></EnumerationResults>",
        blobs.concat()
    ))
}

fn entry(name: &str, more: &str, md5: &str) -> String {
    format!(
        "<Blob><Name>{name}</Name>{more}<Properties><Content-Length>90</Content-Length><Content-MD5>\
         {md5}</Content-MD5><LeaseStatus>unlocked</LeaseStatus></Properties><Metadata /></Blob>"
    )
}

#[tokio::test]
async fn a_listing_follows_markers_past_an_empty_page_and_a_busy_server() {
    let mut is_busy = true;
    let server = Scripted::start(move |request, _| {
        if field(&request.target, "comp").is_none() {
            return ok(state(1));
        }
        match field(&request.target, "marker").as_deref() {
            None => page(&[entry("a&amp;b.tfstate", "", "")], "2!a+b="),
            Some("2!a+b=") if std::mem::take(&mut is_busy) => {
                message(503, &["x-ms-error-code: ServerBusy"], b"")
            }
            Some("2!a+b=") => page(&[], "last"),
            _ => page(&[entry("c.tfstateenv:blue", "", "")], ""),
        }
    });
    let found = listing(&open(&server, &[]).await, ListOptions::new()).await;
    assert_eq!(found, ["a&b.tfstate default", "c.tfstate blue"]);
}

#[tokio::test]
async fn versions_that_only_a_lock_made_are_left_out_of_the_history() {
    let server = Scripted::start(|request, _| {
        if let Some(id) = field(&request.target, "versionid") {
            return ok(state(id[18..19].parse().unwrap()));
        }
        let version = |name, second, md5| {
            entry(name, &format!("<VersionId>2026-01-01T00:00:0{second}.1234567Z</VersionId>"), md5)
        };
        let own = [(1, "x"), (2, "x"), (3, "y"), (4, "y"), (5, "x")];
        let mut all = own.map(|(second, md5)| version("app", second, md5)).to_vec();
        all.push(version("appenv:blue", 6, "z"));
        page(&all, "")
    });
    let (storage, key) = (open(&server, &[]).await, key("app", "default"));
    let history = storage.history(&key, HistoryOptions::new()).await.unwrap();
    // None of the versions is current, so the blob has been deleted.
    let serials: Vec<_> = history.iter().map(|revision| revision.serial()).collect();
    assert_eq!(serials, [Some(1), Some(3), Some(5), None]);
    let second = ReadOptions::new().with_revision(history[1].number().unwrap());
    assert_eq!(storage.read(&key, second).await.unwrap().unwrap().into_bytes(), state(3));
}

/// A blob whose lease is broken just as it is put.
fn losing_its_lease() -> Scripted {
    let mut lock = String::new();
    Scripted::start(move |request: &Request, _| {
        if let Some(document) = request.headers.get("x-ms-meta-terraformlockid") {
            lock = format!("x-ms-meta-Terraformlockid: {document}");
        }
        let mut headers = vec!["etag: \"1\"", "x-ms-encryption-scope: finance"];
        if !lock.is_empty() {
            headers.extend(["x-ms-lease-status: locked", &lock]);
        }
        match request.headers.contains_key("x-ms-blob-type") {
            true => message(412, &["x-ms-error-code: LeaseNotPresentWithBlobOperation"], b""),
            false => message(200, &headers, &state(1)),
        }
    })
}

#[tokio::test]
async fn a_write_is_fenced_by_the_lease_and_keeps_its_encryption() {
    let with_key = [("customer_provided_key", CUSTOMER_KEY)];
    for (attributes, header, value) in [
        (&[][..], "x-ms-encryption-scope", "finance"),
        (&[("encryption_scope", "audit")], "x-ms-encryption-scope", "audit"),
        (&with_key, "x-ms-encryption-key", CUSTOMER_KEY),
    ] {
        let server = losing_its_lease();
        let storage = open(&server, attributes).await;
        let result = storage.write(&key("app", "default"), state(2), WriteOptions::new()).await;
        refused(result, ErrorKind::LockNotHeld, "its lease has ended");
        let put = server.take("/app").into_iter().find(|it| it.body == state(2)).unwrap();
        assert_eq!((&*put.headers[header], &*put.headers["if-match"]), (value, "\"1\""));
        assert!(put.headers.contains_key("x-ms-lease-id"));
    }
}

#[tokio::test]
async fn a_refusal_gets_advice_and_its_body_is_not_shown() {
    for (status, code, kind, advice) in [
        (
            403,
            "KeyBasedAuthenticationNotPermitted",
            ErrorKind::PermissionDenied,
            "use_azuread_auth",
        ),
        (403, "AuthenticationFailed", ErrorKind::PermissionDenied, "has been rotated"),
        (
            409,
            "BlobUsesCustomerSpecifiedEncryption",
            ErrorKind::MissingKey,
            "customer_provided_key",
        ),
        (404, "", ErrorKind::Config, "404"),
    ] {
        let header = format!("x-ms-error-code: {code}");
        let server = Scripted::start(move |_, _| message(status, &[&header], b"signed text"));
        let result = read(&open(&server, &[]).await, &key("app", "default")).await;
        assert!(!refused(result, kind, advice).to_string().contains("signed text"));
    }
}

#[tokio::test]
async fn the_signature_covers_a_customers_key() {
    let server = Scripted::start(|_, _| ok(state(1)));
    let storage = open(&server, &[("customer_provided_key", CUSTOMER_KEY)]).await;
    read(&storage, &key("app", "default")).await.unwrap();
    let headers = server.take("/app").remove(0).headers;
    let own = headers.iter().filter(|(name, _)| name.starts_with("x-ms-"));
    let own: String = own.map(|(name, value)| format!("{name}:{value}\n")).collect();
    assert!(own.contains(CUSTOMER_KEY));
    let text = format!("GET{}{own}/account/states/app", "\n".repeat(12));
    assert_eq!(headers["authorization"], format!("SharedKey account:{}", signed(&text)));
}
