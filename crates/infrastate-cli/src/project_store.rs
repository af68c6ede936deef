//! Which store a project has.
//!
//! A project that is run on the wrong store is deployed a second time. So wherever a default store
//! nearby holds the project, it is used, or the choice is put to the user.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use infrastate::StateStorage;
use infrastate::run::{self, Project, ProjectHeader};
use infrastate::storage::ErrorKind;
use infrastate::storage::backend::OpenOptions;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use crate::failure::{At, Failure, Result};
use crate::globals::{self, DEFAULT_FILE, DEFAULT_URL, Globals};
use crate::output;

/// What would mean something else in a URL or in a project file.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b'?').add(b'#').add(b'$');
/// A larger file is not read merely to see whether it is a project file.
const NEIGHBOUR_SIZE_LIMIT: usize = 1 << 20;

/// How far below a project file to look for a store that it may have left behind.
const SEARCH_DEPTH: usize = 3;

/// `globals`, with the store and the cluster of the project in `file`.
pub(crate) async fn find(
    globals: &Globals,
    file: &Path,
    project: &ProjectHeader,
) -> Result<Globals> {
    Ok(search(globals, file, project, false).await?.0)
}

/// As [`find`], with the store itself if the search had to open it. That one can be written.
pub(crate) async fn find_to_write(
    globals: &Globals,
    file: &Path,
    project: &ProjectHeader,
) -> Result<Found> {
    search(globals, file, project, true).await
}

type Found = (Globals, Option<Arc<dyn StateStorage>>);

async fn search(
    globals: &Globals,
    file: &Path,
    project: &ProjectHeader,
    will_write: bool,
) -> Result<Found> {
    let mut globals = globals.clone();
    if project.environment().is_some() {
        globals.cluster = project.cluster().map(str::to_owned);
    }
    let globals = &globals;
    let directory = file.parent().unwrap_or(Path::new(""));
    let search = Search { globals, file, directory, project };
    match (globals.named_backend(), project.backend()) {
        (Some(named), written) => {
            if written.is_some_and(|written| written != named) {
                output::note(format!(
                    "warning: --backend or $INFRASTATE_BACKEND overrides the backend in {}",
                    file.display()
                ));
            }
            // Whoever names a store may well mean to deploy the project once more.
            if let Ok(Some(other)) = search.left_behind(globals).await {
                output::note(format!(
                    "warning: {}, and the store in use does not",
                    search.held(&other)
                ));
            }
            Ok((globals.clone(), None))
        }
        (None, Some(url)) => {
            let named = globals.with_store(url, project.open_options(&globals::registry())?);
            match search.left_behind(&named).await? {
                None => Ok((named, None)),
                Some(other) => Err(Failure::new(format!(
                    "{}, and the backend in {} does not; move the project there with `infrastate \
                     copy --kind infrastate-unit`, or name a store with --backend",
                    search.held(&other),
                    file.display()
                ))),
            }
        }
        (None, None) => search.default_store(will_write).await,
    }
}

/// Default stores go by the directory that they are in.
struct Search<'a> {
    globals: &'a Globals,
    file: &'a Path,
    directory: &'a Path,
    project: &'a ProjectHeader,
}

