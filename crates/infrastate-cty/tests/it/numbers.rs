use std::hash::{BuildHasher, RandomState};

use infrastate_cty::{ErrorKind, Number, Type, Value, strategies};
use infrastate_test_support::seeded;
use proptest::prelude::*;

fn number(text: &str) -> Number {
    text.parse().unwrap()
}

#[test]
fn prints_in_full() {
    for (text, printed) in [
        ("1.50", "1.5"),
        ("+007", "7"),
        ("-.5e-2", "-0.005"),
        ("12e20", "1200000000000000000000"),
        ("-9223372036854775808.0", "-9223372036854775808"),
        ("0e999999999999999999999", "0"),
        ("-0.0", "-0"),
    ] {
        assert_eq!(number(text).to_string(), printed);
    }
}

#[test]
fn negative_zero_is_zero() {
    let hasher = RandomState::new();
    assert_eq!(number("-0"), number("0"));
    assert_eq!(hasher.hash_one(number("-0")), hasher.hash_one(number("0")));
    assert_eq!(number("-0").as_u64(), Some(0));
}

#[test]
fn holds_4096_digits_and_no_more() {
    for longest in ["1e4095", "1e-4095", &"9".repeat(4096)] {
        assert_eq!(number(longest).to_string().replace('.', "").len(), 4096);
    }
    let huge = format!("1e{}", "9".repeat(40));
    for text in ["1e4096", "1e-4096", "1e999999999", "-1e-999999999", &huge, &"9".repeat(4097)] {
        assert_eq!(text.parse::<Number>().unwrap_err().kind(), ErrorKind::Limit, "{text}");
    }
}

#[test]
fn reads_binary_exponents_only_in_conversion() {
    let converted = |text: &str| Value::from(text).convert(&Type::Number);
    assert_eq!(converted("1.5p-3").unwrap().to_string(), "0.1875");
    assert_eq!(converted("-1P64").unwrap().to_string(), "-18446744073709551616");
    assert_eq!(converted("1p-30").unwrap().to_string(), "0.000000000931322574615478515625");
    assert_eq!(converted("1p2000000000").unwrap_err().kind(), ErrorKind::Limit);
    assert_eq!("1p4".parse::<Number>().unwrap_err().kind(), ErrorKind::Syntax);
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn text_round_trips(original in strategies::number()) {
        prop_assert_eq!(number(&original.to_string()), original);
    }

    #[test]
    fn integers_keep_their_value_and_order(a: i128, b: i64, shift in 0..127, places in 0..40) {
        let (a, b) = (a >> shift, i128::from(b));
        prop_assert_eq!(Number::from(a).as_i128(), Some(a));
        prop_assert_eq!(Number::from(a).as_i64(), i64::try_from(a).ok());
        let scaled = |integer| number(&format!("{integer}e-{places}"));
        prop_assert_eq!(scaled(a).cmp(&scaled(b)), a.cmp(&b));
    }

    #[test]
    fn floats_round_trip(float in any::<f64>().prop_filter("finite", |float| float.is_finite())) {
        prop_assert_eq!(Number::try_from(float)?.as_f64(), Some(float));
    }
}
