//! The frame around every record: a header, and then a checksum or a seal.
//!
//! Both cover the header and the record's key, so a record that was moved does not open.

use bytes::Bytes;
use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};

use crate::keyring::{KeyId, SealingKey};
use crate::{Error, ErrorKind, Keyring, Result};

pub(super) const FORMAT_VERSION: u8 = 2;

const MAGIC: &[u8; 4] = b"IFST";
const PLAIN: u8 = 0;
const SEALED: u8 = 1;
/// Magic, format version, protection and key ID.
const HEADER_SIZE: usize = 14;
const CHECKSUM_SIZE: usize = 16;
const NONCE_SIZE: usize = 24;

const DAMAGED: &str = "the storage is damaged: ";

/// What a record says of itself. Only opening the record proves it.
#[derive(Clone, Copy)]
pub(super) struct Header {
    pub(super) version: u8,
    pub(super) sealed_with: Option<KeyId>,
}

impl Header {
    pub(super) fn read(record_key: &str, record: &[u8]) -> Result<Self> {
        match record.strip_prefix(MAGIC).and_then(<[u8]>::first_chunk::<10>) {
            Some(&[version @ 1..=FORMAT_VERSION, PLAIN, ..]) => {
                Ok(Self { version, sealed_with: None })
            }
            Some(&[version @ 1..=FORMAT_VERSION, SEALED, ref id @ ..]) => {
                Ok(Self { version, sealed_with: Some(*id) })
            }
            Some(&[version, ..]) if version > FORMAT_VERSION => Err(newer(
                record_key,
                &format!("format version {version}, and this release reads up to {FORMAT_VERSION}"),
            )),
            _ if record.is_empty() => Err(damaged(record_key, "is empty")),
            _ => Err(damaged(record_key, "has no valid header")),
        }
    }
}

pub(super) fn wrap(record_key: &str, payload: &[u8], keyring: Option<&Keyring>) -> Result<Bytes> {
    wrap_as(FORMAT_VERSION, record_key, payload, keyring)
}

pub(super) fn wrap_as(
    version: u8,
    record_key: &str,
    payload: &[u8],
    keyring: Option<&Keyring>,
) -> Result<Bytes> {
    let key = keyring.map(Keyring::newest);
    let header = header(version, key);
    let Some(key) = key else {
        return Ok([&header, payload, &checksum(record_key, &header, payload)].concat().into());
    };
    let nonce: [u8; NONCE_SIZE] = random()?;
    let aad = [&header, record_key.as_bytes()].concat();
    let sealed =
        cipher(key).encrypt(&XNonce::from(nonce), Payload { msg: payload, aad: &aad }).map_err(
            |_| Error::new(ErrorKind::Other, format!("cannot seal the record {record_key}")),
        )?;
    Ok([&header, &nonce[..], &sealed].concat().into())
}

/// The payload of `record`.
pub(super) fn open(record_key: &str, record: &Bytes, keyring: Option<&Keyring>) -> Result<Bytes> {
    let stated = Header::read(record_key, record).and_then(|header| {
        let find = |id| {
            keyring.and_then(|it| it.find(id)).ok_or_else(|| missing_key(record_key, id, keyring))
        };
        header.sealed_with.map(find).transpose()
    });
    let key = match stated {
        Err(error)
            if error.kind() != ErrorKind::Damaged
                && opens_otherwise(record_key, record, keyring) =>
        {
            return Err(damaged(record_key, "has a damaged header"));
        }
        key => key?,
    };
    let Some(payload) = open_under(&record[..HEADER_SIZE], record_key, record, key) else {
        let proof = if key.is_some() { "seal" } else { "checksum" };
        return Err(damaged(record_key, &format!("does not match its {proof}")));
    };
    if key.is_none() && keyring.is_some_and(|keyring| !keyring.accepts_unsealed()) {
        let message = format!(
            "the record {record_key} is not sealed, but a keyring was given; reseal the storage, \
             or set accept_unsealed"
        );
        return Err(Error::new(ErrorKind::MissingKey, message));
    }
    Ok(payload)
}

pub(super) fn damaged(record_key: &str, fault: &str) -> Error {
    Error::new(ErrorKind::Damaged, format!("{DAMAGED}the record {record_key} {fault}"))
}

/// What a [`damaged`] error says of its record.
pub(super) fn description(damage: &Error) -> String {
    let text = damage.to_string();
    text.strip_prefix(DAMAGED).unwrap_or(&text).to_owned()
}

pub(super) fn newer(record_key: &str, novelty: &str) -> Error {
    let message = format!("the record {record_key} has {novelty}; upgrade infrastate");
    Error::new(ErrorKind::NewerFormat, message)
}

pub(super) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|cause| {
        Error::new(ErrorKind::Other, format!("the system gives no random bytes: {cause}"))
    })?;
    Ok(bytes)
}

/// `N` random bytes in hex.
pub(super) fn nonce<const N: usize>() -> Result<String> {
    #[cfg(test)]
    if let Some(bytes) = super::tests::repeatable_bytes::<N>() {
        return Ok(hex::encode(bytes));
    }
    random::<N>().map(hex::encode)
}

fn header(version: u8, key: Option<&SealingKey>) -> Vec<u8> {
    let (protection, id) = key.map_or((PLAIN, KeyId::default()), |key| (SEALED, key.id));
    [&MAGIC[..], &[version, protection], &id].concat()
}

/// A changed bit in a header looks like a later format or another key, unless the rest of the
/// record opens under a header that this process could have written.
fn opens_otherwise(record_key: &str, record: &Bytes, keyring: Option<&Keyring>) -> bool {
    let mut keys = keyring.into_iter().flat_map(Keyring::keys).map(Some).chain([None]);
    keys.any(|key| {
        (1..=FORMAT_VERSION)
            .any(|version| open_under(&header(version, key), record_key, record, key).is_some())
    })
}

/// The payload, if `record` is whole with `header` in place of its own.
fn open_under(
    header: &[u8],
    record_key: &str,
    record: &Bytes,
    key: Option<&SealingKey>,
) -> Option<Bytes> {
    let rest = record.get(HEADER_SIZE..)?;
    let Some(key) = key else {
        let (payload, sum) = rest.split_last_chunk::<CHECKSUM_SIZE>()?;
        return (*sum == checksum(record_key, header, payload)).then(|| record.slice_ref(payload));
    };
    let (nonce, msg) = rest.split_first_chunk::<NONCE_SIZE>()?;
    let aad = [header, record_key.as_bytes()].concat();
    cipher(key).decrypt(&XNonce::from(*nonce), Payload { msg, aad: &aad }).ok().map(Bytes::from)
}

fn checksum(record_key: &str, header: &[u8], payload: &[u8]) -> [u8; CHECKSUM_SIZE] {
    let mut sum = [0; CHECKSUM_SIZE];
    let mut hasher = blake3::Hasher::new();
    hasher.update(header).update(payload).update(record_key.as_bytes());
    hasher.finalize_xof().fill(&mut sum);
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
