//! Getting, putting and deleting records, alone and in races.

use bytes::Bytes;

use super::Scratch;
use crate::conformance::case::{Case, RIVALS, cases, race};
use crate::conformance::expect::{Check, ensure, equal, present, same_bytes};
use crate::conformance::samples::{awkward_values, noise};
use crate::record::{Committed, DEFAULT_MAX_VALUE_SIZE, LEAST_MAX_VALUE_SIZE};
use crate::{ErrorKind, Result, Version};

pub(super) const CASES: &[Case<Scratch>] = cases! { "records":
    missing_is_none [],
    values_come_back_unchanged [],
    largest_value [],
    similar_keys_stay_distinct [],
    create_needs_an_absent_record [],
    replace_needs_the_current_version [],
    version_changes_with_the_value [],
    delete_removes_one_record [],
    other_handles_see_each_change [],
    create_then_put [],
    commit_tells_the_truth [],
    racing_creates_have_one_winner [],
    racing_replacements_have_one_winner [],
    readers_never_see_part_of_a_value [],
};

const LONGEST_KEY: usize = 128;
const RACES: usize = 8;

async fn missing_is_none(store: Scratch) -> Check {
    let key = store.key("never/written");
    equal(store.get(&key).await?, None, "a record that was never put")?;
    Ok(store.delete(&key).await?)
}

async fn values_come_back_unchanged(store: Scratch) -> Check {
    let (replaced, mut version) = (store.key("replaced"), None);
    for (index, value) in awkward_values().into_iter().rev().enumerate() {
        store.store(&store.key(&index.to_string()), value.clone(), None).await?;
        version = Some(store.store(&replaced, value, version.as_ref()).await?);
    }
    Ok(())
}

async fn largest_value(store: Scratch) -> Check {
    let size = store.max_value_size().min(DEFAULT_MAX_VALUE_SIZE);
    let too_small =
        format!("max_value_size is below {LEAST_MAX_VALUE_SIZE}, which an engine needs");
    ensure(size >= LEAST_MAX_VALUE_SIZE, too_small)?;
    store.store(&store.key("large"), noise(1, size), None).await.map(drop)
}

async fn similar_keys_stay_distinct(store: Scratch) -> Check {
    let long = "k".repeat(LONGEST_KEY - store.prefix.len() - 1);
    let (long_a, long_b) = (format!("{long}a"), format!("{long}b"));
    let names = ["1", "01", "1e0", "-", "ab", "a-b", "a/b", "a/c/d/e/f/g", &long_a, &long_b];
    for name in names {
        store.store(&store.key(name), name.to_owned().into(), None).await?;
    }
    for name in names {
        store.version_of(&store.key(name), name.as_bytes(), &format!("the record {name}")).await?;
    }
    Ok(())
}

async fn create_needs_an_absent_record(store: Scratch) -> Check {
    let key = store.key("record");
    let version = store.store(&key, "first".into(), None).await?;
    let stored = store.put(&key, "second".into(), None).await?;
    ensure(!stored, "a put that expected no record returned true, though there was one")?;
    let after = store.version_of(&key, b"first", "the value after a refused put").await?;
    equal(after, version, "the version after a refused put")
}

async fn replace_needs_the_current_version(store: Scratch) -> Check {
    let key = store.key("record");
    let old = store.store(&key, "first".into(), None).await?;
    let current = store.store(&key, "second".into(), Some(&old)).await?;
    let stored = store.put(&key, "third".into(), Some(&old)).await?;
    ensure(!stored, "a put that expected an old version returned true")?;
    store.version_of(&key, b"second", "the value after a refused put").await?;
    store.store(&key, "fourth".into(), Some(&current)).await.map(drop)
}

/// Quick changes of one length defeat a version made of a time and a size.
async fn version_changes_with_the_value(store: Scratch) -> Check {
    let (key, mut versions) = (store.key("record"), Vec::new());
    for seed in 0..20 {
        let version = store.store(&key, noise(seed, 16), versions.last()).await?;
        ensure(!versions.contains(&version), "two values of one record had the same version")?;
        versions.push(version);
    }
    Ok(())
}

async fn delete_removes_one_record(store: Scratch) -> Check {
    let (key, neighbour) = (store.key("folder/a"), store.key("folder/ab"));
    store.store(&key, "first".into(), None).await?;
    store.store(&neighbour, "kept".into(), None).await?;
    for _ in 0..2 {
        store.delete(&key).await?;
        equal(store.get(&key).await?, None, "a deleted record")?;
    }
    store.version_of(&neighbour, b"kept", "the neighbour of a deleted record").await?;
    store.store(&key, "again".into(), None).await.map(drop)
}

async fn other_handles_see_each_change(store: Scratch) -> Check {
    let (key, other) = (store.key("record"), store.other_handle().await?);
    equal(other.get(&key).await?, None, "a record that was never put")?;
    let first = store.store(&key, "first".into(), None).await?;
    other.version_of(&key, b"first", "a new record, through another handle").await?;
    other.store(&key, "second".into(), Some(&first)).await?;
    store.version_of(&key, b"second", "a record that another handle replaced").await?;
    other.delete(&key).await?;
    equal(store.get(&key).await?, None, "a record that another handle deleted")
}

