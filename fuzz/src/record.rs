//! The engine over heads, pages and bodies of the fuzzer's making.
//!
//! Each gets a valid envelope here, as from someone who can write to the store, so the checksums
//! that stop [`damage`](crate::damage) do not stop this.

use futures_util::StreamExt;
use infrastate_storage::{
    Engine, HistoryOptions, ListOptions, MemoryStore, PruneOptions, ReadOptions, StateStorage,
    WriteOptions,
};

use crate::accepted;
use crate::store::{self, Records};

/// The input is records with this between them. Each is its key, a space and its payload.
const SEPARATOR: &[u8] = b"\n--\n";

/// The envelope of a plain record, as `docs/reference/storage-format.md` gives it.
const HEADER: &[u8] = b"IFST\x02\0\0\0\0\0\0\0\0\0";
const CHECKSUM_SIZE: usize = 16;

/// A body that starts otherwise is compressed here, so that a delta's instructions can be fuzzed.
const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

pub fn check(input: &[u8]) {
    let records = unpack(input);
    store::run(async {
        let (engine, key) = (store::engine_over(records).await, store::key());
        let latest = accepted(engine.read(&key, ReadOptions::new()).await);
        let history = accepted(engine.history(&key, HistoryOptions::new()).await);
        if let (Some(latest), Some(history)) = (&latest, &history) {
            let newest = history.last().filter(|newest| !newest.is_removal());
            assert_eq!(latest.as_ref().map(|it| it.version()), newest.map(|it| it.version()));
        }
        for revision in history.iter().flatten().rev().take(20) {
            let options = ReadOptions::new().with_revision(revision.number().unwrap());
            let Some(document) = accepted(engine.read(&key, options).await) else { continue };
            let checksum = document.map(|it| blake3::hash(it.bytes()).to_string());
            assert_eq!(checksum.is_none(), revision.is_removal());
            assert_eq!(checksum.as_deref(), revision.checksum());
        }
        // A listing names only what a read can find.
        for listed in engine.list(ListOptions::new()).collect::<Vec<_>>().await {
            let Some(listed) = accepted(listed) else { continue };
            assert!(!matches!(engine.read(listed.key(), ReadOptions::new()).await, Ok(None)));
        }
        check_changes(&engine).await;
    });
}

/// Whatever the store held, a write that succeeds can be read, also after pruning.
async fn check_changes(engine: &Engine) {
    let (key, state) = (store::key(), store::state(1000));
    let Some(holder) = accepted(engine.holder(&key).await) else { return };
    if let Some(id) = holder.as_ref().and_then(|holder| holder.id()) {
        accepted(engine.unlock(&key, id).await);
    }
    let forced = WriteOptions::new().with_force(true);
    if accepted(engine.write(&key, state.clone(), forced).await).is_none() {
        return;
    }
    for _ in 0..2 {
        assert_eq!(*engine.read(&key, ReadOptions::new()).await.unwrap().unwrap().bytes(), state);
        accepted(engine.prune(&key, PruneOptions::new(1)).await);
    }
}

fn unpack(mut input: &[u8]) -> Records {
    let mut records = Records::new();
    while !input.is_empty() {
        let (record, rest) = split(input, SEPARATOR);
        let (key, payload) = split(record, b" ");
        if let Some(key) = str::from_utf8(key).ok().filter(|key| store::is_record_key(key)) {
            let is_bare = key.starts_with("b/") && !payload.starts_with(ZSTD_MAGIC);
            let frame = is_bare.then(|| zstd::bulk::compress(payload, 1).unwrap());
            let payload = frame.as_deref().unwrap_or(payload);
            let checksum = blake3::hash(&[HEADER, payload, key.as_bytes()].concat());
            let checksum = &checksum.as_bytes()[..CHECKSUM_SIZE];
            records.insert(key.to_owned(), [HEADER, payload, checksum].concat());
        }
        input = rest;
    }
    records
}

fn split<'a>(bytes: &'a [u8], separator: &[u8]) -> (&'a [u8], &'a [u8]) {
    match bytes.windows(separator.len()).position(|window| window == separator) {
        Some(at) => (&bytes[..at], &bytes[at + separator.len()..]),
        None => (bytes, &[]),
    }
}

fn pack(records: &Records, has_bare_bodies: bool) -> Vec<u8> {
    let packed = records.iter().map(|(key, record)| {
        let payload = &record[HEADER.len()..record.len() - CHECKSUM_SIZE];
        let is_bare = has_bare_bodies && key.starts_with("b/");
        let bare = is_bare.then(|| zstd::decode_all(payload).unwrap());
        [key.as_bytes(), b" ", bare.as_deref().unwrap_or(payload)].concat()
    });
    packed.collect::<Vec<_>>().join(SEPARATOR)
}

fn written(revisions: u64) -> Records {
    store::run(async {
        let store = MemoryStore::new();
        store::fill(&Engine::new(store.clone()), revisions).await;
        store::records_of(&store).await
    })
}

pub fn seeds() -> Vec<Vec<u8>> {
    let stores = [0, 1, 2, 3, 11, 17].map(written);
    stores.iter().flat_map(|records| [pack(records, false), pack(records, true)]).collect()
}

/// Otherwise every input would stop at the first checksum.
#[test]
fn our_envelope_is_the_engines() {
    let records = written(17);
    assert!(records.keys().any(|key| key.starts_with("p/")));
    assert_eq!(unpack(&pack(&records, false)), records);
    store::run(async {
        let engine = store::engine_over(unpack(&pack(&records, true))).await;
        let latest = engine.read(&store::key(), ReadOptions::new()).await.unwrap();
        assert_eq!(*latest.unwrap().bytes(), store::state(17));
    });
}
