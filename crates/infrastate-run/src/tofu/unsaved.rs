//! States that a client left in a file, because the store failed or this process was killed.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use infrastate_storage::{Precondition, StateStorageExt, WriteOptions};
use serde::{Deserialize, Serialize};

use super::blocking;
use super::checkout::state_file;
use super::home::state_name;
use super::job::Job;
use super::message::Message;
use crate::program::files::{cannot, create_private, list, read, remove, write_private};
use crate::{Error, ErrorKind, Result};

const DIRECTORY: &str = "unsaved";
/// A workspace's name cannot have a space, so this is the name of no workspace's directory.
const RECEIPT: &str = "the receipt";

/// Says under which lock a state was lent out, and what the store had then.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Receipt {
    lock_id: String,
    workspace: String,
    /// The checksum of the stored state, if there was one.
    stored: Option<String>,
}

impl Receipt {
    pub(super) fn new(lock_id: &str, workspace: &str) -> Self {
        Self { lock_id: lock_id.to_owned(), workspace: workspace.to_owned(), stored: None }
    }

    pub(super) fn with_stored(self, stored: Option<String>) -> Self {
        Self { stored, ..self }
    }

    pub(super) fn lock_id(&self) -> &str {
        &self.lock_id
    }

    /// A torn receipt would hide the state beside it, so it is replaced in one step.
    pub(super) fn write(&self, directory: &Path) -> Result<()> {
        let path = directory.join(RECEIPT);
        let draft = path.with_extension("new");
        let file = write_private(&draft, &serde_json::to_vec(self).map_err(Error::failed)?)?;
        file.sync_all().and_then(|()| fs::rename(&draft, &path)).map_err(cannot("write", &path))
    }

    pub(super) fn remove(directory: &Path) -> Result<()> {
        remove(&directory.join(RECEIPT))
    }

    fn read(path: &Path) -> Result<Option<Self>> {
        let parse = |bytes: Vec<u8>| serde_json::from_slice(&bytes).map_err(std::io::Error::from);
        read(path)?.map(parse).transpose().map_err(cannot("read", path))
    }
}

pub(super) fn checksum(state: &[u8]) -> String {
    blake3::hash(state).to_string()
}

/// Moves a state that is lent out below `lent` to safety, and returns where it is now.
pub(super) fn keep(home: &Path, name: &str, lent: &Path) -> Result<Option<PathBuf>> {
    let receipt_file = lent.join(RECEIPT);
    let Some(receipt) = Receipt::read(&receipt_file)? else { return Ok(None) };
    let unsaved = home.join(DIRECTORY);
    create_private(&unsaved)?;
    let time = chrono::Utc::now().format("%Y%m%dT%H%M%S%.6fZ");
    let (state, path) =
        (state_file(lent, &receipt.workspace), unsaved.join(format!("{name}-{time}.tfstate")));
    let is_new = read(&state)?.is_some_and(|bytes| Some(checksum(&bytes)) != receipt.stored);
    if is_new {
        fs::rename(&state, &path).map_err(cannot("move the unsaved state", &state))?;
    }
    fs::rename(&receipt_file, path.with_extension("receipt"))
        .map_err(cannot("move", &receipt_file))?;
    for each in [&path, &unsaved] {
        File::open(each).and_then(|file| file.sync_all()).ok();
    }
    Ok(is_new.then_some(path))
}

/// Stores each unsaved state of the job, and releases its lock.
///
/// Fails if the store has gone another way since, because to go on from either state would make
/// some resources a second time.
pub(super) async fn recover(home: &Path, job: &Job) -> Result<()> {
    let (directory, name) = (home.join(DIRECTORY), state_name(&job.key));
    let states = blocking(move || {
        let all = list(&directory).unwrap_or_default().into_iter();
        let own = all.filter(|(file, _)| file.starts_with(&name));
        Ok(own.map(|(_, path)| path.with_extension("tfstate")).collect::<BTreeSet<_>>())
    });
    for path in states.await? {
        recover_one(job, path).await?;
    }
    Ok(())
}

async fn recover_one(job: &Job, path: PathBuf) -> Result<()> {
    let Job { storage, key, .. } = job;
    let files = [path.clone(), path.with_extension("receipt")];
    let [state, receipt] = files.clone();
    let (unsaved, receipt) =
        blocking(move || Ok((read(&state)?, Receipt::read(&receipt)?))).await?;
    let holder = storage.holder(key).await?;
    let lock_id = receipt.as_ref().map(Receipt::lock_id);
    let lock_id = lock_id.filter(|id| holder.as_ref().and_then(|it| it.id()) == Some(id));

    let stored = storage.get(key).await?;
    let stored_sum = stored.as_ref().map(|stored| checksum(stored.bytes()));
    if let Some(unsaved) = unsaved.filter(|unsaved| Some(checksum(unsaved)) != stored_sum) {
        // Another store can have the same key, and no state is like any other no state.
        let is_as_left = receipt.as_ref().is_some_and(|receipt| receipt.stored == stored_sum)
            && (stored.is_some() || job.has_run);
        let refusal = |why: &str| {
            let message = format!("an earlier run could not store its state{why}");
            Error::new(ErrorKind::Storage, format!("{message}\n{}", advice(job, &path)))
        };
        if lock_id.is_none() && !is_as_left {
            return Err(refusal(""));
        }
        let unchanged = Precondition::unchanged(stored.as_ref().map(|stored| stored.version()));
        let options = WriteOptions::new().with_precondition(unchanged).with_force(true);
        let options = lock_id.into_iter().fold(options, WriteOptions::with_lock_id);
        let written = storage.write(key, unsaved.into(), options.with_operator(&job.operator));
        written.await.map_err(|cause| refusal(&format!(": {cause}")))?;
        (job.listener)(Message::warning("stored the state that an earlier run left".to_owned()));
    }
    if let Some(lock_id) = lock_id {
        storage.unlock(key, lock_id).await?;
    }
    blocking(move || files.iter().try_for_each(|file| remove(file))).await
}

pub(super) fn advice(job: &Job, path: &Path) -> String {
    format!(
        "The only record of what it made is {path:?}. Store that as {} with `infrastate push`, \
         or delete it to go on without it.",
        job.key
    )
}
