//! Rust types to and from values, through serde.

mod buffered;
mod de;
mod failure;
mod handoff;
mod impls;
mod ser;

use serde::{Deserialize, Serialize};

use crate::json::write::{self as json, Style};
use crate::{Result, Value, yaml};

/// What serde_json calls the wrappers of an `arbitrary_precision` number and of a `RawValue`.
const JSON_NUMBER: &str = "$serde_json::private::Number";
const JSON_RAW: &str = "$serde_json::private::RawValue";

impl Value {
    /// Reads the value into a Rust type.
    ///
    /// Nothing is converted: to take `"80"` for a number, [`convert`](Self::convert) to
    /// [`Type::of`](crate::Type::of) first. A null attribute counts as absent where the field cannot
    /// be null, so `#[serde(default)]` applies to it. A field of type `Value` or `Number` gets its
    /// part whole, with types, marks and digits.
    ///
    /// Below `flatten`, and in enums that are not externally tagged, serde keeps only plain data.
    /// A `Value` there has its implied type, and is marked wherever it equals a sensitive part.
    ///
    /// ```
    /// # use infrastate_cty::Value;
    /// #[derive(Debug, serde::Deserialize)]
    /// struct Server {
    ///     ports: Vec<u16>,
    /// }
    ///
    /// let value = Value::from_json(r#"{"ports": [80, "https"]}"#)?;
    /// let error = value.deserialize_into::<Server>().unwrap_err();
    /// assert_eq!(error.to_string(), "ports[1]: expected u16, found a string");
    /// # Ok::<(), infrastate_cty::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// With the path of a part that does not fit, is unknown, or is a number that would be rounded.
    pub fn deserialize_into<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        de::read(self)
    }

    /// Makes a value of Rust data: structs and maps become objects, and sequences tuples.
    ///
    /// A field of type `Value` or `Number` is taken whole, with types, marks and digits.
    ///
    /// # Errors
    ///
    /// With the path of a float that is not finite, a key that is repeated or is no text, number
    /// or bool, nesting past 128 levels, or a failure of the type's own.
    pub fn from_serialize<T: Serialize + ?Sized>(data: &T) -> Result<Self> {
        ser::write(data, ser::Order::ByKey)
    }
}

/// One YAML document, with fields in the order they are serialized and exact `Value` fields.
pub fn to_yaml<T: Serialize + ?Sized>(data: &T) -> Result<String> {
    yaml::write::text(&ser::write(data, ser::Order::AsGiven)?)
}

/// Compact JSON, with fields in the order they are serialized and exact `Value` fields.
pub fn to_json<T: Serialize + ?Sized>(data: &T) -> Result<String> {
    json::text(&ser::write(data, ser::Order::AsGiven)?, Style::Compact)
}

/// As [`to_json`], indented by two spaces.
pub fn to_json_pretty<T: Serialize + ?Sized>(data: &T) -> Result<String> {
    json::text(&ser::write(data, ser::Order::AsGiven)?, Style::Indented)
}
