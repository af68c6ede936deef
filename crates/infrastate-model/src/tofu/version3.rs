//! State version 3, which Terraform wrote before 0.12.

use std::collections::BTreeMap;
use std::sync::Arc;

use infrastate_cty::Type;
use infrastate_cty::internal::value_with_type;
use serde::Deserialize;

use super::address::ResourceName;
use super::address_parser::check_modules;
use super::{Address, Instance, InstanceKey, Mode, ModuleStep, Outputs};
use crate::json::{self, Fields, Members};
use crate::skim::{BACKEND_RECORD, foreign};
use crate::{Error, Result, value};

pub(crate) struct Modules<'a>(Vec<Module<'a>>);

#[derive(Deserialize)]
struct Module<'a> {
    path: Vec<String>,
    #[serde(borrow)]
    outputs: Option<Members<'a, Members<'a>>>,
    #[serde(borrow)]
    resources: Option<Members<'a, Members<'a>>>,
}

impl<'a> Modules<'a> {
    pub(crate) fn read(text: &str, top: &Members<'a>) -> Result<Self> {
        let modules = Self(top.read(text, "modules")?.unwrap_or_default());
        if top.has("backend") && modules.is_empty() {
            return Err(foreign(BACKEND_RECORD));
        }
        Ok(modules)
    }

    pub(crate) fn is_empty(&self) -> bool {
        let parts = self.0.iter().flat_map(|module| [&module.outputs, &module.resources]);
        parts.flatten().all(|part| part.0.is_empty())
    }

    pub(crate) fn outputs(&self, text: &str) -> Result<Outputs> {
        let roots = self.0.iter().filter(|module| module.path.len() <= 1);
        let mut outputs = Outputs::default();
        for (name, output) in
            roots.flat_map(|module| &module.outputs).flat_map(|outputs| &outputs.0)
        {
            let value = value::read(text, output.get("value").unwrap_or("null"))?;
            let value = value_with_type(&value, &simplified(value.ty())).unwrap_or(value);
            let is_sensitive = output.read(text, "sensitive")?.unwrap_or_default();
            outputs.set(name.to_string(), value.sensitive_if(is_sensitive))?;
        }
        Ok(outputs)
    }

    pub(crate) fn instances(&self, text: &str) -> Result<Vec<Instance>> {
        let mut instances = Vec::new();
        for module in &self.0 {
            let steps = module.path.iter().skip(1);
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
                        fields: Fields::from_iter(object.fields()).with_all(&dependencies),
                    }
                }));
            }
        }
        Ok(instances)
    }
}

#[derive(Deserialize)]
struct Object<'a> {
    id: Option<String>,
    attributes: Option<BTreeMap<String, String>>,
    #[serde(borrow)]
    meta: Option<Members<'a>>,
    tainted: Option<bool>,
}

impl Object<'_> {
    /// The members that version 4 would have.
    fn fields(self) -> impl Iterator<Item = (&'static str, String)> {
        let mut attributes = self.attributes.unwrap_or_default();
        if let Some(id) = self.id.filter(|id| !id.is_empty()) {
            attributes.entry("id".to_owned()).or_insert(id);
        }
        let attributes =
            json::object(attributes.iter().map(|(key, text)| (key, json::string(text))));
        let version =
            self.meta.and_then(|meta| json::parse::<String>(meta.get("schema_version")?).ok());
        let version = version.and_then(|version| version.parse::<u64>().ok());
        let status = (self.tainted == Some(true)).then(|| ("status", json::string("tainted")));
        [
            ("schema_version", version.unwrap_or_default().to_string()),
            ("attributes_flat", attributes),
        ]
        .into_iter()
        .chain(status)
    }
}

fn address(module: &Arc<[ModuleStep]>, key: &str) -> Option<Address> {
    let (mode, key) =
        key.strip_prefix("data.").map_or((Mode::Managed, key), |key| (Mode::Data, key));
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
