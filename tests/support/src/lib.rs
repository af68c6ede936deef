//! Fixtures and service addresses that the workspace's tests share.
//!
//! Everything here panics when it cannot answer, which fails the test that asked.
#![allow(clippy::expect_used, clippy::unwrap_used)]

pub mod clouds;
pub mod data;
pub mod manifests;
pub mod pulumi;
pub mod server;
pub mod services;
#[cfg(unix)]
pub mod signals;
pub mod tofu;

use proptest::test_runner::{Config, RngSeed};

/// Settings for a property test that takes the same path on every run.
///
/// `PROPTEST_RNG_SEED` and `PROPTEST_CASES` choose other paths and more of them.
pub fn seeded(cases: u32) -> Config {
    let mut config = Config { failure_persistence: None, ..Config::default() };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = cases;
    }
    if std::env::var_os("PROPTEST_RNG_SEED").is_none() {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}
