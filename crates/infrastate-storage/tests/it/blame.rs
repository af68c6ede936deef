//! `blame` beside a replay that goes forwards, and knows what each step did.

use std::collections::BTreeMap;

use infrastate_storage::inspect::{self, Blame, InspectOptions, Origin};
use infrastate_storage::{Engine, ErrorKind, PruneOptions, StateStorage, WriteOptions};
use infrastate_test_support::seeded;
use proptest::prelude::*;

use crate::{key, memory};

/// The module, the name and the key of each place that an object can have.
const PLACES: [(&str, &str, Option<usize>); 5] = [
    ("", "a", None),
    ("", "b", Some(0)),
    ("", "b", Some(1)),
    ("module.m", "a", None),
    ("module.m", "c", None),
];
const ATTRIBUTES: [&str; 3] = ["size", "tags.Team", "zones[0]"];

#[derive(Clone, Debug)]
enum Step {
    Set {
        place: usize,
        attribute: usize,
        value: u8,
    },
    /// Creates an object, which replaces any that is there.
    Create(usize),
    Destroy(usize),
    /// Moves each of two objects to the other's place, and may change one in the same revision.
    Swap(usize, usize, Option<u8>),
    /// Moves an object away, and creates another in its place.
    Succeed(usize, usize),
    Reformat,
    Remove,
    NewLineage,
}

/// The id is the revision that created it. Each value comes with the revision that set it.
#[derive(Clone)]
struct Object {
    id: u64,
    values: [(u8, u64); 3],
}

#[derive(Default)]
struct Replay {
    objects: [Option<Object>; 5],
    /// The last revision that followed a removal or began a lineage.
    reborn: u64,
    revision: u64,
    lineage: u64,
    layout: usize,
}

fn step() -> impl Strategy<Value = Step> {
    let place = || 0..PLACES.len();
    prop_oneof![
        8 => (place(), 0..3_usize, 0..3_u8)
            .prop_map(|(place, attribute, value)| Step::Set { place, attribute, value }),
        6 => place().prop_map(Step::Create),
        1 => place().prop_map(Step::Destroy),
        6 => (place(), place(), prop::option::of(0..3_u8)).prop_map(|(a, b, v)| Step::Swap(a, b, v)),
        2 => (place(), place()).prop_map(|(a, b)| Step::Succeed(a, b)),
        2 => Just(Step::Reformat),
        1 => prop_oneof![Just(Step::Remove), Just(Step::NewLineage), Just(Step::Reformat)],
    ]
}

impl Replay {
    async fn take(&mut self, step: Step, storage: &Engine) {
        let options = WriteOptions::new().with_force(true);
        if matches!(step, Step::Remove) && storage.remove(&key(), options.clone()).await.unwrap() {
            self.revision += 1;
        }
        self.revision += 1;
        let (now, objects) = (self.revision, &mut self.objects);
        let new = Object { id: now, values: [(0, now); 3] };
        let set = |object: &mut Option<Object>, attribute: usize, value| {
            let slot = object.as_mut().map(|object| &mut object.values[attribute]);
            slot.into_iter().filter(|slot| slot.0 != value).for_each(|slot| *slot = (value, now));
        };
        match step {
            Step::Set { place, attribute, value } => set(&mut objects[place], attribute, value),
            Step::Create(place) => objects[place].get_or_insert(new).id = now,
            Step::Destroy(place) => objects[place] = None,
            Step::Swap(a, b, value) => {
                objects.swap(a, b);
                value.into_iter().for_each(|value| set(&mut objects[a], 0, value));
            }
            Step::Succeed(a, b) if a != b && objects[a].is_some() => {
                objects[b] = objects[a].replace(new);
            }
            Step::Succeed(..) => {}
            Step::Reformat => self.layout += 1,
            Step::Remove | Step::NewLineage => {
                self.lineage += u64::from(matches!(step, Step::NewLineage));
                self.reborn = now;
            }
        }
        let options = options.with_operator(format!("writer {now}"));
        storage.write(&key(), self.text().into(), options).await.unwrap();
    }

