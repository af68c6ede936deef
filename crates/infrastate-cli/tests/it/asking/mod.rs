//! `get`, `blame`, `find --history` and `query`.

mod backends;
mod blame;
mod get;
mod query;

use infrastate_test_support::data;

use crate::sandbox::Sandbox;

/// A state with one managed resource for each type, name and JSON of attributes.
fn state(serial: u64, resources: &[(&str, &str, &str)]) -> String {
    let resources = resources.iter().map(|(kind, name, attributes)| {
        format!(
            r#"{{"mode": "managed", "type": "{kind}", "name": "{name}", "provider": "provider.aws",
            "instances": [{{"attributes": {attributes}}}]}}"#
        )
    });
    let resources = resources.collect::<Vec<_>>().join(",");
    format!(r#"{{"version": 4, "serial": {serial}, "lineage": "one", "resources": [{resources}]}}"#)
}

fn push(sandbox: &Sandbox, project: &str, state: &str) {
    sandbox.write("state.json", state);
    sandbox.ok(&["push", project, "prod", "state.json", "--force"]);
}

fn fixture(name: &str) -> String {
    String::from_utf8(data::read(name)).unwrap()
}

/// `attribute=revision` for each element of what `blame --json` prints.
fn blamed(json: &str) -> String {
    let lines: Vec<serde_json::Value> = serde_json::from_str(json).unwrap();
    let line = |it: &serde_json::Value| {
        let bound = if it["or_earlier"] == true { "<" } else { "" };
        format!("{}{bound}={}", it["attribute"].as_str().unwrap(), it["revision"])
    };
    lines.iter().map(line).collect::<Vec<_>>().join(" ")
}

const VERSION_3: &str = r#"{"version": 3, "serial": 1, "lineage": "one", "modules": [{"path": ["root"],
    "resources": {"aws_vpc.main": {"type": "aws_vpc", "primary": {"id": "vpc-1", "attributes": {
    "id": "vpc-1", "password": "hunter22", "port": "80", "rules.#": "2", "rules.1042.to": "b",
    "rules.77.to": "a", "rules.77.from.#": "0", "tags.%": "2", "tags.Team": "core",
    "tags.a.b": "dotted"}}}}}]}"#;
