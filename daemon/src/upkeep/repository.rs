//! Checking cited files and open branches against their repository, off the query path.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tracing::warn;

use crate::model::Uid;
use crate::project::{checked_branches, folders_of};
use crate::write::Writer;

/// However busy a conversation is, its repository is not looked at more often.
const PAUSE: Duration = Duration::from_secs(2);

/// Looks at the repositories that are in use.
#[derive(Default)]
pub struct Surveyor {
    /// Each project's worktree.
    wanted: Mutex<HashMap<Uid, PathBuf>>,
    wake: Notify,
}

impl Surveyor {
    pub fn request(&self, project: Uid, folder: impl FnOnce() -> PathBuf) {
        self.wanted.lock().entry(project).or_insert_with(folder);
        self.wake.notify_one();
    }

    pub async fn run(&self, writer: &Writer) {
        loop {
            self.wake.notified().await;
            let wanted = std::mem::take(&mut *self.wanted.lock());
            for (project, folder) in wanted {
                if let Err(error) = survey(writer, project, vec![folder]).await {
                    warn!(cause = format!("{error:#}"), "a repository was not checked");
                }
            }
            tokio::time::sleep(PAUSE).await;
        }
    }
}

pub async fn survey_all(writer: &Writer) -> Result<()> {
    for project in writer.run(|desk| desk.store.projects()).await? {
        survey(writer, project.uid, folders_of(&project).map(Into::into).collect()).await?;
    }
    Ok(())
}

/// In the first of the folders that is in a repository. If none is there, nothing is concluded.
async fn survey(writer: &Writer, project: Uid, folders: Vec<PathBuf>) -> Result<()> {
    let (files, branches) = writer
        .run(move |desk| Ok((desk.store.cited_files(project)?, desk.store.open_branches(project)?)))
        .await?;
    if files.is_empty() && branches.is_empty() {
        return Ok(());
    }
    let check = move || {
        let top = folders.iter().find_map(|folder| crate::project::top_of(folder))?;
        let changed =
            files.iter().map(|old| (old, old.checked(top))).filter(|(old, new)| *old != new);
        let mut checked = checked_branches(top, &branches);
        checked.retain(|branch| !branches.contains(branch));
        Some((changed.map(|(_, new)| new).collect::<Vec<_>>(), checked))
    };
    let Some((files, branches)) = tokio::task::spawn_blocking(check).await? else { return Ok(()) };
    writer
        .run(move |desk| {
            desk.store.atomically(|| {
                files.iter().try_for_each(|file| desk.store.set_cited_file(project, file))?;
                branches.iter().try_for_each(|branch| desk.store.set_branch(project, branch))
            })
        })
        .await
}
