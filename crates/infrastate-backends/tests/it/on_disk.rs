//! What holds for every backend that keeps its records in local files.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use infrastate_backends::registry;
use infrastate_model::{Lock, StateQuery};
use infrastate_storage::backend::OpenOptions;
use infrastate_storage::conformance::{StorageKit, StoreKit};
use infrastate_storage::record::{PageRequest, RecordStore};
use infrastate_storage::upkeep::RepairOptions;
use infrastate_storage::{
    Bytes, ErrorKind, Key, ListOptions, LockOptions, PruneOptions, ReadOptions, ResealOptions,
    Result, StateStorage, StateStorageExt, WriteOptions, strategies,
};
use proptest::test_runner::TestRunner;
use tempfile::TempDir;
use tokio::task::JoinSet;

const KEYRING: &str = "0101010101010101010101010101010101010101010101010101010101010101";

pub(crate) trait OnDisk: RecordStore + Sized + 'static {
    const SCHEME: &str;

    fn open_at(path: PathBuf) -> impl Future<Output = Result<Self>> + Send;
}

/// Declares each test of this module for the store `$store`.
macro_rules! tests_for {
    ($store:ty) => {
        $crate::on_disk::tests_for! { $store:
            store_passes_the_kit,
            engine_passes_the_kit,
            sealed_engine_passes_the_kit,
            random_operations_match_the_model,
            what_it_creates_is_private,
            any_path_works,
            read_only_creates_and_changes_nothing,
            handles_open_a_new_store_at_once,
            a_damaged_record_is_reported,
            a_deleted_record_is_reported,
            a_deleted_directory_is_reported,
            a_keyring_leaves_no_plain_text,
            resealing_leaves_no_plain_text,
        }
    };
    ($store:ty: $($test:ident,)+) => {$(
        #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
        async fn $test() {
            $crate::on_disk::$test::<$store>().await;
        }
    )+};
}
pub(crate) use tests_for;

/// Where a store will be, two levels down in a new directory.
#[derive(Clone)]
pub(crate) struct Place {
    directory: Arc<TempDir>,
    scheme: &'static str,
    pub(crate) path: PathBuf,
}

impl Place {
    pub(crate) fn new<S: OnDisk>() -> Self {
        let directory = Arc::new(TempDir::new().unwrap());
        Self { path: directory.path().join("new/store"), scheme: S::SCHEME, directory }
    }

    pub(crate) async fn open_with(&self, options: OpenOptions) -> Result<Arc<dyn StateStorage>> {
        let options = options.with_attribute("path", self.path.to_str().unwrap());
        registry().open_with(&format!("{}:", self.scheme), options).await
    }

    pub(crate) async fn open(&self) -> Result<Arc<dyn StateStorage>> {
        self.open_with(OpenOptions::new()).await
    }

    /// Stores serials 1 and 2 at [`key`].
    pub(crate) async fn filled(&self) -> Arc<dyn StateStorage> {
        let storage = self.open().await.unwrap();
        for serial in 1..=2 {
            storage.write(&key(), state(serial), WriteOptions::new()).await.unwrap();
        }
        storage
    }

    async fn kit(&self, options: OpenOptions) -> StorageKit {
        let (place, storage) = (self.clone(), self.open_with(options.clone()).await.unwrap());
        StorageKit::new(storage).with_lease(Duration::from_millis(20)).with_opener(move || {
            let (place, options) = (place.clone(), options.clone());
            async move { place.open_with(options).await }
        })
    }

    fn paths(&self) -> Vec<PathBuf> {
        let (mut paths, mut folders) = (Vec::new(), vec![self.directory.path().to_owned()]);
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                folders.extend(path.is_dir().then(|| path.clone()));
                paths.push(path);
            }
        }
        paths
    }

    /// Every path, with no bytes for a directory.
    pub(crate) fn contents(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let read = |path: &Path| if path.is_dir() { Vec::new() } else { fs::read(path).unwrap() };
        self.paths().into_iter().map(|path| (path.clone(), read(&path))).collect()
    }

    /// Which traces of an unsealed [`state`] the raw files hold. A body is compressed, so it is known
    /// by the header of a plain record.
    fn plain_text(&self) -> Vec<&'static str> {
        let contents = self.contents();
        let holds = |text: &&str| {
            let mut windows = contents.values().flat_map(|bytes| bytes.windows(text.len()));
            windows.any(|window| window == text.as_bytes())
        };
        ["secret-project", "secret-lineage", "IFST\x02\x00"].into_iter().filter(holds).collect()
    }
}

pub(crate) fn key() -> Key {
    Key::state(StateQuery::new("secret-project", "prod").unwrap())
}

