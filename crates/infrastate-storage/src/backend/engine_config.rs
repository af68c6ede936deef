//! The config attributes of backends that run on the engine.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use zeroize::Zeroizing;

use super::{BackendConfig, OpenContext, Secret, config_error};
use crate::record::RecordStore;
use crate::task::blocking;
use crate::{Engine, Keyring, MemoryStore, Result, StateStorage};

/// The attributes of an [`Engine`]. A [`BackendConfig`] for a [`RecordStore`] has it as a field with
/// `#[serde(flatten)]`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct EngineConfig {
    /// Keys that seal every record, newest first: 32 bytes each, in hex or base64.
    keyring: Option<Secret>,
    /// A file that holds the keyring.
    keyring_file: Option<PathBuf>,
    /// With a keyring, also read records that are not sealed yet.
    #[serde(default)]
    accept_unsealed: bool,
}

impl EngineConfig {
    /// The engine over the store that the future `store` opens, with the limits of `context`.
    ///
    /// The keyring is read before `store` is polled, so that a wrong one leaves no new store behind.
    /// Fails if either step does.
    pub async fn open<S: RecordStore + 'static>(
        &self,
        context: &OpenContext,
        store: impl Future<Output = Result<S>>,
    ) -> Result<Arc<dyn StateStorage>> {
        let keyring: Option<Keyring> = match (&self.keyring, self.keyring_file.clone()) {
            (None, None) => None,
            (Some(text), None) => Some(text.expose().parse()?),
            (None, Some(path)) => Some(blocking(move || read_keyring(path)).await?),
            (Some(_), Some(_)) => {
                return Err(config_error("give keyring or keyring_file, not both"));
            }
        };
        let engine = Engine::new(store.await?).with_limits(context.limits());
        Ok(Arc::new(match keyring {
            Some(keys) => engine.with_keyring(keys.with_accept_unsealed(self.accept_unsealed)),
            None => engine,
        }))
    }
}

const LARGEST_KEYRING: usize = 64 << 10;

fn read_keyring(path: PathBuf) -> Result<Keyring> {
    let unusable = || config_error(format!("cannot use the keyring file {}", path.display()));
    // With room for all of it, so that growing leaves no copy of a key behind.
    let mut bytes = Zeroizing::new(Vec::with_capacity(LARGEST_KEYRING + 1));
    let read = File::open(&path)
        .and_then(|file| file.take(LARGEST_KEYRING as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| unusable().with_source(cause))? > LARGEST_KEYRING {
        let cause = config_error(format!("it is over the limit of {LARGEST_KEYRING} bytes"));
        return Err(unusable().with_source(cause));
    }
    let text = infrastate_cty::text::decode_text(&bytes);
    let text = text.map_err(|cause| unusable().with_source(cause))?;
    infrastate_cty::text::check_start(&text).map_err(|cause| unusable().with_source(cause))?;
    text.parse::<Keyring>().map_err(|cause| unusable().with_source(cause))
}

/// `memory:`, which is new and empty each time that it is opened.
#[derive(Deserialize, JsonSchema)]
pub(super) struct MemoryConfig {
    #[serde(flatten)]
    engine: EngineConfig,
}

#[async_trait]
impl BackendConfig for MemoryConfig {
    async fn open(self, context: &OpenContext) -> Result<Arc<dyn StateStorage>> {
        self.engine.open(context, async { Ok(MemoryStore::new()) }).await
    }
}
