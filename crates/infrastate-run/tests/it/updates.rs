//! What runs and what is skipped: up, preview and refresh.

use infrastate_cty::{Type, Value};
use infrastate_resolve::{Entity, Hub, Instance, Library, Port, Source};
use infrastate_run::{ErrorKind, OperationOptions, Project, RunOptions, Unit};
use infrastate_storage::{ListOptions, StateStorageExt, WriteOptions};

use crate::fake::{CHAIN, Mood, World, all, lines, only, record_key};

async fn deployed() -> World {
    let world = World::new();
    world.with(CHAIN).up(all()).await.unwrap().check().unwrap();
    assert_eq!(world.calls(), ["update a", "update b", "update c", "update z"]);
    world
}

#[tokio::test]
async fn a_rerun_updates_no_unit_and_writes_nothing() {
    let world = deployed().await;
    let records = ListOptions::new().with_kind(record_key("a").kind().clone());
    let before = world.storage.list_all(records.clone()).await.unwrap();
    let report = world.with(CHAIN).up(all()).await.unwrap();
    assert_eq!(report.to_string(), "a: unchanged\nb: unchanged\nc: unchanged\nz: unchanged\n");
    assert_eq!(report.outputs("a").unwrap()["out"], Value::from(1));
    assert_eq!(lines(world.with(CHAIN).preview(all().with_changed_only(true)).await), "");
    assert!(world.calls().is_empty());
    assert_eq!(world.storage.list_all(records).await.unwrap(), before);
}

