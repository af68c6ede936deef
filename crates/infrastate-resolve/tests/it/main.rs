//! Tests of the crate through its public API.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod connection;
mod drawing;
mod faults;
mod library;
mod properties;
mod support;
mod values;
mod weaknesses;
mod wiring;
