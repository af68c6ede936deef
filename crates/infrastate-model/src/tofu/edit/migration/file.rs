//! Reading a migration from YAML or JSON.

use std::fmt;

use infrastate_cty::document::{Dialect, Document, read_documents};
use infrastate_cty::text::nearest;
use infrastate_cty::{Path, Value, View};

use super::Migration;
use crate::tofu::edit::glob::Template;
use crate::tofu::edit::states::ends;
use crate::tofu::edit::step::{Move, Operation};
use crate::tofu::edit::{Selector, Step};
use crate::{Error, ErrorKind, Result};

const OPERATIONS: [&str; 5] = ["mv", "rm", "replace_provider", "taint", "untaint"];

/// A state that a migration file names. Paths are as the file has them, and start from its directory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declaration {
    name: String,
    location: Location,
    configuration: Option<String>,
    var_files: Vec<String>,
}

/// Where a state is kept. `Debug` does not show a backend's URL, which may hold a password.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Location {
    /// In a file.
    #[non_exhaustive]
    File {
        /// The file.
        path: String,
    },
    /// Wherever an initialised directory keeps it.
    #[non_exhaustive]
    Directory {
        /// The directory.
        path: String,
        /// The workspace, if it is not the selected one.
        workspace: Option<String>,
    },
    /// In a storage.
    #[non_exhaustive]
    Stored {
        /// The state's project.
        project: String,
        /// The state's stack.
        stack: String,
        /// The storage's URL, if it is not the caller's own.
        backend: Option<String>,
    },
}

impl Declaration {
    /// What the steps call the state.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where it is kept.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// The directory whose plan verifies the state: the `config` of the file, or else its `dir`.
    pub fn configuration(&self) -> Option<&str> {
        match (&self.configuration, &self.location) {
            (Some(path), _) | (None, Location::Directory { path, .. }) => Some(path),
            (None, _) => None,
        }
    }

    /// The files of variables for that plan.
    pub fn var_files(&self) -> &[String] {
        &self.var_files
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { path } => write!(f, "File({path:?})"),
            Self::Directory { path, workspace } => write!(f, "Directory({path:?}, {workspace:?})"),
            Self::Stored { project, stack, .. } => write!(f, "Stored({project:?}, {stack:?})"),
        }
    }
}

impl Migration {
    /// Reads a migration file, in YAML or JSON.
    ///
    /// Fails, with the line and the column, at an unknown key, a malformed address or a state that
    /// is not declared.
    ///
    /// ```
    /// # use infrastate_model::tofu::edit::Migration;
    /// let migration = Migration::from_bytes("
    /// states:
    ///   app: {dir: app}
    ///   data: {project: shop, stack: data}
    /// steps:
    ///   - {state: app, mv: module.db, to_state: data}
    ///   - {state: app, rm: aws_instance.old}
    /// ")?;
    /// assert_eq!((migration.declarations().len(), migration.steps().len()), (2, 2));
    /// # Ok::<(), infrastate_model::Error>(())
    /// ```
    pub fn from_bytes(bytes: impl AsRef<[u8]>) -> Result<Self> {
        let documents = read_documents(bytes.as_ref(), Dialect::Core);
        let documents = documents.map_err(|error| Error::from_document(&error))?;
        let mut filled = documents.iter().filter(|document| !document.value().is_null());
        let Some(document) = filled.next() else {
            return Err(Error::new(ErrorKind::Empty, "the migration file is empty"));
        };
        if let Some(second) = filled.next() {
            return Err(Part::top(second).fault("expected one document, found another"));
        }
        let top = Part::top(document);
        top.check_keys(&["states", "steps"])?;

        let states = top.require("states")?;
        let names: Vec<String> = states.value.entries().map(|(name, _)| name.to_owned()).collect();
        if names.is_empty() {
            return Err(states.fault("expected a mapping from names to states"));
        }
        let declarations = names.iter().map(|name| declaration(name, &states.require(name)?));
        let declarations = declarations.collect::<Result<_>>()?;
        let steps = top.require("steps")?.items()?.into_iter().map(|part| {
            let step = step(&part)?;
            ends(&names, &step).map(|_| step).map_err(|error| part.locate(error))
        });
        let migration = Self { declarations, steps: steps.collect::<Result<_>>()? };
        migration.check().map(|()| migration)
    }
}

fn declaration(name: &str, part: &Part<'_>) -> Result<Declaration> {
    let kind = part.one_of(&["dir", "file", "project"])?;
    let own_keys: &[&str] = match kind {
        "dir" => &["workspace"],
        "project" => &["stack", "backend"],
        _ => &[],
    };
    part.check_keys(&[&[kind, "config", "var_files"], own_keys].concat())?;
    let first = part.require(kind)?.text()?;
    let location = match kind {
        "dir" => Location::Directory { path: first, workspace: part.optional("workspace")? },
        "file" => Location::File { path: first },
        _ => Location::Stored {
            project: first,
            stack: part.require("stack")?.text()?,
            backend: part.optional("backend")?,
        },
    };
    let var_files = part.get("var_files").map(|it| it.items()).transpose()?.unwrap_or_default();
    Ok(Declaration {
        name: name.to_owned(),
        location,
        configuration: part.optional("config")?,
        var_files: var_files.iter().map(Part::text).collect::<Result<_>>()?,
    })
}

