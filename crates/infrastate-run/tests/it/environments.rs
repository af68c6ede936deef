//! One project, deployed several times with other values.

use infrastate_cty::Value;
use infrastate_run::{ErrorKind, Project, ProjectBuilder, Unit};
use infrastate_storage::{ListOptions, StateStorageExt};

use crate::fake::{World, all};
use crate::project_file::Cluster;

const FILE: &str = "project: p
environments:
  dev: {size: small, zones: [a], token: plain}
  prod: {size: large, zones: [a, b], token: {secret: {env: TOKEN}}, extra: 1, cost: 5$, none: ~}
units:
";

fn builder(world: &World, environment: Option<&str>) -> ProjectBuilder {
    let builder = Project::builder().with_runner(world.clone()).with_runner(Cluster);
    environment.into_iter().fold(builder, ProjectBuilder::with_environment)
}

fn faults(environment: Option<&str>, text: &str) -> String {
    builder(&World::new(), environment).parse("p.yaml", text).unwrap_err().to_string()
}

#[tokio::test]
async fn each_environment_has_its_own_values_and_states() {
    let world = World::new();
    world.facts().env.insert("TOKEN".into(), "hunter2".into());
    let text = FILE.to_owned()
        + "  net: {fake, args: {out: n}, outputs: {out: string}}
  app:
    fake:
    inputs: {net: net.out}
    args:
      environment: ${{ environment.name }}
      label: ${{ environment.size }}-${{ net }} $${{ environment.size }}
      token: ${{ environment.token }}
      zones: ${{ environment.zones }}";
    for (name, expected) in [
        (
            "dev",
            r#"{"environment":"dev","label":"small-n ${{ environment.size }}","net":"n","token":"plain","zones":["a"]}"#,
        ),
        (
            "prod",
            r#"{"environment":"prod","label":"large-n ${{ environment.size }}","net":"n","token":"hunter2","zones":["a","b"]}"#,
        ),
    ] {
        let project = builder(&world, Some(name)).parse("p.yaml", &text).unwrap();
        assert_eq!(project.environment(), Some(name));
        world.on(project).up(all()).await.unwrap().check().unwrap();
        assert_eq!(world.variables("app"), expected);
        let states = world.storage.list_all(ListOptions::new().with_cluster(name)).await.unwrap();
        assert_eq!(states.len(), 2);
    }
    assert!(world.facts().requests["app"].args()["token"].is_sensitive());
}

#[tokio::test]
async fn manifests_in_the_file_and_beside_it_get_the_values() {
    let (world, directory) = (World::new(), tempfile::tempdir().unwrap());
    let manifest = "{mode: 0644, size: '${{ environment.size }}', image: 'app:${{ tag }}'}";
    std::fs::write(directory.path().join("large.yaml"), format!("---\n{manifest}")).unwrap();
    for manifests in [manifest, "'${{ environment.size }}.yaml'"] {
        let text = format!(
            "{FILE}  a: {{manifests: {manifests}, args: {{tag: 2.10}}, outputs: {{out: any}}}}"
        );
        let project = builder(&world, Some("prod")).parse(directory.path().join("p.yaml"), text);
        let report = world.on(project.unwrap()).up(all()).await.unwrap();
        assert_eq!(
            report.outputs("a").unwrap()["out"].to_json().unwrap(),
            r#"[{"image":"app:2.10","mode":420,"size":"large"}]"#
        );
    }
}

