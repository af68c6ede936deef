//! Looking inside one state, with its secrets marked.

mod chosen;
mod place;
mod trail;

use std::fmt;

use infrastate_cty::Value;

use self::place::{Holder, Place};
pub use self::trail::{Earlier, Trail};
use crate::entries::{Entry, entries};
use crate::secrets::{SecretTexts, Secrets};
use crate::tofu::{Address, Instance, InstanceKey, Mode, Outputs};
use crate::{Resource, Result, StateDocument, value};

/// The resources and outputs of a state of any format, with a mark on each sensitive value.
///
/// A value is sensitive by the rule of [`diff`](crate::diff): the state marks it, its name gives it
/// away, or it repeats another such value. The flat attributes of versions 1 to 3 are nested.
///
/// A secret that Pulumi sealed is both sensitive and unknown.
///
/// ```
/// # use infrastate_model::{StateContents, StateDocument};
/// let state = StateDocument::from_bytes(
///     r#"{"version":4,"resources":[{"mode":"managed","type":"aws_vpc","name":"main",
///     "instances":[{"attributes":{"tags":{"Team":"core","api_key":"k-123456"}}}]}]}"#,
/// )?;
/// let contents = StateContents::new(&state)?;
/// assert_eq!(contents.get("aws_vpc.main.tags.Team")?.as_str(), Some("core"));
/// assert!(contents.get("aws_vpc.main.tags.api_key")?.is_sensitive());
/// # Ok::<(), infrastate_model::Error>(())
/// ```
pub struct StateContents<'a> {
    document: &'a StateDocument,
    outputs: &'a Outputs,
    secrets: Secrets,
}

/// One instance of a tofu state, or one resource of a Kusion state or a Pulumi checkpoint.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StateObject {
    /// The address as `tofu state list` prints it, Kusion's id or Pulumi's URN.
    pub address: String,
    /// The address of its module. `None` in the root module. For Pulumi, the URN of its parent.
    pub module: Option<String>,
    /// Whether the state owns the object or only read it.
    pub mode: Mode,
    /// The resource's type. In a Kusion state that is the runtime, such as `Kubernetes`.
    pub resource_type: String,
    /// The block's name, or what follows the last colon of Kusion's id.
    pub name: String,
    /// The provider configuration, as the state has it.
    pub provider: Option<String>,
    /// Whether the next apply will replace it.
    pub is_tainted: bool,
    /// How many replaced objects at this address have yet to be destroyed.
    pub deposed: usize,
    /// What it depends on. Tofu records these addresses without keys.
    pub dependencies: Vec<String>,
    /// The attributes, as an object. If all objects at the address are deposed, those of the first.
    pub attributes: Value,
}

impl<'a> StateContents<'a> {
    /// Finds the secrets of `document`. Fails if it is encrypted, or like [`Instance::attributes`].
    pub fn new(document: &'a StateDocument) -> Result<Self> {
        let mut texts = SecretTexts::default();
        for (_, entry) in entries(document)? {
            entry.collect_secrets(&mut texts)?;
        }
        Ok(Self { document, outputs: document.readable_outputs()?, secrets: texts.into_secrets()? })
    }

    /// The resource, attribute or output at `address`. A part of a sensitive value is sensitive.
    ///
    /// `address` is a resource's address, Kusion's id, a URN or `output.NAME`, and then any steps such as
    /// `.tags`, `["a.b"]` and `[0]`. A resource with `count` or `for_each` and no key gives all of
    /// its instances.
    ///
    /// Fails with [`InvalidAddress`](crate::ErrorKind::InvalidAddress) and the position of the
    /// fault, or with [`NotFound`](crate::ErrorKind::NotFound) and the nearest name that exists.
    /// It also fails for a secret that Pulumi sealed, but not for an object that holds one.
    pub fn get(&self, address: &str) -> Result<Value> {
        let place = Place::parse(self.document, address)?;
        let whole = match self.instances_of(&place.holder)? {
            Some(instances) if place.path.is_empty() => instances,
            _ => self.marked(place.holder.require(self.document)?)?,
        };
        place.descend(self.document, &whole).map(|(_, part)| part)
    }

    /// Like [`get`](Self::get), but it also fails if any part of the value is sealed.
    pub fn get_whole(&self, address: &str) -> Result<Value> {
        let found = self.get(address)?;
        match value::first_sealed(&found) {
            Some(path) => Err(self.document.why_sealed(format_args!("{path} of {address}"))),
            None => Ok(found),
        }
    }

    /// Each output's name and value, in order of name.
    pub fn outputs(&self) -> impl Iterator<Item = Result<(&'a str, Value)>> {
        let outputs = self.outputs.iter();
        outputs.map(|(name, output)| Ok((name, self.marked(Entry::Output(name, output))?)))
    }

