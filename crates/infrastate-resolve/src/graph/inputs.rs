use std::collections::BTreeMap;
use std::sync::Arc;

use infrastate_cty::{Path, Type, Value, View};
use serde::de::DeserializeOwned;

use super::{Link, Outputs, Unit};
use crate::resolved::{placed, read, read_nothing};
use crate::search::find_sorted;
use crate::{Error, ErrorKind, InputValue, Port, PortType, Result, Source};

/// The values of all the inputs of a unit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inputs {
    unit: Arc<str>,
    /// Sorted by name.
    inputs: Vec<Input>,
}

/// The values of one input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    name: Arc<str>,
    is_multiple: bool,
    values: Vec<InputValue>,
}

impl Unit<'_> {
    /// Finds the values of every input.
    ///
    /// `outputs_of` gives a dependency's [checked](Self::check_outputs) outputs by its ID, or
    /// `None` if it is not deployed. All that would come from such a unit is unknown.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Faults`], with one for each input that is required and has no value, is single
    /// and has several, or has an edge whose value is missing or does not fit.
    pub fn resolve_inputs<'o>(
        &self,
        mut outputs_of: impl FnMut(&str) -> Option<&'o Outputs>,
    ) -> Result<Inputs> {
        let (mut inputs, mut faults) = (Vec::new(), Vec::new());
        for (declared, port, links) in self.checked_inputs() {
            let here = |kind| Error::from(kind).in_instance(self.id()).at_input(&declared.name);
            // An undeclared input is a variable, for which null is a value like any other.
            let keeps_null = declared.is_inferred;
            let faults_before = faults.len();
            let mut values = Vec::new();
            for link in links {
                let source = Arc::new(self.source(link));
                match self.pull(link, &source, port, outputs_of(source.instance())) {
                    Ok(pulled) => {
                        let kept =
                            pulled.into_iter().filter(|value| keeps_null || !value.is_null());
                        values
                            .extend(kept.map(|value| InputValue::new(value, Arc::clone(&source))));
                    }
                    Err(kind) => faults.push(here(kind).on_edge(&source)),
                }
            }
            let count = values.iter().filter(|each| !each.value().is_unknown()).count();
            if count > 1 && !port.is_multiple() {
                faults.push(here(ErrorKind::TooManyValues { count }).on_edge(values[0].source()));
            } else if values.is_empty() && port.is_required() && faults.len() == faults_before {
                faults.push(here(ErrorKind::NoValue));
            }
            inputs.push(Input {
                name: declared.name.clone(),
                is_multiple: port.is_multiple(),
                values,
            });
        }
        Error::unless_faults(Inputs { unit: self.node().id.clone(), inputs }, faults)
    }

    /// The values that one edge brings to `port`.
    fn pull(
        &self,
        link: &Link,
        source: &Source,
        port: &Port,
        outputs: Option<&Outputs>,
    ) -> Result<Vec<Value>, ErrorKind> {
        let unknown = || match port.ty() {
            PortType::Value(ty) => Value::unknown(ty.without_optional()),
            PortType::Entity(_) => Value::unknown(Type::Dynamic),
        };
        let Some(outputs) = outputs else { return Ok(vec![unknown()]) };
        let declared = &self.graph.layout.signature(link.producer).outputs[link.output].port;
        let output = match outputs.get(source.output()).filter(|value| !value.is_null()) {
            Some(output) => output,
            None if declared.is_required() => {
                let output = source.output().to_owned();
                return Err(ErrorKind::MissingOutput { output, nearest: None });
            }
            None => return Ok(Vec::new()),
        };
        let roots = match output.view() {
            View::Sequence(items) if declared.is_multiple() => items,
            View::Unknown => std::slice::from_ref(output),
            _ if declared.is_multiple() => return Err(ErrorKind::OutputNotArray),
            _ => std::slice::from_ref(output),
        };
        let found = self.graph.routes[link.route].extract(roots)?;
        let finish = |value: &Value| match value.view() {
            View::Unknown => Ok(unknown().sensitive_if(value.is_sensitive())),
            View::Null => Ok(value.clone()),
            _ if link.converts => self.graph.library.conform(value, port.ty(), &Path::new()),
            _ => Ok(value.clone()),
        };
        found.iter().copied().map(finish).collect()
    }
}

impl Inputs {
    /// The input of this name.
    pub fn get(&self, name: &str) -> Option<&Input> {
        let place = find_sorted(&self.inputs, name, Input::name)?;
        self.inputs.get(place)
    }

    /// Every input, by name, also those with no values.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Input> {
        self.inputs.iter()
    }

    /// The names of the inputs of which any part is unknown.
    pub fn unknown(&self) -> Vec<&str> {
        self.iter().filter(|input| !input.is_known()).map(Input::name).collect()
    }

    /// Each input's [`value`](Input::value), by name.
    pub fn to_map(&self) -> BTreeMap<String, Value> {
        self.iter().map(|input| (input.name().to_owned(), input.value())).collect()
    }

    /// Reads one input's [`value`](Input::value) into a Rust type: a `Vec` for a multiple input,
    /// an `Option` for one that may have no value.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::UnknownInput`], [`ErrorKind::NoValue`], or [`ErrorKind::InvalidValue`] with the
    /// value's source if it does not fit or a part that is needed is unknown.
    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let here = |kind, source| placed(kind, Some(name), source).in_instance(&self.unit);
        let Some(input) = self.get(name) else {
            let nearest = crate::error::suggest(name, self.iter().map(Input::name));
            return Err(here(ErrorKind::UnknownInput { input: name.to_owned(), nearest }, None));
        };
        if input.values.is_empty() && !input.is_multiple {
            return read_nothing().map_err(|kind| here(kind, None));
        }
        read(&input.value(), None).map_err(|kind| {
            let source = input.to_blame(&kind).map(InputValue::source);
            here(kind, source)
        })
    }
}

impl Input {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its values in order, with their sources. One unknown may stand for any number of values.
    pub fn values(&self) -> &[InputValue] {
        &self.values
    }

    /// Whether no part of any value is unknown.
    pub fn is_known(&self) -> bool {
        !self.values.iter().any(|each| each.value().contains_unknown())
    }

    /// All of it as one value: a tuple if it is multiple, else its value or null. It is unknown
    /// if any of its values is wholly so, since their number is then unknown too.
    pub fn value(&self) -> Value {
        let mut values = self.values.iter().map(InputValue::value);
        match &self.values[..] {
            [] if !self.is_multiple => Value::null(),
            [only] if !self.is_multiple => only.value().clone(),
            _ if values.clone().any(Value::is_unknown) => {
                Value::unknown(Type::Dynamic).sensitive_if(values.any(Value::contains_sensitive))
            }
            _ => Value::tuple(values.cloned()),
        }
    }

    /// The value that made reading [`value`](Self::value) fail.
    fn to_blame(&self, fault: &ErrorKind) -> Option<&InputValue> {
        if let ErrorKind::InvalidValue { cause, .. } = fault
            && let Some(infrastate_cty::Step::Index(index)) = cause.path().steps().first()
            && self.is_multiple
        {
            return self.values.get(*index);
        }
        let unknown = self.values.iter().find(|each| each.value().is_unknown());
        unknown.or(self.values.first().filter(|_| self.values.len() == 1))
    }
}
