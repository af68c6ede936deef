//! Which blob holds which state.

use infrastate_storage::{Key, Result};

use crate::names::{self, DEFAULT_WORKSPACE, refuse_unless};

/// It stands between a key and a workspace, with no slash.
const JOINT: &str = "env:";

#[derive(Debug)]
pub(super) struct BlobNames {
    pub(super) only_project: Option<String>,
}

impl BlobNames {
    /// Fails if the blob could also be another state's.
    pub(super) fn blob(&self, key: &Key) -> Result<String> {
        let (project, stack) = (key.query().project(), key.query().stack());
        names::check_path(project)?;
        names::check_workspace(stack)?;
        let is_allowed = self.only_project.as_ref().is_none_or(|only| only == project);
        refuse_unless(is_allowed, "the attribute key limits this storage to another project")?;
        let blob = match stack {
            DEFAULT_WORKSPACE => project.to_owned(),
            _ => format!("{project}{JOINT}{stack}"),
        };
        refuse_unless(
            !blob.contains('\\') && !blob.split('/').any(|part| part.ends_with('.')),
            "Azure changes a name that has a backslash, or a part that ends in a dot",
        )?;
        refuse_unless(
            self.names_of(&blob) == (project, stack),
            "this key belongs to a named workspace; give what follows env: as the stack, or set the \
             attribute key",
        )?;
        Ok(blob)
    }

    /// The project and the workspace whose state `blob` would be.
    pub(super) fn names_of<'a>(&self, blob: &'a str) -> (&'a str, &'a str) {
        // A workspace has no slash, and a key does not end in one.
        let last_part = blob.rfind('/').map_or(0, |slash| slash + 1);
        let earliest = match &self.only_project {
            Some(only) if blob.starts_with(only) => only.len().max(last_part + 1),
            _ => last_part + 1,
        };
        let joint = blob.match_indices(JOINT).find(|(at, _)| *at >= earliest);
        match joint.map(|(at, _)| (&blob[..at], &blob[at + JOINT.len()..])) {
            None | Some((_, "" | DEFAULT_WORKSPACE)) => (blob, DEFAULT_WORKSPACE),
            Some(names) => names,
        }
    }
}

#[cfg(test)]
mod tests {
    use infrastate_model::StateQuery;
    use proptest::prelude::*;

    use super::*;

    fn name() -> impl Strategy<Value = String> {
        let part = prop::sample::select(&["env:", "default", "a", "é", "/"]);
        prop::collection::vec(part, 1..4).prop_map(|parts| parts.concat())
    }

    proptest! {
        #![proptest_config(infrastate_test_support::seeded(1000))]

        #[test]
        fn with_its_key_set_every_plain_state_has_the_clients_blob(project in name(), stack in name()) {
            let key = Key::state(StateQuery::new(&project, &stack)?);
            let found = BlobNames { only_project: Some(project.clone()) }.blob(&key).ok();
            let suffix = if stack == "default" { String::new() } else { format!("env:{stack}") };
            let is_plain = names::is_plain_path(&project) && names::is_segment(&stack);
            prop_assert_eq!(found, is_plain.then(|| project + &suffix));
        }
    }
}
