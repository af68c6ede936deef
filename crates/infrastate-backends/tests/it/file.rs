use std::fs::{self, File};
use std::path::PathBuf;
use std::time::SystemTime;

use infrastate_backends::file::FileStore;
use infrastate_storage::record::RecordStore;
use infrastate_storage::{ErrorKind, ListOptions, ResealOptions, Result, StateStorageExt};

use crate::on_disk::{OnDisk, Place, assert_fails, sealed, tests_for};

impl OnDisk for FileStore {
    const SCHEME: &str = "file";

    async fn open_at(path: PathBuf) -> Result<Self> {
        Self::open(path).await
    }
}

tests_for!(FileStore);

#[tokio::test]
async fn a_file_is_no_store_and_is_kept() {
    let place = Place::new::<FileStore>();
    fs::create_dir_all(place.path.parent().unwrap()).unwrap();
    fs::write(&place.path, "notes").unwrap();
    assert_fails(place.open().await, ErrorKind::Other, "new/store");
    assert_eq!(fs::read(&place.path).unwrap(), b"notes");
}

#[tokio::test]
async fn what_editors_leave_behind_is_not_listed() {
    let place = Place::new::<FileStore>();
    let storage = place.filled().await;
    for name in [".DS_Store", "notes.txt", "0~"] {
        fs::write(place.path.join("h").join(name), "stray").unwrap();
    }
    assert_eq!(storage.list_all(ListOptions::new()).await.unwrap().len(), 1);
}

#[tokio::test]
async fn only_old_unfinished_files_are_deleted() {
    let place = Place::new::<FileStore>();
    place.filled().await;
    let [old, recent] = ["old", "recent"].map(|name| place.path.join("_unfinished").join(name));
    File::create(&old).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    File::create(&recent).unwrap();
    place.open().await.unwrap();
    assert_eq!((old.exists(), recent.exists()), (false, true));
}

#[tokio::test]
async fn resealing_erases_the_files_of_killed_writers_and_spares_a_live_one() {
    let place = Place::new::<FileStore>();
    place.filled().await;
    let [killed, live] = ["killed", "live"].map(|name| place.path.join("_unfinished").join(name));
    fs::write(&killed, "in clear").unwrap();
    let writer = File::create(&live).unwrap();
    writer.lock().unwrap();
    let sealed = place.open_with(sealed()).await.unwrap();
    sealed.reseal(ResealOptions::new()).await.unwrap();
    assert_eq!((killed.exists(), live.exists()), (false, true));
}

#[tokio::test]
async fn no_key_leads_out_of_the_directory() {
    let place = Place::new::<FileStore>();
    let store = FileStore::open(&place.path).await.unwrap();
    let (before, beside) = (place.contents(), place.path.with_file_name("beside"));
    for key in ["../beside", "a/../../beside", beside.to_str().unwrap(), "", "_locks/0"] {
        assert_fails(
            store.put(key, "value".into(), None).await,
            ErrorKind::InvalidInput,
            "no record key",
        );
    }
    assert_eq!(place.contents(), before);
}
