//! The types that flow between units, and the components that take and give them.

mod component;
mod conform;
mod entity;
mod warnings;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use component::{Component, ComponentKind, Port, PortType};
pub(crate) use conform::conform_each;
pub use entity::{Entity, Inclusion};
pub use warnings::LibraryWarning;

/// Entities and components by name. Cloning one is cheap.
///
/// It reads and writes the JSON of a Highstate library model, and ignores the fields that
/// resolution does not need. Nothing is refused on the way in: [`warnings`](Self::warnings) lists
/// what is odd, and a connection fails only when it meets the oddity.
///
/// ```
/// use infrastate_resolve::{Component, Entity, Inclusion, Library, Port};
///
/// let library = Library::new()
///     .with_entity(Entity::new("subnet"))
///     .with_entity(Entity::new("network").with_inclusion(Inclusion::many("subnets", "subnet")))
///     .with_component(Component::new("vpc").with_output("network", Port::new("network")));
/// assert!(library.warnings().is_empty());
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Library {
    #[serde(default)]
    entities: Arc<BTreeMap<String, Entity>>,
    #[serde(default)]
    components: Arc<BTreeMap<String, Component>>,
}

impl Library {
    /// An empty library.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an entity, in place of any of the same name.
    #[must_use]
    pub fn with_entity(mut self, entity: Entity) -> Self {
        Arc::make_mut(&mut self.entities).insert(entity.name().to_owned(), entity);
        self
    }

    /// Adds a component, in place of any of the same name.
    #[must_use]
    pub fn with_component(mut self, component: Component) -> Self {
        Arc::make_mut(&mut self.components).insert(component.name().to_owned(), component);
        self
    }

    /// The entity of this name.
    pub fn entity(&self, name: &str) -> Option<&Entity> {
        self.entities.get(name)
    }

    /// The component of this name.
    pub fn component(&self, name: &str) -> Option<&Component> {
        self.components.get(name)
    }

    /// Every entity, by name.
    pub fn entities(&self) -> impl ExactSizeIterator<Item = &Entity> {
        self.entities.values()
    }

    /// Every component, by name.
    pub fn components(&self) -> impl ExactSizeIterator<Item = &Component> {
        self.components.values()
    }

    pub(crate) fn entity_names(&self) -> impl Iterator<Item = &str> {
        self.entities.keys().map(String::as_str)
    }

    pub(crate) fn component_names(&self) -> impl Iterator<Item = &str> {
        self.components.keys().map(String::as_str)
    }

    /// Whether a value of the entity `found` is also one of `wanted`.
    #[inline]
    pub(crate) fn is_a(&self, found: &str, wanted: &str) -> bool {
        found == wanted || self.entity(found).is_some_and(|entity| entity.extends(wanted))
    }
}

/// The default of every `required` flag.
const fn yes() -> bool {
    true
}
