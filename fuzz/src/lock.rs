//! A lock that was read can be stored and read again, and shows on one line.

use infrastate_model::Lock;

use crate::{accepted, samples};

pub fn check(input: &[u8]) {
    let Some(lock) = accepted(Lock::from_bytes(input)) else { return };
    assert!(!lock.to_string().contains(char::is_control));

    let written = lock.to_json();
    let reread = Lock::from_bytes(&written).unwrap();
    assert_eq!(reread.to_json(), written);
    assert_eq!((reread.id(), reread.created()), (lock.id(), lock.created()));
    // A time that the clients could not read is the one thing that is left out.
    if lock.created().is_some() {
        assert_eq!(reread, lock);
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = samples::texts(&[
        r#"{"id":"a","Created":"2026-01-31T09:30:00.5+01:00","more":[1.5e300,{"a":null}]}"#,
        r#"{"ID":"a","more":{"$serde_json::private::RawValue":"[[1]]"}}"#,
    ]);
    seeds.extend(samples::files(&["locks"]));
    seeds
}
