use chrono::{DateTime, Utc};
use clap::Args;
use infrastate::storage::inspect::{self, Blamed, InspectOptions, Origin};
use serde::Serialize;

use crate::failure::{Failure, Result};
use crate::globals::Globals;
use crate::output::{self, cell};
use crate::passphrase::{PULUMI_ADVICE, Passphrase};
use crate::state_name::{Access, StateName};

/// Show which revision last changed each attribute of a resource or an output
#[derive(Args)]
pub(crate) struct Blame {
    #[command(flatten)]
    state: StateName,
    /// Such as aws_vpc.main or output.vpc_id. A path after it, such as .tags, chooses attributes
    address: String,
    /// Start from this revision instead of the latest
    #[arg(long, value_name = "N")]
    revision: Option<u64>,
    /// Print one JSON array, with an element for each attribute
    #[arg(long)]
    json: bool,
    /// Print sensitive values too
    #[arg(long)]
    show_sensitive: bool,
    #[command(flatten)]
    passphrase: Passphrase,
}

#[derive(Serialize)]
struct BlamedJson<'a> {
    attribute: String,
    revision: Option<u64>,
    time: Option<DateTime<Utc>>,
    operator: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    or_earlier: bool,
}

impl Blame {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let state = self.state.open(globals, Access::Read).await?;
        let options = InspectOptions::new().with_encryption(self.passphrase.encryption_of(&state)?);
        let options = self.revision.into_iter().fold(options, InspectOptions::with_revision);
        let blame = inspect::blame(&state.storage, &state.key, &self.address, options).await?;
        let attributes = blame.attributes().iter();
        if self.json {
            output::json(&attributes.map(to_json).collect::<Vec<_>>())?;
        } else {
            let titles = ["ATTRIBUTE", "REVISION", "TIME", "OPERATOR", "VALUE"];
            output::table(titles, &attributes.map(|it| self.to_row(it)).collect::<Vec<_>>())?;
        }
        if !blame.sealed().is_empty() {
            let paths: Vec<_> = blame.sealed().iter().map(ToString::to_string).collect();
            let paths = paths.join(", ");
            output::note(format!("left out, since Pulumi sealed it: {paths}; {PULUMI_ADVICE}"));
        }
        for moved in blame.moves() {
            output::note(format!("revision {} moved it from {}", moved.revision(), moved.from()));
        }
        let oldest = cell(blame.oldest().number());
        let remark = match blame.origin() {
            Origin::AfterRemoval => "follows a removal of the state",
            Origin::NewLineage => "starts a new lineage",
            Origin::NotKept => "follows one that is not kept, so its values may be older",
            Origin::Unreadable(error) => {
                let message = format!("cannot look further back than revision {oldest}: {error}");
                return Err(Failure::new(message));
            }
            _ => return Ok(()),
        };
        output::note(format!("revision {oldest} {remark}"));
        Ok(())
    }

    fn to_row(&self, blamed: &Blamed) -> [String; 5] {
        let (revision, value) = (blamed.revision(), blamed.value());
        let bound = if blamed.may_be_older() { " or earlier" } else { "" };
        [
            attribute(blamed),
            format!("{}{bound}", cell(revision.number())),
            cell(revision.time().map(output::time)),
            cell(revision.operator()),
            if self.show_sensitive { value.revealed().to_string() } else { value.to_string() },
        ]
    }
}

fn attribute(blamed: &Blamed) -> String {
    if blamed.path().is_empty() { "(whole)".to_owned() } else { blamed.path().to_string() }
}

fn to_json(blamed: &Blamed) -> BlamedJson<'_> {
    let revision = blamed.revision();
    BlamedJson {
        attribute: blamed.path().to_string(),
        revision: revision.number(),
        time: revision.time(),
        operator: revision.operator(),
        or_earlier: blamed.may_be_older(),
    }
}
