use infrastate_cty::Type;
use serde::{Deserialize, Serialize};

/// A named type of value, which may extend other entities and include them in its fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entity {
    #[serde(rename = "type")]
    name: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    extensions: Vec<String>,
    // Resolution does not read this, but Highstate's JSON has it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    direct_extensions: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    inclusions: Vec<Inclusion>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    direct_inclusions: Vec<Inclusion>,
    // Highstate keeps a JSON Schema under `schema`.
    #[serde(rename = "ctyType", default, skip_serializing_if = "Option::is_none")]
    schema: Option<Type>,
}

impl Entity {
    /// An entity that extends and includes nothing, and accepts any value.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            extensions: Vec::new(),
            direct_extensions: Vec::new(),
            inclusions: Vec::new(),
            direct_inclusions: Vec::new(),
            schema: None,
        }
    }

    /// Extends `parent` and all that it extends, and inherits its inclusions.
    #[must_use]
    pub fn with_parent(mut self, parent: &Self) -> Self {
        for ancestor in parent.extensions.iter().chain([&parent.name]) {
            if !self.extends(ancestor) {
                self.extensions.push(ancestor.clone());
            }
        }
        self.direct_extensions.push(parent.name.clone());
        for inclusion in &parent.inclusions {
            if self.inclusion(&inclusion.field).is_none() {
                self.inclusions.push(inclusion.clone());
            }
        }
        self
    }

    /// Adds a field that holds other entities, in place of any of the same name.
    ///
    /// An entity's own inclusions come before those it inherits.
    #[must_use]
    pub fn with_inclusion(mut self, inclusion: Inclusion) -> Self {
        self.inclusions.retain(|other| other.field != inclusion.field);
        self.direct_inclusions.retain(|other| other.field != inclusion.field);
        let own = self.direct_inclusions.len().min(self.inclusions.len());
        self.inclusions.insert(own, inclusion.clone());
        self.direct_inclusions.push(inclusion);
        self
    }

    /// Sets the type that its values have, and that those of its subtypes must have too.
    ///
    /// A graph checks outputs against it, and lets paths go through its attributes.
    #[must_use]
    pub fn with_schema(mut self, schema: Type) -> Self {
        self.schema = Some(schema);
        self
    }

    /// Its name, such as `network.subnet.v1`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Every entity that it extends, directly or not.
    pub fn extensions(&self) -> &[String] {
        &self.extensions
    }

    /// Its own inclusions, then those it inherits.
    pub fn inclusions(&self) -> &[Inclusion] {
        &self.inclusions
    }

    /// The type of its values, if it declares one.
    pub fn schema(&self) -> Option<&Type> {
        self.schema.as_ref()
    }

    /// Whether `ancestor` is among its [`extensions`](Self::extensions).
    pub fn extends(&self, ancestor: &str) -> bool {
        self.extensions.iter().any(|name| name == ancestor)
    }

    /// The first inclusion with this field name.
    pub fn inclusion(&self, field: &str) -> Option<&Inclusion> {
        self.inclusions.iter().find(|inclusion| inclusion.field == field)
    }

    /// The inclusion that a connection without a path takes: the first of exactly this entity.
    pub(crate) fn implicit_inclusion(&self, wanted: &str) -> Option<&Inclusion> {
        self.inclusions.iter().find(|inclusion| inclusion.entity == wanted)
    }
}

/// A field of an entity that holds one or many values of another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inclusion {
    field: String,
    #[serde(rename = "type")]
    entity: String,
    #[serde(default = "super::yes")]
    required: bool,
    #[serde(default)]
    multiple: bool,
}

impl Inclusion {
    /// A required `field` that holds one `entity`.
    pub fn one(field: impl Into<String>, entity: impl Into<String>) -> Self {
        Self { field: field.into(), entity: entity.into(), required: true, multiple: false }
    }

    /// A required `field` that holds an array of `entity`.
    pub fn many(field: impl Into<String>, entity: impl Into<String>) -> Self {
        Self { multiple: true, ..Self::one(field, entity) }
    }

    /// Sets whether the field must be present.
    #[must_use]
    pub fn with_required(mut self, required: bool) -> Self {
        self.required = required;
        self
    }

    /// The field's name.
    pub fn field(&self) -> &str {
        &self.field
    }

    /// The name of the entity that the field holds.
    pub fn entity(&self) -> &str {
        &self.entity
    }

    /// Whether the field must be present. A graph's check of outputs enforces this.
    pub fn is_required(&self) -> bool {
        self.required
    }

    /// Whether the field holds an array.
    pub fn is_multiple(&self) -> bool {
        self.multiple
    }
}
