//! A state that OpenTofu encrypted.

use std::collections::BTreeMap;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;

use crate::json::{self, Fields, Members};
use crate::{Error, ErrorKind, Result, StateFormat, StateHeader};

const VERSION: &str = "v0";

/// What each key provider recorded in a state to find its key again, by the provider's name or alias.
///
/// Whoever can write the state chooses this, so it must never select a host or a command.
pub type KeyMetadata = BTreeMap<String, Vec<u8>>;

/// A state that OpenTofu encrypted. Only its serial and lineage are in clear.
#[derive(Clone)]
pub struct EncryptedState {
    header: StateHeader,
    fields: Fields,
}

impl EncryptedState {
    pub(crate) fn read(source: &Bytes, text: &str, top: &Members<'_>) -> Result<Self> {
        Ok(Self { header: header(text, top)?, fields: Fields::share(source, top, &[]) })
    }

    /// The number that rises with each change.
    pub fn serial(&self) -> u64 {
        self.header.serial()
    }

    /// The name that all revisions of this state share.
    pub fn lineage(&self) -> Option<&str> {
        self.header.lineage()
    }

    /// The key providers that can open the state, such as `key_provider.pbkdf2.main`.
    pub fn key_providers(&self) -> Vec<String> {
        let meta = self.fields.get("meta").and_then(|meta| json::parse::<Members<'_>>(meta).ok());
        meta.iter().flat_map(|meta| &meta.0).map(|(name, _)| name.to_string()).collect()
    }

    /// What the key providers recorded. Fails if that is damaged.
    pub fn key_metadata(&self) -> Result<KeyMetadata> {
        let damaged = || Error::invalid("expected an object of base64 strings").in_field("meta");
        let meta: BTreeMap<String, Option<String>> = match self.fields.get("meta") {
            Some(_) => self.fields.read("meta").ok_or_else(damaged)?,
            None => BTreeMap::new(),
        };
        let decode = |(name, encoded): (String, Option<String>)| {
            Ok((name, STANDARD.decode(encoded.unwrap_or_default()).map_err(|_| damaged())?))
        };
        meta.into_iter().map(decode).collect()
    }

    /// What the encryption method made of the state.
    ///
    /// Fails if that is damaged, and with [`ErrorKind::Unsupported`] for a later encryption version.
    pub fn ciphertext(&self) -> Result<Bytes> {
        if self.fields.read::<String>("encryption_version").as_deref() != Some(VERSION) {
            let message = format!("only encryption version {VERSION} is supported");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let data = self.fields.read::<String>("encrypted_data");
        let data = data.and_then(|data| STANDARD.decode(data).ok());
        data.map(Bytes::from)
            .ok_or_else(|| Error::invalid("expected base64").in_field("encrypted_data"))
    }

    /// Checks that `clear`, which was decrypted from this state, is a state with the same serial
    /// and lineage. The outer ones are not authenticated, and storages act on them.
    pub fn check_content(&self, clear: &[u8]) -> Result<()> {
        let inner = StateHeader::from_bytes(clear)
            .map_err(|error| error.about("in the decrypted state"))?;
        if (inner.format(), inner.serial(), inner.lineage())
            != (StateFormat::Tofu, self.serial(), self.lineage())
        {
            return Err(Error::invalid("the serial or lineage in clear is not the encrypted one"));
        }
        Ok(())
    }

    /// The file that OpenTofu stores for a state with `header`, once it has become `ciphertext`.
    pub fn envelope(header: &StateHeader, metadata: &KeyMetadata, ciphertext: &[u8]) -> Bytes {
        let quoted = |bytes: &[u8]| format!("\"{}\"", STANDARD.encode(bytes));
        let meta: Fields = metadata.iter().map(|(name, data)| (&**name, quoted(data))).collect();
        let fields = Fields::from_iter([
            ("serial", header.serial().to_string()),
            ("lineage", json::string(header.lineage().unwrap_or_default())),
            ("meta", json::object(meta.iter())),
            ("encrypted_data", quoted(ciphertext)),
            ("encryption_version", json::string(VERSION)),
        ]);
        json::object(fields.iter()).into()
    }
}

impl fmt::Debug for EncryptedState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EncryptedState")
            .field("serial", &self.serial())
            .field("lineage", &self.lineage())
            .finish_non_exhaustive()
    }
}

pub(crate) fn refusal() -> Error {
    let message =
        "the state is encrypted by OpenTofu, so its content cannot be read without the key";
    Error::new(ErrorKind::Encrypted, message)
}

pub(crate) fn header(text: &str, top: &Members<'_>) -> Result<StateHeader> {
    match top.get("encrypted_data") {
        Some(data) if data.starts_with('"') && data.len() > 2 => {}
        data => {
            let error = Error::invalid("the encrypted state has no encrypted data");
            return Err(json::locate(error, text, data.unwrap_or(text)));
        }
    }
    // Tofu seals plans in the same envelope, but with no serial and no lineage.
    if !top.has("serial") && !top.has("lineage") {
        return Err(crate::skim::foreign("an encrypted plan"));
    }
    Ok(StateHeader { format: StateFormat::Encrypted, ..StateHeader::of_tofu(text, top)? })
}
