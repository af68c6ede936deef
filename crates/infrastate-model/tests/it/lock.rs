use infrastate_model::{ErrorKind, Lock, OperationType, strategies};
use infrastate_test_support::{data, seeded};
use proptest::prelude::*;

use crate::samples;

fn lock(json: &str) -> Lock {
    Lock::from_bytes(json.as_bytes()).unwrap()
}

#[test]
fn captured_bodies_come_back_byte_for_byte() {
    for (name, body) in samples("locks") {
        let lock = Lock::from_bytes(&body).unwrap();
        assert_eq!(lock.to_json().as_bytes(), body, "{name}");
        assert_eq!(serde_json::to_vec(&lock).unwrap(), body, "{name}");
    }
}

#[test]
fn has_typed_views() {
    let apply = Lock::from_bytes(data::read("locks/tofu-http-apply.json")).unwrap();
    assert_eq!(apply.uuid().unwrap().to_string(), apply.id());
    assert_eq!(apply.operation_type(), Some(OperationType::Apply));
    insta::assert_snapshot!(apply, @"d1c873c2-5850-52f1-7b0f-b09105b6f647 (OperationTypeApply by alice@workstation since 2026-12-25 08:12:02 UTC)");

    let force = Lock::from_bytes(data::read("locks/tofu-http-force-unlock.json")).unwrap();
    assert_eq!((force.uuid(), force.operation_type(), force.created()), (None, None, None));
    assert_eq!((force.created_text(), force.to_string().as_str()), ("", "some-id"));
}

#[test]
fn keeps_unknown_fields_and_escapes_as_go_does() {
    let written = lock(r#"{"id":"a<b","Who":null,"Ticket":{"n":[1]}}"#).to_json();
    insta::assert_snapshot!(written, @r#"{"ID":"a\u003cb","Operation":"","Info":"","Who":"","Version":"","Path":"","Ticket":{"n":[1]}}"#);
}

#[test]
fn never_writes_a_time_that_the_clients_cannot_read() {
    for created in ["", "yesterday", "2026-01-01 00:00:00Z", "2026-01-01T00:00:00"] {
        let lock = lock(&format!(r#"{{"ID":"a","Created":"{created}"}}"#));
        assert_eq!((lock.created_text(), lock.created()), (created, None));
        assert!(!lock.to_json().contains("Created"));
    }
}

#[test]
fn refuses_what_is_no_lock() {
    let kind = |json: &str| Lock::from_bytes(json.as_bytes()).unwrap_err().kind();
    assert_eq!(kind(""), ErrorKind::Empty);
    assert_eq!(kind(r#"{"ID":"a"#), ErrorKind::CutOff);
    assert_eq!(kind(r#"{"version":4}"#), ErrorKind::Foreign);
    assert_eq!(kind(r#"{"ID":7}"#), ErrorKind::Invalid);
    assert_eq!(kind("[]"), ErrorKind::Invalid);
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn locks_round_trip_and_print_safely(lock in strategies::lock()) {
        prop_assert_eq!(&Lock::from_bytes(lock.to_json())?, &lock);
        prop_assert_eq!(&serde_json::from_value::<Lock>(serde_json::to_value(&lock)?)?, &lock);
        prop_assert!(lock.created().is_some());
        prop_assert!(!lock.to_string().contains(char::is_control));
    }
}

/// A storage keeps a lock as text, and one that it could not read again would block its state.
#[test]
fn an_unknown_field_comes_back_as_it_was_or_is_refused() {
    let nested = |depth| format!("{}1{}", "[".repeat(depth), "]".repeat(depth));
    let with_field = |json: &str| Lock::from_bytes(format!(r#"{{"ID":"a","x":{json}}}"#));
    let disguised = format!(r#"{{"$serde_json::private::RawValue":"{}"}}"#, nested(127));
    for field in [nested(64), disguised, "[18446744073709551615,0.1]".to_owned()] {
        let written = with_field(&field).unwrap().to_json();
        assert!(written.ends_with(&format!(r#""x":{field}}}"#)), "{written}");
        assert_eq!(lock(&written).to_json(), written);
    }
    for (field, limit) in [
        (nested(65), "64 levels"),
        (nested(30_000), "128 levels"),
        ("1e999999999".to_owned(), "4096 digits, at line 1, column 15"),
        ("[12345678901234567890123.5]".to_owned(), "would be rounded"),
    ] {
        let error = with_field(&field).unwrap_err().to_string();
        assert!(error.contains(limit), "{error}");
    }
}
