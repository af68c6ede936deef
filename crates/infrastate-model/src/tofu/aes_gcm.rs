//! OpenTofu's `aes_gcm` method.

use std::fmt;
use std::sync::Arc;

use aes_gcm::aead::consts::U12;
use aes_gcm::aead::{Aead, KeyInit, Payload};
use aes_gcm::aes::{Aes128, Aes192, Aes256};
use bytes::Bytes;
use ring::rand::{SecureRandom, SystemRandom};
use zeroize::Zeroizing;

use crate::{Error, ErrorKind, Result};

const NONCE_LENGTH: usize = 12;

/// OpenTofu's `aes_gcm` method, with its key.
#[derive(Clone)]
pub struct AesGcm {
    key: Arc<Zeroizing<Vec<u8>>>,
    aad: Vec<u8>,
}

/// Calls `$method` on the cipher that suits the length of `$key`.
macro_rules! with_cipher {
    ($key:expr, $method:ident($($argument:expr),*)) => {
        match $key.len() {
            16 => aes_gcm::AesGcm::<Aes128, U12>::new_from_slice($key).ok()?.$method($($argument),*),
            24 => aes_gcm::AesGcm::<Aes192, U12>::new_from_slice($key).ok()?.$method($($argument),*),
            _ => aes_gcm::AesGcm::<Aes256, U12>::new_from_slice($key).ok()?.$method($($argument),*),
        }
    };
}

impl AesGcm {
    /// Fails with [`ErrorKind::Unsupported`] unless `key` has 16, 24 or 32 bytes.
    pub fn new(key: &[u8]) -> Result<Self> {
        if ![16, 24, 32].contains(&key.len()) {
            let message =
                format!("the key has {} bytes, and aes_gcm takes 16, 24 or 32", key.len());
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Ok(Self { key: Arc::new(key.to_vec().into()), aad: Vec::new() })
    }

    /// Sets the method's `aad`: further bytes that both sides must know. No state records them.
    #[must_use]
    pub fn with_aad(self, aad: impl Into<Vec<u8>>) -> Self {
        Self { aad: aad.into(), ..self }
    }

    /// The ciphertext of `clear`, under a new nonce. Fails if the system has no random numbers.
    pub fn encrypt(&self, clear: &[u8]) -> Result<Bytes> {
        let mut nonce = [0; NONCE_LENGTH];
        (SystemRandom::new().fill(&mut nonce))
            .map_err(|_| Error::new(ErrorKind::Unsupported, "the system has no random numbers"))?;
        let payload = Payload { msg: clear, aad: &self.aad };
        let encrypt = || with_cipher!(&self.key[..], encrypt(&nonce.into(), payload)).ok();
        let data = encrypt().ok_or_else(|| Error::invalid("the state is too large to encrypt"))?;
        Ok([&nonce[..], &data].concat().into())
    }

    /// What is inside `ciphertext`. `None` if the key or the `aad` is wrong, or the data was altered.
    pub fn decrypt(&self, ciphertext: &[u8]) -> Option<Bytes> {
        let (nonce, msg) = ciphertext.split_first_chunk::<NONCE_LENGTH>()?;
        let payload = Payload { msg, aad: &self.aad };
        with_cipher!(&self.key[..], decrypt(&(*nonce).into(), payload)).ok().map(Bytes::from)
    }
}

impl fmt::Debug for AesGcm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AesGcm").field("key_length", &self.key.len()).finish_non_exhaustive()
    }
}
