//! What `previously` may say.

use std::collections::{BTreeMap, BTreeSet};

use super::{Setting, Unit, check_name};

pub(super) const PREVIOUSLY: &str = "previously";

/// Checks the earlier name of the project or the unit at `owner`, and says whether it is another.
pub(super) fn check_previous_name(name: &str, previous: &str, owner: &Setting) -> bool {
    let place = owner.place(&[PREVIOUSLY]);
    check_name(previous, &place);
    if previous == name {
        place.fault("this is the present name; give the name from before the rename");
    }
    previous != name
}

/// A rename hands one unit's state to one other, so nothing else may lay claim to that state.
pub(super) fn check_units(units: &[Unit], root: &Setting) {
    let names: BTreeSet<&str> = units.iter().map(Unit::name).collect();
    let mut heirs = BTreeMap::new();
    for unit in units {
        let Some(previous) = unit.previously.as_deref() else { continue };
        let owner = root.place(&["units", unit.name()]);
        if !check_previous_name(unit.name(), previous, &owner) {
            continue;
        }
        let place = owner.place(&[PREVIOUSLY]);
        if names.contains(previous) {
            place.fault(format_args!(
                "{previous:?} is still a unit of the project; to use that name again, deploy the \
                 rename first and then remove `previously`"
            ));
        } else if let Some(other) = heirs.insert(previous, unit.name()) {
            place.fault(format_args!(
                "{other:?} was also {previous:?}, and only one unit can take over its state"
            ));
        }
    }
}
