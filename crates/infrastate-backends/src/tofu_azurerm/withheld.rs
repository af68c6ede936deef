//! Keeps secret headers out of the text that `reqsign` signs, since it logs that text.
//!
//! It sees a stand-in for each, and the real value goes back in just before the text is hashed.

use http::{HeaderMap, HeaderValue};
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{Context, Result};

use super::blob::LOCK_HEADER;

/// A customer's key, and a lock's document, into which tofu puts its `sas_token`.
const SECRET_HEADERS: [&str; 2] = ["x-ms-encryption-key", LOCK_HEADER];
const STAND_IN: &str = "withheld";

/// The values are marked as sensitive, so `Debug` does not show them.
#[derive(Clone, Debug)]
pub(super) struct Withheld {
    inner: Context,
    values: Vec<(&'static str, HeaderValue)>,
}

impl Withheld {
    pub(super) fn take_from(headers: &mut HeaderMap, inner: Context) -> Self {
        let take = |name| {
            let stand_in = HeaderValue::from_static(STAND_IN);
            Some((name, std::mem::replace(headers.get_mut(name)?, stand_in)))
        };
        Self { inner, values: SECRET_HEADERS.into_iter().filter_map(take).collect() }
    }

    pub(super) fn put_back(self, headers: &mut HeaderMap) {
        for (name, value) in self.values {
            headers.insert(name, value);
        }
    }
}

impl CryptoProvider for Withheld {
    fn hmac_sha256(&self, key: &[u8], text: &[u8]) -> Result<[u8; 32]> {
        let mut text = String::from_utf8_lossy(text).into_owned();
        for (name, value) in &self.values {
            let line = |value: &str| format!("\n{name}:{value}\n");
            text = text.replacen(&line(STAND_IN), &line(value.to_str()?), 1);
        }
        self.inner.crypto_provider()?.hmac_sha256(key, text.as_bytes())
    }

    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        self.inner.crypto_provider()?.sha1(input)
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        self.inner.crypto_provider()?.sha256(input)
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        self.inner.crypto_provider()?.hmac_sha1(key, input)
    }
}
