//! What the network backends share, for a backend of your own: TLS settings, timeouts and errors.
//!
//! Its signatures name types of rustls 0.23, so it needs the feature `rustls-023`.

pub use crate::remote::timeouts::Timeouts;
pub use crate::remote::tls::{Identity, Trust, authorities, certificates, client_config, read};
pub use crate::remote::{config_error, find_cause, retry_while_opening, root_cause};
