//! cty's JSON encodings: of a type, and of a value whose type the reader is told.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Arc;

use crate::convert::{convert_primitive, wrong_length};
use crate::limits::check_depth;
use crate::value::Entry;
use crate::{Attribute, Error, ErrorKind, ObjectType, Result, Type, Value, View};

impl Type {
    /// The type that JSON such as `["list","string"]` describes, when it has been read already.
    ///
    /// # Errors
    ///
    /// Fails with the path of the part that describes no type.
    pub fn from_json_value(json: &Value) -> Result<Self> {
        type_from_value(json)
    }
}

pub(crate) fn type_from_value(json: &Value) -> Result<Type> {
    check_depth(json.depth())?;
    let inner = |json| type_from_value(json).map_err(|error| error.within(1));
    let (keyword, arguments) = match json.as_slice() {
        Some([keyword, arguments @ ..]) => (keyword.as_str(), Some(arguments)),
        _ => (json.as_str(), None),
    };
    match (keyword.unwrap_or_default(), arguments) {
        ("dynamic", None) => Ok(Type::Dynamic),
        ("bool", None) => Ok(Type::Bool),
        ("number", None) => Ok(Type::Number),
        ("string", None) => Ok(Type::String),
        ("list", Some([element])) => inner(element).map(Type::list),
        ("set", Some([element])) => inner(element).map(Type::set),
        ("map", Some([element])) => inner(element).map(Type::map),
        ("tuple", Some([elements])) => {
            let elements = elements.as_slice().ok_or_else(not_a_type)?;
            let elements = each_item(elements, |_, element| type_from_value(element));
            elements.map(Type::tuple).map_err(|error| error.within(1))
        }
        ("object", Some([attributes])) => object_type(attributes, &[]),
        ("object", Some([attributes, optional])) => {
            object_type(attributes, optional.as_slice().ok_or_else(not_a_type)?)
        }
        _ => Err(not_a_type()),
    }
}

fn object_type(attributes: &Value, optional: &[Value]) -> Result<Type> {
    let optional = optional.iter().map(|name| {
        name.as_str().filter(|name| attributes.get(name).is_some()).ok_or_else(|| {
            Error::new(ErrorKind::Syntax, "an optional name is no attribute of the type").within(2)
        })
    });
    let optional = optional.collect::<Result<BTreeSet<_>>>()?;
    let attributes = attributes.as_entries().ok_or_else(not_a_type)?.iter().map(|(name, json)| {
        let ty = type_from_value(json).map_err(|error| error.within(&**name).within(1))?;
        let attribute =
            if optional.contains(&**name) { Attribute::optional } else { Attribute::new };
        Ok((Arc::clone(name), attribute(ty)))
    });
    attributes.collect::<Result<Vec<_>>>().map(Type::object)
}

