//! What can be said about conversion from types alone.

use std::cmp::Ordering;
use std::sync::Arc;

use crate::{Attribute, Type};

/// Whether some value of type `from` converts to `to`.
pub(super) fn converts(from: &Type, to: &Type) -> bool {
    use Type::{Bool, Dynamic, List, Map, Number, Object, Set, String, Tuple};
    match (from, to) {
        (Dynamic, _) | (_, Dynamic) | (Bool, Bool) | (Number, Number) => true,
        (String, Bool | Number | String) | (Bool | Number, String) => true,
        (List(_) | Set(_) | Tuple(_), List(element) | Set(element))
        | (Map(_) | Object(_), Map(element)) => element_for(from, element)
            .is_some_and(|element| from.children().all(|part| converts(part, &element))),
        (Tuple(from), Tuple(to)) => {
            from.len() == to.len()
                && from.iter().zip(to.iter()).all(|(from, to)| converts(from, to))
        }
        (Object(from), Object(to)) => to.iter().all(|(name, to)| {
            from.get(name).map_or(to.is_optional(), |from| converts(from.ty(), to.ty()))
        }),
        (Map(from), Object(to)) => {
            to.iter().all(|(_, to)| to.is_optional() || converts(from, to.ty()))
        }
        _ => false,
    }
}

/// What each part of `from` is converted to for a collection of `element`, which may be `any`.
pub(super) fn element_for(from: &Type, element: &Type) -> Option<Type> {
    if *element != Type::Dynamic || from.children().next().is_none() {
        return Some(element.clone());
    }
    let common = unify(from.children())?;
    // A plain null beside a collection gives `any`, which go-cty accepts for a map alone.
    let is_unsettled =
        common == Type::Dynamic && from.children().any(|part| *part != Type::Dynamic);
    (!(is_unsettled && matches!(from, Type::Tuple(_)))).then_some(common)
}

/// The constraint `to`, with each `any` replaced by what `from` has in that place.
pub(super) fn refined(to: &Type, from: &Type) -> Type {
    let element = |element| refined(element, &unify(from.children()).unwrap_or(Type::Dynamic));
    match (to, from) {
        (Type::Dynamic, _) => from.clone(),
        (_, Type::Dynamic) => to.clone(),
        (Type::List(inner), _) => Type::list(element(inner)),
        (Type::Set(inner), _) => Type::set(element(inner)),
        (Type::Map(inner), _) => Type::map(element(inner)),
        (Type::Tuple(to), Type::Tuple(from)) if to.len() == from.len() => {
            Type::tuple(to.iter().zip(from.iter()).map(|(to, from)| refined(to, from)))
        }
        (Type::Object(to), _) => Type::object(to.shared().map(|(name, to)| {
            let from = attribute(from, name).or(from.element()).unwrap_or(&Type::Dynamic);
            (Arc::clone(name), refined(to.ty(), from))
        })),
        _ => to.clone(),
    }
}

fn attribute<'a>(ty: &'a Type, name: &str) -> Option<&'a Type> {
    ty.as_object()?.get(name).map(Attribute::ty)
}

pub(super) fn unify<'a>(types: impl IntoIterator<Item = &'a Type>) -> Option<Type> {
    let mut types: Vec<_> = types.into_iter().collect();
    types.dedup();
    match types[..] {
        [] => None,
        [only] => Some(only.clone()),
        _ => unify_different(&types),
    }
}

fn unify_different(types: &[&Type]) -> Option<Type> {
    let mut kinds: Vec<_> = types.iter().map(|ty| ty.keyword()).collect();
    kinds.sort_unstable();
    kinds.dedup();
    let has_any = kinds.contains(&"any");
    kinds.retain(|kind| *kind != "any");
    match kinds[..] {
        ["list" | "map" | "object" | "set" | "tuple"] if has_any => Some(Type::Dynamic),
        ["list"] => as_collection(types, Type::list),
        ["set"] => as_collection(types, Type::set),
        ["map"] => as_collection(types, Type::map),
        ["tuple"] => by_position(types, Type::list),
        ["object"] => by_position(types, Type::map),
        ["list", "tuple"] => via_collection(types, Type::list).or_else(|| most_general(types)),
        ["map", "object"] => via_collection(types, Type::map).or_else(|| most_general(types)),
        _ if kinds.contains(&"object") && kinds.contains(&"tuple") => None,
        // A primitive and a collection have nothing else in common.
        _ if types.iter().any(|ty| ty.is_primitive())
            && types.iter().any(|ty| !ty.is_primitive() && **ty != Type::Dynamic) =>
        {
            has_any.then_some(Type::Dynamic)
        }
        _ => most_general(types),
    }
}

