//! A state that is not tied to any one tool.

use std::collections::BTreeMap;
use std::fmt;

use chrono::{DateTime, FixedOffset};
use infrastate_cty::Value;

use crate::query::UncheckedQuery;
use crate::{Result, StateFormat, StateHeader, StateId, StateQuery};

/// What is deployed in one stack, in the shape that Kusion stores.
///
/// The format has no types, so a list or set reads back as a tuple and a map as an object. It has
/// no marks either: a sensitive value is written **in clear**, and its path goes in the resource's
/// extension `infrastate.sensitive`, from which a read marks it again. An unknown value cannot be
/// written.
///
/// ```
/// # use infrastate_cty::Value;
/// # use infrastate_model::{Resource, State, StateQuery};
/// let mut state = State::new(&StateQuery::new("shop", "prod")?);
/// state.resources.push(
///     Resource::new("db", "Terraform")
///         .with_attribute("port", 5432)
///         .with_attribute("password", Value::from("s3cret").sensitive()),
/// );
/// let read = State::from_bytes(state.to_yaml()?)?;
/// assert!(read.resources[0].attributes["password"].is_sensitive());
/// assert_eq!(read, state);
/// # Ok::<(), infrastate_model::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct State {
    /// The number that the storage knows this state by.
    pub id: StateId,
    /// The tenant, where several share one store.
    pub tenant: Option<String>,
    /// The project.
    pub project: String,
    /// The stack.
    pub stack: String,
    /// The cluster, which separates states within a stack.
    pub cluster: Option<String>,
    /// The version of the format. Kusion only ever writes 1.
    pub version: i64,
    /// The version of the program that wrote the state.
    pub kusion_version: String,
    /// How many times the state has been stored.
    pub serial: u64,
    /// Who made the last change.
    pub operator: Option<String>,
    /// What is deployed.
    pub resources: Vec<Resource>,
    /// When the state was first stored.
    pub create_time: Option<DateTime<FixedOffset>>,
    /// When the state was last stored.
    pub modified_time: Option<DateTime<FixedOffset>>,
}

/// One deployed object. Its `Debug` shows neither attributes nor extensions.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resource {
    /// A name that is unique in the state.
    pub id: String,
    /// The runtime that manages it. Kusion knows `Kubernetes` and `Terraform`.
    pub resource_type: String,
    /// The ids of the resources that must exist first.
    pub depends_on: Vec<String>,
    /// The object itself.
    pub attributes: BTreeMap<String, Value>,
    /// What the runtime needs besides, such as the provider.
    pub extensions: BTreeMap<String, Value>,
}

impl State {
    /// An empty state at serial 0, with the names of `query`.
    pub fn new(query: &StateQuery) -> Self {
        Self {
            id: StateId::default(),
            tenant: query.tenant().map(str::to_owned),
            project: query.project().to_owned(),
            stack: query.stack().to_owned(),
            cluster: query.cluster().map(str::to_owned),
            version: 1,
            kusion_version: String::new(),
            serial: 0,
            operator: None,
            resources: Vec::new(),
            create_time: None,
            modified_time: None,
        }
    }

    /// The query that names this state. Fails if one of its names is not valid.
    pub fn query(&self) -> Result<StateQuery> {
        StateQuery::try_from(UncheckedQuery {
            tenant: self.tenant.clone(),
            project: self.project.clone(),
            stack: self.stack.clone(),
            cluster: self.cluster.clone(),
        })
    }

    /// The resource with this id.
    pub fn resource(&self, id: &str) -> Option<&Resource> {
        self.resources.iter().find(|resource| resource.id == id)
    }

    pub(crate) fn header(&self) -> StateHeader {
        let is_empty = self.resources.is_empty();
        StateHeader { format: StateFormat::Kusion, serial: self.serial, lineage: None, is_empty }
    }
}

impl Resource {
    /// A resource with no attributes.
    pub fn new(id: impl Into<String>, resource_type: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            resource_type: resource_type.into(),
            depends_on: Vec::new(),
            attributes: BTreeMap::new(),
            extensions: BTreeMap::new(),
        }
    }

    /// Sets an attribute.
    #[must_use]
    pub fn with_attribute(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.attributes.insert(name.into(), value.into());
        self
    }

    /// Sets an extension.
    #[must_use]
    pub fn with_extension(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.extensions.insert(name.into(), value.into());
        self
    }

    /// Adds the id of a resource that must exist first.
    #[must_use]
    pub fn with_dependency(mut self, id: impl Into<String>) -> Self {
        self.depends_on.push(id.into());
        self
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Resource")
            .field("id", &self.id)
            .field("resource_type", &self.resource_type)
            .field("depends_on", &self.depends_on)
            .finish_non_exhaustive()
    }
}
