use std::ops::ControlFlow;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use chrono::DateTime;
use futures_util::StreamExt;
use infrastate_model::{Lock, StateQuery};
use infrastate_storage::fleet::{Copier, CopyOutcome};
use infrastate_storage::record::{PageRequest, RecordStore};
use infrastate_storage::{
    Bytes, Capability, Engine, ErrorKind, HistoryOptions, Key, Kind, Limits, ListOptions,
    LockOptions, MemoryStore, PruneOptions, ReadOnly, ReadOptions, StateStorage, StateStorageExt,
    WriteOptions,
};
use proptest::prelude::*;

use crate::unreliable::{Fault, Unreliable};
use crate::{key, memory};

const NO_HISTORY: &[Capability] = &[Capability::History, Capability::Leases];

/// Serials, where 0 is a removal. It goes back, and ends on bytes that it had before.
const STORY: [u64; 6] = [1, 2, 0, 3, 1, 2];

fn state(serial: u64) -> Bytes {
    format!("{{\"version\":  4, \"serial\": {serial},\r\n\"lineage\": \"a\"}}").into()
}

async fn tell(storage: &Engine, key: &Key, story: &[u64], options: WriteOptions) {
    for serial in story {
        let options = options.clone().with_force(true).with_operator(format!("user {serial}"));
        match serial {
            0 => drop(storage.remove(key, options).await.unwrap()),
            _ => drop(storage.write(key, state(*serial), options).await.unwrap()),
        }
    }
}

async fn with_story(story: &[u64]) -> Engine {
    let storage = memory();
    tell(&storage, &key(), story, WriteOptions::new()).await;
    storage
}

/// All that a copy must keep.
async fn contents(storage: &Engine, key: &Key) -> Vec<String> {
    let mut contents = Vec::new();
    for revision in storage.history(key, HistoryOptions::new()).await.unwrap() {
        let options = ReadOptions::new().with_revision(revision.number().unwrap());
        let bytes = storage.read(key, options).await.unwrap().map(|it| it.into_bytes());
        contents.push(format!("{:?} {:?} {bytes:?}", revision.time(), revision.operator()));
    }
    contents
}

