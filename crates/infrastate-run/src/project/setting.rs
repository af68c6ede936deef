//! Values that know where they were written.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path as FilePath, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use infrastate_cty::document::{Dialect, Document, likely_cause, read_documents};
use infrastate_cty::text::nearest;
use infrastate_cty::{ErrorKind, Path, Step, Value};
use serde::de::DeserializeOwned;

use super::substitution::Scope;
use crate::error::no_such;
use crate::{Error, Fault, Reference, Result};

/// Looking for what was meant takes a pass over all names, so only the first faults get a hint.
const HINTED_FAULTS: usize = 100;

/// One document of a file.
pub(crate) struct Origin {
    file: PathBuf,
    document: Document,
    /// The text of a project file, and what kubectl would make of it.
    text: Option<(Vec<u8>, OnceLock<Option<Document>>)>,
}

/// The faults found so far. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Faults(Arc<Mutex<Vec<Fault>>>);

impl Faults {
    pub(crate) fn push(&self, fault: Fault) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(fault);
    }

    pub(super) fn count(&self) -> usize {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).len()
    }

    /// Fails if there are any.
    pub(crate) fn check(&self) -> Result<()> {
        let faults = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        if faults.is_empty() { Ok(()) } else { Err(Error::of_faults(faults)) }
    }
}

/// A part of a unit's definition, on which a runner reports faults. They get its file and line.
#[derive(Clone)]
pub struct Setting {
    value: Value,
    path: Path,
    origin: Option<Arc<Origin>>,
    directory: Arc<FilePath>,
    /// Of each file that is read.
    size_limit: usize,
    faults: Faults,
    /// What its references were settled with, for the manifests that are read later.
    scope: Option<Arc<Scope>>,
    /// The spellings that references brought, by their place in the project.
    brought: Arc<BTreeMap<Path, String>>,
}

impl Setting {
    /// The top of a project that has no file.
    pub(crate) fn root(directory: &FilePath, size_limit: usize) -> Self {
        let (value, path, faults) = (Value::null(), Path::new(), Faults::default());
        Self {
            value,
            path,
            origin: None,
            directory: directory.into(),
            size_limit,
            faults,
            scope: None,
            brought: Arc::default(),
        }
    }

    /// The documents of `file` that are not empty.
    pub(crate) fn parse(
        &self,
        file: &FilePath,
        bytes: &[u8],
        dialect: Dialect,
    ) -> Option<Vec<Self>> {
        let documents = read_documents(bytes, dialect).and_then(|documents| {
            documents.iter().try_for_each(Document::check_key_lengths).map(|()| documents)
        });
        let documents = documents.map_err(|error| {
            let place = error.position().filter(|_| error.kind() == ErrorKind::Syntax);
            self.faults.push(Fault {
                file: Some(file.to_owned()),
                position: error.position(),
                path: error.path().clone(),
                message: match place.and_then(|at| likely_cause(bytes, at.line)) {
                    Some(cause) => format!("{}; {cause}", error.message()),
                    None => error.message().to_owned(),
                },
            });
        });
        let documents = documents.ok()?.into_iter().filter(|document| !document.value().is_null());
        let settings = documents.enumerate().map(|(nth, document)| {
            let keeps_text = nth == 0 && matches!(dialect, Dialect::Core);
            let text = keeps_text.then(|| (bytes.to_vec(), OnceLock::new()));
            Self {
                value: document.value().clone(),
                path: Path::new(),
                origin: Some(Arc::new(Origin { file: file.to_owned(), document, text })),
                brought: Arc::default(),
                ..self.clone()
            }
        });
        Some(settings.collect())
    }

    /// The place one step further in, whatever is written there, with `value`.
    pub(crate) fn child(&self, step: impl Into<Step>, value: Value) -> Self {
        Self { value, path: self.path.join(step), ..self.clone() }
    }

    /// The same place, with `value`.
    pub(super) fn with_value(&self, value: Value) -> Self {
        Self { value, ..self.clone() }
    }

