//! `outputs` on a checkpoint of 10 MB with no secrets, beside `pulumi stack output`.

use std::fs;

use infrastate_test_support::pulumi::Program;
use serde_json::{Value, json};

use crate::measure::{self, SAMPLES};
use crate::programs;
use crate::table::Table;

const SIZE: usize = 10_000_000;
const TARGET: Option<f64> = Some(20.0);
const STACK: &str = "urn:pulumi:dev::app::pulumi:pulumi:Stack::app-dev";
const PROVIDER: &str = "urn:pulumi:dev::app::pulumi:providers:aws::default";
const PROVIDER_ID: &str = "08c68a13-933d-4c8f-920a-520e4edb5986";

pub(crate) fn run() -> Vec<Table> {
    let program = Program::on_disk();
    program.ok(&["stack", "init", "dev"]);
    let file = program.path().join(".pulumi/stacks/app/dev.json");
    // Pulumi writes the file itself, from an export. A first, small one shows the size of a resource.
    let import = |count: usize| {
        fs::write(program.path().join("export.json"), export(count).to_string()).unwrap();
        program.ok(&["stack", "import", "--file", "export.json"]);
        fs::metadata(&file).unwrap().len() as usize
    };
    let size = import(SIZE * 200 / import(200) + 50);
    assert!((SIZE..SIZE + SIZE / 10).contains(&size), "the checkpoint has {size} bytes");

    let ours = |source: [&str; 2]| {
        programs::infrastate(&program.url(), &[&["outputs", "--json"], &source[..]].concat())
    };
    let peer = program.command(&["stack", "output", "--json", "--stack", "dev"]);
    let rivals = [ours(["app", "dev"]), ours(["--file", file.to_str().unwrap()]), peer];
    let [in_place, from_file, pulumi] = measure::commands(2 * SAMPLES + 1, rivals);

    let mut table = Table::faster("Command", "pulumi");
    for (name, ours) in [("`outputs`, in place", in_place), ("`outputs --file`", from_file)] {
        let mut printed = programs::json(&ours.stdout);
        printed.as_object_mut().unwrap().values_mut().for_each(|it| *it = it["value"].take());
        assert!(printed == programs::json(&pulumi.stdout), "{name} differs from Pulumi");
        table.row(name, ours.time(), pulumi.time(), TARGET);
    }
    vec![table]
}

fn export(count: usize) -> Value {
    let outputs = json!({"vpc": "vpc-0a1", "zones": ["a", "b"], "db": {"port": 5432}});
    let own = [
        json!({"urn": STACK, "custom": false, "type": "pulumi:pulumi:Stack", "outputs": outputs}),
        json!({"urn": PROVIDER, "custom": true, "type": "pulumi:providers:aws", "id": PROVIDER_ID}),
    ];
    let resources: Vec<_> = own.into_iter().chain((0..count).map(instance)).collect();
    let manifest = json!({"time": "2026-01-01T00:00:00Z", "magic": "", "version": ""});
    json!({"version": 3, "deployment": {"manifest": manifest, "resources": resources}})
}

fn instance(nth: usize) -> Value {
    let (id, name) = (format!("i-{nth:017x}"), format!("web-{nth:05}"));
    let inputs = json!({
        "ami": "ami-0c55b159cbfafe1f0", "instanceType": "t3.medium", "subnetId": "subnet-0bb1c79de3",
        "tags": {"Name": name, "Team": "orders", "Environment": "dev"},
        "vpcSecurityGroupIds": ["sg-0123456789abcdef0", "sg-0fedcba9876543210"],
    });
    let mut outputs = json!({
        "id": id, "arn": format!("arn:aws:ec2:eu-west-1:123456789012:instance/{id}"),
        "availabilityZone": "eu-west-1a", "instanceState": "running", "monitoring": false,
        "privateIp": format!("10.0.{}.{}", nth / 250 % 250, nth % 250), "cpuCoreCount": 2,
        "rootBlockDevice": {"deviceName": "/dev/xvda", "encrypted": true, "volumeSize": 30},
    });
    outputs.as_object_mut().unwrap().extend(inputs.as_object().unwrap().clone());
    json!({
        "urn": format!("urn:pulumi:dev::app::aws:ec2/instance:Instance::{name}"),
        "custom": true, "id": id, "type": "aws:ec2/instance:Instance",
        "inputs": inputs, "outputs": outputs,
        "parent": STACK, "provider": format!("{PROVIDER}::{PROVIDER_ID}"),
        "created": "2026-01-01T00:00:00Z", "modified": "2026-01-01T00:00:00Z",
    })
}
