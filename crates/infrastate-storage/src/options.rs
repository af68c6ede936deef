//! The options of each operation. Callers use the setters, and backends the getters.

use std::time::Duration;

use chrono::{DateTime, Utc};

use crate::{Key, Kind, Version};

/// How to [read](crate::StateStorage::read).
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    revision: Option<u64>,
}

impl ReadOptions {
    /// Reads the latest revision.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads revision `number`, counted from 1.
    #[must_use]
    pub fn with_revision(mut self, number: u64) -> Self {
        self.revision = Some(number);
        self
    }

    /// The revision asked for, or `None` for the latest.
    pub fn revision(&self) -> Option<u64> {
        self.revision
    }
}

/// What must be stored for a write or a removal to go ahead.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Precondition {
    /// No document.
    Absent,
    /// The document with this version.
    Version(Version),
}

impl Precondition {
    /// That nothing has changed since a read that found `version`, or found no document.
    pub fn unchanged(version: Option<&Version>) -> Self {
        version.map_or(Self::Absent, |version| Self::Version(version.clone()))
    }
}

/// How to [write](crate::StateStorage::write) or [remove](crate::StateStorage::remove).
///
/// The [`rules`](crate::rules) module says what each option does to a write.
#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    lock_id: Option<String>,
    precondition: Option<Precondition>,
    force: bool,
    first_write_exempt: bool,
    pub(crate) replaces_encrypted: bool,
    /// Set by a push, since a client's own write may be a migration away from encryption.
    pub(crate) keeps_encryption: bool,
    /// Set by a copy: the highest serial that the state had in its source.
    pub(crate) earlier_serial: Option<u64>,
    operator: Option<String>,
    time: Option<DateTime<Utc>>,
}

impl WriteOptions {
    /// A write by someone who holds no lock, with no precondition.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes as the holder of the lock with this ID.
    #[must_use]
    pub fn with_lock_id(mut self, lock_id: impl Into<String>) -> Self {
        self.lock_id = Some(lock_id.into());
        self
    }

    /// Writes only if `precondition` holds. Lineage and serial are checked as well.
    #[must_use]
    pub fn with_precondition(mut self, precondition: Precondition) -> Self {
        self.precondition = Some(precondition);
        self
    }

    /// Allows any lineage and serial. It never overrides a lock or a precondition.
    #[must_use]
    pub fn with_force(mut self, force: bool) -> Self {
        self.force = force;
        self
    }

    /// Lets a [push](crate::StateStorageExt::push) replace an encrypted state without its key. The
    /// new state is then stored in clear, or under a key that others may not have.
    #[must_use]
    pub fn with_replace_encrypted(mut self, replace: bool) -> Self {
        self.replaces_encrypted = replace;
        self
    }

    /// Allows any lineage and serial if this is the first write under its lock.
    ///
    /// It is for a server that writes for tofu, whose `state push -force` looks like any other write.
    /// Other callers know when they mean to, and use [`with_force`](Self::with_force).
    #[must_use]
    pub fn with_first_write_exempt(mut self, is_exempt: bool) -> Self {
        self.first_write_exempt = is_exempt;
        self
    }

    /// Records who is writing. History keeps 255 bytes of it.
    #[must_use]
    pub fn with_operator(mut self, operator: impl Into<String>) -> Self {
        self.operator = Some(operator.into());
        self
    }

    /// Records `time` instead of the present, as when importing a history.
    #[must_use]
    pub fn with_time(mut self, time: DateTime<Utc>) -> Self {
        self.time = Some(time);
        self
    }

    /// Forgets the operator and the time, as a server does that takes no client's word for them.
    #[must_use]
    pub fn without_attribution(self) -> Self {
        Self { operator: None, time: None, ..self }
    }

    /// The ID of the lock that the writer claims to hold.
    pub fn lock_id(&self) -> Option<&str> {
        self.lock_id.as_deref()
    }

    /// What must be stored.
    pub fn precondition(&self) -> Option<&Precondition> {
        self.precondition.as_ref()
    }

    /// Whether any lineage and serial are allowed.
    pub fn is_forced(&self) -> bool {
        self.force
    }

