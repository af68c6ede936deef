//! A namespace of one test's own on the test API server.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use infrastate_model::StateQuery;
use infrastate_storage::backend::Registry;
use infrastate_storage::{Bytes, Key, ReadOptions, Result, StateStorage};
use infrastate_test_support::{manifests, services};
use serde_json::{Value, json};

pub(crate) type Storage = Arc<dyn StateStorage>;

pub(crate) struct Namespace(pub(crate) String);

impl Namespace {
    pub(crate) fn new() -> Self {
        let namespace = Self(services::unique("test-"));
        namespace.kubectl(&["create", "namespace", &namespace.0]);
        namespace
    }

    pub(crate) fn kubectl(&self, arguments: &[&str]) -> String {
        let mut command = Command::new("kubectl");
        command.arg("--kubeconfig").arg(services::kubeconfig()).args(["-n", &self.0]);
        let output = command.args(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub(crate) fn get(&self, object: &str) -> Value {
        serde_json::from_str(&self.kubectl(&["get", object, "-o", "json"])).unwrap()
    }

    pub(crate) fn uid(&self, object: &str) -> String {
        self.kubectl(&["get", object, "-o", "jsonpath={.metadata.uid}"])
    }

    /// Writes a kubeconfig whose current context has this namespace.
    pub(crate) fn write_kubeconfig(&self, file: &Path) {
        std::fs::copy(services::kubeconfig(), file).unwrap();
        let mut kubectl = Command::new("kubectl");
        kubectl.arg("--kubeconfig").arg(file).args(["config", "set-context", "--current"]);
        assert!(kubectl.args(["--namespace", &self.0]).output().unwrap().status.success());
    }

    /// The names of the objects of `kinds`, sorted within each kind.
    pub(crate) fn names(&self, kinds: &str) -> Vec<String> {
        let listed = self.kubectl(&["get", kinds, "-o", "name"]);
        listed.lines().map(|line| line.rsplit('/').next().unwrap().to_owned()).collect()
    }

    pub(crate) fn create(&self, object: &Value) {
        manifests::kubectl_ok(&format!("create -n {}", self.0), &object.to_string());
    }

    pub(crate) fn url(&self, query: &str) -> String {
        format!(
            "tofu+kubernetes://{}?config_path={}{query}",
            self.0,
            services::kubeconfig().display()
        )
    }

    pub(crate) async fn open(&self, query: &str) -> Storage {
        open(self.url(query)).await.unwrap()
    }

    /// The backend block for the suffix `app`.
    pub(crate) fn block(&self, more: &str) -> String {
        let (name, path) = (&self.0, services::kubeconfig());
        format!(
            "backend \"kubernetes\" {{\nsecret_suffix = \"app\"\nnamespace = {name:?}\n\
             config_path = {path:?}\n{more}\n}}"
        )
    }
}

pub(crate) async fn open(url: String) -> Result<Storage> {
    infrastate_kubernetes::register(Registry::new()).open(&url).await
}

pub(crate) fn key(suffix: &str, workspace: &str) -> Key {
    Key::state(StateQuery::new(suffix, workspace).unwrap())
}

pub(crate) async fn read(storage: &Storage, key: &Key) -> Option<Bytes> {
    storage.read(key, ReadOptions::new()).await.unwrap().map(|found| found.bytes().clone())
}

/// A tofu state with the one output `text`.
pub(crate) fn state(serial: u64, text: &str) -> Bytes {
    let outputs = json!({"text": {"value": text, "type": "string"}});
    let state = json!({
        "version": 4, "terraform_version": "1.6.0", "serial": serial, "lineage": "one",
        "outputs": outputs, "resources": [],
    });
    state.to_string().into()
}

/// Text that gzip cannot bring below `size` bytes.
pub(crate) fn noise(seed: &str, size: usize) -> String {
    let mut bytes = vec![0; size];
    blake3::Hasher::new().update(seed.as_bytes()).finalize_xof().fill(&mut bytes);
    STANDARD.encode(bytes)
}
