//! A number prints as text that parses to it, and agrees with the standard library's readers.

use std::hash::{BuildHasher, RandomState};

use infrastate_cty::Number;

use crate::{accepted, samples};

/// The input is numbers between spaces.
pub fn check(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let numbers: Vec<_> = text.split(' ').take(4).filter_map(read).collect();
    let hasher = RandomState::new();
    for [(left, left_float), (right, right_float)] in numbers.array_windows() {
        if left_float != right_float {
            assert_eq!(left.partial_cmp(right), left_float.partial_cmp(right_float));
        }
        assert_eq!(left.cmp(right), right.cmp(left).reverse());
        assert_eq!(left == right, hasher.hash_one(left) == hasher.hash_one(right));
    }
}

fn read(text: &str) -> Option<(Number, f64)> {
    let number = accepted(text.parse::<Number>());
    if let Ok(integer) = text.parse::<i128>() {
        assert_eq!(number.as_ref().and_then(Number::as_i128), Some(integer));
    }
    let (number, float) = (number?, text.parse::<f64>().unwrap());
    assert_eq!(number.to_f64_lossy(), float);

    let printed = number.to_string();
    assert!(printed.bytes().filter(u8::is_ascii_digit).count() <= 4096);
    assert_eq!(printed.parse::<Number>().unwrap(), number);
    assert_eq!(number.is_integer(), !printed.contains('.'));
    Some((number, float))
}

pub fn seeds() -> Vec<Vec<u8>> {
    samples::texts(&[
        "0 -0 +.5 007.",
        "9007199254740993 -9223372036854775808 18446744073709551616",
        "1.50e-3 15E-4 1e4095 1e999999999",
    ])
}
