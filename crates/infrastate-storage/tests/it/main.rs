//! The storage crate through its public API.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod blame;
mod config;
mod copy;
mod copy_damage;
mod copy_layer;
mod copy_records;
mod deltas;
mod distant;
mod edit;
mod encryption;
mod guard;
mod layer;
mod lock_set;
mod requests;
mod restore;
mod scan;
mod sealing;
mod small_values;
mod sql;
mod states;
mod unreliable;
mod values;
mod watch;

use infrastate_model::StateQuery;
use infrastate_storage::{Engine, Key, MemoryStore};

fn memory() -> Engine {
    Engine::new(MemoryStore::new())
}

fn query() -> StateQuery {
    StateQuery::new("shop", "prod").unwrap()
}

fn key() -> Key {
    Key::state(query())
}
