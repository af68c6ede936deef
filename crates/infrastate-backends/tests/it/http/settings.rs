//! What is sent, and what a configuration may say.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use infrastate_model::StateQuery;
use infrastate_storage::backend::OpenOptions;
use infrastate_storage::{Capability, ErrorKind, Key, StateStorageExt, WriteOptions};
use md5::{Digest, Md5};

use super::mock::{Mock, reply};
use super::{key, open, state};

fn named(project: &str, stack: &str) -> Key {
    Key::state(StateQuery::new(project, stack).unwrap())
}

#[tokio::test]
async fn it_sends_what_tofu_sends() {
    let mock = Mock::start();
    let storage = open(mock.url().replace("//", "//ci:p%40ss@")).await.unwrap();
    storage
        .write(&named("a/../b?c#d", "{project} é%"), state(1), WriteOptions::new())
        .await
        .unwrap();
    assert_eq!(mock.methods(), "LOCK GET POST UNLOCK");
    let requests = mock.inner().requests.clone();
    let path = "/a%2F..%2Fb%3Fc%23d/%7Bproject%7D%20%C3%A9%25";
    let id = infrastate_model::Lock::from_bytes(&requests[0].body).unwrap().id().to_owned();
    assert_eq!((&*requests[1].target, &*requests[2].target), (path, &*format!("{path}?ID={id}")));
    assert_eq!(requests[3].body, requests[0].body);
    for request in requests {
        assert_eq!(request.headers["authorization"], "Basic Y2k6cEBzcw==");
        if request.method != "GET" {
            assert_eq!(request.headers["content-type"], "application/json");
            assert_eq!(
                request.headers["content-md5"],
                BASE64_STANDARD.encode(Md5::digest(&request.body))
            );
        }
    }
    assert!(!format!("{storage:?}").contains("ss@"));
    crate::docs::check_capabilities("http", &*storage);
}

#[tokio::test]
async fn a_backend_block_keeps_its_meaning() {
    let mock =
        Mock::start().with("POST", 1, reply(200, &[], "")).with("DELETE", 1, reply(200, &[], ""));
    let block =
        OpenOptions::new().with_attribute("address", format!("{}/state?token=t0ken", mock.origin));
    let (registry, only) = (infrastate_backends::registry(), named("default", "default"));
    let unlocked = registry.open_with("http:", block.clone()).await.unwrap();
    assert!(!unlocked.capabilities().has(Capability::Locks));
    assert_eq!(unlocked.get(&key()).await.unwrap_err().kind(), ErrorKind::InvalidInput);

    let headers = infrastate_cty::Value::object([("Private-Token", "t0ken")]);
    let block = block
        .with_attribute("lock_address", format!("{}/lock", mock.origin))
        .with_attribute("headers", headers);
    let methods = "http:?lock_method=POST&unlock_method=DELETE&update_method=PUT";
    let storage = registry.open_with(methods, block).await.unwrap();
    let mock = mock.with("PUT", 1, reply(403, &[], "t0ken"));
    let error = storage.write(&only, state(1), WriteOptions::new()).await.unwrap_err();
    assert!(!format!("{error:?} {storage:?}").contains("t0ken"), "{error}");
    assert_eq!(mock.methods(), "POST GET PUT DELETE");
    let requests = &mock.inner().requests;
    assert!(
        requests[2].target.starts_with("/state?token=t0ken&ID=") && requests[3].target == "/lock"
    );
    assert!(requests.iter().all(|request| request.headers["private-token"] == "t0ken"));
}

#[tokio::test]
async fn no_two_keys_share_a_url() {
    let mock = Mock::start();
    let storage = open(format!("{}/{{project}}--{{stack}}", mock.origin)).await.unwrap();
    for (project, stack) in [("a", "b--c"), ("a", "-b"), ("..", "b"), ("a", ".")] {
        let error = storage.get(&named(project, stack)).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
    }
    for (project, stack) in [("a--b", "c"), ("a-", "b")] {
        assert_eq!(storage.get(&named(project, stack)).await.unwrap(), None);
    }
}

#[tokio::test]
async fn a_wrong_configuration_is_explained_without_its_secrets() {
    for (url, explanation) in [
        ("http:", "give one address"),
        ("http://u:hunter2@{project}.localhost/x", "only in its path and its query"),
        ("http://u:hunter2@localhost/{projekt}", "braces around something other"),
        ("http://u:hunter2/x@localhost/x", "%2F"),
        ("http://localhost/{project}{stack}", "something between"),
        ("http://localhost/x#hunter2", "has a #"),
        ("http:?address=ftp://u:hunter2@localhost", "no http or https URL"),
        ("http://localhost/x?unlock_method=DELETE", "acts on the state, not its lock"),
        ("http://localhost/x?lock_method=POST", "acts on the state, not its lock"),
        ("http://localhost/x?update_method=GET", "stores nothing"),
        ("http://localhost/{stack}?lock_address=http://localhost/lock", "just as the state's"),
        ("http://localhost/x?client_private_key_pem=hunter2", "or neither"),
        ("http://localhost/x?pasword=hunter2", "did you mean \"password\""),
    ] {
        let error = open(url).await.unwrap_err();
        let text = format!("{error:?}");
        assert!(error.kind() == ErrorKind::Config && text.contains(explanation), "{url}: {text}");
        assert!(!text.contains("hunter2"), "{text}");
    }
}

#[tokio::test]
async fn a_directory_takes_its_address_as_the_clients_do() {
    use infrastate_backends::directory::{self, DirectoryOptions};
    let (mock, checkout) = (Mock::start(), tempfile::tempdir().unwrap());
    let address = format!("{}/{{stack}}/{{other}}#part", mock.origin);
    let config = serde_json::json!({"address": address, "retry_max": 1000});
    let record = serde_json::json!({"backend": {"type": "http", "config": config}});
    std::fs::write(checkout.path().join("terraform.tfstate"), record.to_string()).unwrap();

    let options = DirectoryOptions::new().with_env("TF_DATA_DIR", ".");
    let registry = infrastate_backends::registry();
    let (storage, key) = directory::open(&registry, checkout.path(), options).await.unwrap();
    assert!(storage.read(&key, Default::default()).await.unwrap().is_none());
    assert_eq!(mock.inner().requests[0].target, "/%7Bstack%7D/%7Bother%7D");
}
