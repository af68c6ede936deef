//! OpenTofu's `pbkdf2` key provider.

use std::num::NonZeroU32;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::pbkdf2;
use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, Result};

/// Only a link of a chain has a key longer than 32 bytes.
const LONGEST_KEY: u64 = 1024;

/// How OpenTofu's `pbkdf2` key provider turns a passphrase into a key.
#[derive(Clone, Debug)]
pub struct Pbkdf2 {
    record: Record,
    salt: Vec<u8>,
    iterations: NonZeroU32,
}

/// What the provider keeps in a state.
#[derive(Clone, Debug, Deserialize, Serialize)]
struct Record {
    salt: String,
    iterations: u64,
    hash_function: String,
    key_length: u64,
}

impl Pbkdf2 {
    /// The most [work](Self::work) that opening one state may take. OpenTofu's default is 600,000.
    pub const MOST_WORK: u64 = 20_000_000;

    /// Fails with [`ErrorKind::Unsupported`] unless `hash_function` is `sha256` or `sha512`, the key
    /// has at most 1,024 bytes, and the work is within [`MOST_WORK`](Self::MOST_WORK).
    pub fn new(salt: &[u8], iterations: u64, hash_function: &str, key_length: u64) -> Result<Self> {
        let (salt, hash_function) = (STANDARD.encode(salt), hash_function.to_owned());
        Self::checked(Record { salt, iterations, hash_function, key_length })
    }

    /// Reads an entry of a state's [metadata](super::KeyMetadata).
    ///
    /// Fails as [`new`](Self::new) does, and with [`ErrorKind::Foreign`] if it is another provider's.
    pub fn from_json(metadata: &[u8]) -> Result<Self> {
        let foreign =
            |_| Error::new(ErrorKind::Foreign, "the metadata is not that of a pbkdf2 key");
        Self::checked(serde_json::from_slice(metadata).map_err(foreign)?)
    }

    fn checked(record: Record) -> Result<Self> {
        let unsupported = |message: String| Err(Error::new(ErrorKind::Unsupported, message));
        let Record { hash_function, key_length, .. } = &record;
        if !["sha256", "sha512"].contains(&hash_function.as_str()) {
            return unsupported(format!("the hash function {hash_function:?} is not supported"));
        }
        if !(1..=LONGEST_KEY).contains(key_length) {
            return unsupported(format!("a key of {key_length} bytes is not supported"));
        }
        Self::check_work(record.work())?;
        let damaged = || Error::invalid("the key provider's salt or iterations are damaged");
        let salt = STANDARD.decode(&record.salt).map_err(|_| damaged())?;
        let iterations = u32::try_from(record.iterations).ok().and_then(NonZeroU32::new);
        Ok(Self { salt, iterations: iterations.ok_or_else(damaged)?, record })
    }

    /// Fails with [`ErrorKind::Unsupported`] if `work` is above [`MOST_WORK`](Self::MOST_WORK).
    pub fn check_work(work: u64) -> Result<()> {
        if work <= Self::MOST_WORK {
            return Ok(());
        }
        let message =
            format!("the key takes {work} iterations, and the limit is {}", Self::MOST_WORK);
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// The entry for a state's [metadata](super::KeyMetadata).
    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(&self.record).unwrap_or_default()
    }

    /// The iterations that deriving the key takes. A key longer than the hash takes them repeatedly.
    pub fn work(&self) -> u64 {
        self.record.work()
    }

    /// The key for `passphrase`. By design this takes a good part of a second.
    pub fn derive(&self, passphrase: &[u8]) -> Vec<u8> {
        let mut key = vec![0; self.record.key_length as usize];
        pbkdf2::derive(self.record.hash().0, self.iterations, &self.salt, passphrase, &mut key);
        key
    }
}

impl Record {
    /// The algorithm, and the length of its output.
    fn hash(&self) -> (pbkdf2::Algorithm, u64) {
        match self.hash_function.as_str() {
            "sha256" => (pbkdf2::PBKDF2_HMAC_SHA256, 32),
            _ => (pbkdf2::PBKDF2_HMAC_SHA512, 64),
        }
    }

    fn work(&self) -> u64 {
        self.iterations.saturating_mul(self.key_length.div_ceil(self.hash().1))
    }
}
