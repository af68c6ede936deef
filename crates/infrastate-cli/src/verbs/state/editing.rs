//! The arguments that all editing verbs take, and the running of an edit.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use infrastate::model::tofu::edit::Step;
use infrastate::run::Cancellation;
use infrastate::run::tofu::{Client, Verifier};
use infrastate::storage::edit::{self, EditOptions, Edited, Proposed, Review, Site};
use infrastate::storage::{self, ErrorKind, GuardOptions, async_trait};

use super::places::Place;
use super::printing;
use crate::failure::{Failure, Result};
use crate::globals::Globals;
use crate::passphrase::Passphrase;
use crate::quantities::duration;
use crate::signals::Signals;
use crate::state_name::{Access, StateOrFile};
use crate::writer::Writer;
use crate::{identity, output};

#[derive(Args)]
pub(super) struct Editing {
    /// Show what would be done. It takes no lock and writes nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Wait this long for each busy lock
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = duration)]
    wait: Duration,
    /// Where to back up a state that has no history [default: beside its file, in its directory,
    /// or else in the working directory]
    #[arg(long, value_name = "DIR")]
    backup_dir: Option<PathBuf>,
    /// Tofu's flag, which can only be true
    #[arg(long = "lock", hide = true, value_name = "BOOL", value_parser = lock)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    _lock: Option<bool>,
    #[command(flatten)]
    passphrase: Passphrase,
}

fn lock(text: &str) -> std::result::Result<bool, &'static str> {
    let refusal = "an edit always takes the state's lock; wait for a busy one with --wait, or \
                   release a stale one with `infrastate unlock`";
    if text == "true" { Ok(true) } else { Err(refusal) }
}

impl Editing {
    pub(super) fn access(&self, may_create: bool) -> Access {
        match (self.dry_run, may_create) {
            (true, _) => Access::Read,
            (false, true) => Access::Create,
            (false, false) => Access::Change,
        }
    }

    pub(super) fn site(&self, place: &Place) -> Result<Site> {
        let encryption = self.passphrase.encryption_of(&place.state)?;
        Ok(place.site(self.backup_dir.as_deref()).with_encryption(encryption))
    }

    /// Runs `edit` on `places` and prints the result. A signal stops it only before its first write.
    pub(super) async fn run(
        &self,
        places: &[&Place],
        verifier: Option<Verifier>,
        edit: impl AsyncFnOnce(EditOptions) -> storage::Result<Edited>,
    ) -> Result {
        let (mut signals, stop) = (Signals::catch()?, Cancellation::new());
        let is_stopped = stop.clone();
        let give_up = move |_| std::future::ready(is_stopped.is_cancelled());
        let mut options = EditOptions::new()
            .with_dry_run(self.dry_run)
            .with_operator(identity::operator())
            .with_guard_options(GuardOptions::new().with_wait(self.wait).with_give_up(give_up));
        if let Some(verifier) = verifier {
            options = options.with_review(verifier.with_cancellation(stop.clone()));
        }
        if !self.dry_run {
            let modules = places.iter().map(|it| (it.name.clone(), it.module.clone())).collect();
            options = options.with_review(LastLook { modules, stop: stop.clone() });
        }

        let mut editing = std::pin::pin!(edit(options));
        let edited = loop {
            tokio::select! {
                edited = &mut editing => break edited,
                _ = signals.next() => match stop.is_cancelled() {
                    true => return Err(Failure::new("stopped; the same command finishes the edit")),
                    false => stop.cancel(),
                },
            }
        };
        let edited = edited.map_err(|error| match error.kind() {
            ErrorKind::WouldExpose => {
                Failure::new(format!("{error}; encrypt that state too, or pass --allow-clear"))
            }
            _ => error.into(),
        })?;
        printing::print(&edited, places.len() > 1, self.dry_run, self.json)
    }
}

/// The last moment before a write: it heeds a signal, and tells `up --changed` of the edit.
#[derive(Debug)]
struct LastLook {
    /// Each state's name, and the directory of the module that may keep it.
    modules: Vec<(String, Option<PathBuf>)>,
    stop: Cancellation,
}

#[async_trait]
impl Review for LastLook {
    async fn review(&self, states: &[Proposed]) -> storage::Result<()> {
        if self.stop.is_cancelled() {
            return Err(storage::Error::new(
                ErrorKind::Other,
                "stopped before anything was written",
            ));
        }
        for (name, module) in &self.modules {
            if let Some(module) = module
                && states.iter().any(|state| state.is_changed() && state.name() == name)
                && let Err(error) = Client::from_env().note_edit(module).await
            {
                output::note(format!("warning: `up --changed` will not notice this edit: {error}"));
            }
        }
        Ok(())
    }
}

/// The arguments of a verb that edits the state which it names.
#[derive(Args)]
pub(crate) struct OneState {
    #[command(flatten)]
    state: StateOrFile,
    #[command(flatten)]
    pub(super) editing: Editing,
    /// Copy the old state to this file, even if the backend has a history
    #[arg(long, value_name = "FILE")]
    backup: Option<PathBuf>,
    #[command(flatten)]
    writer: Writer,
}

impl OneState {
    pub(super) async fn open(&self, globals: &Globals) -> Result<(Place, Site)> {
        let access = self.editing.access(false);
        let place = match &self.state.file {
            Some(path) => Place::file(path, access, false).await?,
            None => {
                Place::named(self.state.name.open(globals, access).await?, globals.has_keyring())
            }
        };
        let site = self.editing.site(&place)?;
        let site = site.with_write_options(self.writer.options(&place.state));
        // For tofu, `-` stands for the usual name.
        let backup = self.backup.iter().filter(|path| path.as_os_str() != "-");
        Ok((place, backup.fold(site, Site::with_backup_file)))
    }

    pub(super) async fn apply(&self, globals: &Globals, step: Step) -> Result {
        let (place, site) = self.open(globals).await?;
        let edit = async |options| edit::apply(&site, [step], options).await;
        self.editing.run(&[&place], None, edit).await
    }
}
