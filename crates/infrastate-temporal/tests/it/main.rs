//! The Temporal kinds and the planner, through the public API.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod api_server;
mod diagnostics;
mod fixtures;
mod manifests;
mod mutation;
mod planner;
mod readiness;
mod simulation;
mod temporal_server;
