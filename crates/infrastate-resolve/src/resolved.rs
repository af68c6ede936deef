//! Resolved values, and reading them into Rust types.

use std::sync::Arc;

use infrastate_cty::Value;
use serde::de::DeserializeOwned;

use crate::found::Found;
use crate::{Error, ErrorKind, Result, Source};

/// One value of an input, with where it came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputValue {
    value: Value,
    source: Arc<Source>,
}

impl InputValue {
    pub(crate) fn new(value: Value, source: Arc<Source>) -> Self {
        Self { value, source }
    }

    /// The value. It is sensitive if it was, or if anything that it lay within was.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// Where it came from.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// Reads the value into a Rust type.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidValue`] if it does not fit, or a part that is needed is unknown.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        read(&self.value, None).map_err(|kind| placed(kind, None, Some(&self.source)))
    }
}

/// The values that a [`Connection`](crate::Connection) found, borrowed from the producer's.
///
/// Where the way led into an unknown value, one unknown stands for all that may be there.
#[derive(Clone, Debug)]
pub struct Resolved<'a> {
    source: &'a Source,
    input: Option<&'a str>,
    values: Found<'a>,
}

impl<'a> Resolved<'a> {
    #[inline]
    pub(crate) fn new(source: &'a Source, input: Option<&'a str>, values: Found<'a>) -> Self {
        Self { source, input, values }
    }

    /// Where the values came from.
    pub fn source(&self) -> &'a Source {
        self.source
    }

    /// How many values there are.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Whether no part of any value is unknown.
    pub fn is_known(&self) -> bool {
        !self.values.iter().any(|value| value.contains_unknown())
    }

    /// The values, in order.
    #[inline]
    pub fn values(&self) -> &[&'a Value] {
        &self.values
    }

    /// The values with their source, to keep. Their content is shared, not copied.
    pub fn to_vec(&self) -> Vec<InputValue> {
        let source = Arc::new(self.source.clone());
        let owned = |&value: &&Value| InputValue::new(value.clone(), Arc::clone(&source));
        self.values.iter().map(owned).collect()
    }

    /// Reads the only value into a Rust type. Ask for an `Option` if there may be none.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NoValue`], [`ErrorKind::TooManyValues`], or [`ErrorKind::InvalidValue`] if it
    /// does not fit or a part that is needed is unknown.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        let outcome = match self.values[..] {
            [] => read_nothing(),
            [only] => read(only, None),
            _ => Err(ErrorKind::TooManyValues { count: self.len() }),
        };
        outcome.map_err(|kind| placed(kind, self.input, Some(self.source)))
    }

    /// Reads every value into a Rust type.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidValue`] for the first that does not fit, or of which a part that is
    /// needed is unknown.
    pub fn read_all<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let values = self.values.iter().enumerate().map(|(index, value)| read(value, Some(index)));
        values.collect::<Result<_, _>>().map_err(|kind| placed(kind, self.input, Some(self.source)))
    }
}

pub(crate) fn read<T: DeserializeOwned>(
    value: &Value,
    index: Option<usize>,
) -> Result<T, ErrorKind> {
    value.deserialize_into().map_err(|cause| ErrorKind::InvalidValue { index, cause })
}

pub(crate) fn read_nothing<T: DeserializeOwned>() -> Result<T, ErrorKind> {
    read(&Value::null(), None).map_err(|_| ErrorKind::NoValue)
}

pub(crate) fn placed(kind: ErrorKind, input: Option<&str>, source: Option<&Source>) -> Error {
    let error = input.into_iter().fold(Error::from(kind), Error::at_input);
    source.into_iter().fold(error, Error::on_edge)
}
