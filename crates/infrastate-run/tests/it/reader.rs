//! Units that only read someone else's state.

use infrastate_model::{Lock, StateQuery};
use infrastate_resolve::Port;
use infrastate_run::{Project, StateReader};
use infrastate_storage::backend::{Registry, Secret};
use infrastate_storage::{Key, LockOptions, WriteOptions};

use crate::fake::{World, all, lines, query};

const USER: &str = "user: {fake, inputs: {cidr: net.cidr, key: net.key}}";

fn state(serial: u32, cidr: &str) -> String {
    format!(
        r#"{{"version": 4, "serial": {serial}, "lineage": "l", "outputs": {{
        "cidr": {{"value": "{cidr}", "type": "string"}},
        "key": {{"value": "k", "type": "string", "sensitive": true}}}}}}"#
    )
}

async fn push(world: &World, query: StateQuery, serial: u32, cidr: &str) {
    let key = Key::state(query);
    world.storage.write(&key, state(serial, cidr).into(), WriteOptions::new()).await.unwrap();
}

#[tokio::test]
async fn consumers_follow_the_outputs_of_a_foreign_state() {
    let (world, theirs) = (World::new(), StateQuery::new("theirs", "prod").unwrap());
    let units = format!(
        "net: {{state: {{project: theirs, stack: prod}}, outputs: {{cidr: string, key: string}}}}, {USER}"
    );
    assert_eq!(
        world.up(&units).await,
        "net: failed: there is no state theirs/prod; user: blocked by net"
    );
    push(&world, theirs.clone(), 1, "10/8").await;
    assert_eq!(
        lines(world.with(&units).preview(all()).await),
        "net: planned (new): no changes; user: planned (new)"
    );
    world.up(&units).await;
    assert!(world.facts().requests["user"].inputs()["key"].is_sensitive());
    assert_eq!(world.up(&units).await, "");
    push(&world, theirs.clone(), 2, "10/8").await;
    assert_eq!(world.up(&units).await, "net: updated (its source changed)");
    push(&world, theirs.clone(), 3, "11/8").await;
    world.storage.lock(&theirs.into(), &Lock::new("apply"), LockOptions::new()).await.unwrap();
    assert!(world.up(&units).await.ends_with("user: updated (its inputs changed)"));
    assert_eq!(world.variables("user"), r#"{"cidr":"11/8","key":"k"}"#);
}

#[tokio::test]
async fn a_secret_field_of_a_pulumi_stack_stays_secret() {
    let (world, file) =
        (World::new(), infrastate_test_support::data::path("pulumi/states/gzip.json.gz"));
    world.set_env("KEY", infrastate_test_support::pulumi::PASSPHRASE);
    let args = "args: {passphrase: {secret: {env: KEY}}}";
    let app = format!("app: {{state: {file:?}, {args}, outputs: {{db: any}}}}");
    let report = world.up(&format!("{app}, user: {{fake, inputs: {{db: app.db}}}}")).await;
    assert_eq!(report, "app: updated (new); user: updated (new)");
    let db = world.facts().requests["user"].inputs()["db"].clone();
    assert_eq!(db.to_string(), r#"{"host": "db.example", "password": (sensitive)}"#);
    assert_eq!(db.get("password").unwrap().as_str(), Some("zipped-secret"));
}

#[tokio::test]
async fn a_tenants_project_reads_only_that_tenants_states() {
    let (world, theirs) = (World::new(), StateQuery::new("theirs", "prod").unwrap());
    push(&world, theirs.clone(), 1, "10/8").await;
    push(&world, theirs.clone().with_tenant("acme").unwrap(), 1, "11/8").await;
    push(&world, theirs.with_tenant("globex").unwrap(), 1, "12/8").await;
    let on = |more: &str| {
        let outputs = "outputs: {cidr: string, key: string}";
        world.with(&format!(
            "net: {{state: {{project: theirs, stack: prod{more}}}, {outputs}}}, {USER}"
        ))
    };

    lines(on("").with_tenant("acme").up(all()).await);
    assert_eq!(world.variables("user"), r#"{"cidr":"11/8","key":"k"}"#);
    let report = lines(on(", tenant: globex").with_tenant("acme").up(all()).await);
    assert!(report.starts_with(r#"net: failed: it runs for the tenant "acme""#), "{report}");
    lines(on(", tenant: globex").up(all()).await);
    assert_eq!(world.variables("user"), r#"{"cidr":"12/8","key":"k"}"#);
}

#[tokio::test]
async fn a_destroy_leaves_the_state_even_at_the_units_own_key() {
    let world = World::new();
    push(&world, query("net"), 1, "10/8").await;
    let unit = StateReader::unit("net", None, &query("net"));
    let project = Project::builder().with_name("p").with_runner(StateReader::new(Registry::new()));
    let on = world.on(project
        .with_unit(unit.with_output("cidr", Port::of_type("string".parse().unwrap())))
        .build()
        .unwrap());
    assert_eq!(lines(on.up(all()).await), "net: updated (new)");
    assert_eq!(lines(on.destroy(all()).await), "net: destroyed");
    assert_eq!(lines(on.destroy(all()).await), "net: absent");
    assert!(world.has_state("net").await);
}

#[tokio::test]
async fn a_state_file_is_found_from_the_project_file() {
    let (world, directory) = (World::new(), tempfile::tempdir().unwrap());
    let builder = Project::builder()
        .with_runner(world.clone())
        .with_runner(StateReader::new(Registry::new()));
    let text = format!(
        "{{project: p, units: {{net: {{state: net.tfstate, outputs: {{cidr: string, key: string}}}}, {USER}}}}}"
    );
    let on = world.on(builder.parse(directory.path().join("p.yaml"), text).unwrap());
    assert!(lines(on.up(all()).await).starts_with("net: failed: cannot read "));
    std::fs::write(directory.path().join("net.tfstate"), state(1, "10/8")).unwrap();
    assert!(on.up(all()).await.unwrap().is_success());
    assert_eq!(world.variables("user"), r#"{"cidr":"10/8","key":"k"}"#);
}

#[tokio::test]
async fn an_encrypted_state_opens_with_the_units_passphrase_or_else_the_runners() {
    const RIGHT: &str = "example-passphrase-for-tests";
    let file = infrastate_test_support::data::path("states/tofu-encrypted.tfstate");
    let up = async |runners: Option<&str>, args: &str| {
        let world = World::new();
        world.facts().env.insert("PHRASE".into(), RIGHT.into());
        let reader = StateReader::new(Registry::new());
        let reader =
            runners.map(Secret::new).into_iter().fold(reader, StateReader::with_passphrase);
        let text = format!("{{project: p, units: {{base: {{state: {file:?}, args: {args}}}}}}}");
        let project = Project::builder().with_runner(reader).parse("p.yaml", text).unwrap();
        lines(world.on(project).up(all()).await)
    };
    assert!(up(None, "{}").await.contains("give its passphrase as args: {passphrase:"));
    assert!(up(Some("another"), "{}").await.starts_with("base: failed: "));
    assert!(up(Some(RIGHT), "{}").await.starts_with("base: updated"));
    let own = "{passphrase: {secret: {env: PHRASE}}}";
    assert!(up(Some("another"), own).await.starts_with("base: updated"));
}
