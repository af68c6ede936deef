use std::path::PathBuf;

use clap::Args;
use infrastate::model::{DiffKind, StateDiff, StateDocument, ValueDiff, diff};
use infrastate::storage::HistoryOptions;

use crate::failure::{At, Failure, Result};
use crate::globals::Globals;
use crate::output;
use crate::passphrase::{self, PULUMI_ADVICE, Passphrase};
use crate::source::Loaded;
use crate::state_name::{Access, NamedState, StateName};

/// Show what changed between two revisions, by resource and attribute
#[derive(Args)]
pub(crate) struct Diff {
    #[command(flatten)]
    state: StateName,
    /// The earlier revision. By default the one before the latest, or with --file the latest
    from: Option<u64>,
    /// The later revision. By default the latest
    to: Option<u64>,
    /// Take this state file as the later side, to see what pushing it would change
    #[arg(long, conflicts_with = "to")]
    file: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print sensitive values too
    #[arg(long)]
    show_sensitive: bool,
    #[command(flatten)]
    passphrase: Passphrase,
}

impl Diff {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let state = self.state.open(globals, Access::Read).await?;
        let (from, to) = match (self.from, &self.file) {
            (None, None) => last_two(&state).await?,
            _ => (self.from, self.to),
        };
        let old = Loaded::from_state(&state, from).await?;
        let new = match &self.file {
            Some(path) => Loaded {
                workspace: old.workspace.clone(),
                ..Loaded::from_file(path, globals.limits())?
            },
            None => Loaded::from_state(&state, to).await?,
        };
        let (old, new) = (self.passphrase.clear(old).await?, self.passphrase.clear(new).await?);
        let mut diff = self.compare([old, new], &state).await?;
        if self.show_sensitive {
            diff = diff.revealed();
        }
        if self.json {
            return output::json_text(&diff.to_json()?);
        }
        if diff.is_empty() {
            output::note("no output or resource differs");
            return Ok(());
        }
        output::lines(diff.to_string().lines())
    }

    /// It opens Pulumi's secrets only if the result depends on them.
    async fn compare(&self, mut sides: [Loaded; 2], state: &NamedState) -> Result<StateDiff> {
        let is_unknown = |change: &ValueDiff| change.kind() == DiffKind::Unknown;
        let is_wanted = |change: &ValueDiff| {
            let mut values = change.before().into_iter().chain(change.after());
            self.show_sensitive && values.any(|it| it.contains_sensitive() && it.contains_unknown())
        };
        let found = diff(&sides[0].document()?, &sides[1].document()?).at(state)?;
        if !changes(&found).any(|change| is_unknown(change) || is_wanted(change)) {
            return Ok(found);
        }
        let encryption = self.passphrase.encryption(None)?;
        for side in &mut sides {
            side.bytes = encryption.open_secrets(side.bytes.clone()).await.at(&side.place)?;
        }
        let documents = [sides[0].document()?, sides[1].document()?];
        let found = diff(&documents[0], &documents[1]).at(state)?;
        let sealed = documents.iter().find_map(|document| match document {
            StateDocument::Pulumi(it) if it.has_sealed() => Some(it),
            _ => None,
        });
        if let Some(checkpoint) = sealed.filter(|_| changes(&found).any(is_wanted)) {
            let why = checkpoint.why_sealed("one of the values to show");
            return Err(passphrase::sealed(&state.to_string(), &why));
        }
        if let Some(checkpoint) = sealed.filter(|_| changes(&found).any(is_unknown)) {
            let why = checkpoint.why_sealed("a value marked ? may or may not differ, since it");
            let advice = checkpoint.salt().map(|_| format!("; {PULUMI_ADVICE}"));
            output::note(format!("{why}{}", advice.unwrap_or_default()));
        }
        Ok(found)
    }
}

fn changes(diff: &StateDiff) -> impl Iterator<Item = &ValueDiff> {
    diff.resources().iter().chain(diff.outputs()).flat_map(|entry| entry.values())
}

/// The newest two revisions that hold a state. Two removals are never neighbours.
async fn last_two(state: &NamedState) -> Result<(Option<u64>, Option<u64>)> {
    let mut revisions =
        state.storage.history(&state.key, HistoryOptions::new().with_limit(4)).await?;
    revisions.retain(|revision| !revision.is_removal());
    match revisions.as_slice() {
        [.., from, to] => Ok((from.number(), to.number())),
        [_] => Err(Failure::new(format!("{state} has only one revision; compare it with --file"))),
        [] => Err(state.missing()),
    }
}
