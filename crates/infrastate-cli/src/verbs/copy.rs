use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use clap::Args;
use futures_util::{StreamExt, stream};
use infrastate::storage::backend::OpenOptions;
use infrastate::storage::fleet::{Copied, Copier, CopyOutcome, CopyProgress, Results};
use infrastate::storage::{
    Capability, Engine, ErrorKind, HistoryOptions, Kind, ListOptions, MemoryStore, StateStorageExt,
};
use infrastate::{Key, StateQuery, StateStorage};

use crate::bar::Bar;
use crate::failure::{At, Failure, Result};
use crate::globals::{self, Globals};
use crate::identity;
use crate::output::{self, counted};
use crate::signals::Signals;

/// Copy states and their records to another backend: locked, verified, and with their history
#[derive(Args)]
pub(crate) struct Copy {
    /// Only this project. By default everything
    project: Option<String>,
    /// Only this stack
    stack: Option<String>,
    /// The destination's backend
    #[arg(long, value_name = "URL", env = "INFRASTATE_COPY_TO", hide_env_values = true)]
    to: String,
    /// The project in the destination
    #[arg(long, value_name = "NAME", requires = "stack")]
    to_project: Option<String>,
    /// The stack in the destination
    #[arg(long, value_name = "NAME", requires = "stack")]
    to_stack: Option<String>,
    /// The tenant in the destination, or "" for none
    #[arg(long, value_name = "NAME", requires = "stack")]
    to_tenant: Option<String>,
    /// The cluster in the destination, or "" for none
    #[arg(long, value_name = "NAME", requires = "stack")]
    to_cluster: Option<String>,
    /// A file of keys that seal the destination. The source's keys are never used for it
    #[arg(long, value_name = "FILE")]
    to_keyring_file: Option<PathBuf>,
    /// Allow a copy from a sealed source to a destination with no keyring
    #[arg(long, conflicts_with = "to_keyring_file")]
    unsealed: bool,
    /// Of the documents that are not states, copy only this kind. It can be repeated
    #[arg(long, value_parser = |name: &str| Kind::new(name), conflicts_with = "stack")]
    kind: Vec<Kind>,
    /// Copy only the latest revision, and no removed state
    #[arg(long)]
    no_history: bool,
    /// Replace a different state in the destination. A lock still refuses the copy
    #[arg(long)]
    force: bool,
    /// Show what would be done. It takes no lock and creates nothing
    #[arg(long)]
    dry_run: bool,
    /// Wait this long for each busy lock
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    wait: u64,
}

