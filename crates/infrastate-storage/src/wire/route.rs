//! Where each request goes.

/// One call of a [`StateStorage`](crate::StateStorage). Each is a `POST`, but for the greeting.
///
/// A call on one document has its key in the parameters `project`, `stack`, `kind`, `tenant` and
/// `cluster`. Each variant names the [`Message`](super::Message) of the request, and then that of
/// the answer. A failure is answered with an [`Error`](crate::Error).
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum Route {
    /// Nothing, and a [`Greeting`](super::Greeting).
    Greet,
    /// `ReadOptions`, and the document's own bytes with the
    /// [`REVISION_HEADER`](super::REVISION_HEADER), or the status 204.
    Read,
    /// `()`, and `Option<StateOutputs>`.
    Outputs,
    /// `HistoryOptions`, and `Vec<Revision>`.
    History,
    /// `()`, and `Option<Holder>`.
    Holder,
    /// `()`, and `()`.
    CheckCurrent,
    /// `Vec<(Bytes, WriteOptions)>`, and `Vec<Revision>` for the first of them.
    Write,
    /// `WriteOptions`, and `bool`.
    Remove,
    /// `(Lock, LockOptions)`, and `()`.
    Lock,
    /// The lock's ID with `RenewOptions`, and `()`.
    Renew,
    /// The lock's ID as a `String`, and `bool`.
    Unlock,
    /// `PruneOptions`, and one `Line<u64>`.
    Prune,
    /// `RepairOptions`, and one `Line<Repair>`.
    Repair,
    /// `ListOptions`, and a `Line<Listed>` for each document.
    List,
    /// `CheckOptions`, and a `Line<Health>` for each document.
    Check,
    /// `ResealOptions`, and one `Line<u64>`.
    Reseal,
    /// `()`, and a `Line<()>` whenever something may have changed.
    Changes,
}

impl Route {
    /// Every route.
    pub fn all() -> impl Iterator<Item = Self> {
        use Route::*;
        let reads = [Greet, Read, Outputs, History, Holder, CheckCurrent, List, Check, Changes];
        reads.into_iter().chain([Write, Remove, Lock, Renew, Unlock, Prune, Repair, Reseal])
    }

    /// The HTTP method.
    pub fn method(self) -> &'static str {
        if self == Self::Greet { "GET" } else { "POST" }
    }

    /// The path, which follows the server's prefix.
    pub fn path(self) -> &'static str {
        match self {
            Self::Greet => "/infrastate/v1/storage",
            Self::Read => "/infrastate/v1/read",
            Self::Outputs => "/infrastate/v1/outputs",
            Self::History => "/infrastate/v1/history",
            Self::Holder => "/infrastate/v1/holder",
            Self::CheckCurrent => "/infrastate/v1/check-current",
            Self::Write => "/infrastate/v1/write",
            Self::Remove => "/infrastate/v1/remove",
            Self::Lock => "/infrastate/v1/lock",
            Self::Renew => "/infrastate/v1/renew",
            Self::Unlock => "/infrastate/v1/unlock",
            Self::Prune => "/infrastate/v1/prune",
            Self::Repair => "/infrastate/v1/repair",
            Self::List => "/infrastate/v1/list",
            Self::Check => "/infrastate/v1/check",
            Self::Reseal => "/infrastate/v1/reseal",
            Self::Changes => "/infrastate/v1/changes",
        }
    }
}
