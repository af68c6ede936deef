use std::path::PathBuf;

use clap::Args;
use futures_util::{StreamExt, TryStreamExt};
use infrastate::cty::text::printable;
use infrastate::storage::ListOptions;
use infrastate::storage::fleet::sql::{Cell, Rows, TableOptions, Tables};
use serde::{Serialize, Serializer};

use crate::failure::{Failure, Result};
use crate::globals::Globals;
use crate::output;
use crate::passphrase::PassphraseFile;

/// A table's columns are as wide as this many rows need. The others are printed as they come.
const MEASURED_ROWS: usize = 1_000;
/// A longer cell pushes its own row out of line, and does not widen its column.
const WIDEST: usize = 100;

/// Ask all states a question in SQL
///
/// The dialect is SQLite's, and the tables are states, resources, outputs and dependencies. To see
/// their columns, ask "SELECT sql FROM sqlite_schema".
#[derive(Args)]
pub(crate) struct Query {
    /// One SELECT statement
    #[arg(allow_hyphen_values = true)]
    sql: String,
    /// Only the states of this project
    #[arg(long)]
    project: Option<String>,
    /// Keep the tables in this private file, and read only the states that changed
    #[arg(long, value_name = "FILE")]
    index: Option<PathBuf>,
    /// Print one JSON array, with an object for each row
    #[arg(long)]
    json: bool,
    /// Put sensitive values in the tables. They are never written to the index
    #[arg(long)]
    show_sensitive: bool,
    #[command(flatten)]
    passphrase: PassphraseFile,
}

struct RowJson<'a>(&'a [String], &'a [Cell]);

impl Query {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        Tables::check(&self.sql)?;
        let listing = self.project.iter().fold(globals.list_options(), ListOptions::with_project);
        let options = TableOptions::new()
            .with_listing(listing)
            .with_sensitive_values(self.show_sensitive)
            .with_encryption(self.passphrase.encryption()?);
        let options = self.index.iter().fold(options, TableOptions::with_index);
        let mut tables = Tables::load(&globals.open_read_only().await?, options).await?;
        tables.failures().iter().for_each(output::error);
        let is_complete = tables.failures().is_empty();

        let rows = tables.query(&self.sql).await?;
        if self.json {
            print_json(rows).await?
        } else {
            print_table(rows).await?
        }
        if !is_complete {
            return Err(Failure::new("the answer leaves out the states that could not be read"));
        }
        Ok(())
    }
}

async fn print_json(mut rows: Rows<'_>) -> Result {
    let mut lead = "[\n";
    while let Some(row) = rows.try_next().await? {
        output::raw(format!("{lead}  {}", serde_json::to_string(&RowJson(rows.columns(), &row))?))?;
        lead = ",\n";
    }
    output::raw(if lead == ",\n" { "\n]\n" } else { "[]\n" })
}

async fn print_table(rows: Rows<'_>) -> Result {
    let titles = rows.columns().to_vec();
    let mut rows = rows.map_ok(|row| row.iter().map(Cell::to_string).collect::<Vec<_>>());
    let first: Vec<_> = rows.by_ref().take(MEASURED_ROWS).try_collect().await?;
    if first.is_empty() {
        output::note("no rows");
        return Ok(());
    }
    let width = |cell: &str| printable(cell).chars().count();
    let measured = || std::iter::once(&titles).chain(&first);
    let widest = |column: usize| measured().map(|row| width(&row[column]).min(WIDEST)).max();
    let widths: Vec<usize> = (0..titles.len()).filter_map(widest).collect();
    let line = |row: &Vec<String>| {
        let padded = row.iter().zip(&widths).map(|(cell, widest)| {
            format!("{cell}{}", " ".repeat(widest.saturating_sub(width(cell))))
        });
        padded.collect::<Vec<_>>().join("  ").trim_end_matches(' ').to_owned()
    };
    output::lines(measured().map(line))?;
    while let Some(row) = rows.try_next().await? {
        output::lines([line(&row)])?;
    }
    Ok(())
}

impl Serialize for RowJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().zip(self.1))
    }
}
