//! Holding a manifest against a table.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use infrastate_cty::text::nearest;
use serde_json::Value;

use super::{Bounds, Field, ListKey, Shape, Table, Type};
use crate::define::{Node, Report, choice_hint, describe, quantity_hint, quoted};
use crate::manifest::{GoDuration, Severity, Time};

/// Go's standard encoding: padded, and indifferent to the spare bits.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);
const COMMON_FIELDS: [&str; 3] = ["apiVersion", "kind", "metadata"];
/// With more fields than this, a list of them is no hint.
const MOST_LISTED: usize = 12;

pub(super) fn kind(table: &Table, kind: &str, root: &Node<'_>, report: &mut Report) {
    let mut checker = Checker { table, report, severity: Severity::Error };
    let Some((Shape::Object { name, fields }, _)) = table.types.get(kind).map(|t| table.resolve(t))
    else {
        return;
    };
    if !root.is_object() {
        return checker.wrong_type(root, "an object");
    }
    checker.names(name, fields, &COMMON_FIELDS, root);
    checker.field(&Shape::Named("ObjectMeta").into(), &root.get("metadata"));
    for field in fields {
        // The server refuses unknown fields in a new object's status, then drops the rest unseen.
        checker.severity = if field.name == "status" { Severity::Warning } else { Severity::Error };
        checker.field(&field.holds, &root.get(field.name));
    }
}

pub(super) fn part(table: &Table, ty: &Type, node: &Node<'_>, report: &mut Report) {
    Checker { table, report, severity: Severity::Error }.value(ty, node);
}

struct Checker<'a> {
    table: &'a Table,
    report: &'a mut Report,
    severity: Severity,
}

