//! Values and what can be asked of them.

mod build;
mod display;
mod marks;
mod set;

use std::sync::{Arc, OnceLock};

pub(crate) use display::{Quoted, write_separated};

use crate::{Number, Path, Step, Type};

/// An immutable value with a [`Type`]. Any part of it may be null, unknown or sensitive.
///
/// Cloning takes constant time, whatever the size. `Display` and `Debug` never show a sensitive
/// part; the accessors and the JSON and YAML writers give it in clear. Two values are equal when
/// their types, contents and marks are, so a list never equals a tuple.
///
/// ```
/// use infrastate_cty::Value;
///
/// let db = Value::object([("port", Value::from(5432)), ("key", Value::from("k1").sensitive())]);
/// assert_eq!(db.get("port").and_then(Value::as_u64), Some(5432));
/// assert_eq!(db.to_string(), r#"{"key": (sensitive), "port": 5432}"#);
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Value {
    summary: Summary,
    repr: Repr,
}

/// What would otherwise take a walk over the whole value to find out.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Summary {
    is_sensitive: bool,
    has_sensitive: bool,
    has_unknown: bool,
    depth: u8,
}

#[derive(Clone, PartialEq, Eq)]
enum Repr {
    Null(Type),
    Unknown(Type),
    Bool(bool),
    Number(Number),
    String(Arc<str>),
    Sequence(Arc<Collection<Value>>),
    Mapping(Arc<Collection<Entry>>),
}

pub(crate) type Entry = (Arc<str>, Value);

struct Collection<T> {
    /// The type of a list, set or map. That of a tuple or object follows from its items.
    declared: Option<Type>,
    implied: OnceLock<Type>,
    /// Entries are sorted by key.
    items: Box<[T]>,
}

impl<T: PartialEq> PartialEq for Collection<T> {
    fn eq(&self, other: &Self) -> bool {
        self.declared == other.declared && self.items == other.items
    }
}

impl<T: Eq> Eq for Collection<T> {}

