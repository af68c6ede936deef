//! The key of one state, and a state that it opened.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use infrastate_model::tofu::{EncryptedState, KeyMetadata};
use infrastate_model::{StateFormat, StateHeader};

use super::invalid;
use crate::task::compute;
use crate::{Error, ErrorKind, Result};

/// One of OpenTofu's encryption methods, with its key. With the feature `decrypt`, the model's
/// `AesGcm` is one.
#[async_trait]
pub trait Cipher: Send + Sync {
    /// What to store as the `encrypted_data` of `clear`.
    async fn encrypt(&self, clear: Bytes) -> Result<Bytes>;
}

/// What encrypts a state, and what a reader needs to find the same key again.
#[derive(Clone)]
pub struct StateKey {
    metadata: KeyMetadata,
    cipher: Arc<dyn Cipher>,
    is_fallback: bool,
}

impl StateKey {
    /// The key of `cipher`, which its key providers describe with `metadata`.
    pub fn new(metadata: KeyMetadata, cipher: impl Cipher + 'static) -> Self {
        Self { metadata, cipher: Arc::new(cipher), is_fallback: false }
    }

    /// Marks a key that is being replaced. A state that it opened is written with a
    /// [new key](super::KeySource::new_key) if there is one.
    #[must_use]
    pub fn with_fallback(self, is_fallback: bool) -> Self {
        Self { is_fallback, ..self }
    }

    /// Whether the key is [being replaced](Self::with_fallback).
    pub fn is_fallback(&self) -> bool {
        self.is_fallback
    }

    /// The encrypted file for the state in `clear`.
    ///
    /// Fails with [`ErrorKind::InvalidState`] unless that is a clear state in OpenTofu's format.
    pub async fn encrypt(&self, clear: Bytes) -> Result<Bytes> {
        let (size, state) = (clear.len() as u64, clear.clone());
        let read = move || StateHeader::from_bytes(state).map_err(invalid("cannot encrypt it"));
        let header = compute(size, read).await?;
        if header.format() != StateFormat::Tofu {
            let message = format!("cannot encrypt a state of the format {}", header.format());
            return Err(Error::new(ErrorKind::InvalidState, message));
        }
        let (ciphertext, metadata) = (self.cipher.encrypt(clear).await?, self.metadata.clone());
        compute(size, move || Ok(EncryptedState::envelope(&header, &metadata, &ciphertext))).await
    }
}

impl fmt::Debug for StateKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("StateKey").field(&self.metadata.keys()).finish()
    }
}

/// A state in clear, and the key that opened it if it was encrypted.
#[derive(Clone)]
pub struct OpenState {
    pub(super) clear: Bytes,
    pub(super) key: Option<StateKey>,
}

impl OpenState {
    /// The state in `clear`, which `key` opened.
    pub fn new(clear: Bytes, key: StateKey) -> Self {
        Self { clear, key: Some(key) }
    }

    /// The state in clear.
    pub fn bytes(&self) -> &Bytes {
        &self.clear
    }

    /// The state in clear.
    pub fn into_bytes(self) -> Bytes {
        self.clear
    }

    /// The key that opened the state. `None` if it was not encrypted.
    pub fn key(&self) -> Option<&StateKey> {
        self.key.as_ref()
    }
}

impl fmt::Debug for OpenState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("OpenState").field("key", &self.key).finish_non_exhaustive()
    }
}
