//! The resources and outputs of a state of any format, with the secrets in each marked.

use std::collections::HashMap;

use infrastate_cty::Value;

use crate::secrets::{SecretTexts, mark_by_name, may_have_secret_name};
use crate::tofu::{Address, Instance, Output, encrypted, flat};
use crate::{Resource, Result, StateDocument};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key<'a> {
    Output(&'a str),
    Instance(&'a Address, Option<&'a str>),
    /// With how often the id came before, since nothing keeps Kusion's ids unique.
    Resource(&'a str, usize),
}

#[derive(Clone, Copy)]
pub(crate) enum Entry<'a> {
    Output(&'a str, &'a Output),
    Instance(&'a Instance),
    Resource(&'a Resource),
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
        StateDocument::Encrypted(_) => Err(encrypted::refusal()),
    }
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
            _ => self.content()?.collect(texts),
        }
        Ok(())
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
