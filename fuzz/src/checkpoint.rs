//! Every reader agrees on a Pulumi checkpoint, before and after its secrets are opened.

use std::sync::LazyLock;

use infrastate_model::pulumi::{Checkpoint, PassphraseKey, decompress};
use infrastate_model::{Search, StateContents, StateDocument, StateHeader, StateSummary, diff};

use crate::{accepted, samples};

const LARGEST: u64 = 1 << 20;

/// The key of one sample. An input's own salt would cost a million rounds each time.
static KEY: LazyLock<PassphraseKey> = LazyLock::new(|| {
    let sample = Checkpoint::from_bytes(samples::file("tests/data/pulumi/states/export.json"));
    PassphraseKey::derive("correct horse", sample.unwrap().salt().unwrap()).unwrap()
});

pub fn check(input: &[u8]) {
    let Some(bytes) = accepted(decompress(input.to_vec().into(), LARGEST)) else { return };
    let Some(StateDocument::Pulumi(checkpoint)) = accepted(StateDocument::from_bytes(bytes)) else {
        return;
    };
    check_readers(&checkpoint);
    if let Some(opened) = accepted(checkpoint.open(&KEY)) {
        assert!(!opened.has_sealed());
        assert_eq!(opened.resources().len(), checkpoint.resources().len());
        check_readers(&opened);
    }
}

fn check_readers(checkpoint: &Checkpoint) {
    let bytes = checkpoint.bytes();
    assert_eq!(StateHeader::from_bytes(bytes).unwrap().is_empty(), checkpoint.is_empty());
    let outputs = accepted(checkpoint.outputs());
    let summary = accepted(StateSummary::from_bytes(bytes));
    assert_eq!(summary.map(|it| it.outputs().to_json()), outputs.map(|it| it.to_json()));
    accepted(Search::new("small").find_in(bytes.clone()));

    let document = StateDocument::Pulumi(checkpoint.clone());
    let names = document.resource_names().unwrap();
    let Some(contents) = accepted(StateContents::new(&document)) else { return };
    assert_eq!(contents.objects().count(), names.len());
    for name in &names {
        accepted(contents.get_whole(name));
    }
    assert!(accepted(diff(&document, &document)).is_none_or(|diff| diff.is_empty()));
}

pub fn seeds() -> Vec<Vec<u8>> {
    samples::files(&["pulumi/states"])
}
