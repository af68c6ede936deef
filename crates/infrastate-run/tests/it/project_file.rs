use infrastate_cty::Value;
use infrastate_run::{
    Completion, Definition, ErrorKind, Project, ProjectBuilder, Request, Result, Runner,
    StateReader, Unit, async_trait,
};
use infrastate_storage::backend::Registry;
use proptest::prelude::*;

use crate::fake::{World, all};

/// Has keys of its own, in units and in outputs, and gives its manifests as its output.
pub(crate) struct Cluster;

#[async_trait]
impl Runner for Cluster {
    fn name(&self) -> &str {
        "cluster"
    }

    fn keys(&self) -> &[&str] {
        &["manifests"]
    }

    fn output_keys(&self) -> &[&str] {
        &["value"]
    }

    fn configure(&self, unit: &Definition<'_>) -> Value {
        for (_, output) in unit.outputs() {
            output.get("value").and_then(|value| unit.template(&value, &["self"]));
        }
        let manifests = unit.settings().require("manifests").and_then(|all| all.read_manifests());
        let manifests = manifests.unwrap_or_default();
        manifests.iter().for_each(|manifest| drop(unit.template(manifest, &[])));
        Value::tuple(manifests.iter().map(|manifest| manifest.value()))
    }

    async fn update(&self, request: &Request) -> Result<Completion> {
        Ok(Completion::new().with_output("out", request.config()))
    }

    async fn destroy(&self, _: &Request) -> Result<()> {
        Ok(())
    }
}

fn builder() -> ProjectBuilder {
    let reader = StateReader::new(Registry::new());
    Project::builder().with_runner(World::new()).with_runner(Cluster).with_runner(reader)
}

fn faults(text: &str) -> String {
    let error = builder().parse("p.yaml", text).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidProject);
    error.to_string()
}

const GOOD: &str = "project: p
x-common: &common {fake: ~, args: {size: 1}}
types: {network: 'object({cidr=string})'}
library: {entities: {host: {type: host}}}
units:
  net:
    <<: *common
    outputs: {net: network, hosts: {type: host, multiple: true}, id: {type: string, required: false}}
  db:
    manifests: {spec: {cidr: '${{ net.cidr }}'}}
    inputs: {net: net.net, hosts: [net.hosts], id: {from: net.id, type: number, required: false}}
    outputs: {url: {type: string, value: '${{ self.x }}'}}
  last: {fake, depends_on: [db]}
";

#[test]
fn a_file_is_read_however_it_was_saved() {
    let expected = builder().parse("p.yaml", GOOD).unwrap().graph().to_dot();
    let utf16 = format!("\u{feff}{GOOD}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\u{feff}{GOOD}"),
        GOOD.replace('\n', "\r\n"),
        format!("---\n# note\n{GOOD}---\n"),
    ];
    let json = Value::from_yaml(GOOD).unwrap().to_json_pretty().unwrap();
    for bytes in texts.into_iter().chain([json]).map(String::into_bytes).chain([utf16]) {
        assert_eq!(builder().parse("p.yaml", bytes).unwrap().graph().to_dot(), expected);
    }
}

