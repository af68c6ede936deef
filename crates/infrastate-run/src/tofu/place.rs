//! The rule for where a unit's state is kept: with its module, or in the store.

use infrastate_model::StateHeader;
use serde::{Deserialize, Serialize};

use super::job::DEFAULT_WORKSPACE;
use crate::{Error, Place, Request, Result};

pub(super) const SETTLE: &str =
    "write `state: module` or `state: store` under `tofu:` to say which one counts";

/// Who keeps a state.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Keeper {
    /// The module's own backend, or its own file.
    Module,
    /// The operation's storage.
    Store,
}

/// What a unit's record says about its state. Its details are part of the stored format.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Pin {
    pub(super) keeper: Keeper,
    pub(super) workspace: String,
    /// Where the module would keep its state, in words. `None` if the record does not say.
    pub(super) backend: Option<String>,
    pub(super) lineage: Option<String>,
    /// Whether the project file named the keeper.
    pub(super) is_chosen: bool,
    /// Whether fetched modules are where the plain client puts them, and not in our own directory.
    pub(super) shares_modules: bool,
}

impl Pin {
    /// A record with no place is from a time when the store kept every state.
    pub(super) fn of(request: &Request) -> Option<Self> {
        let unpinned = Place::new();
        request.place().or(request.has_run().then_some(&unpinned)).map(Self::from_place)
    }

    pub(super) fn from_place(place: &Place) -> Self {
        let is_module = place.detail("state") == Some("module");
        Self {
            keeper: if is_module { Keeper::Module } else { Keeper::Store },
            workspace: place.detail("workspace").unwrap_or(DEFAULT_WORKSPACE).to_owned(),
            backend: place.detail("backend").map(str::to_owned),
            lineage: place.lineage().map(str::to_owned),
            is_chosen: place.detail("chosen").is_some(),
            shares_modules: place.detail("modules").is_some(),
        }
    }

    pub(super) fn to_place(&self) -> Place {
        let keeper = if self.keeper == Keeper::Module { "module" } else { "store" };
        let place = Place::new().with_detail("state", keeper);
        let place = place.with_detail("workspace", &self.workspace);
        let place = self.backend.iter().fold(place, |all, it| all.with_detail("backend", it));
        let place = self.lineage.iter().fold(place, Place::with_lineage);
        let place =
            if self.shares_modules { place.with_detail("modules", "shared") } else { place };
        if self.is_chosen { place.with_detail("chosen", "true") } else { place }
    }

    pub(super) fn describe(&self) -> String {
        let place = match (self.keeper, &self.backend) {
            (Keeper::Module, Some(backend)) => backend,
            _ => "the store",
        };
        format!("{place}, workspace {:?}", self.workspace)
    }
}

/// What is known of a unit before it runs.
#[derive(Clone, Copy)]
pub(super) struct Situation<'a> {
    pub(super) pinned: Option<&'a Pin>,
    /// What the project file says.
    pub(super) wanted: Option<Keeper>,
    pub(super) workspace: &'a str,
    /// Where the module would keep its state, in words.
    pub(super) backend: &'a str,
    pub(super) declares_backend: bool,
    pub(super) stored: Option<&'a StateHeader>,
    /// The module's own state, if it has one and it was looked at.
    pub(super) own: Option<&'a StateHeader>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Decision {
    /// Where the client finds the state.
    pub(super) keeper: Keeper,
    /// Where an update puts it afterwards.
    pub(super) moves_to: Option<Keeper>,
    /// Whether the unit had a state, and is to go on without it.
    pub(super) starts_afresh: bool,
}

/// Whether the decision needs the state of a declared backend, which takes credentials and an `init`.
pub(super) fn needs_backend(pinned: Option<&Pin>, wanted: Option<Keeper>) -> bool {
    let pinned = pinned.map(|pin| pin.keeper);
    pinned == Some(Keeper::Module) || wanted.or(pinned) != Some(Keeper::Store)
}

