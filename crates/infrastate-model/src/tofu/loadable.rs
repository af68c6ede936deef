//! What OpenTofu asks of a state before it loads it, beyond what our own readers need.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use infrastate_cty::{Type, Value};
use serde::Deserialize;

use super::Mode;
use super::address_parser::{Parser, without_spaces};
use super::legacy::Modules;
use super::provider::ProviderAddress;
use crate::json::{self, Members, Raw, Text};
use crate::skim::{Entry, Skim, skim};
use crate::{Error, Result};

/// Fails, naming the place, at the first thing in `text` that OpenTofu would refuse.
pub(crate) fn check(text: &str) -> Result<()> {
    let (file, mut entries) = (File(text), Ok(()));
    let document = skim(text, &mut |entry| {
        if entries.is_ok() {
            entries = file.entry(&entry);
        }
    })?;
    entries?;
    match document {
        Skim::Version4(top) => file.version4(&top),
        Skim::Legacy(top) => file.legacy(&top),
        _ => Ok(()),
    }
}

/// The whole text, in which each fault is placed.
#[derive(Clone, Copy)]
struct File<'a>(&'a str);

impl<'a> File<'a> {
    fn version4(self, top: &Members<'a>) -> Result<()> {
        self.string(top, "terraform_version", client_version)?;
        for (name, output) in &super::output::skim(self.0, top)?.0 {
            if !output.has("value") {
                return Err(self.fault(name, "the output has no value"));
            }
            self.read::<Text<'_>>(output, "deprecated")?;
        }
        let results = self.read::<Vec<Members<'_>>>(top, "check_results")?;
        results.iter().flatten().try_for_each(|result| self.check_result(result))
    }

    fn legacy(self, top: &Members<'a>) -> Result<()> {
        let modules = Modules::read(self.0, top)?;
        if modules.version > 1 {
            self.string(top, "terraform_version", client_version)?;
        }
        for module in &modules.list {
            let start = module.path.iter().flatten().next();
            let is_name = |name: &String| Parser::new(name).identifier().is_ok();
            if !start.map_or(modules.version == 1, |start| start == "root")
                || !module.calls().iter().all(is_name)
            {
                let message = "a module's path must be \"root\" and then the names of module calls";
                return Err(self.fault(top.get("modules").unwrap_or(self.0), message));
            }
            for (_, resource) in module.resources.iter().flat_map(|resources| &resources.0) {
                self.read::<Text<'_>>(resource, "type")?;
                self.read::<Vec<Option<Text<'_>>>>(resource, "depends_on")?;
                self.string(resource, "provider", ProviderAddress::of_legacy_resource)?;
            }
        }
        Ok(())
    }

    fn entry(self, Entry { members, instances, .. }: &Entry<'a>) -> Result<()> {
        let mode = members.get("mode").unwrap_or(self.0);
        if self.read(members, "mode")? == Some(Mode::Ephemeral) {
            return Err(self.fault(mode, "a state holds no ephemeral resources"));
        }
        self.read::<Text<'_>>(members, "each")?;
        let shared = self.string(members, "provider", ProviderAddress::of_resource)?;
        let (name, mut first) = (members.get("name").unwrap_or(mode), None);
        let lacks_provider = || Err(self.fault(name, "the resource has no provider"));
        if shared.is_none() && instances.is_empty() {
            return lacks_provider();
        }
        for instance in instances {
            match self.string(instance, "provider", ProviderAddress::of_instance)? {
                None if shared.is_none() => return lacks_provider(),
                Some(own)
                    if *first.get_or_insert(own.configuration.clone()) != own.configuration =>
                {
                    let message = "the other instances of this resource have another provider";
                    return Err(self.fault(instance.get("provider").unwrap_or(name), message));
                }
                _ => self.instance(instance)?,
            }
        }
        Ok(())
    }

