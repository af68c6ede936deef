//! One object as the unit wants it.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use infrastate_cty::{Path, Step, Type, Value};
use infrastate_run::Result;
use serde_json::Value as Json;

use super::stamp::Stamp;
use crate::api::{set, text, unset};

/// The fields that hold a Secret's content.
pub(super) const SECRET_FIELDS: [&str; 2] = ["data", "stringData"];

/// Which object a manifest is about.
#[derive(Clone)]
pub(super) struct Address {
    pub(super) api_version: String,
    pub(super) kind: String,
    /// Empty for a kind that has no namespaces.
    pub(super) namespace: String,
    pub(super) name: String,
}

impl Address {
    /// A part that is missing or unknown is empty.
    pub(super) fn of(manifest: &Value) -> Self {
        let metadata = manifest.get("metadata");
        let text =
            |part: Option<&Value>| part.and_then(Value::as_str).unwrap_or_default().to_owned();
        Self {
            api_version: text(manifest.get("apiVersion")),
            kind: text(manifest.get("kind")),
            namespace: text(metadata.and_then(|metadata| metadata.get("namespace"))),
            name: text(metadata.and_then(|metadata| metadata.get("name"))),
        }
    }

    /// Whether `manifest` is about this object, if it goes to `usual` unless it names a namespace.
    /// `None` if that depends on something unknown.
    pub(super) fn is_subject_of(&self, manifest: &Value, usual: Option<&str>) -> Option<bool> {
        let other = Self::of(manifest);
        let same = |ours: &str, theirs: &str| (!theirs.is_empty()).then(|| ours == theirs);
        let namespace = match named_namespace(manifest) {
            _ if self.namespace.is_empty() => Some(true),
            Some(_) => same(&self.namespace, &other.namespace),
            None => usual.map(|usual| usual == self.namespace),
        };
        let group = (!other.api_version.is_empty()).then(|| self.group() == other.group());
        let parts =
            [group, same(&self.kind, &other.kind), same(&self.name, &other.name), namespace];
        all_hold(&parts)
    }

    pub(super) fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    pub(super) fn is(&self, group: &str, kind: &str) -> bool {
        self.group() == group && self.kind == kind
    }
}

/// Every version of an API serves the same objects.
impl PartialEq for Address {
    fn eq(&self, other: &Self) -> bool {
        self.is(other.group(), &other.kind)
            && (&self.namespace, &self.name) == (&other.namespace, &other.name)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(formatter, "{} {}", self.kind, self.name),
            namespace => write!(formatter, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}

/// Whether all of `conditions` hold. `None` if that depends on one that is unknown.
pub(super) fn all_hold(conditions: &[Option<bool>]) -> Option<bool> {
    if conditions.contains(&Some(false)) { Some(false) } else { *conditions.iter().min()? }
}

/// The namespace that `manifest` names itself, which may be unknown.
pub(super) fn named_namespace(manifest: &Value) -> Option<&Value> {
    let name = manifest.get("metadata")?.get("namespace")?;
    (!name.is_null() && name.as_str() != Some("")).then_some(name)
}

/// `manifest` with `namespace` unless it names one, or with none for `None`.
pub(super) fn placed(manifest: &Value, namespace: Option<&Value>) -> Value {
    let Some(metadata) = manifest.get("metadata") else { return manifest.clone() };
    let namespace = namespace.map(|usual| named_namespace(manifest).unwrap_or(usual).clone());
    with_entry(manifest, "metadata", Some(with_entry(metadata, "namespace", namespace)))
}

/// `object` with the content of a Secret marked sensitive.
pub(super) fn with_secret_marks(object: Value) -> Value {
    if !Address::of(&object).is("", "Secret") {
        return object;
    }
    let annotations = Path::new().join("metadata").join("annotations");
    let copies = object.get_path(&annotations).into_iter().flat_map(Value::entries);
    let copies = copies.filter(|(key, value)| is_copy_of_content(key, value));
    let mut paths = Vec::from_iter(copies.map(|(key, _)| annotations.join(key)));
    paths.extend(SECRET_FIELDS.map(|field| Path::new().join(field)));
    paths.iter().fold(object, |object, path| object.sensitive_at(path))
}

/// Whether an annotation repeats a Secret's content, as the one that `kubectl apply` adds does.
pub(super) fn is_copy_of_content(key: &str, value: &Value) -> bool {
    let text = value.as_str().unwrap_or_default();
    key.contains("last-applied")
        || SECRET_FIELDS.iter().any(|field| text.contains(&format!("\"{field}\":")))
}

/// The part of `manifest` that `keys` lead to, or the unknown that stands in its way.
pub(super) fn part_at<'a>(manifest: &'a Value, keys: &[&str]) -> Option<&'a Value> {
    keys.iter().try_fold(manifest, |part, key| match part.is_unknown() {
        true => Some(part),
        false => part.get(key),
    })
}

