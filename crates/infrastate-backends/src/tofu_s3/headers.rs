//! The encryption, access list and tags that the clients would give an object.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use infrastate_storage::Result;
use infrastate_storage::backend::Secret;
use md5::{Digest, Md5};
use schemars::JsonSchema;
use serde::Deserialize;

use super::keys::LOCK_SUFFIX;
use crate::remote::api::{Call, Reply, escape};
use crate::remote::config_error;

const ALGORITHM: &str = "x-amz-server-side-encryption";
const KMS_KEY: &str = "x-amz-server-side-encryption-aws-kms-key-id";

/// Parts a tag, which holds all that the next put must know. No header's value has this in it.
const SEPARATOR: &str = "\0";

#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct Headers {
    /// Ask for server-side encryption with the store's own keys.
    #[serde(default)]
    encrypt: bool,
    /// Ask for server-side encryption with this KMS key. By default a state keeps the key that it has.
    kms_key_id: Option<String>,
    /// The key of server-side encryption with a customer's key: 32 bytes in base64. Reads need it too.
    sse_customer_key: Option<Secret>,
    /// The canned access list of what is written, such as `bucket-owner-full-control`.
    acl: Option<String>,
    /// The tags of a state's object.
    #[serde(default)]
    state_tags: BTreeMap<String, String>,
    /// The tags of a lock's object.
    #[serde(default)]
    lock_tags: BTreeMap<String, String>,
}

impl Headers {
    /// For a client that names an `algorithm`. `aws:kms` with no key means the account's own.
    #[cfg(feature = "pulumi")]
    pub(crate) fn encrypting(algorithm: Option<String>, kms_key_id: Option<String>) -> Self {
        let is_kms = algorithm.as_deref().is_some_and(|it| it.starts_with("aws:kms"));
        let kms_key_id = kms_key_id.or_else(|| is_kms.then(String::new));
        Self { encrypt: algorithm.is_some(), kms_key_id, ..Self::default() }
    }

    /// What only a write uses is left for the store to judge, so that it stops no read.
    pub(super) fn checked(mut self) -> Result<Self> {
        for text in [&mut self.kms_key_id, &mut self.acl] {
            text.take_if(|text| text.is_empty());
        }
        match (&self.sse_customer_key, self.customer_key(), &self.kms_key_id) {
            (Some(_), None, _) => Err(config_error("sse_customer_key is not 32 bytes in base64")),
            (Some(_), _, Some(_)) => {
                Err(config_error("give kms_key_id or sse_customer_key, not both"))
            }
            _ => Ok(self),
        }
    }

    fn customer_key(&self) -> Option<Vec<u8>> {
        let key = BASE64_STANDARD.decode(self.sse_customer_key.as_ref()?.expose().trim()).ok();
        key.filter(|key| key.len() == 32)
    }

    pub(super) fn on_read(&self, call: Call) -> Call {
        let Some(key) = self.customer_key() else { return call };
        call.header(format!("{ALGORITHM}-customer-algorithm"), "AES256")
            .header(format!("{ALGORITHM}-customer-key"), BASE64_STANDARD.encode(&key))
            .header(
                format!("{ALGORITHM}-customer-key-md5"),
                BASE64_STANDARD.encode(Md5::digest(&key)),
            )
    }

    /// For a put in the place of the object with the tag `old`, whose encryption it would lose.
    pub(super) fn on_put(&self, call: Call, object: &str, old: Option<&str>) -> Call {
        let mut old = old.into_iter().flat_map(|tag| tag.split(SEPARATOR));
        let condition = old.next().map_or(("if-none-match", "*"), |etag| ("if-match", etag));
        let stored = old.next().zip(old.next()).filter(|(algorithm, _)| !algorithm.is_empty());
        let (algorithm, kms_key) = (self.kms_key_id.as_deref().map(|key| ("aws:kms", key)))
            .or(stored)
            .or(self.encrypt.then_some(("AES256", "")))
            .filter(|_| self.sse_customer_key.is_none())
            .unwrap_or_default();
        let pair =
            |(name, value): (&String, &String)| format!("{}={}", escape(name), escape(value));
        let tags = self.tags(object).iter().map(pair).collect::<Vec<_>>().join("&");
        let acl = self.acl.as_deref().unwrap_or_default();
        [
            condition,
            (ALGORITHM, algorithm),
            (KMS_KEY, kms_key),
            ("x-amz-acl", acl),
            ("x-amz-tagging", &tags),
        ]
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .fold(self.on_read(call), |call, (name, value)| call.header(name, value))
    }

    pub(super) fn permissions_to_put(&self, object: &str) -> String {
        let more = [
            (self.acl.is_some(), " and s3:PutObjectAcl"),
            (!self.tags(object).is_empty(), " and s3:PutObjectTagging"),
            (self.kms_key_id.is_some(), " and kms:GenerateDataKey"),
        ];
        more.iter().filter(|it| it.0).fold("s3:PutObject".to_owned(), |all, it| all + it.1)
    }

    fn tags(&self, object: &str) -> &BTreeMap<String, String> {
        if object.ends_with(LOCK_SUFFIX) { &self.lock_tags } else { &self.state_tags }
    }
}

pub(super) fn tag_of(reply: &Reply) -> String {
    ["etag", ALGORITHM, KMS_KEY].map(|name| reply.header(name).unwrap_or_default()).join(SEPARATOR)
}