    fn instance(self, instance: &Members<'a>) -> Result<()> {
        self.string(instance, "status", |it| expect(it == "tainted", "\"tainted\" or no status"))?;
        self.string(instance, "deposed", |it| expect(it.len() == 8, "a key of 8 characters"))?;
        self.string(instance, "private", |it| expect(STANDARD.decode(it).is_ok(), "base64"))?;
        self.read::<u64>(instance, "schema_version")?;
        self.read::<bool>(instance, "create_before_destroy")?;
        self.read::<BTreeMap<String, Option<Text<'_>>>>(instance, "attributes_flat")?;
        for json in self.read::<Vec<Raw<'_>>>(instance, "dependencies")?.into_iter().flatten() {
            let address =
                Parser::new(&without_spaces(&Text::from_json(self.0, json.get())?)).address();
            address
                .and_then(|it| expect(it.key().is_none(), "a resource's address without a key"))
                .map_err(|error| json::locate(error, self.0, json.get()))?;
        }
        let paths = self.read::<Vec<Option<Vec<Members<'_>>>>>(instance, "sensitive_attributes")?;
        if !paths.iter().flatten().flatten().flatten().all(is_path_step) {
            let place = instance.get("sensitive_attributes").unwrap_or(self.0);
            return Err(self.fault(place, "expected paths whose steps are get_attr or index"));
        }
        Ok(())
    }

    fn check_result(self, result: &Members<'a>) -> Result<()> {
        self.read::<Text<'_>>(result, "status")?;
        let objects = self.read::<Vec<Members<'_>>>(result, "objects")?.unwrap_or_default();
        for object in &objects {
            self.read::<Text<'_>>(object, "status")?;
            self.read::<Vec<Option<Text<'_>>>>(object, "failure_messages")?;
        }
        // The clients pass over a kind that they do not know.
        let kind = self.read::<Text<'_>>(result, "object_kind")?.unwrap_or_default();
        if !["resource", "output", "check", "var"].contains(&&*kind) {
            return Ok(());
        }
        let address = |members: &Members<'a>, name: &str, may_have_keys: bool| {
            let checked = self.string(members, name, |text| {
                let address = Parser::new(text).address()?;
                let has_keys = address.key().is_some()
                    || address.module().iter().any(|step| step.key().is_some());
                let fits = *kind == *"resource"
                    || (address.resource_type() == &*kind && address.key().is_none());
                expect(fits && (may_have_keys || !has_keys), "an address of what is checked")
            })?;
            let place = result.get("object_kind").unwrap_or(self.0);
            checked.ok_or_else(|| self.fault(place, &format!("the check has no {name}")))
        };
        address(result, "config_addr", false)?;
        objects.iter().try_for_each(|object| address(object, "object_addr", true))
    }

    fn read<T: Deserialize<'a>>(self, members: &Members<'a>, name: &str) -> Result<Option<T>> {
        members.read(self.0, name)
    }

    /// What `parse` makes of a string member, unless that is missing or empty.
    fn string<T>(
        self,
        members: &Members<'a>,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T>,
    ) -> Result<Option<T>> {
        let Some(json) = members.get(name).filter(|json| *json != "\"\"") else { return Ok(None) };
        let parsed = parse(&Text::from_json(self.0, json)?);
        parsed.map(Some).map_err(|error| json::locate(error, self.0, json))
    }

    fn fault(self, part: &str, message: &str) -> Error {
        json::locate(Error::invalid(message), self.0, part)
    }
}

fn expect(holds: bool, expected: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid(format_args!("expected {expected}"))) }
}

/// Numbers between dots, then perhaps a pre-release and a build.
fn client_version(text: &str) -> Result<()> {
    let are_labels = |text: &str| {
        let is_allowed = |each: char| each.is_ascii_alphanumeric() || "-~".contains(each);
        text.split('.').all(|label| !label.is_empty() && label.chars().all(is_allowed))
    };
    let text = text.strip_prefix('v').unwrap_or(text);
    let (release, build) = text.split_once('+').unwrap_or((text, "0"));
    let end = release.find(|each: char| !each.is_ascii_digit() && each != '.');
    let (numbers, suffix) = release.split_at(end.unwrap_or(release.len()));
    let is_version = numbers.split('.').all(|number| number.parse::<i64>().is_ok())
        && (suffix.is_empty() || are_labels(suffix))
        && are_labels(build);
    expect(is_version, "a version such as 1.11.5")
}

fn is_path_step(step: &Members<'_>) -> bool {
    let kind = step.get("type").and_then(|json| json::parse::<String>(json).ok());
    match (kind.as_deref(), step.get("value")) {
        (Some("get_attr" | "index"), None) => step.has("value"),
        (Some("get_attr"), Some(name)) => name.starts_with('"'),
        (Some("index"), Some(key)) => {
            let typed = |key: Members<'_>| {
                let ty = Type::from_json(key.get("type")?).ok()?;
                Value::from_typed_json(key.get("value").unwrap_or("null"), &ty).ok()
            };
            json::parse(key).ok().and_then(typed).is_some()
        }
        _ => false,
    }
}
