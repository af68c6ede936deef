use std::path::{Path, PathBuf};

use clap::Args;
use infrastate::model::tofu::edit::{Declaration, Location, Migration};
use infrastate::run::open_options_from;
use infrastate::run::tofu::{Client, Configuration, Verifier};
use infrastate::storage::Limits;
use infrastate::storage::edit::{self, EditOptions};

use super::editing::Editing;
use super::places::Place;
use crate::failure::{At, Failure, Result};
use crate::files;
use crate::globals::{self, Globals};

/// Far more than the most steps that a migration may have can need.
const LARGEST_FILE: u64 = 16 << 20;

/// Apply a migration file, unless it has been applied
#[derive(Args)]
pub(crate) struct Migrate {
    /// The migration file, in YAML or JSON
    #[arg(value_name = "FILE")]
    migration: PathBuf,
    /// Run `plan` on the new states first, and write nothing unless every plan is empty
    #[arg(long)]
    verify: bool,
    /// With --verify, accept a plan that changes only outputs
    #[arg(long, requires = "verify")]
    allow_output_changes: bool,
    /// Allow moves from an encrypted or sealed state to one that is stored in clear
    #[arg(long)]
    allow_clear: bool,
    #[command(flatten)]
    editing: Editing,
}

impl Migrate {
    pub(super) async fn run(self, globals: &Globals) -> Result {
        let bytes = files::read(&self.migration, Limits::new().with_document_size(LARGEST_FILE))?;
        let migration = Migration::from_bytes(bytes).at(files::name(&self.migration))?;
        let base = self.migration.parent().unwrap_or(Path::new(""));

        let (mut places, mut sites) = (Vec::new(), Vec::new());
        let mut verifier = self.verify.then(|| {
            Verifier::new(Client::from_env()).with_allow_output_changes(self.allow_output_changes)
        });
        for declared in migration.declarations() {
            let mut place = self.open(globals, declared, base).await?;
            declared.name().clone_into(&mut place.name);
            if let Some(so_far) = verifier {
                let module = configuration(declared, &place, base)?;
                verifier = Some(so_far.with_configuration(declared.name(), module));
            }
            sites.push(self.editing.site(&place)?);
            places.push(place);
        }
        let edit = async |options: EditOptions| {
            edit::migrate(&sites, &migration, options.with_allow_clear(self.allow_clear)).await
        };
        self.editing.run(&places.iter().collect::<Vec<_>>(), verifier, edit).await
    }

    async fn open(&self, globals: &Globals, declared: &Declaration, base: &Path) -> Result<Place> {
        let access = self.editing.access(true);
        match declared.location() {
            Location::File { path, .. } => Place::file(&base.join(path), access, true).await,
            Location::Directory { path, workspace, .. } => {
                Place::directory(&base.join(path), workspace.as_deref(), access).await
            }
            Location::Stored { project, stack, backend, .. } => {
                let url = backend.as_deref().map(|url| {
                    open_options_from(&globals::registry(), url, base)
                        .map(|paths| (url, paths, false))
                });
                Place::stored(
                    globals,
                    [project, stack],
                    url.transpose().at(declared.name())?,
                    access,
                )
                .await
            }
            _ => Err(Failure::new(format!("{}: this kind of place is unknown", declared.name()))),
        }
    }
}

fn configuration(declared: &Declaration, place: &Place, base: &Path) -> Result<Configuration> {
    let Some(directory) = declared.configuration() else {
        return Err(Failure::new(format!(
            "--verify needs the directory of each state's configuration; add `config: DIR` to {}",
            declared.name()
        )));
    };
    let mut module = Configuration::new(base.join(directory));
    if place.state.dir.is_some() {
        module = module.with_workspace(place.state.key.query().stack());
    }
    Ok(declared
        .var_files()
        .iter()
        .fold(module, |module, file| module.with_var_file(base.join(file))))
}
