//! A backend in a directory: `pulumi+file:///DIR`.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use infrastate_storage::backend::{BackendConfig, BackendUrl, OpenContext};
use infrastate_storage::task::blocking;
use infrastate_storage::{Error, ErrorKind, Limits, Result, StateStorage};
use schemars::JsonSchema;
use serde::Deserialize;

use super::store::{File, Listing, ROOT, Store};
use crate::private_fs::{absolute, cannot};

/// Beside each file, Pulumi keeps one with this ending. It is no part of a listing.
const ATTRIBUTES: &str = ".attrs";

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "Pulumi's own URL is taken as it is")]
pub(crate) struct Config {
    /// The directory that holds `.pulumi`. A `~` at its start is the home directory.
    root: PathBuf,
    /// Pulumi's own parameter. It has no effect here.
    create_dir: Option<String>,
    /// Pulumi's own parameter. It has no effect here.
    metadata: Option<String>,
    /// Pulumi's own parameter. It has no effect here.
    no_tmp_dir: Option<String>,
}

#[async_trait]
impl BackendConfig for Config {
    fn url_attributes(url: &BackendUrl) -> Result<Vec<(String, String)>> {
        Ok(url.path()?.map(|root| ("root".to_owned(), root)).into_iter().collect())
    }

    async fn open(self, context: &OpenContext) -> Result<Arc<dyn StateStorage>> {
        // `pulumi login --local` means `file://~`.
        let in_home = self.root.strip_prefix("~").ok().zip(std::env::home_dir());
        let root = in_home.map_or_else(|| self.root.clone(), |(rest, home)| home.join(rest));
        let root = absolute(&root)?.join(ROOT);
        let disk = blocking(move || match present(fs::metadata(&root), "read", &root)? {
            Some(_) => Ok(Disk(root)),
            None => {
                let message = format!(
                    "there is no {}; name the directory of Pulumi's file:// URL, which holds it",
                    root.display()
                );
                Err(Error::new(ErrorKind::NotFound, message))
            }
        });
        Ok(super::open(disk.await?, context.limits()))
    }
}

#[derive(Debug)]
struct Disk(PathBuf);

fn present<T>(result: io::Result<T>, action: &str, path: &Path) -> Result<Option<T>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match result {
        Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => Ok(None),
        result => result.map(Some).map_err(cannot(action, path)),
    }
}

/// Links are followed, as Pulumi follows them.
fn look(path: &Path) -> Result<Option<Metadata>> {
    present(fs::metadata(path), "read", path)
}

fn file(folder: &Path, name: String, metadata: &Metadata) -> Result<File> {
    let time = metadata.modified().map_err(cannot("read", folder))?;
    Ok(File { name, size: metadata.len(), time: time.into() })
}

#[async_trait]
impl Store for Disk {
    async fn list(&self, folder: &str) -> Result<Listing> {
        let folder = self.0.join(folder);
        blocking(move || {
            let mut listing = Listing::default();
            for entry in present(fs::read_dir(&folder), "list", &folder)?.into_iter().flatten() {
                let entry = entry.map_err(cannot("list", &folder))?;
                let name = entry.file_name().to_string_lossy().into_owned();
                if name.ends_with(ATTRIBUTES) && !entry.path().is_dir() {
                    continue;
                }
                match look(&entry.path())? {
                    Some(found) if found.is_dir() => listing.folders.push(name),
                    Some(found) => listing.files.push(file(&folder, name, &found)?),
                    None => {}
                }
            }
            Ok(listing)
        })
        .await
    }

    async fn find(&self, folder: &str, start: &str, endings: &[&str]) -> Result<Vec<File>> {
        let folder = self.0.join(folder);
        let names: Vec<_> = endings.iter().map(|ending| format!("{start}{ending}")).collect();
        blocking(move || {
            let mut files = Vec::new();
            for name in names {
                if let Some(found) = look(&folder.join(&name))?.filter(Metadata::is_file) {
                    files.push(file(&folder, name, &found)?);
                }
            }
            Ok(files)
        })
        .await
    }

    async fn get(&self, path: &str, limit: u64) -> Result<Option<Bytes>> {
        let path = self.0.join(path);
        blocking(move || {
            let Some(file) = present(fs::File::open(&path), "read", &path)? else {
                return Ok(None);
            };
            let size = file.metadata().map_err(cannot("read", &path))?.len();
            Limits::new().with_document_size(limit).read_document(file, size).map(Some)
        })
        .await
    }

    /// The file gets the usual permissions, since another user's Pulumi must be able to read it.
    async fn create(&self, path: &str, bytes: Bytes) -> Result<()> {
        // Pulumi takes every file in a stack's folder of locks for a lock.
        let partial = self.0.join(format!("locks/{:016x}.tmp", crate::remote::random()?));
        let path = self.0.join(path);
        blocking(move || {
            let created = (path.parent().map_or(Ok(()), fs::create_dir_all))
                .and_then(|()| fs::write(&partial, bytes))
                .and_then(|()| fs::rename(&partial, &path));
            created
                .inspect_err(|_| drop(fs::remove_file(&partial)))
                .map_err(cannot("create", &path))
        })
        .await
    }

    async fn delete(&self, path: &str) -> Result<()> {
        let paths = [self.0.join(format!("{path}{ATTRIBUTES}")), self.0.join(path)];
        let delete = |path: &PathBuf| present(fs::remove_file(path), "delete", path).map(drop);
        blocking(move || paths.iter().try_for_each(delete)).await
    }
}