pub(crate) fn state(serial: u64) -> Bytes {
    format!(r#"{{"version": 4, "serial": {serial}, "lineage": "secret-lineage"}}"#).into()
}

pub(crate) fn sealed() -> OpenOptions {
    OpenOptions::new().with_attribute("keyring", KEYRING)
}

#[track_caller]
pub(crate) fn assert_fails<T>(result: Result<T>, kind: ErrorKind, text: &str) {
    let error = result.map(drop).unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(text), "{error:?}");
}

pub(crate) async fn store_passes_the_kit<S: OnDisk>() {
    let place = Place::new::<S>();
    let (engine, path) = (place.filled().await, place.path.clone());
    let kit = StoreKit::new(S::open_at(path.clone()).await.unwrap());
    kit.with_opener(move || S::open_at(path.clone())).run().await.assert_passed();
    assert_eq!(engine.list_all(ListOptions::new()).await.unwrap().len(), 1);
}

pub(crate) async fn engine_passes_the_kit<S: OnDisk>() {
    let place = Place::new::<S>();
    let report = place.kit(OpenOptions::new()).await.with_large_state(1 << 20).run().await;
    report.assert_passed();
    assert_eq!(report.skipped().count(), 0, "{report}");
    assert!(place.kit(OpenOptions::new().with_read_only(true)).await.run().await.is_success());
}

pub(crate) async fn sealed_engine_passes_the_kit<S: OnDisk>() {
    let place = Place::new::<S>();
    place.kit(sealed()).await.with_large_state(100_000).run().await.assert_passed();
}

pub(crate) async fn random_operations_match_the_model<S: OnDisk>() {
    let place = Place::new::<S>();
    let kits = [place.kit(OpenOptions::new()).await, Place::new::<S>().kit(sealed()).await];
    let runtime = tokio::runtime::Handle::current();
    let search = || {
        TestRunner::new(infrastate_test_support::seeded(6)).run(&strategies::operations(), |all| {
            Ok(kits.iter().try_for_each(|kit| runtime.block_on(kit.check(&all)))?)
        })
    };
    tokio::task::block_in_place(search).unwrap();
}

pub(crate) async fn what_it_creates_is_private<S: OnDisk>() {
    let place = Place::new::<S>();
    // While it is open, its journals exist too.
    let _storage = place.filled().await;
    assert!(place.paths().len() >= 4);
    #[cfg(unix)]
    for path in place.paths() {
        let mode = std::os::unix::fs::MetadataExt::mode(&fs::metadata(&path).unwrap());
        assert_eq!(mode & 0o777, if path.is_dir() { 0o700 } else { 0o600 }, "{path:?}");
    }
}

pub(crate) async fn any_path_works<S: OnDisk>() {
    let place = Place::new::<S>();
    for (name, in_url) in [
        ("with space ", "with%20space%20"),
        ("100%41", "100%2541"),
        ("what?mode=memory#x", "what%3Fmode=memory%23x"),
        ("état-状態", "état-状態"),
        ("file:a+b's", "file:a+b's"),
    ] {
        let url = format!("{}://{}/{in_url}", S::SCHEME, place.directory.path().display());
        let storage = registry().open(&url).await.unwrap();
        storage.write(&key(), state(1), WriteOptions::new()).await.unwrap();

        let by_path = Place { path: place.directory.path().join(name), ..place.clone() };
        assert!(by_path.path.exists(), "{name}");
        let read = by_path.open().await.unwrap().get(&key()).await.unwrap();
        assert_eq!(read.unwrap().bytes(), &state(1), "{name}");
    }
}

pub(crate) async fn read_only_creates_and_changes_nothing<S: OnDisk>() {
    let place = Place::new::<S>();
    let read_only = || place.open_with(OpenOptions::new().with_read_only(true));
    assert_fails(read_only().await, ErrorKind::NotFound, "new/store");
    assert_eq!(place.paths(), [""; 0].map(PathBuf::from));

    drop(place.filled().await);
    let before = place.contents();
    let storage = read_only().await.unwrap();
    assert_eq!(storage.get(&key()).await.unwrap().unwrap().bytes(), &state(2));
    assert_eq!(storage.list_all(ListOptions::new()).await.unwrap().len(), 1);
    assert_fails(
        storage.remove(&key(), WriteOptions::new()).await,
        ErrorKind::ReadOnly,
        "read-only",
    );
    drop(storage);
    assert!(place.contents() == before, "{:?} became {:?}", before.keys(), place.paths());
}

pub(crate) async fn handles_open_a_new_store_at_once<S: OnDisk>() {
    let place = Place::new::<S>();
    for round in 0..5 {
        let place = Place { path: place.path.join(format!("{round}/store")), ..place.clone() };
        let open_and_lock = |place: Place| async move {
            let storage = place.open().await.unwrap();
            storage
                .lock(&key(), &Lock::new("apply"), LockOptions::new())
                .await
                .map_err(|e| e.kind())
        };
        let rivals: JoinSet<_> = (0..8).map(|_| open_and_lock(place.clone())).collect();
        let refusals: Vec<_> =
            rivals.join_all().await.into_iter().filter_map(Result::err).collect();
        assert_eq!(refusals, [ErrorKind::Locked; 7]);
    }
}

