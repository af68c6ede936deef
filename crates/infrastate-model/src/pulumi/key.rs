//! Pulumi's `passphrase` secrets provider.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::rand::{SecureRandom, SystemRandom};
use zeroize::Zeroizing;

use crate::tofu::{AesGcm, Pbkdf2};
use crate::{Error, ErrorKind, Result};

const ROUNDS: u64 = 1_000_000;
const NONCE_LENGTH: usize = 12;

/// A salt ends in the ciphertext of this, by which a wrong passphrase shows.
const PROOF: &str = "pulumi";

/// The key of one stack's secrets. Its `Debug` shows nothing of it.
#[derive(Clone)]
pub struct PassphraseKey {
    salt: String,
    cipher: AesGcm,
}

impl PassphraseKey {
    /// The key for a [checkpoint's `salt`](super::Checkpoint::salt), or for the `encryptionsalt` of
    /// a stack's configuration. By design this takes a good part of a second.
    ///
    /// Fails with [`ErrorKind::WrongPassphrase`], or with [`ErrorKind::Invalid`] for a damaged salt.
    pub fn derive(passphrase: &str, salt: &str) -> Result<Self> {
        let parts = salt.strip_prefix("v1:").and_then(|rest| rest.split_once(':'));
        let (random, proof) = parts
            .and_then(|(random, proof)| STANDARD.decode(random).ok().zip(unpack(proof)))
            .ok_or_else(|| Error::invalid("the salt of Pulumi's passphrase is damaged"))?;
        let cipher = cipher(passphrase, &random)?;
        if cipher.decrypt(&proof).is_none_or(|clear| clear != PROOF) {
            let message = "the passphrase is wrong: it does not open Pulumi's secrets";
            return Err(Error::new(ErrorKind::WrongPassphrase, message));
        }
        Ok(Self { salt: salt.to_owned(), cipher })
    }

    /// A key with a new salt. It takes as long as [`derive`](Self::derive).
    ///
    /// Fails if the system has no random numbers.
    pub fn generate(passphrase: &str) -> Result<Self> {
        let mut random = [0; 8];
        (SystemRandom::new().fill(&mut random))
            .map_err(|_| Error::new(ErrorKind::Unsupported, "the system has no random numbers"))?;
        let key = Self { salt: String::new(), cipher: cipher(passphrase, &random)? };
        Ok(Self { salt: format!("v1:{}:{}", STANDARD.encode(random), key.encrypt(PROOF)?), ..key })
    }

    /// What Pulumi needs, beside the passphrase, to derive the same key.
    pub fn salt(&self) -> &str {
        &self.salt
    }

    /// The ciphertext of `clear`, under a new nonce. A configuration's `secure` takes it.
    ///
    /// Fails if the system has no random numbers.
    pub fn encrypt(&self, clear: &str) -> Result<String> {
        let packed = self.cipher.encrypt(clear.as_bytes())?;
        let (nonce, data) = packed.split_at(NONCE_LENGTH);
        Ok(format!("v1:{}:{}", STANDARD.encode(nonce), STANDARD.encode(data)))
    }

    /// The text in `ciphertext`. That is JSON in a checkpoint, and the bare value in a configuration.
    ///
    /// Fails with [`ErrorKind::Invalid`] if it is damaged or has another key.
    pub fn decrypt(&self, ciphertext: &str) -> Result<String> {
        let clear = unpack(ciphertext).and_then(|packed| self.cipher.decrypt(&packed));
        (clear.and_then(|clear| String::from_utf8(clear.into()).ok()))
            .ok_or_else(|| Error::invalid("a secret is damaged, or was sealed with another key"))
    }
}

fn cipher(passphrase: &str, salt: &[u8]) -> Result<AesGcm> {
    let key = Pbkdf2::new(salt, ROUNDS, "sha256", 32)?.derive(passphrase.as_bytes());
    AesGcm::new(&Zeroizing::new(key))
}

/// The nonce and the data of `v1:NONCE:DATA`, one after the other.
fn unpack(ciphertext: &str) -> Option<Vec<u8>> {
    let (nonce, data) = ciphertext.strip_prefix("v1:")?.split_once(':')?;
    let mut packed = STANDARD.decode(nonce).ok().filter(|nonce| nonce.len() == NONCE_LENGTH)?;
    STANDARD.decode_vec(data, &mut packed).ok()?;
    Some(packed)
}

impl fmt::Debug for PassphraseKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PassphraseKey").finish_non_exhaustive()
    }
}

/// A passphrase, and the keys that it has given. Its clones share them, and its `Debug` shows none.
#[derive(Clone)]
pub struct Passphrase {
    text: Arc<Zeroizing<String>>,
    keys: Arc<Mutex<HashMap<String, Arc<Derived>>>>,
}

type Derived = OnceLock<Result<PassphraseKey>>;

impl Passphrase {
    /// The passphrase `text`, which may be empty. Nothing is derived yet.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: Arc::new(text.into().into()), keys: Arc::default() }
    }

    /// [Derives](PassphraseKey::derive) the key for `salt`, unless that has been done or has failed
    /// before. Calls for the same salt wait for the first.
    pub fn key(&self, salt: &str) -> Result<PassphraseKey> {
        let mut keys = self.keys.lock().unwrap_or_else(PoisonError::into_inner);
        let derived = keys.entry(salt.to_owned()).or_default().clone();
        drop(keys);
        derived.get_or_init(|| PassphraseKey::derive(&self.text, salt)).clone()
    }
}

impl fmt::Debug for Passphrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Passphrase").finish_non_exhaustive()
    }
}
