//! The backend type `pg`.

use infrastate_storage::Result;

use super::{Block, Place};
use crate::directory::refusal;

/// Each has the variable `PG_` and its name.
const PG_SETTINGS: [&str; 7] = [
    "conn_str",
    "index_name",
    "schema_name",
    "skip_index_creation",
    "skip_schema_creation",
    "skip_table_creation",
    "table_name",
];

pub(super) fn map(block: &mut Block<'_>) -> Result<Place> {
    block.fill_by_prefix("PG_", &PG_SETTINGS);
    let schema = block.text("schema_name").unwrap_or("terraform_remote_state".to_owned());
    block.settings.remove("schema_name");
    if block.text("conn_str").is_none() && block.environment.get("PGHOST").is_none() {
        return Err(refusal("its pg backend has no conn_str; set PG_CONN_STR or PGHOST"));
    }
    block.settings.entry("conn_str".to_owned()).or_insert("".into());
    Ok(Place::new("tofu+pg", schema))
}
