//! Replacing one provider by another.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use infrastate_cty::text::nearest;

use super::index::{Index, Resource};
use crate::tofu::Address;
use crate::tofu::provider::{REGISTRY, is_host, is_source};
use crate::{Error, ErrorKind, Result, json};

const TERRAFORM_REGISTRY: &str = "registry.terraform.io";

/// Where a provider comes from: `[HOST/][NAMESPACE/]TYPE`, in any case.
///
/// With no host it stands for the public registry of either client. As a replacement it then gets
/// the registry that the state already uses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProviderSource {
    host: Option<String>,
    /// `NAMESPACE/TYPE`.
    name: String,
}

impl ProviderSource {
    /// The source in the provider configuration `address`, and the text on either side of it.
    fn within(address: &str) -> Option<(&str, Self, &str)> {
        const OPENING: &str = "provider[\"";
        let (before, rest) = address.split_at(address.find(OPENING)? + OPENING.len());
        let (source, after) = rest.split_at(rest.find('"')?);
        Some((before, source.parse().ok()?, after))
    }

    fn matches(&self, stored: &Self) -> bool {
        let is_public = |host: &str| [REGISTRY, TERRAFORM_REGISTRY].contains(&host);
        let is_default = self.host.is_none() && stored.host.as_deref().is_some_and(is_public);
        self.name == stored.name && (self.host == stored.host || is_default)
    }
}

impl FromStr for ProviderSource {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let source = text.trim().to_lowercase();
        let (host, name) = match source.split('/').collect::<Vec<_>>()[..] {
            [name] => (None, format!("hashicorp/{name}")),
            [host, namespace, name] => (Some(host), format!("{namespace}/{name}")),
            _ => (None, source.clone()),
        };
        if !is_source(&name) || !host.is_none_or(is_host) {
            let message = format!(
                "`{text:.200}` is not a provider: expected [HOST/][NAMESPACE/]TYPE in letters, \
                 digits and single dashes, with a type that does not start with terraform- or \
                 opentofu-"
            );
            return Err(Error::new(ErrorKind::InvalidAddress, message));
        }
        Ok(Self { host: host.map(|host| host.trim_end_matches(":443").to_owned()), name })
    }
}

impl fmt::Display for ProviderSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.host.iter().try_for_each(|host| write!(f, "{host}/"))?;
        f.write_str(&self.name)
    }
}

fn source_of(resource: &Resource) -> Option<ProviderSource> {
    let address = resource.provider().or_else(|| resource.objects().next()?.1.string("provider"));
    Some(ProviderSource::within(&address?)?.1)
}

/// A warning that names the nearest provider, if no resource has `wanted`.
pub(super) fn unused(index: &Index, wanted: &ProviderSource) -> Option<String> {
    let (mut sources, mut names) = (BTreeSet::new(), BTreeSet::new());
    for source in index.resources().filter_map(|resource| source_of(resource)) {
        if wanted.matches(&source) {
            return None;
        }
        sources.insert(source.to_string());
        names.insert(source.name);
    }
    let near = nearest(&wanted.name, names.iter().map(String::as_str))
        .and_then(|name| sources.iter().find(|source| source.ends_with(&format!("/{name}"))));
    let hint = match near {
        Some(source) => format!("; the nearest provider is {source}"),
        None if sources.is_empty() => String::new(),
        None => format!("; the state uses {}", Vec::from_iter(sources.clone()).join(", ")),
    };
    Some(format!("no resource has the provider {wanted}{hint}"))
}

/// Returns the instances whose provider has changed.
pub(super) fn replace(
    index: &mut Index,
    from: &ProviderSource,
    to: &ProviderSource,
) -> Result<Vec<Address>> {
    let sources: Vec<_> = index.resources().map(|resource| source_of(resource)).collect();
    let uses = |host| sources.iter().flatten().any(|it| it.host.as_deref() == Some(host));
    // To name Terraform's registry and then leave it out is to ask for OpenTofu's.
    let leaves_terraform = from.name == to.name && from.host.as_deref() == Some(TERRAFORM_REGISTRY);
    let is_terraform = uses(TERRAFORM_REGISTRY) && !uses(REGISTRY) && !leaves_terraform;
    let default_host = if is_terraform { TERRAFORM_REGISTRY } else { REGISTRY };
    let replaced = |address: Option<String>| {
        let (before, stored, after) = ProviderSource::within(address.as_deref()?)?;
        let own_host = stored.host.clone().filter(|_| from.host.is_none());
        let host = to.host.clone().or(own_host).or_else(|| Some(default_host.to_owned()));
        let new = ProviderSource { host, name: to.name.clone() };
        (new != stored).then(|| json::string(&format!("{before}{new}{after}")))
    };

    let mut changed = Vec::new();
    let resources = index.modules.values_mut().flat_map(|module| module.values_mut());
    for (resource, source) in resources.zip(&sources) {
        if !source.as_ref().is_some_and(|source| from.matches(source)) {
            continue;
        }
        let (resource, mut has_changed) = (Arc::make_mut(resource), false);
        if let Some(new) = replaced(resource.provider()) {
            resource.frame = resource.frame.rewrite("instances", &[("provider", Some(&new))])?;
            has_changed = true;
        }
        for object in resource.instances.values_mut().flatten() {
            if let Some(new) = replaced(object.string("provider")) {
                object.change(&[("provider", Some(&new))])?;
                has_changed = true;
            }
        }
        changed.extend(resource.addresses().filter(|_| has_changed));
    }
    changed.sort();
    Ok(changed)
}
