//! Streams of manifests, as people and kubectl write them.

use std::fmt;

use infrastate_cty as cty;
use infrastate_cty::document::{Dialect, Documents, likely_cause};
use infrastate_cty::text::decode_text;
use serde_json::Value;

use crate::define::describe;
use crate::manifest::path::Step;
use crate::manifest::{Diagnostics, Error, ErrorKind, FieldPath, Kind, Result, ValidationOptions};

/// The most bytes in the `apiVersion` and `kind` of a list, which are copied to each item.
const LONGEST_TYPE: usize = 512;
const ITEMS: &str = "items";

/// How a stream is read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReadOptions {
    size_limit: usize,
}

impl ReadOptions {
    /// A size limit of 64 MiB.
    pub fn new() -> Self {
        Self { size_limit: 64 << 20 }
    }

    /// Sets the most bytes that a stream may have.
    #[must_use]
    pub fn with_size_limit(mut self, bytes: usize) -> Self {
        self.size_limit = bytes;
        self
    }

    /// The most bytes that a stream may have.
    pub fn size_limit(&self) -> usize {
        self.size_limit
    }
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// One object of any kind, which remembers where in its stream each field stood.
///
/// `Debug` shows its kind and name only, since it may be a Secret.
///
/// ```
/// use infrastate_kinds::manifest::{Document, FieldPath};
///
/// let documents = Document::read_all("\
/// kind: Namespace
/// ---
/// kind: List
/// items:
/// - kind: ConfigMap
///   data:
///     debug: on
/// ")?;
/// assert_eq!(documents[1].kind(), Some("ConfigMap"));
/// assert_eq!(documents[1].line(&FieldPath::root().key("data").key("debug")), 7);
/// // As kubectl reads it.
/// assert_eq!(documents[1].value()["data"]["debug"], true);
/// # Ok::<(), infrastate_kinds::manifest::Error>(())
/// ```
#[derive(Clone)]
pub struct Document {
    value: Value,
    source: cty::document::Document,
    /// Where in `source` the object is: the root, or an item of a list.
    place: cty::Path,
}

impl Document {
    /// Every object in YAML documents or JSON values, in UTF-8 or UTF-16.
    ///
    /// Empty documents are passed over, and a `List` or a kind such as `ClusterList` is replaced
    /// by its items. Bare YAML scalars mean what they mean to kubectl: `no` is false.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Syntax`] for malformed text or a repeated key, [`ErrorKind::Invalid`] for a
    /// document that is no object or a number that cannot be kept exactly, and
    /// [`ErrorKind::Limit`] past 64 MiB, 128 levels or the bounds on aliases and keys.
    pub fn read_all(stream: impl AsRef<[u8]>) -> Result<Vec<Self>> {
        Self::read_all_with(stream, &ReadOptions::new())
    }

