//! The versions that a store keeps by its own rules, which may be to keep only the newest.

use super::scratch::Scratch;
use crate::ErrorKind::{NotFound, ReadOnly, Unsupported};
use crate::conformance::case::{Case, cases};
use crate::conformance::expect::{Check, ensure, equal, present, refused, same_bytes};
use crate::conformance::samples::sized_state;
use crate::{
    HistoryOptions, Key, PruneOptions, ReadOptions, Revision, StateStorageExt, WriteOptions,
};

pub(super) const CASES: &[Case<Scratch>] = cases! { "native_history":
    starts_empty [NativeHistory],
    numbers_rise_and_keep_their_bytes [Write, NativeHistory],
    pages_backwards [Write, NativeHistory],
    restore_raises_the_serial [Write, NativeHistory],
    a_removal_is_never_a_state [Write, NativeHistory],
};

/// Large enough for a backend to read only the start of a version.
const SIZE: u64 = 6_000;
const WRITES: u64 = 3;

async fn starts_empty(storage: Scratch) -> Check {
    let key = storage.new_key()?;
    equal(storage.history(&key, HistoryOptions::new()).await?, vec![], "an unused key's history")?;
    refused(storage.read(&key, at(1)).await, &[NotFound], "reading revision 1 of nothing").map(drop)
}

async fn numbers_rise_and_keep_their_bytes(storage: Scratch) -> Check {
    let (key, history) = with_revisions(&storage).await?;
    let rises = |a: &Revision, b: &Revision| a.number() < b.number() && a.serial() < b.serial();
    ensure(history.is_sorted_by(rises), "the numbers or the serials do not rise")?;
    let latest = present(storage.get(&key).await?, "the state")?;
    equal(history.last().map(Revision::version), Some(latest.version()), "the newest version")?;

    storage.save(&key, sized_state(SIZE, WRITES + 1)).await?;
    for revision in &history {
        let number = present(revision.number(), "a revision's number")?;
        let written = sized_state(SIZE, present(revision.serial(), "a revision's serial")?);
        match storage.read(&key, at(number)).await {
            Err(error) if error.kind() == NotFound && history.len() == 1 => {}
            read => {
                let bytes = read?.map(|document| document.into_bytes());
                same_bytes(bytes.as_deref(), Some(&written), format!("revision {number}"))?;
            }
        }
    }
    refused(storage.read(&key, at(u64::MAX)).await, &[NotFound], "reading no revision").map(drop)
}

async fn pages_backwards(storage: Scratch) -> Check {
    let (key, history) = with_revisions(&storage).await?;
    let mut options = HistoryOptions::new().with_limit(1);
    for revision in history.iter().rev() {
        let page = storage.history(&key, options.clone()).await?;
        equal(page.iter().map(Revision::number).collect(), vec![revision.number()], "a page")?;
        options = options.with_before(present(revision.number(), "a revision's number")?);
    }
    equal(storage.history(&key, options).await?, vec![], "the page before the first")
}

async fn restore_raises_the_serial(storage: Scratch) -> Check {
    let (key, history) = with_revisions(&storage).await?;
    let oldest = present(history.first().and_then(Revision::number), "the oldest revision")?;
    storage.restore(&key, oldest, WriteOptions::new()).await?;
    storage.holds(&key, &sized_state(SIZE, WRITES + 1), "after a restore").await
}

async fn a_removal_is_never_a_state(storage: Scratch) -> Check {
    let (key, _) = with_revisions(&storage).await?;
    storage.remove(&key, WriteOptions::new()).await?;
    let history = storage.history(&key, HistoryOptions::new()).await?;
    ensure(
        history.last().is_none_or(Revision::is_removal),
        "a removed state's history ends in it",
    )?;
    if let [.., last, _] = &history[..] {
        storage.restore(&key, present(last.number(), "a number")?, WriteOptions::new()).await?;
        storage.holds(&key, &sized_state(SIZE, WRITES + 1), "restored after a removal").await?;
    }
    Ok(())
}

pub(super) async fn is_not_pruned(storage: Scratch) -> Check {
    let key = storage.new_key()?;
    let result = storage.prune(&key, PruneOptions::new(1)).await;
    refused(result, &[Unsupported, ReadOnly], "a prune").map(drop)
}

fn at(number: u64) -> ReadOptions {
    ReadOptions::new().with_revision(number)
}

async fn with_revisions(storage: &Scratch) -> Check<(Key, Vec<Revision>)> {
    let key = storage.new_key()?;
    for serial in 1..=WRITES {
        storage.save(&key, sized_state(SIZE, serial)).await?;
    }
    let history = storage.history(&key, HistoryOptions::new()).await?;
    equal(history.last().and_then(Revision::serial), Some(WRITES), "the newest serial")?;
    Ok((key, history))
}
