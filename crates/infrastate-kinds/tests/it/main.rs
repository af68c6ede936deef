//! The crate through its public API.
#![allow(clippy::unwrap_used, clippy::expect_used)]

#[cfg(feature = "cnpg")]
mod cnpg;
mod manifest;
#[cfg(feature = "temporal")]
mod temporal;