impl Situation<'_> {
    pub(super) fn decide(&self) -> Result<Decision> {
        let keeper = match (self.wanted, self.pinned) {
            (Some(wanted), _) => wanted,
            (None, Some(pin)) => self.keep_to(pin.keeper)?,
            (None, None) => self.choose()?,
        };
        let source = match self.pinned {
            Some(pin) if pin.keeper == keeper => return self.stay(pin),
            Some(pin) => pin.keeper,
            None => Keeper::Store,
        };
        let must_move = match (self.filled(source), self.filled(keeper)) {
            (Some(from), Some(to)) => is_copy(to, from) && to.serial() < from.serial(),
            (from, _) => from.is_some() && source != keeper,
        };
        Ok(match must_move {
            true => Decision { keeper: source, moves_to: Some(keeper), starts_afresh: false },
            false => self.run_on(keeper),
        })
    }

    fn run_on(&self, keeper: Keeper) -> Decision {
        let had_own =
            self.pinned.is_some_and(|it| it.keeper == Keeper::Module && it.lineage.is_some());
        let state = if keeper == Keeper::Store { self.stored } else { self.own };
        Decision { keeper, moves_to: None, starts_afresh: had_own && state.is_none() }
    }

    fn filled(&self, keeper: Keeper) -> Option<&StateHeader> {
        let state = if keeper == Keeper::Store { self.stored } else { self.own };
        state.filter(|state| !state.is_empty())
    }

    fn choose(&self) -> Result<Keeper> {
        match (self.filled(Keeper::Store), self.filled(Keeper::Module)) {
            (Some(_), Some(_)) => Err(self.both()),
            (Some(_), None) if self.declares_backend => Err(Error::failed(format_args!(
                "the store holds a state for it, but the module uses {}; {SETTLE}",
                self.backend
            ))),
            (None, _) if self.declares_backend || self.own.is_some() => Ok(Keeper::Module),
            _ => Ok(Keeper::Store),
        }
    }

    /// The other place may still have the copy that this state was started from.
    fn keep_to(&self, keeper: Keeper) -> Result<Keeper> {
        let other = if keeper == Keeper::Store { Keeper::Module } else { Keeper::Store };
        let this = if keeper == Keeper::Store { self.stored } else { self.own };
        match self.filled(other) {
            Some(other) if !this.is_some_and(|this| is_copy(other, this)) => Err(self.both()),
            _ => Ok(keeper),
        }
    }

    fn both(&self) -> Error {
        Error::failed(format_args!(
            "both the store and {} hold a state for it; {SETTLE}",
            self.backend
        ))
    }

    fn stay(&self, pin: &Pin) -> Result<Decision> {
        let has_moved = pin.workspace != self.workspace
            || pin.backend.as_ref().is_some_and(|backend| backend != self.backend);
        let lineage = self.own.and_then(StateHeader::lineage);
        let is_other_state = pin.keeper == Keeper::Module
            && pin.lineage.as_deref().is_some_and(|pinned| lineage != Some(pinned));
        // A client gives a state a new lineage when it migrates it. Otherwise a `state:` that was there
        // before settles nothing, or it would turn this check off for good.
        let is_migrated = has_moved && self.filled(Keeper::Module).is_some();
        let is_settled =
            self.wanted.is_some() && (!pin.is_chosen || !is_other_state || is_migrated);
        if is_settled || !(has_moved || is_other_state) {
            return Ok(self.run_on(pin.keeper));
        }

        let now = format!("{}, workspace {:?}", self.backend, self.workspace);
        let was = pin.describe();
        let fault = match (has_moved, lineage) {
            (true, _) => format!("its state is in {was}, but the module now uses {now}"),
            (false, None) => format!("its state was in {was}, and is not there now"),
            (false, Some(_)) => {
                format!("{was}, now has another state than the one it was deployed with")
            }
        };
        let advice = match pin.keeper {
            Keeper::Store => SETTLE,
            Keeper::Module if pin.is_chosen => {
                "put the state there, or undo the change. To go on with whatever is there, first run \
                 `infrastate destroy` with `--only UNIT --forget`, which touches no resource"
            }
            Keeper::Module => {
                "put the state there, or undo the change. Then, or to go on with whatever is there, \
                 write `state: module` under `tofu:`"
            }
        };
        Err(Error::failed(format_args!("{fault}; {advice}")))
    }
}

