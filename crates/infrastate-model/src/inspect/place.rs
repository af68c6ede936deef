//! What `ADDRESS[.PATH]` names in a state.

use std::fmt;

use infrastate_cty::text::nearest;
use infrastate_cty::{Path, Step, Value};

use crate::entries::Entry;
use crate::tofu::Address;
use crate::tofu::address_parser::{Parser, without_spaces};
use crate::tofu::edit::Selector;
use crate::{Error, ErrorKind, Result, StateDocument, value};

/// Something in a state that has a value.
#[derive(Clone, PartialEq)]
pub(super) enum Holder {
    Output(String),
    Instance(Address),
    /// By Kusion's id or Pulumi's URN.
    Resource(String),
}

pub(super) struct Place {
    pub(super) holder: Holder,
    pub(super) path: Path,
}

impl Place {
    /// Only the state can tell where an id of Kusion's ends, since it may hold any text.
    pub(super) fn parse(document: &StateDocument, text: &str) -> Result<Self> {
        let text = text.trim();
        if let StateDocument::Kusion(state) = document {
            let ids = state.resources.iter().map(|resource| resource.id.as_str());
            return Self::among(ids, text, 0, Holder::Resource);
        }
        #[cfg(feature = "pulumi")]
        if let StateDocument::Pulumi(checkpoint) = document {
            if text.starts_with("urn:") {
                let urns = checkpoint.resources().iter().map(|resource| resource.urn().as_str());
                return Self::among(urns, text, 0, Holder::Resource);
            }
            let names = checkpoint.readable_outputs().iter().map(|(name, _)| name);
            let start = if text.starts_with("output.") { "output.".len() } else { 0 };
            return Self::among(names, text, start, Holder::Output);
        }
        let text = without_spaces(text);
        let start = if text.starts_with("output.") { "output.".len() } else { 0 };
        let end = text[start..].find(['.', '[']).map_or(text.len(), |at| start + at);
        let output = Holder::Output(text[start..end].to_owned());
        let instance = Parser::new(&text).address_and_path();
        let is_instance = |address: &Address| first_instance(document, &address.without_key());
        // `output.` can be left out where no resource is meant.
        let is_output = !instance.as_ref().is_ok_and(|(address, _)| is_instance(address).is_some())
            && end > start
            && (start > 0 || end == text.len() || output.find(document).is_some());
        if is_output {
            return Ok(Self { holder: output, path: Parser::new(&text).path_after(end)? });
        }
        instance.map(|(address, path)| Self { holder: Holder::Instance(address), path })
    }

    /// The longest of `names` that `text` has at `start`, and the path after it.
    fn among<'a>(
        names: impl Iterator<Item = &'a str>,
        text: &'a str,
        start: usize,
        holder: fn(String) -> Holder,
    ) -> Result<Self> {
        let rest = &text[start..];
        let starts = |name: &&str| {
            rest.strip_prefix(*name).is_some_and(|it| it.is_empty() || it.starts_with(['.', '[']))
        };
        let name = names.filter(starts).max_by_key(|name| name.len()).unwrap_or(rest);
        let path = Parser::new(text).path_after(start + name.len())?;
        Ok(Self { holder: holder(name.to_owned()), path })
    }

    /// The part of `whole` at the path, and that path with `.0` read as `[0]` where it must be.
    pub(super) fn descend(&self, document: &StateDocument, whole: &Value) -> Result<(Path, Value)> {
        let (mut path, mut reached) = (Path::new(), whole.clone());
        for step in self.path.steps() {
            if value::is_sealed(&reached) {
                break;
            }
            let index = value::key_of(step).and_then(|key| key.parse().ok());
            let step = match index.filter(|_| reached.as_slice().is_some()) {
                Some(index) => Step::Index(index),
                None => step.clone(),
            };
            let Some(part) = value::part(&reached, &step) else {
                return Err(self.lacks(&path, &reached, step));
            };
            reached = part.clone().sensitive_if(reached.is_sensitive());
            path.push(step);
        }
        if value::is_sealed(&reached) {
            let dot =
                if matches!(path.to_string().chars().next(), None | Some('[')) { "" } else { "." };
            return Err(document.why_sealed(format_args!("{}{dot}{path}", self.holder)));
        }
        Ok((path, reached))
    }

    fn lacks(&self, path: &Path, reached: &Value, step: Step) -> Error {
        // The keys and the length of a sensitive value are secret too.
        let hint = match (reached.as_slice(), value::key_of(&step)) {
            _ if reached.is_sensitive() => None,
            _ if reached.is_null() => Some(format!("; {path} is null")),
            (Some(items), _) => Some(format!("; the length of the list is {}", items.len())),
            (None, Some(key)) => nearest(key, reached.entries().map(|(key, _)| key))
                .map(|key| format!("; the nearest attribute is {}", path.join(key))),
            (None, None) => None,
        };
        let (wanted, hint) = (path.join(step).to_string(), hint.unwrap_or_default());
        Error::new(ErrorKind::NotFound, format_args!("{} has no {wanted:.300}{hint}", self.holder))
    }
}