fn copier(
    source: &(impl StateStorage + Clone + 'static),
    destination: &(impl StateStorage + Clone + 'static),
) -> Copier {
    Copier::new(source.clone(), destination.clone()).with_operator("alice")
}

async fn run(copier: Copier) -> Result<(CopyOutcome, u64), ErrorKind> {
    let copied = copier.copy(&key(), &key()).await.map_err(|error| error.kind())?;
    Ok((copied.outcome(), copied.revisions()))
}

async fn is_locked(storage: &Engine) -> bool {
    storage.holder(&key()).await.unwrap().is_some()
}

#[tokio::test]
async fn keeps_bytes_times_operators_and_removals_under_other_names() {
    let (source, destination) = (with_story(&STORY).await, memory());
    let to = Key::state(StateQuery::new("other", "name").unwrap().with_tenant("acme").unwrap());
    let before = contents(&source, &key()).await;
    let copied = copier(&source, &destination).copy(&key(), &to).await.unwrap();
    assert_eq!((copied.outcome(), copied.revisions()), (CopyOutcome::Created, 6));
    assert_eq!(contents(&destination, &to).await, before);
    assert_eq!(contents(&source, &key()).await, before);
}

#[tokio::test]
async fn a_copy_that_fails_at_any_step_is_finished_by_the_next() {
    let faults = [Fault::Refused, Fault::Unanswered, Fault::Killed];
    for (fault, lacks) in
        faults.into_iter().flat_map(|fault| [(fault, &[][..]), (fault, NO_HISTORY)])
    {
        let mut locks_left = 0;
        for at in 0.. {
            let (source, destination) = (with_story(&STORY).await, memory());
            let from = Unreliable { fault: Some((at, fault)), ..Unreliable::new(&source, lacks) };
            let to = Unreliable { inner: destination.clone(), ..from.clone() };
            let first = run(copier(&from, &to)).await;
            if from.calls.load(Ordering::SeqCst) <= at {
                assert!(first.is_ok() && at >= 9, "{fault:?}: only {at} calls");
                break;
            }
            assert!(first.is_err(), "{fault:?} at {at} went unnoticed");
            locks_left += usize::from(is_locked(&destination).await);
            let is_usable = match destination.holder(&key()).await.unwrap() {
                Some(holder) => holder.lease_end().is_some(),
                None => true,
            };
            let history = destination.history(&key(), HistoryOptions::new()).await.unwrap();
            let is_current = history.last().is_none_or(|newest| newest.serial() == Some(2));
            assert!(is_current || !is_usable, "{fault:?} at {at} left an old state in use");

            let [from, to] = [&source, &destination].map(|side| Unreliable::new(side, lacks));
            assert_eq!(run(copier(&from, &to)).await.err(), None, "{fault:?} at {at}");
            let expected = contents(&source, &key()).await;
            let kept = if lacks.is_empty() { 0 } else { expected.len() - 1 };
            let mut copied = contents(&destination, &key()).await;
            // A write that stood in for the latest revision can take the place of the same bytes.
            for place in [1, 5] {
                let is_stand_in = |it: &String| it.contains("infrastate-copy");
                let is_repeated = copied.contains(&expected[place]);
                if copied.get(place).is_some_and(is_stand_in) && !is_repeated {
                    copied[place].clone_from(&expected[place]);
                }
            }
            copied.retain(|revision| !revision.contains("infrastate-copy"));
            assert_eq!(copied, expected[kept..], "{fault:?} at {at}");
            assert!(!is_locked(&source).await && !is_locked(&destination).await);
        }
        assert!(fault != Fault::Killed || locks_left > 3);
    }
}

#[tokio::test]
async fn only_the_same_operator_breaks_a_lock_that_was_left() {
    let (source, destination) = (with_story(&STORY).await, memory());
    let dying = Unreliable { fault: Some((5, Fault::Killed)), ..Unreliable::new(&source, &[]) };
    run(copier(&dying, &Unreliable { inner: destination.clone(), ..dying.clone() }))
        .await
        .unwrap_err();
    assert!(source.holder(&key()).await.unwrap().unwrap().lease_end().is_some());
    let other = copier(&source, &destination).with_operator("bob");
    assert_eq!(run(other).await, Err(ErrorKind::Locked));
}

#[tokio::test]
async fn both_locks_are_held_and_a_stop_releases_them() {
    let (source, destination) = (with_story(&STORY).await, memory());
    let (sides, seen) = ([source.clone(), destination.clone()], Arc::new(Mutex::new(Vec::new())));
    let log = seen.clone();
    let stopping = copier(&source, &destination).with_progress(move |progress| {
        let is_held = |side| futures_util::FutureExt::now_or_never(is_locked(side)).unwrap();
        log.lock().unwrap().push((
            (progress.revisions_done(), progress.revisions_total()),
            sides.iter().all(is_held),
        ));
        if progress.revisions_done() == 2 {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    });
    insta::assert_snapshot!(
        stopping.copy(&key(), &key()).await.unwrap_err(),
        @"state shop/prod: the destination is current, but has only 2 of 6 revisions of the history until the copy is run again: the copy was stopped"
    );
    let expected = [((0, 0), false), ((0, 6), true), ((1, 6), true), ((2, 6), true)];
    assert_eq!(*seen.lock().unwrap(), expected);
    assert!(!is_locked(&source).await && !is_locked(&destination).await);
    assert_eq!(run(copier(&source, &destination)).await, Ok((CopyOutcome::Continued, 4)));
}

#[tokio::test]
async fn a_different_state_is_replaced_only_by_force() {
    // Bytes that the source once had are no copy of it, since they were written at another time.
    let (source, destination) = (with_story(&[1, 2]).await, with_story(&[1]).await);
    let before = contents(&destination, &key()).await;
    insta::assert_snapshot!(
        copier(&source, &destination).copy(&key(), &key()).await.unwrap_err(),
        @r#"state shop/prod: the destination holds something else (serial 1 of lineage "a", where the source has serial 2 of lineage "a"); force the copy to replace it"#
    );
    assert_eq!(contents(&destination, &key()).await, before);
    let forced = copier(&source, &destination).with_force(true);
    assert_eq!(run(forced).await, Ok((CopyOutcome::Replaced, 2)));
    assert_eq!(destination.get(&key()).await.unwrap().unwrap().bytes(), &state(2));

    tell(&source, &key(), &[3], WriteOptions::new()).await;
    assert_eq!(run(copier(&source, &destination)).await, Ok((CopyOutcome::Continued, 1)));
    tell(&destination, &key(), &[4], WriteOptions::new()).await;
    assert_eq!(run(copier(&source, &destination)).await, Err(ErrorKind::Conflict));
}

#[tokio::test]
async fn removing_the_source_removes_its_copy_only_by_force() {
    for ending in [&[0][..], &[3, 0]] {
        let (source, destination) = (with_story(&[1, 2]).await, memory());
        run(copier(&source, &destination)).await.unwrap();
        let before = contents(&destination, &key()).await;
        tell(&source, &key(), ending, WriteOptions::new()).await;
        for is_dry in [true, false] {
            let copier = copier(&source, &destination).with_dry_run(is_dry);
            let error = copier.copy(&key(), &key()).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Conflict);
            assert!(error.to_string().contains("the source has been removed"), "{error}");
        }
        assert_eq!(contents(&destination, &key()).await, before);

        let forced = copier(&source, &destination).with_force(true);
        assert_eq!(run(forced).await, Ok((CopyOutcome::Continued, ending.len() as u64)));
        assert_eq!(contents(&destination, &key()).await, contents(&source, &key()).await);
    }
}

#[tokio::test(start_paused = true)]
async fn the_lock_of_another_stops_even_a_forced_copy() {
    for side in 0..2 {
        let sides = [with_story(&[2]).await, with_story(&[1]).await];
        let lock = Lock::new("apply");
        sides[side].lock(&key(), &lock, LockOptions::new()).await.unwrap();
        let forced = copier(&sides[0], &sides[1]).with_force(true);
        let unlockable = copier(&ReadOnly::new(sides[0].clone()), &sides[1]).with_force(true);
        for copier in [forced.clone(), forced.clone().with_dry_run(true), unlockable] {
            assert_eq!(run(copier).await, Err(ErrorKind::Locked));
        }
        assert!(!is_locked(&sides[1 - side]).await);
        let (waited, _) = tokio::join!(run(forced.with_lock_wait(Duration::from_secs(9))), async {
            tokio::time::sleep(Duration::from_secs(3)).await;
            sides[side].unlock(&key(), lock.id()).await
        });
        assert_eq!(waited, Ok((CopyOutcome::Replaced, 1)));
    }
}

#[tokio::test]
async fn a_copy_onto_itself_changes_nothing() {
    let storage = with_story(&STORY).await;
    let before = contents(&storage, &key()).await;
    let copier =
        copier(&storage, &storage).with_force(true).with_lock_wait(Duration::from_secs(600));
    assert_eq!(run(copier).await, Ok((CopyOutcome::Unchanged, 0)));
    assert_eq!(contents(&storage, &key()).await, before);
    assert!(!is_locked(&storage).await);
}

#[tokio::test]
async fn a_dry_run_or_a_mistyped_name_creates_nothing() {
    let store = Arc::new(MemoryStore::new());
    let (source, destination) = (with_story(&STORY).await, Engine::new(store.clone()));
    let dry = copier(&ReadOnly::new(source.clone()), &destination).with_dry_run(true);
    assert_eq!(run(dry.clone()).await, Ok((CopyOutcome::Created, 6)));
    assert_eq!(run(dry.with_history(false)).await, Ok((CopyOutcome::Created, 1)));
    assert_eq!(run(copier(&destination, &destination)).await, Err(ErrorKind::NotFound));
    assert!(store.list(&PageRequest::new("")).await.unwrap().entries().is_empty());
}

#[tokio::test]
async fn what_cannot_arrive_whole_is_reported() {
    let source = with_story(&[1]).await;
    let garbling =
        Unreliable { fault: Some((0, Fault::Garbled)), ..Unreliable::new(&memory(), &[]) };
    assert_eq!(run(copier(&source, &garbling)).await, Err(ErrorKind::Damaged));
    let small = memory().with_limits(Limits::new().with_document_size(10));
    assert_eq!(run(copier(&source, &small).with_dry_run(true)).await, Err(ErrorKind::TooLarge));

    let writer = source.clone();
    let racing = copier(&ReadOnly::new(source), &memory()).with_progress(move |progress| {
        if (progress.revisions_done(), progress.revisions_total()) == (0, 1) {
            let (key, options) = (key(), WriteOptions::new());
            futures_util::FutureExt::now_or_never(tell(&writer, &key, &[2], options)).unwrap();
        }
        ControlFlow::Continue(())
    });
    assert_eq!(run(racing).await, Err(ErrorKind::Conflict));
}

#[tokio::test]
async fn a_listing_is_copied_past_a_refusal() {
    let (source, destination) = (memory(), memory());
    let named = |stack: &str| Key::state(StateQuery::new("shop", stack).unwrap());
    for (stack, story) in [("a", &[1][..]), ("b", &[1, 0]), ("c", &[1, 0]), ("d", &[1, 2])] {
        tell(&source, &named(stack), story, WriteOptions::new()).await;
    }
    source.prune(&named("c"), PruneOptions::new(1)).await.unwrap();
    tell(&destination, &named("a"), &[7], WriteOptions::new()).await;
    let note = Key::new(named("a").query().clone(), Kind::new("note").unwrap());
    source.write(&note, Bytes::from_static(b"\xff\xfe"), WriteOptions::new()).await.unwrap();

    let copier = copier(&source, &destination);
    let notes = copier.copy_all(ListOptions::new().with_kind(note.kind().clone()));
    let states = ListOptions::new().with_kind(Kind::STATE).with_removed(true);
    let results = copier.copy_all(states).chain(notes);
    let results =
        results.map(|result| result.map(|it| it.destination_key().clone()).map_err(|it| it.kind()));
    let expected = [Err(ErrorKind::Conflict), Ok(named("b")), Ok(named("d")), Ok(note.clone())];
    assert_eq!(results.collect::<Vec<_>>().await, expected);
    for key in [named("b"), named("d"), note] {
        assert_eq!(contents(&destination, &key).await, contents(&source, &key).await);
    }

    let stopped = copier.with_progress(|_| ControlFlow::Break(()));
    assert_eq!(stopped.copy_all(ListOptions::new()).count().await, 1);
}

proptest! {
    #![proptest_config(infrastate_test_support::seeded(64))]

    /// With one time for all, only their order tells the revisions apart.
    #[test]
    fn copies_made_along_the_way_add_up_to_the_history(
        chapters in prop::collection::vec(prop::collection::vec(0..4_u64, 0..5), 1..5),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        runtime.block_on(async {
            let (source, destination) = (with_story(&[9]).await, memory());
            for chapter in chapters {
                tell(&source, &key(), &chapter, WriteOptions::new().with_time(DateTime::UNIX_EPOCH)).await;
                let ends_in_removal = chapter.last() == Some(&0);
                run(copier(&source, &destination).with_force(ends_in_removal)).await.unwrap();
                assert_eq!(contents(&destination, &key()).await, contents(&source, &key()).await);
            }
        });
    }
}
