use super::{Component, Entity, Library, PortType};

/// Something odd in a library that does not keep it from being used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum LibraryWarning {
    /// An entity or component is stored under a name that is not its own.
    #[error("{name:?} is listed under the name {key:?}")]
    #[non_exhaustive]
    Misnamed { key: String, name: String },
    /// An entity extends one that the library lacks.
    #[error("entity {entity:?} extends {parent:?}, which the library lacks")]
    #[non_exhaustive]
    UnknownParent { entity: String, parent: String },
    /// An entity does not list all that its parent extends, so it does not count as those.
    #[error("entity {entity:?} extends {parent:?} but does not list its ancestor {ancestor:?}")]
    #[non_exhaustive]
    UnlistedAncestor { entity: String, parent: String, ancestor: String },
    /// An entity includes one that the library lacks, so no path can go through that field.
    #[error("field {field:?} of entity {entity:?} holds {included:?}, which the library lacks")]
    #[non_exhaustive]
    UnknownIncluded { entity: String, field: String, included: String },
    /// An entity lists a field twice.
    #[error("entity {entity:?} lists the field {field:?} twice; the first counts")]
    #[non_exhaustive]
    DuplicateField { entity: String, field: String },
    /// An entity includes another under two fields.
    #[error(
        "entity {entity:?} holds {included:?} in both {first:?} and {other:?}; \
         a connection without a path takes {first:?}"
    )]
    #[non_exhaustive]
    AmbiguousInclusion { entity: String, included: String, first: String, other: String },
    /// A port has an entity that the library lacks.
    #[error("port {port:?} of component {component:?} takes {entity:?}, which the library lacks")]
    #[non_exhaustive]
    UnknownPortEntity { component: String, port: String, entity: String },
    /// An output forwards the type of an input that does not exist.
    #[error("output {output:?} of component {component:?} forwards the unknown input {input:?}")]
    #[non_exhaustive]
    UnknownForwardedInput { component: String, output: String, input: String },
}

impl Library {
    /// All that is odd in the library: entities first, then components, each by name.
    pub fn warnings(&self) -> Vec<LibraryWarning> {
        let mut warnings = Vec::new();
        for (key, entity) in self.entities.iter() {
            warnings.extend(misnamed(key, entity.name()));
            self.review_extensions(entity, &mut warnings);
            self.review_inclusions(entity, &mut warnings);
        }
        for (key, component) in self.components.iter() {
            warnings.extend(misnamed(key, component.name()));
            self.review_ports(component, &mut warnings);
        }
        warnings
    }

    fn review_extensions(&self, entity: &Entity, warnings: &mut Vec<LibraryWarning>) {
        for name in entity.extensions() {
            let Some(parent) = self.entity(name) else {
                let entity = entity.name().to_owned();
                warnings.push(LibraryWarning::UnknownParent { entity, parent: name.clone() });
                continue;
            };
            let unlisted = parent.extensions().iter().filter(|ancestor| !entity.extends(ancestor));
            warnings.extend(unlisted.map(|ancestor| LibraryWarning::UnlistedAncestor {
                entity: entity.name().to_owned(),
                parent: name.clone(),
                ancestor: ancestor.clone(),
            }));
        }
    }

    fn review_inclusions(&self, entity: &Entity, warnings: &mut Vec<LibraryWarning>) {
        for (index, inclusion) in entity.inclusions().iter().enumerate() {
            let earlier = &entity.inclusions()[..index];
            let (entity, field) = (entity.name().to_owned(), inclusion.field().to_owned());
            let included = inclusion.entity().to_owned();
            if earlier.iter().any(|other| other.field() == field) {
                warnings.push(LibraryWarning::DuplicateField { entity, field });
            } else if self.entity(&included).is_none() {
                warnings.push(LibraryWarning::UnknownIncluded { entity, field, included });
            } else if let Some(first) = earlier.iter().find(|other| other.entity() == included) {
                let (first, other) = (first.field().to_owned(), field);
                warnings.push(LibraryWarning::AmbiguousInclusion {
                    entity,
                    included,
                    first,
                    other,
                });
            }
        }
    }

    fn review_ports(&self, component: &Component, warnings: &mut Vec<LibraryWarning>) {
        for (name, port) in component.inputs().chain(component.outputs()) {
            if let PortType::Entity(entity) = port.ty()
                && self.entity(entity).is_none()
            {
                warnings.push(LibraryWarning::UnknownPortEntity {
                    component: component.name().to_owned(),
                    port: name.to_owned(),
                    entity: entity.to_string(),
                });
            }
            if let Some(input) =
                port.forwarded_input().filter(|name| component.input(name).is_none())
            {
                warnings.push(LibraryWarning::UnknownForwardedInput {
                    component: component.name().to_owned(),
                    output: name.to_owned(),
                    input: input.to_owned(),
                });
            }
        }
    }
}

fn misnamed(key: &str, name: &str) -> Option<LibraryWarning> {
    (key != name).then(|| LibraryWarning::Misnamed { key: key.to_owned(), name: name.to_owned() })
}
