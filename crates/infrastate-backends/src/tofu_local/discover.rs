//! Finding the states in a directory tree.

use std::fs::{self, ReadDir};
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use infrastate_model::StateQuery;
use infrastate_storage::in_place::{Candidate, Candidates};
use infrastate_storage::task::blocking;
use infrastate_storage::{Error, ErrorKind, Key, Result};

use super::place::{ROOT_PROJECT, Tree, check_root};
use crate::names::{self, DEFAULT_WORKSPACE};
use crate::private_fs::cannot;

/// How many directory entries are looked at in one turn on the blocking pool.
const STEPS_AT_ONCE: usize = 256;

/// A walk that holds one open directory for each level.
struct Walk {
    tree: Arc<Tree>,
    is_recursive: bool,
    first_project: Option<String>,
    open: Vec<Level>,
    found: Vec<Result<Candidate>>,
}

struct Level {
    path: PathBuf,
    entries: ReadDir,
    project: String,
    /// Whether its directories are the project's workspaces, and not further projects.
    has_workspaces: bool,
}

/// The states of `project`, or of every project.
pub(super) fn walk(tree: Arc<Tree>, project: Option<&str>) -> Candidates<'static> {
    let walk = Walk {
        is_recursive: project.is_none() && tree.has_projects(),
        first_project: Some(project.unwrap_or(ROOT_PROJECT).to_owned()),
        tree,
        open: Vec::new(),
        found: Vec::new(),
    };
    let batches = stream::unfold(Some(walk), |walk| async move {
        let mut walk = walk?;
        Some(match blocking(move || Ok((walk.advance(), walk))).await {
            Ok((found, walk)) => (found, (!walk.open.is_empty()).then_some(walk)),
            Err(error) => (vec![Err(error)], None),
        })
    });
    Box::pin(batches.flat_map(stream::iter))
}

impl Walk {
    fn advance(&mut self) -> Vec<Result<Candidate>> {
        if let Err(error) = check_root(&self.tree.root) {
            self.open.clear();
            return vec![Err(error)];
        }
        if let Some(project) = self.first_project.take()
            && key(&project, DEFAULT_WORKSPACE).is_ok_and(|key| self.tree.place(&key).is_ok())
        {
            self.enter(project);
        }
        for _ in 0..STEPS_AT_ONCE {
            self.step();
        }
        std::mem::take(&mut self.found)
    }

    fn step(&mut self) {
        let Some(level) = self.open.last_mut() else { return };
        let entry = match level.entries.next() {
            Some(Ok(entry)) => entry,
            end => {
                let failure = end.and_then(Result::err).map(cannot("list", &level.path));
                self.found.extend(failure.map(Err));
                self.open.pop();
                return;
            }
        };
        let is_directory = entry.file_type().is_ok_and(|kind| kind.is_dir());
        let name = entry.file_name();
        let Some(name) = name.to_str().filter(|name| is_directory && names::is_segment(name))
        else {
            return;
        };
        let project = level.project.clone();
        if level.has_workspaces {
            if name != DEFAULT_WORKSPACE {
                self.offer(&project, name);
            }
        } else if name != ".git" && self.tree.may_enter(name) {
            self.enter(if project == ROOT_PROJECT {
                name.into()
            } else {
                format!("{project}/{name}")
            });
        }
    }

    fn enter(&mut self, project: String) {
        let directory = self.tree.root.join(&project);
        if self.is_recursive && !self.descend(directory.clone(), &project, false) {
            return;
        }
        self.offer(&project, DEFAULT_WORKSPACE);
        self.descend(directory.join(&self.tree.workspace_dir), &project, true);
    }

    fn descend(&mut self, path: PathBuf, project: &str, has_workspaces: bool) -> bool {
        match fs::read_dir(&path) {
            Ok(entries) => {
                self.open.push(Level {
                    path,
                    entries,
                    project: project.to_owned(),
                    has_workspaces,
                });
                return true;
            }
            Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => {}
            Err(cause) => self.found.push(Err(cannot("list", &path)(cause))),
        }
        false
    }

    fn offer(&mut self, project: &str, workspace: &str) {
        let candidate = match key(project, workspace) {
            Ok(key) => match self.tree.place(&key).and_then(|place| place.inspect()) {
                Ok(Some(file)) => Ok(Candidate::new(key, file.len())),
                Err(error) if error.kind() != ErrorKind::InvalidInput => Err(error),
                _ => return,
            },
            Err(cause) if self.tree.has_state(project, workspace) => {
                let message = format!("the state in {project} cannot be named");
                Err(Error::new(ErrorKind::InvalidInput, message).with_source(cause))
            }
            Err(_) => return,
        };
        self.found.push(candidate);
    }
}

fn key(project: &str, workspace: &str) -> infrastate_model::Result<Key> {
    StateQuery::new(project, workspace).map(Key::state)
}
