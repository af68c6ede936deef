//! Making values.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use super::{Collection, Entry, Repr, Summary, Value, set};
use crate::{Error, Number, Result, Type};

impl Value {
    /// A null of no particular type, as JSON's `null` is.
    pub fn null() -> Self {
        Self::leaf(Repr::Null(Type::Dynamic))
    }

    /// A null of type `ty`.
    pub fn null_of(ty: Type) -> Self {
        Self::null_exactly(ty.without_optional())
    }

    /// A placeholder for a value of type `ty` that is not known yet.
    pub fn unknown(ty: Type) -> Self {
        let summary = Summary { has_unknown: true, ..Summary::default() };
        Self { summary, repr: Repr::Unknown(ty.without_optional()) }
    }

    /// A tuple, whose elements may differ in type.
    pub fn tuple(elements: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self::sequence(None, elements.into_iter().map(Into::into).collect())
    }

    /// An object, whose attributes may differ in type. Of two with one name, the last is kept.
    pub fn object(
        attributes: impl IntoIterator<Item = (impl Into<Arc<str>>, impl Into<Self>)>,
    ) -> Self {
        Self::mapping(None, sorted(attributes))
    }

    /// The object with no attributes.
    pub fn empty_object() -> Self {
        Self::mapping(None, Vec::new())
    }

    /// A list of `element`s.
    ///
    /// # Errors
    ///
    /// If an item has another type. Nothing is converted, but a plain null takes the type.
    pub fn list(element: Type, items: impl IntoIterator<Item = impl Into<Self>>) -> Result<Self> {
        Self::list_exactly(element.without_optional(), items.into_iter().map(Into::into).collect())
    }

    /// A set of `element`s, sorted and without repeats. A sensitive item makes all of it sensitive.
    ///
    /// # Errors
    ///
    /// As for [`list`](Self::list).
    pub fn set(element: Type, items: impl IntoIterator<Item = impl Into<Self>>) -> Result<Self> {
        Self::set_exactly(element.without_optional(), items.into_iter().map(Into::into).collect())
    }

    /// A map of `element`s. Of two entries with one key, the last is kept.
    ///
    /// # Errors
    ///
    /// As for [`list`](Self::list).
    pub fn map(
        element: Type,
        entries: impl IntoIterator<Item = (impl Into<Arc<str>>, impl Into<Self>)>,
    ) -> Result<Self> {
        Self::map_exactly(element.without_optional(), sorted(entries))
    }
}

/// Constructors for a type that is known to have no optional attributes, which spares a walk over it.
impl Value {
    pub(crate) fn null_exactly(ty: Type) -> Self {
        Self::leaf(Repr::Null(ty))
    }

    pub(crate) fn list_exactly(element: Type, items: Vec<Self>) -> Result<Self> {
        let items = all_of_type(&element, items)?;
        Ok(Self::sequence(Some(Type::list(element)), items))
    }

    pub(crate) fn set_exactly(element: Type, items: Vec<Self>) -> Result<Self> {
        let items = all_of_type(&element, items)?;
        let is_sensitive = items.iter().any(Self::contains_sensitive);
        let set = Self::sequence(Some(Type::set(element)), set::arranged(&items));
        Ok(set.sensitive_if(is_sensitive))
    }

    /// `entries` are sorted and distinct.
    pub(crate) fn map_exactly(element: Type, entries: Vec<Entry>) -> Result<Self> {
        let entries = entries.into_iter().map(|(key, item)| {
            let item = item.of_type(&element).map_err(|error| error.within(&*key))?;
            Ok((key, item))
        });
        let entries = entries.collect::<Result<_>>()?;
        Ok(Self::mapping(Some(Type::map(element)), entries))
    }

