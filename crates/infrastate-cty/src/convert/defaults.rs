//! Fills in the defaults of optional attributes. Whatever does not fit is left for conversion to refuse.

use std::sync::Arc;

use super::structure::collect_like;
use crate::{Type, Value, View};

pub(super) fn filled(value: &Value, ty: &Type) -> Value {
    if !ty.has_default() {
        return value.clone();
    }
    let parts = match (value.view(), ty) {
        (View::Sequence(items), Type::List(element) | Type::Set(element)) => {
            Value::tuple(items.iter().map(|item| filled(item, element)))
        }
        (View::Sequence(items), Type::Tuple(elements)) if items.len() == elements.len() => {
            Value::tuple(items.iter().zip(elements.iter()).map(|(item, ty)| filled(item, ty)))
        }
        (View::Mapping(entries), Type::Map(element)) => Value::object(
            entries.iter().map(|(key, item)| (Arc::clone(key), filled(item, element))),
        ),
        (View::Mapping(entries), Type::Object(object)) => {
            let declared = object.shared().filter_map(|(name, attribute)| {
                let given = value.get(name);
                let chosen = given
                    .filter(|given| !given.is_null())
                    .or(attribute.default_value())
                    .or(given)?;
                let part = filled(chosen, attribute.ty());
                Some((Arc::clone(name), part.sensitive_if(given.is_some_and(Value::is_sensitive))))
            });
            Value::object(entries.iter().cloned().chain(declared))
        }
        _ => return value.clone(),
    };
    collect_like(value, parts).sensitive_if(value.is_sensitive())
}
