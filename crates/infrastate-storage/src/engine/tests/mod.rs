//! The engine over stores that misbehave.

mod damage;
mod disasters;
mod disk;
mod faulty;
mod forged;
mod later;
mod old_heads;
mod outputs;
mod referee;
mod repairs;
mod scripted;
mod serials;
mod simulation;
mod traps;
mod variants;

use std::sync::Arc;

use bytes::Bytes;
use chrono::{DateTime, TimeDelta};
use infrastate_model::StateQuery;

use self::disk::Disk;
pub(super) use self::faulty::repeatable_bytes;
use super::Engine;
use super::tuning::Tuning;
use crate::record::RecordStore;
use crate::{HistoryOptions, Key, Keyring, ReadOptions, StateStorage, WriteOptions};

/// An engine that reaches pages, parts and checkpoints within a few small writes. Its clock follows
/// tokio's paused one, `skew` seconds ahead.
fn small_engine(store: impl RecordStore + 'static, skew: i64) -> Engine {
    let start = tokio::time::Instant::now();
    let clock = move || DateTime::UNIX_EPOCH + TimeDelta::seconds(1_000 + skew) + start.elapsed();
    let tuning = Tuning {
        page_length: 2,
        largest_payload: Tuning::default().largest_payload,
        part_size: 200,
        checkpoint_interval: 3,
        smallest_delta: 0,
        longest_inline_outputs: 100,
        clock: Arc::new(clock),
    };
    Engine { tuning, ..Engine::new(store) }
}

fn sealed_if(is_sealed: bool, engine: Engine) -> Engine {
    if is_sealed { engine.with_keyring(Keyring::new(&[7; 32])) } else { engine }
}

/// A small engine with the serials 1 to `count`.
async fn filled(is_sealed: bool, count: u64) -> (Disk, Engine) {
    let disk = Disk::default();
    let engine = sealed_if(is_sealed, small_engine(disk.clone(), 0));
    for serial in 1..=count {
        engine.write(&key(), state(serial, ""), WriteOptions::new()).await.unwrap();
    }
    (disk, engine)
}

fn key() -> Key {
    Key::state(StateQuery::new("shop", "prod").unwrap())
}

/// A tofu state that compresses badly, so that the next one is worth a delta.
fn state(serial: u64, mark: &str) -> Bytes {
    let noise: String = (0..6u8).map(|n| blake3::hash(&[n]).to_hex().to_string()).collect();
    let outputs = format!(r#"{{"mark": {{"type": "string", "value": "{noise} {mark}"}}}}"#);
    format!(r#"{{"version": 4, "serial": {serial}, "lineage": "one", "outputs": {outputs}}}"#)
        .into()
}

/// The serial of each kept revision, 0 for a removal, after reading every one of them.
async fn kept_serials(engine: &Engine) -> Vec<u64> {
    let mut serials = Vec::new();
    for revision in engine.history(&key(), HistoryOptions::new()).await.unwrap() {
        let options = ReadOptions::new().with_revision(revision.number().unwrap());
        let document = engine.read(&key(), options).await.unwrap();
        assert_eq!(document.is_none(), revision.is_removal());
        serials.push(revision.serial().unwrap_or(0));
    }
    serials
}
