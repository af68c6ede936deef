//! Holding values to the schemas and inclusions of their entities.

use std::collections::{BTreeMap, BTreeSet};

use infrastate_cty::MAX_DEPTH;
use infrastate_cty::{Attribute, Path, Type, Value, View};

use super::{Entity, Inclusion, Library, PortType};
use crate::ErrorKind;

impl Library {
    /// What is known of the type of a port's values: an entity's schema with those it inherits and
    /// its inclusions, or `any` where nothing is. An entity's values may have further attributes.
    pub fn type_of(&self, ty: &PortType) -> Type {
        match ty {
            PortType::Entity(name) => self.value_type(name),
            PortType::Value(ty) => ty.clone(),
        }
    }

    /// The entity's own schema, then those of its ancestors, nearest first.
    pub(crate) fn schemas<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Type> + use<'a> {
        let entity = self.entity(name);
        let ancestors = entity.into_iter().flat_map(|entity| entity.extensions().iter().rev());
        let ancestors = ancestors.filter_map(|name| self.entity(name));
        entity.into_iter().chain(ancestors).filter_map(Entity::schema)
    }

    pub(crate) fn value_type(&self, name: &str) -> Type {
        let nearest = self.schemas(name).next().unwrap_or(&Type::Dynamic);
        if nearest.as_object().is_none() {
            return nearest.clone();
        }
        let mut attributes = BTreeMap::new();
        for object in self.schemas(name).filter_map(Type::as_object) {
            for (name, attribute) in object.iter() {
                attributes.entry(name).or_insert_with(|| attribute.clone());
            }
        }
        for inclusion in self.entity(name).into_iter().flat_map(Entity::inclusions) {
            attributes.entry(inclusion.field()).or_insert_with(|| Attribute::new(Type::Dynamic));
        }
        Type::object(attributes)
    }

    /// `value` as a value of `ty`. Errors name places from `path`, which is where it lies.
    pub(crate) fn conform(&self, value: &Value, ty: &PortType, path: &Path) -> Conformed {
        match ty {
            PortType::Entity(name) => self.conform_entity(value, name, path),
            PortType::Value(ty) => convert(value, ty, path),
        }
    }

    fn conform_entity(&self, value: &Value, name: &str, path: &Path) -> Conformed {
        let invalid = |reason: &str| invalid_entity(name, path, reason.to_owned());
        if value.is_null() {
            return Err(invalid("it is null"));
        }
        let Some(entity) = self.entity(name).filter(|_| !value.is_unknown()) else {
            return Ok(value.clone());
        };
        if path.steps().len() > MAX_DEPTH {
            return Err(invalid(&format!("it is nested more than {MAX_DEPTH} levels deep")));
        }
        if let Some(claimed) = value.get("$meta").and_then(|meta| meta.get("type")?.as_str())
            && !self.is_a(claimed, name)
        {
            return Err(invalid("its `$meta.type` neither is nor extends that"));
        }

        let value = self.apply_schemas(value, entity, path)?;
        if entity.inclusions().is_empty() {
            return Ok(value);
        }
        if value.as_entries().is_none() {
            return Err(invalid("it is not an object"));
        }
        let mut changed = Vec::new();
        for inclusion in entity.inclusions() {
            let field = inclusion.field();
            if entity.inclusion(field).is_some_and(|first| !std::ptr::eq(first, inclusion)) {
                continue;
            }
            match value.get(field).filter(|held| !held.is_null()) {
                Some(held) => {
                    let conformed = self.conform_included(held, inclusion, name, path)?;
                    changed.extend((conformed != *held).then_some((field, conformed)));
                }
                None if inclusion.is_required() => {
                    return Err(invalid(&format!("the required field {field:?} is missing")));
                }
                None => {}
            }
        }
        Ok(with_fields(&value, changed))
    }

    fn conform_included(
        &self,
        held: &Value,
        inclusion: &Inclusion,
        owner: &str,
        path: &Path,
    ) -> Conformed {
        let inside = path.join(inclusion.field());
        let conform =
            |item: &Value, path: &Path| self.conform_entity(item, inclusion.entity(), path);
        if !inclusion.is_multiple() {
            return conform(held, &inside);
        }
        conform_each(held, &inside, conform).unwrap_or_else(|| {
            let reason = format!("field {:?} should hold an array", inclusion.field());
            Err(invalid_entity(owner, path, reason))
        })
    }

    /// Converts to each schema, but keeps the attributes that it does not name: they may be a
    /// subtype's. Where two schemas name an attribute, the nearer decides its form.
    fn apply_schemas(&self, value: &Value, entity: &Entity, path: &Path) -> Conformed {
        let mut result = value.clone();
        // An included entity's form is its own affair.
        let is_given = |field: &&str| value.get(field).is_some_and(|held| !held.is_null());
        let mut decided: BTreeSet<&str> =
            entity.inclusions().iter().map(Inclusion::field).filter(is_given).collect();
        for (rank, schema) in self.schemas(entity.name()).enumerate() {
            let converted = convert(&result, schema, path)?;
            if let Some(object) = schema.as_object() {
                let names = object.names().filter(|name| decided.insert(name));
                let fields = names.filter_map(|name| Some((name, converted.get(name)?.clone())));
                result = with_fields(&result, fields.collect());
            } else if rank == 0 {
                result = converted;
            }
        }
        Ok(result)
    }
}

type Conformed = Result<Value, ErrorKind>;

/// `array` with `conform` applied to each element, or nothing if it is not an array.
pub(crate) fn conform_each(
    array: &Value,
    path: &Path,
    conform: impl Fn(&Value, &Path) -> Conformed,
) -> Option<Conformed> {
    let items = match array.view() {
        View::Sequence(items) => items,
        View::Unknown => return Some(Ok(array.clone())),
        _ => return None,
    };
    let mut is_changed = false;
    let conformed = items.iter().enumerate().map(|(index, item)| {
        conform(item, &path.join(index)).inspect(|conformed| is_changed |= conformed != item)
    });
    Some(conformed.collect::<Result<Vec<_>, _>>().map(|items| match is_changed {
        true => Value::tuple(items).sensitive_if(array.is_sensitive()),
        false => array.clone(),
    }))
}

fn convert(value: &Value, ty: &Type, path: &Path) -> Conformed {
    value.convert(ty).map_err(|cause| {
        let cause = path.steps().iter().rev().cloned().fold(cause, infrastate_cty::Error::within);
        ErrorKind::InvalidValue { index: None, cause }
    })
}

fn with_fields(object: &Value, fields: Vec<(&str, Value)>) -> Value {
    if fields.iter().all(|(name, value)| object.get(name) == Some(value)) {
        return object.clone();
    }
    let mut all: BTreeMap<&str, Value> =
        object.entries().map(|(name, value)| (name, value.clone())).collect();
    all.extend(fields);
    Value::object(all).sensitive_if(object.is_sensitive())
}

fn invalid_entity(entity: &str, path: &Path, reason: String) -> ErrorKind {
    ErrorKind::InvalidEntity { path: path.clone(), entity: entity.to_owned(), reason }
}
