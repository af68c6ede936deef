use std::path::PathBuf;

use clap::{ArgGroup, Args};
use infrastate::model::tofu::edit::Step;
use infrastate::storage::backend::OpenOptions;
use infrastate::storage::edit::{self, EditOptions};

use super::editing::OneState;
use super::places::Place;
use crate::failure::{Failure, Result};
use crate::globals::Globals;

/// Give a module, resource or instance another address, or move it to another state
#[derive(Args)]
#[command(group = ArgGroup::new("elsewhere").args(["to_file", "to_dir", "to_project"]))]
pub(crate) struct Mv {
    #[command(flatten)]
    state: OneState,
    /// The address that it has
    source: String,
    /// The address that it gets
    destination: String,
    /// Take SOURCE as a pattern. * matches any text, and $1 in DESTINATION is what the first matched
    #[arg(long)]
    glob: bool,
    /// Move to the state in this file
    #[arg(long, value_name = "FILE")]
    to_file: Option<PathBuf>,
    /// Move to the state of this directory
    #[arg(long, value_name = "DIR")]
    to_dir: Option<PathBuf>,
    /// With --to-dir, this workspace instead of the selected one
    #[arg(long, value_name = "NAME", requires = "to_dir")]
    to_workspace: Option<String>,
    /// Move to a state of this project
    #[arg(long, value_name = "NAME", requires = "to_stack")]
    to_project: Option<String>,
    /// That state's stack
    #[arg(long, value_name = "NAME", requires = "to_project")]
    to_stack: Option<String>,
    /// That state's backend, if it is not --backend
    #[arg(long, value_name = "URL", requires = "to_project")]
    to: Option<String>,
    /// A file of keys that seal that backend. The source's keys are never used for it
    #[arg(long, value_name = "FILE", requires = "to")]
    to_keyring_file: Option<PathBuf>,
    /// Allow a move from an encrypted or sealed state to one that is stored in clear
    #[arg(long, requires = "elsewhere")]
    allow_clear: bool,
}

impl Mv {
    pub(super) async fn run(self, globals: &Globals) -> Result {
        let step = match self.glob {
            true => Step::mv_matching(self.source.parse()?, &self.destination)?,
            false => Step::mv(self.source.parse()?, self.destination.parse()?),
        };
        if self.to_file.is_none() && self.to_dir.is_none() && self.to_project.is_none() {
            return self.state.apply(globals, step).await;
        }
        let (from, source) = self.state.open(globals).await?;
        let mut to = self.open_destination(globals).await?;
        if to.name == from.name {
            to.name.push_str(" in the destination");
        }
        let destination = self.state.editing.site(&to)?;
        let edit = async |options: EditOptions| {
            let options = options.with_allow_clear(self.allow_clear);
            edit::move_between(&source, &destination, [step], options).await
        };
        self.state.editing.run(&[&from, &to], None, edit).await
    }

    async fn open_destination(&self, globals: &Globals) -> Result<Place> {
        let access = self.state.editing.access(true);
        if let Some(path) = &self.to_file {
            return Place::file(path, access, true).await;
        }
        if let Some(dir) = &self.to_dir {
            return Place::directory(dir, self.to_workspace.as_deref(), access).await;
        }
        let mut options = OpenOptions::new();
        if let Some(path) = &self.to_keyring_file {
            let not_text = || Failure::new("--to-keyring-file is not UTF-8");
            options = options.with_attribute("keyring_file", path.to_str().ok_or_else(not_text)?);
        }
        let url = self.to.as_deref().map(|url| (url, options, self.to_keyring_file.is_some()));
        let names = [&self.to_project, &self.to_stack].map(|it| it.as_deref().unwrap_or_default());
        Place::stored(globals, names, url, access).await
    }
}
