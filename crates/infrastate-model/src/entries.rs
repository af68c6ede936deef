//! The resources and outputs of a state of any format, with the secrets in each marked.

use std::collections::HashMap;

use infrastate_cty::Value;

#[cfg(feature = "pulumi")]
use crate::pulumi::{self, Checkpoint};
use crate::secrets::{SecretTexts, mark_by_name, may_have_secret_name};
use crate::tofu::{Address, Instance, Output, encrypted, flat};
use crate::{Resource, Result, StateDocument};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key<'a> {
    Output(&'a str),
    Instance(&'a Address, Option<&'a str>),
    /// With how often the id came before, since nothing keeps Kusion's ids or Pulumi's URNs unique.
    Resource(&'a str, usize),
}

#[derive(Clone, Copy)]
pub(crate) enum Entry<'a> {
    Output(&'a str, &'a Output),
    Instance(&'a Instance),
    Resource(&'a Resource),
    #[cfg(feature = "pulumi")]
    Pulumi(&'a pulumi::Resource),
}

pub(crate) struct Content {
    pub(crate) name: String,
    pub(crate) values: Value,
    pub(crate) properties: Value,
}

pub(crate) fn entries(document: &StateDocument) -> Result<Vec<(Key<'_>, Entry<'_>)>> {
    match document {
        StateDocument::Kusion(state) => {
            let mut seen = HashMap::new();
            let resources = state.resources.iter().map(|resource| {
                let count = seen.entry(&resource.id).and_modify(|count| *count += 1).or_insert(0);
                (Key::Resource(&resource.id, *count), Entry::Resource(resource))
            });
            Ok(resources.collect())
        }
        StateDocument::Tofu(state) => {
            let outputs = state.outputs().iter();
            let outputs =
                outputs.map(|(name, output)| (Key::Output(name), Entry::Output(name, output)));
            let instances = state.instances().iter();
            let instances = instances
                .map(|each| (Key::Instance(each.address(), each.deposed()), Entry::Instance(each)));
            Ok(outputs.chain(instances).collect())
        }
        #[cfg(feature = "pulumi")]
        StateDocument::Pulumi(checkpoint) => {
            let outputs = checkpoint.readable_outputs().iter();
            let outputs = outputs.map(|(name, it)| (Key::Output(name), Entry::Output(name, it)));
            let mut seen = HashMap::new();
            let resources = checkpoint.resources().iter().map(|resource| {
                // Those that wait for deletion count from 2 in steps of 2, the others from 1.
                let (urn, is_deleted) = (resource.urn().as_str(), resource.is_deleted());
                let count = seen.entry((urn, is_deleted)).and_modify(|count| *count += 2);
                let count = *count.or_insert(1 + usize::from(is_deleted));
                (Key::Resource(urn, count), Entry::Pulumi(resource))
            });
            Ok(outputs.chain(resources).collect())
        }
        StateDocument::Encrypted(_) => Err(encrypted::refusal()),
    }
}

/// For each URN in file order, the resource that stays, and how many wait for deletion.
#[cfg(feature = "pulumi")]
pub(crate) fn by_urn(checkpoint: &Checkpoint) -> impl Iterator<Item = (&pulumi::Resource, usize)> {
    let (mut found, mut places) = (Vec::new(), HashMap::new());
    for resource in checkpoint.resources() {
        let place = *places.entry(resource.urn()).or_insert(found.len());
        if place == found.len() {
            found.push((resource, 0));
        }
        match &mut found[place] {
            (_, deleted) if resource.is_deleted() => *deleted += 1,
            (kept, _) if kept.is_deleted() => *kept = resource,
            _ => {}
        }
    }
    found.into_iter()
}

impl Entry<'_> {
    /// Adds its secrets to `texts`. An instance that can have none is not read.
    pub(crate) fn collect_secrets(self, texts: &mut SecretTexts) -> Result<()> {
        match self {
            Self::Instance(it) => {
                if it.has_sensitive_paths() || may_have_secret_name(it.attributes_json()) {
                    texts.collect(&mark_by_name(&it.attributes()?));
                }
            }
            #[cfg(feature = "pulumi")]
            Self::Pulumi(it) if !it.may_have_secrets() => {}
            _ => self.content()?.collect(texts),
        }
        Ok(())
    }

    /// Whether it has the same text as `other`, and so needs no comparison.
    pub(crate) fn is_written_like(self, other: Self) -> bool {
        match (self, other) {
            (Self::Instance(own), Self::Instance(other)) => own.is_written_like(other),
            #[cfg(feature = "pulumi")]
            (Self::Pulumi(own), Self::Pulumi(other)) => own.is_written_like(other),
            _ => false,
        }
    }

    /// Its values as `document` stores them, with the ciphertext of each sealed secret.
    #[cfg_attr(not(feature = "pulumi"), allow(clippy::match_single_binding))]
    pub(crate) fn stored(self, document: &StateDocument) -> Option<Value> {
        match (self, document) {
            #[cfg(feature = "pulumi")]
            (Self::Pulumi(resource), _) => resource.stored_attributes().ok(),
            #[cfg(feature = "pulumi")]
            (Self::Output(name, _), StateDocument::Pulumi(checkpoint)) => {
                let mut resources = checkpoint.resources().iter();
                let stack = resources.find(|it| it.is_stack() && !it.is_deleted())?;
                stack.stored_outputs().ok()?.get(name).cloned()
            }
            _ => None,
        }
    }

    /// Its `values`, with flat attributes put together.
    pub(crate) fn nested(self, values: Value) -> Value {
        match self {
            Self::Instance(instance) if instance.is_flat() => flat::nest(&values),
            _ => values,
        }
    }

    pub(crate) fn content(self) -> Result<Content> {
        let (name, values, properties): (_, _, Vec<(&str, Value)>) = match self {
            Self::Output(name, output) => {
                // Whether an output is secret is its author's word, so its name is not asked.
                let properties = [
                    ("sensitive", Value::from(output.is_sensitive())),
                    ("type", output.value().ty().keyword().into()),
                ];
                let (name, values) = (name.to_owned(), output.value().clone());
                return Ok(Content { name, values, properties: Value::object(properties) });
            }
            Self::Instance(instance) => (
                instance.label(),
                instance.attributes()?,
                vec![
                    ("tainted", instance.is_tainted().into()),
                    ("provider", instance.provider().into()),
                    ("dependencies", Value::tuple(instance.dependencies())),
                    ("schema_version", instance.schema_version().into()),
                ],
            ),
            #[cfg(feature = "pulumi")]
            Self::Pulumi(resource) => (
                resource.label(),
                resource.attributes()?,
                vec![
                    ("tainted", resource.is_tainted().into()),
                    ("provider", resource.provider().into()),
                    ("dependencies", Value::tuple(resource.dependencies())),
                    ("parent", resource.parent().into()),
                    ("protect", resource.is_protected().into()),
                    ("external", resource.is_external().into()),
                ],
            ),
            Self::Resource(resource) => (
                resource.id.clone(),
                Value::object(resource.attributes.clone()),
                vec![
                    ("type", (&resource.resource_type).into()),
                    ("dependsOn", Value::tuple(&resource.depends_on)),
                    ("extensions", Value::object(resource.extensions.clone())),
                ],
            ),
        };
        Ok(Content {
            name,
            values: mark_by_name(&values),
            properties: mark_by_name(&Value::object(properties)),
        })
    }
}

impl Content {
    pub(crate) fn collect(&self, texts: &mut SecretTexts) {
        texts.collect(&self.values);
        texts.collect(&self.properties);
    }
}
