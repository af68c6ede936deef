//! The flat attributes of versions 1 to 3 as nested values.
//!
//! `ports.#` is the length of a list or a set, and `tags.%` that of a map, whose keys may hold dots.

use std::collections::{BTreeMap, BTreeSet};

use infrastate_cty::Value;

/// No schema nests this deeply. What lies below stays flat.
const DEEPEST: usize = 32;

type Flat<'a> = Vec<(&'a str, &'a Value)>;

/// The object `flat` with its lists and maps put together. Marks are kept.
pub(crate) fn nest(flat: &Value) -> Value {
    object(flat.entries().collect(), 0).sensitive_if(flat.is_sensitive())
}

fn part(mut flat: Flat<'_>, depth: usize) -> Value {
    match flat.as_slice() {
        [("", leaf)] => (*leaf).clone(),
        _ if depth >= DEEPEST => Value::object(flat),
        _ if flat.iter().any(|(key, _)| *key == "#") => list(flat, depth),
        _ => {
            flat.retain(|(key, _)| *key != "%");
            object(flat, depth)
        }
    }
}

fn object(flat: Flat<'_>, depth: usize) -> Value {
    let lengths =
        flat.iter().filter_map(|(key, _)| key.strip_suffix(".#").or(key.strip_suffix(".%")));
    let collections: BTreeSet<&str> = lengths.collect();
    let mut members: BTreeMap<&str, Flat<'_>> = BTreeMap::new();
    for (key, value) in flat {
        let split = key.split_once('.').filter(|(name, _)| collections.contains(name));
        let (name, rest) = split.unwrap_or((key, ""));
        members.entry(name).or_default().push((rest, value));
    }
    Value::object(members.into_iter().map(|(name, flat)| (name, part(flat, depth + 1))))
}

/// The elements of a set are numbered by their hashes.
fn list(flat: Flat<'_>, depth: usize) -> Value {
    let mut elements: BTreeMap<(usize, &str), Flat<'_>> = BTreeMap::new();
    for (key, value) in flat.into_iter().filter(|(key, _)| *key != "#") {
        let (number, rest) = key.split_once('.').unwrap_or((key, ""));
        elements.entry((number.len(), number)).or_default().push((rest, value));
    }
    Value::tuple(elements.into_values().map(|flat| part(flat, depth + 1)))
}
