//! Running steps concurrently, each after those that it waits for.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use tokio::task::JoinSet;
use tracing::Instrument;

use super::context::{Context, caught};
use crate::{Action, Error, ErrorKind, Outcome};

pub(super) struct Step {
    pub(super) unit: String,
    pub(super) work: Work,
    /// The places of earlier steps.
    pub(super) after: Vec<usize>,
}

pub(super) enum Work {
    Run,
    /// It is not selected, but the order and the failures of others pass through it.
    Pass,
    Blocked(String),
    /// It had no consent.
    Refuse,
    /// It is known not to work.
    Fail(Error),
}

/// Which steps can start.
struct Queue {
    ready: BTreeSet<usize>,
    waits: Vec<usize>,
    followers: Vec<Vec<usize>>,
    /// For each step, the earliest one before it that did not succeed.
    blocker: Vec<Option<usize>>,
}

impl Queue {
    fn new(steps: &[Step]) -> Self {
        let mut followers = vec![Vec::new(); steps.len()];
        for (place, step) in steps.iter().enumerate() {
            step.after.iter().for_each(|&earlier| followers[earlier].push(place));
        }
        let waits: Vec<usize> = steps.iter().map(|step| step.after.len()).collect();
        let ready = (0..steps.len()).filter(|&place| waits[place] == 0).collect();
        Self { ready, waits, followers, blocker: vec![None; steps.len()] }
    }

    fn finish(&mut self, place: usize, is_success: bool) {
        let blocker = self.blocker[place].or((!is_success).then_some(place));
        for &follower in &self.followers[place] {
            self.blocker[follower] = self.blocker[follower].into_iter().chain(blocker).min();
            self.waits[follower] -= 1;
            if self.waits[follower] == 0 {
                self.ready.insert(follower);
            }
        }
    }
}

impl Context {
    /// The outcome of each selected step, in the order of `steps`. No task is left when it returns.
    pub(super) async fn walk(
        self: &Arc<Self>,
        action: Action,
        steps: Vec<Step>,
    ) -> Vec<(String, Outcome)> {
        let mut queue = Queue::new(&steps);
        let mut outcomes = vec![None; steps.len()];
        let (mut running, mut places) = (JoinSet::new(), HashMap::new());
        loop {
            let has_room = running.len() < self.operation.options.concurrency;
            let (place, outcome) = match has_room.then(|| queue.ready.pop_first()).flatten() {
                Some(place) => match (&steps[place].work, queue.blocker[place]) {
                    (Work::Pass, _) => {
                        queue.finish(place, true);
                        continue;
                    }
                    _ if self.is_stopping() => (place, Outcome::Cancelled),
                    (Work::Refuse, _) => (place, Outcome::Refused { changes: None }),
                    (Work::Fail(error), _) => (place, Outcome::Failed(error.clone())),
                    (Work::Blocked(by), _) => (place, Outcome::Blocked { by: by.clone() }),
                    (_, Some(by)) => (place, Outcome::Blocked { by: steps[by].unit.clone() }),
                    (Work::Run, None) => {
                        let unit = steps[place].unit.clone();
                        let span = tracing::info_span!("unit", unit);
                        let work = Arc::clone(self).run_unit(action, unit).instrument(span);
                        places.insert(running.spawn(work).id(), place);
                        continue;
                    }
                },
                None => match running.join_next_with_id().await {
                    Some(Ok((task, outcome))) => (places[&task], outcome),
                    Some(Err(error)) => (places[&error.id()], Outcome::Cancelled),
                    None => break,
                },
            };
            self.finish(&steps[place].unit, &outcome);
            queue.finish(place, outcome.is_success());
            outcomes[place] = Some(outcome);
        }
        let finished = steps.into_iter().zip(outcomes);
        finished.filter_map(|(step, outcome)| Some((step.unit, outcome?))).collect()
    }

    async fn run_unit(self: Arc<Self>, action: Action, unit: String) -> Outcome {
        let work = async {
            match action {
                Action::Preview | Action::Update => self.update(&unit).await,
                Action::Refresh => self.refresh(&unit).await,
                Action::Destroy => self.destroy(&unit).await,
                Action::Exec => self.exec(&unit, &self.operation.options.command).await,
            }
        };
        caught(work).await.unwrap_or_else(|error: Error| match error.kind() {
            ErrorKind::Cancelled if self.is_stopping() => Outcome::Cancelled,
            _ => Outcome::Failed(error.scrubbed(&self.secrets)),
        })
    }
}
