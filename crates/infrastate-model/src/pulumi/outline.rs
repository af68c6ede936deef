//! The one pass over a checkpoint, which finds its parts and keeps nothing of their values.

use super::{STACK_TYPE, read_value};
use crate::json::{self, Members, Scanner, Text};
use crate::tofu::Outputs;
use crate::{Error, ErrorKind, Result, StateFormat, StateHeader, value};

/// The features of version 4 that change nothing of what is read here.
const FEATURES: [&str; 8] = [
    "byteString",
    "extensionParameterization",
    "hooks",
    "refreshBeforeUpdate",
    "replaceWith",
    "snippets-prototype",
    "taint",
    "views",
];

/// A deployment, which is what a checkpoint and an export have in common.
pub(crate) struct Outline<'a> {
    /// All members but the resources.
    pub(super) members: Members<'a>,
    pub(super) resources: Vec<&'a str>,
    stack_outputs: Option<&'a str>,
}

/// Reads `text` if it starts as Pulumi writes it: with version 3, or 4 and its features, and then the
/// state. For any other document this looks only at the first few words.
pub(crate) fn as_written(text: &str) -> Result<Option<Outline<'_>>> {
    let start = &text[..text.floor_char_boundary(1024)];
    let words = json::tokens(start).map(|token| token.trim_matches('"'));
    let mut words = words.filter(|word| !matches!(*word, "{" | "[" | "]" | "," | ":"));
    let is_known = matches!((words.next(), words.next()), (Some("version"), Some("3" | "4")));
    let next = words.find(|word| *word != "features" && !FEATURES.contains(word));
    if !is_known || !next.is_some_and(is_state) {
        return Ok(None);
    }
    let (mut top, mut outline) = (Members(Vec::new()), None);
    Scanner::read(text, text, |scanner| {
        scanner.object("an object", |scanner, name| match is_state(&name) {
            true if outline.is_some() => Err(scanner.locate(repeated(&name))),
            true => Outline::read(text, scanner, &name).map(|read| outline = Some(read)),
            false => scanner.value().map(|value| top.0.push((name, value))),
        })
    })?;
    check_version(text, &top).map(|()| outline)
}

fn is_state(member: &str) -> bool {
    crate::skim::PULUMI_MEMBERS.contains(&member)
}

pub(crate) fn check_version(text: &str, top: &Members<'_>) -> Result<()> {
    let unsupported = |message: String, part: &str| {
        Err(json::locate(Error::new(ErrorKind::Unsupported, message), text, part))
    };
    let version: u64 = top.read(text, "version")?.unwrap_or_default();
    if !matches!(version, 3 | 4) {
        let message = format!("Pulumi's version {version} is not supported, only 3 and 4 are");
        return unsupported(message, top.get("version").unwrap_or(text));
    }
    let features: Vec<String> = top.read(text, "features")?.unwrap_or_default();
    match features.iter().find(|feature| !FEATURES.contains(&feature.as_str())) {
        Some(feature) => unsupported(
            format!(
                "the checkpoint uses Pulumi's feature `{feature:.100}`, which is not supported"
            ),
            top.get("features").unwrap_or(text),
        ),
        None => Ok(()),
    }
}

impl<'a> Outline<'a> {
    /// Reads the value of the top-level member `name`.
    pub(crate) fn read(text: &str, scanner: &mut Scanner<'a>, name: &str) -> Result<Self> {
        if name == "deployment" {
            return Self::read_deployment(text, scanner);
        }
        let mut latest = None;
        // Pulumi reads these names in any case, and `stack import` writes `Latest`.
        scanner.object("an object", |scanner, name| match name.to_ascii_lowercase().as_str() {
            "latest" if latest.is_some() => Err(scanner.locate(repeated(&name))),
            "latest" => Self::read_deployment(text, scanner).map(|read| latest = Some(read)),
            _ => scanner.value().map(drop),
        })?;
        Ok(latest.unwrap_or_else(Self::empty))
    }

    fn empty() -> Self {
        Self { members: Members(Vec::new()), resources: Vec::new(), stack_outputs: None }
    }

    fn read_deployment(text: &str, scanner: &mut Scanner<'a>) -> Result<Self> {
        let (mut outline, mut has_resources, mut has_stack) = (Self::empty(), false, false);
        if scanner.is_at(b"null") {
            return scanner.value().map(|_| outline);
        }
        scanner.object("a deployment", |scanner, name| {
            if !name.eq_ignore_ascii_case("resources") {
                return scanner.value().map(|value| outline.members.0.push((name, value)));
            }
            if std::mem::replace(&mut has_resources, true) {
                return Err(scanner.locate(repeated(&name)));
            }
            scanner.array("an array of resources", |scanner| {
                let (glance, resource) = scanner.spanned(Glance::read)?;
                if !has_stack && glance.is_stack(text)? {
                    (has_stack, outline.stack_outputs) = (true, glance.outputs);
                }
                outline.resources.push(resource);
                Ok(())
            })
        })?;
        Ok(outline)
    }

    pub(crate) fn header(&self) -> StateHeader {
        let is_empty = self.resources.is_empty();
        StateHeader { format: StateFormat::Pulumi, serial: 0, lineage: None, is_empty }
    }

    /// The stack's outputs, of which some may be sealed.
    pub(super) fn readable_outputs(&self, text: &str) -> Result<Outputs> {
        let Some(json) = self.stack_outputs else { return Ok(Outputs::default()) };
        let stored = value::read(text, json)?;
        if stored.as_entries().is_none() {
            return Err(json::locate(Error::invalid("expected an object"), text, json));
        }
        let outputs = stored.entries().map(|(name, stored)| {
            let read = read_value(stored).map_err(|it| it.about(format_args!("output.{name}")));
            Ok((name.to_owned(), read?))
        });
        outputs.collect::<Result<_>>().map(Outputs::from_values)
    }

    /// The stack's outputs. Fails if one is sealed.
    pub(crate) fn outputs(&self, text: &str) -> Result<Outputs> {
        let outputs = self.readable_outputs(text)?;
        super::sealed::Provider::read(text, &self.members)?.check_open(&outputs)?;
        Ok(outputs)
    }
}

/// What tells the stack's own resource from the others.
#[derive(Default)]
struct Glance<'a> {
    resource_type: &'a str,
    has_parent: bool,
    is_deleted: bool,
    outputs: Option<&'a str>,
}

impl<'a> Glance<'a> {
    fn read(scanner: &mut Scanner<'a>) -> Result<Self> {
        let (mut glance, mut urn) = (Self::default(), "");
        scanner.object("a resource", |scanner, name| {
            let json = scanner.value()?.get();
            match &*name {
                "urn" => urn = json,
                "type" => glance.resource_type = json,
                "parent" => glance.has_parent = !matches!(json, "null" | "\"\""),
                "delete" => glance.is_deleted = json == "true",
                "outputs" => glance.outputs = Some(json).filter(|json| *json != "null"),
                _ => {}
            }
            Ok(())
        })?;
        for (name, json) in [("urn", urn), ("type", glance.resource_type)] {
            if !json.starts_with('"') {
                let error = Error::invalid(format_args!("the resource has no `{name}` string"));
                return Err(scanner.locate(error));
            }
        }
        Ok(glance)
    }

    fn is_stack(&self, text: &str) -> Result<bool> {
        let is_root = !self.has_parent && !self.is_deleted;
        Ok(is_root && *Text::from_json(text, self.resource_type)? == *STACK_TYPE)
    }
}

fn repeated(name: &str) -> Error {
    Error::invalid(format_args!("`{name}` occurs twice"))
}
