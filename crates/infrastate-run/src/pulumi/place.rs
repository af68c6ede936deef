//! The rule that keeps a unit on the stack that it was deployed to.

use infrastate_model::pulumi::Checkpoint;

use super::export::lineage;
use super::target::Target;
use crate::{Error, Place, Request, Result};

const FORGET: &str = "To go on without it, first run `infrastate destroy` with `--only UNIT \
    --forget`, which touches no resource";

/// What a unit's record says about its stack. Its details are part of the stored format.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Pin {
    pub(super) backend: String,
    pub(super) project: String,
    pub(super) stack: String,
    /// Whether the project file named the stack.
    pub(super) is_named: bool,
    /// `None` while the stack has no resources.
    pub(super) lineage: Option<String>,
}

/// How the stack that a unit means now relates to the one that it had.
#[derive(Debug, PartialEq)]
pub(super) enum Standing {
    Same,
    /// Its resources were brought here.
    Moved,
    /// It is still there, and has lost all its resources.
    Emptied,
    /// It is another, and the old one had no resources when it was last seen.
    Other,
}

impl Pin {
    pub(super) fn of(request: &Request) -> Option<Self> {
        Self::from_place(request.place()?)
    }

    pub(super) fn from_place(place: &Place) -> Option<Self> {
        let detail = |name| place.detail(name).map(str::to_owned);
        Some(Self {
            backend: detail("backend")?,
            project: detail("project")?,
            stack: detail("stack")?,
            is_named: place.detail("named").is_some(),
            lineage: place.lineage().map(str::to_owned),
        })
    }

    pub(super) fn new(target: &Target, state: Option<&Checkpoint>) -> Self {
        Self {
            backend: target.backend.name.clone(),
            project: target.project.clone(),
            stack: target.stack.clone(),
            is_named: target.settings.stack.is_some(),
            lineage: state.and_then(lineage),
        }
    }

    pub(super) fn to_place(&self) -> Place {
        let place = Place::new()
            .with_detail("backend", &self.backend)
            .with_detail("project", &self.project)
            .with_detail("stack", &self.stack);
        let place = if self.is_named { place.with_detail("named", "true") } else { place };
        self.lineage.iter().fold(place, Place::with_lineage)
    }

    pub(super) fn describe(&self) -> String {
        format!("{}/{} in {}", self.project, self.stack, self.backend)
    }

    /// Refuses to go from this stack to `now` if resources would be left behind or made twice.
    pub(super) fn compare(&self, now: &Self, exists: bool) -> Result<Standing> {
        let is_same_place = self.describe() == now.describe();
        let was = self.describe();
        let fault = match (&self.lineage, is_same_place) {
            (None, true) => return Ok(Standing::Same),
            (None, false) => return Ok(Standing::Other),
            (old, true) if *old == now.lineage => return Ok(Standing::Same),
            (old, false) if *old == now.lineage => return Ok(Standing::Moved),
            (_, false) => return Err(self.left_for(now)),
            _ if !exists => {
                format!("its stack {was} is not there now; give its new name as `stack`, or")
            }
            _ if now.lineage.is_none() => return Ok(Standing::Emptied),
            _ => format!("its stack {was} has another state than the one it was deployed with;"),
        };
        Err(Error::failed(format_args!("{fault} put the stack back. {FORGET}")))
    }

    pub(super) fn left_for(&self, now: &Self) -> Error {
        Error::failed(format_args!(
            "its stack is {}, but it now names {}; undo the change, or bring the stack over with \
             `pulumi stack rename`, or `stack export` and `stack import`. {FORGET}",
            self.describe(),
            now.describe()
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From a backend, a project, a stack and a lineage of one letter each.
    fn pin(letters: &str) -> Pin {
        let [backend, project, stack] = [0, 1, 2].map(|nth| letters[nth..=nth].to_owned());
        let lineage = letters.get(3..4).map(str::to_owned);
        Pin { backend, project, stack, is_named: false, lineage }
    }

    #[test]
    fn no_resources_are_left_behind_unasked() {
        for (old, new, exists, expected) in [
            ("bps", "bps", false, "Same"),
            ("bps", "bps1", true, "Same"),
            ("bps", "bpt", false, "Other"),
            ("bps1", "bps1", true, "Same"),
            ("bps1", "cps1", true, "Moved"),
            ("bps1", "bpt1", true, "Moved"),
            ("bps1", "bps", true, "Emptied"),
            ("bps1", "bps", false, "is not there now"),
            ("bps1", "bps2", true, "another state"),
            ("bps1", "cps", false, "now names p/s in c"),
            ("bps1", "bqs", true, "now names q/s in b"),
            ("bps1", "bpt2", true, "now names p/t in b"),
        ] {
            let found = format!("{:?}", pin(old).compare(&pin(new), exists));
            assert!(found.contains(expected), "{old} to {new}: {found}");
        }
    }
}
