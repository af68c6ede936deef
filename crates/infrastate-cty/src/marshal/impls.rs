//! `Serialize` and `Deserialize` for this crate's types, in any self-describing format.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, DeserializeSeed, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};

use super::{JSON_NUMBER, buffered, handoff};
use crate::json::typed::{type_from_value, type_to_value};
use crate::json::write::check_writable;
use crate::limits::check_depth;
use crate::{Error, Number, Type, Value, View};

/// Writes plain data, with **sensitive parts in clear**. An unknown part is an error, and so is a
/// number that is neither an integer of up to 128 bits nor exactly an `f64`.
impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_newtype_struct(handoff::NAME, &Whole(self))
    }
}

struct Whole<'a>(&'a Value);

impl Serialize for Whole<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if handoff::give(self.0) {
            return serializer.serialize_unit();
        }
        check_writable(self.0).map_err(ser::Error::custom)?;
        // Under `flatten` our serializer never sees the whole, but it does see each entry.
        match self.0.view() {
            View::Mapping(_) => serializer.collect_map(self.0.entries()),
            _ => Plain(self.0).serialize(serializer),
        }
    }
}

struct Plain<'a>(&'a Value);

impl Serialize for Plain<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.view() {
            View::Null | View::Unknown => serializer.serialize_none(),
            View::Bool(flag) => serializer.serialize_bool(flag),
            View::Number(number) => serialize_number(number, serializer),
            View::String(text) => serializer.serialize_str(text),
            View::Sequence(items) => serializer.collect_seq(items.iter().map(Plain)),
            View::Mapping(_) => {
                serializer.collect_map(self.0.entries().map(|(key, item)| (key, Plain(item))))
            }
        }
    }
}

fn serialize_number<S: Serializer>(number: &Number, serializer: S) -> Result<S::Ok, S::Error> {
    if let Some(integer) = number.as_i64() {
        serializer.serialize_i64(integer)
    } else if let Some(integer) = number.as_u64() {
        serializer.serialize_u64(integer)
    } else if let Some(float) = number.as_f64() {
        serializer.serialize_f64(float)
    } else if let Some(integer) = number.as_i128() {
        serializer.serialize_i128(integer)
    } else if let Some(integer) = number.as_u128() {
        serializer.serialize_u128(integer)
    } else {
        Err(ser::Error::custom(Error::inexact()))
    }
}

/// Takes the implied type. A number is as exact as the format hands it over: serde_json rounds
/// what does not fit 64 bits unless `arbitrary_precision` is on, and [`Value::from_json`] never does.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(handoff::NAME, AnyValue { depth: 0 })
    }
}

#[derive(Clone, Copy)]
struct AnyValue {
    depth: usize,
}

impl AnyValue {
    fn inner<E: de::Error>(self) -> Result<Self, E> {
        check_depth(self.depth + 1).map_err(E::custom)?;
        Ok(Self { depth: self.depth + 1 })
    }
}

impl<'de> DeserializeSeed<'de> for AnyValue {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($method:ident $scalar:ty,)*) => {$(
        fn $method<E: de::Error>(self, scalar: $scalar) -> Result<Value, E> {
            Ok(scalar.into())
        }
    )*};
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    scalars! {
        visit_bool bool, visit_str &str, visit_i64 i64, visit_u64 u64,
        visit_i128 i128, visit_u128 u128,
    }

    fn visit_f32<E: de::Error>(self, float: f32) -> Result<Value, E> {
        Number::try_from(float).map(Value::from).map_err(E::custom)
    }

    fn visit_f64<E: de::Error>(self, float: f64) -> Result<Value, E> {
        Value::try_from(float).map_err(E::custom)
    }

    fn visit_unit<E: de::Error>(self) -> Result<Value, E> {
        Ok(Value::null())
    }

    fn visit_none<E: de::Error>(self) -> Result<Value, E> {
        Ok(Value::null())
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.deserialize(deserializer)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Value, D::Error> {
        handoff::take().map_or_else(|| self.deserialize(inner).map(buffered::marked), Ok)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let inner = self.inner()?;
        let items = std::iter::from_fn(|| access.next_element_seed(inner).transpose());
        items.collect::<Result<Vec<_>, _>>().map(Value::tuple)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut next = access.next_key::<String>()?;
        if next.as_deref() == Some(JSON_NUMBER) {
            let number = access.next_value::<String>()?.parse::<Number>();
            return number.map(Value::from).map_err(de::Error::custom);
        }
        let inner = self.inner()?;
        let mut entries = BTreeMap::new();
        while let Some(key) = next {
            if entries.contains_key(&key) {
                return Err(de::Error::custom(Error::duplicate_key(&key)));
            }
            entries.insert(key, access.next_value_seed(inner)?);
            next = access.next_key()?;
        }
        Ok(entries.into())
    }
}

/// As for [`Value`].
impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Value::from(self.clone()).serialize(serializer)
    }
}

/// As for [`Value`].
impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let found = match value.view() {
            View::Number(number) => return Ok(number.clone()),
            View::Unknown => return Err(de::Error::custom(Error::unknown())),
            View::Null => Unexpected::Unit,
            View::Sequence(_) => Unexpected::Seq,
            View::Mapping(_) => Unexpected::Map,
            View::Bool(flag) => Unexpected::Bool(flag),
            View::String(text) => Unexpected::Str(text),
        };
        Err(de::Error::invalid_type(found, &"a number"))
    }
}

/// Writes cty's JSON encoding, as [`Type::to_json`] does.
impl Serialize for Type {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        type_to_value(self).serialize(serializer)
    }
}

/// Reads cty's JSON encoding, as [`Type::from_json`] does.
impl<'de> Deserialize<'de> for Type {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        type_from_value(&Value::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
