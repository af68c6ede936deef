//! Managed instances, through the public API.
#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod real;
mod records;
mod routes;
mod site;
mod tasks;
