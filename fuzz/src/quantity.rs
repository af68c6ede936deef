//! A quantity is exact: it agrees with cty's numbers, and its amount spells the same quantity.

use infrastate_cty::Number;
use infrastate_kinds::manifest::Quantity;

use crate::{accepted, samples};

const MOST_NANOS: i128 = i64::MAX as i128 * 1_000_000_000;

pub fn check(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let quantity = Quantity::from(text);
    let Some(nanos) = accepted(quantity.to_nanos()) else { return };
    assert_eq!(Quantity::from(format!("{nanos}n")).to_nanos().unwrap(), nanos);

    let rounded_up = i128::from(quantity.to_units().unwrap()).abs() * 1_000_000_000;
    assert!((0..1_000_000_000).contains(&(rounded_up - nanos.abs())));

    if let Ok(exact) = text.trim_start_matches('-').parse::<Number>() {
        let number = |nanos: i128| format!("{nanos}e-9").parse::<Number>().unwrap();
        assert!(number(nanos.abs() - 1) < exact);
        assert!(exact <= number(nanos.abs()) || nanos.abs() == MOST_NANOS);
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    samples::texts(&["500m", "1.5Ki", "-10Gi", "8Ei", "+.5", "12e6", "1E-10", "3n", "2E"])
}
