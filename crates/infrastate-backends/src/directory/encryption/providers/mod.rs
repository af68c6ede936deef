//! The key providers. A state's metadata is only ever data for the provider that the configuration
//! names: it chooses no host and no command.

#[cfg(feature = "key-aws-kms")]
mod aws_kms;
#[cfg(feature = "key-azure-vault")]
mod azure_vault;
mod external;
#[cfg(feature = "key-gcp-kms")]
mod gcp_kms;
#[cfg(feature = "key-openbao")]
mod openbao;
mod pbkdf2;
#[cfg(any(
    feature = "key-aws-kms",
    feature = "key-azure-vault",
    feature = "key-gcp-kms",
    feature = "key-openbao"
))]
#[allow(dead_code, reason = "which callers are built depends on the features")]
mod service;

use async_trait::async_trait;
use infrastate_model::tofu::{KeyMetadata, Pbkdf2};
use infrastate_storage::{Error, ErrorKind, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::binary::Binary;
use super::settings::Settings;
use super::{Site, within};

/// A wrapped key and its parameters take far less.
const LONGEST_METADATA: usize = 256 << 10;
const MOST_RANDOM_BYTES: u64 = 1024;

#[async_trait]
trait KeyProvider: Send + Sync {
    /// A new key, and the metadata that finds it again. `chained` is the key of the link before.
    async fn generate(&self, site: &Site, chained: Binary) -> Result<(Binary, Vec<u8>)>;

    /// The key that `metadata` describes.
    async fn recover(&self, site: &Site, chained: Binary, metadata: &[u8]) -> Result<Binary>;
}

/// One `key_provider` block.
pub(super) struct Provider {
    title: String,
    /// Its key in a state's metadata.
    name: String,
    source: Box<dyn KeyProvider>,
}

impl Provider {
    pub(super) fn new(
        kind: &str,
        name: String,
        settings: Settings,
        is_chained: bool,
    ) -> Result<Self> {
        let title = settings.title();
        let source: Box<dyn KeyProvider> = match kind {
            "pbkdf2" => Box::new(pbkdf2::Passphrase::new(settings, is_chained)?),
            "external" => Box::new(external::External::new(settings)?),
            #[cfg(feature = "key-aws-kms")]
            "aws_kms" => Box::new(aws_kms::AwsKms::new(settings)?),
            #[cfg(feature = "key-azure-vault")]
            "azure_vault" => Box::new(azure_vault::AzureVault::new(settings)?),
            #[cfg(feature = "key-gcp-kms")]
            "gcp_kms" => Box::new(gcp_kms::GcpKms::new(settings)?),
            #[cfg(feature = "key-openbao")]
            "openbao" => Box::new(openbao::OpenBao::new(settings)?),
            _ if ["aws_kms", "azure_vault", "gcp_kms", "openbao"].contains(&kind) => {
                let feature = kind.replace('_', "-");
                return Err(settings.fault(format!("it needs the cargo feature `key-{feature}`")));
            }
            _ => return Err(settings.fault("this kind of key provider is not supported")),
        };
        Ok(Self { title, name, source })
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }
}

/// A new key from the last link of `chain`, and the metadata of every link.
pub(super) async fn generate(chain: &[Provider], site: &Site) -> Result<(Binary, KeyMetadata)> {
    let (mut key, mut metadata) = (Binary::default(), KeyMetadata::new());
    for link in chain {
        let (next, entry) = link.source.generate(site, key).await.map_err(within(&link.title))?;
        metadata.insert(link.name.clone(), entry);
        key = next;
    }
    Ok((key, metadata))
}

/// The key of the last link of `chain`. No link is asked unless `metadata` suits them all.
pub(super) async fn recover(
    chain: &[Provider],
    site: &Site,
    metadata: &KeyMetadata,
) -> Result<Binary> {
    let mut entries = Vec::new();
    for Provider { title, name, .. } in chain {
        let entry = metadata.get(name).ok_or_else(|| {
            let names = Vec::from_iter(metadata.keys().take(8).map(|it| format!("{it:.100}")));
            let message = format!("{title}: the state has no key named {name:?}, only {names:?}");
            Error::new(ErrorKind::InvalidState, message)
        })?;
        if entry.len() > LONGEST_METADATA {
            return Err(within(title)(damaged()));
        }
        entries.push(entry);
    }
    let derivations = entries.iter().filter_map(|entry| Pbkdf2::from_json(entry).ok());
    Pbkdf2::check_work(derivations.map(|it| it.work()).sum()).map_err(unusable)?;

    let mut key = Binary::default();
    for (link, entry) in chain.iter().zip(entries) {
        key = link.source.recover(site, key, entry).await.map_err(within(&link.title))?;
    }
    Ok(key)
}

fn damaged() -> Error {
    Error::new(
        ErrorKind::InvalidState,
        "its metadata in the state is damaged, or another provider's",
    )
}

fn unusable(cause: infrastate_model::Error) -> Error {
    Error::new(ErrorKind::InvalidState, "the state's metadata cannot be used").with_source(cause)
}

fn from_json<T: DeserializeOwned>(metadata: &[u8]) -> Result<T> {
    serde_json::from_slice(metadata).map_err(|_| damaged())
}

fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|_| Error::new(ErrorKind::Other, "cannot write JSON"))
}

/// The random bytes that the attribute `name` asks for.
fn random(name: &str, length: u64) -> Result<Binary> {
    if !(1..=MOST_RANDOM_BYTES).contains(&length) {
        let message = format!("{name} must be from 1 to {MOST_RANDOM_BYTES}");
        return Err(Error::new(ErrorKind::Config, message));
    }
    let mut bytes = vec![0; length as usize];
    getrandom::fill(&mut bytes)
        .map_err(|_| Error::new(ErrorKind::Other, "the system has no random numbers"))?;
    Ok(bytes.into())
}
