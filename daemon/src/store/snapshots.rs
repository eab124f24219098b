//! Copies of the store, made through SQLite's backup API.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use jiff::civil::DateTime;
use memd_proto::home::create_private_folder;
use rusqlite::{Connection, MAIN_DB};
use serde::Serialize;

use super::{Store, damage, migrate};
use crate::model::named_enum;

named_enum!(Occasion { Upkeep = "upkeep", Manual = "manual", Restore = "restore", Upgrade = "upgrade" });

/// Of each occasion. Those that the user took are all kept.
const KEPT: usize = 7;

#[derive(Debug, Serialize)]
pub struct Snapshot {
    pub name: String,
    pub path: PathBuf,
    pub bytes: u64,
}

/// Oldest first.
pub fn list(folder: &Path) -> Vec<Snapshot> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let snapshot = |entry: fs::DirEntry| {
        let name = entry.file_name().to_str()?.strip_suffix(".db")?.to_owned();
        Some(Snapshot { name, path: entry.path(), bytes: entry.metadata().ok()?.len() })
    };
    let mut snapshots: Vec<_> = entries.filter_map(snapshot).collect();
    snapshots.sort_by(|a, b| a.name.cmp(&b.name));
    snapshots
}

pub(super) fn take(
    connection: &Connection,
    folder: &Path,
    now: DateTime,
    occasion: Occasion,
) -> Result<Snapshot> {
    create_private_folder(folder)?;
    let name = |serial: u32| match serial {
        1 => format!("{}-{}", now.strftime("%Y-%m-%d-%H%M%S"), occasion.name()),
        _ => format!("{}-{}-{serial}", now.strftime("%Y-%m-%d-%H%M%S"), occasion.name()),
    };
    let file = |name: &String| folder.join(name).with_added_extension("db");
    let name = (1..).map(name).find(|name| !file(name).exists()).expect("names do not run out");
    let copy = || {
        remove_draft(folder);
        connection.backup(MAIN_DB, draft(folder), None::<fn(_)>)?;
        let copy = Connection::open(draft(folder))?;
        // Copies of a damaged store would push the sound ones out.
        if let Some(damage) = damage::of(&copy)? {
            damage::DOUBT.notify_one();
            bail!("the store is damaged ({damage})");
        }
        // One file, which can be read where nothing can be written.
        copy.pragma_update(None, "journal_mode", "DELETE")?;
        drop(copy);
        anyhow::Ok(fs::rename(draft(folder), file(&name))?)
    };
    copy()
        .inspect_err(|_| remove_draft(folder))
        .with_context(|| format!("can't write {}", file(&name).display()))?;
    let path = file(&name);
    Ok(Snapshot { bytes: path.metadata()?.len(), name, path })
}

/// Deletes the oldest of those that memd took unasked.
pub fn thin(folder: &Path) -> Result<()> {
    for occasion in [Occasion::Upkeep, Occasion::Restore] {
        let taken = list(folder).into_iter().rev().filter(|it| it.name.contains(occasion.name()));
        taken.skip(KEPT).try_for_each(|old| fs::remove_file(old.path))?;
    }
    Ok(())
}

fn draft(folder: &Path) -> PathBuf {
    folder.join("draft")
}

/// A crash can leave one behind, and forgetting does not reach into it.
pub fn remove_draft(folder: &Path) {
    for ending in ["draft", "draft-journal", "draft-wal", "draft-shm"] {
        let _ = fs::remove_file(folder.join(ending));
    }
}

impl Store {
    pub fn take_snapshot(
        &self,
        folder: &Path,
        now: DateTime,
        occasion: Occasion,
    ) -> Result<Snapshot> {
        take(&self.connection, folder, now, occasion)
    }

    /// One of an older schema is brought up to date.
    pub fn open_snapshot(snapshot: &Snapshot) -> Result<Self> {
        let open = || {
            let store = Self::configure(migrate::open(&snapshot.path, None, migrate::MIGRATIONS)?)?;
            store.connection.execute_batch(
                "PRAGMA journal_mode = DELETE; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON",
            )?;
            anyhow::Ok(store)
        };
        open().with_context(|| format!("can't open the snapshot {}", snapshot.path.display()))
    }
}
