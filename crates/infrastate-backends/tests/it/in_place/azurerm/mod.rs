//! The backend `tofu-azurerm`, on Azurite and beside the real clients.

mod answers;
mod credentials;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use infrastate_model::Lock;
use infrastate_storage::{
    ErrorKind, HistoryOptions, ListOptions, LockOptions, ReadOptions, StateStorage,
    StateStorageExt, WriteOptions,
};
use infrastate_test_support::clouds::{self, AZURE_ACCOUNT, AZURE_KEY};
use infrastate_test_support::services;
use infrastate_test_support::tofu::Client;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use ring::hmac;

use super::harness::Harness;
use super::scripted::curl;
use super::{check_conformance, key, listing, lock, open, read, refused, state, unlock, write};

const CUSTOMER_KEY: &str = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";

/// A container that one test has to itself.
struct Container(String);

impl Container {
    fn new() -> Self {
        let container = Self(services::unique("in-place-"));
        container.put("?restype=container", &[]);
        container
    }

    fn url_with(&self, attributes: &str) -> String {
        let (server, authority) = (clouds::azurite(), clouds::ca_file());
        format!(
            "tofu+azurerm://{AZURE_ACCOUNT}/{}?blob_endpoint={server}/{AZURE_ACCOUNT}&ca_file={}&\
             {attributes}",
            self.0,
            authority.display()
        )
    }

    fn url(&self, attributes: &str) -> String {
        self.url_with(&format!("access_key={AZURE_KEY}&{attributes}"))
    }

    fn block(&self, more: &str) -> String {
        format!(
            "backend \"azurerm\" {{\nmetadata_host = {:?}\nstorage_account_name = {AZURE_ACCOUNT:?}\n\
             container_name = {:?}\nkey = \"team/app.tfstate\"\n{more}\n}}",
            clouds::azure_metadata_host(),
            self.0
        )
    }

    fn call(&self, target: &str, arguments: &[&str]) -> String {
        let joint = if target.contains('?') { '&' } else { '?' };
        let (server, signature) = (clouds::azurite(), signature("2099-01-01"));
        let url = format!("{server}/{AZURE_ACCOUNT}/{}{target}{joint}{signature}", self.0);
        curl(Some(&clouds::ca_file()), &[arguments, &[&url]].concat())
    }

    fn put(&self, target: &str, arguments: &[&str]) {
        self.call(target, &[&["-X", "PUT", "--data-binary", ""], arguments].concat());
    }

    fn put_blob(&self, name: &str, body: &[u8], header: &str) {
        let body = str::from_utf8(body).unwrap();
        let arguments = ["-X", "PUT", "-H", "x-ms-blob-type: BlockBlob", "-H", header, "-d", body];
        self.call(&format!("/{name}"), &arguments);
    }

    /// The listing, with metadata.
    fn page(&self) -> String {
        self.call("?restype=container&comp=list&include=metadata", &[])
    }
}

/// A shared access signature for the whole account.
fn signature(end: &str) -> String {
    let (permissions, end, version) = ("rwdlac", format!("{end}T00:00:00Z"), "2020-12-06");
    let text = format!("{AZURE_ACCOUNT}\n{permissions}\nb\nsco\n\n{end}\n\n\n{version}\n\n");
    format!("sv={version}&ss=b&srt=sco&sp={permissions}&se={end}&sig={}", escaped(&signed(&text)))
}

fn signed(text: &str) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, &BASE64_STANDARD.decode(AZURE_KEY).unwrap());
    BASE64_STANDARD.encode(hmac::sign(&key, text.as_bytes()))
}

