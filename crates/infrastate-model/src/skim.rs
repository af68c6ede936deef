//! The one pass over a document that tells its format and finds its parts.

use crate::json::{self, Members, Scanner};
#[cfg(feature = "pulumi")]
use crate::pulumi::outline::{self, Outline};
use crate::{Error, ErrorKind, Result};

/// What a document turned out to be, with its top-level members.
pub(crate) enum Skim<'a> {
    /// Its resources went to the sink, and are not among the members.
    Version4(Members<'a>),
    /// Version 1, 2 or 3.
    Legacy(Members<'a>),
    Encrypted(Members<'a>),
    KusionJson(Members<'a>),
    #[cfg(feature = "pulumi")]
    Pulumi(Outline<'a>),
    /// Only Kusion writes anything but JSON.
    NotJson,
}

/// An element of `resources` in version 4. It has a mode, a type and a name.
pub(crate) struct Entry<'a> {
    pub(crate) members: Members<'a>,
    pub(crate) instances: Vec<Members<'a>>,
    /// The whole entry as it was written.
    pub(crate) text: &'a str,
    /// Each of `instances` as it was written.
    pub(crate) instance_texts: Vec<&'a str>,
}

/// Takes each entry as it is read, so that a reader keeps only what it needs.
pub(crate) type Sink<'s, 'a> = &'s mut dyn FnMut(Entry<'a>);

pub(crate) fn skim<'a>(text: &'a str, sink: Sink<'_, 'a>) -> Result<Skim<'a>> {
    if !text.trim_start().starts_with('{') {
        return Ok(Skim::NotJson);
    }
    #[cfg(feature = "pulumi")]
    if let Some(outline) = outline::as_written(text)? {
        return Ok(Skim::Pulumi(outline));
    }
    let (mut top, streamed) = Scanner::read(text, text, |scanner| read_top(scanner, sink))?;
    let is_tofu = top.has("lineage") || top.has("terraform_version");
    if !streamed {
        if top.has("encrypted_data") && top.has("encryption_version") {
            return Ok(Skim::Encrypted(top));
        }
        if !is_tofu && is_kusion(|name| top.has(name)) {
            return Ok(Skim::KusionJson(top));
        }
        let is_plain = !is_tofu && top.has("version") && !top.has("serial");
        if let Some(name) = PULUMI_MEMBERS.into_iter().find(|name| is_plain && top.has(name)) {
            return pulumi(text, &top, name);
        }
        if let Some(what) = relative(&top) {
            return Err(foreign(what));
        }
    }
    let is_state = is_tofu || streamed || top.has("serial") || top.has("outputs");
    let is_state = is_state || top.has("resources") || top.0.len() == 1;
    match top.get("version") {
        Some("4") if is_state => {
            if let Some(resources) = top.get("resources") {
                Scanner::read(text, resources, |scanner| read_entries(scanner, sink))?;
            }
            top.0.retain(|(name, _)| **name != *"resources");
            Ok(Skim::Version4(top))
        }
        Some("1" | "2" | "3") if top.has("modules") => Ok(Skim::Legacy(top)),
        Some("1" | "2" | "3") => without_modules(text, top, is_tofu),
        Some(version) if is_tofu || is_state || top.has("modules") => {
            let error = match version.parse::<u64>() {
                Ok(version) => Error::new(
                    ErrorKind::Unsupported,
                    format_args!("state version {version} is not supported, only 1 to 4 are"),
                ),
                Err(_) => {
                    Error::new(ErrorKind::Foreign, "a state's version is a bare number from 1 to 4")
                }
            };
            Err(json::locate(error, text, version))
        }
        _ if is_tofu => Err(Error::invalid("the state has no version")),
        _ => Err(foreign("JSON of another kind")),
    }
}

/// The member that holds the state, in Pulumi's own file and in its export.
pub(crate) const PULUMI_MEMBERS: [&str; 2] = ["checkpoint", "deployment"];

/// A checkpoint that does not start as Pulumi writes it takes a second pass.
#[cfg(feature = "pulumi")]
fn pulumi<'a>(text: &'a str, top: &Members<'a>, name: &str) -> Result<Skim<'a>> {
    let json = top.get(name).filter(|json| json.starts_with('{'));
    let json = json.ok_or_else(|| foreign("JSON of another kind"))?;
    outline::check_version(text, top)?;
    Scanner::read(text, json, |scanner| Outline::read(text, scanner, name)).map(Skim::Pulumi)
}

