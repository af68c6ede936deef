//! Pushing a clear file to where states are encrypted.

use bytes::Bytes;
use infrastate_model::{CheckedState, StateHeader};

use super::{Encryption, OpenState, envelope};
use crate::task::compute;
use crate::{
    Document, ErrorKind, Key, Precondition, Result, Revision, StateStorage, StateStorageExt,
    WriteOptions,
};

impl Encryption {
    /// [Pushes](StateStorageExt::push) `state`, [encrypted](Self::encrypt) to replace the stored
    /// one. A state that is encrypted already is pushed as it is.
    ///
    /// Fails as those two do. Even a forced push needs the key of the stored state, unless the
    /// options [waive that](WriteOptions::with_replace_encrypted).
    pub async fn push<S: StateStorage + ?Sized>(
        &self,
        storage: &S,
        key: &Key,
        state: CheckedState,
        mut options: WriteOptions,
    ) -> Result<Revision> {
        let clear = state.clone().into_bytes();
        if self.sources.is_empty() || envelope(&clear).await?.is_some() {
            return storage.push(key, state, options).await;
        }
        let stored = storage.get(key).await?;
        let encrypted = self.replacement(clear.clone(), stored.as_ref(), &mut options).await;
        let bytes = encrypted.map_err(|error| error.with_key(key))?;
        let state = if bytes == clear { state } else { CheckedState::from_bytes(bytes)? };
        storage.push(key, state, options).await
    }

    async fn replacement(
        &self,
        clear: Bytes,
        stored: Option<&Document>,
        options: &mut WriteOptions,
    ) -> Result<Bytes> {
        let Some(stored) = stored else { return self.encrypt(clear, None).await };
        let Some(envelope) = envelope(stored.bytes()).await? else {
            return self.encrypt(clear, None).await;
        };
        let replaced = match self.decrypt(envelope).await {
            Ok(replaced) => replaced,
            // With no key at all, the rules of a push decide.
            Err(error) if error.kind() == ErrorKind::Encrypted => return Ok(clear),
            Err(error) if options.replaces_encrypted => {
                return self.new_key().await?.ok_or(error)?.encrypt(clear).await;
            }
            Err(error) => return Err(error),
        };
        // A new nonce would turn a repeated push into a conflict.
        if *replaced.bytes() == clear {
            return Ok(stored.bytes().clone());
        }
        // Any state may replace an empty one, and the storage cannot see that this one is empty.
        if options.precondition().is_none() && is_empty(&replaced).await? {
            let unchanged = Precondition::unchanged(Some(stored.revision().version()));
            *options = options.clone().with_precondition(unchanged).with_force(true);
        }
        self.encrypt(clear, Some(&replaced)).await
    }
}

async fn is_empty(state: &OpenState) -> Result<bool> {
    let bytes = state.bytes().clone();
    compute(bytes.len() as u64, move || Ok(StateHeader::from_bytes(bytes)?.is_empty())).await
}
