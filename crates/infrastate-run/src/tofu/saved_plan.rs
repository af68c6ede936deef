//! A plan that can be applied later, and elsewhere.

use std::fmt;

use infrastate_storage::{Bytes, Version};
use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, Result};

/// A plan of format 0 has an `http` backend in it, whose server ended with the run.
pub(super) const FORMAT: u32 = 1;

/// A plan file, with what applying it needs. **It holds every variable and secret in clear.**
#[derive(Clone)]
pub struct SavedPlan {
    pub(super) header: Header,
    pub(super) file: Bytes,
}

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Header {
    #[serde(default)]
    pub(super) format: u32,
    /// The client's name and version, since it reads no other's plans.
    pub(super) client: String,
    pub(super) state_version: Option<Version>,
    /// Unlike a version, it still holds when the state is renamed or copied.
    pub(super) state_checksum: Option<String>,
    pub(super) has_changes: bool,
    pub(super) lock_file: Option<String>,
}

impl SavedPlan {
    /// Whether the client said that there is something to apply. That is not drift: for that,
    /// [show](super::driver::Driver::show) the plan.
    pub fn has_changes(&self) -> bool {
        self.header.has_changes
    }

    /// Whether a driver of this release can show and apply it. If not, plan again and compare.
    pub fn is_applicable(&self) -> bool {
        self.header.format == FORMAT
    }

    /// The version of the state that it was made on, if there was one. On any other it is stale.
    pub fn state_version(&self) -> Option<&Version> {
        self.header.state_version.as_ref()
    }

    /// A line of JSON, and then the client's file.
    pub fn to_bytes(&self) -> Bytes {
        // Strings and a bool cannot fail to be written.
        let header = serde_json::to_vec(&self.header).unwrap_or_default();
        [&header[..], b"\n", &self.file].concat().into()
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote, and fails on anything else.
    pub fn from_bytes(bytes: Bytes) -> Result<Self> {
        let read = || {
            let end = bytes.iter().position(|byte| *byte == b'\n')?;
            let header = serde_json::from_slice(&bytes[..end]).ok()?;
            Some(Self { header, file: bytes.slice(end + 1..) })
        };
        read().ok_or_else(|| Error::new(ErrorKind::InvalidValue, "these bytes are no saved plan"))
    }
}

impl fmt::Debug for SavedPlan {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut plan = formatter.debug_struct("SavedPlan");
        plan.field("client", &self.header.client).field("size", &self.file.len());
        plan.finish_non_exhaustive()
    }
}
