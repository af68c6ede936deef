//! Editing stored states: moving, removing and tainting resources, in one state or between several.
//!
//! ```
//! use std::sync::Arc;
//!
//! use infrastate_model::StateQuery;
//! use infrastate_model::tofu::edit::Step;
//! use infrastate_storage::edit::{self, EditOptions, Site};
//! use infrastate_storage::{Engine, Key, MemoryStore, StateStorage, WriteOptions};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let storage = Arc::new(Engine::new(MemoryStore::new()));
//! let key = Key::state(StateQuery::new("shop", "app")?);
//! let state = r#"{"version": 4, "serial": 1, "lineage": "a", "resources": [
//!     {"mode": "managed", "type": "aws_db", "name": "old", "instances": [{}]}]}"#;
//! storage.write(&key, state.into(), WriteOptions::new()).await?;
//!
//! let app = Site::new(storage.clone(), key);
//! let rename = Step::mv("aws_db.old".parse()?, "aws_db.main".parse()?);
//! edit::apply(&app, [rename], EditOptions::new()).await?;
//!
//! // The two states can be in different storages.
//! let data = Site::new(storage, Key::state(StateQuery::new("shop", "data")?));
//! let split = Step::mv("aws_db.main".parse()?, "aws_db.main".parse()?);
//! let edited = edit::move_between(&app, &data, [split], EditOptions::new()).await?;
//! assert!(edited.written()[0].is_new());
//! # Ok(()) }
//! ```
//!
//! An edit locks and reads its states, and works out all of its steps before it writes anything.
//! A refused edit changes nothing. A state on a backend with no history is first copied to a private
//! file. An encrypted state stays encrypted, and so does its backup.
//!
//! A state that gains objects is written before the one that loses them. So after a crash each
//! object is in at least one state, and the same call finishes the job. On Linux that call also
//! takes over the locks that its dead predecessor left, if both ran on one machine.

mod backup;
mod loaded;
mod locks;
mod options;
mod outcome;
mod receipt;
mod session;
mod site;
mod trail;

use bytes::Bytes;
use infrastate_model::tofu::edit::{Editor, Evidence, Migration, Step};

pub use self::options::{EditOptions, Proposed, Review};
pub use self::outcome::{Edited, Written};
pub use self::site::Site;
use self::trail::Trail;
use crate::{Error, ErrorKind, Result};

/// Applies all of `steps` to one state, or none, and writes one revision.
///
/// Fails with [`ErrorKind::NotFound`] if there is no state or a step selects nothing, with
/// [`ErrorKind::InvalidInput`] if a step is refused, and with [`ErrorKind::InvalidState`] if the
/// state cannot be edited. Otherwise it fails as locking, reading and writing do.
pub async fn apply(
    site: &Site,
    steps: impl IntoIterator<Item = Step>,
    options: EditOptions,
) -> Result<Edited> {
    let steps: Vec<Step> = steps.into_iter().collect();
    let description = format!("{steps:?}");
    let prepare = move |mut states: Vec<(String, Option<Bytes>)>, _: Evidence| {
        let (name, bytes) = states.pop().unwrap_or_default();
        let missing = || Error::new(ErrorKind::NotFound, format!("{name}: there is no state"));
        let mut editor = Editor::named(&name, bytes.ok_or_else(missing)?).map_err(unreadable)?;
        steps.iter().try_for_each(|step| editor.apply(step)).map_err(refusal)?;
        editor.finish().map_err(unreadable)
    };
    session::run(std::slice::from_ref(site), &description, None, prepare, &options).await
}

/// Makes each of `moves` go from one state to another, which is created if it does not exist.
///
/// It is a [migration](migrate) of these steps, and fails as one does. Unlike a migration, it moves
/// again whatever has since come to the addresses of its sources.
pub async fn move_between(
    source: &Site,
    destination: &Site,
    moves: impl IntoIterator<Item = Step>,
    options: EditOptions,
) -> Result<Edited> {
    let mut destination = destination.clone();
    if destination.name == source.name {
        destination.name = format!("{} in the destination", source.name);
    }
    let across = |step: Step| step.with_state(&source.name).with_to_state(&destination.name);
    let migration = Migration::new(moves.into_iter().map(across));
    run(&[source.clone(), destination], &migration, false, options).await
}

/// Applies `migration` to the states that its steps [name](Site::with_name), unless it has
/// been applied.
///
/// A run leaves a mark in a state's history or, where there is none, a receipt beside its
/// [backups](Site::with_backup_stem). With neither, a source that is missing is an error, unless an
/// earlier revision of its state holds it.
///
/// Fails as [`apply`] does. It also fails with [`ErrorKind::InvalidInput`] if two sites are one
/// state, and with [`ErrorKind::WouldExpose`] if objects would [leave their encryption](EditOptions::with_allow_clear).
pub async fn migrate(
    sites: &[Site],
    migration: &Migration,
    options: EditOptions,
) -> Result<Edited> {
    run(sites, migration, true, options).await
}

async fn run(
    sites: &[Site],
    migration: &Migration,
    is_once: bool,
    options: EditOptions,
) -> Result<Edited> {
    let (description, migration) = (format!("{:?}", migration.steps()), migration.clone());
    let trail = Trail::new(&migration, is_once);
    let prepare = move |states: Vec<(String, Option<Bytes>)>, evidence: Evidence| {
        let states = states.iter().map(|(name, bytes)| (name.as_str(), bytes.clone()));
        migration.resume(states, evidence).map_err(refusal)
    };
    session::run(sites, &description, Some(&trail), prepare, &options).await
}

fn refusal(cause: infrastate_model::Error) -> Error {
    use infrastate_model::ErrorKind as Fault;
    match cause.kind() {
        Fault::NotFound => Error::new(ErrorKind::NotFound, cause.to_string()),
        Fault::Refused | Fault::InvalidAddress | Fault::Invalid => {
            Error::new(ErrorKind::InvalidInput, cause.to_string())
        }
        _ => unreadable(cause),
    }
}

fn unreadable(cause: infrastate_model::Error) -> Error {
    Error::new(ErrorKind::InvalidState, cause.to_string())
}

/// The refusal of two sites that turn out to be one state.
fn same_state(first: &Site, second: &Site) -> Error {
    let message = format!(
        "{} and {} are the same state, or exact copies; a move between them would lose the object",
        first.name, second.name
    );
    Error::new(ErrorKind::InvalidInput, message)
}
