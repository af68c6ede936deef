//! Addresses, certificates, tokens and limits.

use infrastate_backends::registry;
use infrastate_http::{Server, StateApi, Tls};
use infrastate_storage::{ErrorKind, ListOptions, StateStorageExt, WriteOptions};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::{key, key_of, memory, open, serve, serve_with, state, tokens, try_open};

const TOKEN: &str = "s3cret";

async fn assert_refused(url: &str, kind: ErrorKind, advice: &str) {
    let error = try_open(url, TOKEN).await.unwrap_err();
    let text = format!("{error:?}");
    assert!(error.kind() == kind && text.contains(advice) && !text.contains(TOKEN), "{text}");
}

/// A server that gives every request the same answer.
async fn answering(head: &str, body: &str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("infrastate+http://{}", listener.local_addr().unwrap());
    let answer = format!("HTTP/1.1 {head}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            let _ = socket.read(&mut [0; 4096]).await;
            let _ = socket.write_all(answer.as_bytes()).await;
        }
    });
    url
}

#[tokio::test]
async fn what_is_wrong_with_an_address_or_a_token_is_said() {
    use ErrorKind::{Config, PermissionDenied};
    let ours = serve(memory()).await;
    let moved = format!("307 Moved\r\nlocation: {}/infrastate/v1/storage", &ours[11..]);
    for (url, kind, advice) in [
        (ours.clone(), PermissionDenied, "does not know the token; put one"),
        (format!("{ours}/states/shop/prod"), Config, "no infrastate server"),
        (ours.replace("+http", "+https"), Config, "--tls-cert"),
        (ours.replace("://", "://me:s3cret@"), Config, "$INFRASTATE_TOKEN"),
        (answering("200 OK", TOKEN).await, Config, "no infrastate server"),
        (answering("404 Not Found", TOKEN).await, Config, "no infrastate server"),
        (answering("401 Unauthorized", TOKEN).await, PermissionDenied, "any proxy"),
        (answering(&moved, "").await, Config, "follows no redirect"),
        // These are refused before anything is looked up or sent.
        ("infrastate+http://state.invalid".into(), Config, "only for localhost"),
        ("infrastate+http://localhost.invalid".into(), Config, "only for localhost"),
        ("infrastate+https://".into(), Config, "name the server"),
    ] {
        assert_refused(&url, kind, advice).await;
    }
}

#[tokio::test]
async fn routes_under_a_prefix_are_a_backend_too() {
    let routes =
        axum::Router::new().nest("/in/here", StateApi::new(memory(), tokens()).into_router());
    let server = Server::bind("127.0.0.1:0".parse().unwrap(), StateApi::new(memory(), tokens()));
    let server = server.await.unwrap().with_routes(routes);
    let root = format!("infrastate+{}", server.url());
    tokio::spawn(server.run(std::future::pending()));
    for (serial, prefix) in [(1, "/in/here"), (2, "/in/here/")] {
        let storage = open(&format!("{root}{prefix}"), "write").await;
        storage.write(&key("prod"), state(serial), WriteOptions::new()).await.unwrap();
        assert_eq!(storage.get(&key("prod")).await.unwrap().unwrap().bytes(), &state(serial));
        assert_eq!(storage.list_all(ListOptions::new()).await.unwrap().len(), 1);
    }
    assert!(open(&root, "write").await.get(&key("prod")).await.unwrap().is_none());
}

#[tokio::test]
async fn a_plain_address_of_ours_gets_a_hint() {
    let plain = registry().open(&serve(memory()).await[11..]).await.unwrap();
    let errors = [
        plain.get(&key("prod")).await.unwrap_err(),
        plain.get(&key_of("acme", "prod")).await.unwrap_err(),
        plain.list_all(ListOptions::new()).await.unwrap_err(),
    ];
    for error in errors {
        assert!(error.to_string().contains("use infrastate+https://HOST"), "{error}");
    }
}

#[tokio::test]
async fn https_checks_the_certificate_and_carries_large_states_compressed() {
    let [ours, another] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    let tls =
        Tls::from_pem(ours.cert.pem().as_bytes(), ours.signing_key.serialize_pem().as_bytes());
    let url = serve_with(StateApi::new(memory(), tokens()), Some(tls.unwrap())).await;
    let directory = tempfile::tempdir().unwrap();
    let file = |name: &str, text: &str| {
        std::fs::write(directory.path().join(name), text).unwrap();
        directory.path().join(name).display().to_string()
    };
    let untrusted = format!("{url}?ca_file={}", file("another.pem", &another.cert.pem()));
    assert_refused(&untrusted, ErrorKind::Config, "$SSL_CERT_FILE").await;

    let (authority, token) =
        (file("ours.pem", &ours.cert.pem()), file("token", "\u{feff}write\r\n"));
    let url = format!("{url}?ca_file={authority}&token_file={token}");
    let storage = registry().open(&url).await.unwrap();
    let large = [&state(1)[..], &[b' '; 100_000]].concat();
    storage.write(&key("prod"), large.clone().into(), WriteOptions::new()).await.unwrap();
    assert_eq!(storage.get(&key("prod")).await.unwrap().unwrap().bytes(), &large);
    assert!(!format!("{storage:?}").contains("Bearer"));
}

#[tokio::test]
async fn limits_are_the_servers_unless_the_url_lowers_them() {
    let small = registry().open("memory:?max_document_size=1000&max_lock_size=999999").await;
    let url = serve(small.unwrap()).await;
    let storage = open(&url, "write").await;
    assert_eq!((storage.limits().document_size(), storage.limits().lock_size()), (1000, 999_999));
    let refusal = storage.write(&key("prod"), vec![b' '; 1001].into(), WriteOptions::new()).await;
    assert_eq!(refusal.unwrap_err().kind(), ErrorKind::TooLarge);
    for (given, effective) in [(10, 10), (5000, 1000)] {
        let storage = open(&format!("{url}?max_document_size={given}"), "write").await;
        assert_eq!(storage.limits().document_size(), effective);
    }
}

#[tokio::test]
async fn a_server_for_one_tenant_and_cluster_names_them_and_serves_no_other_key() {
    let api = StateApi::new(memory(), tokens()).with_tenant("acme").with_cluster("eu");
    let storage = open(&serve_with(api, None).await, "admin").await;
    let refusal = storage.write(&key("prod"), state(1), WriteOptions::new()).await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::PermissionDenied);
    let whole = storage.complete_key(&key("prod")).unwrap();
    assert_eq!((whole.query().tenant(), whole.query().cluster()), (Some("acme"), Some("eu")));
    storage.write(&whole, state(1), WriteOptions::new()).await.unwrap();
    assert_eq!(storage.list_all(ListOptions::new()).await.unwrap()[0].key(), &whole);
}
