//! States of versions 1 to 3.

use infrastate_model::tofu::TofuState;
use infrastate_model::{ErrorKind, StateHeader, StateSummary};
use infrastate_test_support::tofu::{Client, Module};

use crate::{addresses, instance, json};

const VERSION_1: &str = r##"{"version": 1, "serial": 6, "remote": {"type": "s3", "config": {}}, "modules": [
  {"outputs": {"url": "https://a", "unset": null}, "resources": {
    "aws_instance.web.1": {"type": "aws_instance", "depends_on": ["aws_vpc.main"],
      "primary": {"id": "i-1", "meta": {"schema_version": "1"}, "attributes": {"id": "",
        "tags.#": "1", "tags.Name": "web", "ports.#": "1", "ports.0": "80", "none.#": "0"}},
      "deposed": [{"id": "i-0"}]},
    "aws_instance.gone": {"type": "aws_instance", "primary": null, "tainted": [{"id": "i-2"}]}}},
  {"path": ["root", "net"], "outputs": {"inner": "x"}, "resources": {
    "aws_vpc.main": {"type": "aws_vpc", "provider": "aws.west", "primary": {"id": "vpc-1"}}}}]}"##;

const VERSION_2: &str = r##"{"version": 2, "terraform_version": "0.7.0", "serial": 3, "lineage": "a", "modules": [
  {"path": ["root"], "outputs": {"zones": {"sensitive": true, "type": "list", "value": ["a", "b"]}},
   "resources": {"data.aws_ami.base": {"type": "aws_ami", "primary": {"id": "ami-1",
     "meta": {"schema_version": 2}, "tainted": true, "attributes": {"disks.#": "1",
       "disks.7.tags.#": "1", "disks.7.tags.a.b": "c", "note": null}}}}}]}"##;

const EMPTY: [&str; 5] = [
    r#"{"version": 3, "serial": 2, "lineage": "a"}"#,
    r#"{"version": 3, "terraform_version": "0.11.14", "modules": null}"#,
    r#"{"version": 3, "lineage": "a", "outputs": {}, "resources": [ ]}"#,
    r#"{"version": 2, "modules": []}"#,
    r#"{"version": 1, "serial": 0}"#,
];

#[test]
fn version_1_has_bare_outputs_and_names_a_map_like_a_list() {
    let state = TofuState::from_bytes(VERSION_1).unwrap();
    assert_eq!((state.version(), state.serial(), state.lineage()), (1, 6, None));
    assert_eq!(addresses(&state), ["aws_instance.web[1]", "module.net.aws_vpc.main"]);
    assert_eq!(state.outputs().to_value(), json(r#"{"url": "https://a", "unset": ""}"#));
    let flat =
        r##"{"id": "i-1", "tags.%": "1", "tags.Name": "web", "ports.#": "1", "ports.0": "80"}"##;
    assert_eq!(instance(&state, "aws_instance.web[1]").attributes().unwrap(), json(flat));
    assert_eq!(state.to_json().unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn version_2_has_typed_outputs() {
    let summary = StateSummary::from_bytes(VERSION_2).unwrap();
    assert!(summary.outputs().get("zones").unwrap().is_sensitive());
    let image = instance(&TofuState::from_bytes(VERSION_2).unwrap(), "data.aws_ami.base");
    assert_eq!((image.schema_version(), image.is_tainted()), (2, true));
}

#[test]
fn a_state_without_modules_is_empty_unless_it_lists_something() {
    for state in EMPTY {
        assert!(StateHeader::from_bytes(state).unwrap().is_empty(), "{state}");
        assert_eq!(addresses(&TofuState::from_bytes(state).unwrap()), [""; 0]);
    }
    let mislabelled = r#"{"version": 3, "lineage": "a", "resources": [{"type": "t"}]}"#;
    assert_eq!(StateHeader::from_bytes(mislabelled).unwrap_err().field(), Some("resources"));
}

#[test]
#[ignore = "needs tofu"]
fn tofu_upgrades_them_to_what_we_read() {
    let objects = |state: &TofuState| {
        let objects = state.instances().iter().map(|each| {
            let name = (each.address().clone(), each.deposed().map(str::to_owned));
            (name, each.is_tainted(), each.schema_version(), each.attributes().unwrap())
        });
        (objects.collect::<Vec<_>>(), state.outputs().to_json(), state.serial())
    };
    for old in [VERSION_1, VERSION_2].into_iter().chain(EMPTY) {
        let project = Module::new(Client::Tofu).with_file("terraform.tfstate", old);
        let upgraded = TofuState::from_bytes(project.ok(&["state", "pull"])).unwrap();
        assert_eq!(objects(&TofuState::from_bytes(old).unwrap()), objects(&upgraded));
    }
}
