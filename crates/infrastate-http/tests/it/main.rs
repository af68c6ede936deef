//! The routes in process, the server on loopback, and the real clients against it.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod access;
mod bodies;
mod clients;
mod faults;
mod harness;
mod names;
mod protocol;
mod reports;
mod server;
mod tokens;
mod troubled;
