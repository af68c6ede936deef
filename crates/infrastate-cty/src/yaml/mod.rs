//! YAML with exact numbers.

pub(crate) mod read;
mod scalar;
pub(crate) mod write;

pub use scalar::Dialect;

use crate::document::read_documents;
use crate::{Error, ErrorKind, Path, Result, Value};

impl Value {
    /// Reads one YAML 1.2 document with its implied type. An empty text is a null.
    ///
    /// The input is UTF-8 or UTF-16. Numbers keep every digit, `no` and `on` are strings, and
    /// aliases and merge keys are expanded.
    ///
    /// # Errors
    ///
    /// With line and column, if the input is malformed, has a second document, repeats a key,
    /// uses a custom tag or passes a limit.
    pub fn from_yaml(yaml: impl AsRef<[u8]>) -> Result<Self> {
        read_yaml(yaml.as_ref(), Dialect::Core)
    }

    /// Writes YAML that 1.1 and 1.2 readers take alike, with **sensitive parts in clear**.
    ///
    /// # Errors
    ///
    /// If a part is unknown, or nesting is deeper than 128 levels.
    pub fn to_yaml(&self) -> Result<String> {
        write::text(self)
    }
}

/// [`Value::from_yaml`] in any `dialect`.
pub fn read_yaml(yaml: &[u8], dialect: Dialect) -> Result<Value> {
    let documents = read_documents(yaml, dialect)?;
    let mut filled = documents.iter().filter(|document| !document.value().is_null());
    match (filled.next(), filled.next()) {
        (_, Some(second)) => {
            let error = Error::new(ErrorKind::Syntax, "expected one document, found another");
            Err(error.at(second.position(&Path::new())))
        }
        (first, None) => Ok(first.map(|document| document.value()).into()),
    }
}
