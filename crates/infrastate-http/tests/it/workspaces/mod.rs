//! The API of the `remote` and `cloud` blocks, through two servers that take turns.

mod access;
mod behind_proxy;
mod managing;
mod writing;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::http::HeaderMap;
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use infrastate_http::{Grant, Role, StateApi, TokenTable};
use infrastate_storage::{Engine, Key, StateStorage, StateStorageExt, WriteOptions};
use md5::{Digest, Md5};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};

use crate::harness::{Answer, Certificate, memory, role_tokens};
use crate::server::bind;

const WORKSPACES: &str = "organizations/shop/workspaces";
const PROD: &str = "organizations/shop/workspaces/prod";

/// The tokens of [`role_tokens`], `acme-token` and `rival-token` with every right in those tenants,
/// and `both-token` with two tenants' `shop` and one's `blog`.
fn tokens() -> TokenTable {
    let admin = |tenant: &str| Grant::new(Role::Admin).with_tenant(tenant);
    let both = [
        admin("acme").with_project("shop"),
        admin("rival").with_project("shop"),
        admin("rival").with_project("blog"),
    ];
    role_tokens()
        .with_token("acme", "acme-token", [admin("acme")])
        .and_then(|it| it.with_token("rival", "rival-token", [admin("rival")]))
        .and_then(|it| it.with_token("both", "both-token", both))
        .unwrap()
}

struct Site {
    storage: Engine,
    servers: Vec<SocketAddr>,
    connector: TlsConnector,
    requests: AtomicUsize,
}

impl Site {
    async fn new() -> Self {
        Self::with(|api| api).await
    }

    async fn with(configure: fn(StateApi) -> StateApi) -> Self {
        let (storage, certificate, mut servers) = (memory(), Certificate::new(), Vec::new());
        for _ in 0..2 {
            let api = configure(StateApi::new(storage.clone(), tokens()));
            let server = bind(api).await.with_tls(certificate.tls());
            servers.push(server.local_addr());
            tokio::spawn(server.run(std::future::pending()));
        }
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(certificate.pem.as_bytes()).unwrap()).unwrap();
        #[allow(deprecated)]
        let config = ClientConfig::builder_with_provider(crypto::ring::default_provider().into());
        let config =
            config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
        let connector = TlsConnector::from(Arc::new(config.with_no_client_auth()));
        Self { storage, servers, connector, requests: AtomicUsize::new(0) }
    }

    /// A script with the token of `name`.
    fn user(&self, name: &str) -> User<'_> {
        self.nobody().with(&format!("Authorization: Bearer {name}-token"))
    }

    /// OpenTofu or Terraform with the token of `name`.
    fn tofu(&self, name: &str) -> User<'_> {
        self.user(name).with("Terraform-Version: 1.11.5")
    }

    fn nobody(&self) -> User<'_> {
        User { site: self, headers: String::new() }
    }

    async fn put(&self, key: &Key, state: String) {
        self.storage.write(key, state.into(), WriteOptions::new()).await.unwrap();
    }

    async fn stored(&self, key: &Key) -> Option<String> {
        let document = self.storage.get(key).await.unwrap()?;
        Some(String::from_utf8(document.bytes().to_vec()).unwrap())
    }
}

struct User<'a> {
    site: &'a Site,
    headers: String,
}

impl User<'_> {
    fn with(self, header: &str) -> Self {
        Self { headers: format!("{}{header}\r\n", self.headers), ..self }
    }

    /// `address` is a URL, a path, or a path below that of the API.
    async fn send(&self, method: &str, address: &str, body: &str) -> Answer {
        let Site { servers, connector, requests, .. } = self.site;
        let path = match address.strip_prefix("https://") {
            Some(rest) => rest[rest.find('/').unwrap()..].to_owned(),
            None if address.starts_with('/') => address.to_owned(),
            None => format!("/api/v2/{address}"),
        };
        let server = servers[requests.fetch_add(1, Ordering::Relaxed) % servers.len()];
        let request = format!(
            "{method} {path} HTTP/1.1\r\nHost: {server}\r\nConnection: close\r\n{}\
             Content-Length: {}\r\n\r\n{body}",
            self.headers,
            body.len()
        );
        let stream = TcpStream::connect(server).await.unwrap();
        stream.set_nodelay(true).unwrap();
        let mut stream = connector.connect(server.ip().into(), stream).await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut text = String::new();
        stream.read_to_string(&mut text).await.unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        let header = |line: &str| {
            let (name, value) = line.split_once(": ").unwrap();
            (name.parse().unwrap(), value.parse().unwrap())
        };
        let headers: HeaderMap = head.lines().skip(1).map(header).collect();
        Answer { status: head[9..12].parse().unwrap(), headers, body: body.to_owned().into() }
    }

    async fn get(&self, address: &str) -> Answer {
        self.send("GET", address, "").await
    }

    async fn data(&self, address: &str) -> Value {
        self.get(address).await.is(200).json()["data"].take()
    }

    async fn post(&self, address: &str, data: Value) -> Answer {
        self.send("POST", address, &json!({"data": data}).to_string()).await
    }

    async fn create(&self, name: &str) -> Answer {
        self.post(WORKSPACES, json!({"attributes": {"name": name}})).await
    }

    /// The path of `shop/prod` by its ID.
    async fn open(&self) -> String {
        format!("workspaces/{}", text(&self.data(PROD).await["id"]))
    }

    async fn act(&self, workspace: &str, action: &str) -> Answer {
        self.send("POST", &format!("{workspace}/actions/{action}"), "").await
    }

    /// Opens `shop/prod` and locks it.
    async fn begin(&self) -> String {
        let workspace = self.open().await;
        self.act(&workspace, "lock").await.is(200);
        workspace
    }

    /// Asks for a new version, with `extra` among its attributes.
    async fn announce(&self, workspace: &str, state: &str, extra: Value) -> Answer {
        let serial = serde_json::from_str::<Value>(state).unwrap()["serial"].take();
        let mut attributes = json!({"serial": serial, "md5": hex::encode(Md5::digest(state))});
        attributes.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        self.post(&format!("{workspace}/state-versions"), json!({"attributes": attributes})).await
    }

    async fn upload_url(&self, workspace: &str, state: &str) -> String {
        let version = self.announce(workspace, state, json!({})).await.is(201).json();
        text(&version["data"]["attributes"]["hosted-state-upload-url"])
    }

    async fn write_inline(&self, workspace: &str, state: &str) -> Answer {
        self.announce(workspace, state, json!({"state": BASE64_STANDARD.encode(state)})).await
    }

    async fn names(&self, address: &str) -> Vec<String> {
        let listed = self.data(address).await;
        listed.as_array().unwrap().iter().map(|it| text(&it["attributes"]["name"])).collect()
    }
}

#[track_caller]
fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

/// Checks the status, and returns the message.
#[track_caller]
fn refusal(answer: Answer, status: u16) -> String {
    text(&answer.is(status).json()["errors"][0]["title"])
}
