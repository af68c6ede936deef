//! A server whose connections one party tries to fill, and one whose certificate changes.

use std::fs;

use axum::Router;
use axum::routing::get;
use futures_util::future::join_all;
use infrastate_http::{StateApi, Tls};
use infrastate_model::StateQuery;
use infrastate_storage::{Key, StateStorage, WriteOptions};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use crate::harness::{Certificate, memory, role_tokens, state, state_with};
use crate::reloading::settle;
use crate::server::{Started, answer, bind, connector, request, status};

fn with_token(token: &str, line: &str) -> String {
    format!("{line} HTTP/1.1\r\nAuthorization: Bearer {token}\r\nConnection: close\r\n\r\n")
}

/// The status, with the rest of the answer left unread.
async fn first_status(stream: &mut TcpStream) -> String {
    let mut start = [0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut start).await.unwrap();
    String::from_utf8_lossy(&start[9..]).into_owned()
}

#[tokio::test]
async fn one_tenants_slow_readers_leave_connections_for_another() {
    let storage = memory();
    let key = Key::state(StateQuery::new("p", "s").unwrap().with_tenant("noisy").unwrap());
    let large = state_with(1, &"x".repeat(12 << 20));
    storage.write(&key, large.into(), WriteOptions::new()).await.unwrap();
    let server = Started::new(bind(StateApi::unprotected(storage)).await.with_max_connections(8));

    let (read, mut stalled) = (request("GET /states/p/s?tenant=noisy", ""), Vec::new());
    for _ in 0..6 {
        let mut stream = server.send(&read).await;
        assert_eq!(first_status(&mut stream).await, "200");
        stalled.push(stream);
    }
    assert_eq!(status(server.send(&read).await).await, "503");
    let write = request("POST /states/p/s?tenant=quiet", &state(1));
    assert_eq!(status(server.send(&write).await).await, "200");

    answer(stalled.remove(0)).await;
    assert_eq!(first_status(&mut server.send(&read).await).await, "200");
}

#[tokio::test]
async fn silent_connections_make_room_and_a_full_server_keeps_none_open() {
    let server = bind(StateApi::unprotected(memory())).await.with_max_connections(2);
    let server = Started::new(server.with_header_timeout(std::time::Duration::MAX));
    let _silent = (server.send("").await, server.send("GET /he").await);
    assert_eq!(status(server.send(&request("GET /health", "")).await).await, "200");

    let server = bind(StateApi::unprotected(memory())).await.with_max_connections(1);
    let server = Started::new(server);
    let text = answer(server.send("GET /health HTTP/1.1\r\n\r\n").await).await;
    assert!(text.contains("connection: close"), "{text}");
}

#[tokio::test]
async fn guesses_at_any_route_hold_few_connections() {
    let own = Router::new().route("/own", get(async || axum::http::StatusCode::UNAUTHORIZED));
    let server = bind(StateApi::new(memory(), role_tokens())).await.with_routes(own);
    let server = Started::new(server.with_max_connections(8));
    let guess = async |path| status(server.send(&with_token("wrong", path)).await).await;
    for path in ["GET /states", "GET /own"] {
        let statuses = join_all((0..40).map(|_| guess(path))).await;
        assert!(statuses.iter().any(|status| status == "429"), "{statuses:?}");
    }
    assert_eq!(status(server.send(&with_token("read-token", "GET /states")).await).await, "200");
}

#[tokio::test]
async fn own_routes_take_the_place_of_the_servers() {
    let own = Router::new().route("/metrics", get(async || "mine"));
    for (routes, expected) in [(Router::new(), "infrastate_connections 1\n"), (own, "mine")] {
        let server = Started::new(bind(StateApi::unprotected(memory())).await.with_routes(routes));
        let text = answer(server.send(&request("GET /metrics", "")).await).await;
        assert!(text.contains(expected), "{text}");
    }
}

#[tokio::test]
async fn a_new_certificate_is_served_once_its_key_is_there_too() {
    let directory = tempfile::tempdir().unwrap();
    let [chain, key] = ["chain", "key"].map(|name| directory.path().join(name));
    let (old, new) = (Certificate::new(), Certificate::new());
    fs::write(&chain, &old.pem).unwrap();
    fs::write(&key, &old.key_pem).unwrap();
    let tls = Tls::open(&chain, &key).await.unwrap();
    let server = Started::new(bind(StateApi::unprotected(memory())).await.with_tls(tls));

    for (path, text, served) in [
        (&chain, &new.pem[..200], &old),
        (&chain, &new.pem, &old),
        (&key, &new.key_pem[..50], &old),
        (&key, &new.key_pem, &new),
    ] {
        fs::write(path, text).unwrap();
        tokio::time::pause();
        settle().await;
        tokio::time::resume();
        let stream = server.send("").await;
        connector(served).connect(server.address.ip().into(), stream).await.unwrap();
    }
}