fn step(part: &Part<'_>) -> Result<Step> {
    let kind = part.one_of(&OPERATIONS)?;
    let own_keys: &[&str] = match kind {
        "mv" => &["to", "to_state", "glob", "id"],
        "replace_provider" => &["to"],
        _ => &["glob", "id"],
    };
    part.check_keys(&[&[kind, "state"], own_keys].concat())?;
    let is_glob = match part.get("glob") {
        Some(flag) => flag.value.as_bool().ok_or_else(|| flag.fault("expected true or false"))?,
        None => false,
    };
    let (subject, to_state) = (part.require(kind)?, part.optional("to_state")?);
    let selector = || subject.read(|text| Selector::parse(text, is_glob));
    let step = match kind {
        "mv" => {
            // An object that changes its state may keep its address.
            let to = if to_state.is_some() { part.get("to") } else { Some(part.require("to")?) };
            Step::new(Operation::Move(match (selector()?, to) {
                (Selector::Target(from), None) => Move::One { to: from.clone(), from },
                (Selector::Target(from), Some(to)) => Move::One { from, to: to.read(str::parse)? },
                (Selector::Glob(from), None) => {
                    Move::Matching { to: Template::identity(&from), from }
                }
                (Selector::Glob(from), Some(to)) => {
                    Move::Matching { to: to.read(|text| Template::parse(text, &from))?, from }
                }
            }))
        }
        "rm" => Step::remove([selector()?]),
        "replace_provider" => {
            Step::replace_provider(subject.read(str::parse)?, part.require("to")?.read(str::parse)?)
        }
        "taint" => Step::taint(selector()?),
        _ => Step::untaint(selector()?),
    };
    Ok(Step { state: part.optional("state")?, to_state, id: part.optional("id")?, ..step })
}

/// A value, and where in the file it stands.
struct Part<'a> {
    document: &'a Document,
    value: &'a Value,
    path: Path,
}

impl<'a> Part<'a> {
    fn top(document: &'a Document) -> Self {
        Self { document, value: document.value(), path: Path::new() }
    }

    fn locate(&self, error: Error) -> Error {
        error.in_field(&self.path).at(Some(self.document.key_position(&self.path)))
    }

    fn fault(&self, message: impl fmt::Display) -> Error {
        self.locate(Error::invalid(message))
    }

    fn get(&self, key: &str) -> Option<Self> {
        Some(Self {
            document: self.document,
            value: self.value.get(key)?,
            path: self.path.join(key),
        })
    }

    fn require(&self, key: &str) -> Result<Self> {
        self.get(key).ok_or_else(|| self.fault(format_args!("`{key}` is missing")))
    }

    fn optional(&self, key: &str) -> Result<Option<String>> {
        self.get(key).as_ref().map(Self::text).transpose()
    }

    /// A name or an id may look like a number, and is then taken as it was written.
    fn text(&self) -> Result<String> {
        match (self.value.view(), self.document.spelling(&self.path)) {
            (_, Some(spelling)) => Ok(spelling.to_owned()),
            (View::String(text), _) if !text.is_empty() => Ok(text.to_owned()),
            (View::Number(number), _) => Ok(number.to_string()),
            _ => Err(self.fault("expected text")),
        }
    }

    fn read<T>(&self, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        parse(&self.text()?).map_err(|error| self.locate(error))
    }

    fn items(&self) -> Result<Vec<Self>> {
        let items = self.value.as_slice().ok_or_else(|| self.fault("expected a list"))?;
        let part = |(at, value): (usize, _)| Self {
            document: self.document,
            value,
            path: self.path.join(at),
        };
        Ok(items.iter().enumerate().map(part).collect())
    }

    /// The only one of `keys` that this mapping has.
    fn one_of(&self, keys: &[&'static str]) -> Result<&'static str> {
        let mut found = keys.iter().filter(|key| self.value.get(key).is_some());
        match (found.next(), found.next()) {
            (Some(key), None) => Ok(key),
            _ => Err(self.fault(format_args!("expected exactly one of {}", keys.join(", ")))),
        }
    }

    fn check_keys(&self, known: &[&str]) -> Result<()> {
        if self.value.as_entries().is_none() {
            return Err(self.fault(format_args!("expected a mapping with {}", known.join(", "))));
        }
        let Some((key, _)) = self.value.entries().find(|(key, _)| !known.contains(key)) else {
            return Ok(());
        };
        let hint = match nearest(key, known.iter().copied()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("the keys here are {}", known.join(", ")),
        };
        Err(self.require(key)?.fault(format_args!("unknown key ({hint})")))
    }
}
