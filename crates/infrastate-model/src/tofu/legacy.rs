//! State versions 1 to 3, which Terraform wrote before 0.12.
//!
//! They differ in little: version 1 has bare strings for outputs, and before version 3 a map's
//! length was named like a list's.

use std::collections::BTreeMap;
use std::sync::Arc;

use infrastate_cty::{Type, Value};
use serde::Deserialize;

use super::address::ResourceName;
use super::address_parser::check_modules;
use super::{Address, Instance, InstanceKey, Mode, ModuleStep, Outputs};
use crate::json::{self, Fields, Members, Raw};
use crate::skim::{BACKEND_RECORD, foreign};
use crate::{Error, Result, value};

pub(crate) struct Modules<'a> {
    pub(super) version: u64,
    pub(super) list: Vec<Module<'a>>,
}

#[derive(Deserialize)]
pub(super) struct Module<'a> {
    pub(super) path: Option<Vec<String>>,
    #[serde(borrow)]
    outputs: Option<Members<'a>>,
    #[serde(borrow)]
    pub(super) resources: Option<Members<'a, Members<'a>>>,
}

impl<'a> Modules<'a> {
    pub(crate) fn read(text: &str, top: &Members<'a>) -> Result<Self> {
        let version = top.read(text, "version")?.unwrap_or_default();
        let modules = Self { version, list: top.read(text, "modules")?.unwrap_or_default() };
        if top.has("backend") && modules.is_empty() {
            return Err(foreign(BACKEND_RECORD));
        }
        Ok(modules)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.list.iter().all(|module| {
            module.outputs.iter().all(|outputs| outputs.0.is_empty())
                && module.resources.iter().all(|resources| resources.0.is_empty())
        })
    }

    pub(crate) fn outputs(&self, text: &str) -> Result<Outputs> {
        let roots = self.list.iter().filter(|module| module.calls().is_empty());
        let mut outputs = Outputs::default();
        for (name, output) in
            roots.flat_map(|module| &module.outputs).flat_map(|outputs| &outputs.0)
        {
            outputs.set(name.to_string(), self.output(text, *output)?)?;
        }
        Ok(outputs)
    }

    fn output(&self, text: &str, output: Raw<'_>) -> Result<Value> {
        if self.version == 1 {
            let string: Option<String> = json::parse_part(text, output.get())?;
            return Ok(string.unwrap_or_default().into());
        }
        let output: Members<'_> = json::parse_part(text, output.get())?;
        let value = value::read(text, output.get("value").unwrap_or("null"))?;
        let value = value.with_type(&simplified(value.ty())).unwrap_or(value);
        Ok(value.sensitive_if(output.read(text, "sensitive")?.unwrap_or_default()))
    }

    pub(crate) fn instances(&self, text: &str) -> Result<Vec<Instance>> {
        let mut instances = Vec::new();
        for module in &self.list {
            let steps = module.calls().iter();
            check_modules(steps.len())?;
            let steps: Arc<[_]> =
                steps.map(|name| ModuleStep { name: name.clone(), key: None }).collect();
            for (key, resource) in module.resources.iter().flat_map(|resources| &resources.0) {
                let address = address(&steps, key).ok_or_else(|| {
                    let message = format!("the key {:?} is not [data.]TYPE.NAME[.INDEX]", &**key);
                    json::locate(Error::invalid(message), text, key)
                })?;
                let member = |name| Some((name, resource.get(name)?.to_owned()));
                let shared = Arc::new(Fields::from_iter(member("provider")));
                let dependencies = Fields::from_iter(member("depends_on"));
                let current =
                    resource.read::<Object<'_>>(text, "primary")?.map(|object| (None, object));
                let deposed: Vec<Option<Object<'_>>> =
                    resource.read(text, "deposed")?.unwrap_or_default();
                let deposed = (1_u32..)
                    .zip(deposed)
                    .filter_map(|(nth, object)| Some((Some(format!("{nth:08x}")), object?)));
                instances.extend(current.into_iter().chain(deposed).map(|(deposed, object)| {
                    Instance {
                        address: address.clone(),
                        deposed,
                        shared: shared.clone(),
                        fields: Fields::from_iter(object.fields(self.version))
                            .with_all(&dependencies),
                    }
                }));
            }
        }
        Ok(instances)
    }
}

