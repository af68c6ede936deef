//! States that a client could not store, and left in a file.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use infrastate_storage::{Key, StateStorage, StateStorageExt};

use super::scratch::{self, create_private, state_name};
use super::sources::list;
use super::{Client, blocking, cannot};
use crate::{Error, ErrorKind, Result};

const DIRECTORY: &str = "unsaved";

/// Moves `state` out of a scratch directory, and returns where it is now.
pub(super) fn keep(home: &Path, name: &str, state: &Path) -> Result<PathBuf> {
    let unsaved = home.join(DIRECTORY);
    create_private(&unsaved)?;
    let time = chrono::Utc::now().format("%Y%m%dT%H%M%S%.6fZ");
    let path = unsaved.join(format!("{name}-{time}.tfstate"));
    fs::rename(state, &path).map_err(cannot("move the unsaved state", state))?;
    for each in [&path, &unsaved] {
        File::open(each).and_then(|file| file.sync_all()).ok();
    }
    Ok(path)
}

/// Fails while `key` has an unsaved state, since going on from an older one would make its resources
/// a second time. A file that has been pushed since is removed.
pub(super) async fn check(
    client: &Client,
    storage: &Arc<dyn StateStorage>,
    key: &Key,
) -> Result<()> {
    let (directory, name) = (client.directory.clone(), state_name(key));
    let files = blocking(move || {
        let home = scratch::home(directory.as_deref())?;
        scratch::clear_abandoned(&home, &name)?;
        let all = list(&home.join(DIRECTORY)).unwrap_or_default().into_iter();
        Ok(all
            .filter(|(file, _)| file.starts_with(&name))
            .map(|(_, path)| path)
            .collect::<Vec<_>>())
    });
    for path in files.await? {
        let (stored, key) = (storage.get(key).await?, key.clone());
        blocking(move || {
            let unsaved = fs::read(&path).map_err(cannot("read", &path))?;
            if stored.is_some_and(|stored| *stored.bytes() == unsaved) {
                return fs::remove_file(&path).map_err(cannot("remove", &path));
            }
            let message =
                format!("an earlier run could not store its state\n{}", advice(&key, &path));
            Err(Error::new(ErrorKind::Storage, message))
        })
        .await?;
    }
    Ok(())
}

pub(super) fn advice(key: &Key, path: &Path) -> String {
    format!(
        "The only record of what it made is {path:?}. Store that as {key} with `infrastate push`, \
         or delete it to go on without it."
    )
}