impl Search<'_> {
    async fn default_store(&self, will_write: bool) -> Result<Found> {
        let (beside, working) = (real(self.directory)?, real(Path::new(""))?);
        let store = self.store_in(self.directory)?;
        let exists = beside.join(DEFAULT_FILE).metadata().is_ok_and(|file| file.len() > 0);
        let opened = if exists && will_write { store.open().await.ok() } else { None };
        let is_held = match &opened {
            Some(storage) => !self.project.keys_in(&**storage).await?.is_empty(),
            None => holds(&store, self.project, None).await?,
        };
        if working != beside && self.is_in(&working, None).await? && !self.has_namesake(&working) {
            if is_held {
                let both = format!(
                    "{}, and so does {}",
                    self.held(&working),
                    beside.join(DEFAULT_FILE).display()
                );
                return Err(self.must_choose(&both, &working, &beside));
            }
            output::note(format!(
                "warning: {}, so it is used; to find it from any directory, add `{}` to {}",
                self.held(&working),
                backend_line(&beside, &working),
                self.file.display()
            ));
            return Ok((self.store_in(Path::new(""))?, None));
        }
        if !is_held {
            let around: BTreeSet<_> = beside.ancestors().chain(working.ancestors()).collect();
            let below = stores_below(&beside, SEARCH_DEPTH);
            let below = below.iter().map(PathBuf::as_path).filter(|it| !self.has_namesake(it));
            for other in around.into_iter().rev().filter(|other| *other != beside).chain(below) {
                if self.is_in(other, None).await? {
                    let problem =
                        format!("{}, and no store beside its file does", self.held(other));
                    return Err(self.must_choose(&problem, other, &beside));
                }
            }
        }
        Ok((store, opened))
    }

    /// The directory of a default store that holds the project while `named` does not.
    async fn left_behind(&self, named: &Globals) -> Result<Option<PathBuf>> {
        let (beside, working) = (real(self.directory)?, real(Path::new(""))?);
        let is_rival = |other: &&PathBuf| {
            other.join(DEFAULT_FILE).is_file() && (**other == beside || !self.has_namesake(other))
        };
        let others: BTreeSet<_> = [&beside, &working].into_iter().filter(is_rival).collect();
        // Each environment may have a store of its own, so only the one that is to run counts.
        let scope = Some(self.globals);
        if others.is_empty() || holds(named, self.project, scope).await? {
            return Ok(None);
        }
        for other in others {
            if self.is_in(other, scope).await? {
                return Ok(Some(other.clone()));
            }
        }
        Ok(None)
    }

    fn store_in(&self, directory: &Path) -> Result<Globals> {
        let path = directory.join(DEFAULT_FILE);
        let not_text = || Failure::new(format!("{}: the path is not UTF-8", path.display()));
        let options =
            OpenOptions::new().with_attribute("path", path.to_str().ok_or_else(not_text)?);
        Ok(self.globals.with_store(DEFAULT_URL, options))
    }

    async fn is_in(&self, directory: &Path, scope: Option<&Globals>) -> Result<bool> {
        let path = directory.join(DEFAULT_FILE);
        if !path.is_file() {
            return Ok(false);
        }
        holds(&self.store_in(directory)?, self.project, scope).await.at(format_args!(
            "cannot tell whether {} holds the project, so name its store with --backend",
            path.display()
        ))
    }

    /// Whether `directory` has a project file of the same project name, whose store is the one there.
    fn has_namesake(&self, directory: &Path) -> bool {
        let files = std::fs::read_dir(directory).into_iter().flatten().flatten();
        let mut files = files.map(|entry| entry.path()).filter(|path| {
            let extension = path.extension().and_then(|it| it.to_str());
            matches!(extension, Some("yaml" | "yml" | "json")) && path.is_file()
        });
        files.any(|path| {
            let other = Project::builder().with_size_limit(NEIGHBOUR_SIZE_LIMIT).load_header(path);
            other.is_ok_and(|other| other.name() == self.project.name())
        })
    }

    fn held(&self, directory: &Path) -> String {
        let path = directory.join(DEFAULT_FILE);
        format!("{} holds the project {:?}", path.display(), self.project.name())
    }

    fn must_choose(&self, problem: &str, other: &Path, beside: &Path) -> Failure {
        Failure::new(format!(
            "{problem}; add `{}` to {} to use the first, or `{}` for the store beside the file",
            backend_line(beside, other),
            self.file.display(),
            backend_line(beside, beside),
        ))
    }
}

/// Whether `store` has a state or a unit of `project`: in the tenant and the cluster of `scope`, or
/// else in any.
async fn holds(
    store: &Globals,
    project: &ProjectHeader,
    scope: Option<&Globals>,
) -> run::Result<bool> {
    let storage = match store.open_read_only().await {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        opened => opened?,
    };
    let keys = project.keys_in(&*storage).await?;
    let wanted = scope.map(|scope| (scope.tenant.as_deref(), scope.cluster.as_deref()));
    let mut found = keys.iter().map(|key| (key.query().tenant(), key.query().cluster()));
    Ok(found.any(|found| wanted.is_none_or(|wanted| wanted == found)))
}

/// The directories below `top` that have a default store, apart from hidden ones.
fn stores_below(top: &Path, depth: usize) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir(top).into_iter().flatten().flatten().filter(|_| depth > 0) {
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if !is_hidden && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            found.extend(Some(entry.path()).filter(|it| it.join(DEFAULT_FILE).is_file()));
            found.extend(stores_below(&entry.path(), depth - 1));
        }
    }
    found
}

fn real(directory: &Path) -> Result<PathBuf> {
    let directory = directory.join(".");
    directory.canonicalize().at(directory.display())
}

/// The line of a project file in `directory` that names the default store in `store`.
fn backend_line(directory: &Path, store: &Path) -> String {
    let way = pathdiff::diff_paths(store, directory).unwrap_or_else(|| store.to_owned());
    let names = way.components().map(|part| {
        let name = part.as_os_str().to_string_lossy();
        utf8_percent_encode(&name, ESCAPED).to_string()
    });
    let parts: Vec<_> = names.chain([DEFAULT_FILE.to_owned()]).collect();
    format!("backend: sqlite://{}", parts.join("/"))
}
