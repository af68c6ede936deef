//! Values in a record, with their types and marks.

use std::collections::BTreeMap;

use infrastate_cty::{Path, Step, Type, Value};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Error, ErrorKind, Result};

/// A value in one canonical form, so that equal values are stored alike whatever their key order.
#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Stored {
    json: Box<RawValue>,
    /// Whether `json` is cty's `{"value": …, "type": …}`, as plain JSON would lose the type.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    typed: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    sensitive: Vec<StoredPath>,
}

pub(super) type StoredMap = BTreeMap<String, Stored>;

impl Stored {
    pub(super) fn new(value: &Value) -> Result<Self> {
        let plain = value.to_json()?;
        let typed = Value::from_json(&plain)? != value.revealed();
        let json = if typed { value.to_typed_json(&Type::Dynamic)? } else { plain };
        let json = RawValue::from_string(json)
            .map_err(|_| Error::new(ErrorKind::InvalidValue, "the value cannot be stored"))?;
        Ok(Self {
            json,
            typed,
            sensitive: value.sensitive_paths().iter().map(Into::into).collect(),
        })
    }

    pub(super) fn to_value(&self) -> Result<Value> {
        let value = match self.typed {
            true => Value::from_typed_json(self.json.get(), &Type::Dynamic)?,
            false => Value::from_json(self.json.get())?,
        };
        Ok(self.sensitive.iter().fold(value, |value, path| value.sensitive_at(&path.to_path())))
    }
}

impl PartialEq for Stored {
    fn eq(&self, other: &Self) -> bool {
        (self.json.get(), self.typed, &self.sensitive)
            == (other.json.get(), other.typed, &other.sensitive)
    }
}

pub(super) fn store_all(values: &BTreeMap<String, Value>) -> Result<StoredMap> {
    let store = |(name, value): (&String, _)| {
        Ok((name.clone(), Stored::new(value).map_err(|error| error.with_context(name))?))
    };
    values.iter().map(store).collect()
}

pub(super) fn load_all(stored: &StoredMap) -> Result<BTreeMap<String, Value>> {
    stored.iter().map(|(name, value)| Ok((name.clone(), value.to_value()?))).collect()
}

#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub(super) struct StoredPath(Vec<StoredStep>);

#[derive(Clone, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum StoredStep {
    Key(String),
    Index(usize),
}

impl From<&Path> for StoredPath {
    /// A path is cut at a step of a sort that is not known here, which marks more and never less.
    fn from(path: &Path) -> Self {
        let steps = path.steps().iter().map_while(|step| match step {
            Step::Key(key) => Some(StoredStep::Key(key.clone())),
            Step::Index(index) => Some(StoredStep::Index(*index)),
            _ => None,
        });
        Self(steps.collect())
    }
}

impl StoredPath {
    pub(super) fn to_path(&self) -> Path {
        let steps = self.0.iter().map(|step| match step {
            StoredStep::Key(key) => Step::Key(key.clone()),
            StoredStep::Index(index) => Step::Index(*index),
        });
        steps.collect()
    }
}

#[cfg(test)]
mod tests {
    use infrastate_cty::strategies;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(infrastate_test_support::seeded(256))]

        #[test]
        fn a_value_comes_back_with_its_type_and_marks(value in strategies::marked_value()) {
            let Ok(stored) = Stored::new(&value) else {
                prop_assert!(value.contains_unknown());
                return Ok(());
            };
            let read: Stored = serde_json::from_str(&serde_json::to_string(&stored)?)?;
            prop_assert_eq!(read.to_value()?, value);
            prop_assert!(read == stored);
        }
    }
}