#[tokio::test]
async fn a_change_runs_only_what_its_values_reach() {
    let world = deployed().await;
    assert_eq!(
        world.up(&CHAIN.replace("out: 1", "out: 2")).await,
        "a: updated (its arguments changed); b: updated (its inputs changed); c: updated (its inputs changed)"
    );
    assert_eq!(world.variables("c"), r#"{"y":2}"#);
    // `c` reads a part of `b` that stays the same.
    let wider = CHAIN.replace("out: 1", "out: 2").replace("x=number", "x=number, w=any");
    let wider = wider.replace("inputs: {x:", "args: {w: 5}, inputs: {x:");
    assert_eq!(world.up(&wider).await, "b: updated (its arguments changed)");
}

#[tokio::test]
async fn each_part_of_the_skip_rule_counts() {
    let world = deployed().await;
    world.facts().sources.insert("a".into(), 1);
    assert_eq!(world.up(CHAIN).await, "a: updated (its source changed)");
    world.write_state("b").await;
    assert_eq!(world.up(CHAIN).await, "b: updated (its state changed)");
    world.storage.remove(&crate::fake::query("c").into(), WriteOptions::new()).await.unwrap();
    assert_eq!(world.up(CHAIN).await, "c: updated (its state changed)");
    assert_eq!(
        lines(world.with(CHAIN).up(only(&["z"]).with_force(true)).await),
        "z: updated (forced)"
    );
    let refreshing = only(&["z"]).with_run_options(RunOptions::new().with_refresh(true));
    assert_eq!(lines(world.with(CHAIN).up(refreshing).await), "z: updated (forced)");
    let declared = CHAIN.replace("z: {fake}", "z: {fake, outputs: {out: any}}");
    assert_eq!(world.up(&declared).await, "z: updated (its declared outputs changed)");
    assert_eq!(
        world.up(&declared.replace("z: {fake", "z: {fake: 2")).await,
        "z: updated (its source changed)"
    );
}

#[tokio::test]
async fn key_order_and_spelling_are_no_change_but_a_long_number_is() {
    let world = World::new();
    world.up("a: {fake, args: {m: {k: 1.0, l: 12345678901234567890123}, n: x}}").await;
    assert_eq!(
        world.up("a: {args: {n: 'x', m: {l: 12345678901234567890123, k: 1}}, fake}").await,
        ""
    );
    let changed = world.up("a: {fake, args: {m: {k: 1, l: 12345678901234567890124}, n: x}}").await;
    assert_eq!(changed, "a: updated (its arguments changed)");
}

#[tokio::test]
async fn rewiring_counts_when_it_changes_a_value() {
    let world = World::new();
    let wired = |inputs: &str| {
        format!(
            "a: {{fake, args: {{p: 1, q: 2, r: 1}}, outputs: {{out: any}}}}, b: {{fake, inputs: {{{inputs}}}}}"
        )
    };
    world.up(&wired("x: [a.out.p, a.out.q]")).await;
    assert_eq!(world.up(&wired("x: [a.out.r, a.out.q]")).await, "");
    for inputs in ["x: [a.out.q, a.out.r]", "y: [a.out.q, a.out.r]", "y: [a.out.q]"] {
        assert_eq!(world.up(&wired(inputs)).await, "b: updated (its inputs changed)");
    }
    assert_eq!(world.variables("b"), r#"{"y":[2]}"#);
}

#[tokio::test]
async fn a_failure_stops_its_dependents_and_nothing_else() {
    for (mood, error) in [(Mood::Fail, "out of quota"), (Mood::Panic, "the runner panicked")] {
        let world = World::new();
        world.set("a", mood);
        let report = world.with(CHAIN).up(all()).await.unwrap();
        let expected = format!("a: failed: {error}\nb: blocked by a\nc: blocked by a");
        assert_eq!(report.to_string(), format!("{expected}\nz: updated (new)\n"));
        assert_eq!(report.into_result().unwrap_err().to_string(), expected);
        assert!(!world.is_locked().await);
    }
}

#[tokio::test]
async fn undoing_a_change_that_failed_runs_the_unit_again() {
    let world = deployed().await;
    world.set("a", Mood::Fail);
    world.up(&CHAIN.replace("out: 1", "out: 2")).await;
    world.calm();
    assert_eq!(world.up(CHAIN).await, "a: updated (its last run did not succeed)");
}

#[tokio::test]
async fn outputs_must_be_as_declared() {
    let world = World::new();
    let report = world.up(&CHAIN.replace("out: 1", "out: many")).await;
    insta::assert_snapshot!(report, @r#"a: failed: it ran, but its outputs are not as declared: instance "a", output "out": expected a number, found a string that is not one; b: blocked by a; c: blocked by a; z: updated (new)"#);
    world.facts().outputs.insert("a".into(), Value::unknown(Type::Number));
    assert!(
        world.up(CHAIN).await.starts_with("a: failed: it ran, but its outputs are not as declared")
    );
    world.facts().outputs.insert("a".into(), "7".into());
    world.up(CHAIN).await;
    assert_eq!(world.variables("c"), r#"{"y":7}"#);
}

#[tokio::test]
async fn only_runs_just_those_units_on_stored_outputs() {
    let world = World::new();
    assert_eq!(
        lines(world.with(CHAIN).up(only(&["b"])).await),
        r#"b: failed: it needs "a", which is not selected and has no successful run to build on"#
    );
    assert_eq!(lines(world.with(CHAIN).preview(only(&["b"])).await), "b: deferred (unknown: x)");
    world.up(CHAIN).await;
    let changed = world.with(&CHAIN.replace("out: 1", "out: 2"));
    assert_eq!(lines(changed.up(only(&["b"]).with_force(true)).await), "b: updated (forced)");
    assert_eq!(world.variables("b"), r#"{"x":1}"#);
    assert_eq!(lines(changed.up(only(&["a"])).await), "a: updated (its arguments changed)");
    assert_eq!(lines(changed.up(only(&[])).await), "");
    // What was left out is still pending.
    assert_eq!(
        lines(changed.up(all()).await),
        "b: updated (its inputs changed); c: updated (its inputs changed)"
    );

    world.set("a", Mood::Fail);
    let report = world.with(CHAIN).up(only(&["a", "c"])).await;
    assert_eq!(lines(report), "a: failed: out of quota; c: blocked by a");
    let error = world.with("network: {fake}").up(only(&["netwrok"])).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidOptions);
    assert_eq!(error.to_string(), r#"there is no unit "netwrok"; did you mean "network"?"#);
}

#[tokio::test]
async fn a_preview_defers_on_unknowns_and_stores_nothing() {
    let world = World::new();
    world.set("a", Mood::Vague);
    assert_eq!(
        lines(world.with(CHAIN).preview(all()).await),
        "a: planned (new); b: deferred (unknown: x); c: deferred (unknown: y); z: planned (new)"
    );
    assert_eq!(world.calls(), ["preview a", "preview z"]);
    assert!(world.storage.get(&record_key("a")).await.unwrap().is_none());

    // A deployed producer's old outputs must not stand in for what its plan does not know.
    world.calm();
    world.up(CHAIN).await;
    let changed = world.with(&CHAIN.replace("args: {", "args: {more: 1, "));
    assert_eq!(lines(changed.preview(all()).await), "a: planned (its arguments changed)");
    world.set("a", Mood::Vague);
    assert!(lines(changed.preview(all()).await).contains("b: deferred (unknown: x)"));
}

#[tokio::test]
async fn the_known_part_of_a_planned_output_is_used() {
    let world = World::new();
    let planned = Value::object([("id", Value::unknown(Type::String)), ("cidr", "10/8".into())]);
    world.facts().outputs.insert("a".into(), planned);
    let units = "a: {fake, outputs: {out: 'object({id=string, cidr=string})'}},
      b: {fake, inputs: {cidr: a.out.cidr}}, c: {fake, inputs: {cidr: a.out.cidr, id: a.out.id, all: a.out}}";
    let report = lines(world.with(units).preview(all()).await);
    assert_eq!(report, "a: planned (new); b: planned (new); c: deferred (unknown: all, id)");
}

#[tokio::test]
async fn a_refresh_hides_no_pending_change_and_loses_no_outputs() {
    let world = deployed().await;
    let changed = world.with(&CHAIN.replace("out: 1", "out: 2"));
    world.facts().sources.insert("z".into(), 1);
    world.set("b", Mood::Vague);
    assert_eq!(
        lines(changed.refresh(all()).await),
        "a: refreshed; b: refreshed; c: refreshed; z: refreshed"
    );
    assert_eq!(world.variables("a"), r#"{"out":1}"#);
    world.calm();
    assert_eq!(world.up(CHAIN).await, "z: updated (its source changed)");
    assert!(lines(changed.up(all()).await).starts_with("a: updated (its arguments changed)"));
}

#[tokio::test]
async fn a_refresh_does_not_turn_a_failure_into_a_success() {
    let world = World::new();
    world.set("a", Mood::Fail);
    world.up(CHAIN).await;
    world.calm();
    assert_eq!(
        lines(world.with(CHAIN).refresh(all()).await),
        "a: refreshed; b: absent; c: absent; z: refreshed"
    );
    assert!(world.up(CHAIN).await.starts_with("a: updated (its last run did not succeed)"));
}

#[tokio::test]
async fn drift_is_repaired_by_the_next_up_even_after_another_refresh() {
    let world = deployed().await;
    world.set("b", Mood::Drifted);
    assert_eq!(
        lines(world.with(CHAIN).refresh(only(&["b"])).await),
        "b: refreshed: drift: delete 1"
    );
    world.calm();
    assert_eq!(lines(world.with(CHAIN).refresh(only(&["b"])).await), "b: refreshed");
    assert_eq!(world.up(CHAIN).await, "b: updated (it has drifted)");

    world.facts().outputs.insert("a".into(), 9.into());
    lines(world.with(CHAIN).refresh(all()).await);
    assert_eq!(lines(world.with(CHAIN).up(only(&["b"])).await), "b: updated (its inputs changed)");
    assert_eq!(world.variables("b"), r#"{"x":9}"#);
}

#[tokio::test(start_paused = true)]
async fn concurrency_is_used_and_bounded() {
    let world = World::new();
    let units: Vec<String> = (0..10).map(|nth| format!("u{nth}")).collect();
    units.iter().for_each(|unit| world.set(unit, Mood::Slow));
    let operations = world.with(&(units.join(": {fake}, ") + ": {fake}"));
    assert!(operations.up(OperationOptions::new().with_concurrency(3)).await.unwrap().is_success());
    assert_eq!(world.facts().most_at_once, 3);
}

#[tokio::test]
async fn units_may_be_named_like_the_operations_own_documents() {
    let world = World::new();
    let units = "operation: {fake}, infrastate-unit: {fake}, '../a b/é': {fake}, Operation: {fake}";
    assert_eq!(world.up(units).await.matches("updated (new)").count(), 4);
    assert_eq!(world.up(units).await, "");
    assert_eq!(world.storage.list_all(ListOptions::new()).await.unwrap().len(), 4);
    assert_eq!(lines(world.with(units).destroy(all()).await).matches("destroyed").count(), 4);
}

#[tokio::test]
async fn tenants_and_clusters_have_their_own_records() {
    let world = World::new();
    assert_eq!(
        lines(world.with("a: {fake}").with_cluster("east").up(all()).await),
        "a: updated (new)"
    );
    assert_eq!(
        lines(world.with("b: {fake}").with_tenant("acme").up(all()).await),
        "b: updated (new)"
    );
    assert_eq!(world.up("c: {fake}").await, "c: updated (new)");
    assert_eq!(lines(world.with("a: {fake}").with_cluster("east").up(all()).await), "");
}

#[tokio::test]
async fn a_record_that_cannot_be_read_stops_everything_until_it_is_replaced() {
    let world = deployed().await;
    let key = record_key("b");
    let write = |text: &'static str| world.storage.write(&key, text.into(), WriteOptions::new());
    write(r#"{"format": 2}"#).await.unwrap();
    let newer = world.with(CHAIN).up(all().with_force(true)).await.unwrap_err();
    assert!(newer.to_string().ends_with("it has format 2, which only a later release reads"));
    write(r#"{"format": 1, "dependencies": "hunter2"}"#).await.unwrap();
    let damaged = world.with(CHAIN).destroy(all()).await.unwrap_err();
    insta::assert_snapshot!(damaged, @"infrastate-unit p/b: it cannot be read; a forced update of that unit replaces it");
    assert!(world.calls().is_empty());
    assert_eq!(
        lines(world.with(CHAIN).up(only(&["b"]).with_force(true)).await),
        "b: updated (new)"
    );
    assert_eq!(world.up(CHAIN).await, "");
}

#[tokio::test]
async fn a_field_of_a_later_release_is_kept_or_refused_and_never_dropped() {
    let (world, key) = (deployed().await, record_key("b"));
    let read = async || {
        let record = world.storage.get(&key).await.unwrap().unwrap();
        String::from_utf8(record.bytes().to_vec()).unwrap()
    };
    let add_before = async |field: &str| {
        let text = read().await.replace(field, &format!(r#""added":[-1,"é"],{field}"#));
        world.storage.write(&key, text.into(), WriteOptions::new()).await.unwrap();
    };
    add_before(r#""format":"#).await;
    let forced = only(&["b"]).with_force(true).with_id("second");
    assert_eq!(lines(world.with(CHAIN).up(forced).await), "b: updated (forced)");
    let record = read().await;
    assert!(record.contains("second") && record.contains(r#""added":[-1,"é"]"#), "{record}");

    add_before(r#""runner":"#).await;
    let refusal = world.with(CHAIN).up(all()).await.unwrap_err();
    assert!(
        refusal.to_string().contains("p/b: it has a field that only a later release"),
        "{refusal}"
    );
}

#[tokio::test]
async fn the_stored_format_stays() {
    let world = World::new();
    world
        .facts()
        .outputs
        .insert("b".into(), Value::object([("keys", vec![Value::from("k").sensitive()])]));
    let units = "a: {fake, args: {out: [1]}, outputs: {out: list(number)}},
      b: {fake: {size: 1}, inputs: {x: a.out}, outputs: {out: any}}";
    lines(world.with(units).up(all().with_id("first")).await);
    let record = world.storage.get(&record_key("b")).await.unwrap().unwrap();
    let mut record: serde_json::Value = serde_json::from_slice(record.bytes()).unwrap();
    record["success"]["state"] = "CHECKSUM".into();
    insta::assert_snapshot!(Value::try_from(record).unwrap().to_json().unwrap(), @r#"{"dependencies":["a"],"deployment":{"args":{},"config":{"json":{"fake":{"size":1}}},"declared":{"out":"any"},"inputs":{"x":{"json":{"type":["list","number"],"value":[1]},"typed":true}},"runner":"fake","secrets":[],"source":"b52807536902cabbf84f99e4fa2f8713fb4ef77e739f06367ee0d486e3222faa"},"format":1,"has_completed":true,"has_resource_hooks":false,"origin":{"in_repository":null,"path":null},"outputs":{"out":{"json":{"keys":["k"]},"sensitive":[[{"key":"keys"},{"index":0}]]}},"success":{"has_drifted":false,"operation_id":"first","secrets":null,"state":"CHECKSUM"}}"#);
}

#[tokio::test]
async fn composites_and_hubs_run_with_no_file() {
    let world = World::new();
    let host = |name: &str| {
        let unit = Unit::from_instance(Instance::new(name).with_parent("fleet"), "fake");
        unit.with_arg("name", format!("${{{{ {name} }}}}")).with_output("out", Port::new("host"))
    };
    let balancer = Instance::new("lb").with_input("hosts", Port::new("host").with_multiple(true));
    let project = Project::builder()
        .with_name("p")
        .with_library(Library::new().with_entity(Entity::new("host")))
        .with_runner(world.clone())
        .with_composite(Instance::composite("fleet"))
        .with_unit(host("h1"))
        .with_unit(host("h2"))
        .with_hub(
            Hub::new("all").with_edge(Source::new("h1", "out")).with_edge(Source::new("h2", "out")),
        )
        .with_unit(Unit::from_instance(balancer.with_injection("all"), "fake"));
    let operations = world.on(project.build().unwrap());
    assert_eq!(
        lines(operations.up(only(&["fleet"])).await),
        "h1: updated (new); h2: updated (new)"
    );
    assert_eq!(lines(operations.up(all()).await), "lb: updated (new)");
    assert_eq!(world.variables("lb"), r#"{"hosts":[{"name":"${{ h1 }}"},{"name":"${{ h2 }}"}]}"#);
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    const LENGTH: usize = 1_000;
    let run = || {
        let world = World::new();
        let units = (0..LENGTH).map(|nth| match nth {
            0 => Unit::new("u0", "fake"),
            _ => Unit::new(format!("u{nth}"), "fake").with_dependency(&format!("u{}", nth - 1)),
        });
        let builder = Project::builder().with_name("p").with_runner(world.clone());
        let operations =
            world.on(units.fold(builder, |all, unit| all.with_unit(unit)).build().unwrap());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        world.set("u0", Mood::Fail);
        assert_eq!(
            lines(runtime.block_on(operations.up(all()))).matches("blocked by u0").count(),
            LENGTH - 1
        );
        world.calm();
        assert!(runtime.block_on(operations.up(all())).unwrap().is_success());
        world.calls();
        assert!(runtime.block_on(operations.destroy(all())).unwrap().is_success());
        assert!(
            world.calls().into_iter().eq((0..LENGTH).rev().map(|nth| format!("destroy u{nth}")))
        );
    };
    std::thread::Builder::new().stack_size(512 << 10).spawn(run).unwrap().join().unwrap();
}

#[tokio::test]
async fn a_state_whose_head_is_an_old_one_is_neither_updated_nor_destroyed() {
    use infrastate_storage::record::{PageRequest, RecordStore};
    use infrastate_storage::{Engine, MemoryStore};

    let (store, mut world) = (MemoryStore::new(), World::new());
    world.storage = std::sync::Arc::new(Engine::new(store.clone()));
    world.write_state("a").await;
    let head_key = store.list(&PageRequest::new("h/")).await.unwrap().entries()[0].0.clone();
    let backup = store.get(&head_key).await.unwrap().unwrap();
    world.write_state("a").await;
    world.with(CHAIN).up(all()).await.unwrap().check().unwrap();
    let head = store.get(&head_key).await.unwrap().unwrap();
    assert!(store.put(&head_key, backup.value().clone(), Some(head.version())).await.unwrap());
    world.calls();

    let operations = world.with(CHAIN);
    for report in [operations.up(all()).await, operations.destroy(all()).await] {
        let report = report.unwrap().to_string();
        assert!(report.contains("is an old one"), "{report}");
    }
    let calls = world.calls();
    assert!(!calls.iter().any(|call| call == "update a" || call == "destroy a"), "{calls:?}");
}