impl Copy {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        // A name that cannot be used is refused before anything is created.
        self.keys(globals)?;
        let (source, destination) = self.open(globals).await?;
        let keys = match self.keys(&globals.within(&*source))? {
            Some((from, to)) => Some((from, destination.complete_key(&to)?)),
            None => None,
        };
        let (bar, is_stopped) = (Arc::new(Bar::new()), Arc::new(AtomicBool::new(false)));
        let copier = Copier::new(source.clone(), destination.clone())
            .with_operator(identity::operator())
            .with_history(!self.no_history)
            .with_force(self.force)
            .with_dry_run(self.dry_run)
            .with_lock_wait(Duration::from_secs(self.wait))
            .with_progress(observer(bar.clone(), is_stopped.clone()));
        let mut copies: Results<'_, Copied> = match &keys {
            Some((from, to)) => copier.copy_stack(from.query(), to.query()),
            None => {
                Box::pin(stream::iter(self.listings(globals)).flat_map(|it| copier.copy_all(it)))
            }
        };

        let mut signals = Signals::catch()?;
        let (mut written, mut unchanged, mut failed) = (0, 0, 0);
        let mut checks_times = globals::is_server(&self.to) && !self.dry_run;
        loop {
            let result = tokio::select! {
                result = copies.next() => result,
                _ = signals.next() => {
                    bar.hide();
                    if is_stopped.swap(true, Ordering::Relaxed) {
                        return Err(Failure::new("stopped at once; the next copy frees its locks"));
                    }
                    output::note("stopping after this step; interrupt again to stop at once");
                    continue;
                }
            };
            bar.hide();
            match result {
                Some(Ok(copied)) => {
                    // A reader that has gone, as with `| head`, is no reason to end a copy halfway.
                    let _ = output::lines([self.line(&copied)]);
                    if !copied.lost_revisions().is_empty() {
                        output::note(format!(
                            "warning: {}: damaged revisions are left out: {}",
                            copied.source_key(),
                            output::ranges(copied.lost_revisions())
                        ));
                    }
                    if copied.revisions() > 0 && std::mem::take(&mut checks_times) {
                        warn_of_new_times(&*source, &*destination, &copied).await;
                    }
                    match copied.outcome() {
                        CopyOutcome::Unchanged => unchanged += 1,
                        _ => written += 1,
                    }
                }
                Some(Err(error)) => {
                    output::error(error);
                    failed += 1;
                }
                None => break,
            }
        }
        if let Some(project) = self.project.as_ref().filter(|_| written + unchanged + failed == 0) {
            return Err(Failure::new(format!(
                "the source has no state in the project {project:?}; `infrastate list` shows what \
                 is stored"
            )));
        }
        if keys.is_none() {
            let verb = if self.dry_run { "to copy" } else { "copied" };
            output::note(format!("{written} {verb}, {unchanged} unchanged, {failed} failed"));
        }
        if failed == 0 { Ok(()) } else { Err(Failure::silent(1)) }
    }

    /// The key on each side, if one state is named.
    fn keys(&self, globals: &Globals) -> Result<Option<(Key, Key)>> {
        let (Some(project), Some(stack)) = (&self.project, &self.stack) else { return Ok(None) };
        let mut to = StateQuery::new(
            self.to_project.as_ref().unwrap_or(project),
            self.to_stack.as_ref().unwrap_or(stack),
        )?;
        let named = |name: &&String| !name.is_empty();
        if let Some(tenant) = self.to_tenant.as_ref().or(globals.tenant.as_ref()).filter(named) {
            to = to.with_tenant(tenant)?;
        }
        if let Some(cluster) = self.to_cluster.as_ref().or(globals.cluster.as_ref()).filter(named) {
            to = to.with_cluster(cluster)?;
        }
        Ok(Some((globals.key(project, stack)?, Key::state(to))))
    }

    fn listings(&self, globals: &Globals) -> Vec<ListOptions> {
        let options = globals.list_options().with_removed(true);
        let options = self.project.iter().fold(options, ListOptions::with_project);
        if self.kind.is_empty() {
            return vec![options];
        }
        let mut kinds = vec![Kind::STATE];
        for kind in &self.kind {
            if !kinds.contains(kind) {
                kinds.push(kind.clone());
            }
        }
        kinds.into_iter().map(|kind| options.clone().with_kind(kind)).collect()
    }

    async fn open(
        &self,
        globals: &Globals,
    ) -> Result<(Arc<dyn StateStorage>, Arc<dyn StateStorage>)> {
        let mut options = OpenOptions::new();
        if let Some(path) = &self.to_keyring_file {
            let path =
                path.to_str().ok_or_else(|| Failure::new("--to-keyring-file is not UTF-8"))?;
            options = options.with_attribute("keyring_file", path);
        }
        // Read-only first, so that a mistyped source creates no database on either side.
        let source = globals.open_read_only().await.at("the source")?;
        if source.is_sealed() && !self.unsealed {
            self.check_is_sealed().await?;
        }
        if self.dry_run {
            let destination =
                match globals::registry().open_with(&self.to, options.with_read_only(true)).await {
                    // One that a real copy would create is empty.
                    Err(error) if error.kind() == ErrorKind::NotFound => {
                        Arc::new(Engine::new(MemoryStore::new()))
                    }
                    destination => destination.at("the destination")?,
                };
            return Ok((source, destination));
        }
        let source = globals.open().await.at("the source")?;
        let destination =
            globals::registry().open_with(&self.to, options).await.at("the destination")?;
        let can = |storage: &dyn StateStorage, capability| storage.capabilities().has(capability);
        for (name, storage) in [("source", &source), ("destination", &destination)] {
            if !can(storage, Capability::Locks) {
                output::note(format!("the {name} cannot be locked; keep its writers away"));
            }
        }
        if !self.no_history
            && can(&source, Capability::History)
            && !can(&destination, Capability::History)
        {
            output::note("the destination keeps no history, so it gets the latest revision only");
        }
        if !self.no_history && can(&source, Capability::NativeHistory) {
            output::note("earlier versions stay in the source; only the latest is copied");
        }
        if can(&source, Capability::OtherKinds) && !can(&destination, Capability::OtherKinds) {
            output::note(
                "the destination holds only states, so it gets no unit or instance records",
            );
        }
        Ok((source, destination))
    }

    /// Fails unless the destination would be sealed. It creates nothing.
    async fn check_is_sealed(&self) -> Result {
        let (is_sealed, advice) = if globals::is_server(&self.to) {
            let server = globals::registry().open(&self.to).await.at("the destination")?;
            (server.is_sealed(), "give its server a keyring, or give --unsealed")
        } else {
            let has_keyring = self.to_keyring_file.is_some() || globals::names_keyring(&self.to);
            (has_keyring, "give --to-keyring-file, which can be the source's, or --unsealed")
        };
        if is_sealed {
            return Ok(());
        }
        Err(Failure::new(format!(
            "the source is sealed and the destination would not be; {advice}"
        )))
    }

    fn line(&self, copied: &Copied) -> String {
        let mut names = copied.source_key().to_string();
        if copied.destination_key() != copied.source_key() {
            names = format!("{names} as {}", copied.destination_key().query());
        }
        let [done, planned] = match copied.outcome() {
            CopyOutcome::Unchanged => return format!("unchanged {names}"),
            CopyOutcome::Continued => ["continued", "would continue"],
            CopyOutcome::Replaced => ["replaced", "would replace"],
            _ => ["copied", "would copy"],
        };
        let (revisions, size) =
            (counted(copied.revisions(), "revision"), output::size(copied.size()));
        format!("{} {names}: {revisions}, {size}", if self.dry_run { planned } else { done })
    }
}

