//! The order of a migration's writes, and taking it up again after any of them.

use std::ops::Range;

use super::evidence::{self, Placed};
use crate::tofu::edit::index::Index;
use crate::tofu::edit::states::{Ends, States, about_state, ends};
use crate::tofu::edit::step::Operation;
use crate::tofu::edit::{Progress, Report, Step, refused};
use crate::{Error, ErrorKind, Result};

/// Steps in which no object moves in a circle of states, so that one write of each is enough.
struct Stage {
    steps: Range<usize>,
    /// The states that the steps name. Each comes before all that move objects into it.
    order: Vec<usize>,
}

/// A place between two writes: a stage, and how many of its states have been written.
type Point = (usize, usize);

pub(super) struct Schedule<'a> {
    steps: Vec<Placed<'a>>,
    stages: Vec<Stage>,
}

/// A migration carried out from some point on.
#[derive(Default)]
pub(super) struct Run {
    pub(super) report: Report,
    /// Whether a step was taken for done because its source is gone.
    has_skipped: bool,
    /// The states after each stage, and which of them to write.
    pub(super) stages: Vec<(States, Vec<usize>)>,
}

impl<'a> Schedule<'a> {
    pub(super) fn new(steps: &'a [Step], names: &[String]) -> Result<Self> {
        let mut schedule = Self { steps: Vec::new(), stages: Vec::new() };
        let mut routes: Vec<Ends> = Vec::new();
        for (at, step) in steps.iter().enumerate() {
            let ends = ends(names, step).map_err(|error| about_step(error, at, steps.len()))?;
            schedule.steps.push(Placed { step, ends });
            let is_known = routes.contains(&ends);
            routes.extend((!is_known).then_some(ends));
            match schedule.stages.last_mut() {
                Some(stage) if is_known => stage.steps.end += 1,
                Some(stage) if let Some(order) = write_order(&routes) => {
                    *stage = Stage { steps: stage.steps.start..at + 1, order };
                }
                _ => {
                    routes = vec![ends];
                    let order = write_order(&routes).unwrap_or_default();
                    schedule.stages.push(Stage { steps: at..at + 1, order });
                }
            }
        }
        Ok(schedule)
    }

    pub(super) fn most_writes(&self, state: usize) -> usize {
        self.stages.iter().filter(|stage| stage.order.contains(&state)).count()
    }

    /// Every point at which something is left to do, from the start on.
    fn points(&self) -> impl Iterator<Item = Point> {
        let stages = self.stages.iter().enumerate();
        stages.flat_map(|(at, stage)| (0..stage.order.len()).map(move |written| (at, written)))
    }

    /// Runs from the first point that `states` can be at. If there is none, the error is that of
    /// a run from the start. No step is skipped unless the migration is known to have begun.
    pub(super) fn resume(&self, states: &States, has_begun: bool) -> Result<Run> {
        self.run(states, (0, 0)).or_else(|error| {
            let later = self.points().skip(1).chain([(self.stages.len(), 0)]);
            let mut runs = later.filter_map(|point| self.run(states, point).ok());
            let mut run = runs.find(|run| has_begun || !run.has_skipped).ok_or(error)?;
            let is_applied = run.stages.iter().all(|(_, written)| written.is_empty());
            run.report.progress =
                if is_applied { Progress::AlreadyApplied } else { Progress::Interrupted };
            Ok(run)
        })
    }

    /// Fails unless a second run, after any write of `run`, would end as `run` does.
    pub(super) fn rehearse(&self, start: &States, run: &Run) -> Result<()> {
        let Some((goal, _)) = run.stages.last() else { return Ok(()) };
        let is_goal =
            |indexes: &[Index]| indexes.iter().zip(&goal.indexes).all(|(a, b)| a.is_same(b));
        let writes =
            run.stages.iter().flat_map(|(after, all)| all.iter().map(move |it| (after, *it)));
        let (mut writes, mut stored) = (writes.peekable(), start.clone());
        while let Some((after, state)) = writes.next() {
            stored.indexes[state] = after.indexes[state].clone();
            let is_safe = match self.points().find_map(|point| self.run(&stored, point).ok()) {
                Some(again) => again.stages.last().is_some_and(|(end, _)| is_goal(&end.indexes)),
                None => writes.peek().is_none(),
            };
            if !is_safe {
                return Err(about_state(
                    refused(
                        "a second run could not tell that this state was migrated, as after a \
                         swap, and would change it again; give the first step on it the `id` of \
                         an object that it moves",
                    ),
                    &stored.names[state],
                ));
            }
        }
        Ok(())
    }

    /// Does all that comes after `point`, and fails unless the states show all that comes before.
    fn run(&self, start: &States, (first, written): Point) -> Result<Run> {
        let (mut states, mut run) = (start.clone(), Run::default());
        let count = self.steps.len();
        let earlier = self.stages.get(first).map_or(count, |stage| stage.steps.start);
        let mut skipped: Vec<usize> = (0..earlier).collect();
        for (number, stage) in self.stages.iter().enumerate().skip(first) {
            let (done, rest) = stage.order.split_at(if number == first { written } else { 0 });
            let before = states.indexes.clone();
            for at in stage.steps.clone() {
                let Placed { step, ends: [from, to] } = self.steps[at];
                let result = match &step.operation {
                    _ if done.contains(&from) => {
                        skipped.push(at);
                        continue;
                    }
                    _ if !states.indexes[from].exists
                        && states.indexes[from].modules.is_empty() =>
                    {
                        let message = format!("{}: there is no state", states.names[from]);
                        Err(Error::new(ErrorKind::NotFound, message))
                    }
                    Operation::Move(what) if done.contains(&to) => {
                        states.send(step, what, [from, to], false, &mut run.report).and_then(
                            |left| evidence::check_arrived(&self.steps, at, &left, &states, done),
                        )
                    }
                    _ => evidence::check_not_nested(&self.steps[at], &states)
                        .and_then(|()| states.apply(step, [from, to], &mut run.report)),
                };
                let explain =
                    |error| evidence::explain(error, &self.steps[at], &states, at + 1 == count);
                result.map_err(|error| about_step(explain(error), at, count))?;
            }
            let mut changed = Vec::new();
            for &state in rest {
                changed.extend(states.settle(state, &before[state])?.then_some(state));
            }
            run.stages.push((states.clone(), changed));
        }
        run.has_skipped = !skipped.is_empty();
        match evidence::are_done(&self.steps, &skipped, &states) {
            true => Ok(run),
            false => Err(refused("the earlier steps have not been applied")),
        }
    }
}

fn about_step(error: Error, at: usize, count: usize) -> Error {
    if count > 1 { error.about(format_args!("step {}", at + 1)) } else { error }
}

/// The states of `routes`, with destinations before their sources. `None` if there is a circle.
fn write_order(routes: &[Ends]) -> Option<Vec<usize>> {
    let mut waiting: Vec<usize> = routes.iter().flatten().copied().collect();
    waiting.sort_unstable();
    waiting.dedup();
    let mut order = Vec::new();
    while !waiting.is_empty() {
        let is_ready = |state: &usize| {
            !routes.iter().any(|[from, to]| from == state && to != state && waiting.contains(to))
        };
        let next = waiting.iter().position(is_ready)?;
        order.push(waiting.remove(next));
    }
    Some(order)
}
