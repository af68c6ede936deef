//! State files, against what `tofu state list` and `tofu output -json` printed for them.

use infrastate_cty::Value;
use infrastate_model::{StateDocument, StateFormat, StateHeader, StateSummary};

use crate::harness::{self, Outcome, same};

pub(crate) fn replay() {
    let expected = Value::from_json(harness::read("states/expected.json")).unwrap();
    let cases = expected.entries().map(|(name, answer)| (name.to_owned(), (name, answer)));
    harness::replay("states", cases, |(name, answer)| check(name, answer));
}

fn check(name: &str, answer: &Value) -> Outcome {
    let field = |name| answer.get(name).cloned().unwrap_or_default();
    let bytes = std::fs::read(harness::path("states").join(name))?;
    let header = StateHeader::from_bytes(&bytes)?;
    let document = StateDocument::from_bytes(bytes.clone())?;
    for (serial, lineage) in
        [(header.serial(), header.lineage()), (document.serial(), document.lineage())]
    {
        same("the serial", Some(serial), field("serial").as_u64())?;
        same(
            "the lineage",
            lineage.unwrap_or_default(),
            field("lineage").as_str().unwrap_or_default(),
        )?;
    }
    let is_encrypted = field("encrypted").as_bool() == Some(true);
    same("encrypted", document.format() == StateFormat::Encrypted, is_encrypted)?;
    if is_encrypted {
        return Ok(());
    }
    same("the list", Value::tuple(document.resource_names()?), field("addresses"))?;
    for outputs in [document.outputs()?, StateSummary::from_bytes(&bytes)?.outputs()] {
        same("the outputs", Value::from_json(outputs.to_json())?, field("outputs"))?;
    }
    Ok(())
}
