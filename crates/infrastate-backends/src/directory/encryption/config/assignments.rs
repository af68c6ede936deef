//! The values that files and tofu's options give to variables.

use std::collections::BTreeMap;
use std::path::Path;

use infrastate_model::tofu::config::Syntax;
use infrastate_storage::Result;

use super::syntax::{Attribute, Block};
use crate::directory::encryption::Site;
use crate::directory::encryption::place::Place;
use crate::directory::record::{file_names, read_text};

/// Where tofu finds more options for `apply`. A later option wins.
const ARGUMENT_VARIABLES: [&str; 2] = ["TF_CLI_ARGS_apply", "TF_CLI_ARGS"];

pub(super) enum Assignment {
    /// In a file that tofu loads by itself.
    Automatic(Attribute),
    /// In a file that the user named.
    Named(Attribute),
    /// In a `-var` option.
    Text(String, Place),
}

pub(super) type Assignments = BTreeMap<String, Assignment>;

/// The assignment that wins for each variable.
pub(super) fn read(site: &Site) -> Result<Assignments> {
    let mut assigned = Assignments::new();
    let mut names = file_names(&site.directory)?;
    let is_usual = |name: &str| matches!(name, "terraform.tfvars" | "terraform.tfvars.json");
    names.retain(|name| {
        is_usual(name) || name.ends_with(".auto.tfvars") || name.ends_with(".auto.tfvars.json")
    });
    names.sort_by_key(|name| (!is_usual(name), name.clone()));
    for name in names {
        assigned.extend(file(site, Path::new(&name), Assignment::Automatic)?);
    }
    for variable in ARGUMENT_VARIABLES {
        assigned.extend(options(site, variable)?);
    }
    for path in &site.var_files {
        assigned.extend(file(site, path, Assignment::Named)?);
    }
    Ok(assigned)
}

fn file(site: &Site, path: &Path, kind: fn(Attribute) -> Assignment) -> Result<Assignments> {
    let path = site.directory.join(path);
    let name = path.display().to_string();
    let missing = || Place::new(&name).fault("this variables file does not exist");
    let text = read_text(&path)?.ok_or_else(missing)?;
    let syntax = if name.ends_with(".json") { Syntax::Json } else { Syntax::Native };
    let attributes = Block::parse(&name, &text, syntax, "variables")?.attributes;
    Ok(attributes.into_iter().map(|(name, attribute)| (name, kind(attribute))).collect())
}

/// What `-var` and `-var-file` assign in the environment's `variable`.
fn options(site: &Site, variable: &str) -> Result<Assignments> {
    let (mut assigned, place) = (Assignments::new(), Place::new(&format!("${variable}")));
    let words = shlex::split(&site.environment.get(variable).unwrap_or_default());
    let mut words = words.ok_or_else(|| place.fault("a quote is not closed"))?.into_iter();
    while let Some(word) = words.next() {
        let (option, value) = word.split_once('=').map_or((&*word, None), |it| (it.0, Some(it.1)));
        if !matches!(option, "-var" | "--var" | "-var-file" | "--var-file") {
            continue;
        }
        let value = value.map(str::to_owned).or_else(|| words.next()).unwrap_or_default();
        if option.ends_with("-file") {
            assigned.extend(file(site, Path::new(&value), Assignment::Named)?);
        } else {
            let incomplete = || place.fault("-var needs NAME=VALUE");
            let (name, text) = value.split_once('=').ok_or_else(incomplete)?;
            assigned.insert(name.to_owned(), Assignment::Text(text.to_owned(), place.clone()));
        }
    }
    Ok(assigned)
}
