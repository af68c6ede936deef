//! What a backend's configuration may hold.

use std::collections::BTreeMap;

use infrastate_cty::{Attribute, Type, Value};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;

use super::{config_error, hint};
use crate::Result;

/// The attributes of a backend's configuration.
#[derive(Clone, Debug, Default)]
pub struct ConfigSchema {
    attributes: BTreeMap<String, ConfigAttribute>,
}

/// One attribute of a [`ConfigSchema`].
#[derive(Clone, Debug)]
pub struct ConfigAttribute {
    name: String,
    ty: Type,
    description: String,
    is_required: bool,
    is_secret: bool,
}

impl ConfigSchema {
    /// The schema of the struct `C`. Doc comments become descriptions, an `Option` or a field with a
    /// default is optional, and one with a [`Secret`](super::Secret) anywhere within is secret.
    pub fn of<C: JsonSchema>() -> Self {
        let ty = Type::of::<C>();
        let json_schema = SchemaSettings::default()
            .with(|settings| settings.inline_subschemas = true)
            .into_generator()
            .into_root_schema_for::<C>();
        let properties = &json_schema.as_value()["properties"];
        let attributes = ty.as_object().into_iter().flat_map(|object| object.iter());
        let attributes = attributes.map(|(name, attribute)| {
            let description = properties[name]["description"].as_str().unwrap_or_default();
            let attribute = ConfigAttribute {
                name: name.to_owned(),
                ty: attribute.ty().clone(),
                description: description.split_whitespace().collect::<Vec<_>>().join(" "),
                is_required: !attribute.is_optional(),
                is_secret: holds_secret(&properties[name]),
            };
            (name.to_owned(), attribute)
        });
        Self { attributes: attributes.collect() }
    }

    /// The configuration's type: an object.
    pub fn ty(&self) -> Type {
        Type::object(self.attributes().map(|attribute| {
            let make = if attribute.is_required { Attribute::new } else { Attribute::optional };
            (attribute.name(), make(attribute.ty.clone()))
        }))
    }

    /// The attributes, by name.
    pub fn attributes(&self) -> impl Iterator<Item = &ConfigAttribute> + Clone {
        self.attributes.values()
    }

    /// The attribute called `name`.
    pub fn attribute(&self, name: &str) -> Option<&ConfigAttribute> {
        self.attributes.get(name)
    }

    /// `config` with each attribute converted to its type, secrets marked sensitive, and nulls left
    /// out.
    ///
    /// Fails with [`ErrorKind::Config`](crate::ErrorKind::Config), naming the attribute that is
    /// unknown, missing or of the wrong type.
    pub fn check(&self, config: &Value) -> Result<Value> {
        if !config.is_null() && config.as_entries().is_none() {
            let found = config.ty().keyword();
            return Err(config_error(format!("a configuration is an object, and not a {found}")));
        }
        let mut checked: BTreeMap<&str, Value> = BTreeMap::new();
        for (name, value) in config.entries() {
            let Some(attribute) = self.attribute(name) else {
                let hint = hint(name, self.attributes().map(ConfigAttribute::name));
                return Err(config_error(format!("unknown config attribute {name:?}; {hint}")));
            };
            if !value.is_null() {
                checked.insert(name, attribute.convert(value)?);
            }
        }
        match self.attributes().find(|each| each.is_required && !checked.contains_key(each.name()))
        {
            Some(ConfigAttribute { name, description, .. }) => {
                let message = format!("the config attribute {name:?} is required. {description}");
                Err(config_error(message.trim_end()))
            }
            None => Ok(Value::object(checked)),
        }
    }

    pub(super) fn merge(mut self, other: Self) -> Self {
        self.attributes.extend(other.attributes);
        self
    }
}

fn holds_secret(schema: &serde_json::Value) -> bool {
    match schema {
        serde_json::Value::Object(keywords) => {
            schema["writeOnly"] == true || keywords.values().any(holds_secret)
        }
        serde_json::Value::Array(schemas) => schemas.iter().any(holds_secret),
        _ => false,
    }
}

impl ConfigAttribute {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its type.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// What it is for, on one line.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Whether a configuration must have it.
    pub fn is_required(&self) -> bool {
        self.is_required
    }

    /// Whether its value must never be shown.
    pub fn is_secret(&self) -> bool {
        self.is_secret
    }

    fn convert(&self, value: &Value) -> Result<Value> {
        // Conversion normalises Unicode, which would change a path or a password.
        let is_text = self.ty == Type::String && value.as_str().is_some();
        let value = value.clone().sensitive_if(self.is_secret);
        if is_text {
            return Ok(value);
        }
        value.convert(&self.ty).map_err(|cause| {
            config_error(format!("the config attribute {:?} is wrong", self.name))
                .with_source(cause)
        })
    }
}
