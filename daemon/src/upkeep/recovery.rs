//! A damaged store is set aside, and a new one is filled from the latest snapshot and from what is left of it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use memd_proto::home::Folders;
use tracing::warn;

use crate::config::Clock;
use crate::exchange::salvage;
use crate::model::Actor;
use crate::store::snapshots::{self, Snapshot};
use crate::store::{Store, aside, damage};
use crate::write::Desk;

pub fn open_desk(
    folders: &Folders,
    clock: &Clock,
    open: impl Fn() -> Result<Desk>,
) -> Result<Desk> {
    // SQLite takes an empty file for a new store.
    let is_emptied = folders.store().metadata().is_ok_and(|file| file.len() == 0)
        && !snapshots::list(&folders.snapshots()).is_empty();
    let opened = (!is_emptied && !verdict_file(folders).exists()).then(&open);
    let mut desk = match opened.filter(|opened| !opened.as_ref().is_err_and(damage::is_damage)) {
        Some(opened) => opened?,
        None => {
            set_aside(folders, clock).context("can't set the damaged store aside")?;
            open()?
        }
    };
    for case in aside::open_cases(folders) {
        let damaged = case.join(folders.store().file_name().unwrap_or_default());
        if damaged.exists() {
            let story = refill(&mut desk, folders, &damaged)
                .with_context(|| format!("can't recover from the damaged {}", damaged.display()))?;
            aside::close_case(&case, &story)?;
        }
    }
    Ok(desk)
}

/// The next start then recovers, whether or not it meets the damage.
pub fn condemn(folders: &Folders, damage: &str) -> Result<()> {
    fs::write(verdict_file(folders), damage).context("can't note that the store is damaged")
}

pub fn latest_sound_snapshot(folders: &Folders) -> Option<Snapshot> {
    let is_sound = |snapshot: &Snapshot| matches!(damage::of_file(&snapshot.path), Ok(None));
    snapshots::list(&folders.snapshots()).into_iter().rfind(is_sound)
}

fn verdict_file(folders: &Folders) -> PathBuf {
    folders.store().with_added_extension("damaged")
}

fn set_aside(folders: &Folders, clock: &Clock) -> Result<()> {
    warn!("the store is damaged, and is set aside");
    let (case, store) = (aside::new_case(folders, clock.now().local())?, folders.store());
    let sibling = |ending| store.with_extension(ending);
    for file in [store.clone(), sibling("db-wal"), sibling("db-shm"), verdict_file(folders)] {
        if let Some(name) = file.file_name().filter(|_| file.exists()) {
            fs::rename(&file, case.join(name))?;
        }
    }
    Ok(())
}

/// Returns what to tell the user.
fn refill(desk: &mut Desk, folders: &Folders, damaged: &Path) -> Result<String> {
    let snapshot = latest_sound_snapshot(folders);
    let then = snapshot.as_ref().map(Store::open_snapshot).transpose()?;
    let left = desk.batch(Actor::Import, "recovered", |batch| {
        then.as_ref().map(|then| salvage(then, batch)).transpose()?;
        let left = Store::open_damaged(damaged).map(|left| salvage(&left, batch));
        left.unwrap_or_else(|_| Ok(Default::default()))
    })?;
    let sources = match snapshot {
        Some(snapshot) => format!("the snapshot {} and, beyond that,", snapshot.name),
        None => "no snapshot, as there was none, but".into(),
    };
    Ok(format!(
        "memd's store was damaged, and has been set aside. The new one holds {sources} the {} turn(s) \
         and {} change(s) that could still be read. Anything else is lost. A mirror or sync must be set up again.",
        left.turns, left.changes
    ))
}
