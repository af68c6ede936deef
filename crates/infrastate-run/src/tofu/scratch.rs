//! The private directory that a client runs in, so that the user's own is never written to.
//!
//! ```text
//! providers/               the plugin cache, which all runs share
//! runs/KEY-0.lock          held while runs/KEY-0 is in use
//! runs/KEY-0/tree/…        copies of the modules, with links to what lies around them
//! runs/KEY-0/data/         TF_DATA_DIR
//! unsaved/KEY-TIME.tfstate a state that the client could not store
//! ```
//!
//! A state's directory has the same path each time, so `path.cwd` and `abspath` plan no change.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use infrastate_storage::Key;

use super::sources::{Entry, Sources, UNSAVED_STATE, is_configuration, list};
use super::{cannot, unsaved};
use crate::{Error, Result};

const BACKEND_OVERRIDE: &str = r#"{"terraform":{"backend":{"http":{}}}}"#;
/// Names the copy of the root module, for whoever finds the directory after a crash.
const ROOT_NOTE: &str = "root";

/// Dropping it removes the directory, after moving an unsaved state to safety.
#[derive(Debug)]
pub(super) struct Scratch {
    home: PathBuf,
    name: String,
    directory: PathBuf,
    module: PathBuf,
    _claim: File,
}

impl Scratch {
    /// Claims a directory below the client's and copies `sources` into it.
    pub(super) fn create(chosen: Option<&Path>, key: &Key, sources: &Sources) -> Result<Self> {
        let home = home(chosen)?;
        let name = state_name(key);
        let (directory, claim) = claim(&home.join("runs"), &name)?;
        clear(&home, &name, &directory)?;

        let above = sources.top.parent().unwrap_or(&sources.top);
        let tree = Tree { sources, above, copy: directory.join("tree") };
        let module = tree.place(&sources.root);
        let scratch = Self { home, name, directory, module, _claim: claim };
        create_private(&scratch.module)?;
        let note = scratch.module.strip_prefix(&scratch.directory).unwrap_or(&scratch.module);
        scratch.write(ROOT_NOTE, note.as_os_str().as_encoded_bytes())?;
        tree.fill()?;
        scratch.override_backend()?;
        Ok(scratch)
    }

    /// The last override in order of name wins, and tofu prefers `x.tofu.json` to `x.tf.json`. So
    /// ours extends the last name that is there.
    fn override_backend(&self) -> Result<()> {
        let names = list(&self.module)?.into_keys().filter(|name| is_configuration(name));
        let last = names.filter(|name| name.contains("override.")).chain(["zz".into()]).max();
        let path = self.module.join(format!("{}_override.tf.json", last.unwrap_or_default()));
        fs::write(&path, BACKEND_OVERRIDE).map_err(cannot("write", &path))
    }

    pub(super) fn home(&self) -> &Path {
        &self.home
    }

    /// The copy of the root module.
    pub(super) fn module(&self) -> &Path {
        &self.module
    }

    /// Holds all that a run writes, apart from the plugin cache.
    pub(super) fn directory(&self) -> &Path {
        &self.directory
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.directory.join(name)
    }

    /// Writes a file that only this user can read, outside the module.
    pub(super) fn write(&self, name: &str, contents: &[u8]) -> Result<PathBuf> {
        let path = self.path(name);
        let file = private_file().truncate(true).open(&path);
        file.and_then(|mut file| file.write_all(contents)).map_err(cannot("write", &path))?;
        Ok(path)
    }

    /// Moves a state that the client could not store to safety, and returns where it is.
    pub(super) fn rescue_state(&self) -> Option<PathBuf> {
        let state = self.module.join(UNSAVED_STATE);
        state.exists().then(|| unsaved::keep(&self.home, &self.name, &state).unwrap_or(state))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Err(error) = clear(&self.home, &self.name, &self.directory) {
            tracing::warn!("{error}");
        }
    }
}

/// The client's directory, created and canonical.
pub(super) fn home(chosen: Option<&Path>) -> Result<PathBuf> {
    let home = chosen.map_or_else(temporary_home, |chosen| Ok(chosen.to_owned()))?;
    create_private(&home.join("runs")).map_err(|error| {
        Error::failed(format_args!("{error}; INFRASTATE_TOFU_DIR names another directory"))
    })?;
    home.canonicalize().map_err(cannot("use", &home))
}

/// For a user with no home. Anyone can take a name in the temporary directory, so it is checked.
#[cfg(unix)]
fn temporary_home() -> Result<PathBuf> {
    use std::os::unix::fs::MetadataExt;

    let user = rustix::process::geteuid().as_raw();
    let home = std::env::temp_dir().join(format!("infrastate-tofu-{user}"));
    create_private(&home)?;
    let found = home.symlink_metadata().map_err(cannot("use", &home))?;
    if found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0 {
        return Ok(home);
    }
    Err(Error::failed(format!("{} is not private; set INFRASTATE_TOFU_DIR", home.display())))
}

