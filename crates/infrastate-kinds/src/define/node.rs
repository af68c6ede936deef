//! A cursor for rules that run on manifests of any shape.

use std::fmt;

use serde_json::Value;

use crate::manifest::{FieldPath, GoDuration, Quantity};

/// A place in a raw manifest and what it holds, if anything. `null` counts as absent.
///
/// The typed getters give `None` for a value of another type. The schema reports that, so a rule
/// just skips it.
#[derive(Clone)]
pub(crate) struct Node<'a> {
    value: &'a Value,
    path: FieldPath,
}

impl<'a> Node<'a> {
    /// The manifest as a whole.
    pub(crate) fn root(value: &'a Value) -> Self {
        Self { value, path: FieldPath::root() }
    }

    /// The field or map entry `name`.
    pub(crate) fn get(&self, name: &str) -> Self {
        Self { value: &self.value[name], path: self.path.key(name) }
    }

    /// The field at a dotted path, such as `spec.storage.size`.
    pub(crate) fn at(&self, names: &str) -> Self {
        names.split('.').fold(self.clone(), |node, name| node.get(name))
    }

    /// The items of a list.
    pub(crate) fn items(&self) -> impl Iterator<Item = Node<'a>> + use<'a> {
        let path = self.path.clone();
        let items = self.value.as_array().into_iter().flatten().enumerate();
        items.map(move |(index, value)| Node { value, path: path.index(index) })
    }

    /// The entries of an object, those that hold `null` included.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (&'a str, Node<'a>)> + use<'a> {
        let path = self.path.clone();
        let entries = self.value.as_object().into_iter().flatten();
        entries.map(move |(name, value)| (name.as_str(), Node { value, path: path.key(name) }))
    }

    /// Where this is.
    pub(crate) fn path(&self) -> &FieldPath {
        &self.path
    }

    /// The value, which is `null` if absent.
    pub(crate) fn value(&self) -> &'a Value {
        self.value
    }

    /// Whether there is a value of any type, like CEL's `has`.
    pub(crate) fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    /// Whether there is a value other than `""`, `[]`, `{}` and `false`: Go's zero values.
    pub(crate) fn is_filled(&self) -> bool {
        match self.value {
            Value::Null => false,
            Value::Bool(flag) => *flag,
            Value::Number(_) => true,
            Value::String(text) => !text.is_empty(),
            Value::Array(items) => !items.is_empty(),
            Value::Object(fields) => !fields.is_empty(),
        }
    }

    /// Whether the value is an object.
    pub(crate) fn is_object(&self) -> bool {
        self.value.is_object()
    }

    /// The string.
    pub(crate) fn as_str(&self) -> Option<&'a str> {
        self.value.as_str()
    }

    /// The string, unless it is empty.
    pub(crate) fn text(&self) -> Option<&'a str> {
        self.as_str().filter(|text| !text.is_empty())
    }

    /// The boolean.
    pub(crate) fn as_bool(&self) -> Option<bool> {
        self.value.as_bool()
    }

    /// The integer. `3.0` is one, because kubectl sends it as `3`.
    pub(crate) fn as_i64(&self) -> Option<i64> {
        integer(self.value)
    }

    /// The Go duration.
    pub(crate) fn as_duration(&self) -> Option<GoDuration> {
        self.as_str()?.parse().ok()
    }

    /// The quantity, in billionths of a unit.
    pub(crate) fn as_nanos(&self) -> Option<i128> {
        let quantity = self.as_i64().map(Quantity::from).or_else(|| self.as_str().map(Into::into));
        quantity?.to_nanos().ok()
    }
}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {:?}", describe(self.value), self.path)
    }
}

pub(crate) fn integer(value: &Value) -> Option<i64> {
    const EXACT: f64 = (1_u64 << 53) as f64;
    value.as_i64().or_else(|| {
        value.as_f64().filter(|n| n.fract() == 0.0 && n.abs() <= EXACT).map(|n| n as i64)
    })
}

/// The type of `value`, in words.
pub(crate) fn describe(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}
