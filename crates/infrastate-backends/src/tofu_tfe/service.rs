//! The calls to one server. Its token goes to no other.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt, stream};
use http::Method;
use http::header::{ACCEPT, AUTHORIZATION, LOCATION};
use infrastate_cty::text::printable;
use infrastate_storage::backend::Secret;
use infrastate_storage::{Error, ErrorKind, Result};
use reqwest::Url;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::remote::api::{Api, Call, Reply, escape};
use crate::remote::config_error;

const JSON_API: &str = "application/vnd.api+json";
const MOST_REDIRECTS: usize = 5;
const MOST_THROTTLED: usize = 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(super) struct Service {
    api: Arc<Api>,
    base: Url,
    token: Secret,
}

/// One object of the API.
#[derive(Deserialize)]
pub(super) struct Resource<A> {
    pub(super) id: String,
    pub(super) attributes: A,
    #[serde(default)]
    relationships: Value,
}

impl<A> Resource<A> {
    /// The ID of the object that it has as `name`.
    pub(super) fn related(&self, name: &str) -> Option<&str> {
        self.relationships[name]["data"]["id"].as_str()
    }
}

#[derive(Deserialize)]
struct Document<T> {
    data: T,
    #[serde(default)]
    meta: Value,
}

impl Service {
    /// Asks the server at `origin` where its API is.
    pub(super) async fn discover(api: Arc<Api>, origin: Url, token: Secret) -> Result<Self> {
        let mut service = Self { api, base: origin.clone(), token };
        let host = origin.authority();
        let url = service.url(&[".well-known", "terraform.json"]);
        let reply = service.fetch(url, &format!("the list of services of {host}"), 1 << 20).await?;
        if !reply.is_success() {
            return Err(reply.error("check the hostname"));
        }
        let services: BTreeMap<String, Value> = reply.json()?;
        let path = ["tfe.v2", "tfe.v2.1"].iter().find_map(|name| services.get(*name)?.as_str());
        let base = path.and_then(|it| origin.join(&format!("{}/", it.trim_end_matches('/'))).ok());
        service.base = match base {
            Some(base) if base.origin() == origin.origin() => base,
            Some(base) => {
                return Err(config_error(format!(
                    "{host} has its API at {}, where its token is not sent; give that hostname",
                    base.origin().ascii_serialization()
                )));
            }
            None => return Err(config_error(format!("{host} has no Terraform Enterprise API"))),
        };
        Ok(service)
    }

    pub(super) fn get(&self, path: &[&str]) -> Call {
        Call::read(Method::GET, self.url(path))
    }

    pub(super) fn post(&self, path: &[&str], body: &Value) -> Call {
        Call::change(Method::POST, self.url(path)).body(JSON_API, body.to_string())
    }

    pub(super) fn delete(&self, path: &[&str]) -> Call {
        Call::change(Method::DELETE, self.url(path))
    }

    fn url(&self, path: &[&str]) -> Url {
        let (mut url, parts) = (self.base.clone(), path.iter().map(|part| escape(part)));
        url.set_path(&format!("{}{}", self.base.path(), parts.collect::<Vec<_>>().join("/")));
        url
    }

    /// The reply to a call of [`get`](Self::get), [`post`](Self::post) or [`delete`](Self::delete).
    pub(super) async fn send(&self, call: Call) -> Result<Reply> {
        self.send_plain(self.authorized(call).header(ACCEPT, JSON_API)).await
    }

    fn authorized(&self, call: Call) -> Call {
        call.header(AUTHORIZATION, format!("Bearer {}", self.token.expose().trim()))
    }

    /// The service says in a header of its own when a throttled call may be repeated.
    async fn send_plain(&self, call: Call) -> Result<Reply> {
        for _ in 0..MOST_THROTTLED {
            let reply = self.api.send(call.clone()).await?;
            let seconds = reply.header("x-ratelimit-reset").filter(|_| reply.status() == 429);
            match seconds.and_then(|it| Duration::try_from_secs_f64(it.parse().ok()?).ok()) {
                Some(pause) if pause <= LONGEST_PAUSE => tokio::time::sleep(pause).await,
                _ => return Ok(reply),
            }
        }
        self.api.send(call).await
    }

