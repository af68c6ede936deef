//! The names of Pulumi's resources.

use std::fmt;
use std::str::FromStr;

use crate::{Error, ErrorKind, Result};

const PREFIX: &str = "urn:pulumi:";

/// The name of a resource: `urn:pulumi:STACK::PROJECT::TYPE::NAME`.
///
/// ```
/// # use infrastate_model::pulumi::Urn;
/// let urn: Urn = "urn:pulumi:dev::shop::demo:index:Site$aws:s3/bucket:Bucket::logs".parse()?;
/// assert_eq!((urn.resource_type(), urn.name()), ("aws:s3/bucket:Bucket", "logs"));
/// # Ok::<(), infrastate_model::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Urn(String);

impl Urn {
    /// The whole text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The stack's name.
    pub fn stack(&self) -> &str {
        self.part(0)
    }

    /// The project's name.
    pub fn project(&self) -> &str {
        self.part(1)
    }

    /// The types of its parents and its own, joined by `$`.
    pub fn qualified_type(&self) -> &str {
        self.part(2)
    }

    /// Its own type.
    pub fn resource_type(&self) -> &str {
        self.qualified_type().rsplit('$').next().unwrap_or_default()
    }

    /// The name that the program gave it, which may hold any text.
    pub fn name(&self) -> &str {
        self.part(3)
    }

    fn part(&self, nth: usize) -> &str {
        self.0[PREFIX.len()..].splitn(4, "::").nth(nth).unwrap_or_default()
    }
}

impl FromStr for Urn {
    type Err = Error;

    /// Fails with [`ErrorKind::InvalidAddress`].
    fn from_str(text: &str) -> Result<Self> {
        if text.strip_prefix(PREFIX).is_some_and(|rest| rest.splitn(4, "::").count() == 4) {
            return Ok(Self(text.to_owned()));
        }
        let message = "expected a URN of the form urn:pulumi:STACK::PROJECT::TYPE::NAME";
        Err(Error::new(ErrorKind::InvalidAddress, message))
    }
}

impl fmt::Display for Urn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
