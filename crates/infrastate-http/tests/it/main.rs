//! The routes in process, the server on loopback, and the real clients against it.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod access;
mod bodies;
mod clients;
mod crowding;
mod faults;
mod guesses;
mod harness;
mod lock_ttl;
mod metrics;
mod names;
mod native;
mod pages;
mod protocol;
mod readers;
mod reloading;
mod reports;
mod server;
mod tokens;
mod troubled;
mod workspaces;
