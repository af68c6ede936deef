//! Telling how the versions of a Temporal worker stand.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use infrastate_kinds::temporal::{
    AnyWorkerDeployment, TemporalWorkerDeployment, VersionStatus, WorkerDeployment,
};
use infrastate_run::events::{WorkerVersionEvent, WorkerVersionStatus as Status};
use serde_json::Value as Json;

use super::manifest::uid;
use super::session::Session;

/// Each version's ID and status.
type Statuses = BTreeMap<String, Status>;

/// What this run has published about each worker, by its UID.
#[derive(Default)]
pub(super) struct Versions(Mutex<BTreeMap<String, Statuses>>);

impl Session<'_> {
    /// Publishes what is new in `live`, if it is a worker.
    pub(super) fn publish_versions(&self, live: &Json, has_failed: bool) {
        if let Some(now) = of_any_worker(live, has_failed) {
            self.publish_changes(live, now);
        }
    }

    /// Publishes that the versions of `last_seen`, which is gone, have stopped.
    pub(super) fn publish_end(&self, last_seen: &Json) {
        let ids = of_any_worker(last_seen, false).into_iter().flat_map(Statuses::into_keys);
        self.publish_changes(last_seen, ids.map(|id| (id, Status::Stopped)).collect());
    }

    fn publish_changes(&self, worker: &Json, now: Statuses) {
        let mut published = self.versions.0.lock().unwrap_or_else(PoisonError::into_inner);
        let before = published.entry(uid(worker).to_owned()).or_default();
        let gone = before.keys().filter(|id| !now.contains_key(*id));
        let gone: Vec<_> = gone.map(|id| (id.clone(), Status::Stopped)).collect();
        for (id, status) in now.into_iter().chain(gone) {
            if before.insert(id.clone(), status) != Some(status) {
                // A build ID is made from the image's tag, which may be sensitive.
                let event = WorkerVersionEvent::new(
                    self.request.project(),
                    self.redactor.hide(&id),
                    status,
                );
                self.request.reporter().events().publish(event);
            }
        }
    }
}

fn of_any_worker(live: &Json, has_failed: bool) -> Option<Statuses> {
    statuses::<WorkerDeployment>(live, has_failed)
        .or_else(|| statuses::<TemporalWorkerDeployment>(live, has_failed))
}

fn statuses<W: AnyWorkerDeployment>(live: &Json, has_failed: bool) -> Option<Statuses> {
    let worker = W::matches(live).then(|| W::from_value(live.clone()))?.ok()?;
    let status = worker.status()?;
    let versions =
        status.versions().filter(|version| !version.build_id.is_empty()).map(|version| {
            let is_target = version.build_id == status.target_version.base.build_id;
            let standing = match version.status {
                VersionStatus::Current => Status::Running,
                _ if is_target && has_failed => Status::Error,
                VersionStatus::Ramping => Status::Running,
                VersionStatus::NotRegistered | VersionStatus::Inactive if is_target => {
                    Status::Starting
                }
                VersionStatus::Draining => Status::Stopping,
                VersionStatus::NotRegistered | VersionStatus::Inactive | VersionStatus::Drained => {
                    Status::Stopped
                }
                _ => Status::Unknown,
            };
            (format!("{}:{}", worker.temporal_name(), version.build_id), standing)
        });
    Some(versions.collect())
}
