//! The fingerprint of a tree of source files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::files::{cannot, list};
use crate::Result;

const NEVER_SOURCE: [&str; 2] = [".git", "infrastate.db"];

/// All paths are canonical.
pub(crate) struct Tree<'a> {
    pub(crate) root: &'a Path,
    pub(crate) ignored: &'a [PathBuf],
    /// Whether tools leave something of this name behind. It is also told whether that is a file.
    pub(crate) is_leftover: fn(&str, bool) -> bool,
}

impl Tree<'_> {
    /// A hash of every file at or below `pending`, which moving the whole tree does not change. Part
    /// of the stored format.
    pub(crate) fn fingerprint(&self, mut pending: Vec<PathBuf>) -> Result<String> {
        let (mut files, mut seen) = (BTreeSet::new(), BTreeSet::new());
        while let Some(path) = pending.pop() {
            if self.ignored.iter().any(|ignored| path.starts_with(ignored)) {
                continue;
            } else if path.is_file() {
                files.insert(path);
            } else if path.is_dir() && seen.insert(path.clone()) {
                pending.extend(self.entries(&path)?);
            }
        }

        let mut hashes = BTreeMap::new();
        for path in files {
            let hash = hash(&path).map_err(cannot("read", &path))?;
            hashes.insert(pathdiff::diff_paths(&path, self.root).unwrap_or(path), hash);
        }
        let mut hasher = blake3::Hasher::new();
        for (path, hash) in hashes {
            hasher.update(with_slashes(path).as_os_str().as_encoded_bytes());
            hasher.update(&[0]).update(hash.as_bytes());
        }
        Ok(hasher.finalize().to_hex().to_string())
    }

    /// The files and directories in `directory` that are source. A link to a directory is followed.
    fn entries(&self, directory: &Path) -> Result<Vec<PathBuf>> {
        let all = list(directory)?;
        let is_open_database = |name: &str| {
            let database = ["-wal", "-shm"].iter().find_map(|end| name.strip_suffix(end));
            // Fewer than all three are ordinary files, such as a script `archive-wal`.
            let has = |end: &&str| all.contains_key(&format!("{}{end}", database.unwrap_or(name)));
            ["", "-wal", "-shm"].iter().all(has)
        };
        let mut entries = Vec::new();
        for (name, path) in &all {
            // A database may be our own, and to open and close it would drop SQLite's locks.
            if NEVER_SOURCE.contains(&name.as_str())
                || is_open_database(name)
                || self.ignored.contains(path)
            {
                continue;
            }
            match fs::metadata(path) {
                Ok(found) if (self.is_leftover)(name, found.is_file()) => {}
                Ok(found) if found.is_dir() && path.is_symlink() => {
                    let target = path.canonicalize().map_err(cannot("follow", path))?;
                    entries.extend(Some(target).filter(|target| !self.root.starts_with(target)));
                }
                Ok(found) if found.is_file() || found.is_dir() => entries.push(path.clone()),
                // A socket, a pipe, or a link to nothing.
                _ => {}
            }
        }
        Ok(entries)
    }
}

fn hash(path: &Path) -> io::Result<blake3::Hash> {
    let file = File::open(path)?;
    #[cfg(unix)]
    let is_executable = std::os::unix::fs::MetadataExt::mode(&file.metadata()?) & 0o100 != 0;
    #[cfg(not(unix))]
    let is_executable = false;
    Ok(blake3::Hasher::new().update(&[u8::from(is_executable)]).update_reader(file)?.finalize())
}

/// A relative `path` as every system writes it, for what is stored.
fn with_slashes(path: PathBuf) -> PathBuf {
    match path.to_str() {
        Some(text) if path.is_relative() => text.replace(std::path::MAIN_SEPARATOR, "/").into(),
        _ => path,
    }
}

/// `path` in the one form that is stored for all its spellings.
pub(crate) fn tidy(path: &Path) -> PathBuf {
    with_slashes(path.components().collect())
}
