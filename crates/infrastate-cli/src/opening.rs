//! Opening a project file, and the store that its states are in.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use infrastate::StateStorage;
use infrastate::backends::directory::{self, DirectoryOptions};
use infrastate::run::pulumi::PulumiRunner;
use infrastate::run::tofu::TofuRunner;
use infrastate::run::{Operations, Project, StateReader};
use infrastate::storage::encryption::Encryption;
use infrastate::storage::{Engine, ErrorKind, MemoryStore};
use infrastate_kubernetes::KubernetesRunner;

use crate::failure::{Failure, Result};
use crate::globals::{self, Globals};
use crate::passphrase::PassphraseFile;
use crate::{identity, output, project_store};

/// What a verb does if the project's store does not exist yet.
#[derive(Clone, Copy)]
pub(crate) enum IfMissing {
    Create,
    Fail,
    /// Goes on with an empty store in memory, as `up` would start with an empty one.
    Pretend,
}

/// The arguments that name a project.
#[derive(Args)]
pub(crate) struct ProjectFile {
    /// The project file
    file: PathBuf,
    #[command(flatten)]
    passphrase: PassphraseFile,
}

/// Reads and checks `file` with every runner that the command knows, and opens nothing.
pub(crate) fn check(file: &Path, globals: &Globals) -> Result<Project> {
    load(file, globals, state_reader())
}

fn state_reader() -> StateReader {
    let reader = StateReader::new(globals::registry());
    reader.with_encryption(Encryption::from_pulumi_env()).with_directories(
        async |path, workspace| {
            let options = DirectoryOptions::new().with_read_only(true);
            let options = workspace.into_iter().fold(options, DirectoryOptions::with_workspace);
            let encryption = directory::encryption(&path, options.clone())?;
            let (storage, key) = directory::open(&globals::registry(), &path, options).await?;
            Ok((storage, key, encryption))
        },
    )
}

fn load(file: &Path, globals: &Globals, reader: StateReader) -> Result<Project> {
    if globals.project_file.is_some() {
        return Err(Failure::new("this verb takes its project file without --project-file"));
    }
    let project = (globals.project_builder())
        .with_runner(TofuRunner::from_env())
        .with_runner(PulumiRunner::from_env())
        .with_runner(KubernetesRunner::from_env())
        .with_runner(reader)
        .load(file)?;
    project.header().open_options(&globals::registry())?;
    project.graph().warnings().iter().for_each(|each| output::note(format!("warning: {each}")));
    Ok(project)
}

impl ProjectFile {
    /// The project on its store, which is opened once the file has been checked.
    pub(crate) async fn open(&self, globals: &Globals, missing: IfMissing) -> Result<Operations> {
        let reader = state_reader();
        let reader = self.passphrase.read()?.into_iter().fold(reader, StateReader::with_passphrase);
        let project = load(&self.file, globals, reader)?;
        let (store, opened) =
            project_store::find_to_write(globals, &self.file, project.header()).await?;
        if store.is_plain_http() {
            return Err(Failure::new(
                "tofu's http protocol cannot hold a project; for an infrastate server, use \
                 infrastate+https://HOST",
            ));
        }
        let storage = match opened {
            Some(storage) => storage,
            None => open_store(&store, missing).await?,
        };
        let store = store.within(&*storage);
        let operations = Operations::new(project, storage)
            .with_env_lookup(|name| std::env::var(name).ok())
            .with_operator(identity::operator());
        let operations = store.tenant.iter().fold(operations, Operations::with_tenant);
        Ok(store.cluster.iter().fold(operations, Operations::with_cluster))
    }
}

async fn open_store(globals: &Globals, missing: IfMissing) -> Result<Arc<dyn StateStorage>> {
    let opened = match missing {
        IfMissing::Create => globals.open().await,
        IfMissing::Fail | IfMissing::Pretend => globals.open_existing().await,
    };
    match (opened, missing) {
        (Err(error), IfMissing::Pretend) if error.kind() == ErrorKind::NotFound => {
            output::note(format!("{error}, so every unit is new"));
            Ok(Arc::new(Engine::new(MemoryStore::new())))
        }
        (opened, _) => Ok(opened?),
    }
}
