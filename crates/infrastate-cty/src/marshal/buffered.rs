//! Sensitive marks for what serde has buffered.
//!
//! Below `#[serde(flatten)]`, and in enums that are not externally tagged, serde copies the input
//! as plain data and reads from the copy, which does not tell where a part stood. So a [`Value`]
//! made from such a copy is marked wherever it equals a sensitive part of the input. That may mark
//! too much, but never too little.

use std::cell::{Cell, OnceCell};
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use crate::{Number, Value, View};

thread_local! {
    static INPUT: Cell<Option<Rc<Input>>> = const { Cell::new(None) };
}

/// A value with sensitive parts that is being read on this thread.
struct Input {
    value: Value,
    secrets: OnceCell<HashSet<Trace>>,
}

/// What a plain copy of a part is known by, leaving aside the parts within it.
#[derive(PartialEq, Eq, Hash)]
enum Trace {
    Null,
    Bool(bool),
    Number(Number),
    String(String),
    Length(usize),
    Key(Arc<str>),
    NoKeys,
}

/// Lets [`marked`] see the secrets of a value, until it is dropped.
pub(super) struct Reading {
    outer: Option<Rc<Input>>,
}

impl Reading {
    pub(super) fn of(value: &Value) -> Self {
        let input = || Rc::new(Input { value: value.clone(), secrets: OnceCell::new() });
        Self { outer: swap(value.contains_sensitive().then(input)) }
    }
}

impl Drop for Reading {
    fn drop(&mut self) {
        swap(self.outer.take());
    }
}

fn swap(input: Option<Rc<Input>>) -> Option<Rc<Input>> {
    INPUT.try_with(|cell| cell.replace(input)).ok().flatten()
}

/// `copy`, with a mark on each part that is like a secret of the value being read.
pub(super) fn marked(copy: Value) -> Value {
    let Some(input) = swap(None) else { return copy };
    swap(Some(Rc::clone(&input)));
    let secrets = input.secrets.get_or_init(|| {
        let mut secrets = HashSet::new();
        collect(&input.value, &mut secrets);
        secrets
    });
    mark(&copy, secrets)
}

fn collect(value: &Value, secrets: &mut HashSet<Trace>) {
    if value.is_sensitive() {
        secrets.extend(traces(value));
    }
    value.parts().filter(|part| part.contains_sensitive()).for_each(|part| collect(part, secrets));
}

fn mark(copy: &Value, secrets: &HashSet<Trace>) -> Value {
    let copy = copy.map_parts(|_, part| mark(part, secrets));
    let is_secret = copy.parts().all(Value::is_sensitive)
        && traces(&copy).iter().all(|trace| secrets.contains(trace));
    copy.sensitive_if(is_secret)
}

/// A mapping is known key by key, since `flatten` leaves out the keys that other fields took.
fn traces(value: &Value) -> Vec<Trace> {
    match value.view() {
        View::Null | View::Unknown => vec![Trace::Null],
        View::Bool(flag) => vec![Trace::Bool(flag)],
        View::Number(number) => vec![Trace::Number(number.clone())],
        View::String(text) => vec![Trace::String(text.to_owned())],
        View::Sequence(items) => vec![Trace::Length(items.len())],
        View::Mapping([]) => vec![Trace::NoKeys],
        View::Mapping(entries) => entries.iter().map(|(key, _)| Trace::Key(key.clone())).collect(),
    }
}