/// `manifest` as it is sent, without what only the server may set.
pub(super) fn to_json(manifest: &Value) -> Result<Json> {
    let mut json = Json::try_from(manifest)?;
    for field in ["creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"] {
        unset(&mut json, "/metadata", field);
    }
    if Address::of(manifest).is("", "Secret") {
        encode_string_data(&mut json);
    }
    Ok(json)
}

/// The server would do this too, but would then never remove a key that has left `stringData`.
/// What is no text stays where it is, for the server to refuse.
fn encode_string_data(secret: &mut Json) {
    let Some(entries) = secret["stringData"].as_object() else { return };
    let encoded = entries.iter().map(|(key, value)| {
        let text = if value.is_null() { "" } else { value.as_str()? };
        Some((key.clone(), STANDARD.encode(text)))
    });
    let is_mapping = secret["data"].is_object() || secret["data"].is_null();
    let Some(encoded) = encoded.collect::<Option<Vec<_>>>().filter(|_| is_mapping) else { return };
    unset(secret, "", "stringData");
    for (key, value) in encoded {
        set(secret, &["data", &key], value);
    }
}

/// Whether applying changed the object, or would.
pub(super) fn differs(before: &Json, after: &Json) -> bool {
    content(before) != content(after)
}

/// `object` without its status, and without the server's and the runner's bookkeeping.
pub(super) fn content(object: &Json) -> Json {
    let mut content = object.clone();
    unset(&mut content, "", "status");
    for field in ["generation", "managedFields", "resourceVersion"] {
        unset(&mut content, "/metadata", field);
    }
    Stamp::erase(&mut content);
    content
}

pub(super) fn uid(object: &Json) -> &str {
    text(object, "/metadata/uid")
}

pub(super) fn is_terminating(object: &Json) -> bool {
    !text(object, "/metadata/deletionTimestamp").is_empty()
}

/// `object` with an unknown where `steps` lead, or where they first lead nowhere. What is there
/// stays if `keeps`.
pub(super) fn with_unknown(object: &Value, steps: &[Step], keeps: bool) -> Value {
    let unknown = || Value::unknown(Type::Dynamic).sensitive_if(object.is_sensitive());
    match (steps, object.as_slice()) {
        ([], _) if keeps => object.clone(),
        ([Step::Key(key), rest @ ..], _) if object.as_entries().is_some() => {
            let part = object.get(key).map_or_else(unknown, |part| with_unknown(part, rest, keeps));
            with_entry(object, key, Some(part))
        }
        ([Step::Index(index), rest @ ..], Some(items)) if *index < items.len() => {
            let mut items = items.to_vec();
            items[*index] = with_unknown(&items[*index], rest, keeps);
            Value::tuple(items)
        }
        _ => unknown(),
    }
}

fn with_entry(object: &Value, key: &str, part: Option<Value>) -> Value {
    let others = object.entries().filter(|(name, _)| *name != key);
    let entries = others.map(|(name, value)| (name, value.clone())).chain(part.map(|p| (key, p)));
    Value::object(entries).sensitive_if(object.is_sensitive())
}
