//! The passphrases that open Pulumi's secrets.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use infrastate_model::pulumi::{Checkpoint, Passphrase, PassphraseKey};
use infrastate_model::{StateFormat, StateHeader};

use super::{Encryption, Unsealed, invalid};
use crate::backend::Secret;
use crate::task::blocking;
use crate::{Error, ErrorKind, Result};

const CANNOT_OPEN: &str = "cannot open its secrets";

/// It keeps a mistaken path from filling memory.
const LARGEST_FILE: u64 = 1 << 20;

/// Where a passphrase comes from.
#[derive(Clone, Debug)]
pub(super) enum Source {
    Given(Passphrase),
    /// It is looked up when a secret first needs it.
    Environment(Arc<OnceLock<Result<Option<Passphrase>>>>),
}

/// The passphrase that Pulumi would take from the environment that `lookup` reads.
///
/// That is `PULUMI_CONFIG_PASSPHRASE`, even if it is empty, or else the text in the file that
/// `PULUMI_CONFIG_PASSPHRASE_FILE` names, without the white space around it. It blocks the thread,
/// and fails if the file cannot be read or the passphrase is not UTF-8.
pub fn pulumi_passphrase(lookup: impl Fn(&str) -> Option<OsString>) -> Result<Option<Secret>> {
    if let Some(text) = lookup("PULUMI_CONFIG_PASSPHRASE") {
        let not_text = |_| Error::new(ErrorKind::Config, "$PULUMI_CONFIG_PASSPHRASE is not UTF-8");
        return text.into_string().map(|text| Some(Secret::new(text))).map_err(not_text);
    }
    let Some(path) = lookup("PULUMI_CONFIG_PASSPHRASE_FILE").filter(|path| !path.is_empty()) else {
        return Ok(None);
    };
    let mut text = zeroize::Zeroizing::new(String::new());
    File::open(&path).and_then(|file| file.take(LARGEST_FILE).read_to_string(&mut text)).map_err(
        |cause| {
            let path = path.display();
            Error::io(format!("cannot read {path} ($PULUMI_CONFIG_PASSPHRASE_FILE)"), cause)
        },
    )?;
    Ok(Some(Secret::new(text.trim())))
}

impl Source {
    fn passphrase(&self) -> Result<Option<Passphrase>> {
        let find = || {
            let found = pulumi_passphrase(|name| std::env::var_os(name))?;
            Ok(found.map(|it| Passphrase::new(it.expose())))
        };
        match self {
            Self::Given(passphrase) => Ok(Some(passphrase.clone())),
            Self::Environment(found) => found.get_or_init(find).clone(),
        }
    }
}

impl Encryption {
    /// Opens Pulumi's secrets with the [passphrase in this process's environment](pulumi_passphrase),
    /// which is read when a secret first needs it.
    pub fn from_pulumi_env() -> Self {
        Self { pulumi: vec![Source::Environment(Arc::default())], ..Self::default() }
    }

    pub(crate) async fn unseal(&self, state: Bytes) -> Result<Unsealed> {
        let sources = self.pulumi.clone();
        blocking(move || {
            let unchanged = |why_not| Ok(Unsealed { bytes: state.clone(), why_not });
            if !StateHeader::from_bytes(&state).is_ok_and(|it| it.format() == StateFormat::Pulumi) {
                return unchanged(None);
            }
            let checkpoint = Checkpoint::from_bytes(state.clone()).map_err(invalid(CANNOT_OPEN))?;
            if !checkpoint.has_sealed() {
                return unchanged(None);
            }
            let Some(key) = checkpoint.salt().map_or(Ok(None), |salt| key(&sources, salt))? else {
                return unchanged(Some(checkpoint.why_sealed("one of its values")));
            };
            let opened = checkpoint.open(&key).map_err(invalid(CANNOT_OPEN))?;
            Ok(Unsealed { bytes: opened.bytes().clone(), why_not: None })
        })
        .await
    }
}

/// The key of the first passphrase that fits. `None` if there is none to try.
fn key(sources: &[Source], salt: &str) -> Result<Option<PassphraseKey>> {
    let mut failure = None;
    for passphrase in sources.iter().filter_map(|source| source.passphrase().transpose()) {
        match passphrase.and_then(|it| it.key(salt).map_err(invalid(CANNOT_OPEN))) {
            Ok(key) => return Ok(Some(key)),
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    failure.map_or(Ok(None), Err)
}
