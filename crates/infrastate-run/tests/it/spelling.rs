//! Unquoted scalars reach the places that want text as they were written.

use std::sync::{Arc, Mutex};

use infrastate_cty::Value;
use infrastate_run::{Completion, Definition, Project, Request, Result, Runner, async_trait};
use proptest::prelude::*;

/// Notes what it makes of each unit's definition.
#[derive(Clone)]
struct Probe(fn(&Definition<'_>) -> String, Arc<Mutex<String>>);

#[async_trait]
impl Runner for Probe {
    fn name(&self) -> &str {
        "probe"
    }

    fn output_keys(&self) -> &[&str] {
        &["value"]
    }

    fn configure(&self, unit: &Definition<'_>) -> Value {
        *self.1.lock().unwrap() = self.0(unit);
        Value::null()
    }

    async fn update(&self, _: &Request) -> Result<Completion> {
        Ok(Completion::new())
    }

    async fn destroy(&self, _: &Request) -> Result<()> {
        Ok(())
    }
}

/// What `look` sees of `unit`, in an environment that has `values`.
fn probe(values: &str, unit: &str, look: fn(&Definition<'_>) -> String) -> String {
    let text = format!(
        r#"{{"project": "p", "environments": {{"e": {values}}}, "units": {{"u": {unit}}}}}"#
    );
    let probe = Probe(look, Arc::default());
    let builder = Project::builder().with_runner(probe.clone()).with_environment("e");
    builder.parse("p.yaml", text).unwrap();
    probe.1.lock().unwrap().clone()
}

fn spellings(unit: &Definition<'_>) -> String {
    let all = unit.spellings().into_iter().map(|(path, text)| format!("{path}={text}"));
    all.collect::<Vec<_>>().join(" ")
}

fn setting(unit: &Definition<'_>) -> String {
    unit.settings().require("probe").unwrap().as_written().value().to_json().unwrap()
}

#[test]
fn only_what_a_value_has_lost_is_a_spelling() {
    let args = "{a: 004211998877, b: 2.10, c: True, d: 0x1F, e: 1e3, f: +1, g: [1, {h: .5}],
        n: 12, o: 2.5, p: true, q: '007', r: ~, s: !!int 007, t: no}";
    assert_eq!(
        probe("{}", &format!("{{probe, args: {args}}}"), spellings),
        "a=004211998877 b=2.10 c=True d=0x1F e=1e3 f=+1 g[1].h=.5"
    );
    let json = r#"{"probe": null, "args": {"a": 2.10, "b": [1E3, 7, true]}}"#;
    assert_eq!(probe("{}", json, spellings), "a=2.10 b[0]=1E3");
}

#[test]
fn a_spelling_follows_anchors_and_the_environment() {
    let values = "{v: &v 2.10, base: &base {id: 007}, list: [1.0]}";
    let unit = "{probe, args: {<<: *base, alias: *v, one: '${{ environment.v }}',
        deep: {all: '${{ environment.list }}'}, part: '${{ environment.base.id }}'}}";
    assert_eq!(
        probe(values, unit, spellings),
        "alias=2.10 deep.all[0]=1.0 id=007 one=2.10 part=007"
    );
}

#[test]
fn settings_keys_and_longer_texts_keep_it() {
    let unit = "{args: {tag: 1.20, n: 3}, probe: {a: 2.10, b: '${{ environment.v }}', 1.10: False,
        *v : 1, c: 'v${{ environment.v }}-${{ tag }}-${{ n }}'}}";
    assert_eq!(
        probe("{v: &v 3.10}", unit, setting),
        r#"{"1.10":"False","3.10":"1","a":"2.10","b":"3.10","c":"v3.10-1.20-${{ n }}"}"#
    );
}

#[test]
fn an_outputs_value_keeps_it_where_its_type_says_string() {
    let unit = "{probe, args: {tag: 1.20}, outputs: {a: {type: string, value: '${{ tag }}'},
        b: {type: 'object({n=number, s=list(string)})', value: {n: 2.10, s: [2.10]}}}}";
    let values = |unit: &Definition<'_>| {
        unit.outputs().iter().map(|(_, keys)| keys.value().to_json().unwrap()).collect()
    };
    assert_eq!(probe("{}", unit, values), r#"{"value":"1.20"}{"value":{"n":2.1,"s":["2.10"]}}"#);
}

#[test]
fn names_keep_it() {
    let text = "{project: 2.10, previously: 007, environments: {1.0: },
        units: {01: {probe}, 02: {probe, depends_on: 01}}}";
    let builder = Project::builder().with_runner(Probe(spellings, Arc::default()));
    let project = builder.with_environment("1.0").parse("p.yaml", text).unwrap();
    assert_eq!((project.name(), project.previous_name()), ("2.10", Some("007")));
    assert_eq!(project.graph().unit("02").unwrap().dependencies().next().unwrap().id(), "01");
}

proptest! {
    #![proptest_config(infrastate_test_support::seeded(128))]

    #[test]
    fn any_scalar_is_read_as_it_was_written(
        text in r"[-+]?[0-9]{1,24}(\.[0-9]{0,4})?([eE][-+]?[0-9]{1,2})?|0[xo][0-7]{1,6}|True|FALSE",
    ) {
        let unit = format!("{{probe: [{text}, '${{{{ environment.v }}}}', '<${{{{ environment.v }}}}>']}}");
        let read = probe(&format!("{{v: {text}}}"), &unit, setting);
        prop_assert_eq!(read, format!(r#"["{text}","{text}","<{text}>"]"#));
    }
}
