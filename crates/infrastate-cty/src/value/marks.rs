//! Sensitive marks.
//!
//! Every part of a sensitive value carries the mark itself, so a borrowed part cannot lose it.

use std::sync::Arc;

use super::{Repr, Value};
use crate::{Path, Step, Type};

impl Value {
    /// Whether the value as a whole is sensitive, or was taken from one that is.
    #[inline]
    pub fn is_sensitive(&self) -> bool {
        self.summary.is_sensitive
    }

    /// Whether the value or any part of it is sensitive. Takes constant time.
    #[inline]
    pub fn contains_sensitive(&self) -> bool {
        self.summary.has_sensitive
    }

    /// The value marked sensitive, along with all its parts.
    #[must_use]
    pub fn sensitive(self) -> Self {
        if self.is_sensitive() {
            return self;
        }
        self.map_parts(|_, part| part.clone().sensitive()).with_mark(true)
    }

    /// The value marked sensitive if `condition` holds, and otherwise as it is.
    #[must_use]
    pub fn sensitive_if(self, condition: bool) -> Self {
        if condition { self.sensitive() } else { self }
    }

    /// The value with the part at `path` marked sensitive.
    ///
    /// A path into a set marks the whole set. A path that leads nowhere changes nothing.
    #[must_use]
    pub fn sensitive_at(self, path: &Path) -> Self {
        if self.get_path(path).is_some() { self.mark_along(path.steps()) } else { self }
    }

    fn mark_along(self, steps: &[Step]) -> Self {
        let is_set = matches!(
            &self.repr,
            Repr::Sequence(sequence) if matches!(sequence.declared, Some(Type::Set(_)))
        );
        let Some((step, rest)) = steps.split_first().filter(|_| !is_set && !self.is_sensitive())
        else {
            return self.sensitive();
        };
        let target = match step {
            Step::Index(index) => Some(*index),
            Step::Key(key) => self.entries().position(|(each, _)| each == key),
        };
        self.map_parts(|index, part| {
            if Some(index) == target { part.clone().mark_along(rest) } else { part.clone() }
        })
    }

    /// The value with every sensitive mark removed.
    #[must_use]
    pub fn revealed(&self) -> Self {
        if !self.contains_sensitive() {
            return self.clone();
        }
        self.map_parts(|_, part| part.revealed()).with_mark(false)
    }

    /// The value with `placeholder` for each sensitive part, fit to be written out or shown.
    ///
    /// A list, set or map that holds a sensitive part becomes a tuple or object.
    #[must_use]
    pub fn redacted(&self, placeholder: &Self) -> Self {
        if self.is_sensitive() {
            placeholder.clone()
        } else if !self.contains_sensitive() {
            self.clone()
        } else if let Some(items) = self.as_slice() {
            Self::tuple(items.iter().map(|item| item.redacted(placeholder)))
        } else {
            Self::object(self.entries().map(|(key, item)| (key, item.redacted(placeholder))))
        }
    }

    /// The paths of the outermost sensitive parts.
    pub fn sensitive_paths(&self) -> Vec<Path> {
        let mut found = Vec::new();
        self.find_sensitive(&Path::new(), &mut found);
        found
    }

    /// Every sensitive string, number and bool in the value, to keep their texts out of a log.
    ///
    /// ```
    /// use infrastate_cty::Value;
    ///
    /// let login = Value::object([("key", Value::from("k1").sensitive()), ("user", "ann".into())]);
    /// assert!(login.sensitive_scalars().map(Value::as_str).eq([Some("k1")]));
    /// ```
    pub fn sensitive_scalars(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            loop {
                let value = pending.pop()?;
                match value.repr {
                    _ if !value.contains_sensitive() => {}
                    Repr::Bool(_) | Repr::Number(_) | Repr::String(_) => return Some(value),
                    _ => pending.extend(value.parts()),
                }
            }
        })
    }

    fn find_sensitive(&self, path: &Path, found: &mut Vec<Path>) {
        if self.is_sensitive() {
            return found.push(path.clone());
        }
        let items = self.as_slice().unwrap_or_default().iter().enumerate();
        for (index, item) in items.filter(|(_, item)| item.contains_sensitive()) {
            item.find_sensitive(&path.join(index), found);
        }
        for (key, item) in self.entries().filter(|(_, item)| item.contains_sensitive()) {
            item.find_sensitive(&path.join(key), found);
        }
    }

    fn with_mark(mut self, is_sensitive: bool) -> Self {
        self.summary.is_sensitive = is_sensitive;
        self.summary.has_sensitive = is_sensitive;
        self
    }

    /// A collection rebuilt, unmarked, from changed parts of the same types; any other value as it is.
    pub(crate) fn map_parts(&self, change: impl Fn(usize, &Self) -> Self) -> Self {
        match &self.repr {
            Repr::Sequence(sequence) => {
                let items = sequence.items.iter().enumerate().map(|(nth, item)| change(nth, item));
                Self::sequence(sequence.declared.clone(), items.collect())
            }
            Repr::Mapping(mapping) => {
                let entries = mapping.items.iter().enumerate();
                let entries =
                    entries.map(|(nth, (key, item))| (Arc::clone(key), change(nth, item)));
                Self::mapping(mapping.declared.clone(), entries.collect())
            }
            _ => self.clone(),
        }
    }
}
