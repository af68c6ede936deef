//! Which object holds which state.

use infrastate_storage::{Key, Result};

use crate::names::{self, DEFAULT_WORKSPACE, refuse_unless};
use crate::remote::config_error;

pub(super) const LOCK_SUFFIX: &str = ".tflock";

#[derive(Debug)]
pub(super) struct Keys {
    /// Empty, or ending in a slash.
    pub(super) prefix: String,
    pub(super) only_project: Option<String>,
}

impl Keys {
    pub(super) fn new(prefix: Option<String>, only_project: Option<String>) -> Result<Self> {
        let prefix = match prefix.as_deref().unwrap_or("env:") {
            "" if only_project.is_some() => String::new(),
            "" => {
                return Err(config_error(
                    "with an empty workspace_key_prefix, a workspace cannot be told from a folder; \
                     set the attribute key too",
                ));
            }
            prefix if names::is_plain_path(prefix) => format!("{prefix}/"),
            _ => return Err(config_error("workspace_key_prefix has an empty part, . or ..")),
        };
        Ok(Self { prefix, only_project })
    }

    /// Fails if the object could also be another state's, or a lock.
    pub(super) fn state(&self, key: &Key) -> Result<String> {
        let (project, stack) = (key.query().project(), key.query().stack());
        names::check_path(project)?;
        names::check_workspace(stack)?;
        let is_allowed = self.only_project.as_ref().is_none_or(|only| only == project);
        refuse_unless(is_allowed, "the attribute key limits this storage to another project")?;
        refuse_unless(!project.ends_with(LOCK_SUFFIX), "a key that ends in .tflock is a lock")?;
        if stack != DEFAULT_WORKSPACE {
            return Ok(format!("{}{stack}/{project}", self.prefix));
        }
        let rule = "this key belongs to a named workspace; give that as the stack, and the rest of \
                    the key as the project";
        refuse_unless(self.names(project) == (project, stack), rule)?;
        Ok(project.to_owned())
    }

    pub(super) fn lock(&self, key: &Key) -> Result<String> {
        Ok(format!("{}{LOCK_SUFFIX}", self.state(key)?))
    }

    /// The project and the workspace whose state `object` would be.
    pub(super) fn names<'a>(&self, object: &'a str) -> (&'a str, &'a str) {
        let is_project = self.only_project.as_deref() == Some(object);
        match object.strip_prefix(&self.prefix).and_then(|rest| rest.split_once('/')) {
            Some((workspace, project)) if workspace != DEFAULT_WORKSPACE && !is_project => {
                (project, workspace)
            }
            _ => (object, DEFAULT_WORKSPACE),
        }
    }
}

#[cfg(test)]
mod tests {
    use infrastate_model::StateQuery;
    use proptest::prelude::*;

    use super::*;

    fn name() -> impl Strategy<Value = String> {
        let part = prop::sample::select(&["env:", "default", "a", "b", "..", ".", "", "a.tflock"]);
        prop::collection::vec(part, 1..4).prop_map(|parts| parts.join("/"))
    }

    proptest! {
        #![proptest_config(infrastate_test_support::seeded(2000))]

        /// Which means that no two states share an object.
        #[test]
        fn an_object_gives_back_its_names(
            project in name(),
            stack in prop_oneof![Just("default".to_owned()), name()],
            prefix in prop::sample::select(&["env:", "a/b", ""]),
        ) {
            let keys = Keys::new(Some(prefix.into()), prefix.is_empty().then(|| project.clone()))?;
            let key = StateQuery::new(&project, &stack).map(Key::state);
            if let Some(object) = key.ok().and_then(|key| keys.state(&key).ok()) {
                prop_assert_eq!(keys.names(&object), (&*project, &*stack));
                prop_assert!(!object.ends_with(LOCK_SUFFIX));
            }
        }
    }
}
