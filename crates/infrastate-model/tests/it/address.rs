use infrastate_model::strategies;
use infrastate_model::tofu::{Address, InstanceKey, Mode};
use infrastate_test_support::seeded;
use proptest::prelude::*;

fn address(text: &str) -> Address {
    text.parse().unwrap()
}

#[test]
fn keywords_are_legal_names() {
    let parsed = address(r#"module.module["a.b]"].module.data.data.t.module[3]"#);
    assert_eq!(
        parsed.module().iter().map(|step| step.name()).collect::<Vec<_>>(),
        ["module", "data"]
    );
    assert_eq!((parsed.mode(), parsed.resource_type(), parsed.name()), (Mode::Data, "t", "module"));
    assert_eq!(parsed.key(), Some(&InstanceKey::Index(3)));
}

#[test]
fn sorts_as_state_list_does() {
    let listed = [
        "data.z.z",
        "a.a",
        "a.a[2]",
        "a.a[10]",
        r#"a.a[""]"#,
        r#"a.a["0"]"#,
        r#"a.a["B"]"#,
        r#"a.a["a"]"#,
        "module.a.a.a",
        "module.a[0].a.a",
        r#"module.a["x"].a.a"#,
        "module.z.a.a",
        "module.a.module.b.a.a",
    ];
    assert!(listed.map(address).is_sorted_by(|a, b| a < b));
}

#[test]
fn escapes_keys_as_hcl_does() {
    let key = "\"\\\n${$${%{$ \u{7f}\u{a0}\u{200b}\u{e0041}é❤\u{fe0f}\u{34f}\u{3164}";
    let shown =
        "a.b[\"\\\"\\\\\\n$${$$${%%{$ \\u007f\\u00a0\\u200b\\U000e0041é❤\u{fe0f}\u{34f}\u{3164}\"]";
    assert_eq!(address("a.b").with_key(key).to_string(), shown);
    assert_eq!(address(shown).key(), Some(&key.into()));
}

#[test]
fn a_refusal_names_the_place() {
    let refused =
        ["", "a", "module.a", "a.b[x]", "a.b[\"x", "a.b[\"\\q\"]", "a.b[\"\\ud800\"]", "a.b.c"];
    let errors = refused.map(|text| text.parse::<Address>().unwrap_err().to_string());
    insta::assert_snapshot!(errors.join("\n"));
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn any_key_round_trips(address in strategies::address(), key in any::<String>()) {
        for address in [address.clone(), address.with_key(key)] {
            prop_assert_eq!(address.to_string().parse::<Address>()?, address);
        }
    }

    #[test]
    fn what_parses_prints_as_the_same_address(text in r#"(module\.a|\.|data|a\.b|é|\[|\]|"|\\u00e|\\|\$|\{|1){0,9}"#) {
        if let Ok(address) = text.parse::<Address>() {
            prop_assert_eq!(address.to_string().parse::<Address>()?, address);
        }
    }
}

#[test]
fn modules_nest_128_deep_and_no_deeper() {
    let nested = |depth| format!("{}a.b", "module.m.".repeat(depth)).parse::<Address>();
    assert_eq!(nested(128).unwrap().module().len(), 128);
    for depth in [129, 100_000] {
        assert!(nested(depth).unwrap_err().to_string().contains("limit of 128 levels"));
    }
}

#[test]
fn a_name_holds_nothing_that_would_print_as_an_escape() {
    for mark in ['\u{61c}', '\u{202e}', '\u{2069}'] {
        assert!(format!("a.b{mark}c").parse::<Address>().is_err());
    }
}
