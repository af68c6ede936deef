use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;

use super::assert_failed;
use crate::conformance::{Outcome, SkipReason, StorageKit, StoreKit};
use crate::record::{Page, PageRequest, Record, RecordStore};
use crate::{Engine, MemoryStore, Result, Version};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    IgnoresConditions,
    LosesWrites,
    ComparesThenStores,
    KeepsText,
    CutsValues,
    CutsKeys,
    GivesOnePage,
    RepeatsAPage,
    ListsTooMuch,
    NeverDeletes,
    PanicsOnDelete,
    HangsOnDelete,
}

#[derive(Clone, Debug)]
struct Faulty(MemoryStore, Fault);

impl Faulty {
    fn new(fault: Fault) -> Self {
        Self(MemoryStore::new(), fault)
    }

    fn key<'a>(&self, key: &'a str) -> &'a str {
        if self.1 == Fault::CutsKeys { &key[..key.len().min(100)] } else { key }
    }

    async fn version(&self, key: &str) -> Result<Option<Version>> {
        Ok(self.get(key).await?.map(|record| record.version().clone()))
    }

    async fn overwrite(&self, key: &str, value: Bytes) -> Result<bool> {
        self.0.put(key, value, self.version(key).await?.as_ref()).await
    }
}

#[async_trait]
impl RecordStore for Faulty {
    async fn get(&self, key: &str) -> Result<Option<Record>> {
        self.0.get(self.key(key)).await
    }

    async fn put(&self, key: &str, value: Bytes, expected: Option<&Version>) -> Result<bool> {
        let value = match self.1 {
            Fault::IgnoresConditions => return self.overwrite(key, value).await,
            Fault::LosesWrites if expected.is_some() => return Ok(true),
            Fault::ComparesThenStores => {
                let holds = self.version(key).await?.as_ref() == expected;
                tokio::task::yield_now().await;
                return Ok(holds && self.overwrite(key, value).await?);
            }
            Fault::KeepsText => String::from_utf8_lossy(&value).into_owned().into(),
            Fault::CutsValues => value.slice(..value.len().min(8 << 20)),
            _ => value,
        };
        self.0.put(self.key(key), value, expected).await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        match self.1 {
            Fault::NeverDeletes => Ok(()),
            Fault::PanicsOnDelete => panic!("no such row"),
            Fault::HangsOnDelete => std::future::pending().await,
            _ => self.0.delete(key).await,
        }
    }

    async fn list(&self, request: &PageRequest) -> Result<Page> {
        let first = PageRequest::new(request.prefix());
        match self.1 {
            Fault::GivesOnePage => {
                Ok(Page::from_entries(self.0.list(&first).await?.entries().to_vec()))
            }
            Fault::RepeatsAPage => self.0.list(&first).await,
            Fault::ListsTooMuch => {
                self.0.list(&PageRequest::new(request.prefix().trim_end_matches('/'))).await
            }
            _ => self.0.list(request).await,
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn memory_passes_and_is_left_as_it_was() {
    let store = MemoryStore::new();
    store.put("h/other", "kept".into(), None).await.unwrap();
    let report = StoreKit::new(store.clone()).run().await;
    report.assert_passed();
    assert_eq!(report.skipped().count(), 0);
    let left = store.list(&PageRequest::new("")).await.unwrap();
    assert_eq!(left.entries(), [("h/other".to_owned(), Some("kept".into()))]);
}

#[tokio::test]
async fn a_store_that_ignores_conditions_fails() {
    let store = Faulty::new(Fault::IgnoresConditions);
    let report = StoreKit::new(store).run().await;
    assert_failed(&report, "records::create_needs_an_absent_record", "though there was one");
    assert_failed(&report, "records::replace_needs_the_current_version", "an old version");
    assert_failed(&report, "records::racing_creates_have_one_winner", "6 racing puts");
    assert_eq!(report.outcome("records::values_come_back_unchanged"), Some(&Outcome::Passed));
}

#[tokio::test]
async fn a_store_that_loses_writes_fails() {
    let store = Faulty::new(Fault::LosesWrites);
    let report = StoreKit::new(store.clone()).run().await;
    assert_failed(&report, "records::values_come_back_unchanged", "after a put that returned true");
    let report = StorageKit::new(Engine::new(store)).with_filter("documents::").run().await;
    assert_failed(&report, "documents::bytes_come_back_unchanged", "got nothing");
}

#[tokio::test]
async fn a_store_that_compares_and_stores_in_two_steps_fails_the_races() {
    let store = Faulty::new(Fault::ComparesThenStores);
    let report =
        StoreKit::new(store.clone()).with_filter("racing").with_filter("needs").run().await;
    assert_failed(&report, "records::racing_replacements_have_one_winner", "racing puts");
    assert_eq!(
        report.outcome("records::replace_needs_the_current_version"),
        Some(&Outcome::Passed)
    );

    let report = StorageKit::new(Engine::new(store)).with_filter("races::").run().await;
    assert_failed(&report, "races::one_lock_wins", "6 racing locks");
    assert_failed(&report, "races::one_of_equal_applies_wins", "6 racing applies");
    assert_failed(&report, "races::updates_lose_nothing", "expected 6");
    assert_failed(&report, "races::history_has_every_acknowledged_write", "expected 6");
}

#[tokio::test(start_paused = true)]
async fn each_other_fault_fails_its_case() {
    for (fault, case, text) in [
        (Fault::KeepsText, "records::values_come_back_unchanged", "expected 70000 bytes"),
        (Fault::CutsValues, "records::largest_value", "got 8388608 bytes"),
        (Fault::CutsKeys, "records::similar_keys_stay_distinct", "returned false"),
        (Fault::GivesOnePage, "listing::pages_hold_each_key_once", "left out"),
        (Fault::RepeatsAPage, "listing::pages_hold_each_key_once", "same cursor twice"),
        (Fault::ListsTooMuch, "listing::covers_its_prefix_at_any_depth", "m-a/a"),
        (Fault::NeverDeletes, "records::delete_removes_one_record", "a deleted record"),
        (Fault::PanicsOnDelete, "records::missing_is_none", "panicked: no such row"),
        (Fault::HangsOnDelete, "records::missing_is_none", "no answer within 5s"),
    ] {
        let kit = StoreKit::new(Faulty::new(fault)).with_timeout(Duration::from_secs(5));
        assert_failed(&kit.with_filter(case).run().await, case, text);
    }
}

#[tokio::test]
async fn a_run_in_which_nothing_passed_is_no_success() {
    let kit = StoreKit::new(MemoryStore::new());
    assert!(!kit.clone().with_filter("no such case").run().await.is_success());

    let case = "records::largest_value";
    let report = kit.with_filter(case).with_skip(case, "too slow").run().await;
    assert_eq!(
        report.outcome(case),
        Some(&Outcome::Skipped(SkipReason::Excused("too slow".into())))
    );
    assert!(!report.is_success());
    let text = "skipped records::largest_value: left out: too slow\n0 passed, 0 failed, 1 skipped";
    assert_eq!(report.to_string(), text);
}
