//! Checking a unit's outputs, and resolving its inputs.

use infrastate_cty::{Path, Type, Value};
use infrastate_resolve::{
    Entity, ErrorKind, Graph, Inclusion, Inputs, Instance, Library, Outputs, Port, Result, Wiring,
};

use crate::support::{check, from, giver, json, library, many, outputs, taker, typed};

/// The inputs of `consumer` when the unit `p` gives `value` through `port`.
fn resolve(port: Port, value: Value, consumer: Instance) -> Result<Inputs> {
    let id = consumer.id().to_owned();
    let graph = check([giver("p", port), consumer])?;
    let outputs = graph.unit("p")?.check_outputs(&Outputs::from([("out".into(), value)]))?;
    graph.unit(&id)?.resolve_inputs(|_| Some(&outputs))
}

fn checked(library: &Library, port: Port, value: Value) -> Result<Value> {
    let graph = Graph::check(library, &Wiring::from_iter([giver("p", port)]))?;
    Ok(graph.unit("p")?.check_outputs(&Outputs::from([("out".into(), value)]))?["out"].clone())
}

fn schema(name: &str, expression: &str) -> Entity {
    Entity::new(name).with_schema(expression.parse().unwrap())
}

#[test]
fn outputs_are_converted_and_only_declared_ones_are_kept() {
    let unit = Instance::new("p")
        .with_output("db", typed("object({host=string, port=optional(number, 5432)})"))
        .with_output("note", typed("string").with_required(false));
    let raw = outputs(r#"{"db": {"host": 1, "extra": true}, "note": null, "other": 1}"#);
    let checked = check([unit]).unwrap().unit("p").unwrap().check_outputs(&raw).unwrap();
    assert_eq!(checked, outputs(r#"{"db": {"host": "1", "port": 5432}}"#));
}

#[test]
fn every_bad_output_is_reported_without_its_value() {
    let bad = [
        ("absent", typed("string"), ""),
        ("claims", Port::new("server"), r#"{"$meta": {"type": "host"}, "nics": [], "cert": 1}"#),
        ("deep", Port::new("host"), r#"{"nics": [{"addrs": []}, {"addrs": "hunter2"}]}"#),
        ("flat", many("key"), r#""hunter2""#),
        ("holed", many("key"), "[1, null]"),
        ("lacking", Port::new("host"), r#"{"key": "hunter2"}"#),
        ("scalar", Port::new("host"), r#""hunter2""#),
        ("typed", typed("object({n=number})").with_multiple(true), r#"[{"n": "hunter2"}]"#),
    ];
    let mut unit = Instance::new("p");
    let mut raw = outputs(r#"{"absnet": "x"}"#);
    for (name, port, text) in bad {
        unit = unit.with_output(name, port);
        raw.extend((!text.is_empty()).then(|| (name.to_owned(), json(text).sensitive())));
    }
    let error = check([unit]).unwrap().unit("p").unwrap().check_outputs(&raw).unwrap_err();
    assert!(!format!("{error} {error:?}").contains("hunter2"));
    insta::assert_snapshot!(error);
}

#[test]
fn an_entity_meets_its_own_and_inherited_schemas_and_keeps_the_rest() {
    let base = schema("base", "object({id=string, size=object({cpus=number})})");
    let vm = schema("vm", "object({size=object({cpus=number, gb=optional(number, 8)})})")
        .with_parent(&base)
        .with_inclusion(Inclusion::many("disks", "disk"));
    let library = library()
        .with_entity(base)
        .with_entity(vm)
        .with_entity(schema("disk", "object({gb=number})"));
    let secret = Path::new().join("disks").join(0).join("gb");
    let raw =
        json(r#"{"id": 7, "size": {"cpus": "2"}, "disks": [{"gb": "10", "x": 1}], "more": 1}"#);
    let expected =
        r#"{"id": "7", "size": {"cpus": 2, "gb": 8}, "disks": [{"gb": 10, "x": 1}], "more": 1}"#;
    let value = checked(&library, Port::new("vm"), raw.sensitive_at(&secret)).unwrap();
    assert_eq!(value, json(expected).sensitive_at(&secret));

    let bad = json(r#"{"id": 7, "size": {"cpus": 2}, "disks": [{"gb": true}]}"#);
    let error = checked(&library, Port::new("vm"), bad).unwrap_err();
    let ErrorKind::InvalidValue { cause, .. } = error.faults()[0].kind() else { panic!("{error}") };
    assert_eq!(cause.path(), &secret);
    assert!(
        checked(&library, Port::new("vm"), json(r#"{"size": {"cpus": 2}, "disks": []}"#)).is_err()
    );
}

#[test]
fn a_path_goes_through_inclusions_and_then_the_schema() {
    let library = library().with_entity(schema("addr", "object({ip=string})"));
    let wiring = |source| {
        Wiring::from_iter([
            giver("p", Port::new("nic")),
            Instance::new("c").with_edge("ips", from(source)),
        ])
    };
    let graph = Graph::check(&library, &wiring("p.out.addrs.ip")).unwrap();
    let produced = outputs(r#"{"out": {"addrs": [{"ip": "a"}]}}"#);
    let inputs = graph.unit("c").unwrap().resolve_inputs(|_| Some(&produced)).unwrap();
    assert_eq!(inputs.to_map(), outputs(r#"{"ips": ["a"]}"#));
    let error = Graph::check(&library, &wiring("p.out.addrs.ipp")).unwrap_err();
    assert!(error.to_string().ends_with(r#"did you mean "ip"?"#), "{error}");
}

#[test]
fn a_plain_value_and_an_entity_with_a_schema_feed_each_other() {
    let library = library().with_entity(schema("addr", "object({ip=string})"));
    let feed = |given: Port, wanted: Port| {
        let graph = Graph::check(
            &library,
            &Wiring::from_iter([giver("p", given), taker("c", wanted, &["p.out"])]),
        )?;
        let produced = graph.unit("p")?.check_outputs(&outputs(r#"{"out": {"ip": 1}}"#))?;
        Ok::<_, infrastate_resolve::Error>(
            graph.unit("c")?.resolve_inputs(|_| Some(&produced))?.to_map(),
        )
    };
    assert_eq!(
        feed(typed("object({ip=number})"), Port::new("addr")).unwrap(),
        outputs(r#"{"in": {"ip": "1"}}"#)
    );
    assert_eq!(
        feed(Port::new("addr"), typed("object({ip=number})")).unwrap(),
        outputs(r#"{"in": {"ip": 1}}"#)
    );
    for (given, wanted) in [
        (typed("object({ip=number})"), Port::new("key")),
        (typed("object({host=number})"), Port::new("addr")),
        (Port::new("addr"), typed("string")),
        (typed("number"), typed("bool")),
        (typed("list(list(string))"), typed("set(string)")),
    ] {
        let error = feed(given, wanted).unwrap_err();
        assert!(matches!(error.faults()[0].kind(), ErrorKind::TypeMismatch { .. }), "{error}");
    }
}

#[test]
fn required_and_multiple_hold_for_values() {
    let host = || json(r#"{"nics": [{"addrs": [1, 2]}]}"#);
    let consumer = taker("c", Port::new("addr"), &["p.out.nics.addrs"])
        .with_input("key", Port::new("key"))
        .with_edge("key", from("p.out"));
    let error = resolve(Port::new("host"), host(), consumer).unwrap_err();
    let faults: Vec<_> = error.faults().iter().map(|fault| (fault.input(), fault.kind())).collect();
    assert!(matches!(
        faults[..],
        [
            (Some("in"), ErrorKind::TooManyValues { count: 2, .. }),
            (Some("key"), ErrorKind::NoValue)
        ]
    ));

    let optional = taker("c", Port::new("key").with_required(false), &["p.out"]);
    let inputs = resolve(Port::new("host"), host(), optional).unwrap();
    assert_eq!(inputs.read::<Option<u8>>("in").unwrap(), None);
    assert!(matches!(inputs.read::<u8>("in").unwrap_err().kind(), ErrorKind::NoValue));
}

#[test]
fn null_is_a_value_only_for_an_undeclared_input() {
    let give = |consumer| resolve(typed("object({a=string})"), json(r#"{"a": null}"#), consumer);
    let inputs = give(Instance::new("c").with_edge("in", from("p.out.a"))).unwrap();
    assert!(inputs.to_map()["in"].is_null());
    let error = give(taker("c", typed("string"), &["p.out.a"])).unwrap_err();
    assert!(matches!(error.faults()[0].kind(), ErrorKind::NoValue));
}

#[test]
fn a_missing_key_is_an_error_that_keeps_a_sensitive_maps_keys_secret() {
    let fail = |value| {
        let consumer = Instance::new("c").with_edge("in", from("p.out.hunter"));
        resolve(typed("map(number)"), value, consumer).unwrap_err().to_string()
    };
    assert!(fail(json(r#"{"hunter2": 1}"#)).contains("hunter2"));
    assert!(!fail(json(r#"{"hunter2": 1}"#).sensitive()).contains("hunter2"));
}

#[test]
fn only_the_inputs_that_meet_an_unknown_part_are_unknown() {
    let plan = Value::object([
        ("cidr", Value::from("a").sensitive()),
        ("id", Value::unknown(Type::String)),
    ]);
    let consumer = Instance::new("c")
        .with_edge("cidr", from("p.out.cidr"))
        .with_edge("id", from("p.out.id"))
        .with_edge("whole", from("p.out"));
    let inputs = resolve(typed("object({cidr=string, id=string})"), plan, consumer).unwrap();
    assert_eq!(inputs.unknown(), ["id", "whole"]);
    assert_eq!(inputs.to_map()["cidr"], Value::from("a").sensitive());
}

#[test]
fn a_failed_read_blames_the_edge_that_brought_the_value() {
    let consumer = taker("c", typed("any").with_multiple(true), &["p.out.a", "p.out.b"]);
    let inputs = resolve(typed("any"), json(r#"{"a": 1, "b": []}"#), consumer).unwrap();
    let error = inputs.read::<Vec<u8>>("in").unwrap_err();
    assert_eq!((error.instance(), error.edge()), (Some("c"), Some(&from("p.out.b"))));
    assert!(matches!(inputs.read::<u8>("on").unwrap_err().kind(), ErrorKind::UnknownInput { .. }));
}