    /// The part that `reference` leads to, if its name stands for this setting.
    pub(super) fn follow(&self, reference: &Reference) -> Result<Self, String> {
        let value = reference.follow(&self.value).map_err(|(_, why)| why)?;
        Ok(Self { value, path: self.path_to(reference.path()), ..self.clone() })
    }

    fn path_to(&self, part: &Path) -> Path {
        self.path.steps().iter().chain(part.steps()).cloned().collect()
    }

    /// The same place, with the references settled that `scope` has a value for.
    pub(super) fn substituted(&self, scope: &Arc<Scope>) -> Self {
        let (value, brought) = scope.substitute(self);
        let brought = brought.into_iter().map(|(path, text)| (self.path_to(&path), text));
        let (scope, brought) = (Some(Arc::clone(scope)), Arc::new(brought.collect()));
        Self { value, scope, brought, ..self.clone() }
    }

    /// The same place with a `value` that was just read, settled as the rest of the unit is.
    fn with_read(&self, value: &Value) -> Self {
        let read = self.with_value(value.clone());
        self.scope.iter().fold(read, |read, scope| read.substituted(scope))
    }

    /// How a number or a bool was written, if that is not how it converts to a string.
    pub(super) fn spelling(&self) -> Option<&str> {
        if self.value.as_number().is_none() && self.value.as_bool().is_none() {
            return None;
        }
        let brought = self.brought.get(&self.path).map(String::as_str);
        brought.or_else(|| self.origin.as_ref()?.document.spelling(&self.path))
    }

    /// The place that `keys` lead to, with no value.
    pub(crate) fn place(&self, keys: &[&str]) -> Self {
        keys.iter().fold(self.clone(), |place, key| place.child(*key, Value::null()))
    }

    /// The same place, with a list of faults of its own.
    pub(crate) fn afresh(&self, directory: &FilePath) -> Self {
        Self { faults: Faults::default(), directory: directory.into(), ..self.clone() }
    }

    pub(crate) fn faults(&self) -> &Faults {
        &self.faults
    }

