//! Lock, write and unlock of a small state on SQLite, beside three commits of bare SQLite.

use infrastate::Lock;
use infrastate::storage::{HistoryOptions, LockOptions, WriteOptions};
use rusqlite::Connection;

use crate::measure::{self, MANY_SAMPLES};
use crate::states::{self, Database, Evolving, STACK, Session};
use crate::table::{Figure, Table};

/// Long enough for several checkpoints of the log, so that no sample escapes their cost.
const CYCLES: u32 = 200;

/// As durable as the backend is.
const BARE_TABLE: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    CREATE TABLE bare (id INTEGER PRIMARY KEY, value BLOB NOT NULL);
    INSERT INTO bare VALUES (1, x'');";

pub(crate) fn run() -> Vec<Table> {
    let database = Database::new();
    let (session, mut state) = (database.open(), Evolving::new(0.0));
    let bare = Connection::open(database.path("bare.db")).unwrap();
    bare.execute_batch(BARE_TABLE).unwrap();
    let mut commit = bare.prepare("UPDATE bare SET value = randomblob(200) WHERE id = 1").unwrap();

    let sample = |_| {
        let ours = measure::batch(CYCLES, || lock_write_unlock(&session, state.advance()));
        let bare = measure::batch(3 * CYCLES, || assert_eq!(commit.execute([]), Ok(1)));
        (ours.as_secs_f64(), bare.as_secs_f64())
    };
    let (ours, bare) = (0..MANY_SAMPLES).map(sample).unzip();
    let key = states::key(STACK);
    let history = session.runtime.block_on(session.storage.history(&key, HistoryOptions::new()));
    assert_eq!(history.unwrap().len(), MANY_SAMPLES * CYCLES as usize);

    let each = |samples| Figure::Seconds(measure::median(samples) / f64::from(CYCLES));
    let mut table = Table::faster("Work", "Three bare commits");
    table.row("Lock, write, unlock", each(ours), each(bare), Some(0.5));
    vec![table]
}

pub(super) fn lock_write_unlock(Session { storage, runtime }: &Session, state: &str) {
    let (key, lock) = (states::key(STACK), Lock::new("OperationTypeApply"));
    runtime.block_on(async {
        storage.lock(&key, &lock, LockOptions::new()).await.unwrap();
        let options = WriteOptions::new().with_lock_id(lock.id());
        storage.write(&key, state.to_owned().into(), options).await.unwrap();
        assert!(storage.unlock(&key, lock.id()).await.unwrap());
    });
}
