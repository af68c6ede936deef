//! The operation's lock, and every way in which a run can be cut short.

use std::sync::Arc;
use std::time::Duration;

use infrastate_run::events::{LockChange, LockEvent, OperationEvent, OperationStatus};
use infrastate_run::{
    Cancellation, ErrorKind, OperationOptions, Operations, Project, Report, Result, RunOptions,
};
use infrastate_storage::{ReadOnly, StateStorageExt};
use tokio::task::JoinHandle;

use crate::fake::{CHAIN, Mood, World, all, lines};

const CARRIES_ON: &str =
    "b: updated (its last run did not succeed); c: updated (new); z: updated (new)";

/// An `up` whose unit `b` has started and is in `mood`.
async fn stuck(
    world: &World,
    on: &Operations,
    mood: Mood,
    options: OperationOptions,
) -> JoinHandle<Result<Report>> {
    world.set("b", mood);
    let on = on.clone();
    let running = tokio::spawn(async move { on.up(options).await });
    world.hanging.notified().await;
    world.calm();
    running
}

#[tokio::test]
async fn a_cancelled_run_is_no_success_whatever_its_runner_claims() {
    for mood in [Mood::Hang, Mood::HangAndClaim] {
        let (world, cancellation) = (World::new(), Cancellation::new());
        let options = all().with_cancellation(cancellation.clone());
        let running = stuck(&world, &world.with(CHAIN), mood, options).await;
        cancellation.cancel();
        let report = running.await.unwrap().unwrap();
        assert_eq!(
            report.to_string(),
            "a: updated (new)\nb: cancelled\nc: cancelled\nz: cancelled\n"
        );
        assert_eq!(report.into_result().unwrap_err().kind(), ErrorKind::Cancelled);
        assert!(!world.is_locked().await);
        assert_eq!(world.up(CHAIN).await, CARRIES_ON);
    }
}

#[tokio::test(start_paused = true)]
async fn the_lock_is_kept_until_a_slow_runner_is_forced_to_stop() {
    let (world, cancellation) = (World::new(), Cancellation::new());
    let options = all().with_cancellation(cancellation.clone());
    let running = stuck(&world, &world.with(CHAIN), Mood::Stubborn, options).await;
    cancellation.cancel();
    tokio::time::sleep(Duration::from_secs(600)).await;
    assert!(world.is_locked().await && !running.is_finished());
    cancellation.force();
    assert!(lines(running.await.unwrap()).contains("b: cancelled"));
    assert!(!world.is_locked().await);
}

#[tokio::test]
async fn dropping_the_future_cancels_and_unlocks() {
    let world = World::new();
    let operations = world.with(CHAIN);
    let mut statuses = operations.events().subscribe::<OperationEvent>("p");
    stuck(&world, &operations, Mood::Hang, all()).await.abort();
    for expected in
        [OperationStatus::Running, OperationStatus::Cancelling, OperationStatus::Cancelled]
    {
        assert_eq!(statuses.recv().await.unwrap().unwrap().status, expected);
    }
    assert!(!world.is_locked().await);
    assert_eq!(world.up(CHAIN).await, CARRIES_ON);
}

#[test]
fn a_crash_is_no_success_even_if_nothing_had_changed() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let world = World::new();
    runtime().block_on(world.up(CHAIN));
    let options = all().with_force(true).with_lease(Duration::from_millis(300));
    drop(runtime().block_on(stuck(&world, &world.with(CHAIN), Mood::Hang, options)));

    let patient = all().with_lock_wait(Duration::from_secs(60));
    let report = runtime().block_on(world.with(CHAIN).up(patient));
    assert_eq!(lines(report), "b: updated (its last run did not succeed)");
}

