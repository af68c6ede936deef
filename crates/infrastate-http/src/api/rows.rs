//! A listed state and a revision as JSON, as the routes and the command line show them.

use chrono::{DateTime, Utc};
use infrastate_model::{Lock, StateFormat, StateId};
use infrastate_storage::{Holder, Listed, Revision};
use serde::Serialize;

/// One entry of a listing, which serializes as in `GET /states` and `infrastate list --json`.
#[derive(Debug, Serialize)]
pub struct StateRow<'a> {
    id: StateId,
    tenant: Option<&'a str>,
    project: &'a str,
    stack: &'a str,
    cluster: Option<&'a str>,
    #[serde(flatten)]
    revision: RevisionRow<'a>,
    locked: bool,
    lock: Option<&'a Lock>,
    lease_end: Option<DateTime<Utc>>,
}

impl<'a> StateRow<'a> {
    /// The row for `listed`.
    pub fn new(listed: &'a Listed) -> Self {
        let query = listed.key().query();
        Self {
            id: listed.key().id(),
            tenant: query.tenant(),
            project: query.project(),
            stack: query.stack(),
            cluster: query.cluster(),
            revision: RevisionRow::new(listed.revision()),
            locked: listed.holder().is_some(),
            lock: listed.holder().and_then(Holder::lock),
            lease_end: listed.holder().and_then(Holder::lease_end),
        }
    }
}

/// One revision, which serializes as in the `history` route and `infrastate history --json`.
#[derive(Debug, Serialize)]
pub struct RevisionRow<'a> {
    revision: Option<u64>,
    removed: bool,
    format: Option<StateFormat>,
    serial: Option<u64>,
    lineage: Option<&'a str>,
    size: u64,
    checksum: Option<&'a str>,
    time: Option<DateTime<Utc>>,
    operator: Option<&'a str>,
    lock_id: Option<&'a str>,
}

impl<'a> RevisionRow<'a> {
    /// The row for `revision`.
    pub fn new(revision: &'a Revision) -> Self {
        Self {
            revision: revision.number(),
            removed: revision.is_removal(),
            format: revision.format(),
            serial: revision.serial(),
            lineage: revision.lineage(),
            size: revision.size(),
            checksum: revision.checksum(),
            time: revision.time(),
            operator: revision.operator(),
            lock_id: revision.lock_id(),
        }
    }
}
