//! The serializer that makes a [`Value`].

use std::sync::Arc;

use serde::ser::{self, Serialize};

use super::failure::Failure;
use super::{JSON_NUMBER, JSON_RAW, handoff};
use crate::limits::check_depth;
use crate::value::Entry;
use crate::{Error, Number, Value, View};

type Outcome<T = Value> = Result<T, Failure>;

/// The order of an object's entries.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    ByKey,
    /// Such a value is fit only to be written out, since lookups rely on sorted keys.
    AsGiven,
}

pub(super) fn write<T: Serialize + ?Sized>(data: &T, order: Order) -> crate::Result<Value> {
    let value = data.serialize(Writer { order, depth: 0 }).map_err(|failure| failure.error)?;
    check_depth(value.depth())?;
    Ok(value)
}

#[derive(Clone, Copy)]
struct Writer {
    order: Order,
    depth: usize,
}

impl Writer {
    fn inner(self) -> Outcome<Self> {
        check_depth(self.depth + 1)?;
        Ok(Self { depth: self.depth + 1, ..self })
    }

    fn open(self, variant: Option<&'static str>) -> Outcome<Parts> {
        let writer = if variant.is_some() { self.inner()?.inner()? } else { self.inner()? };
        Ok(Parts { writer, variant, items: Vec::new(), entries: Vec::new(), key: None })
    }
}

macro_rules! scalars {
    ($($method:ident $scalar:ty,)*) => {$(
        fn $method(self, scalar: $scalar) -> Outcome {
            Ok(scalar.into())
        }
    )*};
}

impl ser::Serializer for Writer {
    type Ok = Value;
    type Error = Failure;
    type SerializeSeq = Parts;
    type SerializeTuple = Parts;
    type SerializeTupleStruct = Parts;
    type SerializeTupleVariant = Parts;
    type SerializeMap = Parts;
    type SerializeStruct = Parts;
    type SerializeStructVariant = Parts;

    scalars! {
        serialize_bool bool, serialize_str &str,
        serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64,
        serialize_u8 u8, serialize_u16 u16, serialize_u32 u32, serialize_u64 u64,
        serialize_i128 i128, serialize_u128 u128,
    }

    fn serialize_f32(self, float: f32) -> Outcome {
        Ok(Number::try_from(float)?.into())
    }

    fn serialize_f64(self, float: f64) -> Outcome {
        Ok(Number::try_from(float)?.into())
    }

