use infrastate_cty::{Path, Type, Value};
use infrastate_resolve::{
    Captured, Connection, Error, ErrorKind, Request, Source, resolve_unit_input_values,
};
use serde::Deserialize;

use crate::support::{from, json, library};

#[derive(Debug, PartialEq, Deserialize)]
struct Addr {
    ip: String,
    port: u16,
}

fn host() -> Value {
    json(
        r#"{"nics": [{"addrs": [{"ip": "a", "port": 1}, {"ip": "b", "port": 2}]},
                     {"addrs": [{"ip": "c", "port": 3}]}],
            "key": {"public": "p", "private": "hunter2"}}"#,
    )
}

fn connect(source: &str, wanted: &str) -> Connection {
    library().connect(from(source), "host", wanted).unwrap()
}

#[test]
fn values_are_borrowed_from_the_output() {
    let (host, connection) = (host(), connect("m.host.nics.addrs", "addr"));
    let last = Path::new().join("nics").join(1).join("addrs").join(0);
    let resolved = connection.apply([&host]).unwrap();
    assert_eq!(resolved.len(), 3);
    assert!(std::ptr::eq(resolved.values()[2], host.get_path(&last).unwrap()));
    assert_eq!(resolved.read_all::<Addr>().unwrap()[1], Addr { ip: "b".into(), port: 2 });
}

#[test]
fn a_mark_stays_on_just_the_field_that_had_it() {
    let host = host().sensitive_at(&Path::new().join("key").join("private"));
    let request = Request::new("machine", from("m.host"), "key", "key");
    let values = resolve_unit_input_values(&library(), &request, &[Captured::from(host)]).unwrap();
    assert_eq!(values[0].value().sensitive_paths(), [Path::new().join("private")]);
    assert!(!format!("{values:?}").contains("hunter2"));
}

#[test]
fn a_mark_on_a_parent_reaches_what_is_taken_from_it() {
    let host = host().sensitive_at(&Path::new().join("nics").join(0));
    let connection = connect("m.host.nics.addrs", "addr");
    let resolved = connection.apply([&host]).unwrap();
    let marks: Vec<bool> = resolved.values().iter().map(|value| value.is_sensitive()).collect();
    assert_eq!(marks, [true, true, false]);
}

#[test]
fn unknown_stays_unknown_at_every_level() {
    let unknown = || Value::unknown(Type::Dynamic);
    let connection = connect("m.host.nics.addrs", "addr");
    for host in [
        unknown(),
        Value::object([("nics", unknown())]),
        Value::object([("nics", Value::tuple([unknown()]))]),
        Value::object([("nics", Value::tuple([Value::object([("addrs", unknown())])]))]),
    ] {
        for is_sensitive in [false, true] {
            let host = host.clone().sensitive_if(is_sensitive);
            let resolved = connection.apply([&host]).unwrap();
            assert_eq!(resolved.values(), [&unknown().sensitive_if(is_sensitive)]);
            assert!(!resolved.is_known());
            assert!(resolved.read_all::<Addr>().is_err());
        }
    }
}

#[test]
fn lists_and_maps_are_followed_like_tuples_and_objects() {
    let ty = "map(list(map(set(string))))".parse().unwrap();
    let host = json(r#"{"nics": [{"addrs": ["b", "a"]}]}"#).convert(&ty).unwrap();
    let connection = connect("m.host.nics.addrs", "addr");
    assert_eq!(connection.apply([&host]).unwrap().read_all::<String>().unwrap(), ["a", "b"]);
}

#[test]
fn a_failed_read_names_the_source_the_value_and_the_field() {
    let host =
        json(r#"{"nics": [{"addrs": [{"ip": "a", "port": 1}, {"ip": "b", "port": "hunter2"}]}]}"#);
    let host = host.sensitive_at(&Path::new().join("nics"));
    let connection = connect("m.host.nics.addrs", "addr");
    let error = connection.apply([&host]).unwrap().read_all::<Addr>().unwrap_err();
    let ErrorKind::InvalidValue { index, cause, .. } = error.kind() else { panic!("{error}") };
    assert_eq!((*index, cause.path()), (Some(1), &Path::new().join("port")));
    assert!(error.to_string().starts_with("from m.host.nics.addrs: value at index 1: port: "));
    assert!(!format!("{error} {error:?}").contains("hunter2"));
}

#[test]
fn reading_one_value_counts_them() {
    let (host, connection) = (host(), connect("m.host.nics.addrs", "addr"));
    let error = connection.apply([&host]).unwrap().read::<Addr>().unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::TooManyValues { count: 3, .. }));
    let nothing = connection.apply(None).unwrap();
    assert!(matches!(nothing.read::<Addr>().unwrap_err().kind(), ErrorKind::NoValue));
    assert_eq!(nothing.read::<Option<Addr>>().unwrap(), None);
}

#[test]
fn errors_name_the_place_and_the_nearest_name() {
    let fail = |component, source, wanted| {
        let request = Request::new(component, from(source), "in", wanted);
        Connection::new(&library(), &request).unwrap_err().to_string()
    };
    insta::assert_snapshot!(
        [
            fail("machin", "m.host", "host"),
            fail("machine", "m.hots", "host"),
            fail("machine", "m.host.nic", "nic"),
            fail("machine", "m.host.nics[0]", "nic"),
            fail("machine", "m.host.nics", "addr"),
            fail("machine", "m\u{1b}[2J.host", "cert"),
        ]
        .join("\n")
    );
}

#[test]
fn a_source_needs_an_instance_and_an_output() {
    for text in ["", "a", "a.", ".b", "a..c", "a.b."] {
        let error = text.parse::<Source>().unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::InvalidSource { .. }), "{text}");
    }
    assert_eq!(from("a.b.c.d"), Source::new("a", "b").with_path("c.d"));
}

#[test]
fn public_types_cross_threads_and_the_error_is_one_word() {
    fn shared<T: Send + Sync + 'static>() {}
    shared::<(Error, Connection, infrastate_resolve::Graph, infrastate_resolve::Inputs)>();
    assert_eq!(size_of::<Error>(), size_of::<usize>());
}
