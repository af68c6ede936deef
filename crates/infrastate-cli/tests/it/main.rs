//! The command line, run as users run it.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::print_stdout)]

mod asking;
mod bad_input;
mod directory;
#[cfg(target_os = "linux")]
mod disk;
mod editing;
mod encrypted;
mod environment;
mod fleet;
mod instances;
mod locks;
mod migration;
mod project_stores;
mod projects;
mod pulumi_state;
mod pulumi_units;
#[cfg(unix)]
mod races;
mod repair;
mod restoring;
mod sandbox;
mod serve;
mod serve_workspaces;
mod served;
mod states;
mod tofu_units;
mod validate;
mod watch;
