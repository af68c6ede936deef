//! The three readers of a state agree, a state survives writing, and half of one is refused.

use infrastate_model::tofu::TofuState;
use infrastate_model::{
    State, StateDocument, StateFormat, StateHeader, StateQuery, StateSummary, diff,
};
use infrastate_storage::rules::Draft;
use infrastate_storage::{Bytes, Limits};
use serde::de::IgnoredAny;

use crate::{accepted, samples, store, utf16};

pub fn check(input: &[u8]) {
    let header = accepted(StateHeader::from_bytes(input));
    let summary = accepted(StateSummary::from_bytes(input));
    let document = accepted(StateDocument::from_bytes(Bytes::copy_from_slice(input)));
    let Some(header) = header else {
        return assert!(summary.is_none() && document.is_none(), "only the header was refused");
    };
    check_stored(input, &header);
    assert!(summary.as_ref().is_none_or(|summary| *summary.header() == header));

    let Some(document) = document else { return };
    assert_eq!(
        (document.format(), document.serial(), document.lineage()),
        (header.format(), header.serial(), header.lineage())
    );
    if header.format() == StateFormat::Encrypted {
        return assert!(summary.is_none() && !header.is_empty());
    }
    let (outputs, names) = (document.outputs().unwrap(), document.resource_names().unwrap());
    assert_eq!(summary.unwrap().outputs().to_json(), outputs.to_json());
    // Any state may replace an empty one, so nothing else may pass for it.
    assert!(!header.is_empty() || (outputs.is_empty() && names.is_empty()));

    match &document {
        StateDocument::Tofu(state) => check_tofu(state),
        StateDocument::Kusion(state) => check_kusion(state),
        _ => {}
    }
    accepted(document.to_state(&StateQuery::new("shop", "prod").unwrap()));
}

/// What a storage would keep is plain UTF-8, which is all that tofu reads.
fn check_stored(input: &[u8], header: &StateHeader) {
    let key = store::key();
    let draft = store::run(Draft::new(&key, Bytes::copy_from_slice(input), Limits::new()));
    let stored = draft.unwrap().bytes().clone();
    let text = str::from_utf8(&stored).unwrap();
    assert!(!text.starts_with('\u{feff}'));
    assert_eq!(StateHeader::from_bytes(utf16(text)).unwrap(), *header);

    if text.starts_with('{') {
        serde_json::from_str::<IgnoredAny>(text).unwrap();
        let whole = text.trim_end().len();
        for cut in [whole / 2, whole - 1] {
            assert!(StateHeader::from_bytes(&stored[..cut]).is_err(), "cut at {cut}");
        }
    }
}

fn check_tofu(state: &TofuState) {
    let Some(written) = accepted(state.to_json()) else { return assert_eq!(state.version(), 3) };
    let reread = TofuState::from_bytes(written.clone()).unwrap();
    assert_eq!(reread.to_json().unwrap(), written);
    assert_eq!((reread.serial(), reread.lineage()), (state.serial(), state.lineage()));
    assert!(reread.addresses().eq(state.addresses()));
    if let Some(changes) = accepted(diff(&state.clone().into(), &reread.into())) {
        assert!(changes.is_empty(), "{changes}");
    }
}

fn check_kusion(state: &State) {
    let Some(json) = accepted(state.to_json()) else { return };
    assert_eq!(State::from_bytes(&json).unwrap().to_json().unwrap(), json);
    let yaml = state.to_yaml().unwrap();
    assert_eq!(State::from_bytes(yaml).unwrap().to_json().unwrap(), json);
}

pub fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = samples::files(&["states", "version3", "kusion"]);
    seeds.push(utf16(r#"{"version":4,"serial":1,"lineage":"a"}"#));
    seeds
}
