//! A nested value as the rows of a table.

use std::ops::Range;

use infrastate_cty::{Path, Step, Value};

/// The parts that get rows of their own. The keys and the length of a sensitive value are secret.
fn parts(value: &Value) -> impl Iterator<Item = (Step, &Value)> {
    let items = value.as_slice().unwrap_or_default().iter().enumerate();
    let items = items.map(|(index, item)| (Step::from(index), item));
    let entries = value.entries().map(|(key, part)| (Step::from(key), part));
    items.chain(entries).take_while(|_| !value.is_sensitive())
}

/// How many rows the parts of `value` take.
pub(super) fn count(value: &Value) -> usize {
    parts(value).map(|(_, part)| count(part).max(1)).sum()
}

/// The `rows` of the parts of `value`.
pub(super) fn within(value: &Value, rows: Range<usize>) -> Vec<(Path, &Value)> {
    let mut walk = Walk { rows, passed: 0, path: Path::new(), found: Vec::new() };
    walk.enter(value);
    walk.found
}

struct Walk<'a> {
    rows: Range<usize>,
    passed: usize,
    path: Path,
    found: Vec<(Path, &'a Value)>,
}

impl<'a> Walk<'a> {
    fn enter(&mut self, value: &'a Value) {
        for (step, part) in parts(value) {
            if self.passed >= self.rows.end {
                return;
            }
            self.path.push(step);
            if parts(part).next().is_some() {
                self.enter(part);
            } else {
                if self.rows.contains(&self.passed) {
                    self.found.push((self.path.clone(), part));
                }
                self.passed += 1;
            }
            self.path.pop();
        }
    }
}
