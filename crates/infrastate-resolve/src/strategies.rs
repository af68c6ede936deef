//! Proptest strategies for libraries, wirings and outputs, to test code that runs a graph.
//!
//! ```
//! use infrastate_resolve::{Graph, Library, strategies};
//! use proptest::prelude::*;
//!
//! proptest!(ProptestConfig::with_cases(16), |(wiring in strategies::wiring())| {
//!     let graph = Graph::check(&Library::new(), &wiring)?;
//!     let first = graph.units().next().unwrap();
//!     prop_assert_eq!(first.dependencies().len(), 0);
//! });
//! ```

use infrastate_cty::Value;
use infrastate_cty::strategies::{ty, value_of};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::{Entity, Inclusion, Instance, Library, Outputs, Port, PortType, Source, Unit, Wiring};

/// Up to six entities, each of which may extend and include those before it, and no components.
pub fn library() -> impl Strategy<Value = Library> {
    let inclusions = vec(any::<(Index, bool, bool)>(), 0..3);
    vec((option::of(any::<Index>()), inclusions), 1..7).prop_map(|drafts| {
        let mut entities: Vec<Entity> = Vec::new();
        for (nth, (parent, inclusions)) in drafts.into_iter().enumerate() {
            let mut entity = Entity::new(format!("entity{nth}"));
            if let Some(parent) = parent.filter(|_| nth > 0) {
                entity = entity.with_parent(parent.get(&entities));
            }
            for (held, is_multiple, is_required) in inclusions.into_iter().filter(|_| nth > 0) {
                let held = held.get(&entities).name();
                let include = if is_multiple { Inclusion::many } else { Inclusion::one };
                let inclusion = include(format!("of_{held}"), held).with_required(is_required);
                entity = entity.with_inclusion(inclusion);
            }
            entities.push(entity);
        }
        entities.into_iter().fold(Library::new(), Library::with_entity)
    })
}

/// One to eight units in any order, which pass [`Graph::check`](crate::Graph::check) with no library.
///
/// Each has an output `out` of a plain type, and up to two inputs that other units feed.
pub fn wiring() -> impl Strategy<Value = Wiring> {
    let instances = vec((ty(), vec(any::<Index>(), 0..3)), 1..9).prop_map(|drafts| {
        let units = drafts.into_iter().enumerate().map(|(nth, (ty, producers))| {
            let unit = Instance::new(format!("unit{nth}")).with_output("out", Port::of_type(ty));
            let producers = producers.into_iter().filter(|_| nth > 0).enumerate();
            producers.fold(unit, |unit, (input, producer)| {
                let source = Source::new(format!("unit{}", producer.index(nth)), "out");
                unit.with_edge(format!("in{input}"), source)
            })
        });
        units.collect::<Vec<_>>()
    });
    instances.prop_shuffle().prop_map(Wiring::from_iter)
}

/// A value for each output of `unit` that has a plain type. Outputs of entities are left out.
pub fn outputs_of(unit: Unit<'_>) -> impl Strategy<Value = Outputs> + use<> {
    let outputs = unit.outputs().filter_map(|(name, port)| {
        let PortType::Value(ty) = port.ty() else { return None };
        let one = value_of(ty).prop_filter("null is no value", |value| !value.is_null());
        let value = match port.is_multiple() {
            true => vec(one, 1..4).prop_map(Value::tuple).boxed(),
            false => one.boxed(),
        };
        Some((Just(name.to_owned()), value))
    });
    outputs.collect::<Vec<_>>().prop_map(Outputs::from_iter)
}
