//! Nothing is deleted or replaced unasked, whatever the runner.

use std::sync::{Arc, Mutex};

use infrastate_cty::Value;
use infrastate_run::{Cancellation, Change, ChangeKind, OperationOptions, Proposal};
use infrastate_storage::StateStorageExt;

use crate::fake::{CHAIN, World, all, lines, record_key};

/// Options whose approver gives `answer`, and the questions that it was asked.
fn answering(answer: bool) -> (OperationOptions, Arc<Mutex<Vec<Proposal>>>) {
    let asked = Arc::<Mutex<Vec<Proposal>>>::default();
    let noted = asked.clone();
    let approve = move |proposal| {
        noted.lock().unwrap().push(proposal);
        async move { answer }
    };
    (all().with_approver(approve), asked)
}

#[tokio::test]
async fn only_a_deletion_or_a_replacement_needs_consent() {
    use ChangeKind::{Create, Delete, Forget, Import, Replace, Update};
    for kind in [Create, Update, Import, Forget, Replace, Delete] {
        let world = World::deployed(CHAIN).await;
        let record = world.storage.get(&record_key("b")).await.unwrap().unwrap();
        world.plan("b", Change::new(kind, "disk"));
        let report = world.with(CHAIN).up(all()).await.unwrap();
        if matches!(kind, Replace | Delete) {
            assert!(!report.is_success());
            assert_eq!(
                lines(Ok(report)),
                format!("b: refused (no consent): {kind} 1; c: blocked by b")
            );
            assert!(world.calls().is_empty());
            let after = world.storage.get(&record_key("b")).await.unwrap().unwrap();
            assert_eq!(after.version(), record.version());
        } else {
            assert_eq!(lines(Ok(report)), "b: updated (its plan has changes)");
        }
    }
}

#[tokio::test]
async fn the_approver_sees_the_plan_without_secrets_and_the_runner_gets_it() {
    let units = "a: {fake, args: {key: {secret: {env: KEY}}}}";
    let world = World::new();
    world.set_env("KEY", "hunter2");
    let change = Change::new(ChangeKind::Replace, "user[hunter2]");
    world.plan(
        "a",
        change.with_attribute("dsn", Some("old".into()), Some(Value::from("x:hunter2"))),
    );

    let (options, asked) = answering(false);
    assert_eq!(lines(world.with(units).up(options).await), "a: refused (no consent): replace 1");
    let proposal = asked.lock().unwrap().pop().unwrap();
    assert_eq!(proposal.units(), ["a"]);
    let [change] = proposal.changes() else { panic!("{proposal:?}") };
    assert_eq!(change.to_string(), "replace user[(sensitive)]");
    assert_eq!(change.attributes()[0].to_string(), "dsn: (sensitive) -> (sensitive)");

    assert_eq!(lines(world.with(units).up(answering(true).0).await), "a: updated (new)");
    let request = world.facts().requests["a"].clone();
    assert_eq!(request.plan().unwrap().changes().unwrap()[0].resource(), "user[hunter2]");
}

#[tokio::test]
async fn a_destroy_asks_once_and_only_if_there_is_an_approver() {
    let world = World::deployed(CHAIN).await;
    let (options, asked) = answering(false);
    let report = lines(world.with(CHAIN).destroy(options.clone()).await);
    assert_eq!(report.matches("refused").count(), 4, "{report}");
    let report = lines(world.with("z: {fake}").up(options.with_destroy_removed(true)).await);
    assert_eq!(report.matches("refused").count(), 3, "{report}");
    let asked: Vec<_> = asked.lock().unwrap().iter().map(|it| it.units().join(" ")).collect();
    assert_eq!(asked, ["z c b a", "c b a"]);
    assert!(world.calls().is_empty());
    assert!(world.with(CHAIN).destroy(all()).await.unwrap().is_success());
}

#[tokio::test]
async fn a_question_ends_with_a_cancellation() {
    let (world, cancellation) = (World::new(), Cancellation::new());
    world.plan("a", Change::new(ChangeKind::Delete, "disk"));
    let options = all().with_cancellation(cancellation.clone()).with_approver(move |_| {
        cancellation.cancel();
        std::future::pending()
    });
    assert_eq!(lines(world.with("a: {fake}").up(options).await), "a: cancelled");
    assert!(world.calls().is_empty());
}

#[tokio::test]
async fn changed_only_does_not_look_at_the_plan() {
    let world = World::deployed(CHAIN).await;
    world.plan("b", Change::new(ChangeKind::Update, "disk"));
    assert_eq!(lines(world.with(CHAIN).up(all().with_changed_only(true)).await), "");
    assert_eq!(world.up(CHAIN).await, "b: updated (its plan has changes)");
}
