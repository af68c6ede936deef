//! Requests made in process, and what the tests put in them.

use std::io::Write;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::{HeaderMap, HeaderName, Request};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use infrastate_http::{Grant, Role, StateApi, Tls, TokenTable};
use infrastate_model::StateQuery;
use infrastate_storage::{Engine, Key, MemoryStore, StateStorage};
use md5::{Digest, Md5};
use serde_json::Value;

pub(crate) const PROD: &str = "/states/shop/prod";

pub(crate) fn prod() -> Key {
    Key::state(StateQuery::new("shop", "prod").unwrap())
}

pub(crate) fn memory() -> Engine {
    Engine::new(MemoryStore::new())
}

/// A token for each role on every state, called `ROLE-token` and recorded as `ROLE`.
pub(crate) fn role_tokens() -> TokenTable {
    let roles = [
        ("outputs", Role::ReadOutputs),
        ("read", Role::Read),
        ("write", Role::Write),
        ("admin", Role::Admin),
    ];
    roles.into_iter().fold(TokenTable::new(), |table, (name, role)| {
        table.with_token(name, &format!("{name}-token"), [Grant::new(role)]).unwrap()
    })
}

pub(crate) fn state(serial: u64) -> String {
    state_with(serial, "plain")
}

/// A state with `text` in a plain output, and a sensitive output beside it.
pub(crate) fn state_with(serial: u64, text: &str) -> String {
    format!(
        r#"{{"version": 4, "serial": {serial}, "lineage": "one", "outputs": {{
            "text": {{"value": "{text}", "type": "string"}},
            "hidden": {{"value": "hunter2", "type": "string", "sensitive": true}}}}}}"#
    )
}

pub(crate) fn lock(id: &str) -> String {
    format!(
        r#"{{"ID":"{id}","Operation":"test","Who":"{id}@host","Created":"2025-01-02T03:04:05Z"}}"#
    )
}

pub(crate) fn md5(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(Md5::digest(bytes))
}

pub(crate) fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub(crate) fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

/// A self-signed certificate for 127.0.0.1.
pub(crate) struct Certificate {
    pub(crate) pem: String,
    pub(crate) key_pem: String,
}

impl Certificate {
    pub(crate) fn new() -> Self {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        Self { pem: made.cert.pem(), key_pem: made.signing_key.serialize_pem() }
    }

    pub(crate) fn tls(&self) -> Tls {
        Tls::from_pem(self.pem.as_bytes(), self.key_pem.as_bytes()).unwrap()
    }
}

/// Sends requests to a router, each with the same headers.
#[derive(Clone)]
pub(crate) struct Caller {
    router: Router,
    headers: HeaderMap,
}

impl Caller {
    pub(crate) fn new(api: StateApi) -> Self {
        Self::of_router(api.into_router())
    }

    pub(crate) fn of_router(router: Router) -> Self {
        Self { router, headers: HeaderMap::new() }
    }

    pub(crate) fn open(storage: impl StateStorage + 'static) -> Self {
        Self::new(StateApi::unprotected(storage))
    }

    pub(crate) fn with(&self, name: &'static str, value: &str) -> Self {
        let mut caller = self.clone();
        caller.headers.append(HeaderName::from_static(name), value.parse().unwrap());
        caller
    }

    pub(crate) fn with_token(&self, token: &str) -> Self {
        self.with("authorization", &format!("Bearer {token}"))
    }

    pub(crate) async fn get(&self, address: &str) -> Answer {
        self.send("GET", address, "").await
    }

    pub(crate) async fn post(&self, address: &str, body: impl Into<Body>) -> Answer {
        self.send("POST", address, body).await
    }

    pub(crate) async fn send(&self, method: &str, address: &str, body: impl Into<Body>) -> Answer {
        let mut request = Request::builder().method(method).uri(address).body(body.into()).unwrap();
        *request.headers_mut() = self.headers.clone();
        let response = TowerToHyperService::new(self.router.clone()).call(request).await.unwrap();
        let (head, body) = response.into_parts();
        assert!(!head.status.is_redirection(), "{method} {address} redirects");
        let body = to_bytes(body, usize::MAX).await.unwrap();
        Answer { status: head.status.as_u16(), headers: head.headers, body }
    }
}

#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl Answer {
    #[track_caller]
    pub(crate) fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text());
        self
    }

    /// Checks the status and the code, and returns the message.
    #[track_caller]
    pub(crate) fn refuses(self, status: u16, code: &str) -> String {
        let json = self.is(status).json();
        assert_eq!(json["error"], code, "{json}");
        json["message"].as_str().unwrap().to_owned()
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    #[track_caller]
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }
}
