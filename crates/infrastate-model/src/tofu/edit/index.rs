//! One state's resources by address. Their text is shared with the input until it changes.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;

use super::object::{self, Object};
use super::splice::{self, Frame, as_text};
use crate::json;
use crate::skim::{Entry, Skim, skim};
use crate::tofu::address::ResourceName;
use crate::tofu::version4::{self, Names};
use crate::tofu::{Address, InstanceKey, ModuleAddress, ModuleStep, encrypted};
use crate::{Error, ErrorKind, Result, StateHeader, text};

/// A resource's name, in the order that a file has within one module.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Local(pub(super) Arc<ResourceName>);

impl Ord for Local {
    fn cmp(&self, other: &Self) -> Ordering {
        let (ours, theirs) = (&*self.0, &*other.0);
        (ours.mode, &ours.resource_type, &ours.name).cmp(&(
            theirs.mode,
            &theirs.resource_type,
            &theirs.name,
        ))
    }
}

impl PartialOrd for Local {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// An entry of `resources`. It has at least one instance.
#[derive(Clone)]
pub(super) struct Resource {
    pub(super) name: Arc<ResourceName>,
    pub(super) frame: Frame,
    /// The objects of each instance: the current one, if any, and then the deposed ones.
    pub(super) instances: BTreeMap<Option<InstanceKey>, Vec<Object>>,
}

impl Resource {
    pub(super) fn address(&self, key: Option<InstanceKey>) -> Address {
        Address { resource: self.name.clone(), key }
    }

    pub(super) fn addresses(&self) -> impl Iterator<Item = Address> {
        self.instances.keys().map(|key| self.address(key.clone()))
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = (&Option<InstanceKey>, &Object)> {
        self.instances.iter().flat_map(|(key, all)| all.iter().map(move |object| (key, object)))
    }

    /// The `provider` of the entry. With provider instances, each object has its own instead.
    pub(super) fn provider(&self) -> Option<String> {
        provider(&self.frame)
    }

    fn is_same(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|it| it.objects().map(|(_, object)| &object.text));
        self.frame == other.frame && ours.eq(theirs)
    }
}

/// The `provider` of the entry that has `frame`.
pub(super) fn provider(frame: &Frame) -> Option<String> {
    object::string(&splice::members(&frame.shell()).ok()?, "provider")
}

pub(super) type Module = BTreeMap<Local, Arc<Resource>>;

#[derive(Clone)]
pub(super) struct Index {
    /// The document around its resources.
    pub(super) frame: Frame,
    pub(super) serial: u64,
    pub(super) size: usize,
    /// Whether the state is stored anywhere yet.
    pub(super) exists: bool,
    /// No module is empty. A module's descendants come right after it.
    pub(super) modules: BTreeMap<ModuleAddress, Module>,
    /// The modules that each step moved within this state, which the checks follow.
    pub(super) moved_modules: Vec<Arc<[(ModuleAddress, ModuleAddress)]>>,
}

impl Index {
    /// A state that has yet to be stored, with the client's version of `model`.
    pub(super) fn fresh(model: Option<&Self>) -> Result<Self> {
        let shell = model.map_or_else(|| "{}".to_owned(), |model| model.frame.shell());
        let lineage = json::string(&uuid::Uuid::new_v4().to_string());
        let members = [
            ("version", Some("4")),
            ("terraform_version", splice::members(&shell)?.get("terraform_version")),
            ("serial", Some("0")),
            ("lineage", Some(lineage.as_str())),
            ("outputs", Some("{}")),
            ("resources", Some("[]")),
            ("check_results", Some("null")),
        ];
        let text = json::object(members.into_iter().filter_map(|(name, it)| Some((name, it?))));
        Ok(Self { exists: false, ..Self::read(0, (text + "\n").into())? })
    }

    /// Reads the state that has the number `state` in an edit.
    pub(super) fn read(state: usize, bytes: Bytes) -> Result<Self> {
        let source = text::to_utf8(bytes)?;
        let text = as_text(&source);
        let (mut names, mut modules) = (Names::default(), BTreeMap::new());
        let (mut ends, mut result) = (None, Ok(()));
        let skimmed = skim(text, &mut |entry| {
            ends.get_or_insert((entry.text, entry.text)).1 = entry.text;
            if result.is_ok() {
                result = names.read(text, &entry.members).and_then(|name| {
                    add_entry(&mut modules, read_entry(state, &source, text, name, &entry)?)
                });
            }
        });
        let top = match skimmed? {
            Skim::Version4(top) => top,
            Skim::Legacy(_) => {
                let message = "only a state of version 4 can be edited, and this one is older; \
                               `tofu apply -refresh-only` upgrades it";
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            Skim::Encrypted(_) => return Err(encrypted::refusal()),
            #[cfg(feature = "pulumi")]
            Skim::Pulumi(_) => return Err(crate::pulumi::refusal()),
            Skim::KusionJson(_) | Skim::NotJson => {
                StateHeader::from_bytes(text)?;
                return Err(Error::new(ErrorKind::Foreign, "this state is Kusion's, not tofu's"));
            }
        };
        result?;
        let frame = match ends {
            Some((first, last)) => Frame::around(&source, text, first, last),
            None => {
                let shell = splice::rewrite(text, &[("resources", Some("[0]"))])?;
                Frame::of_shell(shell, "resources")?
            }
        };
        let serial = StateHeader::of_tofu(text, &top)?.serial();
        let size = text.len();
        Ok(Self { frame, serial, size, exists: true, modules, moved_modules: Vec::new() })
    }

    pub(super) fn resources(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.modules.values().flat_map(Module::values)
    }

    pub(super) fn addresses(&self) -> impl Iterator<Item = Address> {
        self.resources().flat_map(|resource| resource.addresses())
    }

    pub(super) fn resource(&self, address: &Address) -> Option<&Resource> {
        let (module, local) = place(address);
        self.modules.get(&module)?.get(&local).map(|resource| &**resource)
    }

    pub(super) fn resource_mut(&mut self, address: &Address) -> Option<&mut Resource> {
        let (module, local) = place(address);
        self.modules.get_mut(&module)?.get_mut(&local).map(Arc::make_mut)
    }

    /// The objects of the instance at `address`. There are none if it does not exist.
    pub(super) fn objects(&self, address: &Address) -> &[Object] {
        self.resource(address).and_then(|it| it.instances.get(&address.key)).map_or(&[], |it| it)
    }

    /// Every instance of the root module's call `first`, and all their descendants.
    pub(super) fn below<'a>(
        &'a self,
        first: &'a ModuleStep,
    ) -> impl Iterator<Item = (&'a ModuleAddress, &'a Module)> {
        let start = ModuleAddress([ModuleStep { name: first.name.clone(), key: None }].into());
        self.modules.range(start..).take_while(|(module, _)| module.0[0].name == first.name)
    }

