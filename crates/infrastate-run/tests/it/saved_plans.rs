//! A preview that is applied later.

use infrastate_run::{Change, ChangeKind, ErrorKind, OperationOptions, ProjectPlan};

use crate::fake::{CHAIN, Mood, World, all, lines};

/// The options that apply a preview of `units`, which has been through a file.
async fn reviewed(world: &World, units: &str) -> OperationOptions {
    let preview = world.with(units).preview(all().with_saving(true)).await.unwrap();
    let bytes = preview.plan().unwrap().to_bytes();
    world.calls();
    all().with_plan(ProjectPlan::from_bytes(bytes).unwrap())
}

#[tokio::test]
async fn deferred_units_wait_for_another_round_with_those_that_wait_for_them() {
    let (world, units) = (World::new(), format!("{CHAIN}, last: {{fake, depends_on: c}}"));
    world.set("a", Mood::Vague);
    let plan = reviewed(&world, &units).await;
    world.calm();
    assert_eq!(
        lines(world.with(&units).up(plan).await),
        "a: updated (new); b: deferred (unknown: x); c: deferred (unknown: y); \
         last: deferred (unknown: the result of c); z: updated (new)"
    );
    let plan = reviewed(&world, &units).await;
    assert_eq!(lines(world.with(&units).up(plan).await).matches("updated (new)").count(), 3);
}

#[tokio::test]
async fn a_stale_plan_changes_nothing() {
    let changed = CHAIN.replace("out: 1", "out: 2");
    for cause in ["applied", "state", "values", "removed", "cluster"] {
        let world = World::deployed(CHAIN).await;
        let (plan, mut operations) = (reviewed(&world, &changed).await, world.with(&changed));
        match cause {
            "applied" => operations.up(plan.clone()).await.unwrap().check().unwrap(),
            "state" => world.write_state("z").await,
            "values" => operations = world.with(&CHAIN.replace("out: 1", "out: 3")),
            "removed" => operations = world.with(&changed.replace("z: {fake}", "")),
            _ => operations = operations.with_cluster("east"),
        }
        world.calls();
        assert_eq!(operations.up(plan).await.unwrap_err().kind(), ErrorKind::StalePlan, "{cause}");
        assert!(world.calls().is_empty(), "{cause}");
    }
}

#[tokio::test]
async fn a_runner_that_saves_no_plan_must_plan_the_same_again() {
    let world = World::deployed("a: {fake}").await;
    let resize = |to: i64| {
        Change::new(ChangeKind::Update, "disk").with_attribute("size", None, Some(to.into()))
    };
    world.plan("a", resize(2));
    let plan = reviewed(&world, "a: {fake}").await;
    world.plan("a", resize(3));
    let report = lines(world.with("a: {fake}").up(plan.clone()).await);
    assert!(report.starts_with("a: failed: the plan is stale"), "{report}");
    world.plan("a", resize(2));
    assert_eq!(lines(world.with("a: {fake}").up(plan).await), "a: updated (its plan has changes)");
}

#[tokio::test]
async fn a_preview_that_failed_or_was_cut_short_is_no_plan() {
    let world = World::new();
    let preview = async || world.with(CHAIN).preview(all().with_saving(true)).await.unwrap();
    let bytes = preview().await.plan().unwrap().to_bytes();
    assert!(ProjectPlan::from_bytes(&bytes[..bytes.len() - 1]).is_err());
    world.set("z", Mood::Fail);
    assert!(preview().await.plan().is_none());
}