#[cfg(not(unix))]
fn temporary_home() -> Result<PathBuf> {
    Ok(std::env::temp_dir().join("infrastate-tofu"))
}

/// Clears the directories of runs on the state `name` whose process was killed.
pub(super) fn clear_abandoned(home: &Path, name: &str) -> Result<()> {
    let slots = (0_u64..).map(|slot| home.join("runs").join(format!("{name}-{slot}.lock")));
    for lock in slots.take_while(|lock| lock.exists()) {
        let directory = lock.with_extension("");
        if directory.exists()
            && let Some(_claim) = try_lock(&lock)?
        {
            clear(home, name, &directory)?;
        }
    }
    Ok(())
}

/// A file name that stands for `key`.
pub(super) fn state_name(key: &Key) -> String {
    format!("{:014x}", key.id().get())
}

/// The first directory for `name` that no live run uses, and the lock that keeps it ours.
fn claim(runs: &Path, name: &str) -> Result<(PathBuf, File)> {
    let mut slot = 0_u64;
    loop {
        let directory = runs.join(format!("{name}-{slot}"));
        match try_lock(&directory.with_extension("lock"))? {
            Some(lock) => return Ok((directory, lock)),
            None => slot += 1,
        }
    }
}

/// Locks the file at `path` until it is closed, unless someone else has.
pub(super) fn try_lock(path: &Path) -> Result<Option<File>> {
    let file = private_file().open(path).map_err(cannot("create", path))?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(cause)) => Err(cannot("lock", path)(cause)),
    }
}

/// Removes `directory`, but never an unsaved state.
fn clear(home: &Path, name: &str, directory: &Path) -> Result<()> {
    if let Ok(root) = fs::read(directory.join(ROOT_NOTE)) {
        #[cfg(unix)]
        let root: std::ffi::OsString = std::os::unix::ffi::OsStringExt::from_vec(root);
        #[cfg(not(unix))]
        let root = String::from_utf8_lossy(&root).into_owned();
        let state = directory.join(root).join(UNSAVED_STATE);
        if state.exists() {
            unsaved::keep(home, name, &state)?;
        }
    }
    match fs::remove_dir_all(directory) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
            Err(cannot("remove", directory)(cause))
        }
        _ => Ok(()),
    }
}

/// The copy of everything below the sources' top.
struct Tree<'a> {
    sources: &'a Sources,
    /// The directory that `copy` stands for.
    above: &'a Path,
    copy: PathBuf,
}

impl Tree<'_> {
    fn place(&self, path: &Path) -> PathBuf {
        let is_name =
            |part: &std::path::Component<'_>| matches!(part, std::path::Component::Normal(_));
        let below = path.strip_prefix(self.above).unwrap_or(path);
        self.copy.join(below.components().filter(is_name).collect::<PathBuf>())
    }

    /// Modules are copied, since a write through a link would reach the original.
    fn fill(&self) -> Result<()> {
        let modules = &self.sources.modules;
        let mut seen = std::collections::BTreeSet::new();
        let mut pending: Vec<PathBuf> = modules.iter().cloned().collect();
        while let Some(directory) = pending.pop() {
            if !seen.insert(directory.clone()) {
                continue;
            }
            create_private(&self.place(&directory))?;
            for (path, entry) in self.sources.entries(&directory)? {
                let copy = self.place(&path);
                match entry {
                    Entry::File => copy_file(&path, &copy).map_err(cannot("copy", &path))?,
                    Entry::Link(target) if modules.iter().any(|it| target.starts_with(it)) => {
                        link(self.place(&target), &copy).map_err(cannot("link", &path))?;
                    }
                    Entry::Link(target) => link(&target, &copy).map_err(cannot("link", &path))?,
                    Entry::Directory => pending.push(path),
                }
            }
        }

        let around = modules.iter().flat_map(|module| module.ancestors());
        for directory in around.filter(|directory| directory.starts_with(&self.sources.top)) {
            if !seen.insert(directory.to_owned()) {
                continue;
            }
            // A directory may be open to passing through and closed to listing.
            for path in list(directory).unwrap_or_default().into_values() {
                match link(&path, self.place(&path)) {
                    Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {}
                    linked => linked.map_err(cannot("link", &path))?,
                }
            }
        }
        Ok(())
    }
}

/// The copy can be written even if the original cannot, as `init` needs of the lock file.
fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    fs::copy(from, to)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let mode = fs::metadata(to)?.permissions().mode();
        if mode & 0o200 == 0 {
            fs::set_permissions(to, fs::Permissions::from_mode(mode | 0o200))?;
        }
    }
    Ok(())
}

#[cfg(unix)]
use std::os::unix::fs::symlink as link;

#[cfg(windows)]
fn link(target: impl AsRef<Path>, path: impl AsRef<Path>) -> io::Result<()> {
    use std::os::windows::fs::{symlink_dir, symlink_file};
    if target.as_ref().is_dir() { symlink_dir(target, path) } else { symlink_file(target, path) }
}

pub(super) fn create_private(directory: &Path) -> Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(directory).map_err(cannot("create", directory))
}

fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true);
    options
}