/// Whether `old` is `new` as it once was, or as it is.
pub(super) fn is_copy(old: &StateHeader, new: &StateHeader) -> bool {
    old.lineage() == new.lineage() && old.serial() <= new.serial()
}

#[cfg(test)]
mod tests {
    use Keeper::{Module, Store};

    use super::*;

    /// From a lineage of one letter and a serial, as in `a2`.
    fn state(name: &str) -> Option<StateHeader> {
        let (lineage, serial) = name.split_at_checked(1)?;
        let outputs = r#"{"o": {"value": 1, "type": "number"}}"#;
        let text = format!(
            r#"{{"version": 4, "lineage": "{lineage}", "serial": {serial}, "outputs": {outputs}}}"#
        );
        Some(StateHeader::from_bytes(text).unwrap())
    }

    fn pin(keeper: Keeper, backend: &str, is_chosen: bool) -> Option<Pin> {
        let (workspace, backend) = (DEFAULT_WORKSPACE.into(), Some(backend.into()));
        Some(Pin {
            keeper,
            workspace,
            backend,
            lineage: Some("a".into()),
            is_chosen,
            shares_modules: true,
        })
    }

    #[test]
    fn no_decision_deploys_a_second_time_unasked() {
        let (file, s3) = ("file", "s3");
        for (pinned, wanted, backend, stored, own, expected) in [
            (None, None, file, "", "", "Store"),
            (None, None, file, "a1", "", "Store"),
            (None, None, file, "", "a1", "Module"),
            (None, None, s3, "", "", "Module"),
            (None, None, s3, "a1", "", "the store holds a state"),
            (None, None, file, "a1", "a1", "both"),
            (None, Some(Store), file, "a1", "b1", "Store"),
            (None, Some(Module), file, "a1", "b1", "Module"),
            (None, Some(Module), s3, "a1", "", "Store to Module"),
            (pin(Store, file, false), None, file, "a2", "a1", "Store"),
            (pin(Store, file, false), None, file, "a2", "a3", "both"),
            (pin(Store, file, false), None, file, "a2", "b1", "both"),
            (pin(Store, file, false), None, s3, "a2", "", "now uses s3"),
            (pin(Store, file, false), Some(Store), s3, "a2", "", "Store"),
            (pin(Store, file, false), Some(Module), file, "a2", "a1", "Store to Module"),
            (pin(Store, file, false), Some(Module), file, "a2", "a3", "Module"),
            (pin(Module, file, false), None, file, "", "a1", "Module"),
            (pin(Module, file, false), None, file, "", "", "is not there now"),
            (pin(Module, file, false), None, file, "", "b1", "another state"),
            (pin(Module, file, false), None, file, "b1", "a1", "both"),
            (pin(Module, file, false), None, s3, "", "a1", "now uses s3"),
            (pin(Module, file, false), Some(Module), s3, "", "", "Module afresh"),
            (pin(Module, file, false), Some(Store), file, "", "", "Store afresh"),
            (pin(Module, file, true), Some(Module), s3, "", "b1", "Module"),
            (pin(Module, file, false), Some(Store), file, "", "a1", "Module to Store"),
            (pin(Module, file, true), Some(Module), s3, "", "a1", "Module"),
            (pin(Module, file, true), Some(Module), file, "", "", "--forget"),
        ] {
            let (stored_state, own_state) = (state(stored), state(own));
            let situation = Situation {
                pinned: pinned.as_ref(),
                wanted,
                workspace: DEFAULT_WORKSPACE,
                backend,
                declares_backend: backend == s3,
                stored: stored_state.as_ref(),
                own: own_state.as_ref(),
            };
            let case = format!("{pinned:?} {wanted:?} {backend} {stored:?} {own:?}");
            match situation.decide() {
                Ok(Decision { keeper, moves_to, starts_afresh }) => {
                    let afresh = if starts_afresh { " afresh" } else { "" };
                    let to = moves_to.map(|to| format!(" to {to:?}")).unwrap_or_default();
                    assert_eq!(format!("{keeper:?}{to}{afresh}"), expected, "{case}");
                }
                Err(error) => assert!(error.to_string().contains(expected), "{case}: {error}"),
            }
        }
    }
}
