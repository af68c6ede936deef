//! The listings in `tests/api`: one line for each thing that later releases must keep.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// Fails unless the listing `name` has exactly these lines.
///
/// With `INFRASTATE_UPDATE_API=1` it adds the new ones. It never takes one out.
pub fn hold(name: &str, lines: impl IntoIterator<Item = String>) {
    let lines: Vec<String> = lines.into_iter().collect();
    assert!(!lines.is_empty(), "{name} has nothing to list");

    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../api/{name}.txt"));
    let listed = fs::read_to_string(&path).unwrap_or_default();
    let listed: BTreeSet<&str> = listed.lines().collect();
    let present: BTreeSet<&str> = lines.iter().map(String::as_str).collect();

    let gone: Vec<_> = listed.difference(&present).collect();
    assert!(gone.is_empty(), "{name} has lost these, which programs may use: {gone:#?}");

    if std::env::var_os("INFRASTATE_UPDATE_API").is_some() {
        fs::write(&path, lines.join("\n") + "\n").unwrap();
    } else {
        let new: Vec<_> = present.difference(&listed).collect();
        assert!(
            new.is_empty(),
            "{name} has gained these; INFRASTATE_UPDATE_API=1 lists them: {new:#?}"
        );
    }
}
