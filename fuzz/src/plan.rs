//! A plan says the same after it is written, with or without its secrets.

use infrastate_model::tofu::Plan;

use crate::{accepted, samples};

pub fn check(input: &[u8]) {
    let Some(plan) = accepted(Plan::from_bytes(input)) else { return };
    for written in [plan.to_redacted_json(), plan.to_revealed_json()] {
        let Some(written) = accepted(written) else { continue };
        let reread = Plan::from_bytes(&written).unwrap();
        assert_eq!((reread.counts(), reread.has_changes()), (plan.counts(), plan.has_changes()));
        assert_eq!(outline(&reread), outline(&plan));
    }
}

fn outline(plan: &Plan) -> Vec<String> {
    let changes = plan.resource_changes().iter().chain(plan.drift());
    changes.map(|each| format!("{} {:?}", each.address(), each.change().action())).collect()
}

pub fn seeds() -> Vec<Vec<u8>> {
    samples::files(&["plans"])
}