#[test]
fn an_environment_must_be_named_and_must_exist() {
    let text = FILE.to_owned() + "  a: {fake, args: {x: '${{ environment.size }}'}}";
    let plain = "project: p\nunits: {a: {fake: '${{ environment.size }}'}}";
    let messages = [
        faults(None, &text),
        faults(Some("prdo"), &text),
        faults(Some("staging"), &text),
        faults(Some("dev"), plain),
        faults(None, plain),
    ];
    insta::assert_snapshot!(messages.join("\n"), @r#"
    p.yaml:2:1: environments: no environment is chosen; name one of dev, prod with --env
    p.yaml:2:1: environments: there is no environment "prdo"; did you mean "prod"?
    p.yaml:2:1: environments: there is no environment "staging"; there are dev, prod
    p.yaml:1:1: environments: there is no environment "dev"; the project has none
    p.yaml:2:13: units.a.fake: ${{ environment.size }}: the project has no environments
    "#);
}

#[test]
fn a_faulty_reference_is_reported_once_at_its_place() {
    let text = FILE.replace("  dev: {", "  odd: [1]\n  dev: {loop: '${{ environment.size }}', only: 1, ")
        + "  a: {fake, args: {x: '${{ environment.only }}'}}
  b: {fake: '${{ environment.sise }}'}
  c: {fake: ['x${{ environment.zones }}', 'x${{ environment.none }}', '${{ environment.zones[2] }}']}
  d: {fake: {'${{ environment.size }}': 1, all: '${{ environment }}'}}
  e: {fake: '${{ environment.cost }}${{ other }}'}
  f: {fake: '${{ environment.size }}', inputs: {environment: g.out}}
  g: {fake, outputs: {out: any}}";
    insta::assert_snapshot!(faults(Some("prod"), &text), @r#"
    11 faults:
      p.yaml:3:3: environments.odd: a mapping of keys to values is required
      p.yaml:4:9: environments.dev.loop: an environment's value cannot hold a reference
      p.yaml:7:20: units.a.args.x: ${{ environment.only }}: the environment "prod" lacks the key "only", which "dev" has
      p.yaml:8:7: units.b.fake: ${{ environment.sise }}: in the environment "prod" there is no key "sise"; did you mean "size"?
      p.yaml:9:14: units.c.fake[0]: ${{ environment.zones }}: it is a collection, which cannot be part of a text
      p.yaml:9:43: units.c.fake[1]: ${{ environment.none }}: it is null, which cannot be part of a text
      p.yaml:9:71: units.c.fake[2]: ${{ environment.zones[2] }}: there is no element 2
      p.yaml:10:14: units.d.fake["${{ environment.size }}"]: a key cannot hold a reference
      p.yaml:10:44: units.d.fake.all: ${{ environment }}: a key must follow, as in ${{ environment.name }}
      p.yaml:11:7: units.e.fake: a value and the text beside it would form ${{ or $${{
      p.yaml:12:7: units.f.fake: ${{ environment.size }}: this could be the environment or the input of that name; rename the input
    "#);
}

#[tokio::test]
async fn without_environments_an_input_of_that_name_is_an_input() {
    let world = World::new();
    let units = "a: {fake, args: {size: 1}, outputs: {out: any}},
        b: {fake, inputs: {environment: a.out}, args: {x: '${{ environment.size }}'}}";
    world.up(units).await;
    assert_eq!(world.variables("b"), r#"{"environment":{"size":1},"x":1}"#);
}

#[tokio::test]
async fn a_project_from_rust_has_them_too_and_keeps_to_its_cluster() {
    let world = World::new();
    let key = Value::from("hunter2").sensitive();
    let unit = Unit::new("a", "fake")
        .with_arg("exact", "${{ environment.key }}")
        .with_arg_template("url", "pg://${{ environment.key }}");
    let project = builder(&world, Some("dev"))
        .with_name("p")
        .with_environment_values("dev", Value::object([("key", key)]))
        .with_unit(unit);
    let on = world.on(project.build().unwrap());
    let clash = on.clone().with_cluster("prod").up(all()).await.unwrap_err();
    assert_eq!(clash.kind(), ErrorKind::InvalidOptions);
    on.with_cluster("dev").up(all()).await.unwrap().check().unwrap();
    assert_eq!(world.variables("a"), r#"{"exact":"${{ environment.key }}","url":"pg://hunter2"}"#);
    assert!(world.facts().requests["a"].args()["url"].is_sensitive());
}

#[test]
fn references_do_not_multiply_the_file() {
    let (long, many) = ("x".repeat(1000), "${{ environment.v }}".repeat(100));
    let text = format!(
        "{{project: p, environments: {{e: {{v: {long}}}}}, units: {{a: {{fake: '{many}'}}}}}}"
    );
    let limited = builder(&World::new(), Some("e")).with_size_limit(10_000);
    let message = limited.parse("p.yaml", text).unwrap_err().to_string();
    assert!(message.ends_with("pass the project's size limit"), "{message}");
}

#[tokio::test]
async fn a_deployment_from_before_the_environments_is_not_made_again() {
    let world = World::new();
    let up = async |environment, top: &str| {
        let project = builder(&world, environment).parse("p.yaml", format!("{top}\n  a: {{fake}}"));
        match world.on(project.unwrap()).up(all()).await {
            Ok(report) => report.to_string(),
            Err(error) => error.to_string(),
        }
    };
    let original = |name: &str| format!("original_environment: {name}\n{FILE}");
    up(None, "project: p\nunits:").await;
    for name in ["dev", "prod"] {
        assert!(up(Some(name), FILE).await.contains("add `original_environment: NAME`"));
    }
    assert_eq!(up(Some("prod"), &original("prod")).await, "a: unchanged\n");
    assert!(up(Some("dev"), &original("prod")).await.starts_with("a: updated (new)"));
    assert!(up(Some("dev"), &original("dev")).await.contains("cannot be the original_environment"));
    let misspelt = faults(Some("dev"), &(original("prdo") + "  a: {fake}"));
    assert!(misspelt.ends_with(r#"did you mean "prod"?"#), "{misspelt}");
}
