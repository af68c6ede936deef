//! Reading a plan, and turning its flags into marks.

use std::collections::BTreeMap;

use infrastate_cty::{Path, Type, Value};
use serde::Deserialize;

use super::{Action, Change, Plan, ResourceChange};
use crate::json::{self, Members};
use crate::secrets::{SecretTexts, Secrets, mark_by_name};
use crate::tofu::Address;
use crate::value::{self, items};
use crate::{Error, ErrorKind, Result, text};

#[derive(Deserialize)]
struct RawResourceChange<'a> {
    address: Address,
    previous_address: Option<Address>,
    deposed: Option<String>,
    provider_name: Option<String>,
    action_reason: Option<String>,
    #[serde(borrow)]
    change: Members<'a>,
}

impl Plan {
    /// Reads what `tofu show -json PLANFILE` or `terraform show -json PLANFILE` prints.
    ///
    /// Fails, naming the cause and the place, if the bytes are empty, cut off or damaged, are
    /// another kind of document, or have a format version of 2 or more.
    pub fn from_bytes(bytes: impl AsRef<[u8]>) -> Result<Self> {
        let read = || Self::read(&text::decode(bytes.as_ref())?);
        read().map_err(|error| error.about("cannot read the plan"))
    }

    fn read(text: &str) -> Result<Self> {
        let top: Members<'_> = json::parse(text)?;
        let is_plan =
            ["planned_values", "resource_changes", "errored"].iter().any(|name| top.has(name));
        let Some(format_version) = top.read::<String>(text, "format_version")?.filter(|_| is_plan)
        else {
            return Err(Error::new(
                ErrorKind::Foreign,
                "this is not what `show -json` prints for a plan",
            ));
        };
        if !matches!(format_version.split('.').next(), Some("0" | "1")) {
            let message = format!("format version {format_version:?} is not supported");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }

        let resources = |name| -> Result<Vec<ResourceChange>> {
            let raw: Vec<RawResourceChange<'_>> = top.read(text, name)?.unwrap_or_default();
            raw.into_iter().map(|raw| raw.read(text)).collect()
        };
        let outputs: BTreeMap<String, Members<'_>> =
            top.read(text, "output_changes")?.unwrap_or_default();
        let outputs = outputs.into_iter().map(|(name, raw)| Ok((name, Change::read(text, &raw)?)));
        let mut plan = Self {
            format_version,
            terraform_version: top.read(text, "terraform_version")?,
            timestamp: top.read(text, "timestamp")?,
            errored: top.read(text, "errored")?.unwrap_or_default(),
            resource_changes: resources("resource_changes")?,
            resource_drift: resources("resource_drift")?,
            output_changes: outputs.collect::<Result<_>>()?,
        };

        let configuration = value::read(text, top.get("configuration").unwrap_or("null"))?;
        for resource in &mut plan.resource_changes {
            if resource.change.action() == Action::Create {
                resource.arguments = arguments(&configuration, &resource.address);
            }
        }

        let mut texts = SecretTexts::default();
        collect_elsewhere(text, &top, &configuration, &mut texts)?;
        plan.changes().for_each(|change| change.collect(&mut texts));
        let secrets = texts.into_secrets()?;
        plan.changes().for_each(|change| change.mark_copies(&secrets));
        Ok(plan)
    }

    fn changes(&mut self) -> impl Iterator<Item = &mut Change> {
        let resources = self.resource_changes.iter_mut().chain(&mut self.resource_drift);
        resources.map(|resource| &mut resource.change).chain(self.output_changes.values_mut())
    }
}

/// The names of the arguments that the block of the resource at `address` sets.
fn arguments(configuration: &Value, address: &Address) -> Option<Vec<String>> {
    let mut module = configuration.get("root_module")?;
    for step in address.module() {
        module = module.get("module_calls")?.get(&step.name)?.get("module")?;
    }
    let own = format!("{}.{}", address.resource_type(), address.name());
    let is_own = |it: &&Value| it.get("address").and_then(Value::as_str) == Some(own.as_str());
    let expressions = items(module.get("resources")?).iter().find(is_own)?.get("expressions");
    Some(expressions.into_iter().flat_map(Value::entries).map(|(it, _)| it.to_owned()).collect())
}

