//! Against this project's own server.

use infrastate_http::{Grant, Role, Server, StateApi, Tls, TokenTable};
use infrastate_model::Lock;
use infrastate_storage::backend::OpenOptions;
use infrastate_storage::conformance::StorageKit;
use infrastate_storage::{
    Engine, ErrorKind, GuardOptions, MemoryStore, StateStorageExt, WriteOptions,
};

use super::{key, open, state};

async fn serve(api: StateApi, tls: Option<Tls>) -> String {
    let server = Server::bind("127.0.0.1:0".parse().unwrap(), api).await.unwrap();
    let server = tls.into_iter().fold(server, Server::with_tls);
    let url = format!("{}/states/{{project}}/{{stack}}", server.url());
    tokio::spawn(server.run(std::future::pending()));
    url
}

#[tokio::test(flavor = "multi_thread")]
async fn it_passes_the_kit() {
    let api = StateApi::unprotected(Engine::new(MemoryStore::new())).with_require_lock(true);
    let url = serve(api, None).await;
    let kit =
        StorageKit::new(open(url.clone()).await.unwrap()).with_opener(move || open(url.clone()));
    kit.run().await.assert_passed();
}

#[tokio::test]
async fn a_lock_that_was_broken_at_the_server_writes_nothing() {
    let engine = Engine::new(MemoryStore::new());
    let storage = open(serve(StateApi::unprotected(engine.clone()), None).await).await.unwrap();
    let guard = storage.acquire(&key(), Lock::new("apply"), GuardOptions::new()).await.unwrap();
    engine.force_unlock(&key()).await.unwrap();
    let error = storage.write(&key(), state(1), guard.write_options()).await.unwrap_err();
    assert_eq!((error.kind(), engine.get(&key()).await.unwrap()), (ErrorKind::LockNotHeld, None));
}

#[tokio::test]
async fn https_checks_the_certificate_and_carries_the_token() {
    let [ours, another] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    let tls =
        Tls::from_pem(ours.cert.pem().as_bytes(), ours.signing_key.serialize_pem().as_bytes());
    let tokens = TokenTable::new().with_token("ci", "t0ken", [Grant::new(Role::Write)]).unwrap();
    let url =
        serve(StateApi::new(Engine::new(MemoryStore::new()), tokens), Some(tls.unwrap())).await;
    for (authority, query, expected) in [
        (&ours, "?password=t0ken", None),
        (&ours, "?password=wrong", Some(ErrorKind::PermissionDenied)),
        (&another, "?password=t0ken", Some(ErrorKind::Config)),
        (&another, "?password=t0ken&skip_cert_verification", None),
    ] {
        let options =
            OpenOptions::new().with_attribute("client_ca_certificate_pem", authority.cert.pem());
        let storage =
            infrastate_backends::registry().open_with(&(url.clone() + query), options).await;
        let written = storage.unwrap().write(&key(), state(1), WriteOptions::new()).await;
        assert_eq!(written.err().map(|error| error.kind()), expected, "{query}");
    }
}
