//! TLS for clients: rustls on ring, whatever provider the process has as its default.

use std::path::Path;
use std::sync::Arc;

use infrastate_storage::Result;
use infrastate_storage::task::blocking;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, InconsistentKeys, RootCertStore,
    SignatureScheme,
};

use super::config_error;

/// What is asked of a server's certificate.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Trust {
    /// Nothing: the traffic is encrypted, to whoever answers.
    Anyone,
    /// That one of these authorities signed it.
    SignedBy(Vec<CertificateDer<'static>>),
    /// That one of these authorities signed it, for the host that was dialled.
    SignedForHostBy(Vec<CertificateDer<'static>>),
}

/// A client's certificate chain and its private key, in PEM.
#[allow(missing_debug_implementations, clippy::exhaustive_structs, reason = "it holds a key")]
pub struct Identity {
    /// The certificates, its own first.
    pub chain: Vec<u8>,
    /// The key.
    pub key: Vec<u8>,
}

/// The file at `path`, which the config attribute `attribute` names.
pub async fn read(attribute: &'static str, path: &Path) -> Result<Vec<u8>> {
    let path = path.to_owned();
    blocking(move || {
        std::fs::read(&path).map_err(|cause| {
            config_error(format!("cannot read the {attribute} {}", path.display()))
                .with_source(cause)
        })
    })
    .await
}

/// The authorities in the PEM file at `path`, or the system's.
pub async fn authorities(
    attribute: &'static str,
    path: Option<&Path>,
) -> Result<Vec<CertificateDer<'static>>> {
    if let Some(path) = path {
        let pem = read(attribute, path).await?;
        return certificates(&format!("the {attribute} {}", path.display()), &pem);
    }
    let mut found = blocking(|| Ok(rustls_native_certs::load_native_certs().certs)).await?;
    found.retain(|authority| RootCertStore::empty().add(authority.clone()).is_ok());
    if found.is_empty() {
        let message = format!("the system trusts no certificate authority; give a {attribute}");
        return Err(config_error(message));
    }
    Ok(found)
}

/// The certificates in `pem`, which errors call `name`.
pub fn certificates(name: &str, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    // The parser's errors quote the text, which may be a private key.
    let found: Option<Vec<_>> = CertificateDer::pem_slice_iter(pem).map(Result::ok).collect();
    (found.filter(|found| !found.is_empty()))
        .ok_or_else(|| config_error(format!("{name} holds no certificate in PEM")))
}

#[allow(deprecated, reason = "ring has no post-quantum algorithms, but builds everywhere")]
pub(crate) fn provider() -> crypto::CryptoProvider {
    crypto::ring::default_provider()
}

/// The TLS settings of a client that checks servers as `trust` says, and shows them `identity`.
///
/// Fails if a certificate or the key cannot be used.
pub fn client_config(trust: &Trust, identity: Option<&Identity>) -> Result<ClientConfig> {
    let unusable = |cause| config_error("cannot set up TLS").with_source(cause);
    let provider = Arc::new(provider());
    let mut verifier = Verifier {
        roots: None,
        own_authorities: Vec::new(),
        checks_name: matches!(trust, Trust::SignedForHostBy(_)),
        algorithms: provider.signature_verification_algorithms,
    };
    if let Trust::SignedBy(authorities) | Trust::SignedForHostBy(authorities) = trust {
        let roots = verifier.roots.insert(RootCertStore::empty());
        authorities.iter().try_for_each(|each| roots.add(each.clone())).map_err(unusable)?;
        verifier.own_authorities.clone_from(authorities);
    }
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .map_err(unusable)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let Some(Identity { chain, key }) = identity else { return Ok(builder.with_no_client_auth()) };
    let key = PrivateKeyDer::from_pem_slice(key)
        .map_err(|_| config_error("the client's key is no unencrypted private key in PEM"))?;
    let key = (provider.key_provider.load_private_key(key))
        .map_err(|cause| config_error("the client's key cannot be used").with_source(cause))?;
    let pair = CertifiedKey::new(certificates("the client's certificate", chain)?, key);
    // A certificate that rustls cannot parse, such as one of X.509 version 1, is the server's to judge.
    if pair.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
        return Err(config_error("the client's key does not belong to its certificate"));
    }
    Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(pair))))
}

/// The two checks of rustls's own verifier, each of which a [`Trust`] may leave out.
#[derive(Debug)]
struct Verifier {
    roots: Option<RootCertStore>,
    /// The roots again, since a server may present one of them as its own certificate.
    own_authorities: Vec<CertificateDer<'static>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(certificate)?;
            let all = self.algorithms.all;
            match verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, all)
            {
                // Go and OpenSSL accept a trusted, self-signed certificate that is marked as an
                // authority. webpki objects to the mark, after it has checked the dates.
                Err(rustls::Error::InvalidCertificate(CertificateError::Other(_)))
                    if self.own_authorities.contains(certificate) => {}
                verdict => verdict?,
            }
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::prelude::BASE64_STANDARD;

    use super::*;

    #[test]
    fn a_client_certificate_may_be_of_version_1_but_not_of_another_key() -> Result<(), rcgen::Error>
    {
        const VERSION_3: [u8; 5] = [0xa0, 3, 2, 1, 2];
        let (own, other) = (rcgen::generate_simple_self_signed([])?, rcgen::KeyPair::generate()?);
        let load = |der: &[u8], key: &rcgen::KeyPair| {
            let text = BASE64_STANDARD.encode(der);
            let chain = format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n");
            let identity = Identity { chain: chain.into(), key: key.serialize_pem().into() };
            client_config(&Trust::Anyone, Some(&identity)).err().map(|error| error.to_string())
        };
        let mut der = own.cert.der().to_vec();
        let mismatch = "the client's key does not belong to its certificate";
        assert_eq!(load(&der, &other).as_deref(), Some(mismatch));

        assert_eq!(der[8..13], VERSION_3);
        der[12] = 0;
        assert_eq!(load(&der, &own.signing_key), None);
        Ok(())
    }
}
