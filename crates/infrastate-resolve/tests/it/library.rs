use infrastate_cty::Type;
use infrastate_resolve::{
    Component, Entity, ErrorKind, Graph, Inclusion, Instance, Library, LibraryWarning, Port,
    PortType, Source, Wiring,
};
use serde_json::json;

use crate::support::{library, typed};

#[test]
fn a_parent_passes_on_its_ancestors_and_inclusions() {
    let library = library();
    let rack = Entity::new("rack")
        .with_parent(library.entity("server").unwrap())
        .with_parent(library.entity("host").unwrap())
        .with_inclusion(Inclusion::one("key", "cert"));
    assert_eq!(rack.extensions(), ["host", "server"]);
    assert_eq!(serde_json::json!(rack)["directExtensions"], serde_json::json!(["server", "host"]));
    let fields: Vec<_> =
        rack.inclusions().iter().map(|each| (each.field(), each.entity())).collect();
    assert_eq!(fields, [("key", "cert"), ("cert", "cert"), ("nics", "nic")]);
}

#[test]
fn an_entitys_type_joins_its_schemas_and_inclusions() {
    let base = Entity::new("base").with_schema("object({id=any, zone=string})".parse().unwrap());
    let vm = Entity::new("vm")
        .with_parent(&base)
        .with_schema("object({id=number})".parse().unwrap())
        .with_inclusion(Inclusion::one("key", "key"));
    let library = library().with_entity(base).with_entity(vm);
    let type_of = |entity| library.type_of(Port::new(entity).ty());
    assert_eq!(type_of("vm"), "object({id=number, key=any, zone=string})".parse().unwrap());
    assert_eq!(type_of("host"), Type::Dynamic);
}

#[test]
fn json_has_highstates_shape_and_keeps_cty_types() {
    let library = Library::new()
        .with_entity(
            Entity::new("a").with_schema(Type::String).with_inclusion(Inclusion::many("f", "a")),
        )
        .with_component(
            Component::new("c")
                .with_input("i", Port::new("a").with_required(false))
                .with_output("o", typed("list(number)").with_forwarded_input("i")),
        );
    let inclusions = json!([{"field": "f", "type": "a", "required": true, "multiple": true}]);
    let expected = json!({
        "entities": {"a": {"type": "a", "inclusions": inclusions, "directInclusions": inclusions, "ctyType": "string"}},
        "components": {"c": {
            "type": "c", "kind": "unit",
            "inputs": {"i": {"type": "a", "required": false, "multiple": false}},
            "outputs": {"o": {"ctyType": ["list", "number"], "required": true, "multiple": false, "fromInput": "i"}},
        }},
    });
    assert_eq!(serde_json::to_value(&library).unwrap(), expected);
    assert_eq!(serde_json::from_value::<Library>(expected).unwrap(), library);
}

#[test]
fn highstates_own_schemas_are_ignored_and_a_port_needs_one_type() {
    let entity = json!({"type": "a", "schema": {"type": "object"}, "definitionHash": 1});
    assert_eq!(serde_json::from_value::<Entity>(entity).unwrap(), Entity::new("a"));
    for port in [json!({}), json!({"type": "a", "ctyType": "string"})] {
        let error = serde_json::from_value::<Port>(port).unwrap_err();
        assert!(error.to_string().contains("either `type`"));
    }
}

#[test]
fn every_oddity_is_a_warning() {
    assert_eq!(library().warnings(), []);
    let odd: Library = serde_json::from_value(json!({
        "entities": {
            "a": {"type": "renamed"},
            "b": {"type": "b", "extensions": ["a", "gone"]},
            "c": {"type": "c", "extensions": ["b"], "inclusions": [
                {"field": "x", "type": "a"}, {"field": "x", "type": "a"},
                {"field": "y", "type": "a"}, {"field": "z", "type": "gone"},
            ]},
        },
        "components": {"u": {"type": "u", "outputs": {"o": {"type": "gone", "fromInput": "i"}}}},
    }))
    .unwrap();
    let lines: Vec<String> = odd.warnings().iter().map(ToString::to_string).collect();
    insta::assert_snapshot!(lines.join("\n"));
}

fn highstate() -> Library {
    let path = infrastate_test_support::data::upstream("resolve/library.json");
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

#[test]
#[ignore = "needs INFRASTATE_UPSTREAM"]
fn upstream_library_loads_with_warnings() {
    let library = highstate();
    assert_eq!((library.entities().len(), library.components().len()), (58, 93));
    let (mut dangling, mut twice, mut ambiguous) = (Vec::new(), Vec::new(), Vec::new());
    for warning in library.warnings() {
        match warning {
            LibraryWarning::UnknownIncluded { included, .. } => dangling.push(included),
            LibraryWarning::DuplicateField { entity, field, .. } => {
                twice.push(entity + " " + &field)
            }
            LibraryWarning::AmbiguousInclusion { entity, .. } => ambiguous.push(entity),
            other => panic!("{other}"),
        }
    }
    assert_eq!(dangling, ["tls.certificate.v1"; 4]);
    assert_eq!(twice, ["k8s.stateful-set.v1 service"]);
    assert_eq!(ambiguous, ["network.address.v1", "wireguard.peer.v1"]);
    let again: Library = serde_json::from_str(&serde_json::to_string(&library).unwrap()).unwrap();
    assert_eq!(again, library);
}

/// A graph takes an edge from an output to an input exactly when the resolver does.
#[test]
#[ignore = "needs INFRASTATE_UPSTREAM"]
fn upstream_components_connect_as_the_resolver_says() {
    let library = highstate();
    let name = |port: &Port| match port.ty() {
        PortType::Entity(name) => name.to_string(),
        other => panic!("{other}"),
    };
    let mut accepted = 0;
    for component in library.components() {
        let mut wiring = Wiring::new();
        let mut producer = Instance::new("producer").with_component(component.name());
        for (input, port) in component.inputs().filter(|(_, port)| port.is_required()) {
            let id = format!("for {input}");
            producer = producer.with_edge(input, Source::new(&*id, "out"));
            wiring =
                wiring.with_instance(Instance::new(id).with_output("out", Port::new(name(port))));
        }
        wiring = wiring.with_instance(producer);
        let mut refused = Vec::new();
        for (output, port) in component.outputs() {
            for wanted in library.entities().map(Entity::name) {
                let (id, source) =
                    (format!("{output} as {wanted}"), Source::new("producer", output));
                let consumer = Instance::new(&*id).with_input("in", Port::new(wanted));
                wiring = wiring.with_instance(consumer.with_edge("in", source.clone()));
                match library.connect(source, &name(port), wanted) {
                    Ok(_) => accepted += 1,
                    Err(_) => refused.push(id),
                }
            }
        }
        let error = Graph::check(&library, &wiring).err();
        let faults = error.iter().flat_map(|error| error.faults());
        assert!(faults.clone().all(|fault| matches!(fault.kind(), ErrorKind::TypeMismatch { .. })));
        assert_eq!(faults.map(|fault| fault.instance().unwrap()).collect::<Vec<_>>(), refused);
    }
    assert!(accepted > 109);
}
