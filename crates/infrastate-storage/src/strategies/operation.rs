//! Operations, over so few keys, callers and serials that every rule comes into play.

use std::fmt;

use bytes::Bytes;
use proptest::bool::weighted;
use proptest::prelude::*;

use crate::Capability;
use crate::conformance::samples::{empty_state, noise, state_with};

pub(super) const KEYS: usize = 4;
pub(super) const CALLERS: usize = 3;

/// One call on a storage: a write, a removal, a read, a restore, a prune, a listing or a step in the
/// life of a lock. Its `Debug` says which, by whom and on what key.
#[derive(Clone)]
pub struct Operation {
    pub(super) caller: usize,
    pub(super) key: usize,
    pub(super) action: Action,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Action {
    Write(Content, Terms),
    Remove(Terms),
    Read { revision: u64 },
    Restore { revision: u64, claim: Claim },
    Prune { keep: u64 },
    List,
    Lock { leased: bool },
    Renew,
    Unlock,
    ForceUnlock,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Content {
    State { lineage: u8, serial: u64, outputs: Outputs },
    CutOff,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Outputs {
    Small,
    /// Worth storing as a difference.
    Large,
    None,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Terms {
    pub(super) claim: Claim,
    pub(super) expects: Expects,
    pub(super) force: bool,
    pub(super) strict: bool,
}

/// Which lock ID a change carries.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Claim {
    /// The holder's, from the holder's handle, or none if there is no holder.
    Rightful,
    NoLock,
    /// That of the caller's latest lock, held or not.
    OwnLock,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Expects {
    Anything,
    Absent,
    /// The version that the write this many before the last one returned.
    Version {
        writes_ago: usize,
    },
}

impl fmt::Debug for Operation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "caller {} on key {}: {:?}", self.caller, self.key, self.action)
    }
}

impl Action {
    pub(super) fn needs(self) -> &'static [Capability] {
        use Capability::{DurableLocks, History, Leases, List, LockHolder, Locks};
        match self {
            Self::Write(..) | Self::Remove(_) => &[],
            Self::Read { .. } | Self::Restore { .. } | Self::Prune { .. } => &[History],
            Self::List => &[List],
            Self::Lock { leased: false } | Self::Unlock => &[Locks],
            Self::Lock { leased: true } | Self::Renew => &[Locks, Leases],
            Self::ForceUnlock => &[Locks, LockHolder, DurableLocks],
        }
    }
}

impl Content {
    pub(super) fn bytes(self) -> Bytes {
        let Self::State { lineage, serial, outputs } = self else {
            return state_with("lineage-0", 9, "").slice(..80);
        };
        let lineage = format!("lineage-{lineage}");
        match outputs {
            Outputs::Small => state_with(&lineage, serial, ""),
            Outputs::Large => state_with(&lineage, serial, &hex::encode(noise(0, 3_000))),
            Outputs::None => empty_state(&lineage, serial),
        }
    }
}

pub(super) fn any_operation() -> impl Strategy<Value = Operation> {
    let revision = || prop_oneof![3 => 0..6_u64, 1 => 0..24_u64];
    let action = prop_oneof![
        20 => (content(), terms()).prop_map(|(content, terms)| Action::Write(content, terms)),
        3 => terms().prop_map(Action::Remove),
        2 => revision().prop_map(|revision| Action::Read { revision }),
        2 => (revision(), claim()).prop_map(|(revision, claim)| Action::Restore { revision, claim }),
        2 => (1..5_u64).prop_map(|keep| Action::Prune { keep }),
        1 => Just(Action::List),
        5 => weighted(0.3).prop_map(|leased| Action::Lock { leased }),
        1 => Just(Action::Renew),
        5 => Just(Action::Unlock),
        1 => Just(Action::ForceUnlock),
    ];
    let key = prop_oneof![3 => Just(0), 1 => 1..KEYS];
    (0..CALLERS, key, action).prop_map(|(caller, key, action)| Operation { caller, key, action })
}

fn content() -> impl Strategy<Value = Content> {
    let outputs = proptest::sample::select(&[Outputs::Small, Outputs::Large, Outputs::None]);
    let state = (weighted(0.2), 1..6_u64, outputs).prop_map(|(is_other, serial, outputs)| {
        Content::State { lineage: is_other.into(), serial, outputs }
    });
    prop_oneof![15 => state, 1 => Just(Content::CutOff)]
}

fn claim() -> impl Strategy<Value = Claim> {
    prop_oneof![6 => Just(Claim::Rightful), 1 => Just(Claim::NoLock), 1 => Just(Claim::OwnLock)]
}

fn terms() -> impl Strategy<Value = Terms> {
    let expects = prop_oneof![
        7 => Just(Expects::Anything),
        1 => Just(Expects::Absent),
        2 => (0..3_usize).prop_map(|writes_ago| Expects::Version { writes_ago }),
    ];
    (claim(), expects, weighted(0.3), weighted(0.5))
        .prop_map(|(claim, expects, force, strict)| Terms { claim, expects, force, strict })
}
