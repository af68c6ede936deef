//! JSON to typed values, with errors that name the field and quote no value.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use super::node::describe;
use crate::manifest::{Error, ErrorKind, FieldPath, Result};

/// Reads `value` as a `T`.
pub(crate) fn decode<T: DeserializeOwned>(value: &Value) -> Result<T> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let path = error.path().iter().fold(FieldPath::root(), |path, segment| match segment {
            Segment::Seq { index } => path.index(*index),
            Segment::Map { key } => path.key(key),
            Segment::Enum { .. } | Segment::Unknown => path,
        });
        let message = error.inner().to_string();
        if let Some(field) = message.strip_prefix("missing field `") {
            let path = path.key(field.trim_end_matches('`'));
            return Error::new(ErrorKind::Invalid, "is required").with_path(path);
        }
        let message = match (message.rsplit_once(", expected "), path.find(value)) {
            (Some((_, expected)), Some(found)) => {
                format!("expected {expected}, found {}", describe(found))
            }
            _ => message,
        };
        Error::new(ErrorKind::Invalid, message).with_path(path)
    })
}
