//! The crate through its public API.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod api_server;
mod config;
mod fixtures;
mod manifests;
mod operator;
mod readiness;
mod rules;