    /// [`read_all`](Self::read_all), with options.
    ///
    /// # Errors
    ///
    /// As for `read_all`.
    pub fn read_all_with(stream: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Vec<Self>> {
        let mut documents = Vec::new();
        Self::read_each(stream, options, |document| documents.push(document))?;
        Ok(documents)
    }

    /// Hands each object to `take` as soon as it is read, so that a long stream or `List` needs
    /// little more memory than its text.
    ///
    /// # Errors
    ///
    /// As for [`read_all`](Self::read_all). Objects before the fault may have been handed over.
    pub fn read_each(
        stream: impl AsRef<[u8]>,
        options: &ReadOptions,
        mut take: impl FnMut(Self),
    ) -> Result<()> {
        let stream = stream.as_ref();
        if stream.len() > options.size_limit {
            let message = format!("the input is over the limit of {} bytes", options.size_limit);
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let explained = |cause| with_likely_cause(unreadable(cause), stream);
        let text = decode_text(stream).map_err(explained)?;
        let mut documents = Documents::new(&text, Dialect::Kubernetes, ITEMS);
        while let Some((outline, has_items)) = documents.outline().map_err(explained)? {
            let document = Self::new(outline).map_err(unreadable)?;
            if !has_items {
                if !document.value.is_null() {
                    document.flatten(&mut take)?;
                }
            } else if document.item_kind().is_some() {
                document.take_items(&mut documents, &mut take)?;
            } else if let Some(whole) = documents.whole().map_err(explained)? {
                take(Self::new(whole).map_err(unreadable)?);
            }
        }
        Ok(())
    }

    fn new(source: cty::document::Document) -> cty::Result<Self> {
        source.check_key_lengths()?;
        let value = Value::try_from(source.value()).map_err(|error| source.locate(error))?;
        Ok(Self { value, source, place: cty::Path::new() })
    }

    /// The kind of its items if it is a list, which is empty for a `List` of any kinds.
    fn item_kind(&self) -> Option<&str> {
        self.kind()?.strip_suffix("List")
    }

    /// Reads the items that were left out of this list, one at a time.
    fn take_items(&self, documents: &mut Documents<'_>, take: &mut dyn FnMut(Self)) -> Result<()> {
        self.check_list_type()?;
        let (mut index, mut outcome) = (0_usize, Ok(()));
        let read = documents.items(|source| {
            if outcome.is_ok() {
                outcome = Self::new(source)
                    .map_err(|error| unreadable(error.within(index).within(ITEMS)))
                    .and_then(|item| item.typed_by(self).flatten(take));
            }
            index += 1;
        });
        outcome.and(read.map_err(unreadable))
    }

    /// Hands over this object, or its items if it is a list that was read whole.
    fn flatten(mut self, take: &mut dyn FnMut(Self)) -> Result<()> {
        if !self.value.is_object() {
            let message = format!("expected a Kubernetes object, found {}", describe(&self.value));
            return Err(self.locate(Error::new(ErrorKind::Invalid, message)));
        }
        let items = match (self.item_kind().is_some(), self.value.get_mut(ITEMS)) {
            (true, Some(Value::Array(items))) => std::mem::take(items),
            (true, Some(Value::Null)) => return Ok(()),
            _ => {
                take(self);
                return Ok(());
            }
        };
        self.check_list_type()?;
        for (index, value) in items.into_iter().enumerate() {
            let place = self.place.join(ITEMS).join(index);
            Self { value, source: self.source.clone(), place }.typed_by(&self).flatten(take)?;
        }
        Ok(())
    }

    fn check_list_type(&self) -> Result<()> {
        let kind = self.item_kind().unwrap_or_default();
        if self.value["apiVersion"].to_string().len() + kind.len() > LONGEST_TYPE {
            let message =
                format!("a list's apiVersion and kind pass the limit of {LONGEST_TYPE} bytes");
            return Err(self.locate(Error::new(ErrorKind::Limit, message)));
        }
        Ok(())
    }

    /// In a list of one kind, the API server may leave the items' types out.
    fn typed_by(mut self, list: &Self) -> Self {
        let kind = list.item_kind().filter(|kind| !kind.is_empty());
        if let Some((fields, kind)) = self.value.as_object_mut().zip(kind) {
            fields.entry("apiVersion").or_insert_with(|| list.value["apiVersion"].clone());
            fields.entry("kind").or_insert_with(|| kind.into());
        }
        self
    }

    /// The object as JSON.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The object as JSON, without a copy.
    pub fn into_value(self) -> Value {
        self.value
    }

    /// Its `apiVersion`.
    pub fn api_version(&self) -> Option<&str> {
        self.value["apiVersion"].as_str()
    }

    /// Its `kind`.
    pub fn kind(&self) -> Option<&str> {
        self.value["kind"].as_str()
    }

    /// Its `metadata.name`.
    pub fn name(&self) -> Option<&str> {
        self.value["metadata"]["name"].as_str()
    }

    /// The line of the field at `path`, counted from 1 at the start of the stream. For a field
    /// that is absent, it is the line of the nearest object around it.
    pub fn line(&self, path: &FieldPath) -> usize {
        let mut place = self.place.clone();
        for step in path.steps() {
            match step {
                Step::Key(name) => place.push(&**name),
                Step::Index(index) => place.push(*index),
            }
        }
        self.source.key_position(&place).line
    }

    /// Whether it says that it is a `K`.
    pub fn is<K: Kind>(&self) -> bool {
        K::matches(&self.value)
    }

    /// Reads it as a `K`, without validating it.
    ///
    /// # Errors
    ///
    /// As [`Kind::from_value`], and with the line.
    pub fn parse<K: Kind>(&self) -> Result<K> {
        K::from_value(self.value.clone()).map_err(|error| self.locate(error))
    }

    /// Validates it as a `K`, whether or not it parses as one.
    #[must_use]
    pub fn validate<K: Kind>(&self, options: &ValidationOptions) -> Diagnostics {
        K::validate_value(&self.value, options)
    }

    fn locate(&self, error: Error) -> Error {
        let line = self.line(error.path().unwrap_or(&FieldPath::root()));
        error.with_line(line)
    }
}

impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Document")
            .field("kind", &self.kind())
            .field("name", &self.name())
            .finish_non_exhaustive()
    }
}

fn unreadable(cause: cty::Error) -> Error {
    let kind = match cause.kind() {
        cty::ErrorKind::Limit => ErrorKind::Limit,
        cty::ErrorKind::Inexact => ErrorKind::Invalid,
        _ => ErrorKind::Syntax,
    };
    let mut error = Error::new(kind, cause.message());
    if kind != ErrorKind::Limit && !cause.path().is_empty() {
        let steps = cause.path().steps().iter();
        error = error.with_path(steps.fold(FieldPath::root(), |path, step| match step {
            cty::Step::Key(name) => path.key(&**name),
            cty::Step::Index(index) => path.index(*index),
            _ => path,
        }));
    }
    match cause.position() {
        Some(position) => error.with_line(position.line),
        None => error,
    }
}

fn with_likely_cause(error: Error, stream: &[u8]) -> Error {
    let line = error.line().filter(|_| error.kind() == ErrorKind::Syntax);
    match line.and_then(|line| likely_cause(stream, line)) {
        Some(note) => error.with_note(&note),
        None => error,
    }
}

/// `manifests` as one YAML stream, with keys in kubectl's order.
///
/// A string that YAML 1.1 or 1.2 would read as something else, such as `on` or `1:30`, is quoted.
///
/// ```
/// use serde_json::json;
///
/// let stream = infrastate_kinds::manifest::to_yaml_stream([&json!({ "a": "on" }), &json!({ "b": 1 })]);
/// assert_eq!(stream, "a: \"on\"\n---\nb: 1\n");
/// ```
pub fn to_yaml_stream<'a>(manifests: impl IntoIterator<Item = &'a Value>) -> String {
    let document = |manifest: &Value| {
        let yaml = cty::Value::try_from(manifest).and_then(|value| value.to_yaml());
        // Only nesting past the limit fails, and JSON is YAML too.
        yaml.unwrap_or_else(|_| format!("{manifest:#}\n"))
    };
    manifests.into_iter().map(document).collect::<Vec<_>>().join("---\n")
}