/// The outermost layer of a [`Value`], to match on. Its `Debug` shows no content.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum View<'a> {
    /// A null of any type.
    Null,
    /// A value that is not known yet.
    Unknown,
    /// A bool.
    Bool(bool),
    /// A number.
    Number(&'a Number),
    /// A string.
    String(&'a str),
    /// A list, set or tuple.
    Sequence(&'a [Value]),
    /// A map or object: its keys and values, in order of key.
    Mapping(&'a [(Arc<str>, Value)]),
}

impl Value {
    /// The outermost layer, to match on.
    #[inline]
    pub fn view(&self) -> View<'_> {
        match &self.repr {
            Repr::Null(_) => View::Null,
            Repr::Unknown(_) => View::Unknown,
            Repr::Bool(flag) => View::Bool(*flag),
            Repr::Number(number) => View::Number(number),
            Repr::String(text) => View::String(text),
            Repr::Sequence(sequence) => View::Sequence(&sequence.items),
            Repr::Mapping(mapping) => View::Mapping(&mapping.items),
        }
    }

    /// The value's type. That of a tuple or object is worked out once and then kept.
    pub fn ty(&self) -> &Type {
        match &self.repr {
            Repr::Null(ty) | Repr::Unknown(ty) => ty,
            Repr::Bool(_) => &Type::Bool,
            Repr::Number(_) => &Type::Number,
            Repr::String(_) => &Type::String,
            Repr::Sequence(sequence) => {
                sequence.ty(|items| Type::tuple(items.iter().map(|item| item.ty().clone())))
            }
            Repr::Mapping(mapping) => mapping.ty(|entries| {
                Type::object(entries.iter().map(|(key, item)| (Arc::clone(key), item.ty().clone())))
            }),
        }
    }

    /// Whether the value is a null, of any type.
    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self.repr, Repr::Null(_))
    }

    /// Whether the value as a whole is not known yet.
    #[inline]
    pub fn is_unknown(&self) -> bool {
        matches!(self.repr, Repr::Unknown(_))
    }

    /// Whether the value or any part of it is not known yet. Takes constant time.
    #[inline]
    pub fn contains_unknown(&self) -> bool {
        self.summary.has_unknown
    }

    /// The bool, if the value is one.
    #[inline]
    pub fn as_bool(&self) -> Option<bool> {
        if let Repr::Bool(flag) = self.repr { Some(flag) } else { None }
    }

    /// The number, if the value is one.
    #[inline]
    pub fn as_number(&self) -> Option<&Number> {
        if let Repr::Number(number) = &self.repr { Some(number) } else { None }
    }

    /// The number, if the value is an integer that fits an `i64`.
    pub fn as_i64(&self) -> Option<i64> {
        self.as_number()?.as_i64()
    }

    /// The number, if the value is an integer that fits a `u64`.
    pub fn as_u64(&self) -> Option<u64> {
        self.as_number()?.as_u64()
    }

    /// The text, if the value is a string.
    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        if let Repr::String(text) = &self.repr { Some(text) } else { None }
    }

    /// The elements, if the value is a list, set or tuple.
    #[inline]
    pub fn as_slice(&self) -> Option<&[Self]> {
        if let Repr::Sequence(sequence) = &self.repr { Some(&sequence.items) } else { None }
    }

    /// The keys and values in order of key, if the value is a map or object.
    #[inline]
    pub fn as_entries(&self) -> Option<&[(Arc<str>, Self)]> {
        if let Repr::Mapping(mapping) = &self.repr { Some(&mapping.items) } else { None }
    }

    /// The keys and values of a map or object, in order of key. Any other value has none.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = (&str, &Self)> + Clone {
        self.as_entries().unwrap_or_default().iter().map(|(key, value)| (&**key, value))
    }

    /// The value under `key` in a map or object.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&Self> {
        let entries = self.as_entries()?;
        let index = entries.binary_search_by(|(each, _)| (**each).cmp(key)).ok()?;
        Some(&entries[index].1)
    }

    /// The part that `path` leads to.
    pub fn get_path(&self, path: &Path) -> Option<&Self> {
        path.steps().iter().try_fold(self, |value, step| match step {
            Step::Key(key) => value.get(key),
            Step::Index(index) => value.as_slice()?.get(*index),
        })
    }

    /// A collection with each element or entry replaced by what `change` gives for it.
    ///
    /// Any other value is returned as it is, and a sensitive collection stays sensitive. A list, set
    /// or map keeps its type if the new parts fit it, and otherwise becomes a tuple or object.
    ///
    /// ```
    /// use infrastate_cty::Value;
    ///
    /// let ports = Value::from_json(r#"{"http": 80, "https": 443}"#)?;
    /// let named = ports.rebuild(|_, port| format!("tcp/{port}").into());
    /// assert_eq!(named.to_string(), r#"{"http": "tcp/80", "https": "tcp/443"}"#);
    /// # Ok::<(), infrastate_cty::Error>(())
    /// ```
    #[must_use]
    pub fn rebuild(&self, mut change: impl FnMut(Step, &Self) -> Self) -> Self {
        let rebuilt = match &self.repr {
            Repr::Sequence(sequence) => {
                let items = sequence.items.iter().enumerate();
                let items: Vec<_> = items.map(|(nth, item)| change(nth.into(), item)).collect();
                let typed = match &sequence.declared {
                    Some(Type::List(element)) => Self::list((**element).clone(), &items).ok(),
                    Some(Type::Set(element)) => Self::set((**element).clone(), &items).ok(),
                    _ => None,
                };
                typed.unwrap_or_else(|| Self::tuple(items))
            }
            Repr::Mapping(mapping) => {
                let entries: Vec<_> =
                    self.entries().map(|(key, part)| (key, change(key.into(), part))).collect();
                let typed = match &mapping.declared {
                    Some(Type::Map(element)) => {
                        Self::map((**element).clone(), entries.clone()).ok()
                    }
                    _ => None,
                };
                typed.unwrap_or_else(|| Self::object(entries))
            }
            _ => return self.clone(),
        };
        rebuilt.sensitive_if(self.is_sensitive())
    }

    /// The elements of a sequence, or the values of a mapping.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &Self> {
        self.as_slice().unwrap_or_default().iter().chain(self.entries().map(|(_, item)| item))
    }

    /// How many collections lie inside one another, counted up to 255.
    pub(crate) fn depth(&self) -> usize {
        self.summary.depth.into()
    }

    /// What sort of value this is, for messages.
    pub(crate) fn noun(&self) -> &'static str {
        match &self.repr {
            Repr::Null(_) => "null",
            Repr::Sequence(sequence) => sequence.declared.as_ref().map_or("a tuple", Type::noun),
            Repr::Mapping(mapping) => mapping.declared.as_ref().map_or("an object", Type::noun),
            _ => self.ty().noun(),
        }
    }
}

impl<T> Collection<T> {
    fn ty(&self, imply: impl FnOnce(&[T]) -> Type) -> &Type {
        self.declared.as_ref().unwrap_or_else(|| self.implied.get_or_init(|| imply(&self.items)))
    }
}
