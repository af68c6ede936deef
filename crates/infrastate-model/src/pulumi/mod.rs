//! Pulumi's checkpoints: the file that its backend keeps, and what `pulumi stack export` prints.
//!
//! Pulumi encrypts each secret by itself. One that has not been decrypted is *sealed*. The values
//! around it read without a key, and asking for the secret itself is an error.
//!
//! ```
//! use infrastate_model::pulumi::Checkpoint;
//!
//! let export = r#"{"version": 3, "deployment": {"resources": [{
//!     "urn": "urn:pulumi:dev::app::pulumi:pulumi:Stack::app-dev", "type": "pulumi:pulumi:Stack",
//!     "outputs": {"db": {"host": "db.example", "password": {
//!         "4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270",
//!         "plaintext": "\"hunter2\""}}}}]}}"#;
//! let outputs = Checkpoint::from_bytes(export)?.outputs()?.to_value();
//! assert_eq!(outputs.to_string(), r#"{"db": {"host": "db.example", "password": (sensitive)}}"#);
//! # Ok::<(), infrastate_model::Error>(())
//! ```
//!
//! [`StateDocument`](crate::StateDocument), [`diff`](crate::diff), [`Search`](crate::Search) and
//! [`StateContents`](crate::StateContents) take a checkpoint as they take any other state, once it
//! is [decompressed](decompress).

mod checkpoint;
mod compression;
mod key;
pub(crate) mod outline;
mod property;
mod resource;
mod sealed;
mod urn;

pub use checkpoint::Checkpoint;
pub use compression::decompress;
pub use key::{Passphrase, PassphraseKey};
pub use property::read_value;
pub use resource::{PendingOperation, Resource};
pub use urn::Urn;

use crate::{Error, ErrorKind};

/// The type of the resource whose outputs are the stack's.
const STACK_TYPE: &str = "pulumi:pulumi:Stack";

/// The error for any change of a checkpoint.
pub(crate) fn refusal() -> Error {
    let message = "this is a Pulumi checkpoint, which is only read here; `pulumi state` changes \
                   one, and `pulumi stack import` stores one";
    Error::new(ErrorKind::Foreign, message)
}
