//! The verbs, one file each.

mod blame;
mod check;
mod copy;
mod destroy;
mod diff;
mod exec;
mod find;
mod get;
mod graph;
mod history;
mod list;
mod lock;
mod outputs;
mod preview;
mod prune;
mod pull;
mod push;
mod query;
mod refresh;
mod remove;
mod repair;
mod reseal;
mod resources;
mod restore;
mod serve;
mod state;
mod unlock;
mod up;
mod validate;
mod watch;

use clap::Subcommand;

use crate::failure::Result;
use crate::globals::Globals;

#[derive(Subcommand)]
pub(crate) enum Verb {
    List(list::List),
    Pull(pull::Pull),
    Push(push::Push),
    Outputs(outputs::Outputs),
    Resources(resources::Resources),
    #[command(subcommand)]
    State(Box<state::State>),
    Get(get::Get),
    History(history::History),
    Diff(diff::Diff),
    Blame(blame::Blame),
    Find(find::Find),
    Query(query::Query),
    Watch(watch::Watch),
    Copy(Box<copy::Copy>),
    Restore(restore::Restore),
    Remove(remove::Remove),
    Prune(prune::Prune),
    Check(check::Check),
    Repair(repair::Repair),
    Lock(lock::Lock),
    Unlock(unlock::Unlock),
    Reseal(reseal::Reseal),
    Serve(serve::Serve),
    Validate(validate::Validate),
    Graph(graph::Graph),
    Preview(preview::Preview),
    Up(up::Up),
    Refresh(refresh::Refresh),
    Destroy(destroy::Destroy),
    Exec(exec::Exec),
}

impl Verb {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        match self {
            Self::List(verb) => verb.run(globals).await,
            Self::Pull(verb) => verb.run(globals).await,
            Self::Push(verb) => verb.run(globals).await,
            Self::Outputs(verb) => verb.run(globals).await,
            Self::Resources(verb) => verb.run(globals).await,
            Self::State(verb) => verb.run(globals).await,
            Self::History(verb) => verb.run(globals).await,
            Self::Diff(verb) => verb.run(globals).await,
            Self::Get(verb) => verb.run(globals).await,
            Self::Blame(verb) => verb.run(globals).await,
            Self::Query(verb) => verb.run(globals).await,
            Self::Find(verb) => verb.run(globals).await,
            Self::Watch(verb) => verb.run(globals).await,
            Self::Copy(verb) => verb.run(globals).await,
            Self::Restore(verb) => verb.run(globals).await,
            Self::Remove(verb) => verb.run(globals).await,
            Self::Prune(verb) => verb.run(globals).await,
            Self::Check(verb) => verb.run(globals).await,
            Self::Repair(verb) => verb.run(globals).await,
            Self::Lock(verb) => verb.run(globals).await,
            Self::Unlock(verb) => verb.run(globals).await,
            Self::Reseal(verb) => verb.run(globals).await,
            Self::Serve(verb) => verb.run(globals).await,
            Self::Validate(verb) => verb.run(),
            Self::Graph(verb) => verb.run(globals),
            Self::Preview(verb) => verb.run(globals).await,
            Self::Up(verb) => verb.run(globals).await,
            Self::Refresh(verb) => verb.run(globals).await,
            Self::Destroy(verb) => verb.run(globals).await,
            Self::Exec(verb) => verb.run(globals).await,
        }
    }
}
