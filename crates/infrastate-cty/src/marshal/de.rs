//! The deserializer over a [`Value`].

use std::any::type_name;
use std::cell::RefCell;
use std::collections::BTreeSet;

use serde::de::value::{BorrowedStrDeserializer, MapDeserializer};
use serde::de::{self, Deserialize, DeserializeSeed, Visitor};
use serde::forward_to_deserialize_any;

use super::buffered::Reading;
use super::failure::Failure;
use super::{JSON_RAW, handoff};
use crate::convert::wrong_length;
use crate::limits::check_depth;
use crate::value::Entry;
use crate::{Error, ErrorKind, Number, Value, View};

type Outcome<T> = Result<T, Failure>;

/// Fields that have refused a null, by the name of their struct's visitor and their own.
type NonNullable = RefCell<BTreeSet<(&'static str, &'static str)>>;

/// In cty an absent optional attribute is a null, but serde applies a default only to an absent
/// field, and does not tell which fields take null. So a field that refuses one is noted, and
/// the reading starts again without its nulls: at most once for each field in the Rust types.
pub(super) fn read<'a, T: Deserialize<'a>>(value: &'a Value) -> crate::Result<T> {
    check_depth(value.depth())?;
    let _reading = Reading::of(value);
    let non_nullable = NonNullable::default();
    let mut refusals: Vec<Error> = Vec::new();
    loop {
        let error = match T::deserialize(Reader { value, non_nullable: &non_nullable }) {
            Ok(read) => return Ok(read),
            Err(failure) => failure.about(value).error,
        };
        if non_nullable.borrow().len() <= refusals.len() {
            let is_missing = error.kind() == ErrorKind::MissingAttribute;
            let was_null =
                refusals.into_iter().find(|null| is_missing && null.path() == error.path());
            return Err(was_null.unwrap_or(error));
        }
        refusals.push(error);
    }
}

#[derive(Clone, Copy)]
struct Reader<'de, 'r> {
    value: &'de Value,
    non_nullable: &'r NonNullable,
}

impl<'de> Reader<'de, '_> {
    fn part<T>(self, value: &'de Value, read: impl FnOnce(Self) -> Outcome<T>) -> Outcome<T> {
        read(Self { value, ..self }).map_err(|failure| failure.about(value))
    }

    /// Adds `key` to the path, unless it is a secret rather than one of the `declared` names.
    fn under(self, key: &str, declared: &[&str], failure: Failure) -> Failure {
        failure.error.within_key(key, self.value.is_sensitive() && !declared.contains(&key)).into()
    }

    fn key<S: DeserializeSeed<'de>>(
        self,
        key: &'de str,
        declared: &[&str],
        seed: S,
    ) -> Outcome<S::Value> {
        seed.deserialize(KeyReader(key)).map_err(|failure| {
            let failure = failure.about(&Value::from(key).sensitive_if(self.value.is_sensitive()));
            self.under(key, declared, failure)
        })
    }

    fn entries<V: Visitor<'de>>(self, fields: &'static [&'static str], to: V) -> Outcome<V::Value> {
        let entries = self.value.as_entries().unwrap_or_default().iter();
        to.visit_map(Entries { reader: self, owner: type_name::<V>(), fields, entries, next: None })
    }

    /// Visits a number as `exactly` gives it, and anything else as it is.
    fn number<T, V: Visitor<'de>>(
        self,
        visitor: V,
        exactly: impl Fn(&Number) -> Outcome<T>,
        visit: impl FnOnce(V, T) -> Outcome<V::Value>,
    ) -> Outcome<V::Value> {
        match self.value.as_number() {
            Some(number) => visit(visitor, exactly(number)?),
            None => de::Deserializer::deserialize_any(self, visitor),
        }
    }
}