    fn serialize_char(self, character: char) -> Outcome {
        Ok(character.to_string().into())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Outcome {
        Ok(Value::tuple(bytes.iter().copied()))
    }

    fn serialize_none(self) -> Outcome {
        Ok(Value::null())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, data: &T) -> Outcome {
        data.serialize(self)
    }

    fn serialize_unit(self) -> Outcome {
        Ok(Value::null())
    }

    fn serialize_unit_struct(self, _: &str) -> Outcome {
        Ok(Value::null())
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Outcome {
        Ok(variant.into())
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &str, data: &T) -> Outcome {
        match name {
            handoff::NAME => handoff::request(|| data.serialize(self)),
            _ => data.serialize(self),
        }
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        variant: &str,
        data: &T,
    ) -> Outcome {
        let content = data.serialize(self.inner()?).map_err(|failure| failure.within(variant))?;
        Ok(Value::object([(variant, content)]))
    }

    fn serialize_seq(self, _: Option<usize>) -> Outcome<Parts> {
        self.open(None)
    }

    fn serialize_tuple(self, _: usize) -> Outcome<Parts> {
        self.open(None)
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Outcome<Parts> {
        self.open(None)
    }

    fn serialize_tuple_variant(
        self,
        _: &str,
        _: u32,
        name: &'static str,
        _: usize,
    ) -> Outcome<Parts> {
        self.open(Some(name))
    }

    fn serialize_map(self, _: Option<usize>) -> Outcome<Parts> {
        self.open(None)
    }

    fn serialize_struct(self, name: &str, _: usize) -> Outcome<Parts> {
        // serde_json's wrappers are no level of nesting.
        let is_wrapper = matches!(name, JSON_NUMBER | JSON_RAW);
        Self { depth: if is_wrapper { 0 } else { self.depth }, ..self }.open(None)
    }

    fn serialize_struct_variant(
        self,
        _: &str,
        _: u32,
        name: &'static str,
        _: usize,
    ) -> Outcome<Parts> {
        self.open(Some(name))
    }
}

/// A collection in the making.
struct Parts {
    writer: Writer,
    variant: Option<&'static str>,
    items: Vec<Value>,
    entries: Vec<Entry>,
    key: Option<Arc<str>>,
}

impl Parts {
    fn placed(&self, failure: Failure) -> Failure {
        self.variant.into_iter().fold(failure, Failure::within)
    }

    fn item<T: Serialize + ?Sized>(&mut self, data: &T) -> Outcome<()> {
        let item = data.serialize(self.writer);
        self.items.push(item.map_err(|failure| self.placed(failure.within(self.items.len())))?);
        Ok(())
    }

    fn entry<T: Serialize + ?Sized>(&mut self, key: Arc<str>, data: &T) -> Outcome<()> {
        let value =
            data.serialize(self.writer).map_err(|failure| self.placed(failure.within(&*key)))?;
        self.entries.push((key, value));
        Ok(())
    }

    fn tuple(self) -> Outcome {
        Ok(tagged(self.variant, Value::tuple(self.items)))
    }

    fn object(self) -> Outcome {
        let mut keys: Vec<&str> = self.entries.iter().map(|(key, _)| &**key).collect();
        keys.sort_unstable();
        if let Some([key, _]) = keys.array_windows().find(|[left, right]| left == right) {
            return Err(self.placed(Error::duplicate_key(key).into()));
        }
        let object = match self.writer.order {
            Order::ByKey => Value::object(self.entries),
            Order::AsGiven => Value::mapping(None, self.entries),
        };
        Ok(tagged(self.variant, object))
    }

    fn structure(self) -> Outcome {
        match &self.entries[..] {
            [(key, json)] if matches!(&**key, JSON_NUMBER | JSON_RAW) => {
                Ok(Value::from_json(json.as_str().unwrap_or_default())?)
            }
            _ => self.object(),
        }
    }
}

fn tagged(variant: Option<&str>, content: Value) -> Value {
    match variant {
        Some(variant) => Value::object([(variant, content)]),
        None => content,
    }
}

macro_rules! collections {
    ($($serialize:ident $method:ident($($key:ident)?) $add:ident $end:ident,)*) => {$(
        impl ser::$serialize for Parts {
            type Ok = Value;
            type Error = Failure;

            fn $method<T: Serialize + ?Sized>(&mut self, $($key: &str,)? data: &T) -> Outcome<()> {
                self.$add($($key.into(),)? data)
            }

            fn end(self) -> Outcome {
                self.$end()
            }
        }
    )*};
}

collections! {
    SerializeSeq serialize_element() item tuple,
    SerializeTuple serialize_element() item tuple,
    SerializeTupleStruct serialize_field() item tuple,
    SerializeTupleVariant serialize_field() item tuple,
    SerializeStruct serialize_field(key) entry structure,
    SerializeStructVariant serialize_field(key) entry object,
}

impl ser::SerializeMap for Parts {
    type Ok = Value;
    type Error = Failure;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Outcome<()> {
        let key = key.serialize(self.writer)?;
        self.key = Some(match key.view() {
            _ if key.is_sensitive() => Err(Error::mismatch("a key", "a sensitive value"))?,
            View::String(text) => text.into(),
            View::Bool(_) | View::Number(_) => key.to_string().into(),
            _ => Err(Error::mismatch("a key", key.noun()))?,
        });
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, data: &T) -> Outcome<()> {
        match self.key.take() {
            Some(key) => self.entry(key, data),
            None => Err(ser::Error::custom("a value was given before its key")),
        }
    }

    fn end(self) -> Outcome {
        self.object()
    }
}
