//! The `apiVersion` and `kind` fields, which a Rust type fixes.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use serde_json::Value;

use super::{Node, Report, choice_hint, quoted};
use crate::manifest::{Diagnostics, Kind, ValidationOptions};

/// Reports a kind that is none of the `real` ones of its API group, so that a slip in it does not
/// get a manifest passed over. `None` if it is one of them, or a list of one. `home` is the
/// `apiVersion` of a related group that does have the kind.
pub(crate) fn check_kind(
    manifest: &Value,
    real: &[&str],
    home: Option<&str>,
    options: &ValidationOptions,
) -> Option<Diagnostics> {
    let mut report = Report::new(options);
    let kind = Node::root(manifest).get("kind");
    match kind.as_str() {
        Some(name) if real.contains(&name.strip_suffix("List").unwrap_or(name)) => return None,
        Some(name) => {
            let message = format!("this API group has no kind {}", quoted(name));
            let hint = home.map(|home| format!("use `apiVersion: {home}`"));
            report.unknown(&kind, message, hint.unwrap_or_else(|| choice_hint(name, real)));
        }
        None => report.error(&kind, "is required", choice_hint("", real)),
    }
    Some(report.finish())
}

macro_rules! constant_field {
    ($name:ident, $constant:ident) => {
        #[doc = concat!("Writes `K::", stringify!($constant), "`, and reads nothing else.")]
        #[derive(Clone, PartialEq)]
        pub(crate) struct $name<K>(PhantomData<fn() -> K>);

        impl<K> Default for $name<K> {
            fn default() -> Self {
                Self(PhantomData)
            }
        }

        impl<K: Kind> fmt::Debug for $name<K> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                K::$constant.fmt(f)
            }
        }

        impl<K: Kind> Serialize for $name<K> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(K::$constant)
            }
        }

        impl<'de, K: Kind> Deserialize<'de> for $name<K> {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                match String::deserialize(deserializer)? {
                    found if found == K::$constant => Ok(Self::default()),
                    found => {
                        Err(D::Error::custom(format!("expected {}, found {found:?}", K::$constant)))
                    }
                }
            }
        }

        impl<K: Kind> JsonSchema for $name<K> {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                K::$constant.into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": "string", "enum": [K::$constant] })
            }
        }
    };
}

constant_field!(ApiVersionOf, API_VERSION);
constant_field!(KindOf, KIND);
