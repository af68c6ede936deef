//! A key that the caller sends with each request, and that the store encrypts with and forgets.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use infrastate_storage::Result;
use infrastate_storage::backend::Secret;
use ring::digest::{SHA256, digest};

use super::api::Call;
use super::config_error;

#[derive(Clone, Debug)]
pub(crate) struct CustomerKey {
    key: Secret,
    hash: Secret,
}

impl CustomerKey {
    /// The key that `setting` gives in base64.
    pub(crate) fn new(setting: &str, key: Secret) -> Result<Self> {
        let bytes = BASE64_STANDARD.decode(key.expose()).ok().filter(|bytes| bytes.len() == 32);
        let bytes =
            bytes.ok_or_else(|| config_error(format!("{setting} must be 32 bytes in base64")))?;
        Ok(Self { key, hash: Secret::new(BASE64_STANDARD.encode(digest(&SHA256, &bytes))) })
    }

    /// `call` with the headers whose names start with `prefix`.
    pub(crate) fn add_to(&self, call: Call, prefix: &str) -> Call {
        call.header(format!("{prefix}-encryption-algorithm"), "AES256")
            .header(format!("{prefix}-encryption-key"), self.key.expose())
            .header(format!("{prefix}-encryption-key-sha256"), self.hash.expose())
    }
}
