//! CloudNativePG's kinds.

mod api_server;
mod config;
mod fixtures;
mod links;
mod manifests;
mod never_works;
mod operator;
mod readiness;
mod rules;
