use clap::Args;
use infrastate::TofuState;
use infrastate::model::pulumi::{Checkpoint, Urn};
use infrastate::model::tofu::edit::{Glob, Selector, list};
use infrastate::model::{self, StateDocument, resource_names};

use crate::failure::{At, Failure, Result};
use crate::globals::Globals;
use crate::output;
use crate::passphrase::Passphrase;
use crate::source::{Loaded, Source};

/// Print a state's resource addresses, as `tofu state list` does, or Pulumi's URNs
#[derive(Args)]
pub(crate) struct Resources {
    #[command(flatten)]
    source: Source,
    /// Only what these modules, resources and instances cover, or these URNs
    #[arg(value_name = "ADDRESS")]
    addresses: Vec<String>,
    /// Only the instances with this `id` attribute
    #[arg(long)]
    id: Option<String>,
    /// Take each address as a pattern, in which * matches any text
    #[arg(long)]
    glob: bool,
    #[command(flatten)]
    passphrase: Passphrase,
}

impl Resources {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        if !self.addresses.iter().any(|address| address.starts_with("urn:")) {
            self.selectors()?;
        }
        let state = self.source.load(globals).await?;
        output::lines(self.passphrase.open(state, |state| self.names(state)).await?)
    }

    fn selectors(&self) -> model::Result<Vec<Selector>> {
        self.addresses.iter().map(|text| Selector::parse(text, self.glob)).collect()
    }

    fn names(&self, state: &Loaded) -> Result<Vec<String>> {
        if self.addresses.is_empty() && self.id.is_none() {
            let names = resource_names(&state.bytes).at(&state.place)?;
            // A checkpoint may also have pending operations to name.
            if names.first().is_some_and(|name| name.parse::<Urn>().is_err()) {
                return Ok(names);
            }
            return match state.document()? {
                StateDocument::Pulumi(checkpoint) => self.urns(&checkpoint, names, &state.place),
                _ => Ok(names),
            };
        }
        let document = state.document()?;
        let tofu = match document {
            StateDocument::Pulumi(ref checkpoint) => {
                return self.urns(checkpoint, document.resource_names()?, &state.place);
            }
            StateDocument::Tofu(tofu) => tofu,
            _ => TofuState::from_bytes(state.bytes.clone()).at(&state.place)?,
        };
        let found = list(&tofu, &self.selectors()?, self.id.as_deref()).at(&state.place)?;
        Ok(found.iter().map(ToString::to_string).collect())
    }

    fn urns(&self, checkpoint: &Checkpoint, all: Vec<String>, place: &str) -> Result<Vec<String>> {
        for pending in checkpoint.pending_operations() {
            let (kind, urn) = (pending.kind(), pending.resource().urn());
            output::note(format!("Pulumi has not finished {kind} {urn}"));
        }
        let mut found = if self.addresses.is_empty() { all.clone() } else { Vec::new() };
        for address in &self.addresses {
            let (before, glob) = (found.len(), self.glob.then(|| address.parse::<Glob>()));
            let glob = glob.transpose()?;
            let is_meant =
                |urn: &&String| glob.as_ref().map_or(*urn == address, |it| it.matches(urn));
            found.extend(all.iter().filter(is_meant).cloned());
            if found.len() == before {
                return Err(Failure::new(format!("{place}: no URN matches {address}")));
            }
        }
        if self.id.is_some() {
            let owners = checkpoint.resources().iter().filter(|it| it.id() == self.id);
            let owners: Vec<_> = owners.map(|it| it.urn().as_str()).collect();
            found.retain(|urn| owners.contains(&urn.as_str()));
        }
        Ok(found)
    }
}
