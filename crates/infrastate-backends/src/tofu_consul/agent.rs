//! The calls to a Consul agent.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::Method;
use infrastate_cty::text::printable;
use infrastate_storage::backend::Secret;
use infrastate_storage::{Error, ErrorKind, Result};
use reqwest::Url;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::remote::api::{Api, Call, Reply, escape, escape_path};

const JSON: &str = "application/json";
/// Consul has no pages: one answer names every key.
const LONGEST_LISTING: u64 = 64 << 20;

#[derive(Debug)]
pub(super) struct Agent {
    api: Api,
    base: Url,
    headers: Vec<(&'static str, Secret)>,
}

/// A key and its value.
pub(super) struct Pair {
    pub(super) key: String,
    pub(super) value: Bytes,
    pub(super) index: u64,
    pub(super) session: Option<String>,
}

/// One step of a transaction.
pub(super) struct Step(Value);

impl Step {
    pub(super) fn new(verb: &str, key: &str) -> Self {
        Self(json!({"Verb": verb, "Key": key}))
    }

    pub(super) fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.0[field] = value.into();
        self
    }

    pub(super) fn with_value(self, value: &[u8]) -> Self {
        self.with("Value", BASE64_STANDARD.encode(value))
    }
}

impl Agent {
    pub(super) fn new(api: Api, base: Url, headers: Vec<(&'static str, Secret)>) -> Self {
        Self { api, base, headers }
    }

    pub(super) async fn get(&self, key: &str) -> Result<Option<Pair>> {
        Ok(self.pairs(self.read(key)).await?.pop())
    }

    /// Every pair whose key starts with `prefix`, as they were at one moment.
    pub(super) async fn get_all(&self, prefix: &str) -> Result<Vec<Pair>> {
        self.pairs(self.read(prefix).query("recurse", "")).await
    }

    pub(super) async fn keys(&self, prefix: &str) -> Result<Vec<String>> {
        let call = self.read(prefix).query("keys", "").limit(LONGEST_LISTING).patient();
        self.find(call).await?.map_or(Ok(Vec::new()), |reply| reply.json())
    }

    /// For a key that nothing refers to yet, so that the call may be repeated.
    pub(super) async fn put(&self, key: &str, value: Bytes) -> Result<()> {
        let call = Call::read(Method::PUT, self.url("kv", key));
        self.succeed(call.body("application/octet-stream", value)).await.map(drop)
    }

    pub(super) async fn delete(&self, key: &str) -> Result<()> {
        self.succeed(Call::change(Method::DELETE, self.url("kv", key))).await.map(drop)
    }

    /// Does all of `steps`, or none of them and returns false if a condition fails.
    pub(super) async fn transact(&self, steps: impl IntoIterator<Item = Step>) -> Result<bool> {
        let steps: Value = steps.into_iter().map(|step| json!({"KV": step.0})).collect();
        let call = Call::change(Method::PUT, self.url("", "txn")).body(JSON, steps.to_string());
        let reply = self.send(call).await?;
        match reply.status() {
            200 => reply.json::<Value>().map(|_| true),
            409 if !is_denied(&reply) => Ok(false),
            _ => Err(refusal(&reply)),
        }
    }

    /// A session that is created in vain holds nothing, so the call may be repeated.
    pub(super) async fn create_session(&self, settings: &Value) -> Result<String> {
        #[derive(Deserialize)]
        struct Created {
            #[serde(rename = "ID")]
            id: String,
        }
        let call = Call::read(Method::PUT, self.url("session", "create"));
        Ok(self.succeed(call.body(JSON, settings.to_string())).await?.json::<Created>()?.id)
    }

    pub(super) async fn destroy_session(&self, session: &str) -> Result<()> {
        let url = self.url("session/destroy", &escape(session));
        self.succeed(Call::change(Method::PUT, url)).await.map(drop)
    }

    fn url(&self, area: &str, name: &str) -> Url {
        let (mut url, slash) = (self.base.clone(), if area.is_empty() { "" } else { "/" });
        url.set_path(&format!("{}v1/{area}{slash}{}", self.base.path(), escape_path(name)));
        url
    }

    /// A server that has just lost its leadership would otherwise answer from old data.
    fn read(&self, key: &str) -> Call {
        Call::read(Method::GET, self.url("kv", key)).query("consistent", "")
    }

    async fn pairs(&self, call: Call) -> Result<Vec<Pair>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Sent {
            key: String,
            value: Option<String>,
            modify_index: u64,
            session: Option<String>,
        }
        let Some(reply) = self.find(call).await? else { return Ok(Vec::new()) };
        let decode = |Sent { key, value, modify_index, session }| {
            let value = BASE64_STANDARD.decode(value.unwrap_or_default());
            let value = value.map_err(|_| reply.unreadable())?.into();
            let session = session.filter(|session| !session.is_empty());
            Ok(Pair { key, value, index: modify_index, session })
        };
        reply.json::<Vec<Sent>>()?.into_iter().map(decode).collect()
    }

    async fn find(&self, call: Call) -> Result<Option<Reply>> {
        let reply = self.send(call).await?;
        match reply.status() {
            200 => Ok(Some(reply)),
            // Any web server says 404, which must not pass for "no state".
            404 if reply.header("x-consul-index").is_some() => Ok(None),
            _ => Err(refusal(&reply)),
        }
    }

    async fn succeed(&self, call: Call) -> Result<Reply> {
        let reply = self.send(call).await?;
        if reply.is_success() { Ok(reply) } else { Err(refusal(&reply)) }
    }

    async fn send(&self, call: Call) -> Result<Reply> {
        let add = |call: Call, (name, value): &(&str, Secret)| call.header(name, value.expose());
        self.api.send(self.headers.iter().fold(call, add)).await
    }
}

fn says(reply: &Reply, text: &str) -> bool {
    String::from_utf8_lossy(&reply.body).contains(text)
}

fn is_denied(reply: &Reply) -> bool {
    reply.status() == 403 || says(reply, "Permission denied")
}

fn refusal(reply: &Reply) -> Error {
    let (kind, advice) = match reply.status() {
        _ if says(reply, "ACL not found") => (
            ErrorKind::PermissionDenied,
            "Consul does not know the token, which may have expired; give a current one in \
             access_token or CONSUL_HTTP_TOKEN",
        ),
        _ if is_denied(reply) => (
            ErrorKind::PermissionDenied,
            "the token in access_token or CONSUL_HTTP_TOKEN needs a key_prefix policy for the \
             state's path, with write to change it, and write on sessions to lock it",
        ),
        _ if says(reply, "No path to datacenter") => {
            (ErrorKind::Config, "the agent knows no such datacenter")
        }
        _ if says(reply, "No cluster leader") => (ErrorKind::Unavailable, "Consul has no leader"),
        400 if reply.body.is_empty() => {
            (ErrorKind::InvalidInput, "Consul takes no key with a character that does not print")
        }
        401 => (reply.kind(), "check http_auth or CONSUL_HTTP_AUTH"),
        404 => (reply.kind(), "this is no Consul agent; check the address"),
        _ => {
            let body = String::from_utf8_lossy(&reply.body);
            return reply.error(&printable(body.lines().next().unwrap_or_default()));
        }
    };
    reply.error_of(kind, advice)
}
