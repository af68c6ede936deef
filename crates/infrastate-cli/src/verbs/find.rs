use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use futures_util::StreamExt;
use infrastate::model::{self, Found, Search};
use infrastate::storage::backend::Secret;
use infrastate::storage::{self, Bytes, Error, ErrorKind, ListOptions, fleet};
use infrastate::{Key, StateQuery};
use serde::Serialize;

use crate::failure::{Failure, Result};
use crate::globals::Globals;
use crate::output::{self, cell, counted};
use crate::passphrase::{self, Passphrase};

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
    /// Print one JSON array
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    passphrase: Passphrase,
}

#[derive(Serialize)]
struct FoundJson<'a> {
    tenant: Option<&'a str>,
    project: &'a str,
    stack: &'a str,
    cluster: Option<&'a str>,
    address: &'a str,
    attribute: String,
    role: model::Role,
}

impl Find {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let passphrase = self.passphrase.read()?;
        let storage = globals.open_read_only().await?;
        let options = self.project.iter().fold(globals.list_options(), ListOptions::with_project);
        let search = Search::new(self.value).with_substrings(self.substring);
        let mut states = fleet::scan(&storage, options, move |_, document| {
            find_in(&search, document.into_bytes(), passphrase.as_ref())
        });

        let (mut places, mut searched, mut is_complete) = (Vec::<(Key, Found)>::new(), 0, true);
        while let Some(state) = states.next().await {
            match state {
                Ok((key, found)) => {
                    places.extend(found.into_iter().map(|place| (key.clone(), place)));
                    searched += 1;
                }
                Err(error) => {
                    output::error(error);
                    is_complete = false;
                }
            }
        }
        places.sort_by(|(a, one), (b, other)| (one.role(), a).cmp(&(other.role(), b)));
        let each = places.iter().map(|(key, place)| (key.query(), place));
        if self.json {
            output::json(&each.map(to_json).collect::<Vec<_>>())?;
        } else {
            let titles = ["TENANT", "PROJECT", "STACK", "CLUSTER", "ADDRESS", "ATTRIBUTE", "ROLE"];
            output::table(titles, &each.map(to_row).collect::<Vec<_>>())?;
        }
        let (places, searched) =
            (counted(places.len() as u64, "place"), counted(searched, "state"));
        let rest = if is_complete { "" } else { "; others could not be searched" };
        output::note(format!("found {places} in {searched}{rest}"));
        if is_complete { Ok(()) } else { Err(Failure::silent(1)) }
    }
}

fn find_in(
    search: &Search,
    bytes: Bytes,
    passphrase: Option<&Secret>,
) -> storage::Result<Vec<Found>> {
    let refusal = || Error::new(ErrorKind::InvalidState, "cannot be searched");
    match search.find_in(bytes.clone()) {
        Err(error) if error.kind() == model::ErrorKind::Encrypted => {
            let advice = format!("the state is encrypted by OpenTofu; {}", passphrase::ADVICE);
            let passphrase = passphrase.ok_or_else(|| refusal().with_source(advice))?;
            passphrase::decrypt(bytes, passphrase).and_then(|clear| search.find_in(clear))
        }
        result => result,
    }
    .map_err(|cause| refusal().with_source(cause))
}

fn to_json<'a>((query, place): (&'a StateQuery, &'a Found)) -> FoundJson<'a> {
    FoundJson {
        tenant: query.tenant(),
        project: query.project(),
        stack: query.stack(),
        cluster: query.cluster(),
        address: place.name(),
        attribute: place.path().to_string(),
        role: place.role(),
    }
}

fn to_row((query, place): (&StateQuery, &Found)) -> [String; 7] {
    [
        cell(query.tenant()),
        query.project().to_owned(),
        query.stack().to_owned(),
        cell(query.cluster()),
        place.name().to_owned(),
        place.path().to_string(),
        place.role().to_string(),
    ]
}
