//! After bytes of a store are changed, a read gives what was written or an error, never less.

use std::sync::LazyLock;

use futures_util::StreamExt;
use infrastate_storage::{
    Engine, HistoryOptions, Keyring, ListOptions, MemoryStore, ReadOptions, StateStorage,
};

use crate::accepted;
use crate::store::{self, Records};

/// More than a page of history.
const REVISIONS: u64 = 18;

static PLAIN: LazyLock<Records> = LazyLock::new(|| pristine(false));
static SEALED: LazyLock<Records> = LazyLock::new(|| pristine(true));

/// The first byte chooses sealing and a revision to read. Each five that follow are one change.
pub fn check(input: &[u8]) {
    let Some((choice, changes)) = input.split_first() else { return };
    let (is_sealed, revision) = (choice % 2 == 1, u64::from(choice / 2) % REVISIONS + 1);
    let mut records = Records::clone(if is_sealed { &SEALED } else { &PLAIN });
    // A store that has lost every record does hold no state.
    changes.as_chunks().0.iter().take(8).for_each(|change| spoil(&mut records, *change));

    store::run(async {
        let (engine, key) = (sealed_if(is_sealed, store::engine_over(records).await), store::key());
        let by_number = ReadOptions::new().with_revision(revision);
        for (options, serial) in [(ReadOptions::new(), REVISIONS), (by_number, revision)] {
            if let Some(document) = accepted(engine.read(&key, options).await) {
                assert_eq!(*document.unwrap().bytes(), store::state(serial));
            }
        }
        if let Some(history) = accepted(engine.history(&key, HistoryOptions::new()).await) {
            assert!(history.iter().map(|it| it.serial().unwrap()).eq(1..=REVISIONS));
        }
        if let Some(holder) = accepted(engine.holder(&key).await) {
            assert_eq!(holder.unwrap().id(), Some("held"));
        }
        for listed in engine.list(ListOptions::new()).collect::<Vec<_>>().await {
            assert!(accepted(listed).is_none_or(|it| it.revision().serial() == Some(REVISIONS)));
        }
    });
}

fn spoil(records: &mut Records, [how, which, low, high, byte]: [u8; 5]) {
    let nth = |nth: u8| records.iter().nth(usize::from(nth) % records.len()).unwrap();
    let (key, other) = (nth(which).0.clone(), nth(byte).1.clone());
    let value = records.get_mut(&key).unwrap();
    let at = usize::from(u16::from_le_bytes([low, high])) % (value.len() + 1);
    match how % 5 {
        0 if at < value.len() => value[at] = byte,
        0 | 1 => value.insert(at, byte),
        2 => value.truncate(at),
        3 => *value = other,
        _ => drop(records.remove(&key)),
    }
}

fn pristine(is_sealed: bool) -> Records {
    store::run(async {
        let store = MemoryStore::new();
        store::fill(&sealed_if(is_sealed, Engine::new(store.clone())), REVISIONS).await;
        store::records_of(&store).await
    })
}

fn sealed_if(is_sealed: bool, engine: Engine) -> Engine {
    if is_sealed { engine.with_keyring(Keyring::new(&[7; 32])) } else { engine }
}

pub fn seeds() -> Vec<Vec<u8>> {
    (0..20).map(|nth| vec![nth, nth, nth, 5, 0, 1]).collect()
}
