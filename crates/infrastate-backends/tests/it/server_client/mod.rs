//! The backend `infrastate+https`, against this project's own server.

mod losses;
mod opening;
mod roles;
mod watching;

use std::sync::Arc;

use infrastate_http::{Grant, Role, Server, StateApi, Tls, TokenTable};
use infrastate_model::StateQuery;
use infrastate_storage::backend::OpenOptions;
use infrastate_storage::conformance::StorageKit;
use infrastate_storage::{Bytes, Engine, Key, MemoryStore, Result, StateStorage};

fn memory() -> Engine {
    Engine::new(MemoryStore::new())
}

fn key(stack: &str) -> Key {
    Key::state(StateQuery::new("shop", stack).unwrap())
}

fn key_of(tenant: &str, stack: &str) -> Key {
    Key::state(StateQuery::new("shop", stack).unwrap().with_tenant(tenant).unwrap())
}

fn state(serial: u64) -> Bytes {
    let outputs = r#"{"size": {"value": 3, "type": "number"},
                      "pin": {"value": "hunter2", "type": "string", "sensitive": true}}"#;
    format!(r#"{{"version": 4, "serial": {serial}, "lineage": "a", "outputs": {outputs}}}"#).into()
}

/// Each token is its own name, apart from the shared one.
fn tokens() -> TokenTable {
    let grants = [
        ("outputs", Grant::new(Role::ReadOutputs)),
        ("read", Grant::new(Role::Read)),
        ("write", Grant::new(Role::Write)),
        ("run", Grant::new(Role::Run)),
        ("admin", Grant::new(Role::Admin)),
        ("acme", Grant::new(Role::Admin).with_tenant("acme")),
        ("shop", Grant::new(Role::Admin).with_project("shop")),
    ];
    let table = TokenTable::new().with_shared_token("team", [Grant::new(Role::Write)]).unwrap();
    grants.into_iter().fold(table, |table, (name, it)| table.with_token(name, name, [it]).unwrap())
}

async fn serve_with(api: StateApi, tls: Option<Tls>) -> String {
    let server = Server::bind("127.0.0.1:0".parse().unwrap(), api).await.unwrap();
    let server = tls.into_iter().fold(server, Server::with_tls);
    let url = format!("infrastate+{}", server.url());
    tokio::spawn(server.run(std::future::pending()));
    url
}

async fn serve(storage: impl StateStorage + 'static) -> String {
    serve_with(StateApi::new(storage, tokens()), None).await
}

async fn try_open(url: &str, token: &str) -> Result<Arc<dyn StateStorage>> {
    let options = OpenOptions::new().with_attribute("token", token);
    infrastate_backends::registry().open_with(url, options).await
}

async fn open(url: &str, token: &str) -> Arc<dyn StateStorage> {
    try_open(url, token).await.unwrap()
}

async fn kit(url: String) -> StorageKit {
    StorageKit::new(open(&url, "admin").await).with_opener(move || {
        let url = url.clone();
        async move { try_open(&url, "admin").await }
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn it_passes_the_whole_kit() {
    let url = serve(memory()).await;
    let storage = open(&url, "admin").await;
    assert_eq!(storage.capabilities(), memory().capabilities());
    crate::docs::check_capabilities("infrastate+https", &*storage);
    kit(url).await.with_large_state(1 << 20).run().await.assert_passed();
}

#[tokio::test(flavor = "multi_thread")]
async fn it_passes_the_kit_on_a_server_that_keeps_tofus_files() {
    let directory = tempfile::tempdir().unwrap();
    let local = format!("tofu+local://{}", directory.path().display());
    let local = infrastate_backends::registry().open(&local).await.unwrap();
    let url = serve(local.clone()).await;
    assert_eq!(open(&url, "admin").await.capabilities(), local.capabilities());
    kit(url).await.run().await.assert_passed();
}
