//! Opening a state that OpenTofu encrypted, and keeping it encrypted through a change.
//!
//! ```
//! use infrastate_storage::encryption::Encryption;
//! use infrastate_storage::{Bytes, Result};
//!
//! /// The same code serves clear states and encrypted ones.
//! async fn with_serial(encryption: &Encryption, stored: Bytes, serial: u64) -> Result<Bytes> {
//!     let state = encryption.open(stored).await?;
//!     let changed = infrastate_model::with_serial(state.bytes(), serial)?;
//!     encryption.encrypt(changed, Some(&state)).await
//! }
//! ```
//!
//! An [`Encryption`] comes from a passphrase (with the feature `decrypt`), from a working
//! directory's configuration (in `infrastate-backends`), or from a [`KeySource`] of your own.
//! With the feature `pulumi`, a passphrase also [opens the secrets](Encryption::open_secrets) of a
//! Pulumi checkpoint.

mod key;
#[cfg(feature = "decrypt")]
mod passphrase;
#[cfg(feature = "pulumi")]
mod pulumi;
mod push;

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use infrastate_model::tofu::EncryptedState;
use infrastate_model::{StateDocument, StateFormat, StateHeader};

pub use self::key::{Cipher, OpenState, StateKey};
#[cfg(feature = "pulumi")]
pub use self::pulumi::pulumi_passphrase;
use crate::task::compute;
use crate::{Error, ErrorKind, Result};

const CANNOT_DECRYPT: &str = "cannot decrypt it";

/// Where the keys of encrypted states come from. Programs call it through an [`Encryption`].
#[async_trait]
pub trait KeySource: Debug + Send + Sync {
    /// Decrypts `state`. `None` if this source has no keys at all, and an error if none of them fits.
    async fn decrypt(&self, state: &EncryptedState) -> Result<Option<OpenState>>;

    /// The key for a state that has none yet. `None`, the default, leaves such a state in clear.
    async fn new_key(&self) -> Result<Option<StateKey>> {
        Ok(None)
    }

    /// Fails if a stored state that is not encrypted must not be trusted. By default it may be.
    async fn check_clear(&self) -> Result<()> {
        Ok(())
    }
}

/// Opens encrypted states and encrypts changed ones. The default has no keys: it passes clear
/// states through, and refuses the others.
#[derive(Clone, Debug, Default)]
pub struct Encryption {
    sources: Vec<Arc<dyn KeySource>>,
    advice: Option<Arc<str>>,
    #[cfg(feature = "pulumi")]
    pulumi: Vec<pulumi::Source>,
}

/// A state whose secrets have been opened as far as the keys allow.
pub(crate) struct Unsealed {
    pub(crate) bytes: Bytes,
    /// Why they are still sealed, if they are.
    pub(crate) why_not: Option<infrastate_model::Error>,
}

impl Encryption {
    /// Takes its keys from `source`.
    pub fn new(source: impl KeySource + 'static) -> Self {
        Self { sources: vec![Arc::new(source)], ..Self::default() }
    }

    /// Opens what the `pbkdf2` key provider encrypted with `passphrase`. It has no key for a state
    /// that is not encrypted yet, since only a configuration knows the provider's name.
    #[cfg(feature = "decrypt")]
    pub fn passphrase(passphrase: impl Into<String>) -> Self {
        let passphrase = crate::backend::Secret::new(passphrase);
        Self {
            #[cfg(feature = "pulumi")]
            pulumi: vec![pulumi::Source::Given(infrastate_model::pulumi::Passphrase::new(
                passphrase.expose(),
            ))],
            ..Self::new(passphrase::Passphrase(passphrase))
        }
    }

    /// Also tries the keys of `other`, after its own.
    #[must_use]
    pub fn or(mut self, other: Self) -> Self {
        self.sources.extend(other.sources);
        #[cfg(feature = "pulumi")]
        self.pulumi.extend(other.pulumi);
        Self { advice: self.advice.or(other.advice), ..self }
    }

    /// Sets how your users can give a key. It ends the error for a state that has none.
    #[must_use]
    pub fn with_advice(self, advice: &str) -> Self {
        Self { advice: Some(advice.into()), ..self }
    }

