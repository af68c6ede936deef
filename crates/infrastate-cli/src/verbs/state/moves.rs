use std::path::{Path, PathBuf};

use clap::Args;
use infrastate::backends::directory;
use infrastate::model::tofu::Plan;
use infrastate::model::tofu::edit::{Match, Pairing};

use crate::failure::{At, Failure, Result};
use crate::globals::Globals;
use crate::{files, output};

/// Pair what plans would destroy with what they would create, and print the moves
#[derive(Args)]
pub(crate) struct Moves {
    /// What `tofu show -json PLANFILE` printed. The plan is taken to be that of the directory which
    /// holds the file, unless it is given as DIR=FILE
    #[arg(value_name = "PLAN", required = true)]
    plans: Vec<PathBuf>,
    /// Print a migration file instead of `moved` blocks. That is the default for several plans
    #[arg(long)]
    migration: bool,
    /// The folder in which the migration file will be saved. Its paths start from there [default:
    /// the working directory]
    #[arg(long, value_name = "DIR", conflicts_with = "json")]
    relative_to: Option<PathBuf>,
    /// Print the moves, the ambiguous matches and the near misses as JSON
    #[arg(long, conflicts_with = "migration")]
    json: bool,
}

impl Moves {
    pub(super) async fn run(self, globals: &Globals) -> Result {
        let mut plans: Vec<(String, Plan)> = Vec::new();
        for argument in &self.plans {
            let (directory, file) = directory_and_file(argument);
            let plan =
                Plan::from_bytes(files::read(file, globals.limits())?).at(files::name(file))?;
            if plan.is_errored() {
                let name = files::name(file);
                return Err(Failure::new(format!(
                    "{name}: planning failed, so this plan is incomplete"
                )));
            } else if plans.iter().any(|(other, _)| *other == directory) {
                return Err(Failure::new(format!(
                    "two plans would be of the directory {directory}; give each as DIR=FILE"
                )));
            }
            plans.push((directory, plan));
        }
        let pairing = Pairing::of(plans.iter().map(|(name, plan)| (name.as_str(), plan)));
        if self.json {
            return output::json(&pairing);
        }

        let ends = |pair: &Match| match plans.len() {
            1 => (pair.from().to_string(), pair.to().to_string()),
            _ => (
                format!("{} in {}", pair.from(), pair.state()),
                format!("{} in {}", pair.to(), pair.to_state()),
            ),
        };
        for (from, to) in pairing.ambiguous().iter().map(ends) {
            output::note(format!("left out: {from} matches {to}, but that is not the only match"));
        }
        for miss in pairing.near_misses() {
            let ((from, to), attributes) = (ends(miss.pair()), miss.attributes().join(", "));
            output::note(match miss.is_unknown() {
                true => format!(
                    "near miss: {from} cannot be compared with {to}, whose {attributes} will not \
                     be known until it is applied"
                ),
                false => format!("near miss: {from} differs from {to} in {attributes}"),
            });
        }
        if pairing.moves().is_empty() {
            output::note("No moves were found.");
        }
        if !self.migration && self.relative_to.is_none() && plans.len() == 1 {
            return output::raw(pairing.to_moved_blocks());
        }
        let mut states = Vec::new();
        for (name, _) in &plans {
            let path = match &self.relative_to {
                Some(base) => relative(Path::new(name), base)?,
                None => name.clone(),
            };
            states.push((name.as_str(), path, directory::selected_workspace(name).await?));
        }
        let states = states.iter().map(|(name, path, workspace)| (*name, &**path, &**workspace));
        output::raw(pairing.to_migration_file(states))
    }
}

/// The way from the directory `base` to `path`.
fn relative(path: &Path, base: &Path) -> Result<String> {
    let [path, base] = [path, base].map(|it| it.canonicalize().at(it.display()));
    let (path, base) = (path?, base?);
    let shared = path.iter().zip(&base).take_while(|(a, b)| a == b).count();
    let mut way: PathBuf = base.iter().skip(shared).map(|_| "..").collect();
    way.extend(path.iter().skip(shared));
    Ok(if way.as_os_str().is_empty() { ".".to_owned() } else { way.display().to_string() })
}

fn directory_and_file(argument: &Path) -> (String, &Path) {
    let given =
        argument.to_str().and_then(|text| text.split_once('=')).filter(|_| !argument.exists());
    let (directory, file) = match given {
        Some((directory, file)) => (Path::new(directory), Path::new(file)),
        None => (argument.parent().unwrap_or(Path::new("")), argument),
    };
    let directory = directory.display().to_string();
    (if directory.is_empty() { ".".to_owned() } else { directory }, file)
}
