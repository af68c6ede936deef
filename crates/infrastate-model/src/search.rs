//! Finding which part of a state holds a value.

use std::collections::HashSet;
use std::fmt;

use bytes::Bytes;
use infrastate_cty::text::printable;
use infrastate_cty::{Number, Path, Step, Value, View};
use memchr::memmem;
use serde::{Deserialize, Serialize, Serializer};

use crate::entries::{Content, Entry, entries};
use crate::secrets::could_be_schema;
use crate::tofu::{Mode, encrypted};
use crate::{Result, StateContents, StateDocument, StateFormat, StateHeader, text, value};

/// A resource that holds the value here is the thing that the value names.
const IDENTIFYING: [&[&str]; 5] =
    [&["id"], &["arn"], &["self_link"], &["metadata", "name"], &["metadata", "uid"]];

/// A value to look for in states, such as an id. Its `Debug` does not show it.
///
/// ```
/// # use infrastate_model::{Role, Search};
/// let state = r#"{"version":4,"resources":[{"mode":"managed","type":"aws_vpc","name":"main",
///     "instances":[{"attributes":{"id":"vpc-0a1"}}]}]}"#;
/// let found = Search::new("vpc-0a1").find_in(state)?;
/// assert_eq!((found[0].name(), found[0].role()), ("aws_vpc.main", Role::Owner));
/// assert_eq!(found[0].path().to_string(), "id");
/// # Ok::<(), infrastate_model::Error>(())
/// ```
#[derive(Clone)]
pub struct Search {
    text: String,
    number: Option<Number>,
    is_substring: bool,
    has_sensitive_paths: bool,
    /// A piece of the text that every usual way to write the value has unchanged.
    probe: memmem::Finder<'static>,
}

/// One place that holds the value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Found {
    name: String,
    role: Role,
    #[serde(serialize_with = "as_text")]
    path: Path,
}

/// How the holder of a value relates to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// A managed resource has it as its `id`, `arn`, `self_link`, `metadata.name` or `metadata.uid`.
    Owner,
    /// A managed resource has it, but not as its own identity.
    Reference,
    /// A data source read it.
    DataSource,
    /// An output publishes it.
    Output,
}

impl Search {
    /// Looks for strings that equal `value`, and for numbers that do if it reads as one.
    ///
    /// A map that has it as a key is a place too. A key of only small letters and `_` does not
    /// count, since it cannot be told from the name of an attribute.
    pub fn new(value: impl Into<String>) -> Self {
        let text = value.into();
        let number = text.parse::<Number>().ok().filter(|number| number.to_string() == text);
        // A float may be written as 1.25e+09, which has only the inner digits of 1250000000.
        let stable = match number {
            Some(_) => text.trim_matches(['-', '0', '.']).get(1..).unwrap_or_default(),
            None => &text,
        };
        let runs = stable.split(|c: char| !is_never_escaped(c) || (number.is_some() && c == '.'));
        let probe =
            memmem::Finder::new(runs.max_by_key(|run| run.len()).unwrap_or_default()).into_owned();
        Self { text, number, is_substring: false, has_sensitive_paths: false, probe }
    }

    /// Also finds the value inside longer strings, such as an id in an ARN or a policy.
    #[must_use]
    pub fn with_substrings(self, is_substring: bool) -> Self {
        Self { is_substring, ..self }
    }

    /// Gives the whole path of a place inside a sensitive value, although its keys may be secret.
    #[must_use]
    pub fn with_sensitive_paths(self, has_sensitive_paths: bool) -> Self {
        Self { has_sensitive_paths, ..self }
    }

    /// Every place in a state that holds the value: resources in their order, then outputs.
    ///
    /// If the text is not in the bytes, this costs no more than [`StateHeader::from_bytes`] and
    /// a scan. Fails like [`StateDocument::from_bytes`], and if the state is encrypted: neither
    /// damage nor encryption reads as "not found". In a Pulumi checkpoint, all but the sealed
    /// secrets are searched.
    pub fn find_in(&self, bytes: impl Into<Bytes>) -> Result<Vec<Found>> {
        let bytes = text::to_utf8(bytes.into())?;
        // YAML can fold and escape a string in more ways than the probe allows for.
        if bytes.trim_ascii_start().starts_with(b"{") && !self.may_be_in(&bytes) {
            return match StateHeader::from_bytes(&bytes)?.format() {
                StateFormat::Encrypted => Err(encrypted::refusal()),
                _ => Ok(Vec::new()),
            };
        }
        self.find_in_document(&StateDocument::from_bytes(bytes)?)
    }

