//! One object in a state.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use infrastate_cty::text::printable;
use infrastate_cty::{Path, Value};

use super::{Address, attributes};
use crate::json::{self, Fields, Members};
use crate::{Error, Resource, Result, value};

/// The record of one real object: the current one at an address, or a deposed one.
///
/// Cloning copies no attributes. `Debug` shows none.
#[derive(Clone)]
pub struct Instance {
    pub(super) address: Address,
    pub(super) deposed: Option<String>,
    /// What the resource's entry has besides its name and its instances.
    pub(super) shared: Arc<Fields>,
    /// What the instance has besides its key.
    pub(super) fields: Fields,
}

impl Instance {
    /// An object with no attributes, at schema version 0.
    ///
    /// `provider` is written as in a state: `provider["terraform.io/builtin/terraform"]`.
    pub fn new(address: Address, provider: &str) -> Self {
        let fields =
            [("schema_version", "0"), ("attributes", "{}"), ("sensitive_attributes", "[]")];
        Self {
            address,
            deposed: None,
            shared: Arc::new(Fields::from_iter([("provider", json::string(provider))])),
            fields: fields.into_iter().map(|(name, json)| (name, json.to_owned())).collect(),
        }
    }

    /// Where the object belongs in the configuration.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// The key of an object that was replaced and still has to be destroyed.
    pub fn deposed(&self) -> Option<&str> {
        self.deposed.as_deref()
    }

    /// Whether the next apply will replace the object.
    pub fn is_tainted(&self) -> bool {
        self.fields.read::<String>("status").is_some_and(|status| status == "tainted")
    }

    /// The provider configuration, whether the state has it on the resource or on the instance.
    pub fn provider(&self) -> Option<String> {
        let named =
            |fields: &Fields| fields.read("provider").filter(|name: &String| !name.is_empty());
        named(&self.fields).or_else(|| named(&self.shared))
    }

    /// The version of the provider's schema that the attributes follow.
    pub fn schema_version(&self) -> u64 {
        self.fields.read("schema_version").unwrap_or_default()
    }

    /// The resources that the object depends on. These addresses have no keys.
    pub fn dependencies(&self) -> Vec<String> {
        let listed = self.fields.read("dependencies").or_else(|| self.fields.read("depends_on"));
        listed.unwrap_or_default()
    }

    /// The attributes as an object, with the state's sensitive paths marked.
    ///
    /// Each call reads them anew. A state has no schema, so lists and sets come as tuples and maps
    /// as objects, except within a dynamically typed attribute, which carries its type. Versions 1
    /// to 3 have flat strings under keys such as `tags.Name`.
    ///
    /// Fails if the attributes are no object, repeat a key or pass a limit of [`Value::from_json`].
    pub fn attributes(&self) -> Result<Value> {
        let read = || {
            let paths: Vec<Path> =
                self.sensitive_paths()?.into_iter().map(|(path, _)| path).collect();
            Ok(value::mark(&attributes::decode(self.attributes_json())?, &paths))
        };
        read().map_err(|error: Error| error.about(self.label()))
    }

    /// The same object at another address. To move one within a state, use an
    /// [`Editor`](super::edit::Editor), which also looks after deposed objects and dependencies.
    #[must_use]
    pub fn with_address(self, address: Address) -> Self {
        Self { address, ..self }
    }

    /// Taints the object, or takes the taint off.
    #[must_use]
    pub fn with_tainted(mut self, is_tainted: bool) -> Self {
        if is_tainted {
            self.fields.set("status", json::string("tainted"));
        } else {
            self.fields.remove("status");
        }
        self
    }

    /// The same object, deposed under `key`.
    #[cfg(feature = "proptest")]
    pub(crate) fn with_deposed(mut self, key: String) -> Self {
        self.fields.set("deposed", json::string(&key));
        Self { deposed: Some(key), ..self }
    }

    /// Sets the version of the provider's schema that the attributes follow.
    #[must_use]
    pub fn with_schema_version(mut self, version: u64) -> Self {
        self.fields.set("schema_version", version.to_string());
        self
    }

    /// Sets one attribute, and makes the marks in `value` its sensitive paths.
    ///
    /// An attribute that was stored with its type is stored so again. The others are not touched.
    /// Fails if a part of `value` is unknown, or if the object has only flat attributes.
    pub fn with_attribute(self, name: &str, value: impl Into<Value>) -> Result<Self> {
        let label = self.label();
        self.set_attribute(name, &value.into(), false).map_err(|error| error.about(label))
    }

