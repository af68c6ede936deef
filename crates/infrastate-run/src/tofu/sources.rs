//! The files that a root module consists of, and their fingerprint.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::cannot;
use super::outline::{HOLE, Outline};
use crate::{Error, Result};

pub(super) const LOCK_FILE: &str = ".terraform.lock.hcl";
pub(super) const LOCAL_STATE: &str = "terraform.tfstate";
pub(super) const UNSAVED_STATE: &str = "errored.tfstate";

/// What tools leave in a module, and no run may see.
const LEFTOVERS: [&str; 9] = [
    ".git",
    ".terraform",
    ".terraform.tfstate.lock.info",
    ".terragrunt-cache",
    "infrastate.db",
    "terraform.tfstate.backup",
    "terraform.tfstate.d",
    LOCAL_STATE,
    UNSAVED_STATE,
];

/// A root module with the local modules that it calls. All paths are canonical.
#[derive(Debug)]
pub(super) struct Sources {
    pub(super) root: PathBuf,
    pub(super) outline: Outline,
    /// The directories of the root module and of the local modules that it reaches.
    pub(super) modules: BTreeSet<PathBuf>,
    /// The highest directory that a relative path is expected to reach.
    pub(super) top: PathBuf,
    /// Files and directories outside the modules that the configuration names.
    named: BTreeSet<PathBuf>,
    /// Whether what it reads is not known: a module's source is computed, or a path may lead anywhere
    /// in a directory above the root.
    is_open: bool,
    ignored: Vec<PathBuf>,
}

/// An entry of a module's directory.
pub(super) enum Entry {
    File,
    Directory,
    /// A link to this directory.
    Link(PathBuf),
}

impl Sources {
    /// Reads the module at `root`. Paths in `ignored`, from `root`, are no part of it.
    pub(super) fn find(root: &Path, ignored: &[PathBuf]) -> Result<Self> {
        let root = fs::canonicalize(root).map_err(cannot("read the module", root))?;
        let repository = root.ancestors().find(|directory| directory.join(".git").exists());
        let mut sources = Self {
            outline: Outline::default(),
            modules: BTreeSet::from([root.clone()]),
            top: repository.unwrap_or(&root).to_owned(),
            named: BTreeSet::new(),
            is_open: false,
            ignored: ignored
                .iter()
                .filter_map(|path| root.join(path).canonicalize().ok())
                .collect(),
            root,
        };
        let mut pending = vec![sources.root.clone()];
        while let Some(module) = pending.pop() {
            let outline = read_outline(&module)?;
            for source in &outline.calls {
                let is_local = source.starts_with(['.', '/', HOLE]);
                if is_local && source.contains(HOLE) {
                    sources.is_open = true;
                } else if is_local
                    // The client reports one that is missing, with its line.
                    && let Ok(called) = module.join(source).canonicalize()
                    && called.is_dir()
                    && sources.modules.insert(called.clone())
                {
                    pending.push(called);
                }
            }
            sources.reach(&module);
            for text in &outline.climbing {
                // A path is relative to its module through `path.module`, and otherwise to the root.
                for base in [module.clone(), sources.root.clone()] {
                    sources.note_path(&base, text, outline.calls.contains(text));
                }
            }
            if module == sources.root {
                sources.outline = outline;
            }
        }
        Ok(sources)
    }

    fn note_path(&mut self, base: &Path, text: &str, is_call: bool) {
        let height = text.matches("..").count();
        if text.contains("../") || text.ends_with("/..") || text == ".." {
            self.reach(base.ancestors().take(height + 1).last().unwrap_or(base));
        }
        if !text.starts_with('.') {
            return;
        }
        let whole = base.join(text).canonicalize().ok();
        let Some(path) = whole.or_else(|| base.join(fixed_directory(text)?).canonicalize().ok())
        else {
            return;
        };
        if !self.root.starts_with(&path) {
            self.named.insert(path);
        } else if path != self.root && !is_call {
            self.is_open = true;
        }
    }

    fn reach(&mut self, directory: &Path) {
        while !directory.starts_with(&self.top) && self.top.pop() {}
    }

