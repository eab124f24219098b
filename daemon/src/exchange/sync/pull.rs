//! Taking in what other machines have sent.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use foldhash::{HashMap, HashSet};
use memd_proto::home::user_home;

use super::files::{ABOUT, About, FileId, Shelf, is_cut_further, least};
use super::{Round, conflicts};
use crate::exchange::{Line, localise};
use crate::model::{
    Action, Actor, Change, Conversation, Memory, Project, Subject, Tombstone, Turn, Uid, Version,
};
use crate::project::recognise_synced;
use crate::write::{Batch, Desk, Erased};

/// One transaction. Captured turns get theirs between two.
const FILES_AT_ONCE: usize = 500;

struct Intake {
    namespace: String,
    /// Ours, by their uid on any machine.
    projects: HashMap<Uid, Uid>,
}

impl Round {
    /// Returns the files that were read, which may lack something that we have.
    pub(super) fn pull(&mut self, tip: Option<&str>) -> Result<BTreeSet<FileId>> {
        let earlier = self.settings.commit.take();
        let kept = earlier
            .as_deref()
            .filter(|earlier| tip.is_some_and(|tip| self.branch.follows(earlier, tip)));
        self.settings.is_partial |= kept.is_none();
        let Some(tip) = tip else { return Ok(BTreeSet::new()) };
        if earlier.is_some() && kept.is_none() {
            self.branch.prune()?;
        }
        let paths = self.branch.paths(kept, tip)?;
        let ids: BTreeSet<_> = paths.iter().filter_map(|path| FileId::of_path(path)).collect();
        if !paths.is_empty() {
            self.branch
                .read(Some(tip), &[ABOUT.into()])?
                .try_for_each(|text| About::parse(&text?).map(drop))?;
            self.take_in(tip, &ids)?;
        }
        self.settings.commit = Some(tip.into());
        Ok(ids)
    }

    fn take_in(&mut self, tip: &str, ids: &BTreeSet<FileId>) -> Result<()> {
        let intake = Arc::new(Intake {
            namespace: self.namespace.clone(),
            projects: self.take_projects(tip)?,
        });
        let unsent =
            self.store.records_changed_after(&self.namespace, self.settings.sent.change)?;
        let ids: Vec<_> = ids.iter().copied().filter(|id| id.0 != Shelf::Projects).collect();
        let mut arrived = Vec::new();
        // Links come last, as they need their memories.
        for wants_links in [false, true] {
            let texts = self.branch.read_files(Some(tip), &ids)?;
            let is_link = |lines: &[Line]| matches!(lines.first(), Some(Line::Change { change, .. }) if change.subject == Subject::Link);
            let files = ids.iter().zip(texts).map(|(id, text)| id.parse(&text?));
            let mut files = files
                .filter(|lines| lines.as_ref().map_or(true, |lines| is_link(lines) == wants_links))
                .peekable();
            while files.peek().is_some() {
                let (chunk, intake) = (
                    files.by_ref().take(FILES_AT_ONCE).collect::<Result<Vec<_>>>()?,
                    intake.clone(),
                );
                let take = move |batch: &Batch| {
                    chunk
                        .into_iter()
                        .map(|lines| intake.take_file(batch, lines))
                        .collect::<Result<Vec<_>>>()
                };
                for (record, conflicts) in self
                    .writer
                    .run_blocking(|desk: &mut Desk| desk.batch(Actor::Import, "synced", take))?
                    .into_iter()
                    .flatten()
                {
                    arrived.push(record);
                    self.report.conflicts += conflicts;
                }
            }
        }
        self.report.received += arrived.len() as u32;
        let settle = move |batch: &Batch| conflicts::settle_between(batch, &arrived, &unsent);
        self.report.conflicts += self
            .writer
            .run_blocking(|desk: &mut Desk| desk.batch(Actor::Import, "synced", settle))?;
        Ok(())
    }

    fn take_projects(&self, tip: &str) -> Result<HashMap<Uid, Uid>> {
        let ids: Vec<_> = self
            .branch
            .paths(None, tip)?
            .iter()
            .filter_map(|path| FileId::of_path(path))
            .filter(|id| id.0 == Shelf::Projects)
            .collect();
        let mut synced: Vec<Project> = Vec::new();
        for (id, text) in ids.iter().zip(self.branch.read_files(Some(tip), &ids)?) {
            synced.extend(id.parse(&text?)?.into_iter().filter_map(|line| {
                if let Line::Project(project) = line { Some(project) } else { None }
            }));
        }
        let home = user_home()?;
        self.writer.run_blocking(move |Desk { store, .. }: &mut Desk| {
            let known = store.projects()?;
            let take = |project: &Project| {
                let ours = recognise_synced(project, &synced, &known, &home);
                store.put_project(&ours).map(|()| (project.uid, ours.uid))
            };
            store.atomically(|| synced.iter().map(take).collect())
        })
    }
}

