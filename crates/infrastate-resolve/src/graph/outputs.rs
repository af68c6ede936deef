use std::collections::BTreeMap;

use infrastate_cty::{Path, Value};

use super::Unit;
use crate::error::suggest;
use crate::library::conform_each;
use crate::{Error, ErrorKind, Port, Result};

/// A unit's output values by name. A multiple output holds an array.
pub type Outputs = BTreeMap<String, Value>;

impl Unit<'_> {
    /// Holds what a run produced to the unit's declared outputs, and returns those.
    ///
    /// Each is converted to its type, with its marks. An entity keeps attributes that its schema
    /// does not name, and its inclusions are checked too. An output that is not declared is left
    /// out, and so is an optional one that is null. Unknown values pass, so a plan can be checked.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Faults`], with one for each output that is missing or does not fit.
    pub fn check_outputs(&self, raw: &Outputs) -> Result<Outputs> {
        let (mut outputs, mut faults) = (Outputs::new(), Vec::new());
        for (name, port) in self.outputs() {
            let checked = match raw.get(name).filter(|value| !value.is_null()) {
                Some(value) => self.conform(value, port),
                None if port.is_required() => {
                    let undeclared = raw.keys().filter(|name| self.output(name).is_none());
                    let nearest = suggest(name, undeclared.map(String::as_str));
                    Err(ErrorKind::MissingOutput { output: name.to_owned(), nearest })
                }
                None => continue,
            };
            match checked {
                Ok(value) => drop(outputs.insert(name.to_owned(), value)),
                Err(kind) => faults.push(Error::from(kind).in_instance(self.id()).at_output(name)),
            }
        }
        Error::unless_faults(outputs, faults)
    }

    fn conform(&self, value: &Value, port: &Port) -> Result<Value, ErrorKind> {
        let conform =
            |value: &Value, path: &Path| self.graph.library.conform(value, port.ty(), path);
        if !port.is_multiple() {
            return conform(value, &Path::new());
        }
        conform_each(value, &Path::new(), conform).unwrap_or(Err(ErrorKind::OutputNotArray))
    }
}
