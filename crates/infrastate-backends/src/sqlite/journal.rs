//! Which journal a writer can trust.

/// The statement that picks the journal for the SQLite whose version number is `version`.
///
/// Until 3.51.3, a checkpoint that races with a commit of another connection can lose that commit
/// from the write-ahead log. The rollback journal is slower, but has no such race.
pub(super) fn mode(version: i32) -> &'static str {
    // The fix was also released on two older branches.
    match version {
        3_051_003.. | 3_050_007..3_051_000 | 3_044_006..3_045_000 => "PRAGMA journal_mode = WAL;",
        _ => "PRAGMA journal_mode = TRUNCATE;",
    }
}

#[cfg(test)]
mod tests {
    use rusqlite::Connection;

    use super::mode;

    #[test]
    fn a_release_with_the_race_leaves_the_write_ahead_log() -> Result<(), Box<dyn std::error::Error>>
    {
        let directory = tempfile::tempdir()?;
        for (version, expected) in [
            (3_051_003, "wal"),
            (3_051_002, "truncate"),
            (3_050_007, "wal"),
            (3_045_001, "truncate"),
        ] {
            let connection = Connection::open(directory.path().join("state.db"))?;
            connection.execute_batch(mode(version))?;
            let found: String =
                connection.query_row("PRAGMA journal_mode", [], |row| row.get(0))?;
            assert_eq!(found, expected, "{version}");
        }
        Ok(())
    }
}
