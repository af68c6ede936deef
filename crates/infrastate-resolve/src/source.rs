use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use infrastate_cty::text::printable;
use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind};

/// Where values come from: an output of an instance, and perhaps a path into it.
///
/// It is written `instance.output.path`. That form can be parsed as long as the first two have no
/// dot in their names.
///
/// ```
/// use infrastate_resolve::Source;
///
/// let source = Source::new("network", "net").with_path("subnets.cidr");
/// assert_eq!("network.net.subnets.cidr".parse::<Source>()?, source);
/// # Ok::<(), infrastate_resolve::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Source {
    #[serde(rename = "instanceId")]
    instance: Arc<str>,
    output: Arc<str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    path: Option<Arc<str>>,
}

impl Source {
    /// The whole of an instance's output.
    pub fn new(instance: impl Into<Arc<str>>, output: impl Into<Arc<str>>) -> Self {
        Self { instance: instance.into(), output: output.into(), path: None }
    }

    /// Sets the fields to go through, with dots between them. An empty path is the same as none.
    #[must_use]
    pub fn with_path(mut self, path: impl Into<Arc<str>>) -> Self {
        self.path = Some(path.into());
        self
    }

    /// The ID of the instance that has the output.
    pub fn instance(&self) -> &str {
        &self.instance
    }

    /// The output's name.
    pub fn output(&self) -> &str {
        &self.output
    }

    /// The path, as it was given.
    pub fn path(&self) -> Option<&str> {
        self.path.as_deref()
    }

    /// The fields of the path, all checked before the first is looked up.
    pub(crate) fn fields(&self) -> Result<Vec<&str>, ErrorKind> {
        let Some(path) = self.path().filter(|path| !path.is_empty()) else {
            return Ok(Vec::new());
        };
        path.split('.')
            .map(|field| match field.is_empty() || field.contains(['[', ']']) {
                true => Err(ErrorKind::InvalidPathSegment { segment: field.to_owned() }),
                false => Ok(field),
            })
            .collect()
    }
}

impl FromStr for Source {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut parts = text.splitn(3, '.');
        match (parts.next(), parts.next(), parts.next()) {
            (Some(instance), Some(output), path)
                if !instance.is_empty() && !output.is_empty() && path != Some("") =>
            {
                Ok(Self { path: path.map(Arc::from), ..Self::new(instance, output) })
            }
            _ => Err(ErrorKind::InvalidSource { text: text.to_owned() }.into()),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", printable(&self.instance), printable(&self.output))?;
        match self.path() {
            None | Some("") => Ok(()),
            Some(path) => write!(formatter, ".{}", printable(path)),
        }
    }
}
