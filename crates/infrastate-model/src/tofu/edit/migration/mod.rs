//! Steps over several states, applied once.

mod evidence;
mod file;
mod schedule;

use std::collections::BTreeMap;

use bytes::Bytes;

pub use self::evidence::Evidence;
pub use self::file::{Declaration, Location};
use self::schedule::Schedule;
use super::render::render;
use super::states::States;
use super::step::Operation;
use super::{Prepared, Progress, Report, Step, refused};
use crate::{Error, Result};

/// The most steps in a migration. Telling whether it was applied compares each with each.
const MOST_STEPS: usize = 10_000;

/// Steps over one or more named states that are applied once, however often they are run.
///
/// A source that is missing may have been moved, or be misspelt. So a step counts as applied only
/// with [`Evidence`] that the migration has run. The states then show how far it got.
///
/// ```
/// use infrastate_model::tofu::edit::{Migration, Progress, Step};
///
/// let app = r#"{"version":4,"serial":1,"resources":[
///     {"module":"module.db","mode":"managed","type":"aws_db","name":"main","instances":[{}]}]}"#;
/// let step = Step::mv("module.db".parse()?, "module.db".parse()?);
/// let split = Migration::new([step.with_state("app").with_to_state("data")]);
///
/// // The destination does not exist yet, and is written first.
/// let prepared = split.prepare([("app", Some(app.into())), ("data", None)])?;
/// let writes: Vec<_> = prepared.writes().collect();
/// assert_eq!((writes[0].0, writes[1].0), ("data", "app"));
///
/// // After a crash between the two writes, only the second is left to do.
/// let rest = split.prepare([("app", Some(app.into())), ("data", Some(writes[0].1.clone()))])?;
/// assert_eq!(rest.report().progress(), Progress::Interrupted);
/// assert!(rest.writes().eq([writes[1]]));
/// # Ok::<(), infrastate_model::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Migration {
    declarations: Vec<Declaration>,
    steps: Vec<Step>,
}

impl Migration {
    /// A migration of `steps`, which are applied in order.
    pub fn new(steps: impl IntoIterator<Item = Step>) -> Self {
        Self { declarations: Vec::new(), steps: steps.into_iter().collect() }
    }

    /// The states that its file declares, by name. There are none unless it was read from a file.
    pub fn declarations(&self) -> &[Declaration] {
        &self.declarations
    }

    /// The steps.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Works out what is left to do on `states`: each one's name, and its file if it exists.
    ///
    /// Every step must find its source. An object that its destination holds too, with an equal
    /// record, only leaves the source.
    ///
    /// Fails as [`Editor`](super::Editor) does, naming the step. It also refuses a migration that
    /// would change its own result again, such as a swap, until a step has an
    /// [id](Step::with_id) by which the second run can be told from the first.
    pub fn prepare<'a>(
        &self,
        states: impl IntoIterator<Item = (&'a str, Option<Bytes>)>,
    ) -> Result<Prepared> {
        self.resume(states, Evidence::Nothing)
    }

    /// As [`prepare`](Self::prepare), given what is known of an earlier run.
    pub fn resume<'a>(
        &self,
        states: impl IntoIterator<Item = (&'a str, Option<Bytes>)>,
        evidence: Evidence,
    ) -> Result<Prepared> {
        self.check()?;
        if evidence == Evidence::Finished {
            let report = Report { progress: Progress::AlreadyApplied, ..Report::default() };
            return Ok(Prepared { report, writes: Vec::new() });
        }
        let states = states.into_iter().map(|(name, bytes)| (name.to_owned(), bytes));
        let states = States::read(states.collect())?;
        let schedule = Schedule::new(&self.steps, &states.names)?;
        let mut run = schedule.resume(&states, evidence == Evidence::Begun)?;
        schedule.rehearse(&states, &run)?;

        let (mut writes, mut crossings) = (Vec::new(), BTreeMap::new());
        for (after, written) in &run.stages {
            for &state in written {
                let (bytes, own) = render(after, state)?;
                writes.push((after.names[state].clone(), bytes));
                crossings.insert(state, own);
            }
        }
        run.report.crossings = crossings.into_values().flatten().collect();
        Ok(Prepared { report: run.report, writes })
    }

    /// How often a whole run writes each of the states `names`, at most.
    pub fn most_writes(&self, names: &[String]) -> Result<Vec<usize>> {
        let schedule = Schedule::new(&self.steps, names)?;
        Ok((0..names.len()).map(|state| schedule.most_writes(state)).collect())
    }

    /// Whether `bytes`, as the state `name`, hold the source of each step on that state, apart from
    /// what the steps themselves put there.
    ///
    /// A missing source that an earlier revision holds is not misspelt: see [`Evidence::Begun`].
    pub fn finds_sources(&self, name: &str, bytes: Option<Bytes>) -> Result<bool> {
        let states = States::read(vec![(name.to_owned(), bytes)])?;
        Ok(evidence::finds_sources(&self.steps, name, &states.indexes[0]))
    }

    fn check(&self) -> Result<()> {
        if self.steps.len() > MOST_STEPS {
            return Err(Error::invalid(format_args!("a migration has at most {MOST_STEPS} steps")));
        }
        let is_loose =
            |step: &Step| matches!(step.operation, Operation::Taint { .. }) && step.id.is_none();
        match self.steps.iter().position(is_loose) {
            Some(at) => Err(refused(format_args!(
                "step {}: a taint or untaint in a migration needs the `id` of its object, or a \
                 later run would take the object's replacement for it",
                at + 1
            ))),
            None => Ok(()),
        }
    }
}
