//! Operations and runners, through the public API.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod consent;
mod environments;
mod events;
mod fake;
mod locking;
mod model;
mod project_file;
mod reader;
mod removal;
mod renames;
mod saved_plans;
mod secrets;
mod spelling;
mod templates;
mod tofu;
mod updates;
