//! The Temporal kinds and the planner, through the public API.

mod api_server;
mod diagnostics;
mod fixtures;
mod manifests;
mod mutation;
mod planner;
mod readiness;
mod simulation;
mod temporal_server;
