//! JSON with exact numbers, and cty's JSON encodings.

mod interop;
pub(crate) mod read;
pub(crate) mod typed;
pub(crate) mod write;

use crate::text::{check_start, decode_text};
use crate::{Result, Type, Value};

impl Value {
    /// Reads JSON with its implied type: arrays are tuples and objects are objects.
    ///
    /// The input is UTF-8, or UTF-16 with a byte order mark. Numbers keep every digit
    /// and strings stay as written.
    ///
    /// # Errors
    ///
    /// With line and column, if the input is not one JSON value, repeats a key or passes a limit.
    pub fn from_json(json: impl AsRef<[u8]>) -> Result<Self> {
        let text = decode_text(json.as_ref())?;
        check_start(&text)?;
        read::value(&text)
    }

    /// Reads JSON that cty wrote for type `ty`, such as the value of an output in a state file.
    ///
    /// Where `ty` has `any`, the JSON holds `null` or `{"value": …, "type": …}`.
    ///
    /// # Errors
    ///
    /// As [`from_json`](Self::from_json), and with the path of a part that does not fit `ty`.
    pub fn from_typed_json(json: impl AsRef<[u8]>, ty: &Type) -> Result<Self> {
        Self::from_json(json)?.with_type(ty)
    }

    /// Writes compact JSON, with exact numbers and **sensitive parts in clear**.
    ///
    /// # Errors
    ///
    /// If a part is unknown, or nesting is deeper than 128 levels.
    pub fn to_json(&self) -> Result<String> {
        write::text(self, write::Style::Compact)
    }

    /// As [`to_json`](Self::to_json), indented by two spaces.
    ///
    /// # Errors
    ///
    /// As for `to_json`.
    pub fn to_json_pretty(&self) -> Result<String> {
        write::text(self, write::Style::Indented)
    }

    /// Writes the JSON that [`from_typed_json`](Self::from_typed_json) reads for `ty`.
    ///
    /// With [`Type::Dynamic`] the text carries the value's whole type.
    ///
    /// # Errors
    ///
    /// As for [`to_json`](Self::to_json), and if the value is not of type `ty`.
    pub fn to_typed_json(&self, ty: &Type) -> Result<String> {
        crate::limits::check_depth(self.depth())?;
        typed::wrapped(self, ty)?.to_json()
    }
}

impl Type {
    /// Reads cty's JSON encoding of a type, such as `["list","string"]`.
    ///
    /// # Errors
    ///
    /// If the input is not JSON or describes no type.
    pub fn from_json(json: impl AsRef<[u8]>) -> Result<Self> {
        typed::type_from_value(&Value::from_json(json)?)
    }

    /// Writes cty's JSON encoding, which keeps optional attributes but not their defaults.
    pub fn to_json(&self) -> String {
        write::known_text(&typed::type_to_value(self), write::Style::Compact)
    }
}