#[tokio::test(start_paused = true)]
async fn two_operations_on_one_project_exclude_each_other() {
    let (world, cancellation) = (World::new(), Cancellation::new());
    let first = all().with_id("first").with_cancellation(cancellation.clone());
    let (on, running) =
        (world.with(CHAIN), stuck(&world, &world.with(CHAIN), Mood::Hang, first).await);
    let brief = all().with_lock_wait(Duration::from_secs(1));
    for refused in [
        on.up(brief).await,
        on.preview(all()).await,
        on.refresh(all()).await,
        on.destroy(all()).await,
    ] {
        let error = refused.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Locked);
        let lock = error.holder().unwrap().lock().unwrap();
        assert_eq!((lock.who(), lock.operation(), lock.info()), ("alice", "update", "first"));
    }
    assert_eq!(
        lines(world.with("other: {fake}").with_tenant("t").up(all()).await),
        "other: updated (new)"
    );

    let given_up = Cancellation::new();
    let patient = all().with_lock_wait(Duration::MAX);
    let (quit, ()) =
        tokio::join!(on.up(patient.clone().with_cancellation(given_up.clone())), async {
            tokio::time::sleep(Duration::from_secs(5)).await;
            given_up.cancel();
        });
    assert_eq!(quit.unwrap_err().kind(), ErrorKind::Cancelled);
    let (second, ()) = tokio::join!(on.up(patient), async {
        tokio::time::sleep(Duration::from_secs(5)).await;
        cancellation.cancel();
    });
    assert!(!running.await.unwrap().unwrap().is_success());
    assert_eq!(lines(second), CARRIES_ON);
}

#[tokio::test(start_paused = true)]
async fn a_lost_lease_cancels_the_operation() {
    let (world, cancellation) = (World::new(), Cancellation::new());
    let operations = world.with(CHAIN);
    let mut locks = operations.events().subscribe::<LockEvent>("p");
    let options = all().with_cancellation(cancellation.clone());
    let running = stuck(&world, &operations, Mood::HangAndClaim, options).await;
    world.storage.force_unlock(&operations.lock_key().unwrap()).await.unwrap();

    assert_eq!(running.await.unwrap().unwrap_err().kind(), ErrorKind::LockLost);
    assert_eq!(world.calls(), ["update a", "update b"]);
    assert!(!cancellation.is_cancelled());
    let changes = std::iter::from_fn(|| locks.try_recv()).map(|event| event.unwrap().change);
    assert!(changes.eq([LockChange::Locked, LockChange::Lost]));
    assert_eq!(world.up(CHAIN).await, CARRIES_ON);
}

#[tokio::test(start_paused = true)]
async fn an_operation_that_has_not_noticed_its_loss_cannot_overwrite_its_successor() {
    let world = World::new();
    world.set("a", Mood::Slow);
    let (old, new) = (world.with("a: {fake, args: {v: 1}}"), "a: {fake, args: {v: 2}}");
    let (late, ()) = tokio::join!(old.up(all()), async {
        tokio::time::sleep(Duration::from_millis(500)).await;
        world.calm();
        world.storage.force_unlock(&old.lock_key().unwrap()).await.unwrap();
        world.up(new).await;
    });
    assert_eq!(late.unwrap_err().kind(), ErrorKind::LockLost);
    // Its runner did write the state, and that is all that is seen of it.
    assert_eq!(world.up(new).await, "a: updated (its state changed)");
}

#[tokio::test]
async fn a_cancelled_destroy_deletes_no_state_even_when_that_is_forced() {
    for mood in [Mood::Hang, Mood::HangAndClaim] {
        let (world, cancellation) = (World::new(), Cancellation::new());
        world.up("a: {fake}").await;
        world.set("a", mood);
        let forced = RunOptions::new().with_forced_state_deletion(true);
        let options = all().with_cancellation(cancellation.clone()).with_run_options(forced);
        let operations = world.with("a: {fake}");
        let (report, ()) = tokio::join!(operations.destroy(options), async {
            world.hanging.notified().await;
            cancellation.cancel();
        });
        assert_eq!(lines(report), "a: cancelled");
        assert!(world.has_state("a").await);
    }
}

#[tokio::test]
async fn a_backend_that_lacks_something_is_refused_by_name() {
    let project = Project::builder().with_name("p").build().unwrap();
    let storage = Arc::new(ReadOnly::new(World::new().storage));
    let error = Operations::new(project, storage).up(all()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().starts_with("operations need a backend with writing"), "{error}");
}
