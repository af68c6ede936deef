//! How keys, revisions, holders and errors show themselves.

use infrastate_model::Lock;
use infrastate_storage::{Error, Holder, Key, Kind, Listed, StateStorage, WriteOptions};
use serde_json::{from_str, json, to_value};

use crate::{key, memory, query};

#[test]
fn a_key_is_read_back_and_checked() {
    let full = query().with_tenant("acme").unwrap().with_cluster("eu").unwrap();
    let full = Key::new(full, Kind::new("notes").unwrap());
    let text = r#"{"kind":"notes","tenant":"acme","project":"shop","stack":"prod","cluster":"eu"}"#;
    assert_eq!(serde_json::to_string(&full).unwrap(), text);
    assert_eq!(from_str::<Key>(text).unwrap(), full);
    assert_eq!(from_str::<Key>(r#"{"project": "shop", "stack": "prod"}"#).unwrap(), key());
    for (from, to) in [("tenant", "tennant"), ("notes", "No tes"), ("shop", "")] {
        assert!(from_str::<Key>(&text.replace(from, to)).is_err(), "{to:?}");
    }
}

#[tokio::test]
async fn revisions_and_holders_serialize() {
    let options =
        WriteOptions::new().with_operator("alice").with_time(chrono::DateTime::UNIX_EPOCH);
    let state = r#"{"version": 4, "serial": 7, "lineage": "a"}"#;
    let revision = memory().write(&key(), state.into(), options).await.unwrap();
    let expected = json!({
        "revision": 1, "removed": false, "format": "tofu", "serial": 7, "lineage": "a", "size": 43,
        "checksum": revision.checksum(), "time": "1970-01-01T00:00:00Z", "operator": "alice",
        "lock_id": null,
    });
    assert_eq!(to_value(&revision).unwrap(), expected);

    let holder = to_value(Holder::new(Lock::new("test").with_who("alice"))).unwrap();
    assert_eq!(holder["lock"]["Who"], "alice");
    assert_eq!(
        to_value(Holder::unknown()).unwrap(),
        json!({"lock": null, "lease_end": null, "store_id": null})
    );
}

#[test]
fn a_report_of_the_whole_chain_has_the_cause_once() {
    let error = Error::io("cannot write", std::io::Error::other("disk full"));
    let first: &dyn std::error::Error = &error;
    let chain = std::iter::successors(Some(first), |&error| error.source());
    assert_eq!(chain.map(ToString::to_string).collect::<Vec<_>>(), ["cannot write: disk full"]);
    assert!(error.cause().unwrap().is::<std::io::Error>());
}

#[tokio::test]
async fn an_entry_of_a_listing_serializes() {
    let state = r#"{"version": 4, "serial": 7, "lineage": "a"}"#;
    let revision = memory().write(&key(), state.into(), WriteOptions::new()).await.unwrap();
    let expected = json!({"key": key(), "revision": revision, "holder": Holder::unknown()});
    let listed = Listed::new(key(), revision).with_holder(Holder::unknown());
    assert_eq!(to_value(listed).unwrap(), expected);
}
