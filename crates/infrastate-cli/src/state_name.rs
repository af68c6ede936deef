//! The arguments that name one state: `PROJECT STACK`, or `--dir D` in their place.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{Arg, Args, Command};
use infrastate::backends::directory::{self, DirectoryOptions};
use infrastate::storage::StateStorageExt;
use infrastate::{Key, StateStorage};

use crate::failure::{Failure, Result};
use crate::globals::{self, Globals};
use crate::{files, output};

/// The arguments that take the place of `PROJECT STACK`.
const ALTERNATIVES: [&str; 2] = ["dir", "state_file"];

/// A state of the storage.
#[derive(Args)]
pub(crate) struct Names {
    /// The state's project
    #[arg(id = "state_project", value_name = "PROJECT", required = true)]
    project: Option<String>,
    /// The state's stack
    #[arg(id = "state_stack", value_name = "STACK", required = true)]
    stack: Option<String>,
}

/// [`Names`], or a directory. A verb declares its own positional arguments after this, as if
/// `PROJECT STACK` were always there.
#[derive(Args)]
pub(crate) struct StateName {
    #[command(flatten)]
    names: Names,
    /// In place of PROJECT STACK, the state of a directory in which tofu or terraform has been
    /// initialised
    #[arg(long)]
    dir: Option<PathBuf>,
    /// With --dir, this workspace instead of the selected one
    #[arg(long, value_name = "NAME", requires = "dir")]
    workspace: Option<String>,
}

/// A [`StateName`], or a state file.
#[derive(Args)]
pub(crate) struct StateOrFile {
    #[command(flatten)]
    pub(crate) name: StateName,
    /// In place of PROJECT STACK, a state file, or stdin for -
    #[arg(id = "state_file", long = "file", value_name = "FILE", conflicts_with_all = ["dir", "workspace"])]
    pub(crate) file: Option<PathBuf>,
}

/// What a verb means to do with the storage.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Read,
    /// Change a state that is there, so a storage that is missing is not created.
    Change,
    Create,
}

/// One state in an open storage. It displays as what to call the state in a message.
pub(crate) struct NamedState {
    pub(crate) storage: Arc<dyn StateStorage>,
    pub(crate) key: Key,
    pub(crate) dir: Option<PathBuf>,
}

impl Names {
    pub(crate) async fn open(&self, globals: &Globals, access: Access) -> Result<NamedState> {
        let [project, stack] =
            [&self.project, &self.stack].map(|name| name.as_deref().unwrap_or_default());
        let key = globals.key(project, stack)?;
        let storage = match access {
            Access::Read => globals.open_read_only().await?,
            Access::Change => globals.open_existing().await?,
            Access::Create => globals.open().await?,
        };
        Ok(NamedState { key: storage.complete_key(&key)?, storage, dir: None })
    }
}

impl StateName {
    pub(crate) fn dir(&self) -> Option<&Path> {
        self.dir.as_deref()
    }

    pub(crate) async fn open(&self, globals: &Globals, access: Access) -> Result<NamedState> {
        let Some(dir) = self.dir() else { return self.names.open(globals, access).await };
        // Taking no notice of `--env prod` would change some other state than the user means.
        if globals.tenant.is_some() || globals.cluster.is_some() || globals.project_file.is_some() {
            return Err(Failure::new(
                "--dir names the state by itself, so it takes no --tenant, --cluster, --env or \
                 --project-file; choose a workspace with --workspace",
            ));
        }
        let workspace = self.workspace.as_deref();
        NamedState::of_directory(dir, workspace, access, access == Access::Create).await
    }
}

impl NamedState {
    /// Before a change, it says where `dir` keeps its state. `may_be_new` is for a verb that would
    /// give a mistyped `workspace` a state that tofu never reads.
    pub(crate) async fn of_directory(
        dir: &Path,
        workspace: Option<&str>,
        access: Access,
        may_be_new: bool,
    ) -> Result<Self> {
        let options = DirectoryOptions::new().with_read_only(access == Access::Read);
        let options = workspace.into_iter().fold(options, DirectoryOptions::with_workspace);
        let options = options.with_existing_workspace(workspace.is_some() && may_be_new);
        let (storage, key) = directory::open(&globals::registry(), dir, options.clone()).await?;
        if access != Access::Read
            && let Some(location) = directory::location(dir, options).await?
        {
            output::note(format!("{} uses {location}", files::name(dir)));
        }
        Ok(Self { storage, key, dir: Some(dir.to_owned()) })
    }

    /// The failure of a verb that finds no state here.
    pub(crate) fn missing(&self) -> Failure {
        Failure::new(match self.dir {
            Some(_) => format!("{self} has no state"),
            None => format!("there is no {self}; `infrastate list` shows what is stored"),
        })
    }
}

impl fmt::Display for NamedState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(dir) = &self.dir else { return self.key.fmt(formatter) };
        write!(formatter, "the workspace {:?} of {}", self.key.query().stack(), files::name(dir))
    }
}

/// Takes `PROJECT STACK` out of each verb for which `words` name the state in another way.
///
/// Clap gives out positional arguments by their order alone, so it must know this beforehand.
pub(crate) fn fit(command: Command, words: &[OsString]) -> Command {
    let is_given = |long: &str| {
        let options = words.iter().take_while(|word| *word != "--");
        let mut names = options.filter_map(|word| word.as_encoded_bytes().strip_prefix(b"--"));
        names.any(|name| name.split(|byte| *byte == b'=').next() == Some(long.as_bytes()))
    };
    let has_alternative = (command.get_arguments())
        .filter(|argument| ALTERNATIVES.contains(&argument.get_id().as_str()))
        .any(|argument| argument.get_long().is_some_and(is_given));
    // An argument cannot be removed, so each becomes an option that nobody can type.
    let retire = |argument: Arg, long| argument.long(long).required(false).hide(true);
    let command = command.mut_args(|argument| match argument.get_id().as_str() {
        "state_project" if has_alternative => retire(argument, "\0project"),
        "state_stack" if has_alternative => retire(argument, "\0stack"),
        _ => argument,
    });
    command.mut_subcommands(|verb| fit(verb, words))
}
