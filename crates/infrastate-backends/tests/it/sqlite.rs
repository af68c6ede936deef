use std::fs;
use std::path::PathBuf;

use infrastate_backends::sqlite::SqliteStore;
use infrastate_storage::backend::OpenOptions;
use infrastate_storage::{ErrorKind, Result, StateStorageExt, WriteOptions};

use crate::on_disk::{OnDisk, Place, assert_fails, key, state, tests_for};

impl OnDisk for SqliteStore {
    const SCHEME: &str = "sqlite";

    async fn open_at(path: PathBuf) -> Result<Self> {
        Self::open(path).await
    }
}

tests_for!(SqliteStore);

const PAGE_SIZE: usize = 4096;

/// A closed database, and its bytes.
async fn database() -> (Place, Vec<u8>) {
    let place = Place::new::<SqliteStore>();
    drop(place.filled().await);
    let bytes = fs::read(&place.path).unwrap();
    (place, bytes)
}

/// Whether opening or reading says so, the file stays as it was.
async fn assert_damaged(place: &Place, bytes: &[u8]) {
    fs::write(&place.path, bytes).unwrap();
    let read = async { place.open().await?.get(&key()).await };
    assert_fails(read.await, ErrorKind::Damaged, "new/store");
    assert!(fs::read(&place.path).unwrap() == bytes, "a file of {} bytes changed", bytes.len());
}

#[tokio::test]
async fn a_foreign_file_is_refused_and_kept() {
    let (place, _) = database().await;
    assert_damaged(&place, &state(1)).await;
    assert_damaged(&place, &[0; 2 * PAGE_SIZE]).await;
}

#[tokio::test]
async fn a_cut_off_database_is_damaged() {
    let (place, bytes) = database().await;
    for length in
        [0, 1, 16, 100, PAGE_SIZE, PAGE_SIZE + 100, bytes.len() - PAGE_SIZE, bytes.len() - 100]
    {
        assert_damaged(&place, &bytes[..length]).await;
    }
}

#[tokio::test]
async fn a_journal_excuses_no_file_that_sqlite_would_take_for_new_and_is_kept() {
    let (place, bytes) = database().await;
    let journal = place.path.with_file_name("store-wal");
    for (length, content) in [(0, "commits"), (1, "commits"), (bytes.len() - 100, "")] {
        fs::write(&journal, content).unwrap();
        assert_damaged(&place, &bytes[..length]).await;
        assert_eq!(fs::read_to_string(&journal).unwrap(), content);
    }
}

#[tokio::test]
async fn no_new_database_is_made_beside_the_journal_of_a_lost_one() {
    let (place, _) = database().await;
    fs::remove_file(&place.path).unwrap();
    for name in ["store-wal", "store-journal"] {
        let journal = place.path.with_file_name(name);
        fs::write(&journal, "commits").unwrap();
        let before = place.contents();
        for read_only in [false, true] {
            let opened = place.open_with(OpenOptions::new().with_read_only(read_only)).await;
            assert_fails(opened, ErrorKind::Damaged, name);
        }
        assert_eq!(place.contents(), before);
        fs::remove_file(journal).unwrap();
    }
    assert!(place.open().await.unwrap().get(&key()).await.unwrap().is_none());
}

#[tokio::test]
async fn a_write_protected_database_is_read_and_gets_no_journal() {
    let (place, _) = database().await;
    let mut permissions = place.path.metadata().unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&place.path, permissions).unwrap();
    let before = place.contents();

    assert_fails(place.open().await, ErrorKind::PermissionDenied, "store is read-only");
    let storage = place.open_with(OpenOptions::new().with_read_only(true)).await.unwrap();
    assert_eq!(storage.get(&key()).await.unwrap().unwrap().bytes(), &state(2));
    assert!(place.contents() == before);
}

#[tokio::test]
async fn an_overwritten_page_never_reads_as_no_state() {
    let (place, sound) = database().await;
    let mut noticed = 0;
    for (page, filler) in (0..sound.len() / PAGE_SIZE).flat_map(|page| [(page, 0), (page, 0xff)]) {
        let mut bytes = sound.clone();
        bytes[page * PAGE_SIZE..][..PAGE_SIZE].fill(filler);
        fs::write(&place.path, bytes).unwrap();
        match async { place.open().await?.get(&key()).await }.await {
            Ok(read) => assert_eq!(read.unwrap().bytes(), &state(2)),
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::Damaged, "{error:?}");
                noticed += 1;
            }
        }
    }
    assert!(noticed >= 6, "the header, the table and its index are all needed");
}

#[tokio::test]
async fn a_database_that_was_replaced_takes_no_write() {
    let ((other, _), place) = (database().await, Place::new::<SqliteStore>());
    let storage = place.filled().await;
    fs::rename(&other.path, &place.path).unwrap();
    let written = storage.write(&key(), state(3), WriteOptions::new()).await;
    assert_fails(written, ErrorKind::Damaged, "deleted or replaced");
}

#[tokio::test]
async fn another_programs_tables_stay() {
    let place = Place::new::<SqliteStore>();
    fs::create_dir_all(place.path.parent().unwrap()).unwrap();
    let theirs = rusqlite::Connection::open(&place.path).unwrap();
    theirs
        .execute_batch("CREATE TABLE notes (note TEXT); INSERT INTO notes VALUES ('kept')")
        .unwrap();
    assert!(place.filled().await.get(&key()).await.unwrap().is_some());
    let note = theirs.query_row("SELECT note FROM notes", [], |row| row.get::<_, String>(0));
    assert_eq!(note.unwrap(), "kept");
}

#[tokio::test]
async fn a_directory_is_no_database() {
    let place = Place::new::<SqliteStore>();
    fs::create_dir_all(&place.path).unwrap();
    assert_fails(place.open().await, ErrorKind::Other, "new/store");
}
