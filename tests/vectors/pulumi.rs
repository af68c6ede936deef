//! Pulumi's checkpoints, against what `pulumi stack output --json --show-secrets` printed for them.

use std::path::Path;

use infrastate_cty::Value;
use infrastate_model::pulumi::{Checkpoint, Passphrase};
use infrastate_model::{StateFormat, StateSummary};
use infrastate_test_support::pulumi::PASSPHRASE;

use crate::harness::{self, Outcome, same};

const ANSWER: &str = ".outputs.json";

pub(crate) fn replay() {
    let folder = harness::path("pulumi/states");
    let files =
        std::fs::read_dir(&folder).unwrap_or_else(|it| panic!("{}: {it}", folder.display()));
    let mut names: Vec<_> =
        files.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    let cases = names.iter().filter(|name| !name.ends_with(ANSWER)).filter_map(|name| {
        let answer = folder.join(format!("{}{ANSWER}", name.rsplit_once(".json")?.0));
        Some((name.clone(), (folder.join(name), answer)))
    });
    let passphrase = Passphrase::new(PASSPHRASE);
    harness::replay("pulumi", cases, |(state, answer)| check(&state, &answer, &passphrase));
}

fn check(state: &Path, answer: &Path, passphrase: &Passphrase) -> Outcome {
    let sealed = Checkpoint::from_bytes(std::fs::read(state)?)?;
    let opened = match sealed.salt().filter(|_| sealed.has_sealed()) {
        Some(salt) => sealed.open(&passphrase.key(salt)?)?,
        None => sealed.clone(),
    };
    let outputs = opened.outputs()?.to_value();
    same("the outputs", outputs.revealed(), Value::from_json(std::fs::read(answer)?)?)?;
    let without_key = sealed.readable_outputs().to_value();
    same("what reads without the key", without_key.to_string(), outputs.to_string())?;
    let summary = StateSummary::from_bytes(opened.bytes())?;
    same("the format", summary.header().format(), StateFormat::Pulumi)?;
    same("the summary", summary.outputs().to_value(), outputs)
}
