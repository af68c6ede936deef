//! The address of a provider configuration, as the clients accept it in a state.

use super::address_parser::{Parser, without_spaces};
use crate::{Error, ErrorKind, Result};

pub(super) const REGISTRY: &str = "registry.opentofu.org";

/// `module.db.provider["hashicorp/aws"].west["a"]`, or `provider.aws` from before Terraform 0.13.
pub(super) struct ProviderAddress {
    /// The text in the brackets. The old form has none.
    pub(super) source: Option<String>,
    /// The address without its key.
    pub(super) configuration: String,
    /// Whether it names one instance of a configuration with `for_each`.
    pub(super) has_key: bool,
}

impl ProviderAddress {
    /// The `provider` of a resource, which has no key.
    pub(super) fn of_resource(text: &str) -> Result<Self> {
        let address = Self::parse(text)?;
        if address.has_key {
            return Err(invalid("only the provider of an instance can have a key"));
        }
        Ok(address)
    }

    /// The `provider` of an instance, which never has the old form.
    pub(super) fn of_instance(text: &str) -> Result<Self> {
        let address = Self::parse(text)?;
        if address.source.is_none() {
            return Err(invalid(r#"expected provider["NAMESPACE/TYPE"]"#));
        }
        Ok(address)
    }

    /// The `provider` of a resource in versions 1 to 3, which may also be a bare `TYPE.ALIAS`.
    pub(super) fn of_legacy_resource(text: &str) -> Result<Self> {
        let prefix = if text.contains("provider.") { "" } else { "provider." };
        Self::of_resource(&format!("{prefix}{text}"))
    }

    fn parse(text: &str) -> Result<Self> {
        let address = Parser::new(&without_spaces(text)).provider()?;
        if address.source.as_deref().is_some_and(|source| !is_source(source)) {
            return Err(invalid(
                "a provider's source is [HOST/][NAMESPACE/]TYPE, in letters, digits and single \
                 dashes, and its type does not start with terraform- or opentofu-",
            ));
        }
        Ok(address)
    }
}

pub(super) fn is_source(source: &str) -> bool {
    let mut parts = source.rsplit('/');
    let is_type = parts.next().is_some_and(|name| {
        let name = name.to_lowercase();
        is_part(&name) && !name.starts_with("terraform-") && !name.starts_with("opentofu-")
    });
    let (namespace, host) = (parts.next(), parts.next());
    // A dash stands for a provider from before there were namespaces.
    let is_namespace =
        |name| is_part(name) || (name == "-" && host.is_none_or(|it| it == REGISTRY));
    is_type
        && namespace.is_none_or(is_namespace)
        && host.is_none_or(is_host)
        && parts.next().is_none()
}

fn is_part(name: &str) -> bool {
    is_label(name) && !name.contains("--")
}

pub(super) fn is_host(host: &str) -> bool {
    let (name, port) = host.split_once(':').unwrap_or((host, "443"));
    port.parse::<u16>().is_ok() && name.split('.').all(is_label)
}

fn is_label(name: &str) -> bool {
    !name.is_empty()
        && name.trim_matches('-') == name
        && name.chars().all(|each| each.is_alphanumeric() || each == '-')
}

fn invalid(message: &str) -> Error {
    Error::new(ErrorKind::InvalidAddress, message)
}