    /// What `directory` holds that belongs to the module, in order of name.
    pub(super) fn entries(&self, directory: &Path) -> Result<Vec<(PathBuf, Entry)>> {
        let all = list(directory)?;
        let is_open_database = |name: &str| {
            let database = ["-wal", "-shm"].iter().find_map(|end| name.strip_suffix(end));
            // Fewer than all three are ordinary files, such as a script `archive-wal`.
            let has = |end: &&str| all.contains_key(&format!("{}{end}", database.unwrap_or(name)));
            ["", "-wal", "-shm"].iter().all(has)
        };
        let mut entries = Vec::new();
        for (name, path) in &all {
            // A database may be our own, and closing a copy of it would drop SQLite's locks.
            if LEFTOVERS.contains(&name.as_str())
                || is_open_database(name)
                || self.ignored.contains(path)
            {
                continue;
            }
            let entry = match fs::metadata(path) {
                Ok(found) if found.is_file() => Entry::File,
                Ok(found) if found.is_dir() && path.is_symlink() => {
                    Entry::Link(path.canonicalize().map_err(cannot("follow", path))?)
                }
                Ok(found) if found.is_dir() => Entry::Directory,
                // A socket, a pipe, or a link to nothing.
                _ => continue,
            };
            entries.push((path.clone(), entry));
        }
        Ok(entries)
    }

    /// A hash of every file, which moving the whole tree does not change. `None` if the files are
    /// not known. Part of the stored format.
    pub(super) fn fingerprint(&self) -> Result<Option<String>> {
        if self.is_open {
            return Ok(None);
        }
        let mut files = BTreeSet::new();
        let mut seen = BTreeSet::new();
        let mut pending: Vec<PathBuf> = self.modules.union(&self.named).cloned().collect();
        while let Some(path) = pending.pop() {
            if self.ignored.iter().any(|ignored| path.starts_with(ignored)) {
                continue;
            } else if path.is_file() {
                files.insert(path);
            } else if path.is_dir() && seen.insert(path.clone()) {
                for (path, entry) in self.entries(&path)? {
                    match entry {
                        Entry::File if is_state(&path) => {}
                        Entry::File | Entry::Directory => pending.push(path),
                        Entry::Link(target) if self.root.starts_with(&target) => {}
                        Entry::Link(target) => pending.push(target),
                    }
                }
            }
        }

        let mut hashes = BTreeMap::new();
        for path in files {
            hashes.insert(relative(&self.root, &path), hash(&path).map_err(cannot("read", &path))?);
        }
        let mut hasher = blake3::Hasher::new();
        for (path, hash) in hashes {
            hasher.update(with_slashes(path).as_os_str().as_encoded_bytes());
            hasher.update(&[0]).update(hash.as_bytes());
        }
        Ok(Some(hasher.finalize().to_hex().to_string()))
    }
}

/// The paths in `directory` by name.
pub(super) fn list(directory: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let named = |entry: fs::DirEntry| (entry.file_name().to_string_lossy().into(), entry.path());
    fs::read_dir(directory)
        .and_then(|entries| entries.map(|entry| entry.map(named)).collect())
        .map_err(cannot("read", directory))
}

/// Whether a client reads a file of this name as configuration.
pub(super) fn is_configuration(name: &str) -> bool {
    let native = name.strip_suffix(".json").unwrap_or(name);
    !name.starts_with('.') && (native.ends_with(".tf") || native.ends_with(".tofu"))
}

/// Our override alone is a valid configuration, whose apply would destroy everything.
pub(super) fn has_configuration(module: &Path) -> Result<()> {
    if list(module)?.keys().any(|name| is_configuration(name)) {
        return Ok(());
    }
    Err(Error::failed(format_args!("{} has no .tf file", module.display())))
}

fn read_outline(module: &Path) -> Result<Outline> {
    let mut outline = Outline::default();
    for (name, path) in list(module)? {
        if is_configuration(&name) && path.is_file() {
            let bytes = fs::read(&path).map_err(cannot("read", &path))?;
            let text = String::from_utf8_lossy(&bytes);
            if name.ends_with(".json") {
                outline.read_json(&text);
            } else {
                outline.read_native(&text);
            }
        }
    }
    Ok(outline)
}

/// The directory before the first interpolation or wildcard of `path`, if it has one.
fn fixed_directory(path: &str) -> Option<&str> {
    let (fixed, _) = path.split_once([HOLE, '*', '?', '[', '{', '%'])?;
    fixed.rsplit_once('/').map(|(directory, _)| directory)
}

fn is_state(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.ends_with(".tfstate") || (name.contains(".tfstate.") && name.ends_with(".backup"))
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
pub(super) fn with_slashes(path: PathBuf) -> PathBuf {
    match path.to_str() {
        Some(text) if path.is_relative() => text.replace(std::path::MAIN_SEPARATOR, "/").into(),
        _ => path,
    }
}

/// The way from the directory `from` to `to`.
fn relative(from: &Path, to: &Path) -> PathBuf {
    let common = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(common).map(|_| std::path::Component::ParentDir);
    up.chain(to.components().skip(common)).collect()
}
