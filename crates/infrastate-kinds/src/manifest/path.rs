//! Places in a manifest.

use std::fmt;
use std::sync::Arc;

use infrastate_cty::text::printable;
use serde::{Serialize, Serializer};
use serde_json::Value;

/// A place in a manifest, shown as the API server shows it: `spec.externalClusters[0].name`.
///
/// ```
/// use infrastate_kinds::manifest::FieldPath;
///
/// let path = FieldPath::root().key("spec").key("steps").index(2);
/// assert_eq!(path, "spec.steps[2]");
/// ```
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FieldPath(Vec<Step>);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Step {
    Key(Arc<str>),
    Index(usize),
}

impl FieldPath {
    /// The manifest as a whole, shown as empty text.
    pub fn root() -> Self {
        Self::default()
    }

    /// The field or map entry `name` under this place.
    #[must_use]
    pub fn key(&self, name: impl AsRef<str>) -> Self {
        self.then(Step::Key(name.as_ref().into()))
    }

    /// The list item `index` under this place, counted from 0.
    #[must_use]
    pub fn index(&self, index: usize) -> Self {
        self.then(Step::Index(index))
    }

    /// Whether this is the manifest as a whole.
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether this place is `outer` or lies inside it.
    pub fn starts_with(&self, outer: &FieldPath) -> bool {
        self.0.starts_with(&outer.0)
    }

    /// What `manifest` holds at this place.
    pub fn find<'a>(&self, manifest: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(manifest, |value, step| match step {
            Step::Key(name) => value.get(&**name),
            Step::Index(index) => value.get(index),
        })
    }

    pub(crate) fn steps(&self) -> &[Step] {
        &self.0
    }

    fn then(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Key(name) if position == 0 => f.write_str(&printable(name))?,
                Step::Key(name) => write!(f, ".{}", printable(name))?,
                Step::Index(index) => write!(f, "[{index}]")?,
            }
        }
        Ok(())
    }
}

impl fmt::Debug for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

impl PartialEq<str> for FieldPath {
    fn eq(&self, shown: &str) -> bool {
        self.to_string().as_str() == shown
    }
}

impl PartialEq<&str> for FieldPath {
    fn eq(&self, shown: &&str) -> bool {
        self == *shown
    }
}

impl Serialize for FieldPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
