//! Converts a value part by part.

use std::sync::Arc;

use super::unify::{converts, element_for, refined, unify};
use super::{convert_primitive, wrong_length};
use crate::json::typed::{each_entry, each_item, element_type};
use crate::text::nearest;
use crate::{Error, ErrorKind, ObjectType, Result, Type, Value, View};

pub(super) fn convert(value: &Value, to: &Type) -> Result<Value> {
    if *to == Type::Dynamic || value.ty() == to {
        return Ok(value.clone());
    }
    let converted = match (value.view(), to) {
        (View::Null | View::Unknown, _) => {
            check_type(value, to)?;
            let ty = refined(to, value.ty());
            if value.is_null() { Value::null_of(ty) } else { Value::unknown(ty) }
        }
        (_, Type::Bool | Type::Number | Type::String) => convert_primitive(value, to)?,
        (View::Sequence(_), Type::List(element) | Type::Set(element))
        | (View::Mapping(_), Type::Map(element)) => collection(value, to, element)?,
        (View::Sequence(items), Type::Tuple(elements)) if value.ty().element().is_none() => {
            if items.len() != elements.len() {
                return Err(wrong_length(elements.len(), items.len()));
            }
            Value::tuple(each_item(items, |nth, item| convert(item, &elements[nth]))?)
        }
        (View::Mapping(_), Type::Object(attributes)) => object(value, attributes)?,
        _ => return Err(Error::mismatch(to.noun(), value.noun())),
    };
    Ok(converted.sensitive_if(value.is_sensitive()))
}

/// Judges by its type a value that has no content to judge by.
fn check_type(value: &Value, to: &Type) -> Result<()> {
    if converts(value.ty(), to) {
        return Ok(());
    }
    // The type of a sensitive object would show its keys.
    let found =
        if value.is_sensitive() { value.ty().keyword().into() } else { value.ty().to_string() };
    Err(Error::mismatch(to.without_optional(), format_args!("a value of type {found}")))
}

fn object(value: &Value, attributes: &ObjectType) -> Result<Value> {
    let converted = attributes.shared().map(|(name, attribute)| {
        let part = match value.get(name) {
            Some(part) => convert(part, attribute.ty()).map_err(|error| error.within(&**name))?,
            None if attribute.is_optional() => Value::null_of(attribute.ty().clone()),
            None => {
                let keys = value.entries().map(|(key, _)| key);
                let spare =
                    keys.filter(|key| !value.is_sensitive() && attributes.get(key).is_none());
                return Err(Error::missing(name, nearest(name, spare)));
            }
        };
        Ok((Arc::clone(name), part))
    });
    converted.collect::<Result<Vec<_>>>().map(Value::object)
}

fn collection(value: &Value, to: &Type, element: &Type) -> Result<Value> {
    let from = value.ty();
    if value.parts().next().is_none() {
        check_type(value, to)?;
    }
    let element = element_for(from, element).ok_or_else(no_common_type)?;
    let mut converted = convert_parts(value, &element)?;
    // Each part has settled any `any` inside it on its own, and the parts may now disagree.
    // go-cty reconciles them for a list and for a map of anything but tuples, never for a set.
    let is_reconciled = match to {
        Type::List(_) => true,
        Type::Map(_) => !matches!(element, Type::Tuple(_)),
        _ => false,
    };
    if is_reconciled && element != Type::Dynamic && element.has_dynamic() {
        converted = reconciled(&converted)?;
    }
    gathered(&converted, to, &element)
}

/// A tuple or object of the parts of `value`, each converted to `element`.
fn convert_parts(value: &Value, element: &Type) -> Result<Value> {
    let converted = match value.as_slice() {
        Some(items) => Value::tuple(each_item(items, |_, item| convert(item, element))?),
        None => Value::object(each_entry(value, |_, item| convert(item, element))?),
    };
    Ok(converted.sensitive_if(value.is_sensitive()))
}

/// `loose` with its parts converted to the type that they have in common.
fn reconciled(loose: &Value) -> Result<Value> {
    if loose.parts().next().is_none() {
        return Ok(loose.clone());
    }
    convert_parts(loose, &unify(loose.parts().map(Value::ty)).ok_or_else(no_common_type)?)
}

/// The parts of `loose` as the kind of collection that `kind` is. They must have one type.
fn gathered(loose: &Value, kind: &Type, if_empty: &Type) -> Result<Value> {
    let element = element_type(loose.parts(), if_empty);
    let collected = match kind {
        Type::List(_) => Value::list(element, loose.parts()),
        Type::Set(_) => Value::set(element, loose.parts()),
        _ => Value::map(element, loose.as_entries().unwrap_or_default().iter().cloned()),
    };
    collected.map_err(|_| no_common_type())
}

/// The tuple or object `loose` as the list, set or map that `original` was, if it can be.
pub(super) fn collect_like(original: &Value, loose: Value) -> Value {
    let Some(element) = original.ty().element() else { return loose };
    reconciled(&loose).and_then(|parts| gathered(&parts, original.ty(), element)).unwrap_or(loose)
}

fn no_common_type() -> Error {
    Error::new(ErrorKind::Mismatch, "the elements cannot all be converted to one type")
}
