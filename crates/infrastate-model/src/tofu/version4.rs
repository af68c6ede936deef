//! Reading and writing the resources of state version 4.

use std::sync::Arc;

use bytes::Bytes;

use super::address::{Address, InstanceKey, Mode, ModuleStep, ResourceName};
use super::address_parser::Parser;
use super::{Instance, TofuState};
use crate::json::{self, Fields, Members, Text};
use crate::skim::Entry;
use crate::{Error, Result};

/// How much of each instance a reader wants.
#[derive(Clone, Copy)]
pub(crate) enum Keep {
    Everything,
    /// All is checked as before, but the instances have no fields.
    Addresses,
}

/// Reads the names of entries.
#[derive(Default)]
pub(super) struct Names<'a> {
    /// Entries of one module stand together, so the last one parsed is usually the next one too.
    module: (&'a str, Arc<[ModuleStep]>),
}

impl<'a> Names<'a> {
    pub(super) fn read(&mut self, text: &str, members: &Members<'a>) -> Result<Arc<ResourceName>> {
        let module = members.get("module").unwrap_or_default();
        if module != self.module.0 {
            let address: Text<'_> = members.read(text, "module")?.unwrap_or_default();
            let steps = Parser::new(&address).module();
            self.module = (module, steps.map_err(|error| json::locate(error, text, module))?);
        }
        let string = |member| {
            Text::from_json(text, members.get(member).unwrap_or("\"\"")).map(|it| it.0.into_owned())
        };
        Ok(Arc::new(ResourceName {
            module: self.module.1.clone(),
            mode: match members.get("mode") {
                None | Some("\"managed\"") => Mode::Managed,
                Some(mode) => json::parse_part(text, mode)?,
            },
            resource_type: string("type")?,
            name: string("name")?,
        }))
    }
}

/// Turns entries into instances as the skim delivers them.
pub(crate) struct Collector<'a> {
    source: &'a Bytes,
    text: &'a str,
    keep: Keep,
    names: Names<'a>,
    /// The last entry's own fields, which the next usually repeats.
    shared: Arc<Fields>,
    /// The instances of each stretch of entries with one module.
    stretches: Result<Vec<Vec<Instance>>>,
}

impl<'a> Collector<'a> {
    /// `text` is `source`, checked to be UTF-8.
    pub(crate) fn new(source: &'a Bytes, text: &'a str, keep: Keep) -> Self {
        let (names, shared) = (Names::default(), Arc::default());
        Self { source, text, keep, names, shared, stretches: Ok(Vec::new()) }
    }

    pub(crate) fn take(&mut self, entry: &Entry<'a>) {
        if self.stretches.is_ok()
            && let Err(error) = self.read(entry)
        {
            self.stretches = Err(error);
        }
    }

    /// The instances, in order unless a module's entries were apart. Sorting a stretch compares no
    /// modules, which would be most of the work of sorting them all at once.
    pub(crate) fn finish(self) -> Result<Vec<Instance>> {
        let mut stretches = self.stretches?;
        stretches.iter_mut().for_each(|stretch| stretch.sort_unstable_by(Instance::order));
        stretches.sort_unstable_by(|a, b| a[0].order(&b[0]));
        let mut instances = Vec::with_capacity(stretches.iter().map(Vec::len).sum());
        stretches.into_iter().for_each(|stretch| instances.extend(stretch));
        Ok(instances)
    }

    fn read(&mut self, entry: &Entry<'a>) -> Result<()> {
        let (text, members) = (self.text, &entry.members);
        let name = self.names.read(text, members)?;
        let shared = self.fields(members, &["module", "mode", "type", "name"]);
        if shared != *self.shared {
            self.shared = Arc::new(shared);
        }
        for object in &entry.instances {
            let instance = Instance {
                address: Address { resource: name.clone(), key: key(text, object)? },
                deposed: object.read(text, "deposed")?.filter(|key: &String| !key.is_empty()),
                shared: self.shared.clone(),
                fields: self.fields(object, &["index_key"]),
            };
            self.push(instance);
        }
        Ok(())
    }

    fn push(&mut self, instance: Instance) {
        let Ok(stretches) = &mut self.stretches else { return };
        match stretches.last_mut() {
            Some(last) if Arc::ptr_eq(&last[0].address.resource.module, &self.names.module.1) => {
                last.push(instance);
            }
            _ => stretches.push(vec![instance]),
        }
    }

    fn fields(&self, members: &Members<'_>, except: &[&str]) -> Fields {
        match self.keep {
            Keep::Everything => Fields::share(self.source, members, except),
            Keep::Addresses => Fields::default(),
        }
    }
}

pub(super) fn key(text: &str, object: &Members<'_>) -> Result<Option<InstanceKey>> {
    let Some(key) = object.get("index_key") else { return Ok(None) };
    if key.starts_with('"') {
        return json::parse_part(text, key).map(|name| Some(InstanceKey::Name(name)));
    }
    let refusal =
        |_| json::locate(Error::invalid("expected a whole number or a string"), text, key);
    key.parse().map(|index| Some(InstanceKey::Index(index))).map_err(refusal)
}

/// The whole document, with whatever white space its slices have.
pub(super) fn write(state: &TofuState) -> String {
    let mut resources: Vec<&[Instance]> = state
        .instances
        .chunk_by(|a, b| a.address.resource == b.address.resource && a.shared == b.shared)
        .collect();
    // The clients' file order, which is not that of `state list`.
    resources.sort_by_cached_key(|instances| {
        let address = &instances[0].address;
        (address.module_text(), address.mode(), address.resource_type(), address.name())
    });
    let known = [
        ("version", Some("4".to_owned())),
        ("terraform_version", state.terraform_version().map(json::string)),
        ("serial", Some(state.serial.to_string())),
        ("lineage", state.lineage().map(json::string)),
        ("outputs", Some(state.outputs.to_state_json())),
        ("resources", Some(json::array(resources.into_iter().map(entry)))),
    ];
    json::object(present(&known).chain(state.other.iter()))
}

/// The members that [`write`] makes itself.
pub(super) const KNOWN: [&str; 5] =
    ["version", "terraform_version", "serial", "lineage", "outputs"];

fn entry(instances: &[Instance]) -> String {
    let Instance { address, shared, .. } = &instances[0];
    let module = Some(address.module_text()).filter(|module| !module.is_empty());
    let name = [
        ("module", module.as_deref().map(json::string)),
        ("mode", Some(json::string(address.mode().as_str()))),
        ("type", Some(json::string(address.resource_type()))),
        ("name", Some(json::string(address.name()))),
    ];
    let objects = json::array(instances.iter().map(|instance| {
        let key = instance.address.key().map(key_json);
        json::object(present(&[("index_key", key)]).chain(instance.fields.iter()))
    }));
    json::object(present(&name).chain(shared.iter()).chain([("instances", objects.as_str())]))
}

pub(super) fn key_json(key: &InstanceKey) -> String {
    match key {
        InstanceKey::Index(index) => index.to_string(),
        InstanceKey::Name(name) => json::string(name),
    }
}

fn present<'a>(
    members: &'a [(&'a str, Option<String>)],
) -> impl Iterator<Item = (&'a str, &'a str)> {
    members.iter().filter_map(|(name, json)| Some((*name, json.as_deref()?)))
}