    fn text(&self) -> String {
        let mut resources = BTreeMap::<_, Vec<String>>::new();
        for ((module, name, key), object) in PLACES.iter().zip(&self.objects) {
            let Some(Object { id, values: [(size, _), (team, _), (zone, _)] }) = object else {
                continue;
            };
            let key = key.map(|key| format!(r#""index_key":{key},"#)).unwrap_or_default();
            resources.entry((module, name)).or_default().push(format!(
                r#"{{{key}"attributes":{{"id":"d-{id}","size":{size},"tags":{{"Team":"t{team}"}},"zones":[{zone}]}}}}"#
            ));
        }
        let resources = resources.into_iter().map(|((module, name), instances)| {
            let module = if module.is_empty() { String::new() } else { format!(r#""module":"{module}","#) };
            let instances = instances.join(",");
            match self.layout % 3 {
                2 => format!(r#"{{"instances":[{instances}],{module}"mode":"managed","name":"{name}","type":"disk"}}"#),
                _ => format!(r#"{{{module}"mode":"managed","type":"disk","name":"{name}","instances":[{instances}]}}"#),
            }
        });
        let Self { revision, lineage, .. } = self;
        let resources = resources.collect::<Vec<_>>().join(",");
        let text = format!(
            r#"{{"version":4,"serial":{revision},"lineage":"{lineage}","resources":[{resources}]}}"#
        );
        if self.layout % 3 == 1 { text.replace(',', ",\n  ") } else { text }
    }
}

fn address((module, name, key): (&str, &str, Option<usize>)) -> String {
    let key = key.map(|key| format!("[{key}]")).unwrap_or_default();
    format!("{module}.disk.{name}{key}").trim_start_matches('.').to_owned()
}

async fn blame(storage: &Engine, address: &str) -> infrastate_storage::Result<Blame> {
    inspect::blame(storage, &key(), address, InspectOptions::new()).await
}

async fn compare(steps: Vec<Step>, keep: Option<u64>) {
    let (storage, mut replay) = (memory(), Replay::default());
    for step in steps {
        replay.take(step, &storage).await;
    }
    let mut floor = 1;
    if let Some(keep) = keep {
        floor += storage.prune(&key(), PruneOptions::new(keep)).await.unwrap();
    }
    for (place, object) in PLACES.into_iter().zip(&replay.objects) {
        let found = blame(&storage, &address(place)).await;
        let Some(object) = object else {
            assert_eq!(found.unwrap_err().kind(), ErrorKind::NotFound);
            continue;
        };
        let set_in = ATTRIBUTES.into_iter().zip(object.values.map(|(_, revision)| revision));
        let expected = [("id", object.id)].into_iter().chain(set_in).map(|(name, revision)| {
            let revision = revision.max(replay.reborn).max(floor);
            (name.to_owned(), format!("writer {revision}"), revision == floor && floor > 1)
        });
        let found = found.unwrap();
        let lines = found.attributes().iter().map(|it| {
            (it.path().to_string(), it.revision().operator().unwrap().to_owned(), it.may_be_older())
        });
        assert_eq!(lines.collect::<Vec<_>>(), expected.collect::<Vec<_>>(), "{place:?}");
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn blame_agrees_with_a_replay(
        steps in prop::collection::vec(step(), 1..30),
        keep in prop::option::weighted(0.3, 1..12_u64),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        runtime.block_on(compare(steps, keep));
    }
}

#[tokio::test]
async fn a_history_of_several_pages_is_followed_to_its_start() {
    let (storage, mut replay) = (memory(), Replay::default());
    replay.take(Step::Create(0), &storage).await;
    for nth in 2..=260 {
        let step = if nth == 132 { Step::Swap(0, 3, Some(1)) } else { Step::Create(4) };
        replay.take(step, &storage).await;
    }
    let found = blame(&storage, "module.m.disk.a").await.unwrap();
    assert!(found.attributes().iter().all(|it| it.revision().number() == Some(1)));
    let [moved] = found.moves() else { panic!("{found:?}") };
    assert_eq!((moved.from(), moved.revision()), ("disk.a", 132));
    assert!(matches!(found.origin(), Origin::Added));

    let earlier = InspectOptions::new().with_revision(131);
    let found = inspect::blame(&storage, &key(), "disk.a.id", earlier.clone()).await.unwrap();
    assert_eq!((found.attributes().len(), found.moves().len()), (1, 0));
    let id = inspect::get(&storage, &key(), "disk.a.id", earlier).await.unwrap();
    assert_eq!(id.as_str(), Some("d-1"));
}
