//! A typed address prints as text that parses to it. A migration loses no object that it does not
//! remove, and changes nothing the second time.

use infrastate_model::tofu::edit::{ChangeKind, Migration};
use infrastate_model::tofu::{Target, TofuState};

use crate::{accepted, samples};

const STATE: &str = r#"{"version":4,"serial":1,"resources":[
{"mode":"managed","type":"a","name":"b","instances":[{"attributes":{"id":"1"}},{"deposed":"0a"}]},
{"mode":"managed","type":"a","name":"c","instances":[{"index_key":0,"dependencies":["a.b"]},{"index_key":"k"}]},
{"module":"module.m[0]","mode":"data","type":"a","name":"b","instances":[{"dependencies":["a.c"]}]}],
"check_results":[{"object_kind":"resource","config_addr":"a.b","objects":[{"object_addr":"a.b"}]}]}"#;

pub fn check(input: &[u8]) {
    if let Some(target) = accepted(String::from_utf8_lossy(input).parse::<Target>()) {
        assert_eq!(target.to_string().parse::<Target>().unwrap(), target);
    }

    let Some(migration) = accepted(Migration::from_bytes(input)) else { return };
    let names = migration.declarations().iter().map(|declared| declared.name());
    let mut states: Vec<_> = names.map(|name| (name, None)).collect();
    states[0].1 = Some(STATE.into());
    let Some(prepared) = accepted(migration.prepare(states.clone())) else { return };
    for (name, bytes) in prepared.writes() {
        states.iter_mut().find(|(own, _)| *own == name).unwrap().1 = Some(bytes.clone());
    }

    let stored = states.iter().filter_map(|(_, bytes)| bytes.clone());
    let left: usize = stored.map(|it| TofuState::from_bytes(it).unwrap().addresses().count()).sum();
    let removed = prepared.report().changes().iter().filter(|it| it.kind() == ChangeKind::Remove);
    assert_eq!(left + removed.count(), 4);
    assert!(accepted(migration.prepare(states)).is_none_or(|again| again.writes().len() == 0));
}

pub fn seeds() -> Vec<Vec<u8>> {
    samples::texts(&[
        r#" module.a[ 007 ].data.b.c["e\u0301$${"]"#,
        "states: {a: {file: a}}\nsteps: [{mv: a.b, to: 'a.c[1]', id: 1}, {rm: module.m}]",
        "states: {a: {dir: a}, b: {project: p, stack: s}}\nsteps:\n\
         - {state: a, mv: 'a.*', glob: true, to: 'module.n.a.$1', to_state: b}\n\
         - {state: b, mv: module.n.a.b, to: a.d, to_state: a}\n- {state: a, taint: a.d, id: 1}",
    ])
}