    /// One object for each line of `tofu state list`, or for each of Kusion's ids or Pulumi's URNs.
    #[allow(clippy::let_and_return, reason = "which line is last depends on the features")]
    pub fn objects(&self) -> impl Iterator<Item = Result<StateObject>> {
        let (instances, resources) = match self.document {
            StateDocument::Tofu(state) => (Some(state.by_address()), &[][..]),
            StateDocument::Kusion(state) => (None, &state.resources[..]),
            _ => (None, &[][..]),
        };
        let instances = instances.into_iter().flatten().map(|objects| self.of_instance(objects));
        let objects = instances.chain(resources.iter().map(|resource| self.of_resource(resource)));
        #[cfg(feature = "pulumi")]
        let objects = objects.chain(self.of_checkpoint());
        objects
    }

    #[cfg(feature = "pulumi")]
    fn of_checkpoint(&self) -> impl Iterator<Item = Result<StateObject>> {
        let resources = match self.document {
            StateDocument::Pulumi(checkpoint) => Some(crate::entries::by_urn(checkpoint)),
            _ => None,
        };
        resources.into_iter().flatten().map(|(resource, deposed)| {
            Ok(StateObject {
                address: resource.urn().to_string(),
                module: resource.parent(),
                mode: if resource.is_external() { Mode::Data } else { Mode::Managed },
                resource_type: resource.urn().resource_type().to_owned(),
                name: resource.urn().name().to_owned(),
                provider: resource.provider(),
                is_tainted: resource.is_tainted(),
                deposed,
                dependencies: resource.dependencies(),
                attributes: self.marked(Entry::Pulumi(resource))?,
            })
        })
    }

    fn marked(&self, entry: Entry<'_>) -> Result<Value> {
        Ok(entry.nested(self.marked_as_stored(entry)?))
    }

    /// Flat attributes stay flat.
    pub(crate) fn marked_as_stored(&self, entry: Entry<'_>) -> Result<Value> {
        let (content, mut nearby) = (entry.content()?, SecretTexts::default());
        content.collect(&mut nearby);
        Ok(self.secrets.mark_copies(&content.values, &nearby))
    }

    /// All instances, as HCL gives them, if `holder` is a resource whose instances have keys.
    fn instances_of(&self, holder: &Holder) -> Result<Option<Value>> {
        let (Holder::Instance(wanted), StateDocument::Tofu(state)) = (holder, self.document) else {
            return Ok(None);
        };
        if wanted.key().is_some() || state.instance(wanted).is_some() {
            return Ok(None);
        }
        let (mut found, mut is_list) = (Vec::new(), true);
        for instance in state.instances().iter().filter(|it| it.deposed().is_none()) {
            let name = match instance.address().key() {
                _ if instance.address().without_key() != *wanted => continue,
                None => continue,
                Some(InstanceKey::Name(name)) => name.clone(),
                Some(InstanceKey::Index(index)) => index.to_string(),
            };
            is_list &= instance.address().key() == Some(&InstanceKey::Index(found.len() as i64));
            found.push((name, self.marked(Entry::Instance(instance))?));
        }
        Ok((!found.is_empty()).then(|| match is_list {
            true => Value::tuple(found.into_iter().map(|(_, value)| value)),
            false => Value::object(found),
        }))
    }

    fn of_instance(&self, objects: &[Instance]) -> Result<StateObject> {
        let (instance, address): (_, &Address) = (&objects[0], objects[0].address());
        let module: Vec<String> = address.module().iter().map(ToString::to_string).collect();
        Ok(StateObject {
            address: address.to_string(),
            module: (!module.is_empty()).then(|| module.join(".")),
            mode: address.mode(),
            resource_type: address.resource_type().to_owned(),
            name: address.name().to_owned(),
            provider: instance.provider(),
            is_tainted: instance.is_tainted(),
            deposed: objects.iter().filter(|object| object.deposed().is_some()).count(),
            dependencies: instance.dependencies(),
            attributes: self.marked(Entry::Instance(instance))?,
        })
    }

    fn of_resource(&self, resource: &Resource) -> Result<StateObject> {
        // An extension is free to hold a copy of a secret.
        let extension = |name: &str| {
            let value = resource.extensions.get(name)?;
            let value = self.secrets.mark_copies(value, &SecretTexts::default());
            value.as_str().filter(|_| !value.is_sensitive()).map(str::to_owned)
        };
        let is_data = extension("mode").as_deref() == Some("data");
        Ok(StateObject {
            address: resource.id.clone(),
            module: None,
            mode: if is_data { Mode::Data } else { Mode::Managed },
            resource_type: resource.resource_type.clone(),
            name: resource.id.rsplit(':').next().unwrap_or_default().to_owned(),
            provider: extension("provider"),
            is_tainted: extension("status").as_deref() == Some("tainted"),
            deposed: 0,
            dependencies: resource.depends_on.clone(),
            attributes: self.marked(Entry::Resource(resource))?,
        })
    }
}

impl fmt::Debug for StateContents<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StateContents").field("document", self.document).finish_non_exhaustive()
    }
}
