//! Giving a stored state another serial.

use infrastate_model::{ErrorKind, State, StateHeader, StateQuery, with_serial};
use infrastate_test_support::data;

use crate::{samples, text};

const SERIAL: u64 = 7_654_321_098;

#[test]
fn nothing_but_the_serial_changes() {
    let mut kusion = State::new(&StateQuery::new("shop", "prod").unwrap());
    kusion.modified_time = "2031-05-04T03:02:01Z".parse().ok();
    let others = [
        text(data::read("version3/legacy.tfstate")),
        kusion.to_json().unwrap(),
        format!("# A comment.\n{}", kusion.to_yaml().unwrap()),
    ];
    let states = samples("states").into_iter().filter(|(name, _)| !name.contains("encrypted"));
    for state in states.map(|(_, bytes)| text(bytes)).chain(others) {
        let old = StateHeader::from_bytes(&state).unwrap().serial();
        let raised = with_serial(&state, SERIAL).unwrap();
        assert_eq!(StateHeader::from_bytes(&raised).unwrap().serial(), SERIAL);
        assert_eq!(text(raised.into()).replace(&SERIAL.to_string(), &old.to_string()), state);
    }
}

#[test]
fn a_serial_that_is_missing_or_oddly_spelt_is_set_too() {
    for state in [
        r#" {"version": 4}"#,
        r#"{"outputs": {"serial": {"value": 1, "type": "number"}}, "serial": null, "version": 4}"#,
        "\"serial\":   2\nproject: a\nstack: b\nmodifiedTime: 2031-05-04T03:02:01Z\n",
    ] {
        assert_eq!(StateHeader::from_bytes(with_serial(state, 9).unwrap()).unwrap().serial(), 9);
    }
}

#[test]
fn an_encrypted_state_needs_its_passphrase() {
    let refusal = with_serial(data::read("states/tofu-encrypted.tfstate"), 9).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Encrypted);
}
