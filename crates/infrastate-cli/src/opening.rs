//! Opening a project file, and the store that its states are in.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use infrastate::StateStorage;
use infrastate::run::tofu::TofuRunner;
use infrastate::run::{Operations, Project, ProjectBuilder, StateReader};
use infrastate::storage::{Engine, ErrorKind, MemoryStore};
use infrastate_kubernetes::KubernetesRunner;

use crate::failure::Result;
use crate::globals::{self, Globals};
use crate::{identity, output};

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
}

impl ProjectFile {
    /// Reads and checks the file, with every runner that the command knows.
    pub(crate) fn load(&self, globals: &Globals) -> Result<Project> {
        let project =
            (globals.env.iter().fold(Project::builder(), ProjectBuilder::with_environment))
                .with_runner(TofuRunner::from_env())
                .with_runner(KubernetesRunner::from_env())
                .with_runner(StateReader::new(globals::registry()))
                .load(&self.file)?;
        project.graph().warnings().iter().for_each(|each| output::note(format!("warning: {each}")));
        Ok(project)
    }

    /// The project on its store, which is opened once the file has been checked.
    pub(crate) async fn open(&self, globals: &Globals, missing: IfMissing) -> Result<Operations> {
        let project = self.load(globals)?;
        let operations = Operations::new(project, open_store(globals, missing).await?)
            .with_env_lookup(|name| std::env::var(name).ok())
            .with_operator(identity::operator());
        let operations = globals.tenant.iter().fold(operations, Operations::with_tenant);
        Ok(globals.cluster.iter().fold(operations, Operations::with_cluster))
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
