//! A server's certificate.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{self, ServerConfig, crypto};

use crate::followed::{Followed, follow};
use crate::{Error, ErrorKind, Result};

/// A certificate chain and its private key, for TLS 1.2 and 1.3.
#[derive(Clone)]
pub struct Tls(Followed<ServerConfig>);

impl Tls {
    /// Reads a chain, the server's own certificate first, and an unencrypted private key.
    ///
    /// Fails if either is missing or malformed, or if the key is not the certificate's.
    pub fn from_pem(certificates: &[u8], private_key: &[u8]) -> Result<Self> {
        Ok(Self(watch::channel(Arc::new(config(certificates, private_key)?)).1))
    }

    /// Reads the two from PEM files, and again within about a second of a change to either.
    ///
    /// New connections then get the new certificate. While the files are missing, broken or no pair,
    /// the old one is served and a warning is logged. The task that follows them ends with the last
    /// clone. Fails if a file cannot be read, and as [`from_pem`](Self::from_pem) does.
    pub async fn open(
        certificates: impl AsRef<Path>,
        private_key: impl AsRef<Path>,
    ) -> Result<Self> {
        let paths = [certificates.as_ref(), private_key.as_ref()];
        follow(paths, |[certificates, key], _| config(certificates, key)).await.map(Self)
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        self.0.borrow().clone().into()
    }
}

fn config(certificates: &[u8], private_key: &[u8]) -> Result<ServerConfig> {
    let invalid = |message: &str| Error::new(ErrorKind::InvalidCertificate, message);
    // The parser's own errors quote their input.
    let chain: Option<Vec<_>> =
        CertificateDer::pem_slice_iter(certificates).map(Result::ok).collect();
    let chain = chain.filter(|chain| !chain.is_empty());
    let chain = chain.ok_or_else(|| invalid("the certificates are missing or are not PEM"))?;
    let key = PrivateKeyDer::from_pem_slice(private_key)
        .map_err(|_| invalid("the private key is missing, encrypted or not PEM"))?;

    #[allow(deprecated, reason = "ring has no post-quantum algorithms, but builds everywhere")]
    let provider = Arc::new(crypto::ring::default_provider());
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|cause| match cause {
            rustls::Error::InconsistentKeys(_) => {
                invalid("the private key does not belong to the first certificate")
            }
            _ => invalid(&format!("the certificate or its key cannot be used: {cause}")),
        })?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(config)
}

impl fmt::Debug for Tls {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Tls").finish_non_exhaustive()
    }
}
