//! How a unit's arguments were written, as its config keeps that.

use infrastate_cty::{Path, Step, Value};
use serde::{Deserialize, Serialize};

use crate::Definition;

/// Each unquoted scalar among the arguments whose value does not tell how it was written.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(transparent)]
pub(crate) struct Spellings(Vec<(Vec<Value>, String)>);

impl Spellings {
    pub(crate) fn of(unit: &Definition<'_>) -> Self {
        let all = unit.spellings().into_iter();
        Self(all.map(|(path, text)| (path.steps().iter().map(of_step).collect(), text)).collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn to_vec(&self) -> Vec<(Path, String)> {
        let step = |step: &Value| match step.as_str() {
            Some(key) => Step::Key(key.to_owned()),
            None => Step::Index(step.deserialize_into().unwrap_or_default()),
        };
        let all = self.0.iter();
        all.map(|(steps, text)| (steps.iter().map(step).collect(), text.clone())).collect()
    }
}

fn of_step(step: &Step) -> Value {
    match step {
        Step::Key(key) => key.into(),
        Step::Index(index) => (*index as u64).into(),
        _ => Value::null(),
    }
}