async fn create_then_put(store: Scratch) -> Check {
    let [head, old, new] = ["head", "old", "new"].map(|name| store.key(name));
    store.store(&old, "kept".into(), None).await?;
    let creates = [(old.clone(), "ignored".into()), (new.clone(), "created".into())];
    let stored = store.create_then_put(&creates, &head, "first".into(), None).await?;
    ensure(stored, "it returned false because a record to create existed")?;
    store.version_of(&old, b"kept", "a record to create that existed").await?;
    store.version_of(&new, b"created", "a record to create").await?;

    let first = store.version_of(&head, b"first", "the record to put").await?;
    let stored = store.create_then_put(&creates, &head, "second".into(), Some(&first)).await?;
    ensure(stored, "it returned false for the current version")?;
    for expected in [None, Some(&first)] {
        let stored = store.create_then_put(&creates, &head, "third".into(), expected).await?;
        ensure(!stored, "it returned true, though its condition did not hold")?;
    }
    store.version_of(&head, b"second", "the value after a refused put").await.map(drop)
}

async fn commit_tells_the_truth(store: Scratch) -> Check {
    let [head, body, orphan] = ["head", "body", "orphan"].map(|name| store.key(name));
    let first = store.store(&head, "first".into(), None).await?;
    let creates = [(body.clone(), "created".into())];
    let committed = store.commit(&creates, &head, "second".into(), Some(&first)).await?;
    ensure(committed.is_stored(), "it refused the current version")?;
    store.version_of(&body, b"created", "a record to create").await?;
    // The version that it tells must serve as the next condition.
    let second = match committed {
        Committed::Stored(Some(told)) => told,
        _ => store.version_of(&head, b"second", "the record to put").await?,
    };
    store.store(&head, "third".into(), Some(&second)).await?;

    let creates = [(orphan.clone(), "created".into())];
    let committed = store.commit(&creates, &head, "fourth".into(), Some(&second)).await?;
    ensure(!committed.is_stored(), "it stored, though its condition did not hold")?;
    let is_whole = store.max_transaction_size() == 0 || store.get(&orphan).await?.is_none();
    ensure(is_whole, "it created a record for a refused put, though it claims transactions")
}

async fn racing_creates_have_one_winner(store: Scratch) -> Check {
    let rivals = rivals(&store).await?;
    for round in 0..RACES {
        race_puts(&store, &rivals, &store.key(&round.to_string()), round, None).await?;
    }
    Ok(())
}

async fn racing_replacements_have_one_winner(store: Scratch) -> Check {
    let (key, rivals) = (store.key("record"), rivals(&store).await?);
    let mut version = store.store(&key, "start".into(), None).await?;
    for round in 0..RACES {
        version = race_puts(&store, &rivals, &key, round, Some(version)).await?;
    }
    Ok(())
}

async fn readers_never_see_part_of_a_value(store: Scratch) -> Check {
    let (key, reader) = (store.key("record"), store.other_handle().await?);
    let values: Vec<Bytes> = (0..10).map(|seed| noise(seed, 200_000)).collect();
    let mut version = store.store(&key, values[0].clone(), None).await?;
    let write = async {
        for value in &values[1..] {
            version = store.store(&key, value.clone(), Some(&version)).await?;
        }
        Ok(())
    };
    let read = async {
        let mut newest = 0;
        while newest + 1 < values.len() {
            let record = present(reader.get(&key).await?, "a record that is being replaced")?;
            let index = values.iter().position(|value| value == record.value());
            ensure(index.is_some(), "a get returned a value that nobody put")?;
            ensure(index >= Some(newest), "a get returned an older value than the get before it")?;
            newest = index.unwrap_or(newest);
            tokio::task::yield_now().await;
        }
        Check::Ok(())
    };
    futures_util::future::try_join(write, read).await.map(drop)
}

async fn rivals(store: &Scratch) -> Result<Vec<Scratch>> {
    futures_util::future::try_join_all((0..RIVALS).map(|_| store.other_handle())).await
}

/// The winner may be told that it lost, but no loser that it won.
async fn race_puts(
    store: &Scratch,
    rivals: &[Scratch],
    key: &str,
    round: usize,
    expected: Option<Version>,
) -> Check<Version> {
    let values: Vec<Bytes> = (0..rivals.len()).map(|n| format!("{round}-{n}").into()).collect();
    let puts = rivals.iter().cloned().zip(values.clone()).map(|(rival, value)| {
        let (key, expected) = (key.to_owned(), expected.clone());
        async move { rival.put(&key, value, expected.as_ref()).await }
    });
    let mut winners = Vec::new();
    for (result, value) in race(puts.collect::<Vec<_>>()).await?.into_iter().zip(&values) {
        match result {
            Err(error) if error.kind() == ErrorKind::Unavailable => {}
            result => winners.extend(result?.then_some(value)),
        }
    }
    let count = winners.len();
    ensure(count <= 1, format!("{count} racing puts with one condition returned true"))?;
    let record = present(store.get(key).await?, "the record after a race")?;
    match winners.first() {
        Some(winner) => same_bytes(Some(record.value()), Some(winner), "the winner's value")?,
        None => ensure(values.contains(record.value()), "none of the racing puts was stored")?,
    }
    Ok(record.version().clone())
}
