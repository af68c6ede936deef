//! Manifests with a few random edits, some of which break them.

use infrastate_test_support::manifests::{check_round_trip, edited};
use infrastate_test_support::seeded;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::temporal::fixtures::{full_manifests, round_trip, validate};

/// Values on both sides of the limits that the rules draw.
fn replacements() -> Vec<Value> {
    let texts = [
        "",
        "a",
        "a-b",
        "a.b",
        "A_b",
        "-a",
        "é",
        "a\n",
        "no",
        "0",
        "29s",
        "30s",
        "0.5m",
        "+.5h",
        "-1h",
        "1s2h3µs",
        "7d",
        "1h 30m",
        "2562048h",
        "Manual",
        "AllAtOnce",
        "Progressive",
        "manual",
        "h:1",
        "h:99999",
        "[::1]:1",
        "1Gi",
        "1GB",
        "250m",
    ];
    let mut values = Vec::from(texts.map(Value::from));
    values.extend([63, 64].map(|length| "x".repeat(length).into()));
    values
        .extend([-1, 0, 1, 5, 49, 50, 99, 100, 2_147_483_647, 2_147_483_648_i64].map(Value::from));
    values.extend([json!(2.5), json!(true), json!(null), json!([]), json!({}), json!({ "a": 1 })]);
    values
}

pub(crate) fn manifest() -> impl Strategy<Value = Value> {
    edited(full_manifests(), replacements())
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn what_is_valid_parses_and_what_parses_loses_nothing(manifest in manifest()) {
        check_round_trip(&manifest, |it| !validate(it).has_errors(), |it| {
            Ok(round_trip(it).map_err(|error| error.path().map(ToString::to_string))?.0)
        })?;
    }
}
