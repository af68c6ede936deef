//! CloudNativePG's kinds.

mod api_server;
mod config;
mod fixtures;
mod manifests;
mod operator;
mod readiness;
mod rules;
