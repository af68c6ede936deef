//! Types that pass every call on to the storage that they hold.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use infrastate_model::{Lock, State, StateId, StateQuery};

use crate::fleet::Results;
use crate::layer::Layer;
use crate::upkeep::{CheckOptions, Health, Repair, RepairOptions};
use crate::watch::Notifications;
use crate::{
    Capabilities, Document, HistoryOptions, Holder, Key, Limits, ListOptions, ListStream,
    LockOptions, PruneOptions, ReadOnly, ReadOptions, RenewOptions, ResealOptions, Result,
    Revision, StateOutputs, StateStorage, WriteOptions,
};

macro_rules! forward_storage {
    ($wrapper:ident<S $(: ?$sized:ident)?>) => {
        #[async_trait]
        impl<S: StateStorage $(+ ?$sized)?> StateStorage for $wrapper<S> {
            fn capabilities(&self) -> Capabilities {
                Holds::held(self).capabilities()
            }

            fn outer_layer(&self) -> Option<&dyn Layer> {
                Holds::held(self).outer_layer()
            }

            fn sole_tenant(&self) -> Option<&str> {
                Holds::held(self).sole_tenant()
            }

            fn sole_cluster(&self) -> Option<&str> {
                Holds::held(self).sole_cluster()
            }

            fn is_sealed(&self) -> bool {
                Holds::held(self).is_sealed()
            }

            fn limits(&self) -> Limits {
                Holds::held(self).limits()
            }

            async fn read(&self, key: &Key, options: ReadOptions) -> Result<Option<Document>> {
                Holds::held(self).read(key, options).await
            }

            async fn write(
                &self,
                key: &Key,
                bytes: Bytes,
                options: WriteOptions,
            ) -> Result<Revision> {
                Holds::held(self).write(key, bytes, options).await
            }

            async fn remove(&self, key: &Key, options: WriteOptions) -> Result<bool> {
                Holds::held(self).remove(key, options).await
            }

            fn list(&self, options: ListOptions) -> ListStream<'_> {
                Holds::held(self).list(options)
            }

            async fn history(&self, key: &Key, options: HistoryOptions) -> Result<Vec<Revision>> {
                Holds::held(self).history(key, options).await
            }

            async fn prune(&self, key: &Key, options: PruneOptions) -> Result<u64> {
                Holds::held(self).prune(key, options).await
            }

            async fn lock(&self, key: &Key, lock: &Lock, options: LockOptions) -> Result<()> {
                Holds::held(self).lock(key, lock, options).await
            }

            async fn renew(&self, key: &Key, lock_id: &str, options: RenewOptions) -> Result<()> {
                Holds::held(self).renew(key, lock_id, options).await
            }

            async fn unlock(&self, key: &Key, lock_id: &str) -> Result<bool> {
                Holds::held(self).unlock(key, lock_id).await
            }

            async fn holder(&self, key: &Key) -> Result<Option<Holder>> {
                Holds::held(self).holder(key).await
            }

            async fn reseal(&self, options: ResealOptions) -> Result<u64> {
                Holds::held(self).reseal(options).await
            }

            async fn write_series(
                &self,
                key: &Key,
                writes: &[(Bytes, WriteOptions)],
            ) -> Result<Vec<Revision>> {
                Holds::held(self).write_series(key, writes).await
            }

            fn notifications(&self) -> Option<Notifications> {
                Holds::held(self).notifications()
            }

            async fn read_outputs(&self, key: &Key) -> Result<Option<StateOutputs>> {
                Holds::held(self).read_outputs(key).await
            }

            fn check(&self, options: CheckOptions) -> Results<'_, Health> {
                Holds::held(self).check(options)
            }

            async fn check_current(&self, key: &Key) -> Result<()> {
                Holds::held(self).check_current(key).await
            }

            async fn repair(&self, key: &Key, options: RepairOptions) -> Result<Repair> {
                Holds::held(self).repair(key, options).await
            }

            async fn get_latest_state(&self, query: &StateQuery) -> Result<Option<State>> {
                Holds::held(self).get_latest_state(query).await
            }

            async fn apply(&self, state: &State) -> Result<State> {
                Holds::held(self).apply(state).await
            }

            async fn delete(&self, id: StateId) -> Result<()> {
                Holds::held(self).delete(id).await
            }
        }
    };
}

forward_storage!(Arc<S: ?Sized>);
forward_storage!(Box<S: ?Sized>);
forward_storage!(ReadOnly<S>);

pub(crate) trait Holds {
    fn held(&self) -> &(impl StateStorage + ?Sized);
}

impl<S: StateStorage + ?Sized> Holds for Arc<S> {
    fn held(&self) -> &(impl StateStorage + ?Sized) {
        &**self
    }
}

impl<S: StateStorage + ?Sized> Holds for Box<S> {
    fn held(&self) -> &(impl StateStorage + ?Sized) {
        &**self
    }
}
