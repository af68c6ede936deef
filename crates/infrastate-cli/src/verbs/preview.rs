use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use infrastate::run::ProjectPlan;
use tempfile::NamedTempFile;

use crate::consent::Consent;
use crate::failure::{At, Failure, Result};
use crate::globals::Globals;
use crate::opening::IfMissing;
use crate::output;
use crate::project::Operation;

/// Say what `up` would do to each unit of a project
#[derive(Args)]
pub(crate) struct Preview {
    #[command(flatten)]
    operation: Operation,
    /// Plan only the units whose files or values changed. This does not see drift
    #[arg(long)]
    changed: bool,
    /// Save the plans in this file, for `up --plan`. It holds secrets, and only you can read it
    #[arg(long, value_name = "PLAN")]
    out: Option<PathBuf>,
    /// Take every unit for changed
    #[arg(long)]
    force: bool,
}

impl Preview {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let Self { operation, changed, out, force } = self;
        out.as_deref().map_or(Ok(()), check_replaceable)?;
        let consent = Consent::default();
        let running = operation.run(globals, IfMissing::Pretend, consent, async |on, options| {
            let options = options.with_changed_only(changed).with_force(force);
            on.preview(options.with_saving(out.is_some())).await
        });
        let report = running.await?;
        if let Some((path, plan)) = out.zip(report.plan()) {
            save(&path, plan).at(path.display())?;
            output::note(format!("saved the plans; `up --plan {}` applies them", path.display()));
        }
        Ok(())
    }
}

/// A slip of the hand must not cost a state or a project file.
fn check_replaceable(path: &Path) -> Result {
    let Ok(found) = path.metadata() else {
        return NamedTempFile::new_in(folder(path)).map(drop).at(path.display());
    };
    let is_plan = || std::fs::read(path).is_ok_and(|bytes| ProjectPlan::from_bytes(bytes).is_ok());
    match found.is_file() && (found.len() == 0 || is_plan()) {
        true => Ok(()),
        false => Err(Failure::new(format!("{} exists, and is not a plan", path.display()))),
    }
}

/// The new file is private whatever the mode of the one that it replaces.
fn save(path: &Path, plan: &ProjectPlan) -> std::io::Result<()> {
    let mut file = NamedTempFile::new_in(folder(path))?;
    file.write_all(&plan.to_bytes())?;
    file.persist(path).map(drop).map_err(|failed| failed.error)
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
