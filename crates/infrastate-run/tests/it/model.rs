//! Random edits and operations, held against a model of a few lines.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::sample::subsequence;

use crate::fake::{Mood, World, all, lines};

const UNITS: [usize; 5] = [0, 1, 2, 3, 4];

#[derive(Clone, Debug)]
enum Step {
    /// Sets a unit's output, another argument, and which earlier units it reads.
    Edit(usize, Spec),
    Remove(usize),
    TouchSource(usize),
    TouchState(usize),
    Drift(usize),
    Preview,
    Up {
        only: Option<Vec<usize>>,
        failing: Vec<usize>,
    },
    Destroy {
        failing: Vec<usize>,
    },
}

#[derive(Clone, Debug)]
struct Spec {
    out: u8,
    other: u8,
    reads: Vec<usize>,
}

/// Arguments, source, and the values of the inputs.
type Given = (u8, u8, u32, Vec<(usize, u8)>);

#[derive(Default)]
struct Deployed {
    /// `None` unless the last run succeeded.
    given: Option<Given>,
    is_disturbed: bool,
    uses: BTreeSet<usize>,
}

#[derive(Default)]
struct Model {
    file: BTreeMap<usize, Spec>,
    sources: [u32; UNITS.len()],
    deployed: BTreeMap<usize, Deployed>,
}

impl Model {
    fn reads(&self, unit: usize) -> Vec<usize> {
        let reads = self.file[&unit].reads.iter().copied();
        reads.filter(|read| *read < unit && self.file.contains_key(read)).collect()
    }

    fn text(&self) -> String {
        let units = self.file.iter().map(|(&unit, Spec { out, other, .. })| {
            let inputs: String = self.reads(unit).iter().map(|n| format!("i{n}: u{n}.out,")).collect();
            format!("u{unit}: {{fake: {unit}, args: {{out: {out}, other: {other}}}, inputs: {{{inputs}}}, outputs: {{out: number}}}},")
        });
        units.collect()
    }

    fn must_run(&self, unit: usize, given: &Given) -> bool {
        self.deployed
            .get(&unit)
            .is_none_or(|last| last.is_disturbed || last.given.as_ref() != Some(given))
    }

    fn given(&self, unit: usize, output: impl Fn(usize) -> Option<u8>) -> Option<Given> {
        let inputs = self.reads(unit).into_iter().map(|read| Some((read, output(read)?)));
        let spec = &self.file[&unit];
        Some((spec.out, spec.other, self.sources[unit], inputs.collect::<Option<_>>()?))
    }

    fn preview(&self) -> Vec<usize> {
        let given = |unit| self.given(unit, |read| Some(self.file[&read].out)).unwrap();
        self.file.keys().copied().filter(|&unit| self.must_run(unit, &given(unit))).collect()
    }

    fn up(&mut self, chosen: &[usize], failing: &[usize]) -> Vec<usize> {
        let (mut ran, mut stopped) = (Vec::new(), BTreeSet::new());
        for unit in self.file.keys().copied().collect::<Vec<_>>() {
            let reads = BTreeSet::from_iter(self.reads(unit));
            let given = self.given(unit, |read| Some(self.deployed.get(&read)?.given.as_ref()?.0));
            if !reads.is_disjoint(&stopped) || (chosen.contains(&unit) && given.is_none()) {
                stopped.insert(unit);
            } else if let Some(given) = given.filter(|_| chosen.contains(&unit)) {
                let must_run = self.must_run(unit, &given);
                ran.extend(must_run.then_some(unit));
                let last = self.deployed.entry(unit).or_default();
                if must_run && failing.contains(&unit) {
                    last.given = None;
                    last.uses.extend(reads);
                    stopped.insert(unit);
                } else {
                    *last = Deployed { given: Some(given), is_disturbed: false, uses: reads };
                }
            }
        }
        ran
    }

    fn destroy(&mut self, failing: &[usize]) -> Vec<usize> {
        let mut ran = Vec::new();
        for unit in UNITS.into_iter().rev() {
            let is_used = self.deployed.values().any(|other| other.uses.contains(&unit));
            if let Some(last) = self.deployed.get_mut(&unit).filter(|_| !is_used) {
                ran.insert(0, unit);
                last.given = None;
                self.deployed.retain(|each, _| *each != unit || failing.contains(each));
            }
        }
        ran
    }

