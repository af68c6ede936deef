//! A shared or boxed storage is a storage.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use infrastate_model::{Lock, State, StateId, StateQuery};

use crate::fleet::Results;
use crate::upkeep::{CheckOptions, Health, Repair, RepairOptions};
use crate::{
    Capabilities, Document, HistoryOptions, Holder, Key, Limits, ListOptions, ListStream,
    LockOptions, PruneOptions, ReadOptions, RenewOptions, ResealOptions, Result, Revision,
    StateOutputs, StateStorage, WriteOptions,
};

macro_rules! forward_storage {
    ($pointer:ident) => {
        #[async_trait]
        impl<S: StateStorage + ?Sized> StateStorage for $pointer<S> {
            fn capabilities(&self) -> Capabilities {
                (**self).capabilities()
            }

            fn limits(&self) -> Limits {
                (**self).limits()
            }

            async fn read(&self, key: &Key, options: ReadOptions) -> Result<Option<Document>> {
                (**self).read(key, options).await
            }

            async fn write(
                &self,
                key: &Key,
                bytes: Bytes,
                options: WriteOptions,
            ) -> Result<Revision> {
                (**self).write(key, bytes, options).await
            }

            async fn remove(&self, key: &Key, options: WriteOptions) -> Result<bool> {
                (**self).remove(key, options).await
            }

            fn list(&self, options: ListOptions) -> ListStream<'_> {
                (**self).list(options)
            }

            async fn history(&self, key: &Key, options: HistoryOptions) -> Result<Vec<Revision>> {
                (**self).history(key, options).await
            }

            async fn prune(&self, key: &Key, options: PruneOptions) -> Result<u64> {
                (**self).prune(key, options).await
            }

            async fn lock(&self, key: &Key, lock: &Lock, options: LockOptions) -> Result<()> {
                (**self).lock(key, lock, options).await
            }

            async fn renew(&self, key: &Key, lock_id: &str, options: RenewOptions) -> Result<()> {
                (**self).renew(key, lock_id, options).await
            }

            async fn unlock(&self, key: &Key, lock_id: &str) -> Result<bool> {
                (**self).unlock(key, lock_id).await
            }

            async fn holder(&self, key: &Key) -> Result<Option<Holder>> {
                (**self).holder(key).await
            }

            async fn reseal(&self, options: ResealOptions) -> Result<u64> {
                (**self).reseal(options).await
            }

            async fn read_outputs(&self, key: &Key) -> Result<Option<StateOutputs>> {
                (**self).read_outputs(key).await
            }

            fn check(&self, options: CheckOptions) -> Results<'_, Health> {
                (**self).check(options)
            }

            async fn check_current(&self, key: &Key) -> Result<()> {
                (**self).check_current(key).await
            }

            async fn repair(&self, key: &Key, options: RepairOptions) -> Result<Repair> {
                (**self).repair(key, options).await
            }

            async fn get_latest_state(&self, query: &StateQuery) -> Result<Option<State>> {
                (**self).get_latest_state(query).await
            }

            async fn apply(&self, state: &State) -> Result<State> {
                (**self).apply(state).await
            }

            async fn delete(&self, id: StateId) -> Result<()> {
                (**self).delete(id).await
            }
        }
    };
}

forward_storage!(Arc);
forward_storage!(Box);
