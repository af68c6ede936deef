//! A listed state as JSON, as the routes and the command line show it.

use chrono::{DateTime, Utc};
use infrastate_model::{Lock, StateId};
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
    revision: &'a Revision,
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
            revision: listed.revision(),
            locked: listed.holder().is_some(),
            lock: listed.holder().and_then(Holder::lock),
            lease_end: listed.holder().and_then(Holder::lease_end),
        }
    }
}
