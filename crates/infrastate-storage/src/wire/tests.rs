use std::time::Duration;

use chrono::{DateTime, TimeDelta};
use infrastate_model::StateQuery;

use super::*;
use crate::upkeep::{Caution, Fault};
use crate::{Capabilities, Key, Kind, Precondition, Version};

const STATE: &str = r#"{"version": 4, "serial": 7, "lineage": "a", "outputs": {
    "big": {"value": 123456789012345678901234567890.5, "type": "number"},
    "pin": {"value": "s3cret", "type": "string", "sensitive": true}}}"#;

fn key() -> Key {
    Key::state(StateQuery::new("shop", "..").unwrap().with_tenant("a/b").unwrap())
}

fn revision() -> Revision {
    let mut revision = Revision::describe(&key(), Version::new("v\n1"), STATE.as_bytes());
    revision.earlier_serial = Some(u64::MAX);
    let time = DateTime::UNIX_EPOCH + TimeDelta::nanoseconds(1);
    revision.with_number(3).with_time(time).with_operator("zoë").with_lock_id("\0")
}

#[track_caller]
fn survives<T: Message + std::fmt::Debug>(value: T) -> T {
    let back = T::decode(value.encode().unwrap()).unwrap();
    assert_eq!(format!("{back:?}"), format!("{value:?}"));
    back
}

#[test]
fn requests_lose_nothing() {
    let mut write = (WriteOptions::new().with_lock_id("a\nb").with_force(true))
        .with_precondition(Precondition::Version(Version::new("7")))
        .with_first_write_exempt(true)
        .with_replace_encrypted(true)
        .with_operator("me")
        .with_time(DateTime::UNIX_EPOCH);
    (write.keeps_encryption, write.earlier_serial) = (true, Some(9));
    let absent = WriteOptions::new().with_precondition(Precondition::Absent);
    survives(vec![(Bytes::from("\n\n"), write), (Bytes::new(), absent)]);

    survives(ListOptions::new());
    survives(ListOptions::new().with_tenant(None).with_kind(Kind::STATE).with_unwritten(true));
    survives(ListOptions::new().with_tenant(Some("t")).with_every_kind().with_removed(true));
    survives(ListOptions::new().with_project("p").with_cluster("c").with_nameless(true));
    survives(CheckOptions::new().with_tenant(None).with_project("p").with_stack("s"));
    survives(RepairOptions::new().with_dry_run(true).with_later_write(true).with_lock_id("l"));
    survives(PruneOptions::new(3).with_keep_since(DateTime::UNIX_EPOCH).with_erase_journal(false));
    survives((Lock::new("apply"), LockOptions::new().with_lease(Duration::MAX)));
}

#[test]
fn answers_lose_nothing() {
    let outline = Revision::new(Version::new("1"), 5).with_outline(2, Some("b".into()));
    survives(vec![revision(), outline, Revision::removal(Version::new(""))]);

    let holder = Holder::new(Lock::new("apply")).with_store_id("17");
    let holder = holder.with_lease_end(DateTime::UNIX_EPOCH);
    let error = Error::locked(&key(), holder.clone()).with_current(revision()).with_source("why");
    let error = survives(error);
    assert_eq!((error.holder(), error.current()), (Some(&holder), Some(&revision())));

    let health = Health::new(key()).with_fault(Fault::new("torn").with_record("h/1"));
    let health = health.with_revisions([1], [2]).with_caution(Caution::ContentLost);
    survives(Line::Item(Ok(Repair { health, current: Some(revision()), ..Repair::default() })));
    survives(Greeting { capabilities: Capabilities::all(), ..Greeting::default() });
}

#[tokio::test]
async fn outputs_keep_every_digit_and_can_leave_out_what_is_sensitive() {
    let outputs = StateOutputs::parse(&key(), STATE.into(), revision()).await.unwrap();
    let back = survives(Some(outputs.clone())).unwrap();
    assert_eq!(back.outputs().to_json(), outputs.outputs().to_json());

    let shown = Some(outputs.without_secrets().unwrap()).encode().unwrap();
    let shown = String::from_utf8_lossy(&shown);
    assert!(shown.contains("123456789012345678901234567890.5"), "{shown}");
    for secret in ["pin", "s3cret", "zoë", revision().checksum().unwrap()] {
        assert!(!shown.contains(secret), "{shown}");
    }
}

#[test]
fn a_request_that_is_not_understood_whole_is_refused_and_not_quoted() {
    for text in [
        "s3cret",
        "[{\"size\": 7}]\ns3cret",
        "[{\"size\": 5}]\ns3cret",
        "[{\"size\": 18446744073709551615}, {\"size\": 7}]\ns3cret",
        "[{\"size\": 0, \"options\": {\"s3cret\": true}}]\n",
    ] {
        let error = Vec::<(Bytes, WriteOptions)>::decode(text.into()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(!error.to_string().contains("s3cret"), "{error}");
    }
}
