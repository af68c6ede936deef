//! Waiting until applied objects are ready.

use std::time::Duration;

use infrastate_cty::{Path, Step};
use infrastate_kinds::cnpg::depends_on;
use infrastate_kinds::manifest::{Readiness, ReadinessState};
use infrastate_run::{Error, Result};
use serde_json::Value as Json;
use tokio::time::Instant;

use super::ledger::{Entry, Ledger};
use super::manifest::uid;
use super::program::{Objects, Program};
use super::readiness;
use super::session::Session;

/// How long an operator may take to drop a fault that the old spec caused.
const GRACE: Duration = Duration::from_secs(30);
/// How long CloudNativePG may take to try an object again, once what it needs exists.
const RETRY: Duration = Duration::from_secs(45);

/// An object that has been applied.
pub(super) struct Applied {
    entry: Entry,
    path: String,
    live: Json,
    /// The status that it had before this run changed it.
    old_status: Option<Json>,
    /// When an object that it depends on was last seen to be unready.
    last_blocked: Option<Instant>,
    last_said: Option<Readiness>,
}

impl Applied {
    pub(super) fn new(entry: Entry, path: String, live: Json, is_changed: bool) -> Self {
        let old_status = is_changed.then(|| live["status"].clone());
        Self { entry, path, live, old_status, last_blocked: None, last_said: None }
    }
}

impl Session<'_> {
    /// Adds each of `pending` to `objects` once it is ready.
    pub(super) async fn wait_until_ready(
        &self,
        mut pending: Vec<Applied>,
        program: &Program,
        ledger: &Ledger<'_>,
        objects: &mut Objects,
    ) -> Result<()> {
        let start = Instant::now();
        loop {
            note_blocked(&mut pending);
            let mut unready = Vec::new();
            for mut each in pending {
                if self.is_settled(&mut each, program, start)? {
                    let object = self.redactor.marked(&each.live, &each.entry.manifest)?;
                    objects.insert(each.entry.slot, object);
                    self.request
                        .reporter()
                        .progress(objects.len() as u64, Some(program.len() as u64));
                } else {
                    unready.push(each);
                }
            }
            pending = unready;
            if pending.is_empty() {
                return Ok(());
            }
            if !self.pause(start, ledger).await? {
                let lines = pending.iter().map(|each| {
                    let reason = each.last_said.as_ref().map(Readiness::reason).unwrap_or_default();
                    format!("{} is not ready after {}: {reason}", each.entry.address, self.timeout)
                });
                return Err(Error::failed(lines.collect::<Vec<_>>().join("\n")));
            }
            for each in &mut pending {
                let address = &each.entry.address;
                let live = self.get(&each.path, address).await?;
                each.live = live.filter(|live| uid(live) == uid(&each.live)).ok_or_else(|| {
                    Error::failed(format_args!("{address} was deleted before it was ready"))
                })?;
            }
        }
    }

    fn is_settled(&self, each: &mut Applied, program: &Program, start: Instant) -> Result<bool> {
        let address = &each.entry.address;
        let is_stale =
            each.old_status.as_ref() == Some(&each.live["status"]) && start.elapsed() < GRACE;
        let mut verdict = readiness::of(address, &each.live);
        if is_stale && verdict.state() == ReadinessState::Failed {
            verdict = Readiness::progressing(format!("before this change: {}", verdict.reason()));
        }
        let is_blocked = each.last_blocked.is_some_and(|at| at.elapsed() < RETRY);
        if is_blocked && verdict.state() == ReadinessState::Failed {
            verdict =
                Readiness::progressing(format!("it will be tried again: {}", verdict.reason()));
        }
        self.publish_versions(&each.live, verdict.state() == ReadinessState::Failed);
        // Nothing of a new kind can be applied until its definition is established.
        let is_definition = address.is("apiextensions.k8s.io", "CustomResourceDefinition");
        if self.settings.wait == Some(false) && !is_definition {
            return Ok(true);
        }
        let used = program.used_parts(&each.entry.slot);
        let missing = used.iter().find(|path| is_missing_status(&each.live, path));
        if let Some(path) = missing.filter(|_| verdict.is_ready()) {
            verdict = Readiness::progressing(format!("it has no {path}, which the unit refers to"));
        }
        let is_news = each.last_said.as_ref().map_or(!verdict.is_ready(), |said| *said != verdict);
        let state = verdict.state();
        if state == ReadinessState::Failed {
            return Err(Error::failed(format_args!("{address} {verdict}")));
        }
        if is_news {
            self.say(format!("{address} is {verdict}"));
        }
        each.last_said = Some(verdict);
        Ok(state != ReadinessState::Progressing)
    }
}

fn note_blocked(pending: &mut [Applied]) {
    for nth in 0..pending.len() {
        let blocks = |other: &Applied| {
            depends_on(&pending[nth].live, &other.live)
                && !readiness::of(&other.entry.address, &other.live).is_ready()
        };
        if pending.iter().any(blocks) {
            pending[nth].last_blocked = Some(Instant::now());
        }
    }
}

fn is_missing_status(live: &Json, path: &Path) -> bool {
    let part = path.steps().iter().try_fold(live, |part, step| match step {
        Step::Key(key) => part.get(key),
        Step::Index(index) => part.get(index),
        _ => None,
    });
    part.is_none() && path.starts_with(&Path::new().join("status"))
}