/// The keys of the newest body, of its copy and of the head.
async fn newest_records(store: &impl RecordStore) -> [String; 3] {
    let last = async |prefix| {
        let page = store.list(&PageRequest::new(prefix)).await.unwrap();
        page.entries().iter().map(|(key, _)| key.clone()).max().unwrap()
    };
    [last("b/").await, last("c/").await, last("h/").await]
}

pub(crate) async fn a_damaged_record_is_reported<S: OnDisk>() {
    let place = Place::new::<S>();
    let (storage, store) = (place.filled().await, S::open_at(place.path.clone()).await.unwrap());
    for record_key in newest_records(&store).await {
        let sound = store.get(&record_key).await.unwrap().unwrap().value().to_vec();
        let mut flipped = sound.clone();
        flipped[sound.len() / 2] ^= 1;
        for damaged in [flipped, sound[..sound.len() - 1].to_vec(), Vec::new()] {
            let stored = store.get(&record_key).await.unwrap().unwrap();
            assert!(store.put(&record_key, damaged.into(), Some(stored.version())).await.unwrap());
            if record_key.starts_with("h/") {
                assert_fails(storage.get(&key()).await, ErrorKind::Damaged, &record_key);
                let pruned = storage.prune(&key(), PruneOptions::new(1)).await;
                assert_fails(pruned, ErrorKind::Damaged, &record_key);
            }
            let repair = storage.repair(&key(), RepairOptions::new()).await.unwrap();
            assert_eq!(repair.health.faults()[0].record(), Some(&*record_key));
            assert_eq!(storage.get(&key()).await.unwrap().unwrap().bytes(), &state(2));
        }
    }
    assert!(storage.read(&key(), ReadOptions::new().with_revision(1)).await.unwrap().is_some());
}

pub(crate) async fn a_deleted_record_is_reported<S: OnDisk>() {
    let place = Place::new::<S>();
    let (storage, store) = (place.filled().await, S::open_at(place.path.clone()).await.unwrap());
    let [body, copy, head] = newest_records(&store).await;
    store.delete(&copy).await.unwrap();
    for record_key in [body, head] {
        store.delete(&record_key).await.unwrap();
        assert_fails(storage.get(&key()).await, ErrorKind::Damaged, &record_key);
    }
    let written = storage.write(&key(), state(3), WriteOptions::new()).await;
    assert_fails(written, ErrorKind::Damaged, "is missing");
    assert_fails(storage.list_all(ListOptions::new()).await, ErrorKind::Damaged, "secret-project");
}

pub(crate) async fn a_deleted_directory_is_reported<S: OnDisk>() {
    let place = Place::new::<S>();
    let storage = place.filled().await;
    fs::remove_dir_all(place.path.parent().unwrap()).unwrap();
    let written = storage.write(&key(), state(3), WriteOptions::new()).await;
    assert_fails(written, ErrorKind::Damaged, "new/store");
    assert_fails(storage.get(&key()).await, ErrorKind::Damaged, "new/store");
    assert_fails(storage.list_all(ListOptions::new()).await, ErrorKind::Damaged, "new/store");
    assert_eq!(place.paths(), [""; 0].map(PathBuf::from));
}

pub(crate) async fn a_keyring_leaves_no_plain_text<S: OnDisk>() {
    let place = Place::new::<S>();
    let storage = place.open_with(sealed()).await.unwrap();
    storage.write(&key(), state(1), WriteOptions::new()).await.unwrap();
    assert_eq!(place.plain_text(), [""; 0]);
    assert_fails(place.open().await.unwrap().get(&key()).await, ErrorKind::MissingKey, "sealed");
}

pub(crate) async fn resealing_leaves_no_plain_text<S: OnDisk>() {
    let place = Place::new::<S>();
    // This handle stays open, as a server's would.
    let plain = place.filled().await;
    for serial in 3..40 {
        plain.write(&key(), state(serial), WriteOptions::new()).await.unwrap();
    }
    plain.prune(&key(), PruneOptions::new(20)).await.unwrap();
    assert_eq!(place.plain_text().len(), 3);

    let storage = place.open_with(sealed()).await.unwrap();
    assert!(storage.reseal(ResealOptions::new()).await.unwrap() > 20);
    assert_eq!(place.plain_text(), [""; 0]);
    assert_eq!(storage.get(&key()).await.unwrap().unwrap().bytes(), &state(39));
}
