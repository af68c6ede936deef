//! A diff as text and as JSON.

use std::fmt;

use infrastate_cty::text::printable;
use infrastate_cty::{Value, View};
use serde::{Serialize, Serializer};

use super::{DiffKind, EntryDiff, StateDiff, ValueDiff};
use crate::{Error, Result, value};

impl DiffKind {
    fn sign(self) -> char {
        match self {
            Self::Added => '+',
            Self::Removed => '-',
            Self::Changed => '~',
            Self::Unknown => '?',
        }
    }
}

impl fmt::Display for DiffKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Resources, then outputs, a line for each difference. An empty diff prints nothing.
impl fmt::Display for StateDiff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.resources.iter().try_for_each(|entry| entry.write("", f))?;
        self.outputs.iter().try_for_each(|entry| entry.write("output.", f))
    }
}

impl EntryDiff {
    fn write(&self, prefix: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {prefix}{}", self.kind.sign(), printable(&self.name))?;
        match self.values.as_slice() {
            [whole] if whole.path.is_empty() => whole.write_values(f)?,
            parts => {
                writeln!(f)?;
                for change in parts {
                    write!(f, "    {} {}", change.kind().sign(), change.path)?;
                    change.write_values(f)?;
                }
            }
        }
        self.properties.iter().try_for_each(|change| {
            write!(f, "    {} ({})", change.kind().sign(), change.path)?;
            change.write_values(f)
        })
    }

    fn to_value(&self, shown: fn(&Value) -> Value) -> Value {
        let changes = |changes: &[ValueDiff]| {
            Value::tuple(changes.iter().map(|change| change.to_value(shown)))
        };
        Value::object([
            ("name", Value::from(&self.name)),
            ("kind", self.kind.to_string().into()),
            ("values", changes(&self.values)),
            ("properties", changes(&self.properties)),
        ])
    }
}

impl ValueDiff {
    fn write_values(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (lead, value) in [": ", " -> "].into_iter().zip(self.before.iter().chain(&self.after)) {
            write!(f, "{lead}{value}")?;
        }
        writeln!(f)
    }

    fn to_value(&self, shown: fn(&Value) -> Value) -> Value {
        let sides = [("before", &self.before), ("after", &self.after)];
        let sides =
            sides.into_iter().filter_map(|(name, side)| Some((name, shown(side.as_ref()?))));
        Value::object(sides.chain([
            ("path", value::from_path(&self.path)),
            ("kind", self.kind().to_string().into()),
            ("sensitive", self.is_sensitive().into()),
        ]))
    }
}

impl StateDiff {
    /// Indented JSON with exact numbers, and the string `(sensitive)` for each hidden value.
    ///
    /// `resources` and `outputs` are arrays of `{name, kind, values, properties}`. The last two
    /// are arrays of `{path, kind, sensitive, before, after}`. Fails if a value nests too deeply.
    pub fn to_json(&self) -> Result<String> {
        self.to_value(hidden).to_json_pretty().map_err(|error| Error::from_document(&error))
    }

    fn to_value(&self, shown: fn(&Value) -> Value) -> Value {
        let entries =
            |entries: &[EntryDiff]| Value::tuple(entries.iter().map(|entry| entry.to_value(shown)));
        Value::object([
            ("resources", entries(&self.resources)),
            ("outputs", entries(&self.outputs)),
        ])
    }
}

fn hidden(value: &Value) -> Value {
    if value.is_sensitive() || value.is_unknown() {
        return value.to_string().into();
    }
    untyped(value).rebuild(|_, part| hidden(part))
}

fn portable(value: &Value) -> Value {
    fn spell_out(value: &Value) -> Value {
        match value.view() {
            View::Number(number)
                if number.as_i64().is_none()
                    && number.as_u64().is_none()
                    && number.as_f64().is_none() =>
            {
                number.to_string().into()
            }
            _ => value.rebuild(|_, part| spell_out(part)),
        }
    }
    spell_out(&hidden(value))
}

/// A set as a tuple, so that its hidden elements do not merge.
fn untyped(value: &Value) -> Value {
    value.as_slice().map_or_else(|| value.clone(), Value::tuple)
}

/// The shape of [`StateDiff::to_json`]. A number that serde would round becomes a string.
impl Serialize for StateDiff {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_value(portable).serialize(serializer)
    }
}
