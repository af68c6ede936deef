//! Type expressions, as in the `type` of a tofu variable.

use std::collections::BTreeSet;
use std::str::FromStr;

use super::constant::constant;
use super::scanner::Scanner;
use crate::text::nearest;
use crate::{Attribute, Error, Result, Type};

const KEYWORDS: [&str; 9] =
    ["string", "number", "bool", "any", "list", "set", "map", "tuple", "object"];

/// Reads a type expression such as `map(object({port = optional(number, 80)}))`.
///
/// A default is a literal or integer arithmetic, and must convert to its attribute's type.
/// Errors have a line and column.
impl FromStr for Type {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut scanner = Scanner::new(text);
        // As the whole type of a variable, tofu still takes these two words alone.
        let mut alone = Scanner::new(text);
        match (alone.word(), alone.rest()) {
            ("list", "") => return Ok(Self::list(Self::Dynamic)),
            ("map", "") => return Ok(Self::map(Self::Dynamic)),
            _ => {}
        }
        let parsed = ty(&mut scanner)?;
        if !scanner.rest().is_empty() {
            return Err(scanner.fault("more text follows the type"));
        }
        Ok(parsed)
    }
}

fn ty(scanner: &mut Scanner<'_>) -> Result<Type> {
    let mark = scanner.mark();
    match scanner.word() {
        "string" => Ok(Type::String),
        "number" => Ok(Type::Number),
        "bool" => Ok(Type::Bool),
        "any" => Ok(Type::Dynamic),
        "list" => arguments(scanner, element).map(Type::list),
        "set" => arguments(scanner, element).map(Type::set),
        "map" => arguments(scanner, element).map(Type::map),
        "tuple" => arguments(scanner, tuple),
        "object" => arguments(scanner, object),
        "optional" => Err(scanner.fault_at(mark, "`optional` is only for an object's attributes")),
        "" => Err(scanner.fault("expected a type, such as `string` or `list(number)`")),
        word => Err(scanner.fault_at(mark, unknown_keyword(word))),
    }
}

fn unknown_keyword(word: &str) -> String {
    match nearest(word, KEYWORDS) {
        Some(keyword) => format!("`{word}` is not a type; did you mean `{keyword}`?"),
        None => format!("`{word}` is not a type; the types are {}", KEYWORDS.join(", ")),
    }
}

fn arguments<T>(scanner: &mut Scanner<'_>, inside: fn(&mut Scanner<'_>) -> Result<T>) -> Result<T> {
    scanner.expect("(")?;
    let parsed = inside(scanner)?;
    scanner.take(",");
    scanner.expect(")").map(|()| parsed)
}

fn element(scanner: &mut Scanner<'_>) -> Result<Type> {
    scanner.nested(ty)
}

fn tuple(scanner: &mut Scanner<'_>) -> Result<Type> {
    scanner.expect("[")?;
    scanner.items("]", ty).map(Type::tuple)
}

fn object(scanner: &mut Scanner<'_>) -> Result<Type> {
    scanner.expect("{")?;
    let mut names = BTreeSet::new();
    let attributes = scanner.items("}", |scanner| {
        let mark = scanner.mark();
        let name = scanner.name()?;
        if !names.insert(name.clone()) {
            return Err(scanner.locate(mark, Error::duplicate_key(&name)));
        }
        let attribute = match scanner.peek_word() {
            "optional" if scanner.take("optional") => arguments(scanner, optional),
            _ => ty(scanner).map(Attribute::new),
        };
        let attribute = attribute.map_err(|error| error.within(&*name))?;
        Ok((name, attribute))
    });
    attributes.map(Type::object)
}

fn optional(scanner: &mut Scanner<'_>) -> Result<Attribute> {
    let ty = ty(scanner)?;
    if !scanner.take(",") || scanner.rest().starts_with(')') {
        return Ok(Attribute::optional(ty));
    }
    let mark = scanner.mark();
    let default = constant(scanner)?.convert_as_default(&ty).map_err(|error| {
        scanner.fault_at(mark, format!("the default does not fit its type: {error}"))
    })?;
    Ok(Attribute::optional(ty).with_default(default))
}
