//! Calls to the JSON API of Cloud Storage, and its refusals.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::Method;
use infrastate_storage::{Error, ErrorKind, Result};
use md5::{Digest, Md5};
use reqwest::Url;
use serde_json::Value;

use crate::remote::api::{Api, Call, Reply, escape};
use crate::remote::config_error;
use crate::remote::google::Google;
use crate::remote::surroundings::{base_address, url};

const SCOPE: &str = "https://www.googleapis.com/auth/devstorage.read_write";

#[derive(Debug)]
pub(super) struct Bucket {
    pub(super) name: String,
    objects: Url,
    uploads: Url,
    google: Google,
    api: Arc<Api>,
}

impl Bucket {
    pub(super) fn new(
        name: String,
        endpoint: Option<String>,
        google: Google,
        api: Arc<Api>,
    ) -> Result<Self> {
        let is_plain = |each: char| each.is_ascii_alphanumeric() || "-_.".contains(each);
        if !name.starts_with(char::is_alphanumeric) || !name.chars().all(is_plain) {
            return Err(config_error(
                "bucket must be a bucket's bare name, without gs:// or a path",
            ));
        }
        let endpoint = match endpoint {
            Some(address) if address.contains("://") => address,
            Some(host) => format!("https://{host}"),
            None => format!("https://storage.{}", google.domain()),
        };
        let endpoint = base_address("storage_custom_endpoint", &endpoint)?;
        let root = endpoint.trim_end_matches("/storage/v1");
        let objects = url(&format!("{root}/storage/v1/b/{name}/o"))?;
        let uploads = url(&format!("{root}/upload/storage/v1/b/{name}/o"))?;
        Ok(Self { name, objects, uploads, google, api })
    }

    pub(super) fn list(&self) -> Call {
        Call::read(Method::GET, self.objects.clone())
    }

    pub(super) fn object(&self, name: &str) -> Result<Url> {
        url(&format!("{}/{}", self.objects, escape(name)))
    }

    pub(super) fn download(&self, name: &str) -> Result<Call> {
        Ok(Call::read(Method::GET, self.object(name)?).query("alt", "media"))
    }

    pub(super) fn upload(&self, name: &str, bytes: Bytes) -> Call {
        Call::change(Method::POST, self.uploads.clone())
            .query("uploadType", "media")
            .query("name", name)
            .header("x-goog-hash", format!("md5={}", BASE64_STANDARD.encode(Md5::digest(&bytes))))
            .body("text/plain; charset=utf-8", bytes)
            .shown_as(format!("the upload of gs://{}/{name}", self.name))
    }

    pub(super) async fn send(&self, call: Call) -> Result<Reply> {
        let token = self.google.token(SCOPE).await?;
        let call = call.header("authorization", format!("Bearer {}", token.expose()));
        let mut reply = self.api.send(call).await?;
        if !reply.is_success() {
            // A refusal's message is shown, and a gateway may repeat the request in it.
            reply.body = String::from_utf8_lossy(&reply.body).replace(token.expose(), "…").into();
        }
        Ok(reply)
    }
}

/// The generation of the object that was downloaded.
pub(super) fn generation_in(reply: &Reply) -> Result<String> {
    reply.header("x-goog-generation").map(str::to_owned).ok_or_else(|| reply.unreadable())
}

/// Whether the object does not exist, as opposed to its bucket.
pub(super) fn is_absent(reply: &Reply) -> bool {
    reply.status() == 404 && !message(reply).contains("bucket does not exist")
}

/// The API refuses a download in plain text, and anything else in JSON.
fn message(reply: &Reply) -> String {
    match reply.json::<Value>() {
        Ok(json) => json["error"]["message"].as_str().unwrap_or_default().to_owned(),
        Err(_) => {
            String::from_utf8_lossy(&reply.body).lines().next().unwrap_or_default().to_owned()
        }
    }
}

pub(super) fn refusal(reply: &Reply) -> Error {
    let message = message(reply);
    let (kind, advice) = match reply.status() {
        401 => (reply.kind(), "the access token has expired or is wrong; get a new one"),
        403 => (
            reply.kind(),
            "the role roles/storage.objectAdmin on the bucket allows all that is needed",
        ),
        400 if message.contains("encryption key") => {
            (ErrorKind::MissingKey, "set encryption_key to the key that the state was written with")
        }
        404 => (reply.kind(), "check the bucket's name"),
        _ => return reply.error(&message),
    };
    reply.error_of(kind, &format!("{message:.500} ({advice})"))
}