impl Module<'_> {
    /// The names of the module calls below the root.
    pub(super) fn calls(&self) -> &[String] {
        self.path.as_deref().and_then(|path| path.get(1..)).unwrap_or_default()
    }
}

#[derive(Deserialize)]
struct Object<'a> {
    id: Option<String>,
    attributes: Option<BTreeMap<String, Option<String>>>,
    #[serde(borrow)]
    meta: Option<Members<'a>>,
    tainted: Option<bool>,
}

impl Object<'_> {
    /// The members that version 4 would have.
    fn fields(self, format: u64) -> impl Iterator<Item = (&'static str, String)> {
        let attributes = self.attributes.into_iter().flatten();
        let mut attributes: BTreeMap<String, String> =
            attributes.map(|(key, text)| (key, text.unwrap_or_default())).collect();
        if format < 3 {
            rename_lengths(&mut attributes);
        }
        if let Some(id) = self.id.filter(|id| !id.is_empty())
            && attributes.get("id").is_none_or(String::is_empty)
        {
            attributes.insert("id".to_owned(), id);
        }
        let attributes =
            json::object(attributes.iter().map(|(key, text)| (key, json::string(text))));
        let version = self.meta.and_then(|meta| meta.get("schema_version"));
        let version = version.and_then(|json| json.trim_matches('"').parse::<u64>().ok());
        let status = (self.tainted == Some(true)).then(|| ("status", json::string("tainted")));
        [
            ("schema_version", version.unwrap_or_default().to_string()),
            ("attributes_flat", attributes),
        ]
        .into_iter()
        .chain(status)
    }
}

/// Turns `tags.#` into `tags.%` where the keys show a map. As the clients do, it drops the length of
/// an empty collection, which may be of either kind.
fn rename_lengths(attributes: &mut BTreeMap<String, String>) {
    let lengths: Vec<String> =
        attributes.keys().filter(|key| key.ends_with(".#")).cloned().collect();
    for length in lengths {
        let prefix = &length[..length.len() - 1];
        let below = attributes.range(prefix.to_owned()..);
        let mut keys = below
            .map_while(|(key, _)| key.strip_prefix(prefix))
            .filter(|rest| *rest != "#")
            .map(|rest| rest.split('.').next().unwrap_or(rest))
            .peekable();
        let is_empty = keys.peek().is_none();
        let is_map = keys.any(|key| key.parse::<i64>().is_err());
        if (is_empty || is_map)
            && let Some(count) = attributes.remove(&length).filter(|_| is_map)
        {
            attributes.insert(format!("{prefix}%"), count);
        }
    }
}

fn address(module: &Arc<[ModuleStep]>, key: &str) -> Option<Address> {
    let of_data = key.strip_prefix("data.").filter(|rest| rest.contains('.'));
    let (mode, key) = of_data.map_or((Mode::Managed, key), |key| (Mode::Data, key));
    let mut parts = key.splitn(3, '.');
    let (resource_type, name) = (parts.next()?.to_owned(), parts.next()?.to_owned());
    let key = parts.next().map(str::parse).transpose().ok()?.map(InstanceKey::Index);
    Some(Address {
        resource: ResourceName { module: module.clone(), mode, resource_type, name }.into(),
        key,
    })
}

/// The type that the clients give an old output: a list or a map where all parts are alike.
fn simplified(implied: &Type) -> Type {
    let (parts, collection): (Vec<&Type>, fn(Type) -> Type) = match implied {
        Type::Tuple(elements) => (elements.iter().collect(), Type::list),
        Type::Object(object) => (object.iter().map(|(_, part)| part.ty()).collect(), Type::map),
        _ => return implied.clone(),
    };
    match parts.split_first() {
        Some((first, rest)) if rest.iter().all(|part| part == first) => {
            collection(simplified(first))
        }
        _ => implied.clone(),
    }
}
