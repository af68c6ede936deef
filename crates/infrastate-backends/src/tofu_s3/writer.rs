//! Putting objects with the encryption, access list and tags that the clients would give them.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use http::{HeaderMap, HeaderName, HeaderValue};
use infrastate_storage::Result;
use object_store::{Attribute, Attributes, ClientOptions, TagSet};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::Mutex;

use crate::remote::config_error;
use crate::remote::objects::Objects;
use crate::remote::s3::{BucketConfig, Encryption, Listings};

#[derive(Debug, Deserialize, JsonSchema)]
pub(super) struct WriteConfig {
    /// Ask for server-side encryption with the store's own keys.
    #[serde(default)]
    encrypt: bool,
    /// Ask for server-side encryption with this KMS key. By default a state keeps the key that it has.
    kms_key_id: Option<String>,
    /// The canned access list of what is written, such as `bucket-owner-full-control`.
    acl: Option<String>,
    /// The tags of a state's object.
    #[serde(default)]
    state_tags: BTreeMap<String, String>,
    /// The tags of a lock's object.
    #[serde(default)]
    lock_tags: BTreeMap<String, String>,
}

type Headers = Vec<(&'static str, String)>;

/// `object_store` signs only the headers that a client was built with, and sends those with every
/// request. So each set of headers has a client of its own, which only puts.
#[derive(Debug)]
pub(super) struct Writers {
    bucket: BucketConfig,
    config: WriteConfig,
    clients: Mutex<BTreeMap<Headers, Objects>>,
}

impl Writers {
    /// `plain` puts the objects that need no header.
    pub(super) fn new(bucket: BucketConfig, config: WriteConfig, plain: Objects) -> Result<Self> {
        let clients = BTreeMap::from([(Headers::new(), as_json(plain))]).into();
        let writers = Self { bucket, config, clients };
        header_map(&writers.headers(None, &BTreeMap::new())).map(|_| writers)
    }

    /// For a state that takes the place of an object with the encryption `stored`.
    pub(super) async fn for_state(&self, stored: Option<Encryption>) -> Result<Objects> {
        self.client(self.headers(stored, &self.config.state_tags)).await
    }

    pub(super) async fn for_lock(&self) -> Result<Objects> {
        self.client(self.headers(None, &self.config.lock_tags)).await
    }

    fn headers(&self, stored: Option<Encryption>, tags: &BTreeMap<String, String>) -> Headers {
        let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        let encryption = (given(&self.config.kms_key_id).map(Encryption::with_kms_key))
            .or(stored)
            .or_else(|| self.config.encrypt.then(Encryption::with_own_keys));
        let mut headers = encryption.map(Encryption::into_headers).unwrap_or_default();
        headers.extend(given(&self.config.acl).map(|acl| ("x-amz-acl", acl)));
        if !tags.is_empty() {
            let mut set = TagSet::default();
            tags.iter().for_each(|(name, value)| set.push(name, value));
            headers.push(("x-amz-tagging", set.encoded().to_owned()));
        }
        headers
    }

    async fn client(&self, headers: Headers) -> Result<Objects> {
        match self.clients.lock().await.entry(headers) {
            Entry::Occupied(known) => Ok(known.get().clone()),
            Entry::Vacant(place) => {
                let options = ClientOptions::new().with_default_headers(header_map(place.key())?);
                let client = self.bucket.objects(options, Listings::Once).await?;
                Ok(place.insert(as_json(client)).clone())
            }
        }
    }
}

fn as_json(objects: Objects) -> Objects {
    objects.with_attributes(Attributes::from_iter([(Attribute::ContentType, "application/json")]))
}

fn header_map(headers: &Headers) -> Result<HeaderMap> {
    let header = |(name, text): &(&'static str, String)| {
        let value = HeaderValue::from_str(text).ok().filter(|_| text.is_ascii());
        let refusal = || config_error("kms_key_id and acl must be printable ASCII");
        Ok((HeaderName::from_static(name), value.ok_or_else(refusal)?))
    };
    headers.iter().map(header).collect()
}
