//! Where a state's files are.

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io::ErrorKind::{InvalidFilename, NotADirectory, NotFound};
use std::path::{Component, Path, PathBuf};

use infrastate_storage::{Error, ErrorKind, Key, Result};

use crate::names::{self, DATA_DIRECTORY, DEFAULT_WORKSPACE, refuse_unless};
use crate::private_fs::cannot;

const STATE_FILE: &str = "terraform.tfstate";

/// Leaves room for a time and an extension in a file's name.
const LONGEST_STEM: usize = 200;

/// The project whose directory is the root.
pub(super) const ROOT_PROJECT: &str = ".";

/// A root, and how each project under it is laid out.
#[derive(Debug)]
pub(super) struct Tree {
    pub(super) root: PathBuf,
    path: PathBuf,
    pub(super) workspace_dir: PathBuf,
    follows_links: bool,
}

/// The files of one state.
#[derive(Debug)]
pub(super) struct Place {
    pub(super) state: PathBuf,
    pub(super) is_default: bool,
    /// The directory that the configuration names. Links above it are always followed.
    base: PathBuf,
    follows_links: bool,
    root: PathBuf,
}

impl Tree {
    pub(super) fn new(
        root: PathBuf,
        path: Option<PathBuf>,
        workspace_dir: Option<PathBuf>,
        follows_links: bool,
    ) -> Result<Self> {
        let path = path.unwrap_or_else(|| STATE_FILE.into());
        let workspace_dir = workspace_dir.unwrap_or_else(|| "terraform.tfstate.d".into());
        let message = if !root.is_dir() {
            format!("there is no directory at {}", root.display())
        } else if path.file_name().is_none() || workspace_dir.as_os_str().is_empty() {
            "path must name a file, and workspace_dir a directory".to_owned()
        } else {
            return Ok(Self { root, path, workspace_dir, follows_links });
        };
        Err(Error::new(ErrorKind::Config, message))
    }

    /// Whether projects can lie side by side. With a path such as `../state` they would share files.
    pub(super) fn has_projects(&self) -> bool {
        is_bare(&self.path) && is_bare(&self.workspace_dir)
    }

    /// Whether a directory called `name` can be a project, or lead to one.
    pub(super) fn may_enter(&self, name: &str) -> bool {
        let is_companion = |state: &OsStr| {
            let rest = state.to_str().and_then(|it| name.trim_start_matches('.').strip_prefix(it));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        name != DATA_DIRECTORY
            && self.workspace_dir.file_name() != Some(name.as_ref())
            && !self.path.file_name().is_some_and(is_companion)
            && is_bare(Path::new(name))
    }

    /// Whether there may be a state for names that are too long to have a place.
    pub(super) fn has_state(&self, project: &str, workspace: &str) -> bool {
        workspace != DEFAULT_WORKSPACE || self.root.join(project).join(&self.path).is_file()
    }

    /// Fails if the names have no place of their own under the root.
    pub(super) fn place(&self, key: &Key) -> Result<Place> {
        let (project, stack) = (key.query().project(), key.query().stack());
        names::check_workspace(stack)?;
        refuse_unless(is_bare(Path::new(stack)), "the stack is no name for a directory")?;
        let mut directory = self.root.clone();
        if project != ROOT_PROJECT {
            names::check_path(project)?;
            let rule = "path or workspace_dir has several parts, so the only project is \".\"";
            refuse_unless(self.has_projects(), rule)?;
            let rule = "the project leads through a name that the clients use for their own files";
            refuse_unless(project.split('/').all(|name| self.may_enter(name)), rule)?;
            directory.extend(project.split('/'));
        }
        let is_default = stack == DEFAULT_WORKSPACE;
        let configured = if is_default { &self.path } else { &self.workspace_dir };
        let mut state = directory.join(configured);
        let base = match state.parent() {
            _ if is_bare(configured) => self.root.clone(),
            Some(parent) if is_default => parent.to_owned(),
            _ => state.clone(),
        };
        if !is_default {
            state.extend([stack, STATE_FILE]);
        }
        Ok(Place {
            state,
            is_default,
            base,
            follows_links: self.follows_links,
            root: self.root.clone(),
        })
    }
}

/// A root that was deleted or moved must not pass for one with no states.
pub(super) fn check_root(root: &Path) -> Result<()> {
    if root.is_dir() {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Damaged, format!("the directory {} is gone", root.display())))
}

/// Whether `path` is one name, with no drive, root or `..`.
fn is_bare(path: &Path) -> bool {
    let mut parts = path.components().filter(|part| *part != Component::CurDir);
    matches!((parts.next(), parts.next()), (Some(Component::Normal(_)), None))
}

impl Place {
    pub(super) fn directory(&self) -> &Path {
        self.state.parent().unwrap_or(&self.base)
    }

    /// The state before the last change. The clients keep theirs here too.
    pub(super) fn backup(&self) -> PathBuf {
        self.state.with_added_extension("backup")
    }

    /// The state that is being written. It outlasts the write only after a crash.
    pub(super) fn pending(&self) -> PathBuf {
        self.state.with_added_extension("pending")
    }

    /// An unused name of the form that `state rm` gives its backups. A named workspace has them
    /// beside its directory, since the clients list a workspace for as long as that exists.
    pub(super) fn dated_backup(&self) -> PathBuf {
        let stem = if self.is_default { &self.state } else { self.directory() };
        let name = stem.file_name().unwrap_or_default().to_string_lossy();
        let name = &name[..name.floor_char_boundary(LONGEST_STEM)];
        let mut time = chrono::Utc::now().timestamp();
        loop {
            let path = stem.with_file_name(format!("{name}.{time}.backup"));
            if fs::symlink_metadata(&path).is_err() {
                return path;
            }
            time += 1;
        }
    }

    pub(super) fn lock_info(&self) -> PathBuf {
        let name = self.state.file_name().unwrap_or_default().to_string_lossy();
        self.state.with_file_name(format!(".{}.lock.info", name.strip_prefix('.').unwrap_or(&name)))
    }

    /// What is at `path`. That is a link only if links are not followed.
    pub(super) fn metadata(&self, path: &Path) -> std::io::Result<Metadata> {
        if self.follows_links { fs::metadata(path) } else { fs::symlink_metadata(path) }
    }

    /// What is known of the state file, if there is one. Fails if a symbolic link is in the way,
    /// or if the root is gone.
    pub(super) fn inspect(&self) -> Result<Option<Metadata>> {
        let steps: Vec<&Path> = self.state.ancestors().take_while(|it| *it != self.base).collect();
        let mut last = None;
        for path in steps.into_iter().rev() {
            let found = match self.metadata(path) {
                Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => {
                    return check_root(&self.root).map(|()| None);
                }
                Err(cause) if cause.kind() == InvalidFilename => {
                    return Err(unfit(path, "is too long for the file system"));
                }
                result => result.map_err(cannot("inspect", path))?,
            };
            if found.is_symlink() {
                return Err(unfit(
                    path,
                    "is a symbolic link, which is not followed below the root without follow_links",
                ));
            }
            last = Some(found);
        }
        match last {
            Some(found) if !found.is_file() => Err(unfit(&self.state, "is not a regular file")),
            found => Ok(found),
        }
    }
}

fn unfit(path: &Path, fault: &str) -> Error {
    Error::new(ErrorKind::InvalidInput, format!("{} {fault}", path.display()))
}
