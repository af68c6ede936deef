//! Tests of the public API. Those that need an API server are ignored by default.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod backend;
mod clients;
mod cluster;
mod config;
mod databases;
mod definition;
mod earlier_release;
mod fields;
mod handover;
mod ownership;
mod place;
mod review;
mod runner;
mod split;
mod stack;
mod throttle;
mod units;
