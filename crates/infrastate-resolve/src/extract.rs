//! Following a checked path through values.

use std::sync::LazyLock;

use infrastate_cty::{Type, Value, View};

use crate::error::suggest;
use crate::found::Found;
use crate::search::find_sorted;
use crate::{ErrorKind, Inclusion};

/// The fields to take from an output's values, in order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Route(Vec<Step>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Step {
    field: Box<str>,
    kind: StepKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum StepKind {
    /// Gives nothing where the field is null or absent.
    Inclusion { is_multiple: bool, is_implicit: bool },
    /// Gives exactly what the field holds, and must find it.
    Attribute,
}

impl Route {
    pub(crate) fn push(&mut self, step: Step) {
        self.0.push(step);
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// Its fields with dots between them, if it has any.
    pub(crate) fn path(&self) -> Option<String> {
        let fields: Vec<&str> = self.0.iter().map(|step| &*step.field).collect();
        (!fields.is_empty()).then(|| fields.join("."))
    }

    /// Takes one step for all values before the next, so the shallowest fault is the one reported.
    #[inline]
    pub(crate) fn extract<'a>(
        &self,
        values: impl IntoIterator<Item = &'a Value>,
    ) -> Result<Found<'a>, ErrorKind> {
        let Some((first, rest)) = self.0.split_first() else { return Ok(Found::from_iter(values)) };
        let mut found = first.take(values.into_iter())?;
        for step in rest {
            found = step.take(found.iter().copied())?;
        }
        Ok(Found::Several(found))
    }
}

impl FromIterator<Step> for Route {
    fn from_iter<I: IntoIterator<Item = Step>>(steps: I) -> Self {
        Self(steps.into_iter().collect())
    }
}

impl Step {
    /// An inclusion that a path names.
    pub(crate) fn explicit(inclusion: &Inclusion) -> Self {
        Self::inclusion(inclusion, false)
    }

    /// An inclusion that was chosen by its entity.
    pub(crate) fn implicit(inclusion: &Inclusion) -> Self {
        Self::inclusion(inclusion, true)
    }

    /// An attribute of an object, or a key of a map.
    pub(crate) fn attribute(name: &str) -> Self {
        Self { field: name.into(), kind: StepKind::Attribute }
    }

    fn inclusion(inclusion: &Inclusion, is_implicit: bool) -> Self {
        let kind = StepKind::Inclusion { is_multiple: inclusion.is_multiple(), is_implicit };
        Self { field: inclusion.field().into(), kind }
    }

    fn take<'a>(
        &self,
        parents: impl Iterator<Item = &'a Value>,
    ) -> Result<Vec<&'a Value>, ErrorKind> {
        let is_attribute = self.kind == StepKind::Attribute;
        let is_multiple = matches!(self.kind, StepKind::Inclusion { is_multiple: true, .. });
        // An iterator's upper bound may be far above its length.
        let (least, most) = parents.size_hint();
        let mut found = Vec::with_capacity(most.unwrap_or(0).min(1024).max(least));
        for parent in parents {
            let field = match parent.view() {
                View::Mapping(entries) => {
                    find_sorted(entries, &self.field, |(key, _)| key).map(|place| &entries[place].1)
                }
                View::Unknown => Some(within_unknown(parent)),
                // As in JavaScript, an array is an object without the field.
                View::Sequence(_) if !is_attribute => None,
                _ => return Err(self.not_an_object()),
            };
            let field = match field {
                Some(value) if is_attribute || !value.is_null() => value,
                None if is_attribute => return Err(self.absent_from(parent)),
                _ => continue,
            };
            match field.view() {
                _ if !is_multiple => found.push(field),
                View::Sequence(items) => found.extend(items),
                View::Unknown => found.push(within_unknown(field)),
                _ => return Err(self.not_an_array()),
            }
        }
        Ok(found)
    }

    fn is_implicit(&self) -> bool {
        matches!(self.kind, StepKind::Inclusion { is_implicit: true, .. })
    }

    fn not_an_object(&self) -> ErrorKind {
        let field = self.field.to_string();
        match self.is_implicit() {
            true => ErrorKind::InclusionNonObject { field },
            false => ErrorKind::PathNonObject { field },
        }
    }

    fn not_an_array(&self) -> ErrorKind {
        let field = self.field.to_string();
        match self.is_implicit() {
            true => ErrorKind::InclusionNotArray { field },
            false => ErrorKind::PathNotArray { field },
        }
    }

    fn absent_from(&self, parent: &Value) -> ErrorKind {
        let keys = parent.entries().map(|(key, _)| key).filter(|_| !parent.is_sensitive());
        let nearest = suggest(&self.field, keys);
        ErrorKind::UnknownAttribute { attribute: self.field.to_string(), nearest }
    }
}

/// Stands for whatever lies within an unknown value: one value, several or none.
fn within_unknown(unknown: &Value) -> &'static Value {
    static PLAIN: LazyLock<Value> = LazyLock::new(|| Value::unknown(Type::Dynamic));
    static SENSITIVE: LazyLock<Value> = LazyLock::new(|| PLAIN.clone().sensitive());
    if unknown.is_sensitive() { &SENSITIVE } else { &PLAIN }
}
