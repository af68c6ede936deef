//! The crate through its public API.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod documents;
mod kinds;
mod pods;
mod scalars;
