//! A state that a repair saved after its newest revision was lost. Format 1 has none.

use infrastate::prelude::*;
use infrastate::storage::{ErrorKind, HistoryOptions, PruneOptions, ReadOptions};

use crate::documents::{key, small_state};
use crate::site::Storage;

/// It must be the store's first document, whose bodies are then the only ones.
#[cfg(unix)]
pub(crate) async fn write(site: &crate::site::Site, storage: &Storage) {
    use infrastate::storage::WriteOptions;
    use infrastate::storage::record::PageRequest;
    use infrastate::storage::upkeep::RepairOptions;

    let key = key("repaired", "prod");
    for serial in 1..=3 {
        storage.write(&key, small_state(serial), WriteOptions::new()).await.unwrap();
    }
    let records = site.records().await;
    for folder in ["b/", "c/"] {
        let page = records.list(&PageRequest::new(folder)).await.unwrap();
        let newest = page.entries().iter().map(|(record_key, _)| record_key).max().unwrap();
        let whole = records.get(newest).await.unwrap().unwrap();
        assert!(records.put(newest, "rot".into(), Some(whole.version())).await.unwrap());
    }
    storage.repair(&key, RepairOptions::new()).await.unwrap();
}

pub(crate) async fn check_and_go_on(storage: &Storage) {
    let key = key("repaired", "prod");
    let history = storage.history(&key, HistoryOptions::new()).await.unwrap();
    let facts = history.iter().map(|it| [it.number(), it.serial(), it.highest_serial()]);
    assert!(facts.eq([[1, 1, 1], [2, 2, 2], [4, 2, 3]].map(|it| it.map(Some))), "{history:?}");
    let lost = storage.read(&key, ReadOptions::new().with_revision(3)).await;
    assert_eq!(lost.unwrap_err().kind(), ErrorKind::Pruned);
    storage.prune(&key, PruneOptions::new(1)).await.unwrap();
    assert_eq!(storage.get(&key).await.unwrap().unwrap().bytes(), &small_state(2));
}
