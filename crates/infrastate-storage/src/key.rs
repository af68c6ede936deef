//! What a document is called.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use infrastate_model::{StateId, StateQuery};

use crate::{Error, ErrorKind, Result};

/// What sort of document a [`Key`] names.
///
/// [`Kind::STATE`] holds a state and nothing else. Any other kind holds any bytes, and gets the same
/// locks, history and sealing. Kinds that start with `infrastate-` are this project's own.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Kind(Cow<'static, str>);

impl Kind {
    /// A Kusion-style state, a tofu state or an encrypted tofu state.
    pub const STATE: Self = Self(Cow::Borrowed("state"));

    /// The kind called `name`. Fails unless that is 1 to 64 of `a-z`, `0-9`, `-`, `_` and `.`.
    pub fn new(name: impl Into<String>) -> Result<Self> {
        let name = name.into();
        let is_allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b'.');
        if (1..=64).contains(&name.len()) && name.bytes().all(is_allowed) {
            return Ok(Self(name.into()));
        }
        let message = format!("the kind {name:?} is not 1 to 64 of a-z, 0-9, '-', '_' and '.'");
        Err(Error::new(ErrorKind::InvalidInput, message))
    }

    pub(crate) const fn from_static(name: &'static str) -> Self {
        Self(Cow::Borrowed(name))
    }

    /// The kind's name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Default for Kind {
    fn default() -> Self {
        Self::STATE
    }
}

impl FromStr for Kind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::new(name)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

/// The name of one document: a query and a kind.
///
/// It serializes as `{"kind": "state", "project": "shop", "stack": "prod"}`, with `tenant` and
/// `cluster` if it has them. When it is deserialized, `kind` may be left out for a state.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Key {
    query: StateQuery,
    kind: Kind,
}

impl Key {
    /// The key of the document of `kind` at `query`.
    pub fn new(query: StateQuery, kind: Kind) -> Self {
        Self { query, kind }
    }

    /// The key of the state at `query`.
    pub fn state(query: StateQuery) -> Self {
        Self::new(query, Kind::STATE)
    }

    /// The tenant, project, stack and cluster.
    pub fn query(&self) -> &StateQuery {
        &self.query
    }

    /// The kind.
    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// Whether the kind is [`Kind::STATE`].
    pub fn is_state(&self) -> bool {
        self.kind == Kind::STATE
    }

    /// The key's number. It is the same on every backend, and its 53 bits fit a JSON reader's double.
    pub fn id(&self) -> StateId {
        id_of_digest(self.digest())
    }

    /// What its stack has after `stack`, if it belongs to that stack. That is nothing, except for an
    /// instance's logs and plans, which are at `ID/0`, `ID/1` and so on.
    pub(crate) fn rest_of_stack(&self, stack: &str) -> Option<&str> {
        let rest = self.query.stack().strip_prefix(stack)?;
        let is_attached = self.kind.as_str().starts_with("infrastate-instance-");
        (rest.is_empty() || (is_attached && rest.starts_with('/'))).then_some(rest)
    }

    /// Part of the stored format.
    pub(crate) fn digest(&self) -> u128 {
        let query = &self.query;
        digest_names(&[
            Some(self.kind.as_str()),
            query.tenant(),
            Some(query.project()),
            Some(query.stack()),
            query.cluster(),
        ])
    }
}

impl From<StateQuery> for Key {
    fn from(query: StateQuery) -> Self {
        Self::state(query)
    }
}

impl From<&StateQuery> for Key {
    fn from(query: &StateQuery) -> Self {
        Self::state(query.clone())
    }
}

impl Key {
    /// The arguments that name it to the `infrastate` command, quoted for a POSIX shell, as in
    /// `--tenant acme shop prod`.
    pub fn to_arguments(&self) -> String {
        let (query, mut words) = (&self.query, Vec::new());
        for (flag, name) in [("--tenant", query.tenant()), ("--cluster", query.cluster())] {
            let Some(name) = name else { continue };
            let separator = if name.starts_with('-') { '=' } else { ' ' };
            words.push(format!("{flag}{separator}{}", quoted(name)));
        }
        let names = [query.project(), query.stack()];
        if names.iter().any(|name| name.starts_with('-')) {
            words.push("--".to_owned());
        }
        words.extend(names.map(quoted));
        words.join(" ")
    }
}

fn quoted(name: &str) -> String {
    let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || "-_./".contains(it));
    let name = infrastate_cty::text::printable(name);
    if is_plain { name.to_string() } else { format!("'{}'", name.replace('\'', r"'\''")) }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.kind, self.query)
    }
}

pub(crate) fn id_of_digest(digest: u128) -> StateId {
    StateId::new((digest >> (128 - 53)) as i64)
}

/// The first 128 bits of BLAKE3 over `names`, each after its length, so that no two lists collide.
pub(crate) fn digest_names(names: &[Option<&str>]) -> u128 {
    let mut hasher = blake3::Hasher::new();
    for name in names.iter().map(|name| name.unwrap_or_default()) {
        hasher.update(&(name.len() as u32).to_be_bytes()).update(name.as_bytes());
    }
    let mut digest = [0; 16];
    hasher.finalize_xof().fill(&mut digest);
    u128::from_be_bytes(digest)
}
