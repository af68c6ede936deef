//! Finds the cases, runs each one and reports the score.

use std::fmt::Debug;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use infrastate_cty::Value;

/// A case passes, or says how it differs. `?` works on any error and on `Err(text.into())`.
pub(crate) type Outcome = Result<(), Box<dyn std::error::Error>>;

/// A file or folder among the cases.
pub(crate) fn path(relative: &str) -> PathBuf {
    match std::env::var_os("INFRASTATE_VECTORS").filter(|folder| !folder.is_empty()) {
        // Cargo runs tests in their package, but people type paths from the workspace's root.
        Some(folder) => {
            PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..").join(folder).join(relative)
        }
        None => infrastate_test_support::data::path(relative),
    }
}

/// The text of a file among the cases.
pub(crate) fn read(relative: &str) -> String {
    let path = path(relative);
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// Checks each line of `NAME.jsonl`. The check gets the text, to read it as exactly as it needs.
pub(crate) fn replay_lines(name: &str, check: impl Fn(&str) -> Outcome) {
    let text = read(&format!("{name}.jsonl"));
    let lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    let cases = lines.map(|(line, number)| {
        let case = Value::from_json(line).unwrap_or_default();
        let title = case.get("name").and_then(Value::as_str).unwrap_or("case");
        (format!("{title} (line {number})"), line)
    });
    replay(name, cases, check);
}

/// Checks every titled case and prints `NAME: P/N`. Fails if any differs or panics, or there is none.
pub(crate) fn replay<C>(
    name: &str,
    cases: impl IntoIterator<Item = (String, C)>,
    check: impl Fn(C) -> Outcome,
) {
    let mut total = 0;
    let mut differences = Vec::new();
    for (title, case) in cases {
        total += 1;
        let outcome = catch_unwind(AssertUnwindSafe(|| check(case)));
        if let Err(difference) = outcome.unwrap_or_else(|_| Err("panicked".into())) {
            differences.push(format!("{title}: {difference}"));
        }
    }
    // The test runner captures `println!`, but not a direct write.
    let score = format!("\n{name}: {}/{total}\n", total - differences.len());
    std::io::stdout().write_all(score.as_bytes()).unwrap();
    assert!(total > 0, "{name} has no cases");
    assert!(differences.is_empty(), "these cases differ:\n{}", differences.join("\n"));
}

/// Passes if the two are equal, and otherwise shows both.
pub(crate) fn same<T: PartialEq + Debug>(what: &str, got: T, expected: T) -> Outcome {
    if got == expected {
        return Ok(());
    }
    Err(format!("{what} is {got:?}, expected {expected:?}").into())
}
