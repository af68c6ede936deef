//! Tests of the public API.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod conversion;
mod json;
mod kubectl;
mod marks;
mod numbers;
mod rust_types;
mod text;
mod tofu;
mod types;
mod yaml;

use std::fmt::Debug;

use infrastate_cty::{Result, Type, Value};

fn json(text: &str) -> Value {
    Value::from_json(text).unwrap()
}

fn ty(text: &str) -> Type {
    text.parse().unwrap()
}

/// Each input above the error that `attempt` gives for it.
fn refusals<T: Debug>(inputs: &[&str], attempt: impl Fn(&str) -> Result<T>) -> String {
    let refusal = |input: &&str| format!("{input:?}\n  {:?}\n", attempt(input).expect_err(input));
    inputs.iter().map(refusal).collect()
}

/// `inner` inside `depth` pairs of `open` and `close`.
fn nest(open: &str, inner: &str, close: &str, depth: usize) -> String {
    [&open.repeat(depth), inner, &close.repeat(depth)].concat()
}