fn observer(
    bar: Arc<Bar>,
    is_stopped: Arc<AtomicBool>,
) -> impl Fn(CopyProgress<'_>) -> ControlFlow<()> {
    move |progress| {
        if is_stopped.load(Ordering::Relaxed) {
            return ControlFlow::Break(());
        }
        let (before, documents) = (progress.documents_done(), progress.documents_total());
        let (done, revisions) = (progress.revisions_done(), progress.revisions_total());
        let fraction = (before as f64 + done as f64 / revisions.max(1) as f64) / documents as f64;
        bar.show(fraction, || format!("{}/{documents} {}", before + 1, progress.key()));
        ControlFlow::Continue(())
    }
}

async fn warn_of_new_times(
    source: &dyn StateStorage,
    destination: &dyn StateStorage,
    copied: &Copied,
) {
    let time = async |storage: &dyn StateStorage, key| {
        storage.capabilities().require(Capability::History).ok()?;
        storage.history(key, HistoryOptions::new().with_limit(1)).await.ok()?.pop()?.time()
    };
    let (ours, theirs) = (
        time(source, copied.source_key()).await,
        time(destination, copied.destination_key()).await,
    );
    if ours.zip(theirs).is_some_and(|(ours, theirs)| ours != theirs) {
        output::note(
            "warning: the server records these revisions under the token's name and the present \
             time; only an admin's token keeps their own",
        );
    }
}
