//! The server, over connections on loopback.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use infrastate_http::{ErrorKind, Result, Server, StateApi, Tls};
use infrastate_storage::{StateStorage, StateStorageExt, WriteOptions};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};

use crate::harness::{Certificate, PROD, memory, prod, role_tokens, state, state_with};
use crate::troubled::Troubled;

const MOMENT: Duration = Duration::from_millis(100);

pub(crate) async fn bind(api: StateApi) -> Server {
    Server::bind("127.0.0.1:0".parse().unwrap(), api).await.unwrap()
}

pub(crate) struct Started {
    pub(crate) address: SocketAddr,
    stop: oneshot::Sender<()>,
    run: JoinHandle<Result<()>>,
}

impl Started {
    pub(crate) fn new(server: Server) -> Self {
        let (address, (stop, stopped)) = (server.local_addr(), oneshot::channel());
        Self { address, stop, run: tokio::spawn(server.run(async { stopped.await.unwrap_or(()) })) }
    }

    pub(crate) async fn send(&self, text: &str) -> TcpStream {
        send(TcpStream::connect(self.address).await.unwrap(), text).await
    }
}

pub(crate) fn request(line: &str, body: &str) -> String {
    let length = body.len();
    format!(
        "{line} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
    )
}

async fn send<S: AsyncWrite + Unpin>(mut stream: S, text: &str) -> S {
    stream.write_all(text.as_bytes()).await.unwrap();
    stream.flush().await.unwrap();
    stream
}

/// All that the server sends before it closes the connection.
pub(crate) async fn answer(mut stream: impl AsyncRead + Unpin) -> String {
    let mut bytes = Vec::new();
    let closed = timeout(Duration::from_secs(60), stream.read_to_end(&mut bytes)).await;
    drop(closed.expect("the server keeps the connection open"));
    String::from_utf8_lossy(&bytes).into_owned()
}

pub(crate) async fn status(stream: impl AsyncRead + Unpin) -> String {
    answer(stream).await.split(' ').nth(1).unwrap_or("none").to_owned()
}

/// A client that trusts only `certificate`.
pub(crate) fn connector(certificate: &Certificate) -> TlsConnector {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(certificate.pem.as_bytes()).unwrap()).unwrap();
    #[allow(deprecated)]
    let config = ClientConfig::builder_with_provider(crypto::ring::default_provider().into());
    let config =
        config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
    TlsConnector::from(Arc::new(config.with_no_client_auth()))
}

#[tokio::test]
async fn binding_fails_beyond_loopback_with_no_token_or_on_a_taken_port() {
    for address in ["0.0.0.0:0", "[::]:0"] {
        let bound = Server::bind(address.parse().unwrap(), StateApi::unprotected(memory())).await;
        assert_eq!(bound.unwrap_err().kind(), ErrorKind::Unprotected);
    }
    let first = bind(StateApi::unprotected(memory())).await;
    let second = Server::bind(first.local_addr(), StateApi::unprotected(memory())).await;
    assert_eq!(second.unwrap_err().kind(), ErrorKind::Io);
}

#[tokio::test]
async fn other_routes_are_served_beside_the_states() {
    let routes = Router::new().route("/mine", get(async || "mine"));
    let server = Started::new(bind(StateApi::unprotected(memory())).await.with_routes(routes));
    assert!(answer(server.send(&request("GET /mine", "")).await).await.ends_with("mine"));
    assert_eq!(status(server.send(&request("GET /health", "")).await).await, "200");
    assert_eq!(status(server.send(&request("GET /state/shop/prod", "")).await).await, "400");
}

#[tokio::test]
async fn a_client_that_hangs_up_before_its_last_byte_stores_nothing() {
    let storage = memory();
    let server = Started::new(bind(StateApi::unprotected(storage.clone())).await);
    let whole = request(&format!("POST {PROD}"), &format!("{}\n", state(1)));
    let mut stream = server.send(whole.trim_end()).await;
    stream.shutdown().await.unwrap();
    assert_eq!(status(stream).await, "400");
    assert_eq!(storage.get(&prod()).await.unwrap(), None);
}

#[tokio::test]
async fn a_refusal_reaches_a_client_that_is_still_sending() {
    let server = Started::new(bind(StateApi::new(memory(), role_tokens())).await);
    let large = request(&format!("POST {PROD}"), &" ".repeat(16 << 20));
    assert_eq!(status(server.send(&large).await).await, "401");
}

#[tokio::test]
async fn a_declared_length_over_the_limit_is_refused_at_once() {
    let server = Started::new(bind(StateApi::unprotected(memory())).await);
    let head = format!("POST {PROD} HTTP/1.1\r\nContent-Length: 600000000\r\n\r\n");
    assert_eq!(status(server.send(&head).await).await, "413");
}

