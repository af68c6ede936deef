//! The verbs that edit a state.

mod editing;
mod migrate;
mod moves;
mod mv;
mod places;
mod printing;

use clap::{Args, Subcommand};
use infrastate::model;
use infrastate::model::tofu::edit::{Selector, Step};

use self::editing::OneState;
use crate::failure::Result;
use crate::globals::Globals;

/// Move, remove and taint the resources of a state, or move them to another
#[derive(Subcommand)]
pub(crate) enum State {
    Mv(Box<mv::Mv>),
    /// Forget resources without destroying them, as `tofu state rm` does
    Rm(Rm),
    /// Give the resources of one provider to another, as `tofu state replace-provider` does
    ReplaceProvider(ReplaceProvider),
    /// Mark an instance to be replaced by the next apply, as `tofu taint` does
    Taint(Taint),
    /// Take that mark off, as `tofu untaint` does
    Untaint(Taint),
    Migrate(migrate::Migrate),
    Moves(moves::Moves),
}

#[derive(Args)]
pub(crate) struct Rm {
    #[command(flatten)]
    state: OneState,
    /// The modules, resources and instances to forget
    #[arg(value_name = "ADDRESS", required = true)]
    addresses: Vec<String>,
    /// Take each address as a pattern, in which * matches any text
    #[arg(long)]
    glob: bool,
}

#[derive(Args)]
pub(crate) struct ReplaceProvider {
    #[command(flatten)]
    state: OneState,
    /// The provider that the resources have, as [HOST/]NAMESPACE/TYPE
    from_provider: String,
    /// The provider that they get
    to_provider: String,
}

#[derive(Args)]
pub(crate) struct Taint {
    #[command(flatten)]
    state: OneState,
    /// The instance
    address: String,
    /// Succeed if there is no such instance
    #[arg(long)]
    allow_missing: bool,
    /// Take the address as a pattern, in which * matches any text
    #[arg(long)]
    glob: bool,
}

impl State {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        match self {
            Self::Mv(verb) => verb.run(globals).await,
            Self::Rm(Rm { state, addresses, glob }) => {
                let selectors = addresses.iter().map(|text| Selector::parse(text, glob));
                state
                    .apply(globals, Step::remove(selectors.collect::<model::Result<Vec<_>>>()?))
                    .await
            }
            Self::ReplaceProvider(ReplaceProvider { state, from_provider, to_provider }) => {
                let step = Step::replace_provider(from_provider.parse()?, to_provider.parse()?);
                state.apply(globals, step).await
            }
            Self::Taint(verb) => verb.run(globals, Step::taint).await,
            Self::Untaint(verb) => verb.run(globals, Step::untaint).await,
            Self::Migrate(verb) => verb.run(globals).await,
            Self::Moves(verb) => verb.run(globals).await,
        }
    }
}

impl Taint {
    async fn run(self, globals: &Globals, step: fn(Selector) -> Step) -> Result {
        let step = step(Selector::parse(&self.address, self.glob)?);
        self.state.apply(globals, step.with_allow_missing(self.allow_missing)).await
    }
}
