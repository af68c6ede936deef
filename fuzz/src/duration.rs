//! A duration keeps its length through Go's form, and its spelling through serde.

use infrastate_kinds::manifest::GoDuration;

use crate::{accepted, samples};

pub fn check(input: &[u8]) {
    if let Some(nanos) = input.first_chunk() {
        check_printed(&GoDuration::from_nanos(i64::from_le_bytes(*nanos)));
    }
    let Ok(text) = str::from_utf8(input) else { return };
    let Some(duration) = accepted(text.parse::<GoDuration>()) else { return };
    check_printed(&duration);
    assert_eq!(serde_json::to_value(&duration).unwrap(), text);
    if !text.starts_with(['+', '-']) {
        let negated: GoDuration = format!("-{text}").parse().unwrap();
        assert_eq!(negated.as_nanos(), -duration.as_nanos());
    }
}

fn check_printed(duration: &GoDuration) {
    assert_eq!(duration.to_string().parse::<GoDuration>().unwrap(), *duration);
}

pub fn seeds() -> Vec<Vec<u8>> {
    samples::texts(&["0", "+1h30m", "1.5s.5ms", "3\u{b5}s7ns", "-2562047h47m16.854775808s"])
}
