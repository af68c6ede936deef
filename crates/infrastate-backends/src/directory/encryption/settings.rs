//! The evaluated attributes of one block.

use std::collections::BTreeMap;
use std::fmt::Display;

use infrastate_cty::{Type, Value};
use infrastate_storage::{Error, Result};

use super::place::Place;

/// Each attribute is taken once, so that what is left over can be refused.
pub(super) struct Settings {
    address: String,
    place: Place,
    values: BTreeMap<String, (Value, Place)>,
}

impl Settings {
    pub(super) fn new(
        address: String,
        place: Place,
        mut values: BTreeMap<String, (Value, Place)>,
    ) -> Self {
        values.retain(|_, (value, _)| !value.is_null());
        Self { address, place, values }
    }

    /// The block's address and place, to begin a message with.
    pub(super) fn title(&self) -> String {
        format!("{}: {}", self.place, self.address)
    }

    pub(super) fn fault(&self, problem: impl Display) -> Error {
        self.place.fault(format!("{}: {problem}", self.address))
    }

    /// Takes `name` as a `ty`, of which `read` makes what `expected` describes.
    pub(super) fn take<T>(
        &mut self,
        name: &str,
        (ty, expected): (Type, &str),
        read: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some((value, place)) = self.values.remove(name) else { return Ok(None) };
        let taken = value.convert(&ty).ok().as_ref().and_then(read);
        taken.map(Some).ok_or_else(|| place.fault(format!("{name} must be {expected}")))
    }

    /// As in tofu, an empty string is an attribute that is not set.
    pub(super) fn text(&mut self, name: &str) -> Result<Option<String>> {
        let text = self.take(name, (Type::String, "a string"), owned)?;
        Ok(text.filter(|text| !text.is_empty()))
    }

    pub(super) fn number(&mut self, name: &str) -> Result<Option<u64>> {
        self.take(name, (Type::Number, "a whole number"), Value::as_u64)
    }

    pub(super) fn flag(&mut self, name: &str) -> Result<Option<bool>> {
        self.take(name, (Type::Bool, "true or false"), Value::as_bool)
    }

    pub(super) fn texts(&mut self, name: &str) -> Result<Vec<String>> {
        let read = |list: &Value| list.as_slice()?.iter().map(owned).collect();
        Ok(self
            .take(name, (Type::list(Type::String), "a list of strings"), read)?
            .unwrap_or_default())
    }

    pub(super) fn bytes(&mut self, name: &str) -> Result<Vec<u8>> {
        let byte = |item: &Value| u8::try_from(item.as_u64()?).ok();
        let read = |list: &Value| list.as_slice()?.iter().map(byte).collect();
        let expected = (Type::list(Type::Number), "a list of numbers from 0 to 255");
        Ok(self.take(name, expected, read)?.unwrap_or_default())
    }

    /// Takes `name` with `take`, and fails if it is not set.
    #[allow(dead_code, reason = "which callers are built depends on the features")]
    pub(super) fn required<T>(
        &mut self,
        name: &str,
        take: fn(&mut Self, &str) -> Result<Option<T>>,
    ) -> Result<T> {
        take(self, name)?.ok_or_else(|| self.missing(name))
    }

    pub(super) fn missing(&self, name: &str) -> Error {
        self.fault(format!("{name} is not set, here or in $TF_ENCRYPTION"))
    }

    pub(super) fn into_rest(self) -> BTreeMap<String, Value> {
        self.values.into_iter().map(|(name, (value, _))| (name, value)).collect()
    }

    /// An attribute that we do not know may change the key.
    pub(super) fn finish(self) -> Result<()> {
        match self.values.first_key_value() {
            Some((name, (_, place))) => {
                Err(place.fault(format!("{name} is not supported in {}", self.address)))
            }
            None => Ok(()),
        }
    }
}

fn owned(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}