fn takes_all(target: &Type, types: &[&Type]) -> bool {
    types.iter().all(|ty| *ty == target || converts(ty, target))
}

/// A collection of the type that all the parts of all `types` have in common.
fn as_collection(types: &[&Type], collect: fn(Type) -> Type) -> Option<Type> {
    let element = unify(types.iter().flat_map(|ty| ty.children()))?;
    Some(collect(element)).filter(|target| takes_all(target, types))
}

/// Tuples of one length, or objects with the same names, keep their shape. Others are collected.
fn by_position(types: &[&Type], collect: fn(Type) -> Type) -> Option<Type> {
    let first = types[0];
    if !types.iter().all(|ty| same_shape(first, ty)) {
        return as_collection(types, collect);
    }
    let mut rows: Vec<_> = types.iter().map(|ty| ty.children()).collect();
    let columns = first.children().map(|_| unify(rows.iter_mut().filter_map(Iterator::next)));
    let columns = columns.collect::<Option<Vec<_>>>()?;
    let target = match first.as_object() {
        Some(object) => Type::object(object.names().zip(columns)),
        None => Type::tuple(columns),
    };
    if takes_all(&target, types) { Some(target) } else { as_collection(types, collect) }
}

fn same_shape(left: &Type, right: &Type) -> bool {
    match (left, right) {
        (Type::Tuple(left), Type::Tuple(right)) => left.len() == right.len(),
        (Type::Object(left), Type::Object(right)) => left.names().eq(right.names()),
        _ => left.keyword() == right.keyword(),
    }
}

/// Turns the tuples or objects among `types` into one collection, and unifies that with the rest.
fn via_collection(types: &[&Type], collect: fn(Type) -> Type) -> Option<Type> {
    let is_loose = |ty: &Type| matches!(ty, Type::Tuple(_) | Type::Object(_));
    let loose: Vec<_> = types.iter().copied().filter(|ty| is_loose(ty)).collect();
    let collected = as_collection(&loose, collect)?;
    unify(types.iter().map(|ty| if is_loose(ty) { &collected } else { *ty }))
        .filter(|target| *target != Type::Dynamic)
}

/// The first of `types`, from the most general down, to which all the others convert.
fn most_general(types: &[&Type]) -> Option<Type> {
    let mut distinct: Vec<&Type> = Vec::new();
    for ty in types {
        if !distinct.contains(ty) {
            distinct.push(ty);
        }
    }
    let mut left = distinct.clone();
    loop {
        let (top, rest): (Vec<&Type>, _) =
            left.iter().partition(|ty| !left.iter().any(|other| generality(other, ty).is_gt()));
        let found = top.iter().find(|candidate| takes_all(candidate, &distinct));
        if found.is_some() || top.is_empty() {
            return found.map(|ty| (*ty).clone());
        }
        left = rest;
    }
}

/// Which of two types makes the better common type. `Equal` also stands for "neither".
fn generality(left: &Type, right: &Type) -> Ordering {
    use Type::{Bool, Dynamic, List, Map, Number, Object, Set, String, Tuple};
    let outranks = |high: &Type, low: &Type| match (high, low) {
        (String, Bool | Number) | (List(_), Tuple(_) | Set(_)) => true,
        (Tuple(_), Set(_)) | (Map(_), Object(_)) => true,
        _ => *low == Dynamic && *high != Dynamic,
    };
    if !same_shape(left, right) {
        return outranks(left, right).cmp(&outranks(right, left));
    }
    let parts: Vec<_> =
        left.children().zip(right.children()).map(|(l, r)| generality(l, r)).collect();
    parts.contains(&Ordering::Greater).cmp(&parts.contains(&Ordering::Less))
}
