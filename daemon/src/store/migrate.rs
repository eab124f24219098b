//! Bringing a store to today's schema.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OpenFlags};

use super::snapshots::{self, Occasion};

/// Step N makes version N. A released step never changes.
pub const MIGRATIONS: &[&str] = &[include_str!("schema/1.sql")];
/// "memd" in ASCII.
const APPLICATION_ID: u32 = 0x6d65_6d64;

/// Without a folder of snapshots, none is taken.
pub fn open(file: &Path, snapshots: Option<&Path>, migrations: &[&str]) -> Result<Connection> {
    let version = if file.exists() { inspect(file, migrations.len())? } else { 0 };
    let mut connection = Connection::open(file)?;
    connection.pragma_update(None, "journal_mode", "WAL")?;
    if version == migrations.len() {
        return Ok(connection);
    }
    if let Some(folder) = snapshots.filter(|_| version > 0) {
        snapshots::take(
            &connection,
            folder,
            jiff::ZonedDateTime::now().datetime(),
            Occasion::Upgrade,
        )
        .context("can't take a snapshot before migrating")?;
    }
    let transaction = connection.transaction()?;
    for step in &migrations[version..] {
        transaction.execute_batch(step)?;
    }
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    transaction.pragma_update(None, "user_version", migrations.len() as u32)?;
    transaction.commit()?;
    Ok(connection)
}

/// Read-only, so that a file we refuse stays as it is.
fn inspect(file: &Path, newest: usize) -> Result<usize> {
    let connection = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
    let version = pragma("user_version")? as usize;
    ensure!(
        version <= newest,
        "its schema {version} is newer than this memd's {newest}: upgrade memd"
    );
    ensure!(
        pragma("application_id")? == APPLICATION_ID || pragma("schema_version")? == 0,
        "it is another program's database"
    );
    Ok(version)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const STEPS: [&str; 2] = ["CREATE TABLE t (a); INSERT INTO t VALUES (1)", "UPDATE t SET a = 2"];

    fn stored(file: &Path) -> u32 {
        Connection::open(file).unwrap().query_row("SELECT a FROM t", [], |row| row.get(0)).unwrap()
    }

    #[test]
    fn a_migration_takes_a_snapshot_first() {
        let folder = tempfile::tempdir().unwrap();
        let (file, snapshots) = (folder.path().join("db"), folder.path().join("snapshots"));
        open(&file, Some(&snapshots), &STEPS[..1]).unwrap();
        assert!(!snapshots.exists());
        open(&file, Some(&snapshots), &STEPS).unwrap();
        assert_eq!(stored(&file), 2);
        assert_eq!(stored(&fs::read_dir(snapshots).unwrap().next().unwrap().unwrap().path()), 1);
    }

    #[test]
    fn a_failed_migration_changes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("db");
        open(&file, None, &STEPS[..1]).unwrap();
        assert!(open(&file, None, &[STEPS[0], STEPS[1], "nonsense"]).is_err());
        assert_eq!(stored(&file), 1);
    }
}
