//! Destroying units, also those that have left the project.

use infrastate_run::{ErrorKind, RunOptions};

use crate::fake::{CHAIN, Mood, World, all, lines, only};

#[tokio::test]
async fn destroy_goes_in_reverse_with_what_was_deployed() {
    let world = World::deployed(CHAIN).await;
    // The file now has other values and the opposite order.
    let rewritten = "c: {fake: moved}, b: {fake, depends_on: c}, a: {fake, depends_on: b, args: {out: 2, new: 3}}, z: {fake}";
    let report = lines(world.with(rewritten).destroy(all()).await);
    assert_eq!(report, "z: destroyed; c: destroyed; b: destroyed; a: destroyed");
    assert_eq!(world.variables("c"), r#"{"y":1}"#);
    assert_eq!(world.variables("a"), r#"{"new":3,"out":1}"#);
    let request = world.facts().requests["c"].clone();
    assert_eq!(request.config().to_json().unwrap(), r#"{"fake":null}"#);
    assert_eq!(request.current_config().unwrap().to_json().unwrap(), r#"{"fake":"moved"}"#);
    assert!(!world.has_state("a").await);

    assert_eq!(lines(world.with(CHAIN).destroy(all()).await).matches("absent").count(), 4);
    assert_eq!(world.up(CHAIN).await.matches("updated (new)").count(), 4);
}

#[tokio::test]
async fn a_failed_destroy_keeps_what_the_unit_needs() {
    let world = World::deployed(CHAIN).await;
    world.set("b", Mood::Fail);
    let report = lines(world.with(CHAIN).destroy(all()).await);
    assert_eq!(report, "z: destroyed; c: destroyed; b: failed: out of quota; a: blocked by b");
    assert!(world.has_state("b").await);
    world.calm();
    assert!(world.up(CHAIN).await.starts_with("b: updated (its last run did not succeed)"));
}

#[tokio::test]
async fn forced_deletion_gives_up_on_a_unit_and_goes_on() {
    let world = World::deployed(CHAIN).await;
    world.set("b", Mood::Fail);
    let options = all().with_run_options(RunOptions::new().with_forced_state_deletion(true));
    let report = lines(world.with(CHAIN).destroy(options).await);
    assert_eq!(report, "z: destroyed; c: destroyed; b: abandoned: out of quota; a: destroyed");
    assert!(!world.has_state("b").await);
}

#[tokio::test]
async fn destroying_what_others_use_is_refused_unless_forced() {
    let world = World::deployed(CHAIN).await;
    let error = world.with(CHAIN).destroy(only(&["a", "z"])).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidOptions);
    assert_eq!(error.to_string(), r#""a" is still used by "b"; destroy that too"#);
    assert!(world.calls().is_empty());
    assert_eq!(
        lines(world.with(CHAIN).destroy(only(&["a"]).with_force(true)).await),
        "a: destroyed"
    );
    assert_eq!(
        lines(world.with(CHAIN).destroy(only(&["b", "c"])).await),
        "c: destroyed; b: destroyed"
    );
}

#[tokio::test]
async fn a_removed_unit_is_reported_and_destroyed_only_on_request() {
    let world = World::deployed(CHAIN).await;
    let rest = world.with("a: {fake, args: {out: 1}, outputs: {out: number}}");
    for report in [rest.up(all()).await, rest.preview(all()).await, rest.refresh(all()).await] {
        assert_eq!(report.unwrap().removed(), ["b", "c", "z"]);
    }
    let error = rest.destroy(all()).await.unwrap_err().to_string();
    assert_eq!(error, r#""a" is still used by "b", which has left the project; destroy that too"#);
    let error = rest.up(only(&["z"])).await.unwrap_err().to_string();
    assert_eq!(error, r#""z" has left the project, and can only be destroyed"#);
    assert_eq!(world.calls(), ["preview a", "refresh a"]);

    assert_eq!(rest.destroy(only(&["z"])).await.unwrap().removed(), ["b", "c"]);
    assert_eq!(
        lines(rest.up(all().with_destroy_removed(true)).await),
        "c: destroyed; b: destroyed"
    );
    assert_eq!(world.variables("b"), r#"{"x":1}"#);
}

#[tokio::test]
async fn a_removed_unit_stays_until_its_user_has_moved_on() {
    let world = World::deployed("old: {fake}, user: {fake, depends_on: old}").await;
    let moved = world.with("new: {fake: other}, user: {fake, depends_on: new, args: {v: 2}}");
    world.set("user", Mood::Fail);
    let report = lines(moved.up(all().with_destroy_removed(true)).await);
    assert!(report.contains("user: failed: out of quota; old: blocked by user"), "{report}");
    world.calm();
    assert!(lines(moved.up(all().with_destroy_removed(true)).await).ends_with("old: destroyed"));
}

#[tokio::test]
async fn a_removed_unit_stays_until_its_successor_is_up() {
    let world = World::deployed("old: {fake}").await;
    let renamed = world.with("new: {fake: other}");
    world.set("new", Mood::Fail);
    let report = lines(renamed.up(all().with_destroy_removed(true)).await);
    assert!(report.starts_with("new: failed: out of quota; old: blocked by new"), "{report}");
    assert_eq!(world.calls(), ["update new"]);
    world.calm();
    assert!(lines(renamed.up(all().with_destroy_removed(true)).await).ends_with("old: destroyed"));
}

#[tokio::test]
async fn an_edge_that_moved_without_a_run_still_orders_the_destroy() {
    let world = World::deployed("a: {fake}, b: {fake, depends_on: a}").await;
    assert_eq!(world.up("a: {fake, depends_on: b}, b: {fake}").await, "");
    lines(world.with("").destroy(all().with_destroy_removed(true)).await);
    assert_eq!(world.calls(), ["destroy a", "destroy b"]);
}

#[tokio::test]
async fn stored_edges_with_a_cycle_can_be_destroyed() {
    let world = World::deployed("a: {fake}, b: {fake, depends_on: [a, base]}, base: {fake}").await;
    let flipped = world.with("a: {fake, depends_on: b}, b: {fake}, base: {fake}");
    lines(flipped.up(only(&["a"])).await);
    assert!(flipped.destroy(all()).await.unwrap().is_success());
    let calls = world.calls();
    let place = |call: &str| calls.iter().position(|each| each == call).unwrap();
    assert!(calls.len() == 3 && place("destroy b") < place("destroy base"), "{calls:?}");
}

#[tokio::test]
async fn a_unit_whose_first_run_failed_is_destroyed_too() {
    let world = World::new();
    world.set("b", Mood::Fail);
    world.up(CHAIN).await;
    world.calm();
    let report = lines(world.with(CHAIN).destroy(all()).await);
    assert_eq!(report, "z: destroyed; c: absent; b: destroyed; a: destroyed");
}

#[tokio::test]
async fn resource_hooks_come_back_at_the_destroy() {
    let world = World::deployed("a: {fake, args: {hooks: true}}, b: {fake}").await;
    lines(world.with("").destroy(all().with_destroy_removed(true)).await);
    let has_hooks = |unit: &str| world.facts().requests[unit].options().has_resource_hooks();
    assert_eq!([has_hooks("a"), has_hooks("b")].map(u8::from), [1, 0]);
}

#[tokio::test]
async fn resources_are_not_lost_to_another_runner_or_called_absent() {
    let world = World::deployed("a: {fake}").await;
    let report = world.up("a: {state: {project: q, stack: s}}").await;
    assert_eq!(
        report,
        r#"a: failed: it was deployed by the runner "fake" and now names "state"; destroy it first"#
    );
    assert_eq!(
        lines(world.with("a: {state: {project: q, stack: s}}").destroy(all()).await),
        "a: destroyed"
    );
    assert_eq!(world.calls(), ["destroy a"]);

    world.write_state("pushed").await;
    assert!(
        lines(world.with("pushed: {fake}").destroy(all()).await).contains("failed: it has a state")
    );
}
