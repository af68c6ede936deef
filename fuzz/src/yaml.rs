//! Whatever the YAML reader accepts comes back through each writer, and in each encoding.

use infrastate_cty::Value;

use crate::{accepted, json, samples, utf16};

pub fn check(input: &[u8]) {
    let value = accepted(Value::from_yaml(input));
    if let Ok(text) = str::from_utf8(input)
        && !text.contains(['\0', '\u{feff}'])
    {
        assert_eq!(Value::from_yaml(utf16(text)).ok(), value);
    }
    value.iter().for_each(json::check_writers);
}

pub fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = samples::files(&["kusion"]);
    seeds.extend(samples::texts(&[
        "base: &base {a: 0x1f, b: [0o17, ~]}\nmore:\n  <<: [*base, {c: !!str 1}]\n  ? d\n  : *base\n",
        "%YAML 1.2\n---\n- |+\n  kept\n\n- >-\n  folded\n  text\n- 'it''s'\n- \"\\x41\\N\"\n...\n",
    ]));
    seeds
}
