use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use infrastate_cty::Type;
use serde::{Deserialize, Serialize};

/// What the instances of one kind take and give.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Component {
    #[serde(rename = "type")]
    name: String,
    #[serde(default)]
    kind: ComponentKind,
    #[serde(default)]
    pub(crate) inputs: BTreeMap<Arc<str>, Port>,
    #[serde(default)]
    pub(crate) outputs: BTreeMap<Arc<str>, Port>,
}

/// Whether a component is deployed itself or through its children.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ComponentKind {
    /// Deployed on its own, with a state of its own.
    #[default]
    Unit,
    /// Stands for other instances, and passes on their outputs.
    Composite,
}

impl Component {
    /// A unit with no ports.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            kind: ComponentKind::Unit,
            inputs: BTreeMap::new(),
            outputs: BTreeMap::new(),
        }
    }

    /// Sets its kind.
    #[must_use]
    pub fn with_kind(mut self, kind: ComponentKind) -> Self {
        self.kind = kind;
        self
    }

    /// Declares an input, in place of any of the same name.
    #[must_use]
    pub fn with_input(mut self, name: impl Into<Arc<str>>, port: Port) -> Self {
        self.inputs.insert(name.into(), port);
        self
    }

    /// Declares an output, in place of any of the same name.
    #[must_use]
    pub fn with_output(mut self, name: impl Into<Arc<str>>, port: Port) -> Self {
        self.outputs.insert(name.into(), port);
        self
    }

    /// Its name, such as `k8s.cluster.v1`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it is a unit or a composite.
    pub fn kind(&self) -> ComponentKind {
        self.kind
    }

    /// The input of this name.
    pub fn input(&self, name: &str) -> Option<&Port> {
        self.inputs.get(name)
    }

    /// The output of this name.
    pub fn output(&self, name: &str) -> Option<&Port> {
        self.outputs.get(name)
    }

    /// Its inputs, by name.
    pub fn inputs(&self) -> impl ExactSizeIterator<Item = (&str, &Port)> {
        self.inputs.iter().map(|(name, port)| (&**name, port))
    }

    /// Its outputs, by name.
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = (&str, &Port)> {
        self.outputs.iter().map(|(name, port)| (&**name, port))
    }
}

/// The declaration of an input or an output. It is required and single unless set otherwise.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "PortDocument", into = "PortDocument")]
pub struct Port {
    ty: PortType,
    required: bool,
    multiple: bool,
    from_input: Option<Arc<str>>,
}

/// What passes through a port.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum PortType {
    /// Values of the library's entity of this name.
    Entity(Arc<str>),
    /// Values of this type. It needs no library.
    Value(Type),
}

impl Port {
    /// A port for the entity of this name.
    pub fn new(entity: impl Into<Arc<str>>) -> Self {
        Self::from(PortType::Entity(entity.into()))
    }

    /// A port for plain values of this type.
    pub fn of_type(ty: Type) -> Self {
        Self::from(PortType::Value(ty))
    }

    /// Sets whether it must have a value.
    #[must_use]
    pub fn with_required(mut self, required: bool) -> Self {
        self.required = required;
        self
    }

    /// Sets whether it may have more than one value.
    #[must_use]
    pub fn with_multiple(mut self, multiple: bool) -> Self {
        self.multiple = multiple;
        self
    }

    /// Makes an output forward the type of what feeds `input`, which may be a subtype of its own.
    #[must_use]
    pub fn with_forwarded_input(mut self, input: impl Into<Arc<str>>) -> Self {
        self.from_input = Some(input.into());
        self
    }

    /// The type of each of its values.
    pub fn ty(&self) -> &PortType {
        &self.ty
    }

    /// Whether it must have a value.
    pub fn is_required(&self) -> bool {
        self.required
    }

    /// Whether it may have more than one value.
    pub fn is_multiple(&self) -> bool {
        self.multiple
    }

    /// The input whose type this output forwards.
    pub fn forwarded_input(&self) -> Option<&str> {
        self.from_input.as_deref()
    }

    pub(crate) fn retyped(&self, ty: PortType) -> Self {
        Self { ty, from_input: self.from_input.clone(), ..*self }
    }
}

impl From<PortType> for Port {
    fn from(ty: PortType) -> Self {
        Self { ty, required: true, multiple: false, from_input: None }
    }
}

impl fmt::Display for PortType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Entity(name) => formatter.write_str(name),
            Self::Value(ty) => write!(formatter, "{ty}"),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a port")]
struct PortDocument {
    #[serde(rename = "type", default, skip_serializing_if = "Option::is_none")]
    entity: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cty_type: Option<Type>,
    #[serde(default = "super::yes")]
    required: bool,
    #[serde(default)]
    multiple: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    from_input: Option<Arc<str>>,
}

impl TryFrom<PortDocument> for Port {
    type Error = &'static str;

    fn try_from(document: PortDocument) -> Result<Self, Self::Error> {
        let PortDocument { entity, cty_type, required, multiple, from_input } = document;
        let ty = match (entity, cty_type) {
            (Some(entity), None) => PortType::Entity(entity),
            (None, Some(ty)) => PortType::Value(ty),
            _ => return Err("a port needs either `type`, the name of an entity, or `ctyType`"),
        };
        Ok(Self { ty, required, multiple, from_input })
    }
}

impl From<Port> for PortDocument {
    fn from(Port { ty, required, multiple, from_input }: Port) -> Self {
        let (entity, cty_type) = match ty {
            PortType::Entity(entity) => (Some(entity), None),
            PortType::Value(ty) => (None, Some(ty)),
        };
        Self { entity, cty_type, required, multiple, from_input }
    }
}
