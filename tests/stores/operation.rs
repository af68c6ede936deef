//! A project that has been brought up. To find its units unchanged, a release must arrive at the
//! same fingerprints, stored values, type texts and hash of secrets.

use std::fs;

use infrastate::run::tofu::TofuRunner;
use infrastate::run::{OperationOptions, Operations, Project, Report, StateReader};

use crate::site::{Site, Storage};

const PROJECT: &str = r#"
project: orders
units:
  source:
    state: {project: shop, stack: types}
    outputs:
      set_objects: set(object({n=number}))
      map: map(number)
      string: {type: string, required: false}
      tuple: any
      optional_attrs: object({a=string, b=optional(number, 1.5), c=optional(list(string))})
  vault: {state: vault.tfstate, outputs: {key: string}}
  module:
    tofu: {module: ./modules/app, env: {TF_VAR_zone: a}, pass_env: [APP_*], ignore: [notes]}
    inputs: {objects: source.set_objects, sizes: source.map, text: source.string, key: vault.key}
    args:
      exact: 12345678901234567890123.5
      label: "a-${{ sizes.z }}"
      login: {user: app, tokens: [{secret: {env: TOKEN}}]}
"#;

const VAULT: &str = r#"{"version": 4, "serial": 1, "lineage": "one",
    "outputs": {"key": {"type": "string", "value": "swordfish", "sensitive": true}}}"#;

const MODULE: [(&str, &str); 3] = [
    ("app/main.tf", "module \"shared\" {\n  source = \"../shared\"\n}\n"),
    ("app/files/é.txt", "text\n"),
    ("shared/main.tf", "locals {}\n"),
];

/// Format 1 was written when a secret or a set could go to a variable that `is_loose`.
fn operations(site: &Site, storage: &Storage, token: &'static str, is_loose: bool) -> Operations {
    let variables = ["objects", "sizes", "text", "key", "exact", "label", "login"];
    let variables = variables.map(|name| {
        let body = match name {
            _ if is_loose => "",
            "objects" => "type = set(any)",
            _ => "sensitive = true",
        };
        format!("variable \"{name}\" {{{body}}}\n")
    });
    let variables = variables.concat();
    for (name, text) in MODULE.into_iter().chain([("app/variables.tf", &*variables)]) {
        let path = site.path("modules").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    fs::write(site.path("vault.tfstate"), VAULT).unwrap();
    let project = Project::builder()
        .with_runner(StateReader::new(infrastate::registry()))
        .with_runner(TofuRunner::new(site.client()))
        .parse(site.path("orders.yaml"), PROJECT);
    Operations::new(project.unwrap(), storage.clone())
        .with_cluster("eu")
        .with_operator("zoë@example")
        .with_env_lookup(move |_| Some(token.to_owned()))
}

/// Of `source`, `vault` and `module`.
fn outcomes(report: &Report) -> [&str; 3] {
    let outcome = |unit| report.outcome(unit).unwrap().name();
    ["source", "vault", "module"].map(outcome)
}

#[cfg(unix)]
pub(crate) async fn write(site: &Site, storage: &Storage) {
    // The stand-in for tofu writes no state.
    let query = infrastate::StateQuery::new("orders", "module").unwrap();
    let (key, state) = (query.with_cluster("eu").unwrap().into(), crate::documents::small_state(1));
    storage.write(&key, state, infrastate::storage::WriteOptions::new()).await.unwrap();

    let report =
        operations(site, storage, "hunter2", false).up(OperationOptions::new()).await.unwrap();
    assert_eq!(outcomes(&report), ["updated"; 3], "{report}");
}

pub(crate) async fn check_and_go_on(site: &Site, storage: &Storage, is_format_1: bool) {
    let changed_only = OperationOptions::new().with_changed_only(true);
    let same = operations(site, storage, "hunter2", is_format_1);
    let report = same.up(changed_only.clone()).await.unwrap();
    assert_eq!(outcomes(&report), ["unchanged"; 3], "{report}");
    let rotated = operations(site, storage, "hunter3", is_format_1);
    let report = rotated.preview(changed_only.clone()).await.unwrap();
    assert_ne!(outcomes(&report)[2], "unchanged", "{report}");

    // The stand-in for tofu is a shell script.
    let rotated = operations(site, storage, "hunter3", false);
    if cfg!(unix) {
        let report = rotated.up(changed_only).await.unwrap();
        assert_eq!(outcomes(&report), ["unchanged", "unchanged", "updated"], "{report}");
    }
    let report = rotated.destroy(OperationOptions::new()).await.unwrap();
    assert_eq!(outcomes(&report), ["destroyed"; 3], "{report}");
}
