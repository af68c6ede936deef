//! What the network backends share, for a backend of your own: TLS settings, timeouts and errors.
//!
//! Its signatures name types of rustls 0.23, so it needs the feature `rustls-023`.
//!
//! | To | Use |
//! |---|---|
//! | Take the attributes `connect_timeout` and `request_timeout` | [`Timeouts`], flattened into your configuration |
//! | Load the authorities to trust, from a file or from the system | [`authorities`], or [`certificates`] for PEM that you have |
//! | Load a client's certificate and key | [`read`], and put both in an [`Identity`] |
//! | Configure rustls without touching the process's default provider | [`client_config`] |
//! | Survive a short outage while the backend opens | [`retry_while_opening`] |
//! | Turn a driver's error into a storage error | [`find_cause`] to choose the kind, and [`root_cause`] for the text |
//!
//! ```no_run
//! use infrastate_backends::net::{Trust, authorities, client_config};
//!
//! # async fn connect(ca_file: Option<&std::path::Path>) -> infrastate_storage::Result<()> {
//! // An error names the attribute, here `ca_file`, so that the user knows what to correct.
//! let trusted = authorities("ca_file", ca_file).await?;
//! let tls = client_config(&Trust::SignedForHostBy(trusted), None)?;
//! # Ok(()) }
//! ```

pub use crate::remote::timeouts::Timeouts;
pub use crate::remote::tls::{Identity, Trust, authorities, certificates, client_config, read};
pub use crate::remote::{config_error, find_cause, retry_while_opening, root_cause};
