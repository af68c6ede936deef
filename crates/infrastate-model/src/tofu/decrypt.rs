//! Opening and resealing a state that OpenTofu sealed with its `pbkdf2` key provider and `aes_gcm` method.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use ring::rand::{SecureRandom, SystemRandom};
use ring::{aead, pbkdf2};
use serde::Deserialize;
use zeroize::Zeroizing;

use super::EncryptedState;
use crate::{Error, ErrorKind, Result, StateFormat, StateHeader, json, with_serial};

/// For all key providers of a state together. Tofu's default is 600,000.
const MOST_ITERATIONS: u64 = 20_000_000;

/// What the `pbkdf2` key provider records.
#[derive(Deserialize)]
struct Derivation {
    salt: String,
    iterations: u64,
    hash_function: String,
    key_length: usize,
}

impl EncryptedState {
    /// The bytes of the state inside. This derives a key, which by design takes a good part of a
    /// second, so async code should call it on a blocking thread.
    ///
    /// Fails with [`ErrorKind::WrongPassphrase`] if the passphrase does not open it, and with
    /// [`ErrorKind::Unsupported`] for another key provider, a 24-byte key, or more than 20 million
    /// iterations. It also fails if the clear serial or lineage is not the sealed one.
    pub fn decrypt(&self, passphrase: &str) -> Result<Bytes> {
        self.open(passphrase).map(|(clear, _)| clear)
    }

    /// The bytes of this state with another serial, which is changed both in clear and inside.
    ///
    /// The state is encrypted again with the key that opened it and a new nonce, so the same
    /// `encryption` block reads it. Blocks and fails as [`decrypt`](Self::decrypt) does.
    pub fn with_serial(&self, serial: u64, passphrase: &str) -> Result<Bytes> {
        let (clear, key) = self.open(passphrase)?;
        let mut sealed = Vec::from(with_serial(clear, serial)?);
        let mut nonce = [0; aead::NONCE_LEN];
        SystemRandom::new()
            .fill(&mut nonce)
            .and_then(|()| {
                let nonce = aead::Nonce::assume_unique_for_key(nonce);
                key.seal_in_place_append_tag(nonce, aead::Aad::empty(), &mut sealed)
            })
            .map_err(|_| unsupported("the system cannot encrypt the state"))?;
        let mut fields = self.fields.clone();
        fields.set("serial", serial.to_string());
        let data = STANDARD.encode([&nonce[..], &sealed].concat());
        fields.set("encrypted_data", format!("\"{data}\""));
        Ok(json::object(fields.iter()).into())
    }

    /// The state inside, and the key that opened it.
    fn open(&self, passphrase: &str) -> Result<(Bytes, aead::LessSafeKey)> {
        if self.fields.read::<String>("encryption_version").as_deref() != Some("v0") {
            return Err(unsupported("only encryption version v0 is supported"));
        }
        let sealed = self
            .fields
            .read::<String>("encrypted_data")
            .and_then(|data| STANDARD.decode(data).ok());
        let Some((nonce, sealed)) = sealed.as_deref().and_then(<[u8]>::split_first_chunk) else {
            return Err(
                Error::invalid("expected a nonce and data in base64").in_field("encrypted_data")
            );
        };
        let keys = self.derivations()?.into_iter().map(|derivation| derivation.key(passphrase));
        let mut refusal = None;
        for key in keys {
            let key = match key {
                Ok(key) => key,
                Err(error) => {
                    refusal = Some(error);
                    continue;
                }
            };
            let (mut buffer, nonce) = (sealed.to_vec(), aead::Nonce::assume_unique_for_key(*nonce));
            if let Ok(clear) = key.open_in_place(nonce, aead::Aad::empty(), &mut buffer) {
                let length = clear.len();
                return Ok((self.checked(Bytes::from(buffer).slice(..length))?, key));
            }
        }
        let wrong = "the passphrase is wrong, or the encrypted data was altered";
        Err(refusal.unwrap_or_else(|| Error::new(ErrorKind::WrongPassphrase, wrong)))
    }

    /// A provider can be recorded under any alias, so each is known by its content.
    fn derivations(&self) -> Result<Vec<Derivation>> {
        let meta: BTreeMap<String, Option<String>> = self.fields.read("meta").unwrap_or_default();
        let read = |encoded: &String| serde_json::from_slice(&STANDARD.decode(encoded).ok()?).ok();
        let derivations: Vec<Derivation> = meta.values().flatten().filter_map(read).collect();
        if derivations.is_empty() {
            let names = self.key_providers();
            return Err(unsupported(format!(
                "no key provider of this state takes a passphrase: it has {names:?}"
            )));
        }
        let iterations =
            derivations.iter().map(|each| each.iterations).fold(0, u64::saturating_add);
        if iterations > MOST_ITERATIONS {
            let message = format!(
                "the key takes {iterations} iterations, and the limit is {MOST_ITERATIONS}"
            );
            return Err(unsupported(message));
        }
        Ok(derivations)
    }

    /// The clear serial and lineage are not authenticated, but storages act on them.
    fn checked(&self, clear: Bytes) -> Result<Bytes> {
        let inner = StateHeader::from_bytes(&clear)
            .map_err(|error| error.about("in the decrypted state"))?;
        if (inner.format(), inner.serial(), inner.lineage())
            != (StateFormat::Tofu, self.serial(), self.lineage())
        {
            return Err(Error::invalid("the serial or lineage in clear is not the encrypted one"));
        }
        Ok(clear)
    }
}

impl Derivation {
    fn key(&self, passphrase: &str) -> Result<aead::LessSafeKey> {
        let hash = match self.hash_function.as_str() {
            "sha256" => pbkdf2::PBKDF2_HMAC_SHA256,
            "sha512" => pbkdf2::PBKDF2_HMAC_SHA512,
            other => {
                return Err(unsupported(format!("the hash function {other:?} is not supported")));
            }
        };
        let cipher = match self.key_length {
            16 => &aead::AES_128_GCM,
            32 => &aead::AES_256_GCM,
            other => {
                return Err(unsupported(format!(
                    "a key of {other} bytes is not supported, only 16 and 32 are"
                )));
            }
        };
        let damaged =
            || Error::invalid("the key provider's salt or iterations are damaged").in_field("meta");
        let salt = STANDARD.decode(&self.salt).map_err(|_| damaged())?;
        let iterations =
            u32::try_from(self.iterations).ok().and_then(NonZeroU32::new).ok_or_else(damaged)?;
        let mut key = Zeroizing::new(vec![0; self.key_length]);
        pbkdf2::derive(hash, iterations, &salt, passphrase.as_bytes(), &mut key);
        aead::UnboundKey::new(cipher, &key).map(aead::LessSafeKey::new).map_err(|_| damaged())
    }
}

fn unsupported(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Unsupported, message)
}
