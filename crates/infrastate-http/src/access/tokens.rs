//! The built-in authorizer.

use std::collections::BTreeSet;
use std::fmt;

use async_trait::async_trait;

use super::{AccessRequest, Authorizer, Credentials, Decision, Grant};
use crate::{Error, ErrorKind, Result};

/// The operator for a shared token whose caller gives no usable name.
const SHARED_NAME: &str = "token";

/// An [`Authorizer`] that knows a fixed set of tokens.
///
/// A caller sends its token as a Bearer token, or as the Basic password of any user name. The table
/// keeps only hashes, and compares them in constant time. An empty table refuses everyone.
///
/// ```
/// use infrastate_http::{Grant, Role, TokenTable};
///
/// # let (ci_token, dashboard_token) = ("first", "second");
/// let tokens = TokenTable::new()
///     .with_token("ci", ci_token, [Grant::new(Role::Write).with_tenant("acme")])?
///     .with_token("dashboard", dashboard_token, [Grant::new(Role::ReadOutputs)])?;
/// # Ok::<(), infrastate_http::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct TokenTable {
    entries: Vec<Entry>,
}

#[derive(Clone)]
struct Entry {
    /// `None` for a shared token.
    name: Option<String>,
    /// Its `==` takes constant time.
    hash: blake3::Hash,
    grants: Vec<Grant>,
}

impl TokenTable {
    /// A table with no tokens.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `token`, whose writes are recorded under `name`. Several tokens may have one name.
    ///
    /// Fails if the name or the token is empty, if the token has a control character or white space
    /// at either end, or if the table has it already.
    pub fn with_token(
        self,
        name: impl Into<String>,
        token: &str,
        grants: impl IntoIterator<Item = Grant>,
    ) -> Result<Self> {
        self.with_entry(Some(name.into()), token, grants.into_iter().collect())
    }

    /// Adds a token that a team shares. Its writes are recorded under the Basic user name that each
    /// caller chooses, or else as `token`.
    ///
    /// Fails as [`with_token`](Self::with_token) does.
    pub fn with_shared_token(
        self,
        token: &str,
        grants: impl IntoIterator<Item = Grant>,
    ) -> Result<Self> {
        self.with_entry(None, token, grants.into_iter().collect())
    }

    fn with_entry(mut self, name: Option<String>, token: &str, grants: Vec<Grant>) -> Result<Self> {
        let fault = if name.as_deref() == Some("") {
            "the token's name is empty"
        } else if token.is_empty() {
            "the token is empty"
        } else if token.trim() != token || token.contains(char::is_control) {
            "the token has a control character, or white space at one end"
        } else if self.find(token).is_some() {
            "the token is in the table already"
        } else {
            self.entries.push(Entry { name, hash: blake3::hash(token.as_bytes()), grants });
            return Ok(self);
        };
        Err(Error::new(ErrorKind::InvalidToken, fault))
    }

    /// Whether `other` has each of these tokens, with each of its grants.
    pub(super) fn is_part_of(&self, other: &Self) -> bool {
        self.entries.iter().all(|entry| {
            let same =
                other.entries.iter().find(|it| it.hash == entry.hash && it.name == entry.name);
            same.is_some_and(|same| entry.grants.iter().all(|grant| same.grants.contains(grant)))
        })
    }

    /// Compares with every entry, so that the time does not tell which one matched.
    fn find(&self, token: &str) -> Option<&Entry> {
        let hash = blake3::hash(token.as_bytes());
        self.entries
            .iter()
            .fold(None, |found, entry| (entry.hash == hash).then_some(entry).or(found))
    }

    /// The name that a caller chose, unless it would put a token in the history.
    fn chosen_name<'a>(&self, credentials: &'a Credentials) -> Option<&'a str> {
        credentials.user().filter(|user| {
            !user.is_empty() && !user.contains(credentials.secret()) && self.find(user).is_none()
        })
    }
}

#[async_trait]
impl Authorizer for TokenTable {
    async fn authorize(&self, request: &AccessRequest<'_>) -> Decision {
        let known = request.credentials().and_then(|sent| Some((sent, self.find(sent.secret())?)));
        let Some((credentials, entry)) = known else { return Decision::Unauthenticated };
        if !entry.grants.iter().any(|grant| grant.allows(request)) {
            return Decision::Forbidden;
        }
        let name = entry.name.as_deref().or_else(|| self.chosen_name(credentials));
        Decision::AllowAs(name.unwrap_or(SHARED_NAME).to_owned())
    }

    async fn tenants(&self, request: &AccessRequest<'_>) -> Vec<Option<String>> {
        let entry = request.credentials().and_then(|sent| self.find(sent.secret()));
        let grants = entry.into_iter().flat_map(|entry| &entry.grants);
        let tenants: BTreeSet<_> =
            grants.filter(|grant| grant.has_project_of(request)).map(Grant::tenant).collect();
        tenants.into_iter().map(|tenant| tenant.map(str::to_owned)).collect()
    }
}

// The hash of a weak token is as good as the token.
impl fmt::Debug for Entry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Token")
            .field("name", &self.name)
            .field("grants", &self.grants)
            .finish_non_exhaustive()
    }
}
