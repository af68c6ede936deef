//! A lock's document in a store whose clients take its `ID` for the store's own name of the lock.

use infrastate_model::Lock;
use infrastate_storage::Holder;
use serde_json::{Map, Value};

/// Keeps the ID that the caller chose. The clients ignore a field that they do not know.
const CALLER_ID: &str = "CallerID";

/// The document of `lock`, which the store knows as `store_id`.
pub(crate) fn encode(lock: &Lock, store_id: &str) -> String {
    let mut document = lock.clone().with_id(store_id).to_json();
    if lock.id() != store_id {
        document.pop();
        document = format!("{document},\"{CALLER_ID}\":{}}}", Value::from(lock.id()));
    }
    document
}

/// The holder that `document` names, under the ID that its caller chose.
pub(crate) fn decode(document: &[u8]) -> Holder {
    let Ok(stored) = Lock::from_bytes(document) else { return Holder::unknown() };
    let original = || {
        let mut fields: Map<String, Value> = serde_json::from_str(&stored.to_json()).ok()?;
        let id = fields.remove(CALLER_ID)?;
        Some(Lock::from_bytes(Value::Object(fields).to_string()).ok()?.with_id(id.as_str()?))
    };
    match original() {
        Some(lock) => Holder::new(lock).with_store_id(stored.id()),
        None => Holder::new(stored),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(infrastate_test_support::seeded(100))]

        #[test]
        fn the_clients_see_the_stores_id_and_we_see_both(id in ".+", info in ".*") {
            let lock = Lock::new("apply").with_id(id).with_info(info);
            let document = encode(&lock, "17");
            let theirs = Lock::from_bytes(&document)?;
            prop_assert_eq!(theirs.id(), "17");
            let holder = decode(document.as_bytes());
            prop_assert_eq!(holder.lock(), Some(&lock));
            prop_assert!(holder.has_id("17"));
        }
    }
}