    fn of_type(self, ty: &Type) -> Result<Self> {
        let is_sensitive = self.is_sensitive();
        match &self.repr {
            Repr::Null(Type::Dynamic) => {
                Ok(Self::null_exactly(ty.clone()).sensitive_if(is_sensitive))
            }
            Repr::Unknown(Type::Dynamic) => {
                Ok(Self::unknown(ty.clone()).sensitive_if(is_sensitive))
            }
            _ if self.ty() == ty => Ok(self),
            // The type of a sensitive object would show its keys.
            _ if self.contains_sensitive() => Err(Error::mismatch(ty.noun(), "another type")),
            _ => Err(Error::mismatch(ty, self.ty())),
        }
    }
}

impl Value {
    fn leaf(repr: Repr) -> Self {
        Self { summary: Summary::default(), repr }
    }

    pub(super) fn sequence(declared: Option<Type>, items: Vec<Self>) -> Self {
        let summary = Summary::around(items.iter());
        Self { summary, repr: Repr::Sequence(Collection::new(declared, items)) }
    }

    /// Lookups and comparisons need `entries` sorted and distinct. The writers do not.
    pub(crate) fn mapping(declared: Option<Type>, entries: Vec<Entry>) -> Self {
        let summary = Summary::around(entries.iter().map(|(_, value)| value));
        Self { summary, repr: Repr::Mapping(Collection::new(declared, entries)) }
    }
}

fn all_of_type(ty: &Type, items: Vec<Value>) -> Result<Vec<Value>> {
    let checked = |(index, item): (usize, Value)| item.of_type(ty).map_err(|e| e.within(index));
    items.into_iter().enumerate().map(checked).collect()
}

fn sorted(
    entries: impl IntoIterator<Item = (impl Into<Arc<str>>, impl Into<Value>)>,
) -> Vec<Entry> {
    let mut entries: Vec<Entry> =
        entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
    if !entries.is_sorted_by(|left, right| left.0 < right.0) {
        entries.reverse();
        entries.sort_by(|left, right| left.0.cmp(&right.0));
        entries.dedup_by(|left, right| left.0 == right.0);
    }
    entries
}

impl<T> Collection<T> {
    fn new(declared: Option<Type>, items: Vec<T>) -> Arc<Self> {
        Arc::new(Self { declared, implied: OnceLock::new(), items: items.into() })
    }
}

impl Summary {
    fn around<'a>(items: impl Iterator<Item = &'a Value>) -> Self {
        items.fold(Self { depth: 1, ..Self::default() }, |all, item| Self {
            is_sensitive: false,
            has_sensitive: all.has_sensitive || item.summary.has_sensitive,
            has_unknown: all.has_unknown || item.summary.has_unknown,
            depth: all.depth.max(item.summary.depth.saturating_add(1)),
        })
    }
}

/// A null of no particular type.
impl Default for Value {
    fn default() -> Self {
        Self::null()
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::leaf(Repr::Bool(flag))
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        Self::leaf(Repr::Number(number))
    }
}

/// Fails for NaN and infinities.
impl TryFrom<f64> for Value {
    type Error = Error;

    fn try_from(float: f64) -> Result<Self> {
        Number::try_from(float).map(Self::from)
    }
}

impl From<Arc<str>> for Value {
    fn from(text: Arc<str>) -> Self {
        Self::leaf(Repr::String(text))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Arc::<str>::from(text).into()
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&String> for Value {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<&Value> for Value {
    fn from(value: &Value) -> Self {
        value.clone()
    }
}

/// `None` becomes a null of no particular type.
impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(option: Option<T>) -> Self {
        option.map_or_else(Self::null, Into::into)
    }
}

/// Makes a tuple.
impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(elements: Vec<T>) -> Self {
        Self::tuple(elements)
    }
}

/// Makes an object.
impl<K: Into<Arc<str>>, T: Into<Value>> From<BTreeMap<K, T>> for Value {
    fn from(attributes: BTreeMap<K, T>) -> Self {
        Self::object(attributes)
    }
}

/// Makes an object.
impl<K: Into<Arc<str>>, T: Into<Value>, S> From<HashMap<K, T, S>> for Value {
    fn from(attributes: HashMap<K, T, S>) -> Self {
        Self::object(attributes)
    }
}
