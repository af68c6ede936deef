//! Where the stacks are, and reading one.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use futures_util::{StreamExt, TryStreamExt, stream};
use infrastate_cty::Value;
use infrastate_model::StateQuery;
use infrastate_model::pulumi::{Checkpoint, decompress};
use infrastate_storage::in_place::{Candidate, Candidates, Layout, Stored};
use infrastate_storage::task::{blocking, compute};
use infrastate_storage::{Error, ErrorKind, Key, Result};

use super::Pulumi;
use super::store::File;

/// In the legacy layout, the project of a stack that has no resource to name its own.
pub(super) const NO_PROJECT: &str = ".";

/// Of two files with the same time, Pulumi takes the later in this order.
pub(super) const ENDINGS: [&str; 3] = [".json", ".json.gz", ".json.zst"];

const STACKS: &str = "stacks";

/// A stack's place in one of the two layouts.
pub(super) struct Place<'a> {
    /// `None` in the legacy layout.
    project: Option<&'a str>,
    pub(super) stack: &'a str,
}

impl Place<'_> {
    fn under(&self, folder: &str) -> String {
        self.project.map_or_else(|| folder.to_owned(), |project| format!("{folder}/{project}"))
    }

    pub(super) fn stacks(&self) -> String {
        self.under(STACKS)
    }

    pub(super) fn history(&self) -> String {
        format!("{}/{}", self.under("history"), self.stack)
    }

    pub(super) fn locks(&self) -> String {
        let root = if self.project.is_some() { "locks/organization" } else { "locks" };
        format!("{}/{}", self.under(root), self.stack)
    }
}

impl Pulumi {
    pub(super) async fn place<'a>(&self, key: &'a Key) -> Result<Place<'a>> {
        let (project, stack) = (key.query().project(), key.query().stack());
        let project = self.has_projects().await?.then_some(project);
        if project == Some(NO_PROJECT) {
            let message = "this backend keeps its stacks by project, so name the project";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        Ok(Place { project, stack })
    }

    async fn has_projects(&self) -> Result<bool> {
        if self.has_projects.load(Ordering::Relaxed) {
            return Ok(true);
        }
        let Some(meta) = self.store.get("meta.yaml", self.limits.lock_size()).await? else {
            let stacks = self.store.list(STACKS).await?;
            if stacks.files.is_empty() && stacks.folders.is_empty() {
                self.store.check_empty()?;
            }
            return Ok(stacks_among(stacks.files).is_empty());
        };
        match Value::from_yaml(&meta).ok().and_then(|meta| meta.get("version")?.as_u64()) {
            Some(0) => Ok(false),
            Some(1) => {
                self.has_projects.store(true, Ordering::Relaxed);
                Ok(true)
            }
            Some(version) => Err(Error::new(
                ErrorKind::Unsupported,
                format!(".pulumi/meta.yaml has version {version}, and only 0 and 1 are supported"),
            )),
            None => Err(Error::new(ErrorKind::Damaged, ".pulumi/meta.yaml gives no version")),
        }
    }

    /// The file that Pulumi would read.
    pub(super) async fn current(&self, place: &Place<'_>) -> Result<Option<File>> {
        let files = self.store.find(&place.stacks(), place.stack, &ENDINGS).await?;
        Ok(files.into_iter().max_by(|a, b| (a.time, &a.name).cmp(&(b.time, &b.name))))
    }

    pub(super) async fn load_stack(&self, key: &Key) -> Result<Option<Stored>> {
        let (place, wanted) = (self.place(key).await?, key.query().project());
        let Some(stored) = self.load_current(&place).await? else { return Ok(None) };
        if place.project.is_some() || wanted == NO_PROJECT {
            return Ok(Some(stored));
        }
        Ok(project_of(&stored).await?.is_none_or(|own| own == wanted).then_some(stored))
    }

    async fn load_current(&self, place: &Place<'_>) -> Result<Option<Stored>> {
        let Some(file) = self.current(place).await? else { return Ok(None) };
        let path = format!("{}/{}", place.stacks(), file.name);
        let moved = || Error::new(ErrorKind::Unavailable, "Pulumi is replacing the checkpoint");
        let advice = format!("Pulumi keeps the one before as .pulumi/{path}.bak");
        let stored = self.load_file(&path).await?.ok_or_else(moved)?;
        Ok(Some(stored.with_time(file.time).with_advice(advice)))
    }

    pub(super) async fn load_file(&self, path: &str) -> Result<Option<Stored>> {
        let limit = self.limits.document_size();
        let Some(bytes) = self.store.get(path, limit).await? else { return Ok(None) };
        let message = format!("cannot read .pulumi/{path}");
        // A small file can expand to a large one.
        blocking(move || {
            decompress(bytes, limit).map(|bytes| Some(Stored::new(bytes))).map_err(|cause| {
                let is_large = cause.kind() == infrastate_model::ErrorKind::Invalid;
                let kind = if is_large { ErrorKind::TooLarge } else { ErrorKind::Damaged };
                Error::new(kind, message).with_source(cause)
            })
        })
        .await
    }

    pub(super) fn search(&self, project: Option<String>) -> Candidates<'_> {
        let folders = async move {
            if !self.has_projects().await? {
                return Ok(vec![None]);
            }
            let mut projects = self.store.list(STACKS).await?.folders;
            projects.retain(|name| project.as_ref().is_none_or(|wanted| wanted == name));
            projects.sort();
            Ok::<_, Error>(projects.into_iter().map(Some).collect())
        };
        let stacks = move |project: Option<String>| async move {
            let folder = Place { project: project.as_deref(), stack: "" }.stacks();
            let stacks = stacks_among(self.store.list(&folder).await?.files);
            let found = stream::iter(stacks)
                .then(move |(stack, size)| self.candidate(project.clone(), stack, size));
            Ok::<_, Error>(found)
        };
        let folders = stream::once(folders).map_ok(|all| stream::iter(all).map(Ok::<_, Error>));
        Box::pin(folders.try_flatten().and_then(stacks).try_flatten())
    }

    async fn candidate(
        &self,
        project: Option<String>,
        stack: String,
        size: u64,
    ) -> Result<Candidate> {
        let key = |project: &str| {
            let key = Key::state(StateQuery::new(project, &stack)?);
            self.check_names(&key).map(|()| key)
        };
        if let Some(project) = project {
            return Ok(Candidate::new(key(&project)?, size));
        }
        // What cannot be read fails again, under its key, when the listing loads it.
        let Ok(Some(stored)) = self.load_current(&Place { project: None, stack: &stack }).await
        else {
            return Ok(Candidate::new(key(NO_PROJECT)?, size));
        };
        let project = project_of(&stored).await?;
        Ok(Candidate::new(key(project.as_deref().unwrap_or(NO_PROJECT))?, size).with_stored(stored))
    }
}

/// The name and the size of each stack that has a file among these.
fn stacks_among(files: Vec<File>) -> BTreeMap<String, u64> {
    let stack = |file: File| {
        let name = ENDINGS.iter().find_map(|ending| file.name.strip_suffix(ending))?;
        Some((name.to_owned(), file.size))
    };
    files.into_iter().filter_map(stack).collect()
}

/// In the legacy layout, only its URNs tell a stack's project.
async fn project_of(stored: &Stored) -> Result<Option<String>> {
    let bytes = stored.bytes().clone();
    compute(bytes.len() as u64, move || {
        let checkpoint = Checkpoint::from_bytes(bytes).ok();
        Ok(checkpoint.and_then(|it| Some(it.resources().first()?.urn().project().to_owned())))
    })
    .await
}
