use bytes::Bytes;
use infrastate_model::Result;
use infrastate_model::tofu::edit::{Evidence, Migration, Prepared, Progress, Step};

use super::{lines, mv, state};

const NAMES: [&str; 3] = ["a", "b", "c"];

type States = Vec<Option<Bytes>>;

pub(super) fn prepare(migration: &Migration, states: &States) -> Result<Prepared> {
    migration.prepare(NAMES.into_iter().zip(states.iter().cloned()))
}

/// A later run, which knows of the first.
pub(super) fn resume(migration: &Migration, states: &States) -> Result<Prepared> {
    migration.resume(NAMES.into_iter().zip(states.iter().cloned()), Evidence::Begun)
}

/// `states` after the first `count` writes of `prepared`.
pub(super) fn after(prepared: &Prepared, count: usize, states: &States) -> States {
    let mut states = states.clone();
    for (name, bytes) in prepared.writes().take(count) {
        states[NAMES.iter().position(|it| *it == name).unwrap()] = Some(bytes.clone());
    }
    states
}

pub(super) fn addresses(states: &States) -> Vec<Vec<String>> {
    let address = |line: String| line.split(' ').next().unwrap().to_owned();
    states.iter().map(|it| it.iter().flat_map(lines).map(address).collect()).collect()
}

fn across(from: &str, to: &str, [source, destination]: [&str; 2]) -> Step {
    mv(from, to).with_state(source).with_to_state(destination)
}

/// Runs `steps`, stopping after each write and running them again. Returns the addresses.
#[track_caller]
fn survives(steps: &[Step], states: &States) -> Vec<Vec<String>> {
    let migration = Migration::new(steps.to_vec());
    let prepared = prepare(&migration, states).unwrap();
    let count = prepared.writes().len();
    let done = after(&prepared, count, states);
    for written in 1..count {
        let halfway = after(&prepared, written, states);
        let rest = resume(&migration, &halfway).unwrap();
        assert_eq!(addresses(&after(&rest, count, &halfway)), addresses(&done), "{written}");
    }
    let again = resume(&migration, &done).unwrap();
    assert_eq!((again.writes().len(), again.report().progress()), (0, Progress::AlreadyApplied));
    addresses(&done)
}

#[test]
fn a_chain_over_three_states_is_applied_once() {
    let states = vec![Some(state("a", &["x.p", "x.q", "x.old"])), Some(state("b", &["x.r"])), None];
    let steps = [
        across("x.r", "x.r", ["b", "c"]),
        across("x.q", "x.r", ["a", "b"]),
        across("x.p", "x.q", ["a", "a"]),
        Step::remove(["x.old".parse().unwrap()]).with_state("a"),
    ];
    assert_eq!(survives(&steps, &states), [["x.q"], ["x.r"], ["x.r"]]);
}

#[test]
fn a_missing_source_is_an_error_without_evidence_of_a_run() {
    let states = vec![Some(state("a", &["x.one", "x.two"])), Some(state("b", &["x.two"]))];
    let remove = |address: &str| Step::remove([address.parse().unwrap()]).with_state("a");
    for (steps, expected) in [
        (vec![remove("x.onee")], "a: there is no x.onee; the nearest address is x.one"),
        (vec![remove("x.one").with_id("wrong")], "has the id that it gives"),
        (vec![across("x.onee", "x.two", ["a", "a"])], "a has the destination x.two"),
        (vec![across("y.*", "x.$1", ["a", "b"])], "the pattern y.* matches nothing"),
        (vec![remove("x.onee"), across("x.two", "x.z", ["b", "b"])], "step 1: a: there is no"),
    ] {
        let migration = Migration::new(steps);
        let refusal = prepare(&migration, &states).unwrap_err().to_string();
        assert!(refusal.contains(expected), "{refusal}");
        assert!(!migration.finds_sources("a", states[0].clone()).unwrap());
    }
}

#[test]
fn a_state_does_not_get_one_object_twice() {
    let states = vec![Some(state("a", &["x.p", "x.q"])), Some(state("a", &["x.p"]))];
    let refusal = prepare(&Migration::new([across("x.p", "x.new", ["a", "b"])]), &states);
    assert!(refusal.unwrap_err().to_string().contains("is here already, as x.p"));
    assert_eq!(survives(&[across("x.q", "x.new", ["a", "b"])], &states)[1], ["x.new", "x.p"]);
}

#[test]
fn objects_can_move_both_ways() {
    let states = vec![Some(state("a", &["x.p"])), Some(state("b", &["x.q"]))];
    let steps = [across("x.p", "x.p", ["a", "b"]), across("x.q", "x.q", ["b", "a"])];
    assert_eq!(survives(&steps, &states), [["x.q"], ["x.p"]]);
}

#[test]
fn a_swap_needs_an_id_and_is_then_applied_once() {
    let states = vec![Some(state("a", &["x.p", "x.q"]))];
    let mut swap = [mv("x.p", "x.t"), mv("x.q", "x.p"), mv("x.t", "x.q")];
    let refusal = prepare(&Migration::new(swap.clone()), &states).unwrap_err().to_string();
    assert!(refusal.contains("give the first step on it the `id`"), "{refusal}");
    swap[0] = mv("x.p", "x.t").with_id("a:x.typo");
    assert!(prepare(&Migration::new(swap.clone()), &states).is_err());
    swap[0] = mv("x.p", "x.t").with_id("a:x.p");
    assert_eq!(survives(&swap, &states), [["x.p", "x.q"]]);
}

