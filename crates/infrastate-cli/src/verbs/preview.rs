use std::sync::Arc;

use clap::Args;
use infrastate::StateStorage;
use infrastate::storage::{self, Engine, ErrorKind, MemoryStore};

use crate::failure::Result;
use crate::globals::Globals;
use crate::output;
use crate::project::Operation;

/// Say what `up` would do to each unit of a project
#[derive(Args)]
pub(crate) struct Preview {
    #[command(flatten)]
    operation: Operation,
    /// Plan units even if nothing changed
    #[arg(long)]
    force: bool,
}

impl Preview {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let Self { operation, force } = self;
        operation
            .run(globals, open(globals), async |on, options| {
                on.preview(options.with_force(force)).await
            })
            .await
    }
}

/// A storage that `up` would create is empty.
async fn open(globals: &Globals) -> storage::Result<Arc<dyn StateStorage>> {
    match globals.open_existing().await {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            output::note(format!("{error}, so every unit is new"));
            Ok(Arc::new(Engine::new(MemoryStore::new())))
        }
        opened => opened,
    }
}
