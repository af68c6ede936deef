//! [proptest](mod@proptest) strategies for keys, documents and sequences of operations, and a reference model to
//! [check] a storage against.
//!
//! ```
//! use infrastate_storage::{Engine, MemoryStore, strategies};
//! use proptest::prelude::*;
//!
//! let runtime = tokio::runtime::Runtime::new()?;
//! proptest!(ProptestConfig::with_cases(8), |(operations in strategies::operations())| {
//!     let storage = Engine::new(MemoryStore::new());
//!     runtime.block_on(strategies::check(storage, &operations))?;
//! });
//! # Ok::<(), std::io::Error>(())
//! ```

mod model;
mod operation;
mod replay;

use std::fmt;

use bytes::Bytes;
use infrastate_model::{StateQuery, strategies as models};
use proptest::collection::vec;
use proptest::prelude::*;

pub use self::operation::Operation;
use crate::conformance::StorageKit;
use crate::{Capabilities, Capability, Key, Kind, StateStorage};

/// Keys that a backend with `capabilities` must take. Without [`Capability::AnyName`], the names are
/// short and of lower-case letters.
pub fn key(capabilities: Capabilities) -> impl Strategy<Value = Key> {
    let name = move || match capabilities.has(Capability::AnyName) {
        true => models::name().boxed(),
        false => "[a-z]{1,12}".boxed(),
    };
    let scope = move || match capabilities.has(Capability::Tenants) {
        true => proptest::option::of(name()).boxed(),
        false => Just(None).boxed(),
    };
    let kind = match capabilities.has(Capability::OtherKinds) {
        true => prop_oneof![3 => "state", 1 => "[a-z0-9._-]{1,64}"].boxed(),
        false => "state".boxed(),
    };
    let parts = (name(), name(), scope(), scope(), kind);
    parts.prop_filter_map("a valid key", |(project, stack, tenant, cluster, kind)| {
        let query = StateQuery::new(project, stack);
        let query = tenant.into_iter().try_fold(query.ok()?, StateQuery::with_tenant);
        let query = cluster.into_iter().try_fold(query.ok()?, StateQuery::with_cluster);
        Some(Key::new(query.ok()?, Kind::new(kind).ok()?))
    })
}

/// Bytes that can be stored under `kind`: whole states for [`Kind::STATE`], and otherwise any.
pub fn document(kind: &Kind) -> impl Strategy<Value = Bytes> + use<> {
    match *kind == Kind::STATE {
        true => models::state_bytes().boxed(),
        false => vec(any::<u8>(), 0..512).prop_map(Bytes::from).boxed(),
    }
}

/// One operation. Collect them yourself for sequences of another length than [`operations`] gives.
pub fn operation() -> impl Strategy<Value = Operation> {
    operation::any_operation()
}

/// Up to 60 operations, which a few callers aim at a few keys so that they get in each other's way.
pub fn operations() -> impl Strategy<Value = Vec<Operation>> {
    vec(operation(), 1..=60)
}

/// Runs `operations` on `storage` and on a reference model, and compares every answer.
///
/// Short for [`StorageKit::check`], which also takes the backend's own names and more handles.
pub async fn check(
    storage: impl StateStorage + 'static,
    operations: &[Operation],
) -> Result<(), Mismatch> {
    StorageKit::new(storage).check(operations).await
}

impl StorageKit {
    /// Runs `operations` on the storage and on a reference model, and compares every answer.
    ///
    /// An operation that needs a capability which the backend lacks is left out. As in a
    /// [run](Self::run), the keys are new scratch keys, and are cleaned up.
    ///
    /// Fails at the first answer that differs, and if the backend cannot write, panics or does not
    /// answer in time.
    pub async fn check(&self, operations: &[Operation]) -> Result<(), Mismatch> {
        let operations = operations.to_vec();
        let result = self.run_alone(|scratch| replay::replay(scratch, operations)).await;
        result.map_err(|failure| Mismatch(failure.to_string()))
    }
}

/// Where a storage and the reference model disagree. Its text names the operation and both answers.
#[derive(Clone)]
pub struct Mismatch(String);

impl fmt::Display for Mismatch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl fmt::Debug for Mismatch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl std::error::Error for Mismatch {}

#[cfg(test)]
mod tests {
    use infrastate_test_support::seeded;

    use super::*;
    use crate::{Engine, MemoryStore, StateStorageExt, WriteOptions};

    fn entries() -> impl Strategy<Value = (Key, Bytes)> {
        key(Capabilities::all()).prop_flat_map(|key| (Just(key.clone()), document(key.kind())))
    }

    proptest! {
        #![proptest_config(seeded(48))]

        #[test]
        fn any_document_is_stored_under_any_key((key, bytes) in entries()) {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
            let storage = Engine::new(MemoryStore::new());
            runtime.block_on(storage.write(&key, bytes.clone(), WriteOptions::new()))?;
            let read = runtime.block_on(storage.get(&key))?;
            prop_assert_eq!(read.map(crate::Document::into_bytes), Some(bytes));
        }

        #[test]
        fn keys_need_no_more_than_was_declared(key in key(Capabilities::new())) {
            Capabilities::new().require_key(&key)?;
            let names = [key.query().project(), key.query().stack()].concat();
            prop_assert!(names.bytes().all(|byte| byte.is_ascii_lowercase()));
        }
    }
}
