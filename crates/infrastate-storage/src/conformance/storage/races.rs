//! Callers that act at the same moment.

use futures_util::future::{try_join, try_join_all};
use infrastate_model::{Resource, State};

use super::scratch::{Scratch, unchanged, under};
use crate::ErrorKind::{self, Conflict, LockNotHeld, Locked};
use crate::conformance::case::{Case, RIVALS, cases, race};
use crate::conformance::expect::{Check, ensure, equal, present, refused, sole_winner};
use crate::conformance::samples::{state, state_with};
use crate::{HistoryOptions, Key, Result, StateStorageExt, WriteOptions};

pub(super) const CASES: &[Case<Scratch>] = cases! { "races":
    one_lock_wins [Write, Locks],
    one_creation_wins [Write, AtomicPreconditions],
    one_replacement_wins [Write, AtomicPreconditions],
    one_of_equal_applies_wins [Write, AtomicPreconditions],
    updates_lose_nothing [Write, AtomicPreconditions],
    history_has_every_acknowledged_write [Write, History],
    no_write_lands_after_a_lock [Write, Locks, Fencing],
    no_write_lands_after_its_lock_is_broken [Write, Locks, Fencing, DurableLocks],
};

const ROUNDS: u64 = 4;

/// A backend may make a write atomic by locking for a moment.
const LOST: &[ErrorKind] = &[Conflict, Locked];

async fn one_lock_wins(storage: Scratch) -> Check {
    let (key, rivals) = (storage.new_state().await?, rivals(&storage).await?);
    for _ in 0..ROUNDS {
        let results =
            each(&rivals, &key, |rival, key, _| async move { rival.take_lock(&key).await }).await?;
        let lock = results.iter().flatten().next().cloned();
        let winner = sole_winner(results, &[Locked], "locks")?;
        let was_held = rivals[winner].unlock(&key, present(lock, "the lock")?.id()).await?;
        ensure(was_held, "the winner of a race did not hold the lock")?;
    }
    Ok(())
}

async fn one_creation_wins(storage: Scratch) -> Check {
    let rivals = rivals(&storage).await?;
    for round in 0..ROUNDS {
        race_writes(&rivals, &storage.new_key()?, round, unchanged(None)).await?;
    }
    Ok(())
}

async fn one_replacement_wins(storage: Scratch) -> Check {
    let (key, rivals) = (storage.new_state().await?, rivals(&storage).await?);
    for round in 0..ROUNDS {
        let read = present(storage.get(&key).await?, "the state")?;
        race_writes(&rivals, &key, round + 2, unchanged(Some(read.revision()))).await?;
    }
    Ok(())
}

/// With one time, all write the same bytes, so no backend can know its own write by them.
async fn one_of_equal_applies_wins(storage: Scratch) -> Check {
    let (key, rivals) = (storage.new_key()?, rivals(&storage).await?);
    let state = storage.apply(&State::new(key.query())).await?;
    let options = WriteOptions::new().with_time(chrono::Utc::now());
    let results = each(&rivals, &key, |rival, _, _| {
        let (state, options) = (state.clone(), options.clone());
        async move { rival.apply_with(&state, options).await }
    });
    sole_winner(results.await?, LOST, "applies of one state").map(drop)
}

async fn updates_lose_nothing(storage: Scratch) -> Check {
    let (key, rivals) = (storage.new_key()?, rivals(&storage).await?);
    let results = each(&rivals, &key, |rival, key, index| async move {
        let add = |state: &mut State| {
            state.resources.push(Resource::new(index.to_string(), "Kubernetes"));
            Ok(())
        };
        persist(|| rival.update(key.query(), add)).await
    });
    results.await?.into_iter().try_for_each(|result| result.map(drop))?;
    let latest = present(storage.get_latest_state(key.query()).await?, "an updated state")?;
    equal(latest.resources.len(), RIVALS, "the resources that racing updates added")
}

async fn history_has_every_acknowledged_write(storage: Scratch) -> Check {
    let (key, rivals) = (storage.new_key()?, rivals(&storage).await?);
    let results = each(&rivals, &key, |rival, key, index| async move {
        let bytes = state_with("first", 1, &index.to_string());
        persist(|| rival.write(&key, bytes.clone(), WriteOptions::new().with_force(true))).await
    });
    let written = results.await?.into_iter().collect::<Result<Vec<_>>>()?;
    let history = storage.history(&key, HistoryOptions::new()).await?;
    equal(history.len(), RIVALS, "the revisions that racing writes added")?;
    let is_kept = |version| history.iter().any(|kept| kept.version() == version);
    ensure(written.iter().all(|write| is_kept(write.version())), "a write is not in the history")
}

async fn no_write_lands_after_a_lock(storage: Scratch) -> Check {
    let other = storage.other_handle().await?;
    for round in 0..ROUNDS {
        let key = storage.new_state().await?;
        let shut_out = persist(|| other.take_lock(&key));
        fences(&storage, &key, WriteOptions::new(), round, shut_out).await?;
    }
    Ok(())
}

async fn no_write_lands_after_its_lock_is_broken(storage: Scratch) -> Check {
    let admin = storage.other_handle().await?;
    for round in 0..ROUNDS {
        let key = storage.new_state().await?;
        let lock = storage.take_lock(&key).await?;
        fences(&storage, &key, under(&lock), round, admin.unlock(&key, lock.id())).await?;
    }
    Ok(())
}

/// Writes with `options` while `shut_out` runs. What is read right after it must stay.
async fn fences<T>(
    storage: &Scratch,
    key: &Key,
    options: WriteOptions,
    round: u64,
    shut_out: impl Future<Output = Result<T>>,
) -> Check {
    let write = async {
        for serial in 2..6 {
            if let Err(error) = storage.write(key, state(serial), options.clone()).await {
                return refused::<()>(Err(error), &[Locked, LockNotHeld], "a fenced write")
                    .map(drop);
            }
        }
        Ok(())
    };
    let interrupt = async {
        for _ in 0..round {
            storage.get(key).await?;
        }
        shut_out.await?;
        present(storage.get(key).await?, "the state")
    };
    let ((), seen) = try_join(write, interrupt).await?;
    storage.holds(key, seen.bytes(), "after its writer was shut out").await
}

async fn race_writes(rivals: &[Scratch], key: &Key, serial: u64, options: WriteOptions) -> Check {
    let bytes = |index: usize| state_with("first", serial, &index.to_string());
    let results = each(rivals, key, |rival, key, index| {
        let (bytes, options) = (bytes(index), options.clone());
        async move { rival.write(&key, bytes, options).await }
    });
    let winner = sole_winner(results.await?, LOST, "writes with one precondition")?;
    rivals[0].holds(key, &bytes(winner), "after a race").await
}

async fn rivals(storage: &Scratch) -> Result<Vec<Scratch>> {
    try_join_all((0..RIVALS).map(|_| storage.other_handle())).await
}

fn each<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
    rivals: &[Scratch],
    key: &Key,
    call: impl Fn(Scratch, Key, usize) -> F,
) -> impl Future<Output = Check<Vec<T>>> {
    let calls =
        rivals.iter().enumerate().map(|(index, rival)| call(rival.clone(), key.clone(), index));
    race(calls.collect::<Vec<_>>())
}

async fn persist<T, F: Future<Output = Result<T>>>(call: impl Fn() -> F) -> Result<T> {
    let mut contention = crate::task::Backoff::contention();
    loop {
        match call().await {
            Err(error) if error.is_retryable() && contention.pause().await => {}
            result => return result,
        }
    }
}