    /// Like [`with_attribute`](Self::with_attribute), for an attribute that the provider's schema
    /// declares dynamic, such as `terraform_data`'s `input`. The value is stored with its type.
    pub fn with_dynamic_attribute(self, name: &str, value: impl Into<Value>) -> Result<Self> {
        let label = self.label();
        self.set_attribute(name, &value.into(), true).map_err(|error| error.about(label))
    }

    fn set_attribute(mut self, name: &str, value: &Value, is_dynamic: bool) -> Result<Self> {
        if self.is_flat() {
            return Err(Error::invalid("flat attributes cannot be edited"));
        }
        let stored: Members<'_> =
            json::parse(self.attributes_json()).map_err(|error| error.at(None))?;
        let json = if is_dynamic || stored.get(name).is_some_and(attributes::is_wrapper) {
            attributes::wrap(value, name)?
        } else {
            value::write(value, name)?
        };
        let mut members: BTreeMap<&str, &str> =
            stored.0.iter().map(|(name, json)| (&**name, json.get())).collect();
        members.insert(name, &json);
        let members = json::object(members);

        let (replaced, kept): (Vec<_>, Vec<_>) = self
            .sensitive_paths()?
            .into_iter()
            .partition(|(path, _)| path.starts_with(&Path::new().join(name)));
        let replaced: BTreeMap<Path, &str> = replaced.into_iter().collect();
        let whole = Value::object([(name, value)]);
        // A path that was there keeps its text, which knows a map from an object where we cannot.
        let added = whole.sensitive_paths().into_iter().map(|path| {
            replaced
                .get(&path)
                .map_or_else(|| attributes::write_path(&whole, &path), |json| (*json).to_owned())
        });
        let paths = json::array(kept.into_iter().map(|(_, json)| json.to_owned()).chain(added));

        self.fields.set("attributes", members);
        self.fields.set("sensitive_attributes", paths);
        Ok(self)
    }

    /// Whether it has only the flat attributes of versions 1 to 3.
    pub(crate) fn is_flat(&self) -> bool {
        self.fields.get("attributes").is_none() && self.fields.get("attributes_flat").is_some()
    }

    pub(crate) fn attributes_json(&self) -> &str {
        self.fields.get("attributes").or_else(|| self.fields.get("attributes_flat")).unwrap_or("{}")
    }

    fn sensitive_paths(&self) -> Result<Vec<(Path, &str)>> {
        attributes::sensitive_paths(self.fields.get("sensitive_attributes").unwrap_or("[]"))
    }

    pub(crate) fn has_sensitive_paths(&self) -> bool {
        !self.sensitive_paths().is_ok_and(|paths| paths.is_empty())
    }

    /// Whether both were written with the same text, which makes them equal without a look inside.
    pub(crate) fn is_written_like(&self, other: &Self) -> bool {
        self.fields == other.fields && self.shared == other.shared
    }

    /// By address, with the current object before the deposed ones. No two in a state are equal.
    pub(super) fn order(&self, other: &Self) -> Ordering {
        (&self.address, self.deposed()).cmp(&(&other.address, other.deposed()))
    }

    pub(crate) fn label(&self) -> String {
        match self.deposed() {
            Some(key) => format!("{} (deposed {})", self.address, printable(key)),
            None => self.address.to_string(),
        }
    }

    /// Moves into the entry of `sibling`, since a resource has one entry for all its instances.
    pub(super) fn join(&mut self, sibling: &Self) -> Result<()> {
        let provider = self.provider();
        if sibling.shared.get("provider").is_none() {
            self.fields.set("provider", json::string(&provider.unwrap_or_default()));
        } else if provider == sibling.provider() {
            self.fields.remove("provider");
        } else {
            let message = "the other instances of this resource have another provider";
            return Err(Error::invalid(message).about(self.label()));
        }
        self.shared = sibling.shared.clone();
        Ok(())
    }

    pub(crate) fn to_resource(&self) -> Result<Resource> {
        let extensions: [(&str, Value); 5] = [
            ("resourceType", self.address.resource_type().into()),
            ("mode", self.address.mode().as_str().into()),
            ("provider", self.provider().into()),
            ("status", self.is_tainted().then_some("tainted").into()),
            ("deposed", self.deposed().into()),
        ];
        let extensions = extensions.into_iter().filter(|(_, value)| !value.is_null());
        Ok(Resource {
            id: self.address.to_string(),
            resource_type: "Terraform".to_owned(),
            depends_on: self.dependencies(),
            attributes: value::to_map(&self.attributes()?),
            extensions: extensions.map(|(name, value)| (name.to_owned(), value)).collect(),
        })
    }
}

impl fmt::Debug for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Instance({})", self.label())
    }
}
