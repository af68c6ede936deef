//! How long a server is waited for.

use std::num::NonZeroU16;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

/// The attributes that bound each wait.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
pub struct Timeouts {
    /// Seconds to wait for a connection. 10 by default.
    pub(crate) connect_timeout: Option<NonZeroU16>,
    /// Seconds to wait for each request. 60 by default.
    pub(crate) request_timeout: Option<NonZeroU16>,
}

impl Timeouts {
    /// For a connection.
    pub fn connect(self) -> Duration {
        Duration::from_secs(self.connect_timeout.map_or(10, NonZeroU16::get).into())
    }

    /// For each request.
    pub fn request(self) -> Duration {
        Duration::from_secs(self.request_timeout.map_or(60, NonZeroU16::get).into())
    }
}
