//! Memory as plain files: the mirror, sync, and the team's notes.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use memd_proto::command::{Mirror, Note, Sync};
use memd_proto::message::Caller;
use serde::Serialize;

use super::Engine;
use super::search::projects_at;
use crate::exchange::sync::{self, Synced};
use crate::exchange::team;
use crate::project::Place;
use crate::recall::Projects;

#[derive(Debug, Serialize)]
pub struct Mirrored {
    pub folder: PathBuf,
    pub files: u32,
    pub git: bool,
    pub problems: Vec<String>,
}

/// Where forgotten text may still be.
#[derive(Debug, Default, Serialize)]
pub struct Remains {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mirror_history: Option<PathBuf>,
    /// It could not be brought up to date.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mirror: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote: Option<String>,
    pub team_notes: bool,
}

impl Engine {
    /// `None` if it was turned off.
    pub async fn mirror(&self, caller: &Caller, asked: Mirror) -> Result<Option<Mirrored>> {
        let namespace = caller.namespace.clone();
        match asked.folder {
            _ if asked.off => self.mirrors.stop(namespace).await?,
            Some(folder) => self.mirrors.start(namespace, folder, !asked.no_git).await?,
            None => self.mirrors.refresh(namespace, asked.purge).await?,
        }
        let files = self.reader.lock().mirror_file_count(&caller.namespace)?;
        let describe = |it: crate::exchange::mirror::Settings| Mirrored {
            folder: it.folder,
            files,
            git: it.has_git,
            problems: self.mirrors.problems(),
        };
        Ok(self.mirrors.settings(&caller.namespace).map(describe))
    }

    /// As they would be after this command.
    pub fn sync_settings(&self, caller: &Caller, asked: &Sync) -> Result<sync::Settings> {
        sync::Settings::changed_by(
            sync::settings_of(&self.reader.lock(), &caller.namespace)?,
            asked,
        )
    }

    pub async fn sync(&self, caller: &Caller, asked: Sync) -> Result<Synced> {
        self.settle().await;
        self.syncer.sync(caller.namespace.clone(), asked).await
    }

    pub async fn stop_syncing(&self, caller: &Caller) -> Result<()> {
        self.syncer.stop(caller.namespace.clone()).await
    }

    /// Returns the files that were written.
    pub async fn note(&self, caller: &Caller, note: Note) -> Result<Vec<PathBuf>> {
        let (place, now) = (self.place(caller), self.clock.now());
        let top = place
            .top()
            .context("team notes belong to a git repository, and this folder is in none")?
            .to_owned();
        let written = tokio::task::spawn_blocking(move || team::perform(&top, note, now)).await?;
        self.visit_team_notes(&caller.namespace, place, true).await;
        written
    }

    /// For callers that can wait for git: catches up with what a clone or a sync has brought to their folder.
    pub async fn arrive(&self, caller: &Caller) {
        let place = self.place(caller);
        // With no remote, only its first commit tells that it is another machine's project.
        if let Some(identity) = place.identity.clone().filter(|it| it.lacks_root())
            && sync::all_settings(&self.reader.lock()).is_ok_and(|all| !all.is_empty())
        {
            let _ = tokio::task::spawn_blocking(move || identity.learn_root()).await;
        }
        self.visit_team_notes(&caller.namespace, place, false).await;
    }

    pub(super) async fn visit_team_notes(&self, namespace: &str, place: Place, is_stale: bool) {
        if !place.is_excluded_by(&self.config()) {
            let has_stored = |place: &Place| self.has_team_notes(namespace, place).unwrap_or(false);
            self.team.visit(namespace, place, is_stale, has_stored).await;
        }
    }

    fn has_team_notes(&self, namespace: &str, place: &Place) -> Result<bool> {
        let store = self.reader.lock();
        let Projects::One(project) = projects_at(&store, place)? else { return Ok(false) };
        let notes = store.memories_named_from(namespace, project, &format!("{}/", team::FOLDER))?;
        Ok(notes.iter().any(|it| it.is_current()))
    }

    /// Takes what has been erased out of the mirror's files, and says where it may still be.
    pub(super) async fn remains(&self, namespace: &str, team_notes: bool) -> Result<Remains> {
        let (is_in_step, mirror) = (
            self.mirrors.catch_up(BTreeSet::new()).await,
            self.mirrors.settings(namespace).map(|it| it.folder),
        );
        Ok(Remains {
            mirror_history: mirror.clone().filter(|folder| folder.join(".git").exists()),
            mirror: mirror.filter(|_| !is_in_step),
            remote: sync::settings_of(&self.reader.lock(), namespace)?.map(|it| it.remote),
            team_notes,
        })
    }

    pub(super) fn file_problems(&self, namespace: &str) -> Vec<String> {
        [
            self.mirrors.problems(),
            self.team.problems(),
            Vec::from_iter(self.syncer.problem(namespace)),
        ]
        .concat()
    }
}
