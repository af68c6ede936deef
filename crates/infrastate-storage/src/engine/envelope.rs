//! The frame around every record: a header, and then a checksum or a seal.
//!
//! Both cover the header and the record's key, so a record that was moved does not open.

use bytes::Bytes;
use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};

use crate::keyring::{KeyId, SealingKey};
use crate::{Error, ErrorKind, Keyring, Result};

const MAGIC: &[u8; 4] = b"IFST";
const FORMAT_VERSION: u8 = 1;
const PLAIN: u8 = 0;
const SEALED: u8 = 1;
/// Magic, format version, protection and key ID.
const HEADER_SIZE: usize = 14;
const CHECKSUM_SIZE: usize = 16;
const NONCE_SIZE: usize = 24;

pub(super) fn wrap(record_key: &str, payload: &[u8], keyring: Option<&Keyring>) -> Result<Bytes> {
    let mut record = Vec::with_capacity(HEADER_SIZE + NONCE_SIZE + payload.len() + CHECKSUM_SIZE);
    record.extend(MAGIC);
    record.push(FORMAT_VERSION);
    let Some(key) = keyring.map(Keyring::newest) else {
        record.push(PLAIN);
        record.extend(KeyId::default());
        record.extend(payload);
        record.extend(checksum(record_key, &record));
        return Ok(record.into());
    };
    record.push(SEALED);
    record.extend(key.id);
    let nonce: [u8; NONCE_SIZE] = random()?;
    let aad = [&record, record_key.as_bytes()].concat();
    let sealed =
        cipher(key).encrypt(&XNonce::from(nonce), Payload { msg: payload, aad: &aad }).map_err(
            |_| Error::new(ErrorKind::Other, format!("cannot seal the record {record_key}")),
        )?;
    record.extend(nonce);
    record.extend(sealed);
    Ok(record.into())
}

/// The payload of `record`.
pub(super) fn open(record_key: &str, record: &Bytes, keyring: Option<&Keyring>) -> Result<Bytes> {
    let Some(id) = sealed_with(record_key, record)? else {
        let payload = open_plain(record_key, record)?;
        if keyring.is_some_and(|keyring| !keyring.accepts_unsealed()) {
            let message = format!(
                "the record {record_key} is not sealed, but a keyring was given; reseal the \
                 storage, or set accept_unsealed"
            );
            return Err(Error::new(ErrorKind::MissingKey, message));
        }
        return Ok(payload);
    };
    let key = keyring.and_then(|keyring| keyring.find(id));
    let key = key.ok_or_else(|| missing_key(record_key, id, keyring))?;
    let (header, rest) = record.split_at(HEADER_SIZE);
    let aad = [header, record_key.as_bytes()].concat();
    rest.split_first_chunk::<NONCE_SIZE>()
        .and_then(|(nonce, msg)| {
            cipher(key).decrypt(&XNonce::from(*nonce), Payload { msg, aad: &aad }).ok()
        })
        .map(Bytes::from)
        .ok_or_else(|| damaged(record_key, "does not match its seal"))
}

/// The ID of the key that sealed `record`, or `None` if it is plain.
pub(super) fn sealed_with(record_key: &str, record: &[u8]) -> Result<Option<KeyId>> {
    let header = record.strip_prefix(MAGIC).and_then(<[u8]>::first_chunk::<10>);
    match header {
        Some([FORMAT_VERSION, PLAIN, ..]) => Ok(None),
        Some([FORMAT_VERSION, SEALED, id @ ..]) => Ok(Some(*id)),
        Some([version, ..]) if *version > FORMAT_VERSION => {
            let message = format!(
                "the record {record_key} has format version {version}, and this release reads up \
                 to {FORMAT_VERSION}; upgrade infrastate"
            );
            Err(Error::new(ErrorKind::NewerFormat, message))
        }
        _ if record.is_empty() => Err(damaged(record_key, "is empty")),
        _ => Err(damaged(record_key, "has no valid header")),
    }
}

pub(super) fn damaged(record_key: &str, fault: &str) -> Error {
    Error::new(
        ErrorKind::Damaged,
        format!("the storage is damaged: the record {record_key} {fault}"),
    )
}

pub(super) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|cause| {
        Error::new(ErrorKind::Other, format!("the system gives no random bytes: {cause}"))
    })?;
    Ok(bytes)
}

fn open_plain(record_key: &str, record: &Bytes) -> Result<Bytes> {
    match record.split_last_chunk::<CHECKSUM_SIZE>() {
        Some((covered, sum))
            if covered.len() >= HEADER_SIZE && *sum == checksum(record_key, covered) =>
        {
            Ok(record.slice(HEADER_SIZE..covered.len()))
        }
        _ => Err(damaged(record_key, "does not match its checksum")),
    }
}

fn checksum(record_key: &str, covered: &[u8]) -> [u8; CHECKSUM_SIZE] {
    let mut sum = [0; CHECKSUM_SIZE];
    let mut hasher = blake3::Hasher::new();
    hasher.update(covered).update(record_key.as_bytes()).finalize_xof().fill(&mut sum);
    sum
}

fn cipher(key: &SealingKey) -> XChaCha20Poly1305 {
    XChaCha20Poly1305::new((&*key.secret).into())
}

fn missing_key(record_key: &str, id: KeyId, keyring: Option<&Keyring>) -> Error {
    let given = match keyring {
        Some(keyring) => format!("the keyring has only {}", keyring.ids().join(", ")),
        None => "no keyring was given".to_owned(),
    };
    let id = hex::encode(id);
    let message = format!("the record {record_key} is sealed with the key {id}, and {given}");
    Error::new(ErrorKind::MissingKey, message)
}
