//! An instance's record, and every change that can be made to it.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use infrastate_cty::Value;
use infrastate_storage::{self as storage, Bytes, Version};
use serde::{Deserialize, Serialize};

use super::{FORMAT, check_format, damaged};
use crate::{
    Error, ErrorKind, InstanceStatus, InstanceSummary, Result, StatusChange, Task, TaskCreate,
    TaskEvent, TaskKind, TaskStatus,
};

pub(super) const KEPT_TASKS: usize = 32;
/// Beyond this many, checks make room before other tasks do, so a schedule does not push those out.
const KEPT_DRIFT_CHECKS: usize = 4;
const KEPT_STATUS_CHANGES: usize = 64;
pub(super) const KEPT_PLANS: usize = 4;
const MOST_DRIFTED: usize = 100;
const LONGEST_ERROR: usize = 8 << 10;
const LONGEST_NAME: usize = 255;

#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Record {
    format: u64,
    pub(crate) summary: InstanceSummary,
    pub(crate) configuration: Value,
    /// Rises with each change of the configuration.
    configuration_revision: u64,
    pub(crate) password_hash: Option<String>,
    /// Oldest first. Only the last can be unfinished.
    tasks: Vec<Entry>,
    pub(crate) status_changes: Vec<StatusChange>,
    /// Oldest first.
    pub(crate) plans: Vec<PlanBinding>,
    /// The fields that a later release added, which are written back as they were read.
    #[serde(flatten)]
    later: BTreeMap<String, serde_json::Value>,
}

#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Entry {
    pub(crate) task: Task,
    pub(crate) log_slot: usize,
    /// The lock on the record under which it runs.
    pub(crate) lease_id: String,
    configuration_revision: u64,
}

/// Where a saved plan is, and the state that it was made on.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub(crate) struct PlanBinding {
    pub(crate) task_id: u64,
    pub(crate) slot: usize,
    pub(crate) state_version: Option<Version>,
}

/// How a task ended.
#[derive(Clone)]
pub(crate) enum Outcome {
    Planned(PlanBinding),
    /// An apply or a destroy succeeded.
    Changed,
    /// The addresses that have drifted.
    Checked(Vec<String>),
    Failed(String),
    Cancelled(String),
    Interrupted,
}

impl Record {
    pub(crate) fn new(
        summary: InstanceSummary,
        configuration: Value,
        password_hash: Option<String>,
    ) -> Self {
        Self {
            format: FORMAT,
            summary,
            configuration,
            configuration_revision: 1,
            password_hash,
            tasks: Vec::new(),
            status_changes: Vec::new(),
            plans: Vec::new(),
            later: BTreeMap::new(),
        }
    }

    pub(super) fn from_slice(bytes: &[u8]) -> storage::Result<Self> {
        let value = Value::from_json(bytes).map_err(|_| damaged("it is not JSON"))?;
        check_format(value.get("format").and_then(Value::as_u64))?;
        let unreadable =
            |cause: infrastate_cty::Error| damaged(format_args!("see {}", cause.path()));
        let record: Self = value.deserialize_into().map_err(unreadable)?;
        // Tasks and the summary are public types, which pass over a field that they do not know.
        let known = Value::from_serialize(&Self { configuration: Value::null(), ..record.clone() });
        match unknown_field(&value, &known.map_err(unreadable)?) {
            None => Ok(record),
            Some(name) => Err(storage::Error::new(
                storage::ErrorKind::NewerFormat,
                format!("it has the field {name:?}, which only a later release reads"),
            )),
        }
    }

    pub(super) fn to_bytes(&self) -> Result<Bytes> {
        infrastate_cty::document::to_json(self).map(Bytes::from).map_err(Error::other)
    }

    pub(crate) fn tasks(&self) -> impl DoubleEndedIterator<Item = &Task> {
        self.tasks.iter().map(|entry| &entry.task)
    }

    pub(crate) fn entry(&self, task_id: u64) -> Result<&Entry> {
        self.tasks.iter().find(|entry| entry.task.id == task_id).ok_or_else(|| {
            let message = format_args!("the instance {} keeps no task {task_id}", self.summary.id);
            Error::new(ErrorKind::NotFound, message)
        })
    }