fn escaped(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Azurite"]
async fn conforms() {
    let url = Container::new().url("snapshot=true");
    crate::docs::check_capabilities("tofu+azurerm", &*open(&url).await);
    check_conformance(url).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tofu, terraform and Azurite"]
async fn is_shared_with_both_clients() {
    for client in Client::BOTH {
        let harness = Harness::new(client, &Container::new().block(""), &clouds::azurite_env());
        let unknown = harness.attributes_unknown_to("tofu+azurerm");
        assert!(
            unknown.iter().all(|it| it == "endpoint" || it == "timeout_seconds"),
            "{unknown:?}"
        );
        harness.check().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tofu, terraform and Azurite"]
async fn the_clients_snapshots_are_a_history_and_they_force_a_lock_of_any_id() {
    for client in Client::BOTH {
        let block = Container::new().block("snapshot = true");
        let harness = Harness::new(client, &block, &clouds::azurite_env());
        harness.module.ok(&["apply", "-auto-approve"]);
        let (storage, key) = harness.open().await;
        let history = storage.history(&key, HistoryOptions::new()).await.unwrap();
        let applied = history.last().unwrap().number().unwrap();

        storage.write(&key, state(7), WriteOptions::new().with_force(true)).await.unwrap();
        let later = storage.history(&key, HistoryOptions::new()).await.unwrap();
        assert_eq!(later.len(), history.len() + 1);
        storage.restore(&key, applied, WriteOptions::new().with_force(true)).await.unwrap();
        assert_eq!(harness.module.ok(&["output", "-raw", "answer"]), "theirs");

        let ours = Lock::new("testing").with_id("no UUID");
        storage.lock(&key, &ours, LockOptions::new()).await.unwrap();
        let holder = storage.holder(&key).await.unwrap().unwrap();
        harness.module.ok(&["force-unlock", "-force", holder.store_id().unwrap()]);
        assert_eq!(storage.holder(&key).await.unwrap(), None);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tofu and Azurite"]
async fn the_signature_in_tofus_lock_is_never_shown() {
    let (container, mut variables) = (Container::new(), clouds::azurite_env());
    variables.retain(|(name, _)| *name != "ARM_ACCESS_KEY");
    variables.push(("ARM_SAS_TOKEN", signature("2099-01-01")));
    let harness = Harness::new(Client::Tofu, &container.block(""), &variables);
    drop(harness.module.hold_lock());

    let (storage, key) = harness.open().await;
    let error = refused(lock(&storage, &key).await, ErrorKind::Locked, "locked by");
    let path = error.holder().unwrap().lock().unwrap().path();
    assert!(path.ends_with("app.tfstate"), "{path}");
    assert!(!format!("{error:?} {storage:?}").contains("sig="));
    assert_eq!(listing(&storage, ListOptions::new()).await, ["team/app.tfstate default (locked)"]);
}

#[tokio::test]
#[ignore = "needs Azurite"]
async fn a_lease_with_no_document_is_named_and_can_be_broken() {
    let (container, key) = (Container::new(), key("app", "default"));
    let storage = open(&container.url("")).await;
    write(&storage, &key, 1).await;
    container.put("/app?comp=lease", &["-Hx-ms-lease-action:acquire", "-Hx-ms-lease-duration:-1"]);

    let error = refused(lock(&storage, &key).await, ErrorKind::Locked, "no lock document");
    let id = error.holder().unwrap().store_id().unwrap();
    assert!(error.to_string().contains(&format!("unlock here with the ID {id}")));
    assert!(storage.unlock(&key, id).await.unwrap());
    write(&storage, &key, 2).await;
}

#[tokio::test]
#[ignore = "needs Azurite"]
async fn metadata_is_kept_and_no_empty_blob_is_left() {
    let (container, app) = (Container::new(), key("app", "default"));
    let storage = open(&container.url("")).await;
    container.put_blob("app", &state(1), "x-ms-meta-owner: payments");
    write(&storage, &app, 2).await;
    let page = container.page();
    assert!(
        page.contains("<owner>payments</owner>") && !page.contains("terraformlockid"),
        "{page}"
    );

    let unused = key("app", "unused");
    unlock(&storage, &unused, &lock(&storage, &unused).await.unwrap()).await;
    assert!(storage.remove(&app, WriteOptions::new()).await.unwrap());
    assert!(!container.page().contains("<Name>"));
}

#[tokio::test]
#[ignore = "needs Azurite"]
async fn a_removed_state_keeps_its_snapshots() {
    let (container, key) = (Container::new(), key("app", "default"));
    let storage = open(&container.url("snapshot=true")).await;
    write(&storage, &key, 1).await;
    storage.remove(&key, WriteOptions::new()).await.unwrap();
    let history = storage.history(&key, HistoryOptions::new()).await.unwrap();
    assert_eq!(history.iter().map(|it| it.serial()).collect::<Vec<_>>(), [Some(1), None]);
    let first = ReadOptions::new().with_revision(history[0].number().unwrap());
    assert_eq!(storage.read(&key, first).await.unwrap().unwrap().into_bytes(), state(1));
}

#[tokio::test]
#[ignore = "needs Azurite"]
async fn a_listing_tells_states_from_other_blobs() {
    let container = Container::new();
    for name in ["a.tfstate", "a.tfstateenv:blue", "dir/plain", "a.tfstate.backup", "env:/x/b"] {
        container.put_blob(name, &state(1), "x-ms-meta-a: b");
    }
    container.put_blob("notes.txt", b"serial killers", "x-ms-meta-a: b");
    container.put_blob("cut.tfstate", &state(1)[..30], "x-ms-meta-a: b");
    let storage = open(&container.url("")).await;
    let all = listing(&storage, ListOptions::new()).await;
    let others = ["cut.tfstate default (Damaged)", "dir/plain default", "env:/x/b default"];
    assert_eq!(all, [&["a.tfstate blue", "a.tfstate default"][..], &others].concat());
    assert_eq!(listing(&storage, ListOptions::new().with_project("a.tfstate")).await, all[..2]);
}

#[tokio::test]
#[ignore = "needs Azurite"]
async fn refusals_name_their_cause_and_no_secret() {
    let (container, key) = (Container::new(), key("app", "default"));
    let expired = format!("sas_token={}", escaped(&signature("2020-01-01")));
    for (url, kind, cause) in [
        (container.url_with(&expired), ErrorKind::PermissionDenied, "sas_token has expired"),
        (
            container.url_with("access_key=d3Jvbmc="),
            ErrorKind::PermissionDenied,
            "access key is wrong",
        ),
        (Container("missing".to_owned()).url(""), ErrorKind::Config, "check container_name"),
    ] {
        let error = refused(read(&open(&url).await, &key).await, kind, cause);
        assert!(!["sig=", "d3Jvbmc", AZURE_KEY].iter().any(|it| format!("{error:?}").contains(it)));
    }
}
