//! What holds for any steps on any states.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use infrastate_model::tofu::edit::{ChangeKind, Editor, Migration, Step};
use infrastate_model::tofu::{Address, Instance, TofuState};
use infrastate_model::{CheckedState, strategies, with_serial};
use infrastate_test_support::seeded;
use proptest::collection::{btree_map, btree_set, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::migration::{addresses, after, prepare};
use super::{edited, mv, state};

const MODULES: [&str; 5] =
    ["module.m", "module.m[0]", "module.m[1]", "module.m.module.n", "module.n"];

/// Few enough that steps collide often.
fn address() -> impl Strategy<Value = String> {
    let module = prop::option::of(select(&MODULES[..]));
    (module, select(&["p", "q", "r"][..]), select(&["", "", "[0]", "[\"k\"]"][..])).prop_map(
        |(module, name, key)| {
            format!("{}x.{name}{key}", module.map_or(String::new(), |it| format!("{it}.")))
        },
    )
}

fn block(address: &str) -> String {
    address.parse::<Address>().unwrap().block().to_string()
}

/// Objects that depend on others among them.
fn objects() -> impl Strategy<Value = Vec<String>> {
    btree_map(address(), vec(any::<Index>(), 0..3), 2..10).prop_map(|objects| {
        let blocks: Vec<_> = objects.keys().map(|address| block(address)).collect();
        let line = |(address, picks): (&String, &Vec<Index>)| {
            let picked = picks.iter().map(|pick| pick.get(&blocks).as_str());
            let others: BTreeSet<_> = picked.filter(|other| *other != block(address)).collect();
            [vec![address.as_str()], others.into_iter().collect()].concat().join(" ")
        };
        objects.iter().map(line).collect()
    })
}

fn of(lineage: &str, objects: &[String]) -> Bytes {
    state(lineage, &objects.iter().map(String::as_str).collect::<Vec<_>>())
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        8 => (address(), address()).prop_map(|(from, to)| mv(&from, &to)),
        3 => (select(&MODULES[..]), select(&MODULES[..])).prop_map(|(from, to)| mv(from, to)),
        1 => Just(mv("x.*", "module.n.x.$1")),
        1 => Just(mv("*x.p[*]", "$1x.r[$2]")),
        1 => address().prop_map(|it| Step::remove([it.parse().unwrap()])),
        1 => address().prop_map(|it| Step::taint(it.parse().unwrap())),
    ]
}

