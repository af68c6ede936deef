//! Pod templates and container resources.

use std::fmt;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::define::{decode, model};
use crate::manifest::{Error, ErrorKind, Quantity, Result};

model! {
    /// What a container asks for and may use, by resource name: `cpu`, `memory`, `hugepages-2Mi`.
    #[derive(Default)]
    pub struct ResourceRequirements {
        maps {
            /// What the scheduler reserves.
            requests / with_request: Quantity,
            /// What may be used at most.
            limits / with_limit: Quantity,
        }
    }
}

/// A pod template, kept as JSON so that no field of any Kubernetes version is lost.
///
/// [`from_typed`](Self::from_typed) and [`to_typed`](Self::to_typed) convert from and to
/// `k8s_openapi`'s `PodTemplateSpec`, at whichever version you use. `Debug` shows container
/// names and images only, since environment values may be secret.
///
/// ```
/// use infrastate_kinds::manifest::{Container, PodTemplate};
///
/// let worker = Container::new("worker").with_image("orders:v2").with_env("QUEUE", "orders");
/// let template = PodTemplate::new().with_label("app", "orders").with_container(worker);
/// assert_eq!(template.containers()[0].image(), Some("orders:v2"));
/// assert_eq!(template.as_json()["spec"]["containers"][0]["env"][0]["name"], "QUEUE");
/// ```
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(description = "A Kubernetes pod template.")]
pub struct PodTemplate(Map<String, Value>);

impl PodTemplate {
    /// An empty template.
    pub fn new() -> Self {
        Self::default()
    }

    /// Converts anything that serializes as a pod template, such as a `json!` value.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Invalid`] if it does not serialize as an object.
    pub fn from_typed(template: &impl Serialize) -> Result<Self> {
        match serde_json::to_value(template) {
            Ok(Value::Object(fields)) => Ok(Self(fields)),
            _ => Err(Error::new(ErrorKind::Invalid, "a pod template must serialize as an object")),
        }
    }

    /// Converts to a typed template, which drops the fields that its type lacks.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Invalid`], with the field, if `T` cannot hold a value.
    pub fn to_typed<T: DeserializeOwned>(&self) -> Result<T> {
        decode(&Value::Object(self.0.clone()))
    }

    /// The template's fields: `metadata` and `spec`.
    pub fn as_json(&self) -> &Map<String, Value> {
        &self.0
    }

    /// Copies of the containers.
    pub fn containers(&self) -> Vec<Container> {
        self.containers_in("containers")
    }

    /// Copies of the init containers.
    pub fn init_containers(&self) -> Vec<Container> {
        self.containers_in("initContainers")
    }

    /// The value of the pods' label `key`.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.0.get("metadata")?["labels"][key].as_str()
    }

    /// The value of the pods' annotation `key`.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.0.get("metadata")?["annotations"][key].as_str()
    }

    /// Adds a container, or replaces the one of the same name.
    #[must_use]
    pub fn with_container(mut self, container: Container) -> Self {
        put_named(slot(&mut self.0, "spec", &["containers"]), Value::Object(container.0));
        self
    }

    /// Sets one label of the pods.
    #[must_use]
    pub fn with_label(mut self, key: &str, value: impl Into<String>) -> Self {
        *slot(&mut self.0, "metadata", &["labels", key]) = value.into().into();
        self
    }

    /// Sets one annotation of the pods.
    #[must_use]
    pub fn with_annotation(mut self, key: &str, value: impl Into<String>) -> Self {
        *slot(&mut self.0, "metadata", &["annotations", key]) = value.into().into();
        self
    }

    /// Sets a field of the pod spec, such as `serviceAccountName`.
    #[must_use]
    pub fn with_spec_field(mut self, name: &str, value: impl Into<Value>) -> Self {
        *slot(&mut self.0, "spec", &[name]) = value.into();
        self
    }

    fn containers_in(&self, list: &str) -> Vec<Container> {
        let items = self.0.get("spec").and_then(|spec| spec[list].as_array());
        items.into_iter().flatten().filter_map(Value::as_object).cloned().map(Container).collect()
    }
}

impl From<Container> for PodTemplate {
    fn from(container: Container) -> Self {
        Self::new().with_container(container)
    }
}

impl fmt::Debug for PodTemplate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PodTemplate")
            .field("containers", &self.containers())
            .finish_non_exhaustive()
    }
}

/// One container of a [`PodTemplate`].
#[derive(Clone, PartialEq, Eq)]
pub struct Container(Map<String, Value>);

impl Container {
    /// A container with only a name.
    pub fn new(name: impl Into<String>) -> Self {
        Self(Map::new()).with_field("name", name.into())
    }

    /// The name, which only an invalid container lacks.
    pub fn name(&self) -> Option<&str> {
        self.0.get("name")?.as_str()
    }

    /// The image.
    pub fn image(&self) -> Option<&str> {
        self.0.get("image")?.as_str()
    }

    /// The value of the environment variable `name`, if it is given literally.
    pub fn env(&self, name: &str) -> Option<&str> {
        let variables = self.0.get("env")?.as_array()?;
        variables.iter().rfind(|variable| variable["name"] == name)?["value"].as_str()
    }

    /// The requests and limits, which are empty if none are set.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Invalid`] if an amount is neither an integer nor a string.
    pub fn resources(&self) -> Result<ResourceRequirements> {
        decode::<Option<_>>(self.0.get("resources").unwrap_or(&Value::Null))
            .map(Option::unwrap_or_default)
    }

    /// The container's fields.
    pub fn as_json(&self) -> &Map<String, Value> {
        &self.0
    }

    /// Sets the image.
    #[must_use]
    pub fn with_image(self, image: impl Into<String>) -> Self {
        self.with_field("image", image.into())
    }

    /// Sets one environment variable to a literal value.
    #[must_use]
    pub fn with_env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        let variable = json!({ "name": name.into(), "value": value.into() });
        put_named(slot(&mut self.0, "env", &[]), variable);
        self
    }

    /// Sets the requests and limits.
    #[must_use]
    pub fn with_resources(self, resources: ResourceRequirements) -> Self {
        self.with_field("resources", json!(resources))
    }

    /// Sets any field, such as `args`.
    #[must_use]
    pub fn with_field(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.0.insert(name.into(), value.into());
        self
    }
}

impl fmt::Debug for Container {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Container")
            .field("name", &self.name())
            .field("image", &self.image())
            .finish_non_exhaustive()
    }
}

/// The value under `first` and then `rest`, making objects on the way.
fn slot<'a>(fields: &'a mut Map<String, Value>, first: &str, rest: &[&str]) -> &'a mut Value {
    rest.iter().fold(fields.entry(first).or_insert(Value::Null), |parent, name| {
        if !parent.is_object() {
            *parent = json!({});
        }
        &mut parent[name]
    })
}

fn put_named(list: &mut Value, item: Value) {
    match list.as_array_mut() {
        Some(items) => match items.iter_mut().find(|old| old["name"] == item["name"]) {
            Some(old) => *old = item,
            None => items.push(item),
        },
        None => *list = json!([item]),
    }
}