impl Intake {
    /// Returns the record or conversation if it had something new, and how many edits that put into review.
    fn take_file(&self, batch: &Batch, lines: Vec<Line>) -> Result<Option<(Uid, u32)>> {
        let (mut changes, mut conversation, mut news) = (Vec::new(), None, None);
        for line in lines {
            match line {
                Line::Change { mut change, mut version } => {
                    localise(&mut change, version.as_mut(), &self.namespace, |it| self.project(it));
                    changes.push((change, version));
                }
                Line::Tombstone(tombstone) => {
                    news = news.or(self.bury(batch, &tombstone)?.then_some(tombstone.uid))
                }
                Line::Conversation(it) => {
                    conversation = Some(batch.store.ensure_conversation(&Conversation {
                        namespace: self.namespace.clone(),
                        ..it
                    })?)
                }
                Line::Turn(turn) => {
                    let turn = Turn { project: self.project(turn.project), ..turn };
                    let is_new = take_turn(
                        batch,
                        conversation.context("a turn on the remote has no conversation")?,
                        &turn,
                    )?;
                    news = news.or(is_new.then_some(turn.conversation));
                }
                Line::MemdExport { .. } | Line::Project(_) => {}
            }
        }
        Ok(self.take_changes(batch, changes)?.or(news.map(|uid| (uid, 0))))
    }

    fn project(&self, theirs: Option<Uid>) -> Option<Uid> {
        theirs.map(|uid| self.projects.get(&uid).copied().unwrap_or(uid))
    }

    /// False if it was known.
    fn bury(&self, batch: &Batch, tombstone: &Tombstone) -> Result<bool> {
        if batch.store.is_forgotten(tombstone.uid, None)? {
            return Ok(false);
        }
        batch.because("forgotten on another machine");
        // If no text was barred there, it went with its project or has been added again.
        batch.erasure.borrow_mut().is_of_project = tombstone.fingerprint.is_none();
        match batch.forget_uid(&self.namespace, tombstone.uid)? {
            Erased::NotOurs => Ok(false),
            _ => batch.store.add_tombstone(tombstone).map(|()| true),
        }
    }

    fn take_changes(
        &self,
        batch: &Batch,
        theirs: Vec<(Change, Option<Version>)>,
    ) -> Result<Option<(Uid, u32)>> {
        let Some(record) = theirs.first().map(|(change, _)| change.record) else { return Ok(None) };
        let (store, ours) = (batch.store, batch.store.history(record)?);
        ensure!(
            ours.iter().all(|(it, _)| it.namespace == self.namespace),
            "the remote has a record of another namespace of this home"
        );
        let (is_forgotten, mut has_news) = (store.is_forgotten(record, None)?, false);
        let known: HashMap<_, _> =
            ours.iter().map(|(change, version)| (change.uid, version)).collect();
        for (change, version) in theirs.iter().filter(|(it, _)| !known.contains_key(&it.uid)) {
            let mut is_whole = !is_forgotten;
            if let Some(Version::Link(link)) = version {
                for end in link.memories() {
                    is_whole &= store.memory_row(end)?.is_some();
                }
            }
            // Without its tombstone, that would delete the row and leave the text.
            if change.action != Action::Forget || change.subject != Subject::Memory || is_forgotten
            {
                store.apply_change(change, version.as_ref().filter(|_| is_whole))?;
                has_news = true;
            }
        }
        let latest = store.latest_change(record)?;
        for (change, version) in &theirs {
            let Some(&Some(own)) = known.get(&change.uid).map(|it| it.as_ref()).as_ref() else {
                continue;
            };
            let left = least(Some(own), version.as_ref());
            if left.as_ref() != Some(own) && (left.is_some() || latest != Some(change.uid)) {
                batch.cut_version(change, left.as_ref())?;
            }
        }
        if !has_news {
            return Ok(None);
        }
        let sent: HashSet<_> = theirs.iter().map(|(change, _)| change.uid).collect();
        let last_of = |changes: &[(Change, Option<Version>)],
                       is_wanted: &dyn Fn(Uid) -> bool|
         -> Option<(Change, Memory)> {
            let mut versions = changes.iter().rev().filter(|(change, _)| is_wanted(change.uid));
            versions.find_map(|(change, version)| {
                Some((change.clone(), version.clone()?.into_memory()?))
            })
        };
        let rivals = last_of(&ours, &|uid| !sent.contains(&uid))
            .zip(last_of(&theirs, &|uid| !known.contains_key(&uid)));
        let base = last_of(&ours, &|uid| sent.contains(&uid)).map(|(_, memory)| memory);
        let conflicts = rivals
            .filter(|_| !is_forgotten)
            .map(|(ours, theirs)| conflicts::settle_edits(batch, base, [ours, theirs]));
        Ok(Some((record, conflicts.transpose()?.unwrap_or(0))))
    }
}

/// False if it is here already.
fn take_turn(batch: &Batch, conversation: crate::store::RowId, turn: &Turn) -> Result<bool> {
    match batch.store.turn_by_uid(turn.uid)? {
        Some(stored) if is_cut_further(&turn.text, &stored.turn.text) => {
            batch.cut_turn(&stored, &turn.text).map(|()| true)
        }
        Some(_) => Ok(false),
        // The machine on which it was said distils it.
        None => Ok(batch.add_turn(conversation, turn, false)?.is_some()),
    }
}
