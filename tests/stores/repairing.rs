//! A store of format 1, which has no copies and no labels, is repaired as far as it can be.

use std::fs;

use futures_util::TryStreamExt;
use infrastate::prelude::*;
use infrastate::storage::upkeep::{self, Caution, CheckOptions, Health, RepairOptions};
use infrastate::storage::{Key, PruneOptions, ReadOptions, WriteOptions};

use crate::documents::{key, large_state};
use crate::site::{NEWEST_KEY, OLDER_KEY, Site, Storage, Store};
use crate::{FILE, SEALED_FILE, samples};

const PROD: &str = "8998b4514b81ab3792b03041a586046d";

pub(crate) async fn damaged(storage: &Storage) -> Vec<Health> {
    let mut found: Vec<Health> = storage.check(CheckOptions::new()).try_collect().await.unwrap();
    assert!(found.len() > 20);
    found.retain(Health::is_damaged);
    found
}

fn records(site: &Site, store: Store, folder: &str) -> Vec<std::path::PathBuf> {
    let entries = fs::read_dir(site.path(store.name).join(folder)).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

async fn assert_reads(storage: &Storage, key: &Key, numbers: impl Iterator<Item = u64>) {
    for number in numbers {
        let read = storage.read(key, ReadOptions::new().with_revision(number)).await.unwrap();
        assert_eq!(read.unwrap().bytes(), &large_state(number), "{key}: {number}");
    }
}

#[tokio::test]
async fn every_head_and_page_is_rebuilt_from_the_bodies() {
    for store in [FILE, SEALED_FILE] {
        let site = Site::copy_of(store, &samples(1));
        for folder in records(&site, store, "h") {
            fs::read_dir(folder)
                .unwrap()
                .for_each(|it| fs::write(it.unwrap().path(), "rot").unwrap());
        }
        if store.is_sealed {
            fs::remove_dir_all(site.path(store.name).join("p")).unwrap();
        }
        let storage = site.open(&[NEWEST_KEY, OLDER_KEY]).await;
        let original = Site::copy_of(store, &samples(1));
        let original = original.open(&[NEWEST_KEY, OLDER_KEY]).await;
        for key in damaged(&storage).await.iter().filter_map(Health::key) {
            let repair = storage.repair(key, RepairOptions::new()).await.unwrap();
            // A removal of format 1 left nothing but its entry in the head.
            if let Some(expected) = original.get(key).await.unwrap() {
                let found = storage.get(key).await.unwrap().unwrap();
                assert_eq!(
                    (found.bytes(), found.version()),
                    (expected.bytes(), expected.version()),
                    "{repair:?}"
                );
            }
        }
        assert_reads(&storage, &key("shop", "prod"), 1..=18).await;
        assert_reads(&storage, &key("shop", "pruned"), 18..=19).await;
        assert!(damaged(&storage).await.iter().all(|health| health.key().is_none()));
    }
}

#[tokio::test]
async fn a_lost_checkpoint_costs_its_deltas_until_the_next_write_has_copies() {
    let (site, prod) = (Site::copy_of(FILE, &samples(1)), key("shop", "prod"));
    let spoil = |revision: &str| {
        let mut bodies = records(&site, FILE, &format!("b/{PROD}"));
        bodies.retain(|it| it.file_name().unwrap().to_str().unwrap().starts_with(revision));
        fs::write(&bodies[0], "rot").unwrap();
    };
    let storage = site.open(&[]).await;
    spoil("10-");
    let repair =
        upkeep::repair(&storage, prod.query(), RepairOptions::new()).await.unwrap().remove(0);
    assert!(repair.health.lost_revisions().iter().copied().eq(10..=18));
    assert_eq!(storage.get(&prod).await.unwrap().unwrap().bytes(), &large_state(9));
    assert_reads(&storage, &prod, 1..=9).await;

    storage.write(&prod, large_state(20), WriteOptions::new()).await.unwrap();
    spoil("1-");
    spoil("19-");
    assert_reads(&storage, &prod, 20..=20).await;
}

#[tokio::test]
async fn a_head_is_rebuilt_from_bodies_of_both_formats() {
    for (stack, oldest, newest) in [("prod", 1, 19), ("pruned", 18, 20)] {
        let (site, key) = (Site::copy_of(FILE, &samples(1)), key("shop", stack));
        let storage = site.open(&[]).await;
        storage.write(&key, large_state(newest), WriteOptions::new()).await.unwrap();
        fs::remove_dir_all(site.path("plain/h/f4ecbce79d3bc1b2")).unwrap();
        storage.repair(&key, RepairOptions::new()).await.unwrap();
        assert_reads(&storage, &key, oldest..=newest).await;
        assert_eq!(storage.get(&key).await.unwrap().unwrap().bytes(), &large_state(newest));
    }
}

#[tokio::test]
async fn a_check_names_a_state_with_no_second_copy_until_a_prune_makes_one() {
    let site = Site::copy_of(FILE, &samples(1));
    let (storage, prod) = (site.open(&[]).await, key("shop", "prod"));
    let caution = async || {
        let found: Vec<Health> = storage.check(CheckOptions::new()).try_collect().await.unwrap();
        found.iter().find(|health| health.key() == Some(&prod)).unwrap().caution()
    };
    assert_eq!(caution().await, Some(Caution::NoSecondCopy));
    assert_eq!(storage.prune(&prod, PruneOptions::new(1_000_000)).await.unwrap(), 0);
    assert_eq!(caution().await, None);
}
