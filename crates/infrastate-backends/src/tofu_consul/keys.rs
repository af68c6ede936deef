//! Which key holds which state, and the keys that go with it.

use infrastate_storage::{Key, Result};

use crate::names::{self, DEFAULT_WORKSPACE, refuse_unless};

const WORKSPACE_MARK: &str = "-env:";
const LOCK: &str = "/.lock";
const LOCK_INFO: &str = "/.lockinfo";
const PIECES: &str = "/tfstate.";

#[derive(Debug)]
pub(super) struct Keys {
    only_project: Option<String>,
}

/// The key of one state.
pub(super) struct StateKey(String);

impl Keys {
    pub(super) fn new(only_project: Option<String>) -> Self {
        Self { only_project }
    }

    pub(super) fn only_project(&self) -> Option<&str> {
        self.only_project.as_deref()
    }

    /// Fails if the key could also be another state's, a lock's or a piece's.
    pub(super) fn state(&self, key: &Key) -> Result<StateKey> {
        let (project, stack) = (key.query().project(), key.query().stack());
        // The clients take a path that ends in a slash.
        names::check_path(project.strip_suffix('/').unwrap_or(project))?;
        names::check_workspace(stack)?;
        let is_allowed = self.only_project().is_none_or(|only| only == project);
        refuse_unless(is_allowed, "the attribute path limits this storage to another project")?;
        let state = match stack {
            DEFAULT_WORKSPACE => project.to_owned(),
            _ => format!("{project}{WORKSPACE_MARK}{stack}"),
        };
        let rule = "this path belongs to a named workspace; give what follows -env: as the stack";
        refuse_unless(self.names(&state) == (project, stack), rule)?;
        let is_taken = locked_by(&state).is_some() || pieced_by(&state).is_some();
        refuse_unless(!is_taken, "this path belongs to the lock or a piece of another state")?;
        Ok(StateKey(state))
    }

    /// The project and the workspace whose state `key` would be.
    pub(super) fn names<'a>(&self, key: &'a str) -> (&'a str, &'a str) {
        let start = match self.only_project() {
            Some(only) if key.starts_with(only) => only.len(),
            _ => key.rfind('/').map_or(0, |slash| slash + 1),
        };
        match key[start..].split_once(WORKSPACE_MARK) {
            Some((before, stack)) if stack != DEFAULT_WORKSPACE => {
                (&key[..start + before.len()], stack)
            }
            _ => (key, DEFAULT_WORKSPACE),
        }
    }
}

impl StateKey {
    pub(super) fn as_str(&self) -> &str {
        &self.0
    }

    /// What the keys of its lock and its pieces are under.
    pub(super) fn folder(&self) -> &str {
        self.0.trim_end_matches('/')
    }

    pub(super) fn lock(&self) -> String {
        format!("{}{LOCK}", self.folder())
    }

    pub(super) fn lock_info(&self) -> String {
        format!("{}{LOCK_INFO}", self.folder())
    }

    /// The clients delete all that is under the hash, whatever its `name`.
    pub(super) fn piece(&self, hash: &str, name: &str) -> String {
        format!("{}{PIECES}{hash}/{name}", self.folder())
    }
}

/// The folder of the state whose lock `key` is a part of.
pub(super) fn locked_by(key: &str) -> Option<&str> {
    key.strip_suffix(LOCK).or_else(|| key.strip_suffix(LOCK_INFO))
}

/// The folder of the state that `key` is a piece of.
pub(super) fn pieced_by(key: &str) -> Option<&str> {
    let (folder, hash) = key.rsplit_once('/')?.0.rsplit_once(PIECES)?;
    (hash.len() == 32 && hash.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(folder)
}

#[cfg(test)]
mod tests {
    use infrastate_model::StateQuery;
    use proptest::prelude::*;

    use super::*;

    fn name() -> impl Strategy<Value = String> {
        let part = prop::sample::select(&["-env:", "default", "a", "/", "..", ".lock", "é"]);
        prop::collection::vec(part, 1..4).prop_map(|parts| parts.concat())
    }

    proptest! {
        #![proptest_config(infrastate_test_support::seeded(2000))]

        #[test]
        fn no_key_serves_two_purposes(names in prop::collection::btree_set((name(), name()), 30)) {
            let (keys, mut taken) = (Keys::new(None), std::collections::BTreeSet::new());
            for (project, stack) in names {
                if let Ok(state) = keys.state(&Key::state(StateQuery::new(project, stack)?)) {
                    prop_assert!(taken.insert(state.as_str().to_owned()));
                    prop_assert_eq!(locked_by(state.as_str()), None);
                    let piece = state.piece(&"0".repeat(32), "1");
                    prop_assert_eq!(pieced_by(&piece), Some(state.folder()));
                }
            }
        }
    }
}
