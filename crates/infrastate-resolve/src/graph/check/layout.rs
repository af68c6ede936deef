//! Numbering instances and their ports.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};
use infrastate_cty::Type;

use super::Report;
use crate::graph::{Declared, Instance, Layout, Node, Signature, Wiring, names, position};
use crate::{Component, ComponentKind, Error, ErrorKind, Library, Port, PortType};

pub(super) fn number(library: &Library, wiring: &Wiring, report: &mut Report) -> Layout {
    let mut layout = Layout {
        nodes: Vec::with_capacity(wiring.instances.len()),
        index: HashMap::with_capacity(wiring.instances.len()),
        signatures: Vec::new(),
        input_count: 0,
        derived_count: 0,
    };
    let mut shared: HashMap<&str, (usize, Option<&Component>)> = HashMap::new();
    let mut children = Vec::new();

    for (index, instance) in wiring.instances.iter().enumerate() {
        match layout.index.entry(instance.id.clone()) {
            Entry::Vacant(free) => drop(free.insert(index)),
            Entry::Occupied(_) => report.faults.push(at(instance, ErrorKind::DuplicateId)),
        }
        let name = instance.component.as_deref();
        let is_plain = instance.input_ports.is_empty() && instance.output_ports.is_empty();
        let known = name.filter(|_| is_plain).and_then(|name| shared.get(name).copied());
        let (signature, component) = known.unwrap_or_else(|| {
            let component = name.and_then(|name| library.component(name));
            let added = (layout.signatures.len(), component);
            layout.signatures.push(signature(library, instance, component, report));
            shared.extend(name.filter(|_| is_plain && component.is_some()).zip(Some(added)));
            added
        });
        let Signature { inputs, outputs, .. } = &layout.signatures[signature];
        let kinds = [Some(instance.kind), component.map(Component::kind)];
        let is_composite = kinds.contains(&Some(ComponentKind::Composite));
        let derives =
            is_composite || outputs.iter().any(|each| each.port.forwarded_input().is_some());
        layout.nodes.push(Node {
            id: instance.id.clone(),
            parent: None,
            is_composite,
            signature,
            first_input: layout.input_count,
            first_derived: derives.then_some(layout.derived_count),
        });
        layout.input_count += inputs.len();
        layout.derived_count += if derives { outputs.len() } else { 0 };
        children.extend(instance.parent_id.as_deref().map(|id| (index, id)));
    }

    for (child, id) in children {
        let fault = match layout.index.get(id) {
            Some(&parent) if layout.nodes[parent].is_composite => {
                layout.nodes[child].parent = Some(parent);
                continue;
            }
            Some(&parent) if layout.signature(parent).is_faulty => continue,
            Some(_) => ErrorKind::NotComposite { instance: id.to_owned() },
            None => report.unknown_instance(id, &layout),
        };
        report.faults.push(at(&wiring.instances[child], fault));
    }
    layout
}

fn signature(
    library: &Library,
    instance: &Instance,
    component: Option<&Component>,
    report: &mut Report,
) -> Signature {
    let unknown_component = instance.component.as_deref().filter(|_| component.is_none());
    if let Some(name) = unknown_component {
        let nearest = report.suggest(name, library.component_names());
        let fault = ErrorKind::UnknownComponent { component: name.to_owned(), nearest };
        report.faults.push(at(instance, fault));
    }

    let (mut inputs, mut outputs) = (BTreeMap::new(), BTreeMap::new());
    if let Some(component) = component {
        inputs.extend(component.inputs.iter().map(declared));
        outputs.extend(component.outputs.iter().map(declared));
    } else {
        inputs.extend(instance.inputs.keys().chain(instance.hub_inputs.keys()).map(inferred));
        outputs.extend(instance.resolved_outputs.keys().map(inferred));
    }

    type Place = fn(Error, &str) -> Error;
    for (own, all, place) in [
        (&instance.input_ports, &mut inputs, Error::at_input as Place),
        (&instance.output_ports, &mut outputs, Error::at_output),
    ] {
        for (name, mut declared) in own.iter().map(declared) {
            if let PortType::Entity(entity) = declared.port.ty()
                && library.entity(entity).is_none()
            {
                let nearest = report.suggest(entity, library.entity_names());
                let fault = ErrorKind::UnknownEntity { entity: entity.to_string(), nearest };
                report.faults.push(place(at(instance, fault), name));
                declared.is_faulty = true;
            }
            all.insert(name, declared);
        }
    }

    let inputs: Vec<Declared> = inputs.into_values().collect();
    for (name, port) in instance.output_ports.iter().filter(|_| unknown_component.is_none()) {
        if let Some(input) =
            port.forwarded_input().filter(|input| position(&inputs, input).is_none())
        {
            let nearest = report.suggest(input, names(&inputs));
            let fault = ErrorKind::UnknownInput { input: input.to_owned(), nearest };
            report.faults.push(at(instance, fault).at_output(name));
        }
    }
    Signature {
        component: instance.component.clone(),
        is_faulty: unknown_component.is_some(),
        inputs,
        outputs: outputs.into_values().collect(),
    }
}

fn declared<'n>((name, port): (&'n Arc<str>, &Port)) -> (&'n str, Declared) {
    let (port, is_inferred, is_faulty) = (port.clone(), false, false);
    (name, Declared { name: name.clone(), port, is_inferred, is_faulty })
}

fn inferred(name: &Arc<str>) -> (&str, Declared) {
    let port = Port::of_type(Type::Dynamic).with_required(false).with_multiple(true);
    (name, Declared { name: name.clone(), port, is_inferred: true, is_faulty: false })
}

fn at(instance: &Instance, kind: ErrorKind) -> Error {
    Error::from(kind).in_instance(&instance.id)
}
