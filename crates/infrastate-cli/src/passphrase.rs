//! Opening states that OpenTofu encrypted.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use clap::Args;
use infrastate::cty::text::decode_text;
use infrastate::model::{self, StateDocument, StateFormat, StateHeader};
use infrastate::storage::Bytes;
use infrastate::storage::backend::Secret;
use infrastate::storage::encryption::Encryption;

use crate::failure::{At, Failure, Result};
use crate::files;
use crate::source::Loaded;

pub(crate) const HOW_TO_GIVE: &str = "the state is encrypted by OpenTofu; give its passphrase in \
                                      $INFRASTATE_PASSPHRASE or with --passphrase-file";

const ADVICE: &str = "give its passphrase in $INFRASTATE_PASSPHRASE or with --passphrase-file, or \
                      name its directory with --dir";

/// There is no option for the passphrase itself, since other users can read a command line.
#[derive(Args)]
pub(crate) struct Passphrase {
    /// A file with the passphrase of an encrypted state. $INFRASTATE_PASSPHRASE can hold it instead
    #[arg(long, value_name = "FILE", env = "INFRASTATE_PASSPHRASE_FILE")]
    passphrase_file: Option<PathBuf>,
    /// The file may be a pipe, which can be read only once.
    #[arg(skip)]
    known: OnceLock<Option<Secret>>,
}

impl Passphrase {
    pub(crate) fn read(&self) -> Result<Option<Secret>> {
        if let Some(known) = self.known.get() {
            return Ok(known.clone());
        }
        let found = self.find()?;
        Ok(self.known.get_or_init(|| found).clone())
    }

    /// What opens and encrypts a state, which is that of `directory` if the verb names one.
    #[allow(dead_code)]
    pub(crate) fn encryption(&self, _directory: Option<&Path>) -> Result<Encryption> {
        let given = self.read()?.map(|passphrase| Encryption::passphrase(passphrase.expose()));
        Ok(given.unwrap_or_default().with_advice(ADVICE))
    }

    fn find(&self) -> Result<Option<Secret>> {
        let Some(path) = &self.passphrase_file else {
            return match env::var("INFRASTATE_PASSPHRASE") {
                Ok(text) => Ok((!text.is_empty()).then(|| Secret::new(text))),
                Err(env::VarError::NotPresent) => Ok(None),
                Err(_) => Err(Failure::new("$INFRASTATE_PASSPHRASE is not UTF-8")),
            };
        };
        let bytes = files::open(path).and_then(|(file, _)| files::read_secrets(file));
        let bytes = bytes.at(files::name(path))?;
        let text = decode_text(&bytes).at(files::name(path))?;
        // Only the line's end is dropped: a space can be part of a passphrase.
        match text.trim_end_matches(['\r', '\n']) {
            "" => Err(Failure::new(format!("{}: the passphrase is empty", files::name(path)))),
            text => Ok(Some(Secret::new(text))),
        }
    }

    /// What `read` makes of `state` in clear. A plain state is read only once.
    pub(crate) fn open<T>(&self, state: Loaded, read: impl Fn(&Loaded) -> Result<T>) -> Result<T> {
        read(&state).or_else(|failure| match is_encrypted(&state) {
            true => read(&self.clear(state)?),
            false => Err(failure),
        })
    }

    /// `state`, decrypted if it is encrypted.
    pub(crate) fn clear(&self, state: Loaded) -> Result<Loaded> {
        if !is_encrypted(&state) {
            return Ok(state);
        }
        let missing = || Failure::new(format!("{}: {HOW_TO_GIVE}", state.place));
        let bytes = decrypt(state.bytes.clone(), &self.read()?.ok_or_else(missing)?);
        Ok(Loaded { bytes: bytes.at(&state.place)?, ..state })
    }
}

fn is_encrypted(state: &Loaded) -> bool {
    StateHeader::from_bytes(&state.bytes).is_ok_and(|it| it.format() == StateFormat::Encrypted)
}

/// The state inside `bytes`, or `bytes` if they are not encrypted.
pub(crate) fn decrypt(bytes: Bytes, passphrase: &Secret) -> model::Result<Bytes> {
    match StateDocument::from_bytes(bytes.clone())? {
        StateDocument::Encrypted(state) => state.decrypt(passphrase.expose()),
        _ => Ok(bytes),
    }
}
