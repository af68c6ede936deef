//! The encryption methods.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use infrastate_model::tofu::{AesGcm, KeyMetadata};
use infrastate_storage::encryption::{Cipher, StateKey};
use infrastate_storage::task::compute;
use infrastate_storage::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::binary::Binary;
use super::program::{Program, SHORT_ANSWER};
use super::providers::{self, Provider};
use super::settings::Settings;
use super::{Site, within};

const MAGIC: &str = "OpenTofu-External-Encryption-Method";

pub(super) struct Method {
    title: String,
    /// A chain, whose last link gives the key.
    keys: Vec<Provider>,
    kind: Kind,
}

enum Kind {
    Unencrypted,
    AesGcm { aad: Vec<u8> },
    External { encrypt: Program, decrypt: Program },
}

impl Method {
    pub(super) fn new(kind: &str, mut settings: Settings, keys: Vec<Provider>) -> Result<Self> {
        let kind = match kind {
            "unencrypted" => Kind::Unencrypted,
            "aes_gcm" if keys.is_empty() => return Err(settings.missing("keys")),
            "aes_gcm" => Kind::AesGcm { aad: settings.bytes("aad")? },
            "external" => Kind::External {
                encrypt: Program::new(&mut settings, "encrypt_command", MAGIC)?,
                decrypt: Program::new(&mut settings, "decrypt_command", MAGIC)?,
            },
            _ => return Err(settings.fault("this kind of method is not supported")),
        };
        let title = settings.title();
        settings.finish()?;
        Ok(Self { title, keys, kind })
    }

    pub(super) fn is_unencrypted(&self) -> bool {
        matches!(self.kind, Kind::Unencrypted)
    }

    /// `None` for the method that does not encrypt.
    pub(super) async fn decrypt(
        &self,
        site: &Arc<Site>,
        metadata: &KeyMetadata,
        ciphertext: &Bytes,
    ) -> Result<Option<(Bytes, StateKey)>> {
        let key = providers::recover(&self.keys, site, metadata).await?;
        let size = ciphertext.len() as u64;
        let clear = match &self.kind {
            Kind::Unencrypted => return Ok(None),
            Kind::AesGcm { aad } => {
                let (method, ciphertext) = (self.aes_gcm(&key, aad)?, ciphertext.clone());
                compute(size, move || Ok(method.decrypt(&ciphertext))).await?.ok_or_else(|| {
                    let problem = "the key or the aad is wrong, or the encrypted data was altered";
                    Error::new(ErrorKind::InvalidState, format!("{}: {problem}", self.title))
                })?
            }
            Kind::External { decrypt, .. } => {
                let filter =
                    Filter { site: site.clone(), program: decrypt.clone(), key: key.clone() };
                filter.apply(ciphertext).await.map_err(within(&self.title))?
            }
        };
        Ok(self.state_key(site, metadata.clone(), key)?.map(|key| (clear, key)))
    }

    /// `None` for the method that does not encrypt.
    pub(super) async fn new_key(&self, site: &Arc<Site>) -> Result<Option<StateKey>> {
        let (key, metadata) = providers::generate(&self.keys, site).await?;
        self.state_key(site, metadata, key)
    }

    fn state_key(
        &self,
        site: &Arc<Site>,
        metadata: KeyMetadata,
        key: Binary,
    ) -> Result<Option<StateKey>> {
        Ok(match &self.kind {
            Kind::Unencrypted => None,
            Kind::AesGcm { aad } => Some(StateKey::new(metadata, self.aes_gcm(&key, aad)?)),
            Kind::External { encrypt, .. } => {
                let filter = Filter { site: site.clone(), program: encrypt.clone(), key };
                Some(StateKey::new(metadata, filter))
            }
        })
    }

    fn aes_gcm(&self, key: &[u8], aad: &[u8]) -> Result<AesGcm> {
        let unfit = |cause| Error::new(ErrorKind::Config, &self.title).with_source(cause);
        Ok(AesGcm::new(key).map_err(unfit)?.with_aad(aad))
    }
}

/// One direction of an `external` method.
struct Filter {
    site: Arc<Site>,
    program: Program,
    key: Binary,
}

#[derive(Deserialize, Serialize)]
struct Message {
    #[serde(default, skip_serializing_if = "<[u8]>::is_empty")]
    key: Binary,
    payload: Binary,
}

impl Filter {
    async fn apply(&self, input: &[u8]) -> Result<Bytes> {
        let request = Message { key: self.key.clone(), payload: input.to_vec().into() };
        // The method may compress, and a state shrinks far.
        let limit = SHORT_ANSWER.saturating_mul(64).saturating_add(input.len() as u64 * 32);
        let answer: Message = self.program.ask(&self.site, &request, limit).await?;
        if answer.payload.is_empty() {
            return Err(Error::new(ErrorKind::Config, "the method's program gave no payload"));
        }
        Ok(Bytes::copy_from_slice(&answer.payload))
    }
}

#[async_trait]
impl Cipher for Filter {
    async fn encrypt(&self, clear: Bytes) -> Result<Bytes> {
        self.apply(&clear).await
    }
}
