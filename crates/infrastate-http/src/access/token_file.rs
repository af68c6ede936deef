//! A table of tokens as text.
//!
//! Any part of a mistyped file may be a token, so no message here quotes the file.

use infrastate_cty::document::{Dialect, Document, likely_cause, read_documents};
use infrastate_cty::{Path, Value};

use super::{Grant, Role, TokenTable};
use crate::{Error, ErrorKind, Result};

impl TokenTable {
    /// Reads a table from YAML or JSON.
    ///
    /// ```
    /// let tokens = infrastate_http::TokenTable::from_bytes(b"
    /// - name: ci
    ///   token: 9c1f0e7b52d84a36
    ///   grants:
    ///     - {role: write, tenant: acme, project: shop}
    ///     - {role: read-outputs, tenant: acme}
    /// ")?;
    /// # Ok::<(), infrastate_http::Error>(())
    /// ```
    ///
    /// Fails, naming the line, on a missing, empty or unknown field, and as
    /// [`with_token`](Self::with_token) does.
    pub fn from_bytes(bytes: impl AsRef<[u8]>) -> Result<Self> {
        Self::new().with_entries_in(bytes.as_ref())
    }

    pub(super) fn with_entries_in(self, bytes: &[u8]) -> Result<Self> {
        let documents = read_documents(bytes, Dialect::Core).map_err(|error| {
            let place = error.position().map(|at| format!("{at}: ")).unwrap_or_default();
            if error.kind() == infrastate_cty::ErrorKind::Limit {
                return invalid(format!("{place}{}", error.message()));
            }
            let cause = error.position().and_then(|at| likely_cause(bytes, at.line));
            let blames_tab =
                error.message().split([' ', ',']).any(|it| matches!(it, "tab" | "tabs"));
            let cause = cause.or(blames_tab.then(|| "indent with spaces, not with a tab".into()));
            let cause = cause.map(|cause| format!("; {cause}")).unwrap_or_default();
            invalid(format!("{place}the text is not well-formed YAML or JSON{cause}"))
        })?;
        let [document] = documents.as_slice() else {
            return Err(invalid("expected one document, with a list of tokens"));
        };
        let root = Node { document, value: document.value(), path: Path::new() };
        root.items("a list of tokens")?.try_fold(self, |table, entry| {
            entry.check_fields(&["name", "token", "grants"])?;
            let (name, token) = (entry.field("name")?.text()?, entry.field("token")?.text()?);
            let grants = entry.field("grants")?;
            let grants =
                grants.items("a list of grants")?.map(grant).collect::<Result<Vec<_>>>()?;
            table.with_token(name, token, grants).map_err(|error| entry.fault(error))
        })
    }
}

fn grant(node: Node<'_>) -> Result<Grant> {
    node.check_fields(&["role", "tenant", "project"])?;
    let role = node.field("role")?;
    let name = role.text()?;
    let Some((_, known)) = Role::NAMED.into_iter().find(|(known, _)| *known == name) else {
        return Err(role.fault("expected read-outputs, read, write, run or admin"));
    };
    let mut grant = Grant::new(known);
    // A null is refused, because a template that left one would grant everything.
    if let Ok(tenant) = node.field("tenant") {
        grant = grant.with_tenant(tenant.text()?);
    }
    if let Ok(project) = node.field("project") {
        grant = grant.with_project(project.text()?);
    }
    Ok(grant)
}

/// A value and its place in the file.
struct Node<'a> {
    document: &'a Document,
    value: &'a Value,
    path: Path,
}

impl<'a> Node<'a> {
    fn items(&self, expected: &str) -> Result<impl Iterator<Item = Self>> {
        let items = self.value.as_slice().filter(|items| !items.is_empty());
        let items = items.ok_or_else(|| self.fault(format!("expected {expected}")))?;
        let item =
            |(index, value): (usize, _)| Self { value, path: self.path.join(index), ..*self };
        Ok(items.iter().enumerate().map(item))
    }

    fn check_fields(&self, known: &[&str]) -> Result<()> {
        let Some((name, _)) = self.value.entries().find(|(name, _)| !known.contains(name)) else {
            return Ok(());
        };
        let place = self.document.key_position(&self.path.join(name));
        Err(invalid(format!("{place}: unknown field; the fields here are {}", known.join(", "))))
    }

    fn field(&self, name: &str) -> Result<Self> {
        let missing = || self.fault(format!("the field `{name}` is missing"));
        let value = self.value.get(name).ok_or_else(missing)?;
        Ok(Self { value, path: self.path.join(name), ..*self })
    }

    fn text(&self) -> Result<&'a str> {
        let text = self.value.as_str().filter(|text| !text.is_empty());
        text.ok_or_else(|| self.fault("expected text that is not empty; quote a number"))
    }

    fn fault(&self, message: impl std::fmt::Display) -> Error {
        invalid(format!("{}: {message}", self.document.position(&self.path)))
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidToken, message)
}