    /// Whether lineage and serial are left unchecked on the first write under a lock.
    pub fn is_first_write_exempt(&self) -> bool {
        self.first_write_exempt
    }

    /// Who is writing.
    pub fn operator(&self) -> Option<&str> {
        self.operator.as_deref()
    }

    /// The time to record, or `None` for the present.
    pub fn time(&self) -> Option<DateTime<Utc>> {
        self.time
    }
}

/// What to [list](crate::StateStorage::list).
#[derive(Clone, Debug, Default)]
pub struct ListOptions {
    kinds: Kinds,
    tenant: Option<Option<String>>,
    project: Option<String>,
    cluster: Option<String>,
    removed: bool,
    nameless: bool,
    /// A listing that has to load a document of up to this many bytes anyway hands it on.
    pub(crate) keeps_up_to: u64,
    unwritten: bool,
}

#[derive(Clone, Debug, Default)]
enum Kinds {
    /// States in a listing, and everything in a copy.
    #[default]
    Unnamed,
    One(Kind),
    Every,
}

impl ListOptions {
    /// Every state, of every tenant.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lists documents of `kind` instead of states.
    #[must_use]
    pub fn with_kind(mut self, kind: Kind) -> Self {
        self.kinds = Kinds::One(kind);
        self
    }

    /// Lists documents of every kind, states included.
    #[must_use]
    pub fn with_every_kind(mut self) -> Self {
        self.kinds = Kinds::Every;
        self
    }

    /// Lists only what belongs to `tenant` or, for `None`, to no tenant.
    ///
    /// Pass a caller's tenant as it is: `None` never widens the listing to every tenant.
    #[must_use]
    pub fn with_tenant(mut self, tenant: Option<&str>) -> Self {
        self.tenant = Some(tenant.map(str::to_owned));
        self
    }

    /// Also reports, as errors with no key, documents that have lost their names to damage. No filter
    /// applies to those. On an [`Engine`](crate::Engine) this lists every body in the store.
    #[must_use]
    pub fn with_nameless(mut self, includes_nameless: bool) -> Self {
        self.nameless = includes_nameless;
        self
    }

    /// Whether documents that have lost their names are reported.
    pub fn includes_nameless(&self) -> bool {
        self.nameless
    }

    /// Lists only `project`.
    #[must_use]
    pub fn with_project(mut self, project: impl Into<String>) -> Self {
        self.project = Some(project.into());
        self
    }

    /// Lists only `cluster`.
    #[must_use]
    pub fn with_cluster(mut self, cluster: impl Into<String>) -> Self {
        self.cluster = Some(cluster.into());
        self
    }

    /// Also lists removed documents, on a backend that keeps their history.
    #[must_use]
    pub fn with_removed(mut self, removed: bool) -> Self {
        self.removed = removed;
        self
    }

    /// Also lists what is locked and was never written, as a removal with no number. Only an
    /// [`Engine`](crate::Engine) knows of those.
    #[must_use]
    pub fn with_unwritten(mut self, unwritten: bool) -> Self {
        self.unwritten = unwritten;
        self
    }

    pub(crate) fn includes_unwritten(&self) -> bool {
        self.unwritten
    }

    /// The kind to list, unless [every kind](Self::includes_every_kind) is listed.
    pub fn kind(&self) -> &Kind {
        static STATE: Kind = Kind::STATE;
        match &self.kinds {
            Kinds::One(kind) => kind,
            Kinds::Unnamed | Kinds::Every => &STATE,
        }
    }

    /// Whether documents of every kind are listed.
    pub fn includes_every_kind(&self) -> bool {
        matches!(self.kinds, Kinds::Every)
    }

    pub(crate) fn names_kinds(&self) -> bool {
        !matches!(self.kinds, Kinds::Unnamed)
    }

    /// The argument of [`with_tenant`](Self::with_tenant), or `None` for every tenant.
    pub fn tenant(&self) -> Option<Option<&str>> {
        self.tenant.as_ref().map(Option::as_deref)
    }

    /// The only project to list.
    pub fn project(&self) -> Option<&str> {
        self.project.as_deref()
    }

    /// The only cluster to list.
    pub fn cluster(&self) -> Option<&str> {
        self.cluster.as_deref()
    }

