//! The key source that knows only a passphrase.

use async_trait::async_trait;
use bytes::Bytes;
use infrastate_model::tofu::{AesGcm, EncryptedState};

use super::{CANNOT_DECRYPT, Cipher, KeySource, OpenState, StateKey, invalid};
use crate::Result;
use crate::backend::Secret;
use crate::task::{blocking, compute};

#[derive(Debug)]
pub(super) struct Passphrase(pub(super) Secret);

#[async_trait]
impl KeySource for Passphrase {
    async fn decrypt(&self, state: &EncryptedState) -> Result<Option<OpenState>> {
        let (state, passphrase) = (state.clone(), self.0.clone());
        let open = move || {
            let (clear, method) = state.open(passphrase.expose())?;
            Ok(Some(OpenState::new(clear, StateKey::new(state.key_metadata()?, method))))
        };
        blocking(move || open().map_err(invalid(CANNOT_DECRYPT))).await
    }
}

#[async_trait]
impl Cipher for AesGcm {
    async fn encrypt(&self, clear: Bytes) -> Result<Bytes> {
        let (size, method) = (clear.len() as u64, self.clone());
        compute(size, move || Self::encrypt(&method, &clear).map_err(invalid("cannot encrypt it")))
            .await
    }
}