    /// The modules in any instance of the call `steps`, with their descendants.
    pub(super) fn called<'a>(
        &'a self,
        steps: &'a [ModuleStep],
    ) -> impl Iterator<Item = (&'a ModuleAddress, &'a Module)> {
        let all = steps.first().into_iter().flat_map(|first| self.below(first));
        all.filter(move |(module, _)| {
            module.0.len() >= steps.len()
                && module.0.iter().zip(steps).all(|(a, b)| a.name == b.name)
        })
    }

    /// Whether the block that declares `address` has any instance, in any instance of its module.
    pub(super) fn has_block(&self, address: &Address) -> bool {
        let (depth, local) = (address.module().len(), Local(address.resource.clone()));
        self.resource(address).is_some()
            || (self.called(address.module()))
                .any(|(module, all)| module.0.len() == depth && all.contains_key(&local))
    }

    /// Takes out the instance at `address`, with the frame of its resource.
    pub(super) fn take(&mut self, address: &Address) -> Option<(Frame, Vec<Object>)> {
        let (module, local) = place(address);
        let resources = self.modules.get_mut(&module)?;
        let resource = Arc::make_mut(resources.get_mut(&local)?);
        let taken = (resource.frame.clone(), resource.instances.remove(&address.key)?);
        if resource.instances.is_empty() {
            resources.remove(&local);
        }
        if resources.is_empty() {
            self.modules.remove(&module);
        }
        Some(taken)
    }

    /// Adds an instance. A resource that is new gets `frame`, under its own name.
    pub(super) fn put(&mut self, address: &Address, frame: &Frame, all: Vec<Object>) -> Result<()> {
        if let Some(resource) = self.resource_mut(address) {
            resource.instances.insert(address.key.clone(), all);
            return Ok(());
        }
        let module = (!address.module().is_empty()).then(|| json::string(&address.module_text()));
        let name = json::string(address.name());
        let changes = [("module", module.as_deref()), ("name", Some(name.as_str()))];
        let resource = Resource {
            name: address.resource.clone(),
            frame: frame.rewrite("instances", &changes)?,
            instances: [(address.key.clone(), all)].into(),
        };
        add_entry(&mut self.modules, Some(resource))
    }

    /// Whether both have the same resources, to the byte.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.resources().count() == other.resources().count()
            && (self.resources().zip(other.resources()))
                .all(|(ours, theirs)| Arc::ptr_eq(ours, theirs) || ours.is_same(theirs))
    }
}

fn place(address: &Address) -> (ModuleAddress, Local) {
    (ModuleAddress(address.resource.module.clone()), Local(address.resource.clone()))
}

/// An entry with no instances is dropped, as tofu drops it.
fn read_entry(
    state: usize,
    source: &Bytes,
    text: &str,
    name: Arc<ResourceName>,
    entry: &Entry<'_>,
) -> Result<Option<Resource>> {
    let Some((first, last)) = entry.instance_texts.first().zip(entry.instance_texts.last()) else {
        return Ok(None);
    };
    let mut instances: BTreeMap<_, Vec<Object>> = BTreeMap::new();
    for (members, own_text) in entry.instances.iter().zip(&entry.instance_texts) {
        let address = Address { resource: name.clone(), key: version4::key(text, members)? };
        let deposed = members.read(text, "deposed")?.filter(|key: &String| !key.is_empty());
        let siblings = instances.entry(address.key.clone()).or_default();
        let Err(at) = siblings.binary_search_by(|sibling| sibling.deposed.cmp(&deposed)) else {
            return Err(Error::invalid(format_args!("{address} occurs twice")));
        };
        let object = Object {
            text: source.slice_ref(own_text.as_bytes()),
            deposed,
            dependencies: object::dependencies(own_text, members),
            origin: (state, address),
            id: OnceLock::new(),
        };
        siblings.insert(at, object);
    }
    Ok(Some(Resource { name, frame: Frame::around(source, entry.text, first, last), instances }))
}

fn add_entry(modules: &mut BTreeMap<ModuleAddress, Module>, new: Option<Resource>) -> Result<()> {
    let Some(resource) = new else { return Ok(()) };
    let address = resource.address(None);
    let (module, local) = place(&address);
    match modules.entry(module).or_default().insert(local, resource.into()) {
        Some(_) => Err(Error::invalid(format_args!("{address} occurs twice"))),
        None => Ok(()),
    }
}
