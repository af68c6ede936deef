//! Types and type constraints.

mod constant;
mod display;
mod parse;
mod scanner;
pub(crate) mod schema;

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::Value;

/// The type of a [`Value`], or a constraint to convert one to.
///
/// A constraint may hold [`Dynamic`](Self::Dynamic) and optional attributes. It prints as a type
/// expression, such as `map(object({port = optional(number, 80)}))`. Cloning is cheap.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Type {
    /// `any` in a constraint; in a value, the type of a null or unknown that has no other.
    Dynamic,
    /// `true` or `false`.
    Bool,
    /// An exact decimal.
    Number,
    /// Unicode text.
    String,
    /// A sequence of values of one type.
    List(Arc<Type>),
    /// Distinct values of one type.
    Set(Arc<Type>),
    /// Values of one type under text keys.
    Map(Arc<Type>),
    /// A fixed number of values, each with its own type.
    Tuple(Arc<[Type]>),
    /// Named attributes, each with its own type.
    Object(ObjectType),
}

/// The attributes of an object type, in order of name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectType(Arc<BTreeMap<Arc<str>, Attribute>>);

/// One attribute of an object type. A plain [`Type`] converts into a required one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attribute {
    ty: Type,
    is_optional: bool,
    default: Option<Value>,
}

impl Type {
    /// `list(element)`.
    pub fn list(element: Self) -> Self {
        Self::List(Arc::new(element))
    }

    /// `set(element)`.
    pub fn set(element: Self) -> Self {
        Self::Set(Arc::new(element))
    }

    /// `map(element)`.
    pub fn map(element: Self) -> Self {
        Self::Map(Arc::new(element))
    }

    /// `tuple([elements])`.
    pub fn tuple(elements: impl IntoIterator<Item = Self>) -> Self {
        Self::Tuple(elements.into_iter().collect())
    }

    /// `object({attributes})`, from pairs of a name and a [`Type`] or an [`Attribute`].
    pub fn object(
        attributes: impl IntoIterator<Item = (impl Into<Arc<str>>, impl Into<Attribute>)>,
    ) -> Self {
        let attributes = attributes.into_iter().map(|(name, each)| (name.into(), each.into()));
        Self::Object(ObjectType(Arc::new(attributes.collect())))
    }

    /// The element type of a list, set or map.
    pub fn element(&self) -> Option<&Self> {
        match self {
            Self::List(element) | Self::Set(element) | Self::Map(element) => Some(element),
            _ => None,
        }
    }

    /// The attributes, if this is an object type.
    pub fn as_object(&self) -> Option<&ObjectType> {
        match self {
            Self::Object(object) => Some(object),
            _ => None,
        }
    }

    /// Whether this is `bool`, `number` or `string`.
    pub fn is_primitive(&self) -> bool {
        matches!(self, Self::Bool | Self::Number | Self::String)
    }

    /// The outermost word of the type expression: `string`, `list`, `object`, `any` and so on.
    pub fn keyword(&self) -> &'static str {
        match self {
            Self::Dynamic => "any",
            Self::Bool => "bool",
            Self::Number => "number",
            Self::String => "string",
            Self::List(_) => "list",
            Self::Set(_) => "set",
            Self::Map(_) => "map",
            Self::Tuple(_) => "tuple",
            Self::Object(_) => "object",
        }
    }

    /// The keyword with its article, for messages.
    pub(crate) fn noun(&self) -> &'static str {
        match self {
            Self::Dynamic => "any value",
            Self::Bool => "a bool",
            Self::Number => "a number",
            Self::String => "a string",
            Self::List(_) => "a list",
            Self::Set(_) => "a set",
            Self::Map(_) => "a map",
            Self::Tuple(_) => "a tuple",
            Self::Object(_) => "an object",
        }
    }

    /// The types directly inside this one.
    pub(crate) fn children(&self) -> impl Iterator<Item = &Self> {
        let elements = if let Self::Tuple(elements) = self { &elements[..] } else { &[] };
        let attributes = self.as_object().into_iter().flat_map(|object| object.0.values());
        self.element().into_iter().chain(elements).chain(attributes.map(Attribute::ty))
    }

    pub(crate) fn has_dynamic(&self) -> bool {
        *self == Self::Dynamic || self.children().any(Self::has_dynamic)
    }

    pub(crate) fn has_default(&self) -> bool {
        self.as_object().is_some_and(|object| object.0.values().any(|each| each.default.is_some()))
            || self.children().any(Self::has_default)
    }

    fn has_optional(&self) -> bool {
        self.as_object().is_some_and(|object| object.0.values().any(Attribute::is_optional))
            || self.children().any(Self::has_optional)
    }

    /// The type that values of this constraint have: every attribute in it is required.
    #[must_use]
    pub fn without_optional(&self) -> Self {
        match self {
            _ if !self.has_optional() => self.clone(),
            Self::List(element) => Self::list(element.without_optional()),
            Self::Set(element) => Self::set(element.without_optional()),
            Self::Map(element) => Self::map(element.without_optional()),
            Self::Tuple(elements) => Self::tuple(elements.iter().map(Self::without_optional)),
            Self::Object(object) => Self::object(
                object.shared().map(|(name, each)| (Arc::clone(name), each.ty.without_optional())),
            ),
            _ => self.clone(),
        }
    }
}

impl ObjectType {
    /// The attribute called `name`.
    pub fn get(&self, name: &str) -> Option<&Attribute> {
        self.0.get(name)
    }

    /// The names and attributes, in order of name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Attribute)> + Clone {
        self.0.iter().map(|(name, attribute)| (&**name, attribute))
    }

    /// The names, in order.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        self.0.keys().map(|name| &**name)
    }

    pub(crate) fn shared(&self) -> impl Iterator<Item = (&Arc<str>, &Attribute)> {
        self.0.iter()
    }
}

impl Attribute {
    /// An attribute that may be null but not absent.
    pub fn new(ty: Type) -> Self {
        Self { ty, is_optional: false, default: None }
    }

    /// An attribute that becomes null when it is absent.
    pub fn optional(ty: Type) -> Self {
        Self { is_optional: true, ..Self::new(ty) }
    }

    /// Makes the attribute optional, with `default` in place of an absent or null value.
    #[must_use]
    pub fn with_default(self, default: impl Into<Value>) -> Self {
        let default = Some(default.into()).filter(|default| !default.is_null());
        Self { is_optional: true, default, ..self }
    }

    /// The attribute's type.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// Whether the attribute may be absent.
    pub fn is_optional(&self) -> bool {
        self.is_optional
    }

    /// The value that replaces an absent or null one.
    pub fn default_value(&self) -> Option<&Value> {
        self.default.as_ref()
    }
}

impl From<Type> for Attribute {
    fn from(ty: Type) -> Self {
        Self::new(ty)
    }
}
