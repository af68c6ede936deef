//! A project file gives placed faults or an ordered graph, and means the same as JSON.

use std::collections::HashSet;

use infrastate_cty::Value;
use infrastate_run::{
    Completion, Definition, Project, Request, Result, Runner, Setting, async_trait,
};

use crate::{check_message, samples};

/// Takes the keys of the real runners, and opens nothing that they name.
struct Inert(&'static str, &'static [&'static str]);

#[async_trait]
impl Runner for Inert {
    fn name(&self) -> &str {
        self.0
    }

    fn keys(&self) -> &[&str] {
        self.1
    }

    fn output_keys(&self) -> &[&str] {
        &["value"]
    }

    fn configure(&self, unit: &Definition<'_>) -> Value {
        let manifests = unit.settings().get("manifests");
        let manifests = manifests.iter().flat_map(Setting::entries).map(|(_, manifest)| manifest);
        let inline = manifests.filter(|manifest| manifest.value().as_str().is_none());
        let values = unit.outputs().into_iter().filter_map(|(_, keys)| keys.get("value"));
        for setting in inline.filter_map(|it| it.read_manifests()).flatten().chain(values) {
            unit.template(&setting, &["self"]);
        }
        Value::null()
    }

    async fn update(&self, _: &Request) -> Result<Completion> {
        unreachable!("no operation is started")
    }

    async fn destroy(&self, _: &Request) -> Result<()> {
        unreachable!("no operation is started")
    }
}

pub fn check(input: &[u8]) {
    // A `library` that is text names a file to read.
    let value = Value::from_yaml(input);
    if value.as_ref().is_ok_and(|it| it.get("library").and_then(Value::as_str).is_some()) {
        return;
    }
    let project = match parse(input) {
        Ok(project) => project,
        Err(error) => {
            check_message(&error);
            assert!(!error.faults().is_empty(), "{error}");
            return assert!(error.faults().iter().all(|fault| fault.file().is_some()), "{error}");
        }
    };
    let mut earlier = HashSet::new();
    for unit in project.graph().units() {
        assert!(unit.dependencies().all(|dependency| earlier.contains(dependency.id())));
        earlier.insert(unit.id());
    }
    // An inline manifest is read as kubectl would, so its bare words may mean something else.
    let json = value.unwrap().to_json().unwrap();
    if !json.contains("\"manifests\"") {
        assert_eq!(parse(json.as_bytes()).unwrap().graph().to_dot(), project.graph().to_dot());
    }
}

fn parse(content: &[u8]) -> Result<Project> {
    Project::builder()
        .with_runner(Inert("tofu", &[]))
        .with_runner(Inert("state", &[]))
        .with_runner(Inert("kubernetes", &["manifests", "namespace", "wait"]))
        .parse("project.yaml", content)
}

const WIRED: &str = "\
project: shop
x-shared: &shared {tofu: ./module}
types:
  network: 'object({id = string, zones = optional(list(string), [])})'
units:
  net: {<<: *shared, outputs: {net: network, port: {type: number, required: false}}}
  db:
    <<: *shared
    inputs: {net: net.net, all: [net.port], typed: {from: net.net, type: any}}
    args: {zone: '${{ net.zones[0] }}', token: {secret: {env: TOKEN}}}
    depends_on: [net]
";

pub fn seeds() -> Vec<Vec<u8>> {
    let with_library = |library: Value| format!("{WIRED}library: {}\n", library.to_json().unwrap());
    let requests = samples::fields("resolve.jsonl", "request");
    let libraries = requests.iter().step_by(20).filter_map(|it| it.get("library").cloned());
    let mut seeds = vec![WIRED.into(), samples::file("examples/stack/stack.yaml")];
    seeds.extend(libraries.map(with_library).map(String::into_bytes));
    seeds
}

#[test]
fn the_first_seed_is_a_sound_project() {
    parse(WIRED.as_bytes()).unwrap();
}