    /// The state in `stored`, in clear. Bytes that are not an encrypted state are passed through.
    ///
    /// Fails with [`ErrorKind::Encrypted`] if there is no key to try, with
    /// [`ErrorKind::InvalidState`] if none fits, and otherwise as the [`KeySource`] does.
    pub async fn open(&self, stored: Bytes) -> Result<OpenState> {
        match envelope(&stored).await? {
            Some(state) => self.decrypt(state).await,
            None => self.check_clear().await.map(|()| OpenState { clear: stored, key: None }),
        }
    }

    /// The Pulumi checkpoint in `state` with its secrets decrypted and still marked. It is for
    /// reading, and not to be stored. A key is derived once for each salt, and only if there is a
    /// sealed secret.
    ///
    /// Any other state is passed through, and so is a checkpoint for which there is no passphrase
    /// to try: its readers refuse what is sealed, and say why. Fails with
    /// [`ErrorKind::InvalidState`] if no passphrase fits, or a secret is damaged.
    pub async fn open_secrets(&self, state: Bytes) -> Result<Bytes> {
        Ok(self.unseal(state).await?.bytes)
    }

    #[cfg(not(feature = "pulumi"))]
    pub(crate) async fn unseal(&self, state: Bytes) -> Result<Unsealed> {
        Ok(Unsealed { bytes: state, why_not: None })
    }

    /// Fails if a stored state that is not encrypted must not be trusted. [`open`](Self::open)
    /// checks this itself.
    pub async fn check_clear(&self) -> Result<()> {
        for source in &self.sources {
            source.check_clear().await?;
        }
        Ok(())
    }

    /// What to store for the state in `clear`, in place of `replaced`.
    ///
    /// It is encrypted with the key that opened `replaced`, so an encrypted state never becomes a
    /// clear one. If there is no such key, or it is a [fallback](StateKey::with_fallback), the
    /// [new key](Self::new_key) comes first. With neither, the state stays in clear.
    pub async fn encrypt(&self, clear: Bytes, replaced: Option<&OpenState>) -> Result<Bytes> {
        let key = match replaced.and_then(OpenState::key).cloned() {
            Some(key) if !key.is_fallback() => Some(key),
            old => self.new_key().await?.or(old),
        };
        match key {
            Some(key) => key.encrypt(clear).await,
            None => Ok(clear),
        }
    }

    /// The key for a state that has none yet, or `None` if such a state is stored in clear.
    pub async fn new_key(&self) -> Result<Option<StateKey>> {
        for source in &self.sources {
            if let Some(key) = source.new_key().await? {
                return Ok(Some(key));
            }
        }
        Ok(None)
    }

    async fn decrypt(&self, state: EncryptedState) -> Result<OpenState> {
        let mut failure: Option<Error> = None;
        for source in &self.sources {
            match source.decrypt(&state).await {
                Ok(None) => {}
                Ok(Some(open)) => {
                    return compute(open.clear.len() as u64, move || {
                        state.check_content(&open.clear).map_err(invalid(CANNOT_DECRYPT))?;
                        Ok(open)
                    })
                    .await;
                }
                Err(error) => {
                    failure = Some(match failure {
                        Some(first) => Error::new(first.kind(), format!("{first}; also, {error}")),
                        None => error,
                    });
                }
            }
        }
        let advice = self.advice.as_deref().unwrap_or("no key was given");
        let message = format!("the state is encrypted by OpenTofu; {advice}");
        Err(failure.unwrap_or_else(|| Error::new(ErrorKind::Encrypted, message)))
    }
}

/// The encrypted state in `bytes`, if they are one.
pub(crate) async fn envelope(bytes: &Bytes) -> Result<Option<EncryptedState>> {
    let bytes = bytes.clone();
    compute(bytes.len() as u64, move || {
        if !StateHeader::from_bytes(&bytes).is_ok_and(|it| it.format() == StateFormat::Encrypted) {
            return Ok(None);
        }
        match StateDocument::from_bytes(bytes).map_err(invalid(CANNOT_DECRYPT))? {
            StateDocument::Encrypted(state) => Ok(Some(state)),
            _ => Ok(None),
        }
    })
    .await
}

fn invalid(message: &'static str) -> impl Fn(infrastate_model::Error) -> Error {
    move |cause| Error::new(ErrorKind::InvalidState, message).with_source(cause)
}
