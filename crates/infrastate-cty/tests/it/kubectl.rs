//! The YAML reader and writer beside kubectl's reader, which follows YAML 1.1.

use std::process::Command;

use infrastate_cty::document::{Dialect, read_documents};
use infrastate_cty::{Value, strategies};
use infrastate_test_support::seeded;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

const HEAD: &str = "apiVersion: example.com/v1\nkind: Sample\nmetadata: {name: a}\nspec:\n";

fn samples(text: impl Strategy<Value = String>) -> Vec<String> {
    vec(text, 2000).new_tree(&mut TestRunner::new(seeded(1))).unwrap().current()
}

/// The elements of a YAML list, as kubectl reads them without any cluster.
fn read_by_kubectl(list: &str) -> Vec<Value> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("sample.yaml"), [HEAD, list].concat()).unwrap();
    std::fs::write(folder.path().join("config"), "").unwrap();
    let arguments = "label --local --kubeconfig config -f sample.yaml a=b -o json".split(' ');
    let run =
        Command::new("kubectl").args(arguments).current_dir(&folder).output().expect("kubectl");
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
    Value::from_json(run.stdout).unwrap().get("spec").and_then(Value::as_slice).unwrap().to_vec()
}

#[test]
#[ignore = "needs kubectl"]
fn kubectl_reads_back_every_string() {
    let texts = samples(prop_oneof![strategies::text(), "[yYnNo01eEx_.:= \n\n#,-]{0,5}"]);
    let written = texts.iter().map(|text| Value::object([(&**text, text)]));
    let written = Value::tuple(written);
    let read = read_by_kubectl(&written.to_yaml().unwrap());
    assert_eq!(read.len(), texts.len());
    for (read, written) in read.iter().zip(written.as_slice().unwrap()) {
        assert_eq!(read, written);
    }
}

#[test]
#[ignore = "needs kubectl"]
fn bare_scalars_mean_what_they_do_to_kubectl() {
    let numbers = "[+-]?[0019._][00179._:eExXob+-]{0,4}[0179F]";
    let texts = samples(prop_oneof![8 => numbers, 1 => "(?i-u)y|n|yes|no|on|off|true|null|~"]);
    let list: String = texts.iter().map(|text| format!("- {text}\n")).collect();
    let ours = read_documents(list.as_bytes(), Dialect::Kubernetes).unwrap();
    let (ours, theirs) = (ours[0].value().as_slice().unwrap(), read_by_kubectl(&list));
    assert_eq!(ours.len(), theirs.len());
    let differ =
        texts.iter().zip(ours.iter().zip(&theirs)).filter(|(_, (ours, theirs))| {
            match ours.as_number().zip(theirs.as_number()) {
                Some((ours, theirs)) => ours.to_f64_lossy() != theirs.to_f64_lossy(),
                None => ours != theirs,
            }
        });
    assert_eq!(differ.collect::<Vec<_>>(), []);
}