#[cfg(not(feature = "pulumi"))]
fn pulumi<'a>(_: &'a str, _: &Members<'a>, _: &str) -> Result<Skim<'a>> {
    let message = "this looks like a Pulumi checkpoint, which needs the cargo feature `pulumi`";
    Err(Error::new(ErrorKind::Foreign, message))
}

/// An old state that has no `modules` is empty, if it is a state at all.
fn without_modules<'a>(text: &str, top: Members<'a>, is_tofu: bool) -> Result<Skim<'a>> {
    let is_own = |name: &str| ["version", "serial", "remote", "backend"].contains(&name);
    if !is_tofu && !top.0.iter().all(|(name, _)| is_own(name)) {
        return Err(foreign("JSON of another kind"));
    }
    // The clients would take it for an empty state, and forget all that it lists.
    let is_blank = |json: &str| json.chars().all(|each| "[]{} \t\r\n".contains(each));
    let mut newer = ["resources", "outputs"].into_iter().filter_map(|name| top.get(name));
    if let Some(member) = newer.find(|json| !is_blank(json)) {
        let error = Error::invalid("a state has this member only if its version is 4");
        return Err(json::locate(error, text, member));
    }
    Ok(Skim::Legacy(top))
}

pub(crate) const BACKEND_RECORD: &str =
    "the record of a backend's settings that `init` keeps in .terraform/terraform.tfstate";

pub(crate) fn is_kusion(has: impl Fn(&str) -> bool) -> bool {
    has("kusionVersion") || (has("project") && has("stack") && has("serial"))
}

/// Names the documents that are most often mistaken for a state.
fn relative(top: &Members<'_>) -> Option<&'static str> {
    if top.has("version") {
        None
    } else if top.has("resource_changes") || top.has("planned_values") {
        Some("a plan")
    } else if top.has("format_version") {
        Some("what `show -json` prints (`state pull` prints the state)")
    } else {
        top.has("ID").then_some("a lock")
    }
}

pub(crate) fn foreign(what: &str) -> Error {
    Error::new(ErrorKind::Foreign, format_args!("this is not a state but {what}"))
}

/// Reads the top-level object, and tells whether it streamed the resources.
fn read_top<'a>(scanner: &mut Scanner<'a>, sink: Sink<'_, 'a>) -> Result<(Members<'a>, bool)> {
    let (mut top, mut streamed) = (Members(Vec::new()), false);
    scanner.object("an object", |scanner, name| {
        let is_repeated = match &*name {
            "resources" => streamed || top.has(&name),
            "version" | "serial" | "lineage" | "outputs" => top.has(&name),
            _ => false,
        };
        if is_repeated {
            return Err(scanner.locate(Error::invalid(format_args!("`{}` occurs twice", &*name))));
        }
        // Clients write the version first. If it comes later, the resources take a second pass.
        if *name == *"resources"
            && top.get("version") == Some("4")
            && !is_kusion(|name| top.has(name))
        {
            streamed = true;
            return read_entries(scanner, sink);
        }
        scanner.value().map(|value| top.0.push((name, value)))
    })?;
    Ok((top, streamed))
}

fn read_entries<'a>(scanner: &mut Scanner<'a>, sink: Sink<'_, 'a>) -> Result<()> {
    scanner.array("an array of resources", |scanner| {
        scanner.spanned(read_entry).map(|(entry, text)| sink(Entry { text, ..entry }))
    })
}

fn read_entry<'a>(scanner: &mut Scanner<'a>) -> Result<Entry<'a>> {
    let (mut members, mut instances) = (Members(Vec::with_capacity(8)), None);
    let mut instance_texts = Vec::new();
    scanner.object("a resource", |scanner, name| {
        if *name != *"instances" {
            return scanner.value().map(|value| members.0.push((name, value)));
        }
        if instances.is_some() {
            return Err(scanner.locate(Error::invalid("`instances` occurs twice")));
        }
        let instances = instances.insert(Vec::new());
        scanner.array("an array", |scanner| {
            let (instance, text) = scanner.spanned(Scanner::members)?;
            instances.push(instance);
            instance_texts.push(text);
            Ok(())
        })
    })?;
    for name in ["mode", "type", "name"] {
        if !members.get(name).is_some_and(|value| value.starts_with('"')) {
            let error = Error::invalid(format_args!("the resource has no `{name}` string"));
            return Err(scanner.locate(error));
        }
    }
    Ok(Entry { members, instances: instances.unwrap_or_default(), text: "", instance_texts })
}
