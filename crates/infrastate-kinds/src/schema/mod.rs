//! The names, types and bounds of every real field of a kind, as a compact table.

mod check;
#[cfg(test)]
mod compare;
mod parse;

use std::collections::BTreeMap;
use std::sync::OnceLock;

use regex_lite::Regex;
use serde_json::Value;

use crate::define::{Node, Report};

const CORE: &str = include_str!("core.fields");

/// Tables of fields, read on first use. They build on a table of Kubernetes' own types
/// (`ObjectMeta`, `PodSpec`, `Condition` and so on), and a later definition replaces an earlier.
///
/// ```text
/// # An object. `!` marks a required field, and a field with no type is a string.
/// Step: name! pause:duration weight:int32(1..99)
///     steps:[Step](..20) labels:{string} mode:Manual|AllAtOnce ports:[Port]<port,protocol=TCP>
/// # Another name for a type. A pattern comes with a hint.
/// Slot = /^[a-z]+$/ use lower-case letters
/// Percent = number(0..100)
/// # The hint for a field that does not exist, where the nearest name would mislead.
/// Step.wait ? use `pause`
/// # The hint for a required field that is missing.
/// Step.name ? name the step
/// ```
///
/// The types are `string`, `bool`, `int32`, `int64`, `number`, `quantity`, `int-or-string`,
/// `time`, `duration`, `bytes` and `any`. `(a..b)` bounds a number, or the length of a string or
/// list. A field named `*` stands for all that are not listed. `<a,b=x>` names the keys that make list items unique, with their defaults, and `<>` makes
/// the list a set.
///
/// A kind is the object of its name, without `apiVersion`, `kind` and `metadata`.
#[derive(Debug)]
pub(crate) struct Schema {
    tables: &'static [&'static str],
    parsed: OnceLock<Table>,
}

#[derive(Debug, Default)]
struct Table {
    types: BTreeMap<&'static str, Type>,
    /// By `Type.field`.
    hints: BTreeMap<&'static str, String>,
    faults: Vec<String>,
}

#[derive(Debug)]
struct Type {
    shape: Shape,
    bounds: Bounds,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Bounds {
    least: Option<i64>,
    most: Option<i64>,
}

#[derive(Debug)]
enum Shape {
    Any,
    Bool,
    Int32,
    Int64,
    Number,
    String,
    Quantity,
    IntOrString,
    Time,
    Duration,
    Bytes,
    Enum(Vec<&'static str>),
    Pattern { regex: Regex, hint: String },
    List { item: Box<Type>, unique_by: Option<Vec<ListKey>> },
    Map(Box<Type>),
    Object { name: &'static str, fields: Vec<Field> },
    Named(&'static str),
}

#[derive(Debug)]
struct ListKey {
    name: &'static str,
    default: Option<&'static str>,
}

#[derive(Debug)]
struct Field {
    name: &'static str,
    is_required: bool,
    holds: Type,
}

impl Schema {
    /// A schema of `tables`, on top of Kubernetes' own types.
    pub(crate) const fn new(tables: &'static [&'static str]) -> Self {
        Self { tables, parsed: OnceLock::new() }
    }

    /// What is wrong with the tables themselves. Each schema has a test that this is empty.
    #[cfg(test)]
    pub(crate) fn faults(&self) -> &[String] {
        &self.table().faults
    }

    /// Where the table departs from `open_api`, the `openAPIV3Schema` of the CRD of `kind`.
    #[cfg(test)]
    pub(crate) fn differences(&self, kind: &str, open_api: &Value) -> Vec<String> {
        compare::kind(self.table(), kind, open_api)
    }

    /// [`differences`](Self::differences) from the CRD in `file` under `$INFRASTATE_UPSTREAM`.
    #[cfg(test)]
    pub(crate) fn differences_from_upstream(&self, kind: &str, file: &str) -> Vec<String> {
        let text = std::fs::read(infrastate_test_support::data::upstream(file)).unwrap();
        let crd = crate::manifest::Document::read_all(text).unwrap().remove(0).into_value();
        self.differences(kind, &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"])
    }

    /// Checks a manifest of `kind`.
    pub(crate) fn check(&self, kind: &str, root: &Node<'_>, report: &mut Report) {
        check::kind(self.table(), kind, root, report);
    }

    /// Checks a value, which must be present, against the type `name`.
    pub(crate) fn check_part(&self, name: &'static str, node: &Node<'_>, report: &mut Report) {
        check::part(self.table(), &Shape::Named(name).into(), node, report);
    }

    /// Does to a manifest of `kind` what happens on its way into the API server: `null` fields
    /// are dropped, and `3.0` becomes `3`.
    pub(crate) fn normalize(&self, kind: &'static str, manifest: &mut Value) {
        let table = self.table();
        table.normalize(&Shape::Named(kind).into(), manifest);
        if let Some(metadata) = manifest.get_mut("metadata") {
            table.normalize(&Shape::Named("ObjectMeta").into(), metadata);
        }
    }

    fn table(&self) -> &Table {
        self.parsed.get_or_init(|| parse::tables([CORE].iter().chain(self.tables).copied()))
    }
}

impl Table {
    /// What `ty` stands for. Bounds where a name is used replace those where it is defined.
    fn resolve<'a>(&'a self, ty: &'a Type) -> (&'a Shape, Bounds) {
        let Shape::Named(name) = ty.shape else { return (&ty.shape, ty.bounds) };
        let Some((shape, bounds)) = self.types.get(name).map(|named| self.resolve(named)) else {
            return (&Shape::Any, ty.bounds);
        };
        (shape, if ty.bounds == Bounds::default() { bounds } else { ty.bounds })
    }

    fn normalize(&self, ty: &Type, value: &mut Value) {
        match (self.resolve(ty).0, value) {
            (Shape::Object { fields, .. }, Value::Object(entries)) => {
                entries.retain(|name, value| {
                    let Some(field) = fields.iter().find(|field| field.name == name) else {
                        return true;
                    };
                    self.normalize(&field.holds, value);
                    !value.is_null()
                });
            }
            (Shape::Map(entry), Value::Object(entries)) if !matches!(entry.shape, Shape::Any) => {
                entries.retain(|_, value| {
                    self.normalize(entry, value);
                    !value.is_null()
                });
            }
            (Shape::List { item, .. }, Value::Array(items)) => {
                items.iter_mut().for_each(|value| self.normalize(item, value));
            }
            (Shape::Int32 | Shape::Int64 | Shape::Quantity | Shape::IntOrString, value) => {
                if let Some(integer) = Node::root(value).as_i64() {
                    *value = integer.into();
                }
            }
            _ => {}
        }
    }
}

impl From<Shape> for Type {
    fn from(shape: Shape) -> Self {
        Self { shape, bounds: Bounds::default() }
    }
}
