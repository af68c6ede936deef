//! Opening the state of a working directory.

use std::fs;
use std::sync::{Arc, Mutex};

use infrastate_backends::directory::{self, DirectoryOptions};
use infrastate_cty::Value;
use infrastate_storage::backend::{Backend, ConfigSchema, Registry};
use infrastate_storage::{
    Engine, ErrorKind, Key, MemoryStore, Result, StateStorage, WriteOptions, async_trait,
};
use tempfile::TempDir;

use super::{key, read, refused, state};
use crate::servers::mock_s3::MockS3;

const RECORD: &str = ".terraform/terraform.tfstate";

fn checkout(files: &[(&str, &str)]) -> TempDir {
    let directory = TempDir::new().unwrap();
    for (name, content) in files {
        let path = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    directory
}

fn record(backend_type: &str, config: &str) -> String {
    format!(r#"{{"version": 3, "backend": {{"type": "{backend_type}", "config": {{{config}}}}}}}"#)
}

/// Options that the variables of whoever runs the tests do not reach.
fn options() -> DirectoryOptions {
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names.fold(DirectoryOptions::new(), |options, name| options.with_env(name, ""))
}

async fn open(
    directory: &TempDir,
    options: DirectoryOptions,
) -> Result<(Arc<dyn StateStorage>, Key)> {
    directory::open(&infrastate_backends::registry(), directory.path(), options).await
}

#[tokio::test]
async fn a_missing_directory_is_not_found() {
    let (parent, registry) = (checkout(&[]), infrastate_backends::registry());
    let opened = directory::open(&registry, parent.path().join("missing"), options()).await;
    refused(opened, ErrorKind::NotFound, "there is no directory");
}

#[tokio::test]
async fn the_workspace_is_the_one_that_a_client_would_use() {
    let states = [1, 2, 3].map(|serial| String::from_utf8(state(serial).into()).unwrap());
    let directory = checkout(&[
        ("terraform.tfstate", &states[0]),
        ("terraform.tfstate.d/blue/terraform.tfstate", &states[1]),
        ("spaces/blue/terraform.tfstate", &states[2]),
        (".terraform/environment", "blue\n"),
        ("data/environment", "blue"),
        ("data/terraform.tfstate", &record("local", r#""path": null, "workspace_dir": "spaces""#)),
    ]);
    for (options, serial) in [
        (options(), 2),
        (options().with_env("TF_WORKSPACE", "default"), 1),
        (options().with_env("TF_WORKSPACE", "default").with_workspace("blue"), 2),
        (options().with_env("TF_DATA_DIR", "data"), 3),
    ] {
        let (storage, key) = open(&directory, options.with_read_only(true)).await.unwrap();
        assert_eq!(read(&storage, &key).await.unwrap(), Some(state(serial)));
        refused(storage.remove(&key, WriteOptions::new()).await, ErrorKind::ReadOnly, "read-only");
    }
}

#[tokio::test]
async fn a_backend_that_was_not_initialised_is_not_taken_for_local() {
    let (main, old) = (("main.tf", "terraform {\n backend \"s3\" {}\n}"), record("local", ""));
    refused(open(&checkout(&[main]), options()).await, ErrorKind::Config, "run init first");
    let changed = checkout(&[main, (RECORD, &old)]);
    refused(open(&changed, options()).await, ErrorKind::Config, r#"records "local""#);
    refused(open(&checkout(&[(RECORD, "{")]), options()).await, ErrorKind::Config, "damaged");
}

#[tokio::test]
async fn what_is_not_supported_is_refused_by_name() {
    let s3 = r#""bucket": "b", "key": "k", "endpoints": {"s3": "http://127.0.0.1:1"}"#;
    let settings = [("of_a_later_release", "false")];
    let s3_cases =
        settings.map(|(name, value)| (record("s3", &format!(r#"{s3}, "{name}": {value}"#)), name));
    let others = [
        (record("cos", r#""secret_key": "hunter2""#), "cos"),
        (record("cloud", ""), "no default workspace"),
        (
            record("pg", r#""conn_str": "host=127.0.0.1 port=1 password=hunter2 service=x""#),
            "service",
        ),
    ];
    for (record, name) in s3_cases.into_iter().chain(others) {
        let result = open(&checkout(&[(RECORD, &record)]), options()).await;
        assert!(!refused(result, ErrorKind::Config, name).to_string().contains("hunter2"));
    }
}

#[tokio::test]
async fn an_s3_block_is_writable_with_its_key_and_without_a_lock() {
    let mock = MockS3::new();
    let block = format!(
        r#""bucket": "b", "key": "k", "access_key": "a", "secret_key": "s", "encrypt": true,
        "kms_key_id": "alias/k", "state_tags": {{"a": "b"}}, "endpoints": {{"s3": "{}"}}"#,
        mock.endpoint
    );
    let (storage, key) =
        open(&checkout(&[(RECORD, &record("s3", &block))]), options()).await.unwrap();
    storage.write(&key, state(1), WriteOptions::new()).await.unwrap();
    let put = mock.requests().pop().unwrap();
    assert!(put.contains("key-id: alias/k") && put.contains("tagging: a=b"), "{put}");
}

#[tokio::test]
async fn a_kubernetes_block_that_names_no_cluster_gets_none_from_kubeconfig() {
    for more in ["", r#", "config_context": "prod", "load_config_file": true"#] {
        let block = record("kubernetes", &format!(r#""secret_suffix": "app"{more}"#));
        let options = options().with_env("KUBECONFIG", "config");
        let opened = open(&checkout(&[(RECORD, &block)]), options).await;
        refused(opened, ErrorKind::Config, "names no cluster");
    }
}

/// Keeps the configuration that it is given.
#[derive(Clone, Default)]
struct Recorder(Arc<Mutex<String>>);

#[derive(schemars::JsonSchema)]
#[allow(dead_code)]
struct RecorderConfig {
    address: String,
    password: String,
    namespace: String,
    config_path: String,
}

#[async_trait]
impl Backend for Recorder {
    fn config_schema(&self) -> ConfigSchema {
        ConfigSchema::of::<RecorderConfig>()
    }

    async fn configure(&mut self, config: Value) -> Result<()> {
        let pairs =
            config.entries().map(|(name, value)| format!("{name}={}", value.as_str().unwrap()));
        *self.0.lock().unwrap() = pairs.collect::<Vec<_>>().join(" ");
        Ok(())
    }

    fn state_storage(&self) -> Result<Arc<dyn StateStorage>> {
        Ok(Arc::new(Engine::new(MemoryStore::new())))
    }
}

#[tokio::test]
async fn http_and_kubernetes_go_to_the_registrys_schemes() {
    let http = record("http", r#""address": "https://host/s", "headers": {}, "username": null"#);
    let kubernetes = record("kubernetes", r#""secret_suffix": "app", "config_path": "config""#);
    for (scheme, record, project, expected) in [
        ("https", &http, "default", "address=https://host/s password=word"),
        ("tofu+kubernetes", &kubernetes, "app", "config_path=DIR/config namespace=default"),
    ] {
        let (directory, recorder) = (checkout(&[(RECORD, record)]), Recorder::default());
        let options = options().with_env("TF_HTTP_PASSWORD", "word");
        let missing = directory::open(&Registry::new(), directory.path(), options.clone()).await;
        refused(missing, ErrorKind::Config, scheme);

        let backend = recorder.clone();
        let registry = Registry::new().with_backend(scheme, move || backend.clone());
        let (_, found) = directory::open(&registry, directory.path(), options).await.unwrap();
        assert_eq!(found, key(project, "default"));
        let expected = expected.replace("DIR", directory.path().to_str().unwrap());
        assert_eq!(*recorder.0.lock().unwrap(), expected);
    }
}
