//! Durations, quantities and timestamps.

use infrastate_kinds::manifest::{GoDuration, Quantity, Time};
use infrastate_test_support::seeded;
use proptest::prelude::*;
use serde_json::json;

#[test]
fn durations_read_and_print_as_in_go() {
    let cases = "0=0s -0=0s 1h=1h0m0s 90s=1m30s 0.5m=30s 1500ms=1.5s 0.5s=500ms 1500us=1.5ms \
                 -1h=-1h0m0s +.5h=30m0s 1.h=1h0m0s 1s2h3µs=2h0m1.000003s 10μs=10µs 999ns=999ns \
                 0.3333333333333333333333h=20m0s 100s=1m40s \
                 2562047h47m16.854775807s=2562047h47m16.854775807s \
                 -9223372036854775808ns=-2562047h47m16.854775808s";
    for (text, printed) in cases.split(' ').map(|case| case.split_once('=').unwrap()) {
        let duration: GoDuration = text.parse().unwrap();
        assert_eq!(duration.to_string(), printed, "{text}");
        assert_eq!(json!(duration), text);
    }
    let refused = "7d|60||-|1H|1h 30m|PT5M|2562048h|.s|h|1..5s|1.5.5s|--1s|1h-5m|00|\
                   9223372036854775808ns|99999999999999999999999s";
    for text in refused.split('|') {
        assert!(text.parse::<GoDuration>().is_err(), "{text}");
    }
}

#[test]
fn quantities_are_exact() {
    let units = [
        ("1Ki", 1024),
        ("1k", 1000),
        ("1.5Gi", 3 << 29),
        ("+.5e3", 500),
        ("1E", 1_000_000_000_000_000_000),
        ("1E3", 1000),
        ("100m", 1),
        ("-100m", -1),
        ("5.", 5),
        ("0e2000000000", 0),
        ("1e-2000000000", 1),
        ("8Ei", i64::MAX),
        ("1e2000000000", i64::MAX),
    ];
    for (text, expected) in units {
        assert_eq!(Quantity::from(text).to_units().unwrap(), expected, "{text}");
    }
    assert_eq!(Quantity::from("0.1n").to_nanos().unwrap(), 1);
    assert_eq!(Quantity::from("0.0009765625Ki").to_nanos().unwrap(), 1_000_000_000);
    for text in "|Gi|1GB|1K|1ki|1 Gi|1.2.3|1e|1e1.5|0x10|.|1Gi\n|١".split('|') {
        assert!(Quantity::from(text).to_nanos().is_err(), "{text}");
    }
    assert_eq!(json!([Quantity::from(2), Quantity::from("2")]), json!([2, "2"]));
}

#[test]
fn times_are_written_in_utc_and_whole_seconds() {
    let time: Time = "2026-03-01T08:30:00.9+05:30".parse().unwrap();
    assert_eq!(json!(time), "2026-03-01T03:00:00Z");
    for text in
        ["2026-03-01 08:30:00Z", "2026-03-01t08:30:00z", "2026-03-01", "2016-12-31T23:59:60Z"]
    {
        assert!(text.parse::<Time>().is_err(), "{text}");
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_printed_duration_reads_back(nanos in any::<i64>(), shift in 0..64_u32) {
        let duration = GoDuration::from_nanos(nanos >> shift);
        prop_assert_eq!(duration.to_string().parse::<GoDuration>().unwrap(), duration);
    }

    #[test]
    fn suffixes_agree_with_one_another(number in 0..1_000_000_i64) {
        let nanos = |text: String| Quantity::from(text).to_nanos().unwrap();
        prop_assert_eq!(nanos(format!("{number}Mi")), nanos(format!("{}Ki", number * 1024)));
        prop_assert_eq!(nanos(format!("{number}m")), nanos(format!("{number}e-3")));
        prop_assert_eq!(nanos(format!("{number}k")), Quantity::from(number * 1000).to_nanos().unwrap());
    }

    #[test]
    fn a_negated_text_gives_the_negated_amount(text in "[0-9.]{0,25}(e-?[0-9]{1,11}|[KME]i|[hmsµ]{1,2})?") {
        let amount = |text: &str| Quantity::from(text).to_nanos().ok();
        prop_assert_eq!(amount(&format!("-{text}")), amount(&text).map(|nanos| -nanos));
        let length = |text: &str| text.parse().ok().map(|it: GoDuration| it.as_nanos());
        prop_assert_eq!(length(&format!("-{text}")), length(&text).map(|nanos| -nanos));
    }
}
