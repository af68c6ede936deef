//! Moments of a rollout, with the actions that are due.

use std::collections::BTreeMap;

use infrastate_kinds::manifest::{Kind, Time};
use infrastate_kinds::temporal::{Planner, TemporalWorkerDeployment, WorkerDeployment};
use serde::Deserialize;
use serde_json::Value;

use crate::harness::{Outcome, same};

#[derive(Deserialize)]
struct Case {
    now: Time,
    manifest: Value,
    replicas: BTreeMap<String, u32>,
    expect: Value,
}

pub(crate) fn check(line: &str) -> Outcome {
    let Case { now, manifest, replicas, expect } = serde_json::from_str(line)?;
    let (planner, observed, now) = (Planner::new(), replicas.into_iter().collect(), now.to_utc());
    let plan = if WorkerDeployment::matches(&manifest) {
        planner.plan(&WorkerDeployment::from_value(manifest)?, &observed, now)
    } else {
        planner.plan(&TemporalWorkerDeployment::from_value(manifest)?, &observed, now)
    };
    same("the list of actions", serde_json::to_value(plan.actions())?, expect)
}