impl Checker<'_> {
    fn field(&mut self, ty: &Type, node: &Node<'_>) {
        if node.is_set() {
            self.value(ty, node);
        }
    }

    fn value(&mut self, ty: &Type, node: &Node<'_>) {
        let (shape, bounds) = self.table.resolve(ty);
        match (shape, node.value()) {
            (Shape::Any | Shape::Named(_), _) | (Shape::Bool, Value::Bool(_)) => {}
            (Shape::Bool, _) => self.wrong_type(node, "a boolean"),
            (Shape::Int32, _) => self.integer(node, bounds, i32::MIN.into(), i32::MAX.into()),
            (Shape::Int64, _) => self.integer(node, bounds, i64::MIN, i64::MAX),
            (Shape::Number, value) => match value.as_f64() {
                Some(number) => self.within(node, number, bounds, ""),
                None => self.wrong_type(node, "a number"),
            },
            (Shape::Quantity | Shape::IntOrString, _) if node.as_i64().is_some() => {}
            (Shape::Object { name, fields }, Value::Object(_)) => {
                self.names(name, fields, &[], node);
                for (name, entry) in node.entries() {
                    if let Some(field) = fields.iter().find(|field| field.name == name) {
                        self.field(&field.holds, &entry);
                    }
                }
            }
            (Shape::Map(ty), Value::Object(_)) => {
                node.entries().for_each(|(_, entry)| self.field(ty, &entry));
            }
            (Shape::Object { fields, .. }, value)
                if !value.is_null() && (1..=MOST_LISTED).contains(&fields.len()) =>
            {
                let message = format!("expected an object, found {}", describe(value));
                self.fault(node, &message, &list_of(fields.iter().map(|field| field.name)));
            }
            (Shape::Object { .. } | Shape::Map(_), _) => self.wrong_type(node, "an object"),
            (Shape::List { item, unique_by }, Value::Array(items)) => {
                self.within(node, items.len() as f64, bounds, " items");
                node.items().for_each(|node| self.value(item, &node));
                if let Some(keys) = unique_by {
                    self.unique(node, keys);
                }
            }
            (Shape::List { .. }, _) => self.wrong_type(node, "a list"),
            (_, Value::String(text)) => self.text(shape, bounds, node, text),
            (Shape::Quantity | Shape::IntOrString, _) => {
                self.wrong_type(node, "an integer or a string");
            }
            _ => self.wrong_type(node, "a string"),
        }
    }

    fn names(&mut self, object: &str, fields: &[Field], also: &[&str], node: &Node<'_>) {
        let known = || fields.iter().map(|field| field.name).chain(also.iter().copied());
        let is_unknown = |name: &str| !known().any(|known| known == name || known == "*");
        for (name, entry) in node.entries().filter(|(name, _)| is_unknown(name)) {
            let hint = if let Some(hint) = self.table.hints.get(&*format!("{object}.{name}")) {
                hint.clone()
            } else if let Some(meant) = nearest(name, known()) {
                format!("did you mean `{meant}`?")
            } else if (1..=MOST_LISTED).contains(&known().count()) {
                list_of(known())
            } else {
                "remove it, or check its indentation".to_owned()
            };
            self.report.unknown(&entry, "unknown field", hint);
        }
        for field in fields.iter().filter(|field| field.is_required) {
            let entry = node.get(field.name);
            if !entry.is_set() {
                let own_hint = self.table.hints.get(&*format!("{object}.{}", field.name));
                let hint = match (own_hint, self.table.resolve(&field.holds).0) {
                    (Some(hint), _) => hint.clone(),
                    (None, Shape::Enum(allowed)) => choice_hint("", allowed),
                    _ => format!("add `{}`", field.name),
                };
                self.fault(&entry, "is required", &hint);
            }
        }
    }

    fn integer(&mut self, node: &Node<'_>, bounds: Bounds, least: i64, most: i64) {
        let number = node.value().as_f64().filter(|number| number.fract() == 0.0);
        match (node.as_i64(), number) {
            (Some(integer), _) if (least..=most).contains(&integer) => {
                self.within(node, integer as f64, bounds, "");
            }
            (_, Some(_)) => {
                let (least, most) = (bounds.least.unwrap_or(least), bounds.most.unwrap_or(most));
                self.fault(node, "is out of range", &format!("use {least} to {most}"));
            }
            (_, None) => self.wrong_type(node, "an integer"),
        }
    }

    fn text(&mut self, shape: &Shape, bounds: Bounds, node: &Node<'_>, text: &str) {
        if text.is_empty() && bounds.least.is_some_and(|least| least > 0) {
            return self.fault(node, "must not be empty", "give it a value");
        }
        self.within(node, text.chars().count() as f64, bounds, " characters");
        let (problem, hint) = match shape {
            Shape::Enum(allowed) if !allowed.contains(&text) => {
                ("is not allowed", choice_hint(text, allowed))
            }
            Shape::Pattern { regex, hint } if !regex.is_match(text) => {
                ("has the wrong form", hint.clone())
            }
            Shape::Quantity if node.as_nanos().is_none() => {
                ("is not a quantity", quantity_hint(text))
            }
            Shape::Time if text.parse::<Time>().is_err() => {
                ("is not a timestamp", "write it like 2026-01-31T09:30:00Z".to_owned())
            }
            Shape::Duration if text.parse::<GoDuration>().is_err() => (
                "is not a Go duration",
                "write it like 90s or 1h30m, in ns, us, ms, s, m and h; a day is 24h".to_owned(),
            ),
            Shape::Bytes if BASE64.decode(text).is_err() => {
                return self.fault(node, "is not base64", "use the standard alphabet, padded");
            }
            _ => return,
        };
        self.fault(node, &format!("{} {problem}", quoted(text)), &hint);
    }

    fn within(&mut self, node: &Node<'_>, amount: f64, bounds: Bounds, unit: &str) {
        let is_low = bounds.least.is_some_and(|least| amount < least as f64);
        let is_high = bounds.most.is_some_and(|most| amount > most as f64);
        let allowed = match (bounds.least, bounds.most) {
            _ if !is_low && !is_high => return,
            (Some(least), Some(most)) => format!("{least} to {most}"),
            (Some(least), None) => format!("at least {least}"),
            (None, most) => format!("at most {}", most.unwrap_or_default()),
        };
        let problem = match (unit, is_low) {
            ("", true) => "is too small",
            ("", false) => "is too large",
            (_, true) => "are too few",
            (_, false) => "are too many",
        };
        self.fault(node, &format!("{amount}{unit} {problem}"), &format!("use {allowed}{unit}"));
    }

    fn unique(&mut self, list: &Node<'_>, keys: &[ListKey]) {
        let names = keys.iter().map(|key| key.name).collect::<Vec<_>>().join(" and ");
        let mut first_with = HashMap::new();
        for (index, item) in list.items().enumerate() {
            let identity: Option<Vec<String>> = if keys.is_empty() {
                Some(vec![item.value().to_string()])
            } else {
                let part = |key: &ListKey| match &item.value()[key.name] {
                    Value::Null => key.default.map(|text| Value::from(text).to_string()),
                    value => Some(value.to_string()),
                };
                keys.iter().map(part).collect()
            };
            let first = identity.map_or(index, |id| *first_with.entry(id).or_insert(index));
            if first == index {
                continue;
            }
            if keys.is_empty() {
                self.fault(&item, &format!("repeats item {first}"), "remove it");
            } else {
                let hint = format!("give each item its own {names}");
                self.fault(&item, &format!("has the same {names} as item {first}"), &hint);
            }
        }
    }

    fn wrong_type(&mut self, node: &Node<'_>, expected: &str) {
        let takes_text = expected.ends_with("a string");
        let hint = match node.value() {
            Value::Null if !node.path().is_root() => "remove the empty item",
            Value::Bool(_) if takes_text => {
                "put it in quotes: YAML reads on, off, yes, no, true and false as booleans"
            }
            Value::Number(_) if takes_text => "put it in quotes",
            Value::Number(_) if expected == "an integer" => "use a whole number",
            _ if expected == "a boolean" => "write true or false, without quotes",
            _ if expected == "a list" => "start each item with `- `",
            _ if expected == "an object" => "write it as `name: value` fields",
            Value::String(_) => "write digits, without quotes",
            _ => "write a single value",
        };
        let message = format!("expected {expected}, found {}", describe(node.value()));
        self.fault(node, &message, hint);
    }

    fn fault(&mut self, node: &Node<'_>, message: &str, hint: &str) {
        self.report.add(self.severity, node, message, hint);
    }
}

fn list_of<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.filter(|name| *name != "*").collect();
    format!("the fields here are: {}", names.join(", "))
}
