//! An application's certificate and private key.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use infrastate_storage::Result;
use infrastate_storage::backend::Secret;
use p12_keystore::error::Error as Fault;
use p12_keystore::{KeyStore, Pkcs12ImportPolicy};
use reqsign_core::FileRead;

use crate::remote::config_error;

/// `bundle`, which is PFX as the clients want it or PEM, as the PEM that `reqsign` reads.
pub(super) fn to_pem(bundle: &[u8], password: &str) -> Result<Secret> {
    if let Some(text) = str::from_utf8(bundle).ok().filter(|text| text.contains("-----BEGIN")) {
        return Ok(Secret::new(text));
    }
    let store = KeyStore::from_pkcs12(bundle, password, Pkcs12ImportPolicy::Strict);
    let store = store.map_err(|fault| match fault {
        Fault::MacError(_) => config_error("client_certificate_password is wrong or missing"),
        _ => config_error("the client certificate is neither PFX nor PEM").with_source(fault),
    })?;
    let pair = store.private_key_chain().and_then(|(_, it)| Some((it.certs().first()?, it.key())));
    let (certificate, key) =
        pair.ok_or_else(|| config_error("the client certificate comes with no private key"))?;
    let block = |label: &str, der: &[u8]| {
        format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", BASE64_STANDARD.encode(der))
    };
    Ok(Secret::new(
        block("CERTIFICATE", certificate.as_der()) + &block("PRIVATE KEY", key.as_der()),
    ))
}

/// Gives `reqsign` this PEM for whatever path it asks.
#[derive(Debug)]
pub(super) struct InMemory(pub(super) Secret);

impl FileRead for InMemory {
    async fn file_read(&self, _: &str) -> reqsign_core::Result<Vec<u8>> {
        Ok(self.0.expose().into())
    }
}
