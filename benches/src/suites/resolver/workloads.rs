//! Single connections, with the values that they are applied to.
//!
//! This file is also compiled against the resolver of an earlier commit.

use std::hint::black_box;

use infrastate::cty::Value;
use infrastate::resolve::{
    Captured, Component, Entity, Inclusion, Library, Port, Request, Source,
    resolve_unit_input_values,
};

use crate::timing::seconds_per_call;

pub(super) struct Workload {
    pub(super) name: &'static str,
    pub(super) library: Library,
    pub(super) request: Request,
    pub(super) outputs: Vec<Value>,
    pub(super) results: usize,
}

impl Workload {
    /// What a call of `resolve_unit_input_values` takes, with freeing its results.
    pub(super) fn seconds_to_resolve(&self) -> f64 {
        let Self { library, request, outputs, results, .. } = self;
        let captured: Vec<Captured> = outputs.iter().cloned().map(Captured::from).collect();
        let resolve = || resolve_unit_input_values(black_box(library), request, &captured).unwrap();
        assert_eq!(resolve().len(), *results);
        seconds_per_call(|| drop(black_box(resolve())))
    }
}

pub(super) fn all() -> [Workload; 3] {
    [direct(), fan_out(), implicit()]
}

/// One value that passes whole.
fn direct() -> Workload {
    let (library, request) = connection("t.addr.v1", "", "t.addr.v1");
    let outputs = vec![Value::object([("ip", "192.0.2.1")])];
    Workload { name: "One value", library, request, outputs, results: 1 }
}

/// One value that fans out to 10 x 10 x 10.
fn fan_out() -> Workload {
    let (library, request) = connection("t.rack.v1", "hosts.nics.aliases", "t.addr.v1");
    let ten = |make: &dyn Fn(u8) -> Value| Value::tuple((0..10).map(make));
    let hosts = ten(&|host| {
        let nics = ten(&|nic| {
            let aliases = ten(&|alias| Value::object([("ip", format!("10.{host}.{nic}.{alias}"))]));
            Value::object([("aliases", aliases)])
        });
        Value::object([("name", format!("h{host}").into()), ("nics", nics)])
    });
    let outputs = vec![Value::object([("hosts", hosts)])];
    Workload {
        name: "A path that fans out to 1,000 values",
        library,
        request,
        outputs,
        results: 1000,
    }
}

/// A hundred values that each give up one implicit inclusion.
fn implicit() -> Workload {
    let (library, request) = connection("t.host.v1", "", "t.key.v1");
    let host = |index| {
        let key = Value::object([("fp", format!("k{index}"))]);
        Value::object([("name", format!("h{index}").into()), ("key", key)])
    };
    let outputs = (0..100).map(host).collect();
    Workload {
        name: "An implicit inclusion on 100 values",
        library,
        request,
        outputs,
        results: 100,
    }
}

fn connection(given: &str, path: &str, wanted: &str) -> (Library, Request) {
    let nic = Entity::new("t.nic.v1")
        .with_inclusion(Inclusion::one("primary", "t.addr.v1").with_required(false))
        .with_inclusion(Inclusion::many("aliases", "t.addr.v1"));
    let host = Entity::new("t.host.v1")
        .with_inclusion(Inclusion::many("nics", "t.nic.v1"))
        .with_inclusion(Inclusion::one("key", "t.key.v1"));
    let rack = Entity::new("t.rack.v1").with_inclusion(Inclusion::many("hosts", "t.host.v1"));
    let library = [Entity::new("t.addr.v1"), Entity::new("t.key.v1"), nic, host, rack]
        .into_iter()
        .fold(Library::new(), Library::with_entity)
        .with_component(Component::new("t.source.v1").with_output("out", Port::new(given)));
    let source = Source::new("t.source.v1:main", "out").with_path(path);
    (library, Request::new("t.source.v1", source, "in1", wanted))
}