impl Holder {
    pub(super) fn find<'a>(&self, document: &'a StateDocument) -> Option<Entry<'a>> {
        match (self, document) {
            (Self::Output(wanted), _) => {
                let outputs = document.readable_outputs().ok()?;
                let (name, output) = outputs.iter().find(|(name, _)| name == wanted)?;
                Some(Entry::Output(name, output))
            }
            (Self::Instance(address), StateDocument::Tofu(state)) => {
                state.instance(address).map(Entry::Instance)
            }
            (Self::Resource(id), StateDocument::Kusion(state)) => {
                state.resource(id).map(Entry::Resource)
            }
            #[cfg(feature = "pulumi")]
            (Self::Resource(urn), StateDocument::Pulumi(checkpoint)) => {
                checkpoint.resource(urn).map(Entry::Pulumi)
            }
            _ => None,
        }
    }

    pub(super) fn require<'a>(&self, document: &'a StateDocument) -> Result<Entry<'a>> {
        if let Some(entry) = self.find(document) {
            return Ok(entry);
        }
        if let Self::Instance(address) = self
            && let Some(first) = first_instance(document, address)
        {
            let message =
                format!("{address} has count or for_each; name one instance, as in {first}");
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        let names: Vec<String> = match (self, document) {
            (Self::Instance(address), StateDocument::Tofu(state)) => {
                let current = state.instances().iter().filter(|it| it.deposed().is_none());
                let selector = Selector::Target(address.clone().into());
                return Err(selector.not_found(current.map(|it| it.address().clone())));
            }
            (Self::Output(_), _) => {
                document.readable_outputs()?.iter().map(|(name, _)| name.to_owned()).collect()
            }
            _ => document.resource_names()?,
        };
        let (prefix, name) = match self {
            Self::Output(name) => ("output.", name.clone()),
            _ => ("", self.to_string()),
        };
        let hint = nearest(&name, names.iter().map(String::as_str));
        let hint = hint.map(|name| format!("; the nearest address is {prefix}{name}"));
        let message = format!("there is no {prefix}{name:.300}{}", hint.unwrap_or_default());
        Err(Error::new(ErrorKind::NotFound, message))
    }
}

/// The address of the first current instance of `resource`, which has no key.
fn first_instance<'a>(document: &'a StateDocument, resource: &Address) -> Option<&'a Address> {
    let StateDocument::Tofu(state) = document else { return None };
    let current = state.instances().iter().filter(|it| it.deposed().is_none());
    current.map(|it| it.address()).find(|address| address.without_key() == *resource)
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Output(name) => write!(f, "output.{name}"),
            Self::Instance(address) => address.fmt(f),
            Self::Resource(id) => f.write_str(id),
        }
    }
}