/// Sensitive variables, and data sources that were read already, have no change of their own.
fn collect_elsewhere(
    text: &str,
    top: &Members<'_>,
    configuration: &Value,
    texts: &mut SecretTexts,
) -> Result<()> {
    let part = |name| value::read(text, top.get(name).unwrap_or("null"));
    let at = |value: &Value, path: &[&str]| {
        value.get_path(&path.iter().copied().collect()).cloned().unwrap_or_default()
    };
    let declared = at(configuration, &["root_module", "variables"]);
    let given = part("variables")?;
    for (name, _) in
        declared.entries().filter(|(_, each)| at(each, &["sensitive"]).as_bool() == Some(true))
    {
        texts.collect(&at(&given, &[name, "value"]).sensitive());
    }
    let mut modules = vec![at(&part("prior_state")?, &["values", "root_module"])];
    while let Some(module) = modules.pop() {
        for resource in items(&at(&module, &["resources"])) {
            texts.collect(&with_sensitive(
                &at(resource, &["values"]),
                &at(resource, &["sensitive_values"]),
            ));
        }
        modules.extend_from_slice(items(&at(&module, &["child_modules"])));
    }
    Ok(())
}

impl RawResourceChange<'_> {
    fn read(self, text: &str) -> Result<ResourceChange> {
        let change =
            Change::read(text, &self.change).map_err(|error| error.about(&self.address))?;
        Ok(ResourceChange {
            previous_address: self.previous_address.filter(|previous| *previous != self.address),
            address: self.address,
            deposed: self.deposed,
            provider_name: self.provider_name,
            reason: self.action_reason,
            arguments: None,
            change: Change {
                before: mark_by_name(&change.before),
                after: mark_by_name(&change.after),
                ..change
            },
        })
    }
}

impl Change {
    fn read(text: &str, raw: &Members<'_>) -> Result<Self> {
        let part = |name| value::read(text, raw.get(name).unwrap_or("null"));
        let after = with_unknown(&part("after")?, &part("after_unknown")?);
        Ok(Self {
            actions: raw
                .read(text, "actions")?
                .ok_or_else(|| Error::invalid("a change has no actions"))?,
            before: with_sensitive(&part("before")?, &part("before_sensitive")?),
            after: with_sensitive(&after, &part("after_sensitive")?),
            is_import: raw.get("importing").is_some(),
            replace_paths: items(&part("replace_paths")?).iter().map(value::to_path).collect(),
        })
    }

    fn collect(&self, texts: &mut SecretTexts) {
        texts.collect(&self.before);
        texts.collect(&self.after);
    }

    fn mark_copies(&mut self, secrets: &Secrets) {
        let mut nearby = SecretTexts::default();
        self.collect(&mut nearby);
        self.before = secrets.mark_copies(&self.before, &nearby);
        self.after = secrets.mark_copies(&self.after, &nearby);
        for path in &mut self.replace_paths {
            *path = value::up_to_mark(&self.after, &value::up_to_mark(&self.before, path));
        }
    }
}

/// The places where a tree of flags says `true`.
fn raised(flags: &Value) -> Vec<Path> {
    value::paths_where(flags, &|flag| flag.as_bool() == Some(true))
}

fn with_sensitive(value: &Value, flags: &Value) -> Value {
    value::mark(value, &raised(flags))
}

/// A plan leaves an unknown attribute out of `after`, and has null for an unknown element.
fn with_unknown(value: &Value, flags: &Value) -> Value {
    if flags.as_bool() == Some(true) {
        return Value::unknown(Type::Dynamic);
    }
    let known = value.rebuild(|step, part| {
        value::part(flags, &step).map_or_else(|| part.clone(), |flags| with_unknown(part, flags))
    });
    if known.as_entries().is_none() {
        return known;
    }
    let absent = flags
        .entries()
        .filter(|(key, flag)| flag.as_bool() == Some(true) && value.get(key).is_none());
    let unknown = Value::unknown(Type::Dynamic);
    Value::object(known.entries().chain(absent.map(|(key, _)| (key, &unknown))))
}
