//! Clearing the database's files of values that no record holds any more.
//!
//! Secure deletion zeroes a row where it is, but not the copies that SQLite left in the unused
//! middle of a page when it moved the row. Only writing the table anew is rid of those.

use rusqlite::{Connection, TransactionBehavior};

const HAS_OTHER_TABLES: &str =
    "SELECT 1 FROM sqlite_master WHERE tbl_name <> 'infrastate_records' AND type = 'table'";

/// With secure deletion, emptying a table zeroes each of its pages.
const REFILL: &str = "
    CREATE TABLE infrastate_records_kept AS SELECT key, version, value FROM infrastate_records;
    DELETE FROM infrastate_records;
    INSERT INTO infrastate_records (key, version, value) SELECT * FROM infrastate_records_kept;
    DROP TABLE infrastate_records_kept;";

/// Returns false if a reader in another process keeps the log from being emptied.
pub(super) fn erase_old_values(connection: &mut Connection) -> rusqlite::Result<bool> {
    // `VACUUM` is quicker, but may renumber the rows of a program that shares the database.
    if connection.prepare(HAS_OTHER_TABLES)?.exists([])? {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        transaction.execute_batch(REFILL)?;
        transaction.commit()?;
    } else {
        connection.execute_batch("VACUUM")?;
    }
    // Until a checkpoint, old values stay in the database file, and until it is emptied, in the log.
    connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| Ok(!row.get::<_, bool>(0)?))
}

#[cfg(test)]
mod tests {
    use super::super::connect_writer;
    use super::erase_old_values;

    /// Rows that grow and shrink move between pages, and then every other one is deleted. Secure
    /// deletion alone leaves dozens of those behind.
    fn churn() -> String {
        let resize = |factor| {
            format!(
                "UPDATE infrastate_records SET value =
                 replace(hex(zeroblob(key * {factor} % 150)), '00', iif(key % 2, 'hunter2', 'kept'));"
            )
        };
        let fill = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 600)
                    INSERT INTO infrastate_records SELECT i, 0, '' FROM n;";
        let resizes = [13, 977, 990].map(resize).concat();
        format!("{fill} {resizes} DELETE FROM infrastate_records WHERE key % 2;")
    }

    const NOTES: &str =
        "CREATE TABLE notes (text); INSERT INTO notes (rowid, text) VALUES (7, '');";

    #[test]
    fn no_deleted_value_stays_and_other_tables_are_untouched()
    -> Result<(), Box<dyn std::error::Error>> {
        for is_shared in [false, true] {
            let directory = tempfile::tempdir()?;
            let path = directory.path().join("state.db");
            std::fs::File::create(&path)?;
            let mut connection = connect_writer(&path)?;
            connection.execute_batch(&[if is_shared { NOTES } else { "" }, &churn()].concat())?;
            assert!(erase_old_values(&mut connection)?);

            let number = |sql| connection.query_row(sql, [], |row| row.get::<_, i64>(0));
            assert_eq!(number("SELECT count(*) FROM infrastate_records")?, 300);
            assert_eq!(number("SELECT rowid FROM notes").ok(), is_shared.then_some(7));
            for file in std::fs::read_dir(directory.path())? {
                assert!(!std::fs::read(file?.path())?.windows(7).any(|it| it == b"hunter2"));
            }
        }
        Ok(())
    }
}
