//! What a backend declares that it can do.

use std::fmt;

use crate::{Error, ErrorKind, Key, Result};

/// One thing that not every backend can do or promise.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum Capability {
    /// Documents can be written and removed.
    Write,
    /// Documents can be listed.
    List,
    /// Documents can be locked.
    Locks,
    /// [`holder`](crate::StateStorage::holder) tells any caller whose lock it is.
    LockHolder,
    /// A lock outlives the process that took it, and anyone with its ID can use or release it.
    DurableLocks,
    /// A lock can be a lease, which others may take over when it ends.
    Leases,
    /// Checking the lock and storing the write are one step, so a lost lock never writes.
    Fencing,
    /// Checking a precondition and storing the write are one step.
    AtomicPreconditions,
    /// Earlier revisions are kept, and can be read and pruned.
    History,
    /// Kinds other than [`Kind::STATE`](crate::Kind::STATE) can be stored.
    OtherKinds,
    /// A key can have a tenant and a cluster.
    Tenants,
    /// Every valid name can be stored, whatever its characters.
    AnyName,
    /// The store keeps earlier revisions by its own rules, as a versioned bucket does. They can be
    /// listed, read and restored, but not pruned. Their numbers rise, with gaps.
    NativeHistory,
}

impl Capability {
    pub(crate) const ALL: [Self; 13] = [
        Self::Write,
        Self::List,
        Self::Locks,
        Self::LockHolder,
        Self::DurableLocks,
        Self::Leases,
        Self::Fencing,
        Self::AtomicPreconditions,
        Self::History,
        Self::OtherKinds,
        Self::Tenants,
        Self::AnyName,
        Self::NativeHistory,
    ];

    const fn bit(self) -> u32 {
        1 << self as u32
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Write => "writing",
            Self::List => "listing",
            Self::Locks => "locks",
            Self::LockHolder => "naming a lock's holder",
            Self::DurableLocks => "locks that outlive their process",
            Self::Leases => "leases",
            Self::Fencing => "fencing",
            Self::AtomicPreconditions => "atomic preconditions",
            Self::History => "history",
            Self::OtherKinds => "kinds other than state",
            Self::Tenants => "tenants and clusters",
            Self::AnyName => "arbitrary names",
            Self::NativeHistory => "history that the store keeps",
        })
    }
}

/// A set of [`Capability`] values.
///
/// ```
/// use infrastate_storage::{Capabilities, Capability};
///
/// let capabilities = Capabilities::new().with(Capability::Write).with(Capability::Locks);
/// assert!(capabilities.has(Capability::Locks));
/// assert!(capabilities.require(Capability::History).is_err());
/// ```
#[derive(Clone, Copy, Default, Eq, Hash, PartialEq)]
pub struct Capabilities(u32);

impl Capabilities {
    /// The empty set: a backend that can only read the latest state.
    pub const fn new() -> Self {
        Self(0)
    }

    /// All that an engine can do. Private, since it would make a backend claim what a later release adds.
    pub(crate) fn all() -> Self {
        Capability::ALL.into_iter().collect::<Self>().without(Capability::NativeHistory)
    }

    /// The set with `capability` added.
    #[must_use]
    pub const fn with(self, capability: Capability) -> Self {
        Self(self.0 | capability.bit())
    }

    /// The set with `capability` taken out.
    #[must_use]
    pub const fn without(self, capability: Capability) -> Self {
        Self(self.0 & !capability.bit())
    }

    /// Whether `capability` is in the set.
    pub const fn has(self, capability: Capability) -> bool {
        self.0 & capability.bit() != 0
    }

    /// The members of the set.
    pub fn iter(self) -> impl Iterator<Item = Capability> {
        Capability::ALL.into_iter().filter(move |capability| self.has(*capability))
    }

    /// Fails with [`ErrorKind::Unsupported`] unless `capability` is in the set.
    pub fn require(self, capability: Capability) -> Result<()> {
        if self.has(capability) { Ok(()) } else { Err(Error::unsupported(capability)) }
    }

    /// Fails with [`ErrorKind::Unsupported`] if the set does not cover the kind, tenant or cluster
    /// of `key`.
    pub fn require_key(self, key: &Key) -> Result<()> {
        self.lacked_for(key).map_or(Ok(()), |it| Err(Error::unsupported(it).with_key(key)))
    }

    pub(crate) fn lacked_for(self, key: &Key) -> Option<Capability> {
        let query = key.query();
        let needs = [
            (Capability::OtherKinds, !key.is_state()),
            (Capability::Tenants, query.tenant().is_some() || query.cluster().is_some()),
        ];
        needs.into_iter().find(|(it, is_needed)| *is_needed && !self.has(*it)).map(|(it, _)| it)
    }
}

impl FromIterator<Capability> for Capabilities {
    fn from_iter<I: IntoIterator<Item = Capability>>(capabilities: I) -> Self {
        capabilities.into_iter().fold(Self::new(), Self::with)
    }
}

impl fmt::Debug for Capabilities {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(self.iter()).finish()
    }
}

impl Error {
    /// The refusal to give when a call needs a `capability` that the backend lacks.
    pub fn unsupported(capability: Capability) -> Self {
        Self::new(ErrorKind::Unsupported, format!("this backend does not support {capability}"))
    }
}
