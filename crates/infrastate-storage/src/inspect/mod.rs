//! Questions about one stored state: what a value is, and which revision set it.
//!
//! ```
//! use infrastate_model::StateQuery;
//! use infrastate_storage::inspect::{self, InspectOptions};
//! use infrastate_storage::{Engine, Key, MemoryStore, StateStorage, WriteOptions};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let storage = Engine::new(MemoryStore::new());
//! let key = Key::state(StateQuery::new("shop", "prod")?);
//! for (serial, size, who) in [(1, 10, "alice"), (2, 20, "bob"), (3, 20, "carol")] {
//!     let state = format!(
//!         r#"{{"version": 4, "serial": {serial}, "resources": [{{"mode": "managed",
//!         "type": "disk", "name": "main", "instances": [{{"attributes": {{"size": {size}}}}}]}}]}}"#
//!     );
//!     storage.write(&key, state.into(), WriteOptions::new().with_operator(who)).await?;
//! }
//!
//! let size = inspect::get(&storage, &key, "disk.main.size", InspectOptions::new()).await?;
//! assert_eq!(size.as_u64(), Some(20));
//! let blame = inspect::blame(&storage, &key, "disk.main", InspectOptions::new()).await?;
//! assert_eq!(blame.attributes()[0].revision().operator(), Some("bob"));
//! # Ok(()) }
//! ```

mod blame;

use bytes::Bytes;
use infrastate_cty::Value;
use infrastate_model::{self as model, StateContents, StateDocument};

pub use self::blame::{Blame, Blamed, Moved, Origin, blame};
use crate::encryption::Encryption;
use crate::revisions::in_clear;
use crate::task::compute;
use crate::{Error, ErrorKind, Key, ReadOptions, Result, StateStorage};

/// How to [`get`] and to [`blame`].
#[derive(Clone, Debug, Default)]
pub struct InspectOptions {
    revision: Option<u64>,
    encryption: Encryption,
}

impl InspectOptions {
    /// Asks about the latest revision, with no keys for an encrypted state.
    pub fn new() -> Self {
        Self::default()
    }

    /// Asks about revision `number`.
    #[must_use]
    pub fn with_revision(self, number: u64) -> Self {
        Self { revision: Some(number), ..self }
    }

    /// Opens encrypted revisions with `encryption`.
    #[must_use]
    pub fn with_encryption(self, encryption: Encryption) -> Self {
        Self { encryption, ..self }
    }
}

/// The resource, attribute or output at `address` in the state at `key`, with its sensitive parts
/// marked. [`StateContents::get`] has the forms of an address.
///
/// Fails with [`ErrorKind::InvalidInput`] if `address` is malformed, and with
/// [`ErrorKind::NotFound`] if there is no state or it has nothing there. A value that holds a secret
/// of Pulumi's fails with [`ErrorKind::InvalidState`], unless the options have its passphrase.
pub async fn get<S: StateStorage + ?Sized>(
    storage: &S,
    key: &Key,
    address: &str,
    options: InspectOptions,
) -> Result<Value> {
    let found = async {
        let read =
            options.revision.into_iter().fold(ReadOptions::new(), ReadOptions::with_revision);
        let document = storage.read(key, read).await?.ok_or_else(no_state)?;
        let clear = in_clear(&options.encryption, document, options.revision.is_none()).await?;
        let address = address.to_owned();
        let look = move |clear| {
            StateContents::new(&StateDocument::from_bytes(clear)?)?.get_whole(&address)
        };
        Ok::<_, Error>(with_secrets(&options.encryption, clear, look, |_| false).await?.0)
    };
    found.await.map_err(|error| error.with_key(key))
}

/// What `look` makes of `state`, and whether Pulumi's secrets had to be opened for it. They are only
/// if it fails for want of them, or gives what `is_partial`.
async fn with_secrets<T: Send + 'static>(
    encryption: &Encryption,
    state: Bytes,
    look: impl Fn(Bytes) -> model::Result<T> + Clone + Send + Sync + 'static,
    is_partial: fn(&T) -> bool,
) -> Result<(T, bool)> {
    let attempt = |state: Bytes| {
        let look = look.clone();
        compute(state.len() as u64, move || Ok(look(state)))
    };
    let found = attempt(state.clone()).await?;
    if !found.as_ref().map_or_else(|it| it.kind() == model::ErrorKind::Encrypted, is_partial) {
        return Ok((found.map_err(refusal)?, false));
    }
    let opened = encryption.open_secrets(state).await?;
    Ok((attempt(opened).await?.map_err(refusal)?, true))
}

fn no_state() -> Error {
    Error::new(ErrorKind::NotFound, "there is no such state")
}

fn refusal(cause: model::Error) -> Error {
    match cause.kind() {
        model::ErrorKind::NotFound => Error::new(ErrorKind::NotFound, cause.to_string()),
        model::ErrorKind::InvalidAddress => Error::new(ErrorKind::InvalidInput, cause.to_string()),
        _ => Error::new(ErrorKind::InvalidState, "cannot be read").with_source(cause),
    }
}
