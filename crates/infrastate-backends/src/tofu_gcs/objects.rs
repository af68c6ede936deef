//! Which object holds which state.

use infrastate_storage::{Key, Result};

use crate::names::{self, refuse_unless};

pub(super) const STATE_SUFFIX: &str = ".tfstate";
pub(super) const LOCK_SUFFIX: &str = ".tflock";

/// The project of a block with no prefix.
const TOP: &str = ".";

#[derive(Debug)]
pub(super) struct Objects {
    pub(super) only_project: Option<String>,
}

impl Objects {
    pub(super) fn state(&self, key: &Key) -> Result<String> {
        Ok(self.stem(key)? + STATE_SUFFIX)
    }

    pub(super) fn lock(&self, key: &Key) -> Result<String> {
        Ok(self.stem(key)? + LOCK_SUFFIX)
    }

    fn stem(&self, key: &Key) -> Result<String> {
        let (project, stack) = (key.query().project(), key.query().stack());
        if project != TOP {
            names::check_path(project)?;
        }
        names::check_workspace(stack)?;
        let is_allowed = self.only_project.as_ref().is_none_or(|only| only == project);
        refuse_unless(is_allowed, "the attribute prefix limits this storage to another project")?;
        Ok(folder_of(project) + stack)
    }
}

/// What the names of `project`'s objects start with.
pub(super) fn folder_of(project: &str) -> String {
    if project == TOP { String::new() } else { format!("{project}/") }
}

/// The project and the workspace of an object whose name is `stem` and a suffix.
pub(super) fn names_of(stem: &str) -> (&str, &str) {
    stem.rsplit_once('/').unwrap_or((TOP, stem))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_is_cleaned_as_the_clients_clean_it() {
        let cases = [("", "."), ("/", "."), ("/a/b/", "a/b"), ("./a//b", "a/b"), ("a/../b", "b")];
        for (prefix, project) in cases {
            assert_eq!(names::cleaned(prefix), project);
            assert_eq!(names_of(&(folder_of(project) + "blue")), (project, "blue"));
        }
    }
}