#[test]
fn a_move_into_its_own_source_is_applied_once() {
    let states = vec![Some(state("a", &["module.m.x.p"]))];
    assert_eq!(
        survives(&[mv("module.m", "module.m.module.n")], &states),
        [["module.m.module.n.x.p"]]
    );
    assert_eq!(survives(&[mv("*", "module.all.$1")], &states), [["module.all.module.m.x.p"]]);
}

#[test]
fn a_taint_is_applied_to_one_object_only() {
    let taint = Step::taint("x.p".parse().unwrap());
    assert!(prepare(&Migration::new([taint.clone()]), &vec![Some(state("a", &["x.p"]))]).is_err());
    let migration = Migration::new([taint.with_id("a:x.p")]);
    let writes =
        |lineage| resume(&migration, &vec![Some(state(lineage, &["x.p"]))]).unwrap().writes().len();
    assert_eq!([writes("a"), writes("replaced")], [1, 0]);
}

#[test]
fn an_object_that_only_looks_the_same_is_not_taken_for_the_moved_one() {
    let source = String::from_utf8(state("a", &["x.p"]).into()).unwrap();
    let migration = Migration::new([across("x.p", "x.p", ["a", "b"])]);
    for (old, new) in [
        (r#""id":"#, r#""region":"us","id":"#),
        (r#""attributes":"#, r#""private":"AA==","attributes":"#),
        (r#""attributes":"#, r#""deposed":"0a","attributes":"#),
        (r#"terraform\"]"#, r#"terraform\"].west"#),
    ] {
        let states = vec![Some(source.clone().into()), Some(source.replace(old, new).into())];
        let refusal = prepare(&migration, &states).unwrap_err().to_string();
        assert_eq!(refusal, "b: the destination x.p is in use by a different object");
    }
}

#[test]
fn dependencies_that_cross_are_named_and_kept() {
    let objects = ["x.net", "x.db x.net x.key", "x.key", "x.app x.db"];
    let states = vec![Some(state("a", &objects)), Some(state("b", &["x.key", "y.own x.key"]))];
    let steps = [across("x.db", "x.main", ["a", "b"]), across("x.key", "x.db_key", ["a", "b"])];
    let prepared = prepare(&Migration::new(steps), &states).unwrap();
    let crossings = prepared.report().crossings().iter().map(|it| {
        format!("{}:{} {}:{}", it.state(), it.resource(), it.dependency_state(), it.dependency())
    });
    assert_eq!(crossings.collect::<Vec<_>>(), ["a:x.app b:x.main", "b:x.main a:x.net"]);
    let done: Vec<_> = after(&prepared, 2, &states).iter().flatten().map(lines).collect();
    assert_eq!(done[0], ["x.app x.db", "x.net"]);
    assert_eq!(done[1], ["x.db_key", "x.key", "x.main x.net x.db_key", "y.own x.key"]);
}

#[test]
fn a_fault_in_a_file_has_its_place() {
    let fault = |steps: &str| {
        let file =
            format!("states:\n  app: {{dir: .}}\n  data: {{file: d}}\nsteps:\n  - {steps}\n");
        Migration::from_bytes(file).unwrap_err().to_string()
    };
    insta::assert_snapshot!([
        fault("{state: app, mv: a.b}"),
        fault("{state: app, mv: a.b, to_stat: data}"),
        fault("{state: app, mv: a.b, to_state: dta}"),
        fault("{state: app, mv: a.b, to: 'a.b[x]'}"),
        fault("{state: app, mv: a.b, rm: a.c}"),
        fault("{rm: a.c}"),
        fault("{state: app, taint: a.c}"),
        Migration::from_bytes("states: {a: {project: p}}\nsteps: []").unwrap_err().to_string(),
        Migration::from_bytes("# nothing").unwrap_err().to_string(),
    ].join("\n"), @r"
    `to` is missing, in steps[0], at line 5, column 5
    unknown key (did you mean `to_state`?), in steps[0].to_stat, at line 5, column 27
    no state has the name dta; did you mean data?, in steps[0], at line 5, column 5
    `a.b[x]` is not an address: expected a whole number or a key in double quotes at character 5, in steps[0].to, at line 5, column 27
    expected exactly one of mv, rm, replace_provider, taint, untaint, in steps[0], at line 5, column 5
    the step must name its state, in steps[0], at line 5, column 5
    step 1: a taint or untaint in a migration needs the `id` of its object, or a later run would take the object's replacement for it
    `stack` is missing, in states.a, at line 1, column 10
    the migration file is empty
    ");
}

#[test]
fn a_file_gives_its_steps() {
    let file = "states: {a: {project: p, stack: 007, backend: 'pg://u:s3cret@h'}, b: {dir: b}}\nsteps:\n\
        - {state: a, mv: 'x.*', glob: true, to_state: b}\n- {state: b, untaint: x.p, id: 0123}";
    let migration = Migration::from_bytes(file).unwrap();
    let untaint = Step::untaint("x.p".parse().unwrap()).with_state("b").with_id("0123");
    assert_eq!(migration.steps(), [across("x.*", "x.$1", ["a", "b"]), untaint]);
    assert_eq!(format!("{:?}", migration.declarations()[0].location()), r#"Stored("p", "007")"#);
}
