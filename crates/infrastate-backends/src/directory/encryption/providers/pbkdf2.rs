//! A key derived from a passphrase, or from another provider's key.

use async_trait::async_trait;
use infrastate_model::tofu::Pbkdf2;
use infrastate_storage::task::blocking;
use infrastate_storage::{Error, ErrorKind, Result};

use super::{Binary, KeyProvider, Settings, Site, random, unusable};

// Tofu refuses less, and so would not read what we wrote.
const SHORTEST_PASSPHRASE: usize = 16;
const FEWEST_ITERATIONS: u64 = 200_000;

pub(super) struct Passphrase {
    /// `None` in a chain.
    passphrase: Option<Binary>,
    iterations: u64,
    hash_function: String,
    key_length: u64,
    salt_length: u64,
}

impl Passphrase {
    pub(super) fn new(mut settings: Settings, is_chained: bool) -> Result<Self> {
        let passphrase = match (settings.text("passphrase")?, is_chained) {
            (Some(_), true) => return Err(settings.fault("it has both a passphrase and a chain")),
            (None, false) => return Err(settings.missing("passphrase")),
            (passphrase, _) => passphrase.map(|text| text.into_bytes().into()),
        };
        let provider = Self {
            passphrase,
            iterations: settings.number("iterations")?.unwrap_or(600_000),
            hash_function: settings.text("hash_function")?.unwrap_or("sha512".to_owned()),
            key_length: settings.number("key_length")?.unwrap_or(32),
            salt_length: settings.number("salt_length")?.unwrap_or(32),
        };
        settings.finish().map(|()| provider)
    }
}

#[async_trait]
impl KeyProvider for Passphrase {
    async fn generate(&self, _: &Site, chained: Binary) -> Result<(Binary, Vec<u8>)> {
        let secret = self.passphrase.clone().unwrap_or(chained);
        if secret.len() < SHORTEST_PASSPHRASE || self.iterations < FEWEST_ITERATIONS {
            let message = format!(
                "OpenTofu needs a passphrase of at least {SHORTEST_PASSPHRASE} bytes, and at least \
                 {FEWEST_ITERATIONS} iterations"
            );
            return Err(Error::new(ErrorKind::Config, message));
        }
        let salt = random("salt_length", self.salt_length)?;
        let derivation = Pbkdf2::new(&salt, self.iterations, &self.hash_function, self.key_length)
            .map_err(|cause| Error::new(ErrorKind::Config, cause.to_string()))?;
        blocking(move || Ok((derivation.derive(&secret).into(), derivation.to_json()))).await
    }

    async fn recover(&self, _: &Site, chained: Binary, metadata: &[u8]) -> Result<Binary> {
        let secret = self.passphrase.clone().unwrap_or(chained);
        let derivation = Pbkdf2::from_json(metadata).map_err(unusable)?;
        blocking(move || Ok(derivation.derive(&secret).into())).await
    }
}
