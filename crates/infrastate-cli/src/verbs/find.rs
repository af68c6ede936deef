use std::collections::{BTreeMap, HashSet};

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use futures_util::StreamExt;
use infrastate::Key;
use infrastate::model::{Role, Search};
use infrastate::storage::fleet::{Finder, Searched};
use infrastate::storage::{Capability, ListOptions};
use serde::Serialize;

use crate::failure::{Failure, Result};
use crate::globals::Globals;
use crate::output::{self, cell, counted};
use crate::passphrase::{PULUMI_ADVICE, PassphraseFile};

/// Find the states, resources and attributes that hold a value, such as an id
#[derive(Args)]
pub(crate) struct Find {
    /// The whole string or number to look for
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    value: String,
    /// Only in this project
    #[arg(long)]
    project: Option<String>,
    /// Also find it inside longer strings, such as an ARN or a policy
    #[arg(long)]
    substring: bool,
    /// Also search old revisions and removed states, and say which revisions hold the value
    #[arg(long)]
    history: bool,
    /// Print one JSON array
    #[arg(long)]
    json: bool,
    /// Print the whole path of an attribute that lies inside a sensitive value
    #[arg(long)]
    show_sensitive: bool,
    #[command(flatten)]
    passphrase: PassphraseFile,
}

/// A place that holds the value in some revisions.
struct Place {
    role: Role,
    key: Key,
    address: String,
    attribute: String,
    revisions: Vec<When>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct When {
    revision: Option<u64>,
    latest: bool,
}

#[derive(Serialize)]
struct FoundJson<'a> {
    tenant: Option<&'a str>,
    project: &'a str,
    stack: &'a str,
    cluster: Option<&'a str>,
    address: &'a str,
    attribute: &'a str,
    role: Role,
    #[serde(flatten)]
    when: Option<When>,
}

#[derive(Default)]
struct Findings {
    places: Vec<Place>,
    /// Where each place is in `places`, which keep a state's own order.
    positions: BTreeMap<(Key, Role, String, String), usize>,
    states: HashSet<Key>,
    revisions: u64,
    lacks_history: bool,
    /// The states whose secrets Pulumi sealed, and for which there is no key.
    sealed: HashSet<Key>,
}

impl Find {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let search = Search::new(&self.value)
            .with_substrings(self.substring)
            .with_sensitive_paths(self.show_sensitive);
        let finder = Finder::new(search)
            .with_encryption(self.passphrase.encryption()?)
            .with_history(self.history);
        let storage = globals.open_read_only().await?;
        let options = self.project.iter().fold(globals.list_options(), ListOptions::with_project);
        let mut revisions = finder.find(&storage, options);

        let (mut findings, mut is_complete) = (Findings::default(), true);
        while let Some(searched) = revisions.next().await {
            match searched {
                Ok(searched) => findings.add(&searched),
                Err(error) => {
                    output::error(error);
                    is_complete = false;
                }
            }
        }
        findings.places.sort_by(|a, b| (a.role, &a.key).cmp(&(b.role, &b.key)));
        findings.places.iter_mut().for_each(|place| place.revisions.sort());
        self.print(&findings.places)?;

        let places = counted(findings.places.len() as u64, "place");
        let mut searched = counted(findings.states.len() as u64, "state");
        if self.history && findings.lacks_history {
            output::note("this backend keeps no history, so only the latest states were searched");
        } else if self.history {
            searched = format!("{} of {searched}", counted(findings.revisions, "revision"));
        }
        if self.history && storage.capabilities().has(Capability::NativeHistory) {
            output::note(
                "this backend lists no removed state, so their versions were not searched",
            );
        }
        if !findings.sealed.is_empty() {
            output::note(format!(
                "the secrets that Pulumi sealed in {} were not searched; {PULUMI_ADVICE}",
                counted(findings.sealed.len() as u64, "state")
            ));
        }
        let rest = if is_complete { "" } else { "; others could not be searched" };
        output::note(format!("found {places} in {searched}{rest}"));
        if is_complete { Ok(()) } else { Err(Failure::silent(1)) }
    }

    fn print(&self, places: &[Place]) -> Result {
        if self.json {
            let each = places.iter().flat_map(|place| {
                place.revisions.iter().map(|when| place.to_json(self.history.then_some(*when)))
            });
            return output::json(&each.collect::<Vec<_>>());
        }
        let titles =
            ["TENANT", "PROJECT", "STACK", "CLUSTER", "ADDRESS", "ATTRIBUTE", "ROLE", "REVISIONS"];
        output::table(titles, &places.iter().map(|it| it.to_row(self.history)).collect::<Vec<_>>())
    }
}

impl Findings {
    fn add(&mut self, searched: &Searched) {
        let when = When { revision: searched.revision().number(), latest: searched.is_latest() };
        self.states.insert(searched.key().clone());
        self.sealed.extend(searched.has_sealed().then(|| searched.key().clone()));
        self.revisions += 1;
        self.lacks_history |= when.revision.is_none();
        for found in searched.places() {
            let (key, role) = (searched.key().clone(), found.role());
            let (address, attribute) = (found.name().to_owned(), found.path().to_string());
            let name = (key.clone(), role, address.clone(), attribute.clone());
            let position = *self.positions.entry(name).or_insert_with(|| {
                self.places.push(Place { role, key, address, attribute, revisions: Vec::new() });
                self.places.len() - 1
            });
            self.places[position].revisions.push(when);
        }
    }
}

impl Place {
    fn to_json(&self, when: Option<When>) -> FoundJson<'_> {
        let query = self.key.query();
        FoundJson {
            tenant: query.tenant(),
            project: query.project(),
            stack: query.stack(),
            cluster: query.cluster(),
            address: &self.address,
            attribute: &self.attribute,
            role: self.role,
            when,
        }
    }

    fn to_row(&self, names_revisions: bool) -> [String; 8] {
        let numbers: Vec<u64> = self.revisions.iter().filter_map(|when| when.revision).collect();
        let latest = if self.revisions.iter().any(|when| when.latest) { " (latest)" } else { "" };
        let revisions = format!("{}{latest}", output::ranges(&numbers));
        let query = self.key.query();
        [
            cell(query.tenant()),
            query.project().to_owned(),
            query.stack().to_owned(),
            cell(query.cluster()),
            self.address.clone(),
            self.attribute.clone(),
            self.role.to_string(),
            cell(names_revisions.then(|| revisions.trim_start())),
        ]
    }
}
