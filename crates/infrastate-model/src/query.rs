//! The names that pick out one state.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, Result};

const LONGEST_NAME: usize = 255;

/// Names one state: a project and a stack, and optionally a tenant and a cluster.
///
/// A name is any text of 1 to 255 bytes, compared exactly. An absent tenant or cluster is never a
/// wildcard. Queries sort by tenant, project, stack and cluster.
///
/// ```
/// # use infrastate_model::StateQuery;
/// let query = StateQuery::new("shop", "eu/prod")?.with_tenant("acme")?;
/// assert_eq!(query.to_string(), r#"shop/"eu/prod" (tenant acme)"#);
/// # Ok::<(), infrastate_model::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "UncheckedQuery")]
pub struct StateQuery {
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant: Option<String>,
    project: String,
    stack: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<String>,
}

impl StateQuery {
    /// A query with no tenant and no cluster. Fails if a name is empty or over 255 bytes.
    pub fn new(project: impl Into<String>, stack: impl Into<String>) -> Result<Self> {
        Ok(Self {
            tenant: None,
            project: checked("project", project.into())?,
            stack: checked("stack", stack.into())?,
            cluster: None,
        })
    }

    /// Sets the tenant. Fails if the name is empty or over 255 bytes.
    pub fn with_tenant(mut self, tenant: impl Into<String>) -> Result<Self> {
        self.tenant = Some(checked("tenant", tenant.into())?);
        Ok(self)
    }

    /// Sets the cluster. Fails if the name is empty or over 255 bytes.
    pub fn with_cluster(mut self, cluster: impl Into<String>) -> Result<Self> {
        self.cluster = Some(checked("cluster", cluster.into())?);
        Ok(self)
    }

    /// The project.
    pub fn project(&self) -> &str {
        &self.project
    }

    /// The stack, which tofu calls a workspace.
    pub fn stack(&self) -> &str {
        &self.stack
    }

    /// The tenant, where several share one store.
    pub fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    /// The cluster, which separates states within a stack.
    pub fn cluster(&self) -> Option<&str> {
        self.cluster.as_deref()
    }
}

fn checked(role: &str, name: String) -> Result<String> {
    let fault = match name.len() {
        0 => "is empty".to_owned(),
        1..=LONGEST_NAME => return Ok(name),
        length => format!("has {length} bytes, and the limit is {LONGEST_NAME}"),
    };
    Err(Error::new(ErrorKind::InvalidName, format_args!("the {role} name {fault}")))
}

/// `project/stack`, then any tenant and cluster in brackets. A name with anything but letters,
/// digits, `-`, `_` and `.` is quoted, so distinct queries never print alike.
impl fmt::Display for StateQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scope = match (self.tenant().map(quoted), self.cluster().map(quoted)) {
            (None, None) => String::new(),
            (Some(tenant), None) => format!(" (tenant {tenant})"),
            (None, Some(cluster)) => format!(" (cluster {cluster})"),
            (Some(tenant), Some(cluster)) => format!(" (tenant {tenant}, cluster {cluster})"),
        };
        f.pad(&format!("{}/{}{scope}", quoted(&self.project), quoted(&self.stack)))
    }
}

fn quoted(name: &str) -> String {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | '.'));
    if is_plain { name.to_owned() } else { format!("{name:?}") }
}

/// Names as Kusion sends them, where an empty tenant or cluster is an absent one.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct UncheckedQuery {
    pub(crate) tenant: Option<String>,
    pub(crate) project: String,
    pub(crate) stack: String,
    pub(crate) cluster: Option<String>,
}

impl TryFrom<UncheckedQuery> for StateQuery {
    type Error = Error;

    fn try_from(names: UncheckedQuery) -> Result<Self> {
        let optional = |role, name: Option<String>| {
            name.filter(|name| !name.is_empty()).map(|name| checked(role, name)).transpose()
        };
        Ok(Self {
            tenant: optional("tenant", names.tenant)?,
            cluster: optional("cluster", names.cluster)?,
            ..Self::new(names.project, names.stack)?
        })
    }
}

/// The number by which a storage knows a state. It is 0 in a state that was never stored.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct StateId(i64);

impl StateId {
    /// The id with this number.
    pub const fn new(id: i64) -> Self {
        Self(id)
    }

    /// The number.
    pub const fn get(self) -> i64 {
        self.0
    }
}

impl fmt::Display for StateId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for StateId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refusal =
            |_| Error::invalid(format_args!("a state id is a 64-bit integer, not {text:?}"));
        text.parse().map(Self).map_err(refusal)
    }
}