    fn find_in_document(&self, document: &StateDocument) -> Result<Vec<Found>> {
        let mut entries = entries(document)?;
        entries.sort_by_key(|(_, entry)| matches!(entry, Entry::Output(..)));
        let (mut found, mut contents) = (Vec::new(), None);
        for (_, entry) in entries.into_iter().filter(|(_, entry)| self.may_be_held_by(*entry)) {
            let Content { name, values, .. } = entry.content()?;
            let mut paths = self.paths_in(&values);
            if paths.is_empty() {
                continue;
            }
            if !self.has_sensitive_paths {
                let contents = match &contents {
                    Some(known) => known,
                    None => contents.insert(StateContents::new(document)?),
                };
                let marked = contents.marked_as_stored(entry)?;
                paths = paths.iter().map(|path| value::up_to_mark(&marked, path)).collect();
                let mut seen = HashSet::new();
                paths.retain(|path| seen.insert(path.to_string()));
            }
            let role = self.role(entry, &values);
            found.extend(paths.into_iter().map(|path| Found { name: name.clone(), role, path }));
        }
        Ok(found)
    }

    fn may_be_held_by(&self, entry: Entry<'_>) -> bool {
        match entry {
            Entry::Instance(instance) => self.may_be_in(instance.attributes_json().as_bytes()),
            #[cfg(feature = "pulumi")]
            Entry::Pulumi(it) => it.attribute_texts().any(|json| self.may_be_in(json.as_bytes())),
            _ => true,
        }
    }

    /// The parts that match, and then the maps that have a key which does.
    fn paths_in(&self, values: &Value) -> Vec<Path> {
        let is_wanted_key = |key: &str| {
            let is_alike =
                if self.is_substring { key.contains(&self.text) } else { key == self.text };
            is_alike && !could_be_schema(key)
        };
        let mut paths = value::paths_where(values, &|part| self.matches(part, self.is_substring));
        paths.extend(value::paths_where(values, &|part| {
            part.entries().any(|(key, _)| is_wanted_key(key))
        }));
        paths
    }

    fn role(&self, entry: Entry<'_>, values: &Value) -> Role {
        let mut identities = (IDENTIFYING.iter())
            .filter_map(|steps| values.get_path(&steps.iter().copied().map(Step::from).collect()));
        match entry {
            Entry::Output(..) => Role::Output,
            Entry::Instance(it) if it.address().mode() != Mode::Managed => Role::DataSource,
            Entry::Resource(it)
                if it.extensions.get("mode").and_then(Value::as_str) == Some("data") =>
            {
                Role::DataSource
            }
            #[cfg(feature = "pulumi")]
            Entry::Pulumi(it) if it.is_external() => Role::DataSource,
            #[cfg(feature = "pulumi")]
            Entry::Pulumi(it) if !it.is_custom() => Role::Reference,
            _ if identities.any(|identity| self.matches(identity, false)) => Role::Owner,
            _ => Role::Reference,
        }
    }

    fn matches(&self, value: &Value, is_substring: bool) -> bool {
        match value.view() {
            View::String(text) if is_substring => text.contains(&self.text),
            View::String(text) => text == self.text,
            View::Number(number) => self.number.as_ref() == Some(number),
            _ => false,
        }
    }

    fn may_be_in(&self, json: &[u8]) -> bool {
        // No client escapes a letter, but JSON allows it.
        let escapes_plain = |at: usize| {
            let digits = json.get(at + 4..at + 6).and_then(|digits| str::from_utf8(digits).ok());
            digits
                .and_then(|digits| u8::from_str_radix(digits, 16).ok())
                .is_some_and(|byte| is_never_escaped(byte.into()))
        };
        self.probe.find(json).is_some() || memmem::find_iter(json, b"\\u00").any(escapes_plain)
    }
}

fn is_never_escaped(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '_' | '.' | ':')
}

impl fmt::Debug for Search {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Search").field("substrings", &self.is_substring).finish_non_exhaustive()
    }
}

impl Found {
    /// The address, the id or the output's name. A deposed object has ` (deposed KEY)` after it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How the holder relates to the value. All places in one holder have the same role.
    pub fn role(&self) -> Role {
        self.role
    }

    /// The place within the attributes or the output. By default it stops at a sensitive value.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// `NAME: PATH (ROLE)`, safe for a terminal.
impl fmt::Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.path.is_empty() { "" } else { ": " };
        write!(f, "{}{separator}{} ({})", printable(&self.name), self.path, self.role)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Owner => "owner",
            Self::Reference => "reference",
            Self::DataSource => "data source",
            Self::Output => "output",
        })
    }
}

fn as_text<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(path)
}