    /// The message for a `name` that is none of `names`.
    pub(crate) fn no_such<'a>(
        &self,
        noun: &str,
        name: &str,
        names: impl Iterator<Item = &'a str>,
    ) -> String {
        no_such(
            noun,
            name,
            names.take(if self.faults.count() < HINTED_FAULTS { usize::MAX } else { 0 }),
        )
    }

    /// The value.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The setting under `key`, unless it is missing or null.
    pub fn get(&self, key: &str) -> Option<Self> {
        let value = self.value.get(key).filter(|value| !value.is_null())?;
        Some(self.child(key, value.clone()))
    }

    /// As [`get`](Self::get), but its absence is a fault.
    pub fn require(&self, key: &str) -> Option<Self> {
        let found = self.get(key);
        if found.is_none() {
            self.fault(format_args!("the key {key:?} is required"));
        }
        found
    }

    /// The keys and their settings, in order of key. Anything but a mapping or null is a fault.
    pub fn entries(&self) -> Vec<(&str, Self)> {
        if self.value.as_entries().is_none() && !self.value.is_null() {
            self.fault("a mapping of keys to values is required");
        }
        self.value.entries().map(|(key, value)| (key, self.child(key, value.clone()))).collect()
    }

    /// The elements of a list. Anything else is its own only element.
    pub fn items(&self) -> Vec<Self> {
        let Some(items) = self.value.as_slice() else { return vec![self.clone()] };
        items.iter().enumerate().map(|(nth, item)| self.child(nth, item.clone())).collect()
    }

    /// Reports each key that is not one of `known`, with the one that was probably meant.
    pub fn allow_only(&self, known: &[&str]) {
        self.allow_only_or(known, |_| false);
    }

    pub(crate) fn allow_only_or(&self, known: &[&str], is_free: impl Fn(&str) -> bool) {
        for (key, entry) in
            self.entries().iter().filter(|(key, _)| !known.contains(key) && !is_free(key))
        {
            match nearest(key, known.iter().copied()) {
                Some(meant) => entry.fault(format_args!("unknown key; did you mean {meant:?}?")),
                None => entry.fault(format_args!("unknown key; the keys are {}", known.join(", "))),
            }
        }
    }

    /// The value as a Rust type. If it does not fit, that is a fault.
    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        let report = |error: infrastate_cty::Error| self.fault_at(error.path(), error.message());
        self.value.deserialize_into().map_err(report).ok()
    }

    /// The value as a path from the project's directory. What is not [text](Self::read_text) is a fault.
    pub fn read_path(&self) -> Option<PathBuf> {
        let path = self.directory.join(self.read_text()?);
        Some(path.components().collect())
    }

    /// The Kubernetes manifests that this stands for, read as kubectl reads them: `0644` is octal
    /// and `yes` is a bool.
    ///
    /// Text names a file, and gives a setting for each of its documents, whose faults are placed in
    /// that file. Anything else is one manifest. A file that cannot be read is a fault.
    pub fn read_manifests(&self) -> Option<Vec<Self>> {
        if self.value.as_str().is_some() {
            let documents = self.read_file(Dialect::Kubernetes)?;
            return Some(documents.iter().map(|each| each.with_read(&each.value)).collect());
        }
        let reread = self.origin.as_ref().and_then(|origin| {
            let (text, document) = origin.text.as_ref()?;
            let document = document.get_or_init(|| {
                let mut documents = read_documents(text, Dialect::Kubernetes).ok()?.into_iter();
                documents.find(|document| !document.value().is_null())
            });
            // A unit that was added from Rust is not in the text.
            let written = origin.document.value().get_path(&self.path)?;
            if *written != self.value && self.with_read(written).value != self.value {
                return None;
            }
            // Keys such as `on` read differently too, so the part is found by where it stands.
            let (document, mut path) = (document.as_ref()?, Path::new());
            for (depth, step) in self.path.steps().iter().enumerate() {
                let parent = document.value().get_path(&path)?;
                let step = match step {
                    Step::Key(key) if parent.get(key).is_none() => {
                        let place = self.path.steps()[..=depth].iter().cloned().collect();
                        let at = origin.document.key_position(&place);
                        let mut keys = parent.entries().map(|(key, _)| key);
                        keys.find(|key| document.key_position(&path.join(*key)) == at)?.into()
                    }
                    same => same.clone(),
                };
                path.push(step);
            }
            document.value().get_path(&path)
        });
        Some(vec![reread.map_or_else(|| self.clone(), |value| self.with_read(value))])
    }

    pub(crate) fn read_file(&self, dialect: Dialect) -> Option<Vec<Self>> {
        let file = self.read_path()?;
        let report = |error| self.fault(format_args!("cannot read {}: {error}", file.display()));
        self.parse(&file, &read_limited(&file, self.size_limit).map_err(report).ok()?, dialect)
    }

    /// Reports a fault in this setting. Keep values out of `message`.
    pub fn fault(&self, message: impl fmt::Display) {
        self.fault_at(&Path::new(), message);
    }

    /// Reports a fault in the part that `path` leads to, or would lead to.
    pub fn fault_at(&self, path: &Path, message: impl fmt::Display) {
        let path = self.path_to(path);
        self.faults.push(Fault {
            file: self.origin.as_ref().map(|origin| origin.file.clone()),
            position: self.origin.as_ref().map(|origin| origin.document.key_position(&path)),
            path,
            message: message.to_string(),
        });
    }
}

/// A file's secrets carry no marks, so the value is not shown.
impl fmt::Debug for Setting {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Setting").field(&self.path).finish()
    }
}

pub(crate) fn read_limited(file: &FilePath, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(file)?.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes)?;
    check_size(&bytes, limit).map(|()| bytes)
}

pub(crate) fn check_size(bytes: &[u8], limit: usize) -> io::Result<()> {
    if bytes.len() > limit {
        return Err(io::Error::other(format!("it is over the limit of {limit} bytes")));
    }
    Ok(())
}