fn not_a_type() -> Error {
    Error::new(ErrorKind::Syntax, r#"expected a type, such as "string" or ["list","number"]"#)
}

pub(crate) fn type_to_value(ty: &Type) -> Value {
    let keyword = Value::from(ty.keyword());
    match ty {
        Type::Dynamic => "dynamic".into(),
        Type::Bool | Type::Number | Type::String => keyword,
        Type::List(element) | Type::Set(element) | Type::Map(element) => {
            Value::tuple([keyword, type_to_value(element)])
        }
        Type::Tuple(elements) => {
            Value::tuple([keyword, Value::tuple(elements.iter().map(type_to_value))])
        }
        Type::Object(object) => {
            let types = object.iter().map(|(name, each)| (name, type_to_value(each.ty())));
            let optional = object.iter().filter(|(_, each)| each.is_optional());
            let optional: Vec<_> = optional.map(|(name, _)| name).collect();
            let optional = (!optional.is_empty()).then(|| Value::tuple(optional));
            Value::tuple([keyword, Value::object(types)].into_iter().chain(optional))
        }
    }
}

impl Value {
    /// What [`from_typed_json`](Self::from_typed_json) gives, for JSON that has been read already.
    ///
    /// # Errors
    ///
    /// Fails with the path of the part that does not have its type.
    pub fn with_type(&self, ty: &Type) -> Result<Self> {
        check_depth(self.depth())?;
        typed(self, &ty.without_optional(), &Cell::new(ABSENT_ALLOWANCE))
    }
}

/// An absent attribute reads as null. Without a bound, a wide type and a long list of `{}` would
/// take the product of their sizes: so there may be this many, and some more for each value.
const ABSENT_ALLOWANCE: usize = 4096;
const ABSENT_PER_VALUE: usize = 16;

/// `ty` has no optional attributes, so no part of `json` costs a walk over it.
fn typed(json: &Value, ty: &Type, absent_left: &Cell<usize>) -> Result<Value> {
    absent_left.update(|left| left.saturating_add(ABSENT_PER_VALUE));
    let part = |part: &Value, ty: &Type| typed(part, ty, absent_left);
    let value = match (json.view(), ty) {
        (View::Null, _) => Value::null_exactly(ty.clone()),
        (View::Unknown, _) => Value::unknown(ty.clone()),
        (_, Type::Dynamic) => {
            let (value, ty) = unwrapped(json)?;
            part(value, &ty.without_optional())?
        }
        (_, Type::Bool | Type::Number | Type::String) => convert_primitive(json, ty)?,
        (View::Sequence(items), Type::List(element) | Type::Set(element)) => {
            let items = each_item(items, |_, item| part(item, element))?;
            let element = element_type(items.iter(), element);
            let is_set = matches!(ty, Type::Set(_));
            if is_set {
                Value::set_exactly(element, items)?
            } else {
                Value::list_exactly(element, items)?
            }
        }
        (View::Sequence(items), Type::Tuple(elements)) => {
            if items.len() != elements.len() {
                return Err(wrong_length(elements.len(), items.len()));
            }
            Value::tuple(each_item(items, |nth, item| part(item, &elements[nth]))?)
        }
        (View::Mapping(_), Type::Map(element)) => {
            let entries = each_entry(json, |_, item| part(item, element))?;
            let element = element_type(entries.iter().map(|(_, item)| item), element);
            Value::map_exactly(element, entries)?
        }
        (View::Mapping(_), Type::Object(object)) => {
            let present = each_entry(json, |name, item| part(item, attribute_type(object, name)?))?;
            let left = absent_left.get().checked_sub(object.iter().len() - present.len());
            absent_left.set(left.ok_or_else(too_many_absent)?);
            let absent = object.shared().filter(|(name, _)| json.get(name).is_none());
            let absent =
                absent.map(|(name, each)| (name.clone(), Value::null_exactly(each.ty().clone())));
            Value::object(present.into_iter().chain(absent))
        }
        _ => return Err(Error::mismatch(ty.noun(), json.noun())),
    };
    Ok(value.sensitive_if(json.is_sensitive()))
}

fn unwrapped(json: &Value) -> Result<(&Value, Type)> {
    match (json.get("value"), json.get("type"), json.entries().len()) {
        (Some(value), Some(ty), 2) => {
            Ok((value, type_from_value(ty).map_err(|error| error.within("type"))?))
        }
        _ => Err(Error::mismatch(r#"an object with just "value" and "type""#, json.noun())),
    }
}

fn too_many_absent() -> Error {
    let message = format!(
        "more attributes are left out than the limit of {ABSENT_ALLOWANCE} plus \
         {ABSENT_PER_VALUE} for each value"
    );
    Error::new(ErrorKind::Limit, message)
}

/// `value` in the shape that is written for `ty`, with a wrapper wherever `ty` has `any`.
pub(crate) fn wrapped(value: &Value, ty: &Type) -> Result<Value> {
    let shaped = match (value.view(), ty) {
        (_, Type::Dynamic) if *value.ty() != Type::Dynamic => Value::object([
            ("value", wrapped(value, value.ty())?),
            ("type", type_to_value(value.ty())),
        ]),
        (View::Null | View::Unknown, _) => value.clone(),
        (_, Type::Bool | Type::Number | Type::String) if value.ty() == ty => value.clone(),
        (View::Sequence(items), Type::List(element) | Type::Set(element)) => {
            Value::tuple(each_item(items, |_, item| wrapped(item, element))?)
        }
        (View::Sequence(items), Type::Tuple(elements)) if items.len() == elements.len() => {
            Value::tuple(each_item(items, |nth, item| wrapped(item, &elements[nth]))?)
        }
        (View::Sequence(items), Type::Tuple(elements)) => {
            return Err(wrong_length(elements.len(), items.len()));
        }
        (View::Mapping(_), Type::Map(element)) => {
            Value::object(each_entry(value, |_, item| wrapped(item, element))?)
        }
        (View::Mapping(_), Type::Object(object)) => {
            Value::object(each_entry(value, |name, item| {
                wrapped(item, attribute_type(object, name)?)
            })?)
        }
        _ => return Err(Error::mismatch(ty.noun(), value.noun())),
    };
    Ok(shaped.sensitive_if(value.is_sensitive()))
}

fn attribute_type<'a>(object: &'a ObjectType, name: &str) -> Result<&'a Type> {
    let unexpected =
        || Error::new(ErrorKind::UnexpectedAttribute, "the type has no such attribute");
    object.get(name).map(Attribute::ty).ok_or_else(unexpected)
}

/// The type that a collection of `items` has: theirs, or `fallback` if they do not tell.
pub(crate) fn element_type<'a>(items: impl Iterator<Item = &'a Value>, fallback: &'a Type) -> Type {
    items.map(Value::ty).find(|ty| **ty != Type::Dynamic).unwrap_or(fallback).clone()
}

/// Maps the elements of a sequence, adding the index to an error.
pub(crate) fn each_item<T>(
    items: &[Value],
    change: impl Fn(usize, &Value) -> Result<T>,
) -> Result<Vec<T>> {
    let items = items.iter().enumerate();
    items.map(|(nth, item)| change(nth, item).map_err(|error| error.within(nth))).collect()
}

/// Maps the values of a map or object, adding the key to an error.
pub(crate) fn each_entry(
    mapping: &Value,
    change: impl Fn(&str, &Value) -> Result<Value>,
) -> Result<Vec<Entry>> {
    let entries = mapping.as_entries().unwrap_or_default().iter().map(|(key, item)| {
        let item = change(key, item).map_err(|e| e.within_key(key, mapping.is_sensitive()))?;
        Ok((Arc::clone(key), item))
    });
    entries.collect()
}