    fn disturb(&mut self, unit: usize) {
        self.deployed.entry(unit).and_modify(|last| last.is_disturbed = true);
    }
}

fn spec() -> impl Strategy<Value = Spec> {
    (0..2_u8, 0..2_u8, subsequence(UNITS.to_vec(), 0..4)).prop_map(|(out, other, reads)| Spec {
        out,
        other,
        reads,
    })
}

fn step() -> impl Strategy<Value = Step> {
    let (unit, some) = (|| 0..UNITS.len(), |most| subsequence(UNITS.to_vec(), 0..=most));
    prop_oneof![
        4 => (unit(), spec()).prop_map(|(unit, spec)| Step::Edit(unit, spec)),
        1 => unit().prop_map(Step::Remove),
        1 => unit().prop_map(Step::TouchSource),
        1 => unit().prop_map(Step::TouchState),
        1 => unit().prop_map(Step::Drift),
        1 => Just(Step::Preview),
        6 => (prop::option::weighted(0.3, some(3)), some(1)).prop_map(|(only, failing)| Step::Up { only, failing }),
        1 => some(1).prop_map(|failing| Step::Destroy { failing }),
    ]
}

/// The units whose runner was called, which the model expects too.
async fn play(world: &World, model: &mut Model, step: Step) -> (Vec<usize>, Vec<usize>) {
    let name = |unit: &usize| format!("u{unit}");
    let (on, options) = (world.with(&model.text()), all().with_concurrency(3));
    let mut expected = Vec::new();
    match step {
        Step::Edit(unit, spec) => drop(model.file.insert(unit, spec)),
        Step::Remove(unit) => drop(model.file.remove(&unit)),
        Step::TouchSource(unit) => {
            model.sources[unit] += 1;
            world.facts().sources.insert(name(&unit), model.sources[unit]);
        }
        Step::TouchState(unit) => {
            world.write_state(&name(&unit)).await;
            model.disturb(unit);
        }
        Step::Drift(unit) => {
            world.set(&name(&unit), Mood::Drifted);
            lines(on.refresh(options).await);
            expected.extend(model.file.keys().filter(|unit| model.deployed.contains_key(unit)));
            expected.contains(&unit).then(|| model.disturb(unit));
        }
        Step::Preview => {
            lines(on.preview(options.with_changed_only(true)).await);
            expected = model.preview();
        }
        Step::Up { only, failing } => {
            failing.iter().for_each(|unit| world.set(&name(unit), Mood::Fail));
            let mut chosen = only.unwrap_or(UNITS.to_vec());
            chosen.retain(|unit| model.file.contains_key(unit));
            let report = on.up(options.with_only(chosen.iter().map(name))).await.unwrap();
            expected = model.up(&chosen, &failing);
            let removed = model.deployed.keys().filter(|unit| !model.file.contains_key(unit));
            assert_eq!(report.removed(), removed.map(name).collect::<Vec<_>>());
        }
        Step::Destroy { failing } => {
            failing.iter().for_each(|unit| world.set(&name(unit), Mood::Fail));
            // A state with no record fails its unit, and nothing waits for that.
            lines(on.destroy(options.with_destroy_removed(true)).await);
            expected = model.destroy(&failing);
        }
    }
    world.calm();
    assert!(world.facts().deployed.iter().cloned().eq(model.deployed.keys().map(name)));
    let calls = world.calls().into_iter().map(|call| call[call.len() - 1..].parse().unwrap());
    let mut calls: Vec<usize> = calls.collect();
    calls.sort_unstable();
    (calls, expected)
}

proptest! {
    #![proptest_config(infrastate_test_support::seeded(48))]

    #[test]
    fn exactly_the_models_units_run(
        specs in prop::collection::vec(spec(), UNITS.len()),
        steps in prop::collection::vec(step(), 5..25),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
        let world = World::new();
        let mut model = Model { file: UNITS.into_iter().zip(specs).collect(), ..Model::default() };
        for step in steps {
            let (calls, expected) = runtime.block_on(play(&world, &mut model, step.clone()));
            prop_assert_eq!(calls, expected, "{:?}", step);
        }
    }
}