fn visit_number<'de, V: Visitor<'de>>(number: &Number, visitor: V) -> Outcome<V::Value> {
    if let Some(integer) = number.as_u64() {
        visitor.visit_u64(integer)
    } else if let Some(integer) = number.as_i64() {
        visitor.visit_i64(integer)
    } else if let Some(float) = number.as_f64() {
        visitor.visit_f64(float)
    } else if let Some(integer) = number.as_i128() {
        visitor.visit_i128(integer)
    } else {
        visitor.visit_u128(number.as_u128().ok_or_else(Error::inexact)?)
    }
}

fn out_of_range(expected: &str) -> Failure {
    Error::mismatch(expected, "a number out of range").into()
}

impl<'de> de::Deserializer<'de> for Reader<'de, '_> {
    type Error = Failure;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        match self.value.view() {
            View::Null => visitor.visit_unit(),
            View::Unknown => Err(Error::unknown().into()),
            View::Bool(flag) => visitor.visit_bool(flag),
            View::Number(number) => visit_number(number, visitor),
            View::String(text) => visitor.visit_borrowed_str(text),
            View::Mapping(_) => self.entries(&[], visitor),
            View::Sequence(items) => {
                let mut elements = Elements { reader: self, items, taken: 0 };
                let read = visitor.visit_seq(&mut elements)?;
                if elements.taken < items.len() {
                    return Err(wrong_length(elements.taken, items.len()).into());
                }
                Ok(read)
            }
        }
    }

    fn deserialize_i128<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        self.number(visitor, |n| n.as_i128().ok_or_else(|| out_of_range("i128")), V::visit_i128)
    }

    fn deserialize_u128<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        self.number(visitor, |n| n.as_u128().ok_or_else(|| out_of_range("u128")), V::visit_u128)
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        let exactly = |number: &Number| {
            let nearest = number.to_string().parse::<f32>().ok();
            let exact =
                nearest.filter(|float| Number::try_from(*float).is_ok_and(|it| it == *number));
            Ok(exact.ok_or_else(Error::inexact)?)
        };
        self.number(visitor, exactly, V::visit_f32)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        self.number(visitor, |number| Ok(number.as_f64().ok_or_else(Error::inexact)?), V::visit_f64)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Outcome<V::Value> {
        match name {
            handoff::NAME => handoff::offer(self.value, || visitor.visit_newtype_struct(self)),
            JSON_RAW => {
                let wrapper = [(JSON_RAW, self.value.to_json()?)];
                visitor.visit_map(MapDeserializer::new(wrapper.into_iter()))
            }
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Outcome<V::Value> {
        match self.value.view() {
            View::Mapping(_) => self.entries(fields, visitor),
            View::Unknown => Err(Error::unknown().into()),
            _ => Err(Error::mismatch("an object", self.value.noun()).into()),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Outcome<V::Value> {
        match self.value.view() {
            View::String(name) => visitor.visit_enum(BorrowedStrDeserializer::new(name)),
            View::Mapping([(name, content)]) => {
                visitor.visit_enum(Variant { reader: self, variants, name, content })
            }
            View::Unknown => Err(Error::unknown().into()),
            _ => {
                let expected = "a string or an object with one attribute";
                Err(Error::mismatch(expected, self.value.noun()).into())
            }
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 char str string bytes byte_buf unit unit_struct seq
        tuple tuple_struct map identifier
    }
}

struct Elements<'de, 'r> {
    reader: Reader<'de, 'r>,
    items: &'de [Value],
    taken: usize,
}

impl<'de> de::SeqAccess<'de> for Elements<'de, '_> {
    type Error = Failure;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Outcome<Option<S::Value>> {
        let Some(item) = self.items.get(self.taken) else { return Ok(None) };
        self.taken += 1;
        let read = self.reader.part(item, |item| seed.deserialize(item));
        read.map(Some).map_err(|failure| failure.within(self.taken - 1))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.items.len() - self.taken)
    }
}

struct Entries<'de, 'r> {
    reader: Reader<'de, 'r>,
    owner: &'static str,
    fields: &'static [&'static str],
    entries: std::slice::Iter<'de, Entry>,
    next: Option<&'de Entry>,
}

impl Entries<'_, '_> {
    /// The field that `entry` sets to null, if it does.
    fn null_field(&self, (key, value): &Entry) -> Option<(&'static str, &'static str)> {
        let fields = if value.is_null() { self.fields } else { &[] };
        fields.iter().find(|field| **field == &**key).map(|field| (self.owner, *field))
    }
}

impl<'de> de::MapAccess<'de> for Entries<'de, '_> {
    type Error = Failure;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Outcome<Option<S::Value>> {
        while let Some(entry) = self.entries.next() {
            let null_field = self.null_field(entry);
            if !null_field.is_some_and(|field| self.reader.non_nullable.borrow().contains(&field)) {
                self.next = Some(entry);
                return self.reader.key(&entry.0, self.fields, seed).map(Some);
            }
        }
        Ok(None)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Outcome<S::Value> {
        let Some(entry @ (key, value)) = self.next.take() else {
            return Err(de::Error::custom("a value was asked for before its key"));
        };
        self.reader.part(value, |value| seed.deserialize(value)).map_err(|failure| {
            self.reader.non_nullable.borrow_mut().extend(self.null_field(entry));
            self.reader.under(key, self.fields, failure)
        })
    }
}

/// An enum variant with content, written as an object with one attribute.
struct Variant<'de, 'r> {
    reader: Reader<'de, 'r>,
    variants: &'static [&'static str],
    name: &'de str,
    content: &'de Value,
}

impl<'de, 'r> Variant<'de, 'r> {
    fn content<T>(self, read: impl FnOnce(Reader<'de, 'r>) -> Outcome<T>) -> Outcome<T> {
        let content = self.reader.part(self.content, read);
        content.map_err(|failure| self.reader.under(self.name, self.variants, failure))
    }
}

impl<'de> de::EnumAccess<'de> for Variant<'de, '_> {
    type Error = Failure;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Outcome<(S::Value, Self)> {
        Ok((self.reader.key(self.name, self.variants, seed)?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'de, '_> {
    type Error = Failure;

    fn unit_variant(self) -> Outcome<()> {
        self.content(Deserialize::deserialize)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Outcome<S::Value> {
        self.content(|content| seed.deserialize(content))
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Outcome<V::Value> {
        self.content(|content| de::Deserializer::deserialize_seq(content, visitor))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Outcome<V::Value> {
        self.content(|content| de::Deserializer::deserialize_struct(content, "", fields, visitor))
    }
}

/// A key, which is text but may stand for an integer or a bool.
struct KeyReader<'de>(&'de str);

macro_rules! parsed_keys {
    ($($method:ident $visit:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
            match self.0.parse() {
                Ok(parsed) => visitor.$visit(parsed),
                Err(_) => self.deserialize_any(visitor),
            }
        }
    )*};
}

impl<'de> de::Deserializer<'de> for KeyReader<'de> {
    type Error = Failure;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        visitor.visit_borrowed_str(self.0)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Outcome<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], to: V) -> Outcome<V::Value> {
        to.visit_enum(BorrowedStrDeserializer::new(self.0))
    }

    parsed_keys! {
        deserialize_bool visit_bool
        deserialize_i8 visit_i64 deserialize_i16 visit_i64 deserialize_i32 visit_i64
        deserialize_u8 visit_u64 deserialize_u16 visit_u64 deserialize_u32 visit_u64
        deserialize_i64 visit_i64 deserialize_i128 visit_i128
        deserialize_u64 visit_u64 deserialize_u128 visit_u128
    }

    forward_to_deserialize_any! {
        f32 f64 char str string bytes byte_buf option unit unit_struct seq tuple tuple_struct map
        struct identifier ignored_any
    }
}
