//! Finding which part of a state holds a value.

use std::fmt;

use bytes::Bytes;
use infrastate_cty::text::printable;
use infrastate_cty::{Number, Path, Step, Value, View};
use memchr::memmem;
use serde::{Deserialize, Serialize, Serializer};

use crate::tofu::{Mode, encrypted};
use crate::{Result, StateDocument, StateFormat, StateHeader, text, value};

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
        let mut found = Vec::new();
        let outputs = document.readable_outputs()?;
        #[cfg(feature = "pulumi")]
        if let StateDocument::Pulumi(checkpoint) = document {
            for resource in checkpoint.resources() {
                if resource.attribute_texts().any(|json| self.may_be_in(json.as_bytes())) {
                    let role = match resource.is_external() {
                        true => Some(Role::DataSource),
                        false => (!resource.is_custom()).then_some(Role::Reference),
                    };
                    found.extend(self.places(&resource.label(), &resource.attributes()?, role));
                }
            }
        }
        if let StateDocument::Kusion(state) = document {
            for resource in &state.resources {
                let attributes = Value::object(resource.attributes.clone());
                let is_data =
                    resource.extensions.get("mode").and_then(Value::as_str) == Some("data");
                found.extend(self.places(
                    &resource.id,
                    &attributes,
                    is_data.then_some(Role::DataSource),
                ));
            }
        } else if let StateDocument::Tofu(state) = document {
            for instance in state.instances() {
                if self.may_be_in(instance.attributes_json().as_bytes()) {
                    let role =
                        (instance.address().mode() != Mode::Managed).then_some(Role::DataSource);
                    found.extend(self.places(&instance.label(), &instance.attributes()?, role));
                }
            }
        }
        for (name, output) in outputs.iter() {
            found.extend(self.places(name, output.value(), Some(Role::Output)));
        }
        Ok(found)
    }

    fn places(&self, name: &str, value: &Value, role: Option<Role>) -> Vec<Found> {
        let mut paths = value::paths_where(value, &|part| self.matches(part, self.is_substring));
        let owns = || {
            let mut identities = IDENTIFYING.iter().filter_map(|steps| {
                value.get_path(&steps.iter().copied().map(Step::from).collect())
            });
            identities.any(|identity| self.matches(identity, false))
        };
        let role = role.unwrap_or_else(|| {
            if !paths.is_empty() && owns() { Role::Owner } else { Role::Reference }
        });
        if !self.has_sensitive_paths {
            paths = paths.iter().map(|path| value::up_to_mark(value, path)).collect();
            paths.dedup();
        }
        paths.into_iter().map(|path| Found { name: name.to_owned(), role, path }).collect()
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
