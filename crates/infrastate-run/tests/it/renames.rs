//! Units and projects that change their names.

use infrastate_model::StateQuery;
use infrastate_run::{Operations, Project};
use infrastate_storage::{ListOptions, StateStorageExt, WriteOptions};

use crate::fake::{World, all, lines, only, query, record_key};

const BEFORE: &str =
    "db: {fake, args: {out: 1}, outputs: {out: any}}, app: {fake, inputs: {x: db.out}}";
const AFTER: &str = "data: {fake, previously: db, args: {out: 1}, outputs: {out: any}},
    app: {fake, inputs: {x: data.out}}";

async fn states(world: &World) -> Vec<String> {
    let all = world.storage.list_all(ListOptions::new()).await.unwrap();
    let mut names: Vec<_> = all.iter().map(|it| it.key().query().to_string()).collect();
    names.sort();
    names
}

#[tokio::test]
async fn previously_moves_the_state_and_the_record_and_runs_nothing() {
    let world = World::deployed(BEFORE).await;
    assert_eq!(lines(world.with(AFTER).preview(all()).await), "");
    assert_eq!(states(&world).await, ["p/app", "p/db"]);
    assert_eq!(world.up(AFTER).await, "");
    assert_eq!(states(&world).await, ["p/app", "p/data"]);
    assert_eq!(world.up(AFTER).await, "");
    assert!(world.calls().iter().all(|call| call.starts_with("preview")));
    assert_eq!(lines(world.with(AFTER).destroy(all()).await), "app: destroyed; data: destroyed");
}

#[tokio::test]
async fn a_rename_that_was_cut_short_is_finished() {
    let (from, to) = (query("db").into(), query("data").into());
    for written in 1..=3 {
        let world = World::deployed(BEFORE).await;
        let (storage, options) = (&world.storage, WriteOptions::new);
        let state = storage.get(&from).await.unwrap().unwrap().into_bytes();
        storage.write(&to, state, options()).await.unwrap();
        if written >= 2 {
            let record = storage.get(&record_key("db")).await.unwrap().unwrap().into_bytes();
            let marked =
                format!(r#"{{"moved_from":"{from}",{}"#, str::from_utf8(&record[1..]).unwrap());
            storage.write(&record_key("data"), marked.into(), options()).await.unwrap();
        }
        if written >= 3 {
            storage.remove(&from, options()).await.unwrap();
        }
        assert_eq!(world.up(AFTER).await, "", "after {written} writes");
        assert_eq!(states(&world).await, ["p/app", "p/data"]);
    }
}

#[tokio::test]
async fn previously_takes_nothing_from_a_unit_if_both_are_deployed() {
    let world = World::deployed(&format!("{BEFORE}, data: {{fake}}")).await;
    let error = world.with(AFTER).up(all()).await.unwrap_err().to_string();
    assert!(error.contains("both names are deployed"), "{error}");
    assert_eq!(states(&world).await, ["p/app", "p/data", "p/db"]);
}

#[tokio::test]
async fn a_rename_without_it_is_refused() {
    let world = World::deployed(BEFORE).await;
    let renamed = world.with(&AFTER.replace("previously: db,", ""));
    let report = lines(renamed.up(all().with_destroy_removed(true)).await);
    assert!(report.starts_with("data: failed") && report.contains("`previously: db`"), "{report}");
    assert!(world.calls().is_empty());
}

#[tokio::test]
async fn a_project_is_known_by_its_file() {
    let (world, directory) = (World::new(), tempfile::tempdir().unwrap());
    let open = |file: &str, top: &str| -> Operations {
        let path = directory.path().join(file);
        std::fs::write(&path, format!("{top}\nunits: {{{BEFORE}}}")).unwrap();
        world.on(Project::builder().with_runner(world.clone()).load(path).unwrap())
    };
    lines(open("shop.yaml", "project: shop").up(all()).await);
    let report = lines(open("shop.yaml", "project: store").up(all()).await);
    assert!(report.contains("add `previously: shop` at the top"), "{report}");
    let report = lines(open("other.yaml", "project: other").up(all()).await);
    assert_eq!(report, "db: updated (new); app: updated (new)");

    assert_eq!(lines(open("shop.yaml", "project: store\npreviously: shop").up(all()).await), "");
    assert_eq!(states(&world).await, ["other/app", "other/db", "store/app", "store/db"]);
}

#[tokio::test]
async fn a_removed_unit_whose_state_lives_on_is_only_ever_forgotten() {
    let world = World::deployed("old: {fake}, new: {fake, args: {n: 1}}").await;
    let state = r#"{"version": 4, "serial": 1, "lineage": "one"}"#;
    for unit in ["old", "new"] {
        let (key, forced) = (StateQuery::into(query(unit)), WriteOptions::new().with_force(true));
        world.storage.write(&key, state.into(), forced).await.unwrap();
    }
    let rest = world.with("new: {fake, args: {n: 1}}");
    let report = lines(rest.destroy(only(&["old"])).await);
    assert!(report.starts_with(r#"old: failed: the unit "new" holds the same state"#), "{report}");
    let report = lines(rest.destroy(only(&["old"]).with_forget(true)).await);
    assert!(report.starts_with("old: abandoned"), "{report}");
    assert!(world.calls().is_empty());
    assert_eq!(states(&world).await, ["p/new"]);
}

#[tokio::test]
async fn to_forget_a_unit_destroys_nothing() {
    let world = World::deployed(BEFORE).await;
    let report = lines(world.with(BEFORE).destroy(only(&["db"]).with_forget(true)).await);
    assert_eq!(report, "db: abandoned: its resources were left as they are");
    assert!(world.calls().is_empty());
    assert_eq!(states(&world).await, ["p/app"]);
}

#[tokio::test]
async fn an_environment_that_is_renamed_or_dropped_is_not_deployed_again() {
    let world = World::new();
    let up = async |environments: &str, chosen: Option<&str>| {
        let builder = Project::builder().with_runner(world.clone());
        let builder = chosen.into_iter().fold(builder, |all, name| all.with_environment(name));
        let file = format!("project: p\n{environments}\nunits: {{a: {{fake}}}}");
        lines(world.on(builder.parse("p.yaml", file).unwrap()).up(all()).await)
    };
    assert_eq!(up("environments: {prod: {}}", Some("prod")).await, "a: updated (new)");
    for (environments, chosen) in [("environments: {live: {}}", Some("live")), ("", None)] {
        let report = up(environments, chosen).await;
        assert!(report.contains(r#"deployed in the environment "prod""#), "{report}");
    }
    assert_eq!(up("environments: {prod: {}, dev: {}}", Some("dev")).await, "a: updated (new)");
}
