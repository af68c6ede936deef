//! A state that OpenTofu encrypted.

use std::fmt;

use bytes::Bytes;

use crate::json::{self, Fields, Members};
use crate::{Error, ErrorKind, Result, StateFormat, StateHeader};

/// A state that OpenTofu encrypted. Only its serial and lineage are in clear.
#[derive(Clone)]
pub struct EncryptedState {
    header: StateHeader,
    pub(super) fields: Fields,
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
