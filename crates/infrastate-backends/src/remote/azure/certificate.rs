//! An application's certificate and private key.

use infrastate_storage::Result;
use infrastate_storage::backend::Secret;
use reqsign_core::FileRead;

use crate::remote::config_error;

/// `bundle` as the PEM that `reqsign` reads.
pub(super) fn to_pem(bundle: &[u8], _password: &str) -> Result<Secret> {
    match str::from_utf8(bundle) {
        Ok(text) if text.contains("-----BEGIN") => Ok(Secret::new(text)),
        _ => Err(config_error("the client certificate is not PEM")),
    }
}

/// Gives `reqsign` this PEM for whatever path it asks.
#[derive(Debug)]
pub(super) struct InMemory(pub(super) Secret);

impl FileRead for InMemory {
    async fn file_read(&self, _: &str) -> reqsign_core::Result<Vec<u8>> {
        Ok(self.0.expose().into())
    }
}
