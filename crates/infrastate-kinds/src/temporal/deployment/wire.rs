//! Two of Go's types, spelled as Go spells them in JSON.

use serde::{Serialize, Serializer};

/// Writes `25` and `0.1`. Left to itself, a JSON value holds `25.0` and `0.10000000149011612`.
pub(super) fn shortest_float<S: Serializer>(
    number: &Option<f32>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let text = number.map(|number| number.to_string()).unwrap_or_default();
    match text.parse::<i64>() {
        Ok(whole) => Some(whole).serialize(serializer),
        Err(_) => text.parse::<f64>().ok().serialize(serializer),
    }
}

/// Bytes as padded standard base64.
pub(super) mod bytes {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(crate) fn serialize<S: Serializer>(
        bytes: &Option<Vec<u8>>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        bytes.as_ref().map(|bytes| STANDARD.encode(bytes)).serialize(serializer)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<Vec<u8>>, D::Error> {
        let decoded =
            Option::<String>::deserialize(deserializer)?.map(|text| STANDARD.decode(text));
        decoded.transpose().map_err(|_| D::Error::custom("is not base64"))
    }
}