    /// The object at `path`, or `None` if it is missing or hidden from this token.
    pub(super) async fn find<A: DeserializeOwned>(
        &self,
        path: &[&str],
    ) -> Result<Option<Resource<A>>> {
        let reply = self.send(self.get(path)).await?;
        if reply.status() == 404 { Ok(None) } else { resource(&reply, "read this").map(Some) }
    }

    /// Every object of a list, page by page. `purpose` is as for [`refusal`].
    pub(super) fn list<A: DeserializeOwned + Send>(
        &self,
        call: Call,
        purpose: &'static str,
    ) -> impl Stream<Item = Result<Resource<A>>> + Send {
        let pages = stream::try_unfold(Some(1_u64), move |number| {
            let call = call.clone().query("page[size]", "100").patient();
            async move {
                let Some(number) = number else { return Ok(None) };
                let reply = self.send(call.query("page[number]", &number.to_string())).await?;
                let page: Document<Vec<Resource<A>>> = success(&reply, purpose)?.json()?;
                let next = page.meta["pagination"]["next-page"].as_u64();
                let next = next.filter(|next| *next > number && !page.data.is_empty());
                Ok::<_, Error>(Some((stream::iter(page.data.into_iter().map(Ok)), next)))
            }
        });
        pages.try_flatten()
    }

    /// An address that the server gave, which may be relative.
    pub(super) fn resolve(&self, address: &str) -> Result<Url> {
        secure(self.base.join(address).ok())
    }

    /// Reads `url` and follows its redirects. Errors call it `name`, since its path may be a secret.
    pub(super) async fn fetch(&self, mut url: Url, name: &str, limit: u64) -> Result<Reply> {
        for _ in 0..=MOST_REDIRECTS {
            let mut call = Call::read(Method::GET, url.clone()).limit(limit).patient();
            if url.origin() == self.base.origin() {
                call = self.authorized(call);
            }
            let reply = self.send_plain(call.shown_as(format!("the request for {name}"))).await?;
            match reply.header(LOCATION).filter(|_| (300..400).contains(&reply.status())) {
                Some(next) => url = secure(url.join(next).ok())?,
                None => return Ok(reply),
            }
        }
        Err(config_error(format!("the request for {name} is redirected without end")))
    }

    /// The address is the permission, so no token goes with it.
    pub(super) async fn upload(&self, url: Url, bytes: Bytes) -> Result<()> {
        let call = Call::change(Method::PUT, url).body("application/octet-stream", bytes);
        let reply = self.send_plain(call.shown_as("the upload of the state")).await?;
        if reply.is_success() { Ok(()) } else { Err(reply.error("")) }
    }
}

fn secure(url: Option<Url>) -> Result<Url> {
    url.filter(|url| url.scheme() == "https")
        .ok_or_else(|| config_error("the server gave an address that is no https URL"))
}

pub(super) fn success<'a>(reply: &'a Reply, purpose: &str) -> Result<&'a Reply> {
    if reply.is_success() { Ok(reply) } else { Err(refusal(reply, purpose)) }
}

pub(super) fn resource<A: DeserializeOwned>(reply: &Reply, purpose: &str) -> Result<Resource<A>> {
    Ok(success(reply, purpose)?.json::<Document<_>>()?.data)
}

/// The error for `reply`. `purpose` ends the sentence "the token may not …".
pub(super) fn refusal(reply: &Reply, purpose: &str) -> Error {
    let advice = match reply.status() {
        401 => "the token is not valid or has expired; run `tofu login` for a new one".to_owned(),
        // The service answers a missing permission as it does a missing object.
        403 | 404 => format!("it does not exist, or the token may not {purpose}"),
        _ => return reply.error(&explanation(reply)),
    };
    reply.error_of(ErrorKind::PermissionDenied, &advice)
}

/// What the service said about a refusal.
pub(super) fn explanation(reply: &Reply) -> String {
    let document: Value = reply.json().unwrap_or_default();
    let errors = document["errors"].as_array().into_iter().flatten();
    let parts = errors.flat_map(|error| [error, &error["title"], &error["detail"]]);
    printable(&parts.filter_map(Value::as_str).collect::<Vec<_>>().join(": ")).to_string()
}