    pub(crate) fn unfinished(&self) -> Option<&Entry> {
        self.tasks.last().filter(|entry| !entry.task.status.has_ended())
    }

    fn last_task_id(&self) -> u64 {
        self.tasks.last().map_or(0, |entry| entry.task.id)
    }

    pub(crate) fn set_configuration(&mut self, configuration: Value) {
        if configuration != self.configuration {
            self.configuration = configuration;
            self.configuration_revision += 1;
            self.plans.clear();
        }
    }

    /// The plan of `task_id`, if it fits the configuration and the state whose version is `state`.
    pub(crate) fn approvable(&self, task_id: u64, state: Option<&Version>) -> Result<&PlanBinding> {
        let invalid = |why| Error::invalid("plan_task_id", format_args!("task {task_id} {why}"));
        let binding = self.plans.iter().find(|binding| binding.task_id == task_id);
        let why = match (self.entry(task_id), binding) {
            _ if !(1..=self.last_task_id()).contains(&task_id) => Err(invalid("does not exist"))?,
            (Ok(entry), _) if entry.task.task != TaskKind::Plan => Err(invalid("is not a plan"))?,
            (Ok(entry), _) if entry.task.status != TaskStatus::Succeeded => "did not succeed",
            (Ok(entry), _) if entry.configuration_revision != self.configuration_revision => {
                "is stale: the configuration has changed"
            }
            (Ok(_), Some(binding)) if binding.state_version.as_ref() == state => {
                return Ok(binding);
            }
            (Ok(_), Some(_)) => "is stale: the state has changed",
            _ => "is stale: a later apply, destroy or plan has replaced it",
        };
        Err(Error::new(ErrorKind::StalePlan, format_args!("the plan of task {task_id} {why}")))
    }

    /// A slot that no kept plan is in.
    pub(crate) fn free_plan_slot(&self) -> usize {
        (0..).find(|slot| self.plans.iter().all(|plan| plan.slot != *slot)).unwrap_or_default()
    }

    /// Adds a pending task, in place of an old one if there are many.
    pub(crate) fn accept(
        &mut self,
        request: &TaskCreate,
        operator: Option<&str>,
        lease_id: &str,
        now: DateTime<Utc>,
    ) -> Entry {
        let mut task = Task::new(self.last_task_id().saturating_add(1), request.task, now);
        task.plan_task_id = request.plan_task_id;
        task.operator = operator.map(|name| cut(name, LONGEST_NAME));
        let log_slot =
            if self.tasks.len() < KEPT_TASKS { self.tasks.len() } else { self.evict(request) };
        let (lease_id, configuration_revision) = (lease_id.to_owned(), self.configuration_revision);
        let entry = Entry { task, log_slot, lease_id, configuration_revision };
        self.tasks.push(entry.clone());
        entry
    }

    /// Drops a task whose plan `request` does not need, and returns its log's slot.
    fn evict(&mut self, request: &TaskCreate) -> usize {
        let is_check = |task: &Task| task.task == TaskKind::DriftCheck;
        let has_many_checks = self.tasks().filter(|it| is_check(it)).count() > KEPT_DRIFT_CHECKS;
        let may_go = |task: &Task| {
            (is_check(task) || !has_many_checks) && Some(task.id) != request.plan_task_id
        };
        let oldest = self.tasks().position(may_go).unwrap_or_default();
        let gone = self.tasks.remove(oldest);
        self.plans.retain(|plan| plan.task_id != gone.task.id);
        gone.log_slot
    }

    pub(crate) fn start(&mut self, now: DateTime<Utc>) {
        if let Some(Entry { task, .. }) = self.tasks.last_mut() {
            (task.status, task.start_time, task.updated_at) = (TaskStatus::Running, Some(now), now);
        }
    }