#[tokio::test]
async fn silent_and_idle_connections_are_closed() {
    let server = bind(StateApi::unprotected(memory())).await.with_header_timeout(MOMENT * 3);
    let server = Started::new(server);
    let sent = [
        (server.send("").await, "none"),
        (server.send("GET /health HTTP/1.1\r\nHo").await, "none"),
        (server.send("GET /health HTTP/1.1\r\n\r\n").await, "200"),
    ];
    for (stream, expected) in sent {
        assert_eq!(status(stream).await, expected);
    }
}

#[tokio::test]
async fn connections_past_the_bound_wait() {
    let server = Started::new(bind(StateApi::unprotected(memory())).await.with_max_connections(1));
    let first = server.send("").await;
    let second = server.send(&request("GET /health", "")).await;
    assert!(timeout(MOMENT * 2, second.peek(&mut [0])).await.is_err());
    drop(first);
    assert_eq!(status(second).await, "200");
}

#[tokio::test]
async fn a_client_that_does_not_read_loses_its_connection() {
    let (storage, large) = (memory(), state_with(1, &"x".repeat(24 << 20)));
    storage.write(&prod(), large.clone().into(), WriteOptions::new()).await.unwrap();
    let api = StateApi::unprotected(storage).with_body_timeout(MOMENT);
    let server = Started::new(bind(api).await.with_max_connections(1));
    let stalled = server.send(&request(&format!("GET {PROD}"), "")).await;
    assert_eq!(status(server.send(&request("GET /health", "")).await).await, "200");
    assert!(answer(stalled).await.len() < large.len());
}

#[tokio::test]
async fn a_stop_finishes_the_write_in_progress_even_if_its_client_has_left() {
    for client_stays in [true, false] {
        let (store, storage) = Troubled::new();
        let server = Started::new(bind(StateApi::unprotected(storage.clone())).await);
        let gate = store.gate.write().await;
        let idle = server.send("").await;
        let writer = server.send(&request(&format!("POST {PROD}"), &state(1))).await;
        store.at_gate.notified().await;
        let writer = client_stays.then_some(writer);

        server.stop.send(()).unwrap();
        assert_eq!(answer(idle).await, "");
        sleep(MOMENT).await;
        assert!(!server.run.is_finished());
        drop(gate);
        server.run.await.unwrap().unwrap();
        assert!(storage.get(&prod()).await.unwrap().is_some());
        if let Some(writer) = writer {
            assert_eq!(status(writer).await, "200");
        }
    }
}

#[tokio::test]
async fn a_stop_does_not_wait_for_ever() {
    let (store, storage) = Troubled::new();
    let server = Started::new(bind(StateApi::unprotected(storage)).await.with_stop_timeout(MOMENT));
    let _gate = store.gate.write().await;
    let writer = server.send(&request(&format!("POST {PROD}"), &state(1))).await;
    store.at_gate.notified().await;
    server.stop.send(()).unwrap();
    assert_eq!(server.run.await.unwrap().unwrap_err().kind(), ErrorKind::StopTimedOut);
    assert_eq!(answer(writer).await, "");
}

#[tokio::test]
async fn tls_is_spoken_and_nothing_else() {
    let certificate = Certificate::new();
    let server = bind(StateApi::unprotected(memory())).await.with_tls(certificate.tls());
    assert!(server.url().starts_with("https://127.0.0.1:"));
    let server = Started::new(server);

    let connector = connector(&certificate);
    let exchange = async |line: String, body: &str| {
        let stream = connector.connect(server.address.ip().into(), server.send("").await).await;
        answer(send(stream.unwrap(), &request(&line, body)).await).await
    };
    let body = state_with(1, &"x".repeat(300_000));
    exchange(format!("POST {PROD}"), &body).await;
    assert!(exchange(format!("GET {PROD}"), "").await.ends_with(&body));

    assert!(!answer(server.send(&request("GET /health", "")).await).await.contains("HTTP"));
    assert!(crypto::CryptoProvider::get_default().is_none());
}

#[tokio::test]
async fn a_stalled_handshake_is_closed() {
    let server = bind(StateApi::unprotected(memory())).await.with_tls(Certificate::new().tls());
    let server = Started::new(server.with_header_timeout(MOMENT));
    assert_eq!(answer(server.send("\x16\x03").await).await, "");
}

#[test]
fn a_bad_certificate_is_named_and_its_key_never_quoted() {
    let (Certificate { pem, key_pem }, other) = (Certificate::new(), Certificate::new());
    for (chain, key, expected) in [
        (&key_pem[..], &pem[..], "the certificates are missing or are not PEM"),
        (&pem, &pem, "the private key is missing, encrypted or not PEM"),
        (&pem, &key_pem[..100], "the private key is missing, encrypted or not PEM"),
        (&pem, &other.key_pem, "the private key does not belong to the first certificate"),
    ] {
        let error = Tls::from_pem(chain.as_bytes(), key.as_bytes()).unwrap_err();
        assert_eq!(
            (error.kind(), error.to_string()),
            (ErrorKind::InvalidCertificate, expected.into())
        );
    }
}
