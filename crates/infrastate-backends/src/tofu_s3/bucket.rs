//! The calls on one object.

use bytes::Bytes;
use http::Method;
use infrastate_storage::in_place::Stored;
use infrastate_storage::{Error, ErrorKind, Result};
use reqwest::Url;

use super::headers::{self, Headers};
use crate::remote::api::{Call, Reply, escape_path};
use crate::remote::aws::refusal::code;
use crate::remote::aws::{Aws, refusal};

pub(crate) struct Bucket {
    pub(crate) aws: Aws,
    pub(crate) name: String,
    pub(crate) url: Url,
    pub(crate) sends_checksum: bool,
    pub(crate) headers: Headers,
}

impl Bucket {
    fn url_of(&self, object: &str) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{}", url.path().trim_end_matches('/'), escape_path(object)));
        url
    }

    /// The call that reads `object`, or its first `start` bytes, if it is no larger than `limit`.
    pub(crate) fn read(&self, object: &str, limit: u64, start: Option<u64>) -> Call {
        let call = self.headers.on_read(Call::read(Method::GET, self.url_of(object))).limit(limit);
        start
            .iter()
            .fold(call, |call, start| call.header("range", format!("bytes=0-{}", start - 1)))
    }

    /// What a call from [`read`](Self::read) finds. A missing bucket is an error.
    pub(crate) async fn get(&self, call: Call, permission: &str) -> Result<Option<Stored>> {
        let reply = self.aws.send("s3", call, false).await?;
        if reply.is_success() {
            let (tag, time) = (headers::tag_of(&reply), reply.time("last-modified"));
            return Ok(Some(Stored::new(reply.body).with_tag(tag).with_time(time)));
        }
        match (reply.status(), &*code(&reply)) {
            (404, "NoSuchKey" | "NoSuchVersion") | (412, _) => Ok(None),
            _ => Err(refusal(&reply, permission)),
        }
    }

    /// Stores `bytes` if the object has the tag `old` or, for `None`, does not exist.
    pub(crate) async fn put(&self, object: &str, bytes: Bytes, old: Option<&str>) -> Result<bool> {
        let call = Call::change(Method::PUT, self.url_of(object)).body("application/json", bytes);
        let call = self.headers.on_put(call, object, old);
        let reply = self.aws.send("s3", call, self.sends_checksum).await?;
        match (reply.status(), &*code(&reply)) {
            (200..=299, _) => Ok(true),
            (412, _) | (409, "ConditionalRequestConflict") | (404, "NoSuchKey") => Ok(false),
            _ => Err(refusal(&reply, &self.headers.permissions_to_put(object))),
        }
    }

    pub(crate) async fn delete(&self, object: &str) -> Result<()> {
        let call = Call::change(Method::DELETE, self.url_of(object));
        let reply = self.aws.send("s3", call, false).await?;
        match reply.is_success() || code(&reply) == "NoSuchKey" {
            true => Ok(()),
            false => Err(refusal(&reply, "s3:DeleteObject")),
        }
    }

    /// A page of one of the bucket's listings.
    pub(super) async fn page(&self, query: &[(&str, &str)], permission: &str) -> Result<Reply> {
        let call = Call::read(Method::GET, self.url.clone()).patient();
        let call = query.iter().fold(call, |call, (name, value)| call.query(name, value));
        // XML cannot carry every key.
        let reply = self.aws.send("s3", call.query("encoding-type", "url"), false).await?;
        if reply.is_success() { Ok(reply) } else { Err(refusal(&reply, permission)) }
    }
}

impl std::fmt::Debug for Bucket {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "the bucket {}", self.url)
    }
}

/// Whether a policy refused the request, as opposed to the credentials being wrong.
pub(super) fn is_access_denied(error: &Error) -> bool {
    error.kind() == ErrorKind::PermissionDenied && error.to_string().contains(refusal::DENIED)
}
