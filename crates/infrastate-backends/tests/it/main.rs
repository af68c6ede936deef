//! Each backend against the conformance kit, and against what can go wrong with its store.
#![allow(clippy::expect_used, clippy::unwrap_used, clippy::print_stdout)]

mod docs;
#[cfg(unix)]
mod encryption;
#[cfg(feature = "file")]
mod file;
#[cfg(feature = "http")]
mod http;
mod in_place;
#[cfg(any(feature = "file", feature = "sqlite"))]
mod on_disk;
mod server_client;
mod servers;
#[cfg(feature = "sqlite")]
mod sqlite;