    /// Whether removed documents are listed too.
    pub fn includes_removed(&self) -> bool {
        self.removed
    }

    /// Whether `key` passes every filter. A backend lists no key that does not.
    pub fn matches(&self, key: &Key) -> bool {
        let query = key.query();
        (self.includes_every_kind() || key.kind() == self.kind())
            && self.tenant().is_none_or(|tenant| tenant == query.tenant())
            && self.project().is_none_or(|project| project == query.project())
            && self.cluster().is_none_or(|cluster| Some(cluster) == query.cluster())
    }
}

/// Which part of a [history](crate::StateStorage::history) to return.
#[derive(Clone, Debug, Default)]
pub struct HistoryOptions {
    limit: Option<u64>,
    before: Option<u64>,
}

impl HistoryOptions {
    /// Every kept revision.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only the newest `limit` of the revisions that would be returned.
    #[must_use]
    pub fn with_limit(mut self, limit: u64) -> Self {
        self.limit = Some(limit);
        self
    }

    /// Only revisions whose number is below `number`, to page backwards.
    #[must_use]
    pub fn with_before(mut self, number: u64) -> Self {
        self.before = Some(number);
        self
    }

    /// The most revisions to return.
    pub fn limit(&self) -> Option<u64> {
        self.limit
    }

    /// The number that returned revisions stay below.
    pub fn before(&self) -> Option<u64> {
        self.before
    }
}

/// What [pruning](crate::StateStorage::prune) keeps.
#[derive(Clone, Debug)]
pub struct PruneOptions {
    keep: u64,
    keep_since: Option<DateTime<Utc>>,
    erases_journal: bool,
}

impl PruneOptions {
    /// Keeps the newest `keep` revisions, and always the very newest. A removal counts as one.
    pub fn new(keep: u64) -> Self {
        Self { keep: keep.max(1), keep_since: None, erases_journal: true }
    }

    /// Also keeps everything from the first revision written at or after `time`.
    #[must_use]
    pub fn with_keep_since(mut self, time: DateTime<Utc>) -> Self {
        self.keep_since = Some(time);
        self
    }

    /// Whether to erase what the store keeps of deleted records, in its journal or its free space.
    /// That is the default.
    ///
    /// On SQLite it rewrites the database, so turn it off for frequent housekeeping, and for all but
    /// the last of many prunes.
    #[must_use]
    pub fn with_erase_journal(mut self, erases: bool) -> Self {
        self.erases_journal = erases;
        self
    }

    /// Whether what the store keeps of deleted records is erased too.
    pub fn erases_journal(&self) -> bool {
        self.erases_journal
    }

    /// How many of the newest revisions to keep: at least 1.
    pub fn keep(&self) -> u64 {
        self.keep
    }

    /// The time from which all revisions are kept.
    pub fn keep_since(&self) -> Option<DateTime<Utc>> {
        self.keep_since
    }
}

/// How to [lock](crate::StateStorage::lock).
#[derive(Clone, Debug, Default)]
pub struct LockOptions {
    lease: Option<Duration>,
}

impl LockOptions {
    /// A lock that lasts until it is released, as tofu expects.
    pub fn new() -> Self {
        Self::default()
    }

    /// A lock that others may take over `lease` after it was taken or last renewed.
    #[must_use]
    pub fn with_lease(mut self, lease: Duration) -> Self {
        self.lease = Some(lease);
        self
    }

    /// The length of the lease.
    pub fn lease(&self) -> Option<Duration> {
        self.lease
    }
}

/// How to [renew](crate::StateStorage::renew) a lease.
#[derive(Clone, Debug)]
pub struct RenewOptions {
    lease: Duration,
}

impl RenewOptions {
    /// A lease that ends `lease` from now.
    pub fn new(lease: Duration) -> Self {
        Self { lease }
    }

    /// The length of the lease.
    pub fn lease(&self) -> Duration {
        self.lease
    }
}

/// How to [reseal](crate::StateStorage::reseal).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ResealOptions {}

impl ResealOptions {
    /// Every record.
    pub fn new() -> Self {
        Self::default()
    }
}