    /// Notes that the running apply or destroy starts on resources, after which no plan holds.
    pub(crate) fn begin_changes(&mut self, now: DateTime<Utc>) {
        let is_destroy = self.tasks.last().is_some_and(|it| it.task.task == TaskKind::Destroy);
        self.note(if is_destroy { TaskEvent::DestroyBegan } else { TaskEvent::ApplyBegan }, now);
        self.plans.clear();
    }

    /// Ends the unfinished task, if there is one.
    pub(crate) fn finish(&mut self, outcome: Outcome, now: DateTime<Utc>) {
        let unfinished = self.tasks.last_mut().filter(|entry| !entry.task.status.has_ended());
        let Some(Entry { task, .. }) = unfinished else { return };
        let (status, event, error) = match outcome {
            Outcome::Planned(binding) => {
                self.plans.push(binding);
                keep_last(&mut self.plans, KEPT_PLANS);
                (TaskStatus::Succeeded, TaskEvent::Planned, None)
            }
            Outcome::Changed => (TaskStatus::Succeeded, TaskEvent::Succeeded, None),
            Outcome::Checked(drifted) => {
                self.summary.drift_checked_at = Some(now);
                let first = drifted.iter().take(MOST_DRIFTED);
                task.drifted_resources = first.map(|address| cut(address, LONGEST_NAME)).collect();
                let event = if drifted.is_empty() {
                    TaskEvent::NoDriftFound
                } else {
                    TaskEvent::DriftFound
                };
                (TaskStatus::Succeeded, event, None)
            }
            Outcome::Failed(why) => (TaskStatus::Failed, TaskEvent::Failed, Some(why)),
            Outcome::Cancelled(why) => (TaskStatus::Cancelled, TaskEvent::Failed, Some(why)),
            Outcome::Interrupted => {
                let why = "its manager died or lost its lease".to_owned();
                (TaskStatus::Interrupted, TaskEvent::Interrupted, Some(why))
            }
        };
        (task.status, task.end_time, task.updated_at) = (status, Some(now), now);
        task.error = error.map(|error| cut(&error, LONGEST_ERROR));
        self.note(event, now);
    }

    /// The table has no step for a task that ends before it has touched resources.
    fn note(&mut self, event: TaskEvent, now: DateTime<Utc>) {
        let old = self.summary.status;
        if let Some(new) = old.after(event).filter(|new| *new != old) {
            self.status_changes.push(StatusChange::new(self.last_task_id(), now, old, new));
            keep_last(&mut self.status_changes, KEPT_STATUS_CHANGES);
            (self.summary.status, self.summary.status_changed_at) = (new, now);
        }
    }

    /// Whether it is deployed, and was neither changed nor checked after `time`.
    ///
    /// A check that failed counts, so that a broken instance is not retried without pause.
    pub(crate) fn is_unchecked_since(&self, time: DateTime<Utc>) -> bool {
        let check = self.tasks().rfind(|task| task.task == TaskKind::DriftCheck);
        matches!(self.summary.status, InstanceStatus::Applied | InstanceStatus::Drifted)
            && self.summary.status_changed_at <= time
            && check.is_none_or(|check| check.updated_at <= time)
            && self.unfinished().is_none()
    }
}

/// The name of a field that has a value in `read`, and that `known` lacks.
fn unknown_field<'a>(read: &'a Value, known: &Value) -> Option<&'a str> {
    if let (Some(read), Some(known)) = (read.as_slice(), known.as_slice()) {
        return read.iter().zip(known).find_map(|(read, known)| unknown_field(read, known));
    }
    known.as_entries()?;
    read.entries().find_map(|(name, inner)| match known.get(name) {
        Some(known) => unknown_field(inner, known),
        None => (!inner.is_null()).then_some(name),
    })
}

fn keep_last<T>(items: &mut Vec<T>, count: usize) {
    items.drain(..items.len().saturating_sub(count));
}

fn cut(text: &str, bytes: usize) -> String {
    let (kept, rest) = text.split_at(text.floor_char_boundary(bytes));
    if rest.is_empty() { kept.to_owned() } else { format!("{kept}…") }
}

#[cfg(test)]
#[path = "record_tests.rs"]
mod tests;