fn by_id(state: &Bytes) -> BTreeMap<String, Instance> {
    let state = TofuState::from_bytes(state.clone()).unwrap();
    let id = |it: &Instance| it.attributes().unwrap().get("id").unwrap().to_string();
    let all: BTreeMap<_, _> = state.instances().iter().map(|it| (id(it), it.clone())).collect();
    assert_eq!(all.len(), state.instances().len(), "an object is there twice");
    all
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn no_edit_loses_or_duplicates_an_object_or_a_dependency(
        objects in objects(),
        steps in vec(step(), 1..25),
    ) {
        let before = of("s", &objects);
        let mut editor = Editor::from_bytes(before.clone()).unwrap();
        for step in &steps {
            let unchanged = editor.clone();
            if editor.apply(step).is_err() {
                prop_assert_eq!(editor.to_bytes().unwrap(), unchanged.to_bytes().unwrap());
            }
        }
        let after = editor.to_bytes().unwrap();
        CheckedState::from_bytes(after.clone()).unwrap();
        let (old, new) = (by_id(&before), by_id(&after));
        let removals = editor.report().changes().iter().filter(|it| it.kind() == ChangeKind::Remove);
        prop_assert_eq!(new.len() + removals.count(), old.len());

        for (id, object) in &new {
            let dependencies = object.dependencies();
            prop_assert_eq!(BTreeSet::from_iter(&dependencies).len(), dependencies.len());
            let had = old[id].dependencies();
            prop_assert!(!had.is_empty() || dependencies.is_empty());
            let needed = old.iter().filter(|(_, it)| had.contains(&it.address().block().to_string()));
            for block in needed.filter_map(|(id, _)| Some(new.get(id)?.address().block())) {
                let is_kept = dependencies.contains(&block.to_string()) || block == object.address().block();
                prop_assert!(is_kept, "{id} no longer depends on {block}");
            }
        }
    }

    #[test]
    fn a_move_and_its_reverse_give_the_first_state(objects in objects(), pick: Index, kind in 0..4) {
        let before = of("s", &objects);
        let address: Address = pick.get(&objects).split(' ').next().unwrap().parse().unwrap();
        let (from, to) = match (kind, address.module().first()) {
            (0, Some(module)) => (module.to_string(), "module.new[\"a\"]".to_owned()),
            (1, _) => (address.without_key().to_string(), "module.new.x.new".to_owned()),
            (2, _) => (address.to_string(), address.clone().with_key(7).to_string()),
            _ => (address.to_string(), "x.new[3]".to_owned()),
        };
        let moved = edited(before.clone(), &[mv(&from, &to)]).unwrap();
        let back = with_serial(edited(moved, &[mv(&to, &from)]).unwrap(), 1).unwrap();
        let [back, before] = [back, before].map(|it| TofuState::from_bytes(it).unwrap());
        let content = |state: &TofuState| -> Vec<_> {
            let parts = |it: &Instance| (it.address().clone(), it.attributes().unwrap(), it.dependencies());
            state.instances().iter().map(parts).collect()
        };
        prop_assert_eq!(content(&back), content(&before));
    }

    #[test]
    fn any_state_moves_to_another_and_back_unchanged(state in strategies::tofu_state()) {
        prop_assume!(!state.instances().is_empty());
        let states = vec![Some(with_serial(state.to_json().unwrap(), 1).unwrap()), None];
        let run = |states: &Vec<_>, step: Step| {
            let prepared = prepare(&Migration::new([step]), states).unwrap();
            after(&prepared, 2, states)
        };
        let away = run(&states, mv("*", "module.away.$1").with_state("a").with_to_state("b"));
        let back = run(&away, mv("module.away.*", "$1").with_state("b").with_to_state("a"));
        let read = |bytes: &Option<Bytes>| {
            serde_json::from_slice::<serde_json::Value>(&with_serial(bytes.as_ref().unwrap(), 1).unwrap()).unwrap()
        };
        prop_assert_eq!(read(&back[0]), read(&states[0]));
    }

    #[test]
    fn a_migration_that_stops_anywhere_loses_nothing_and_is_finished_by_the_next_run(
        contents in vec(btree_set(address(), 1..6), 3),
        picks in vec((0..3_usize, 0..3_usize, any::<Index>(), address()), 1..6),
    ) {
        let names = ["a", "b", "c"];
        let states: Vec<_> =
            (0..3).map(|at| Some(of(names[at], &Vec::from_iter(contents[at].clone())))).collect();
        let (mut steps, mut now) = (Vec::new(), addresses(&states));
        for (from, to, pick, address) in picks {
            let Some(source) = now[from].get(pick.index(now[from].len().max(1))) else { continue };
            steps.push(mv(source, &address).with_state(names[from]).with_to_state(names[to]));
            match prepare(&Migration::new(steps.clone()), &states) {
                Ok(prepared) if prepared.writes().len() > 0 => now = addresses(&after(&prepared, 99, &states)),
                _ => drop(steps.pop()),
            }
        }
        let ids = |states: &Vec<Option<Bytes>>| -> BTreeSet<_> {
            states.iter().flatten().flat_map(|state| by_id(state).into_keys()).collect()
        };
        let places = |states: &Vec<Option<Bytes>>| -> Vec<Vec<_>> {
            let place = |(id, it): (String, Instance)| (id, it.address().clone());
            states.iter().flatten().map(|state| by_id(state).into_iter().map(place).collect()).collect()
        };
        let migration = Migration::new(steps);
        let prepared = prepare(&migration, &states).unwrap();
        let done = places(&after(&prepared, 99, &states));
        prop_assert_eq!(done.concat().len(), ids(&states).len());
        for count in 0..=prepared.writes().len() {
            let halfway = after(&prepared, count, &states);
            prop_assert_eq!(ids(&halfway), ids(&states));
            let rest = super::migration::resume(&migration, &halfway);
            // Once all is done, a refusal changes nothing either.
            if rest.is_err() && count == prepared.writes().len() {
                continue;
            }
            let rest = rest.unwrap();
            prop_assert_eq!(&places(&after(&rest, 99, &halfway)), &done);
        }
    }
}
