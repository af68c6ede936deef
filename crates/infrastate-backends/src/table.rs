//! What the SQL record stores share.

use bytes::Bytes;
use infrastate_storage::record::{Committed, PageRequest, RecordStore};
use infrastate_storage::{Error, ErrorKind, Result, Version};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::remote::random;

pub(crate) const PAGE_LENGTH: usize = 500;

/// The most bytes of new records that share a transaction with their head.
pub(crate) const LARGEST_BATCH: usize = 1 << 20;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct TableConfig {
    /// What the names of the table `records` and the view `states` start with. `infrastate_` by
    /// default.
    table_prefix: Option<String>,
    /// Send no DDL: someone else has created the table.
    #[serde(default)]
    skip_table_creation: bool,
}

impl TableConfig {
    pub(crate) fn table(&self) -> String {
        format!("{}records", self.prefix())
    }

    pub(crate) fn view(&self) -> String {
        format!("{}states", self.prefix())
    }

    /// Fails if the missing `table` on `server` must not be created.
    pub(crate) fn check_may_create(
        &self,
        read_only: bool,
        table: &str,
        server: &str,
    ) -> Result<()> {
        let reason = match (read_only, self.skip_table_creation) {
            (true, _) => "opening read-only creates none",
            (false, true) => "skip_table_creation is set",
            (false, false) => return Ok(()),
        };
        Err(Error::new(ErrorKind::NotFound, format!("{server} has no table {table}, and {reason}")))
    }

    /// The statement that replaces a view whose `definition` shows only heads of format 1.
    pub(crate) fn view_update<'a>(&self, definition: &str, schema: &'a str) -> Option<&'a str> {
        let is_old = definition.contains("494653540100") && !definition.contains("494653540200");
        let start = schema.find("CREATE OR REPLACE VIEW")?;
        (is_old && !self.skip_table_creation).then(|| &schema[start..])
    }

    fn prefix(&self) -> &str {
        self.table_prefix.as_deref().unwrap_or("infrastate_")
    }
}

/// A conditional put, and the records that are created in its transaction if it stores.
pub(crate) struct Put<'a> {
    pub(crate) creates: &'a [(String, Bytes)],
    pub(crate) key: &'a str,
    pub(crate) value: Bytes,
    pub(crate) expected: Option<i64>,
    /// Random, so that no version comes back after a deletion or the restore of a backup.
    pub(crate) version: i64,
}

impl<'a> Put<'a> {
    /// Large `creates` are stored here, one request each, so that no request outgrows its timeout
    /// or holds the head's row for long.
    pub(crate) async fn prepare(
        store: &dyn RecordStore,
        mut creates: &'a [(String, Bytes)],
        key: &'a str,
        value: Bytes,
        expected: Option<&Version>,
    ) -> Result<Self> {
        if creates.iter().map(|(_, value)| value.len()).sum::<usize>() > LARGEST_BATCH {
            for (key, value) in std::mem::take(&mut creates) {
                store.put(key, value.clone(), None).await?;
            }
        }
        // No row has a negative version, so one that is not ours matches none.
        let expected = expected.map(|version| version.as_str().parse().unwrap_or(-1));
        Ok(Self { creates, key, value, expected, version: (random()? >> 1).cast_signed() })
    }

    /// A statement is sent once, so one that changed no row has stored nothing.
    pub(crate) fn outcome(&self, has_changed_row: bool) -> Committed {
        let version = Version::new(self.version.to_string());
        if has_changed_row { Committed::Stored(Some(version)) } else { Committed::Refused }
    }
}

/// The keys that a page lies strictly between. No key holds a `~`, which sorts after all they do hold.
pub(crate) fn bounds(request: &PageRequest) -> (String, String) {
    (request.cursor().unwrap_or(request.prefix()).to_owned(), format!("{}~", request.prefix()))
}

pub(crate) fn foreign_row(table: &str) -> Error {
    let message = format!("the table {table} does not have the columns of an infrastate table");
    Error::new(ErrorKind::Damaged, message)
}

/// `schema` with the quoted `table` and `view` in place of the usual names, which they may contain.
pub(crate) fn renamed(schema: &str, table: &str, view: &str) -> String {
    let parts = schema.split("infrastate_states");
    parts.map(|part| part.replace("infrastate_records", table)).collect::<Vec<_>>().join(view)
}