#[test]
fn every_fault_is_reported_at_once_with_its_line() {
    insta::assert_snapshot!(faults(
        "project: [2024]
typs: {}
types: {network: 'object({cidr=strng})', postgres: 'object({host=string})', string: number}
units:
  a:
    fake:
    arg: {}
    args:
      t: {secret: {evn: X}}
      u: {secret: {env: $X}}
      v: '${{ nothing }}'
    outputs: {pg: postgres, x: postgers, y: {type: string, value: 1}, z: {}, w: 'list('}
  b:
    fake:
    args: {port: 1}
    inputs:
      host: a.pg.hots
      port: a.pq
      other: c.out
      bad: a
      typed: {from: a.pg, type: string}
    depends_on: [nobody]
  both: {fake: , cluster: }
  none: {}
  slip: {fkae: ./x}
  ping: {fake: , depends_on: pong}
  pong: {fake: , depends_on: ping}
  '': {fake: }
  foreign: {state: {backend: 'memroy:', project: a, stack: b, tennant: c}}
  sealed: {state: {backend: 'memory:?keyring=hunter2', project: a, stack: b}}
  half: {state: {project: a}, args: {x: 1}}
"
    ), @r#"
    30 faults:
      p.yaml:1:1: project: text is required
      p.yaml:2:1: typs: unknown key; did you mean "types"?
      p.yaml:3:9: types.network: `strng` is not a type; did you mean `string`?
      p.yaml:3:77: types.string: a built-in type or an entity has this name already
      p.yaml:7:5: units.a.arg: unknown key; did you mean "args"?
      p.yaml:9:11: units.a.args.t.secret: the key "env" is required
      p.yaml:9:20: units.a.args.t.secret.evn: unknown key; did you mean "env"?
      p.yaml:10:11: units.a.args.u.secret: env takes the bare name of a variable, such as NET_TOKEN
      p.yaml:11:7: units.a.args.v: ${{ nothing }}: there is no input "nothing"
      p.yaml:12:29: units.a.outputs.x: there is no type "postgers"; did you mean "postgres"?
      p.yaml:12:60: units.a.outputs.y.value: unknown key; the keys are type, required, multiple
      p.yaml:12:71: units.a.outputs.z: the key "type" is required
      p.yaml:12:78: units.a.outputs.w: expected a type, such as `string` or `list(number)`
      p.yaml:15:12: units.b.args.port: an input has the same name
      p.yaml:17:7: units.b.inputs.host: there is no attribute "hots"; did you mean "host"?
      p.yaml:18:7: units.b.inputs.port: "a" has no output "pq"; did you mean "pg"?
      p.yaml:19:7: units.b.inputs.other: there is no unit "c"; did you mean ""?
      p.yaml:20:7: units.b.inputs.bad: "a" is not of the form INSTANCE.OUTPUT or INSTANCE.OUTPUT.PATH
      p.yaml:21:7: units.b.inputs.typed: it gives "object({host = string})", but "string" is wanted
      p.yaml:22:5: units.b.depends_on: there is no unit "nobody"
      p.yaml:23:3: units.both: a unit has one runner, but this has both cluster and fake
      p.yaml:24:3: units.none: it needs one of the keys cluster, fake, state
      p.yaml:25:10: units.slip.fkae: there is no runner "fkae"; did you mean "fake"?
      p.yaml:26:3: units.ping: a cycle: "ping" needs "pong" needs "ping"
      p.yaml:28:3: units[""]: a name is 1 to 255 bytes of text
      p.yaml:29:21: units.foreign.state.backend: no backend has the scheme "memroy", or its cargo feature is off; did you mean "memory"?
      p.yaml:29:63: units.foreign.state.tennant: unknown key; did you mean "tenant"?
      p.yaml:30:20: units.sealed.state.backend: the URL holds a secret; give it as args: {keyring: {secret: {env: VARIABLE}}}
      p.yaml:31:10: units.half.state.stack: this required attribute is missing
      p.yaml:31:31: units.half.args: they configure a backend, and none is named
    "#);
}

#[test]
fn what_is_no_project_is_refused() {
    let texts = [
        "",
        "- a",
        "project: p",
        "project: p\nunits:\n",
        "units: {}",
        "project: p\nunits: [a]",
        "project: p\nunits: {a: text}",
        "project: p\nunits: {a: {fake: }, a: {fake: }}",
        "project: p\nunits: {a: [}",
        "project: p\nunits: {}\n---\nproject: q",
        "project: p\nunits: {a: {fake: , outputs: {o: entity}}}\nlibrary: nowhere.json",
    ];
    insta::assert_snapshot!(texts.map(faults).join("\n"), @r#"
    p.yaml: the file is empty
    p.yaml:1:1: a project file is a mapping with the keys project and units
    p.yaml:1:1: the key "units" is required
    p.yaml:1:1: the key "units" is required
    p.yaml:1:1: the key "project" is required
    p.yaml:2:1: units: a mapping of keys to values is required
    p.yaml:2:9: units.a: it needs one of the keys cluster, fake, state
    p.yaml:2:22: units.a: this key appears twice
    p.yaml:2:12: units.a: mismatched bracket '[' closed by '}'
    p.yaml:4:1: a project file has one document, and a second starts here
    p.yaml:3:1: library: cannot read nowhere.json: No such file or directory (os error 2)
    "#);
    assert!(builder().load("nowhere.yaml").unwrap_err().to_string().starts_with("nowhere.yaml: "));
}

#[test]
fn what_pasting_leaves_behind_is_named() {
    for (text, cause) in [
        (format!("```yaml\n{GOOD}```"), "line 1 seems to have a Markdown fence"),
        ("project:\u{a0}p\nunits: {}".into(), "line 1 seems to have a no-break space"),
        (
            "// ours\n{\n\"project\": \"p\",\n\"units\": {}}".into(),
            "line 1 seems to have a comment",
        ),
        (GOOD.replacen(": p", ": 'p '", 1), "a name cannot start or end with a space"),
    ] {
        assert!(faults(&text).contains(cause), "{}", faults(&text));
    }
}

#[test]
fn a_key_called_secret_is_data_unless_it_names_a_variable() {
    let with = |args: &str| format!("project: p\nunits: {{a: {{fake, args: {args}}}}}");
    builder().parse("p.yaml", with("{volume: {secret: {secretName: db}}, secret: text}")).unwrap();
    builder().parse("p.yaml", with("{oauth: {id: 1, secret: {secret: {env: X}}}}")).unwrap();
    for args in ["{secret: {env: X}}", "{oauth: {id: 1, secret: {env: X}}}"] {
        assert!(faults(&with(args)).ends_with("write secret: {secret: {env: VARIABLE}}"));
    }
}

#[test]
fn a_fault_in_a_named_file_is_placed_there() {
    let directory = tempfile::tempdir().unwrap();
    let manifests = directory.path().join("db.yaml");
    std::fs::write(&manifests, "a: 1\n---\nspec:\n  cidr: ${{ net.cdir }}\n").unwrap();
    let text = GOOD.replace("{spec: {cidr: '${{ net.cidr }}'}}", "./db.yaml");
    let error = builder().parse(directory.path().join("p.yaml"), text).unwrap_err();
    let [fault] = error.faults() else { panic!("{error}") };
    assert_eq!((fault.file(), fault.position().unwrap().line), (Some(&*manifests), 4));
    assert_eq!(
        fault.message(),
        r#"${{ net.cdir }}: there is no attribute "cdir"; did you mean "cidr"?"#
    );
}

#[tokio::test]
async fn manifests_are_read_as_kubectl_does_and_arguments_as_yaml_1_2() {
    let world = World::new();
    let text = "project: p
units:
  on: {manifests: {mode: 0644, flag: yes}, outputs: {out: any}}
  b: {fake: , args: {country: NO}}";
    let project = builder().with_runner(world.clone()).parse("p.yaml", text).unwrap();
    let report = world.on(project).up(all()).await.unwrap();
    assert_eq!(
        report.outputs("on").unwrap()["out"].to_json().unwrap(),
        r#"[{"flag":true,"mode":420}]"#
    );
    assert_eq!(world.variables("b"), r#"{"country":"NO"}"#);
}

#[test]
fn a_project_from_rust_gets_the_same_checks() {
    let project = builder()
        .with_unit(Unit::new("a", "fkae"))
        .with_unit(Unit::new("b", "cluster").with_setting("manifest", 1))
        .with_unit(Unit::new("c", "fake").with_edge("x", "b.out".parse().unwrap()))
        .with_unit(Unit::new("c", "fake"));
    insta::assert_snapshot!(project.build().unwrap_err(), @r#"
    6 faults:
      the project has no name
      units.a: there is no runner "fkae"; did you mean "fake"?
      units.b: the key "manifests" is required
      units.b.manifest: unknown key; did you mean "manifests"?
      units.c: the ID is used more than once
      units.c.inputs.x: "b" has no output "out"
    "#);
}

#[test]
fn a_rename_must_have_one_meaning() {
    insta::assert_snapshot!(faults(
        "project: p
previously: p
units:
  a: {fake, previously: a}
  b: {fake, previously: a}
  c: {fake, previously: old}
  d: {fake, previously: old}
  e: {fake, previously: [x, y]}
  f: {fake, previously: ''}
"
    ), @r#"
    6 faults:
      p.yaml:2:1: previously: this is the present name; give the name from before the rename
      p.yaml:4:13: units.a.previously: this is the present name; give the name from before the rename
      p.yaml:5:13: units.b.previously: "a" is still a unit of the project; to use that name again, deploy the rename first and then remove `previously`
      p.yaml:7:13: units.d.previously: "c" was also "old", and only one unit can take over its state
      p.yaml:8:13: units.e.previously: text is required
      p.yaml:9:13: units.f.previously: a name is 1 to 255 bytes of text
    "#);

    let units = [Unit::new("a", "fake"), Unit::new("b", "fake").with_previous_name("a")];
    let named = builder().with_name("p").with_previous_name("p");
    let error = units.into_iter().fold(named, ProjectBuilder::with_unit).build().unwrap_err();
    let places: Vec<_> = error.faults().iter().map(|fault| fault.path().to_string()).collect();
    assert_eq!(places, ["previously", "units.b.previously"]);
}

#[test]
fn a_project_knows_its_file_and_its_previous_name() {
    let project = builder().parse("site/p.yaml", "{project: p, previously: o, units: {}}").unwrap();
    assert_eq!(project.previous_name(), Some("o"));
    assert_eq!(project.file(), Some(&*std::env::current_dir().unwrap().join("site/p.yaml")));
    assert_eq!(builder().with_name("p").build().unwrap().file(), None);
}

#[test]
fn a_faulty_backend_is_placed_and_its_password_is_not_shown() {
    let message = |url: &str| {
        let project = builder().parse("p.yaml", format!("project: p\nbackend: {url}\nunits: {{}}"));
        let options = project.and_then(|it| {
            assert!(!format!("{it:?} {:?}", it.header()).contains("hunter2"));
            it.header().open_options(&Registry::new())
        });
        options.unwrap_err().to_string()
    };
    let urls = [
        "//me:hunter2@db/states",
        "pg://me:hunter2@db/states",
        "pg://me:hunter2?x@db/states",
        "pg://me:hunter2@${{ host }}/states",
        "{password: hunter2}",
    ];
    for message in urls.map(message) {
        assert!(message.starts_with("p.yaml:2:1: backend: "), "{message}");
        assert!(!message.contains("hunter2"), "{message}");
    }
}

proptest! {
    #![proptest_config(infrastate_test_support::seeded(256))]

    #[test]
    fn a_damaged_file_is_read_or_refused_with_a_place(
        at in 0..GOOD.len(),
        cut in 0..30_usize,
        filler in prop::sample::select(vec!["", "~", "[]", "{}", "1", "a.b", "${{", "\n", ": ", "\u{1b}"]),
    ) {
        let text = format!("{}{filler}{}", &GOOD[..at], &GOOD[GOOD.len().min(at + cut)..]);
        if let Err(error) = builder().parse("p.yaml", text) {
            prop_assert!(!error.faults().is_empty() && !error.to_string().contains('\u{1b}'), "{error}");
            prop_assert!(error.faults().iter().all(|fault| fault.position().is_some()), "{error}");
        }
    }
}

#[test]
fn the_size_limit_covers_the_file_and_those_that_it_names() {
    let directory = tempfile::tempdir().unwrap();
    let (file, text) =
        (directory.path().join("p.yaml"), "{project: p, library: l.json, units: {}}");
    std::fs::write(&file, text).unwrap();
    std::fs::write(directory.path().join("l.json"), format!("{:100}", "{}")).unwrap();
    let limited = |bytes| builder().with_size_limit(bytes);
    limited(100).load(&file).unwrap();
    for (refused, cause) in [
        (limited(99).load(&file), "l.json: it is over the limit of 99 bytes"),
        (limited(9).load(&file), "p.yaml: it is over the limit of 9 bytes"),
        (limited(9).parse(&file, text), "p.yaml: it is over the limit of 9 bytes"),
    ] {
        let message = refused.unwrap_err().to_string();
        assert!(message.ends_with(cause), "{message}");
    }
}

#[test]
fn many_faults_do_not_multiply_the_file() {
    let long_key = format!("project: p\nunits:\n  ? {}\n  : {{a: 1, b: 2}}", "k".repeat(4092));
    insta::assert_snapshot!(faults(&long_key), @"p.yaml:2:1: units: the keys that lead to a value pass the limit of 4096 bytes");

    let outputs: String = (0..150).map(|nth| format!("o{nth}: strnig, ")).collect();
    let all = faults(&format!("project: p\nunits: {{a: {{fake: , outputs: {{{outputs}}}}}}}"));
    assert_eq!((all.matches("no type").count(), all.matches("did you mean").count()), (150, 100));
}
