//! Sending what the remote lacks, and taking out of it what has been forgotten.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use memd_proto::command::Sync;
use memd_proto::home::user_home;

use super::Round;
use super::branch::Draft;
use super::files::{ABOUT, About, FileId, Shelf, is_cut_further, least};
use crate::exchange::Line;
use crate::model::{DAY_MS, Memory, Subject, Uid, Version};
use crate::project::portable;
use crate::store::{Cursor, Store};
use crate::text::voice;

/// The machine that consolidates says so this often, and is replaced after four times as long.
const CLAIM_MS: i64 = 7 * DAY_MS;

impl Round {
    pub(super) fn push(
        &mut self,
        tip: Option<&str>,
        mut ids: BTreeSet<FileId>,
        asked: &Sync,
    ) -> Result<()> {
        let (store, mut draft) = (&self.store, Draft::new()?);
        let (end, erasures) = store.atomically(|| {
            // Forgetting rewrites old versions, which leaves no trace in the log.
            let (end, erasures) = (store.end()?, store.erasure_count()?);
            let is_all_due = self.settings.is_partial || erasures != self.settings.erasures;
            let from = if is_all_due { Cursor::default() } else { self.settings.sent };
            ids.extend(
                store
                    .records_changed_after(&self.namespace, from.change)?
                    .into_iter()
                    .map(|uid| FileId(Shelf::Records, uid)),
            );
            if self.settings.sends_turns {
                ids.extend(
                    store
                        .conversations_after(&self.namespace, from.turn)?
                        .into_iter()
                        .map(|uid| FileId(Shelf::Conversations, uid)),
                );
            }
            if let Some(tip) = tip.filter(|_| is_all_due) {
                ids.extend(
                    self.branch.paths(None, tip)?.iter().filter_map(|path| FileId::of_path(path)),
                );
            }
            self.draft_files(tip, ids, &mut draft).map(|()| (end, erasures))
        })?;
        let sent = draft.count;

        let (device, now_ms) = (store.device()?, self.clock.now_ms());
        let about = self
            .branch
            .read(tip, &[ABOUT.into()])?
            .next()
            .map_or(Ok(None), |text| About::parse(&text?))?;
        let holds = |it: &About| match it.consolidator == device {
            true => now_ms - it.claimed_ms < CLAIM_MS,
            false => now_ms - it.claimed_ms < 4 * CLAIM_MS && !asked.consolidate_here,
        };
        let about = about.filter(holds);
        if about.is_none() {
            draft.put(ABOUT, &serde_json::to_string(&About::new(device, now_ms))?)?;
        }
        if draft.count > 0 || asked.purge {
            self.settings.commit = Some(self.branch.push(tip, draft, asked.purge, now_ms)?);
        }
        if asked.purge {
            self.branch.prune()?;
        }
        self.settings.consolidates = about.is_none_or(|it| it.consolidator == device);
        (self.settings.sent, self.settings.erasures, self.settings.is_partial, self.report.sent) =
            (end, erasures, false, sent);
        Ok(())
    }

    fn draft_files(
        &self,
        tip: Option<&str>,
        ids: BTreeSet<FileId>,
        draft: &mut Draft,
    ) -> Result<()> {
        let (mut projects, home) = (BTreeSet::new(), user_home()?);
        let mut put = |id: FileId, before: &str, lines: Vec<Line>| {
            let text = lines
                .iter()
                .map(|line| Ok(serde_json::to_string(line)? + "\n"))
                .collect::<Result<String>>()?;
            if text == before { Ok(()) } else { draft.put(&id.path(), &text) }
        };
        let ids: Vec<_> = ids.into_iter().filter(|id| id.0 != Shelf::Projects).collect();
        for (&id, text) in ids.iter().zip(self.branch.read_files(tip, &ids)?) {
            let text = text?;
            let lines = match id.0 {
                Shelf::Records => self.record_lines(id.1, id.parse(&text)?, &mut projects)?,
                _ => self.conversation_lines(id.1, id.parse(&text)?, &mut projects)?,
            };
            put(id, &text, lines)?;
        }
        let mut known = self.store.projects()?;
        known.retain(|project| projects.contains(&project.uid));
        let ids: Vec<_> =
            known.iter().map(|project| FileId(Shelf::Projects, project.uid)).collect();
        for ((id, text), project) in ids.iter().zip(self.branch.read_files(tip, &ids)?).zip(&known)
        {
            let (text, mut project) = (text?, portable(project, &home));
            if let Some(Line::Project(theirs)) = id.parse(&text)?.pop() {
                (project.name, project.aliases) = (
                    theirs.name,
                    BTreeSet::from_iter(project.aliases.into_iter().chain(theirs.aliases))
                        .into_iter()
                        .collect(),
                );
            }
            put(*id, &text, vec![Line::Project(project)])?;
        }
        Ok(())
    }

    /// The remote's changes stay as they were written, but for what has been erased of them.
    fn record_lines(
        &self,
        record: Uid,
        theirs: Vec<Line>,
        projects: &mut BTreeSet<Uid>,
    ) -> Result<Vec<Line>> {
        let (mut changes, mut tombstone) = (BTreeMap::new(), self.store.tombstone(record)?);
        for line in theirs {
            match line {
                Line::Change { change, version } => drop(
                    changes.insert((change.clock, change.device, change.uid), (change, version)),
                ),
                Line::Tombstone(theirs) => tombstone = Some(theirs),
                _ => {}
            }
        }
        for (change, version) in
            self.store.history(record)?.into_iter().filter(|(it, _)| it.namespace == self.namespace)
        {
            let key = (change.clock, change.device, change.uid);
            let may_travel = change.subject != Subject::Turn
                || tombstone.is_some()
                || self.settings.sends_turns && change.action != crate::model::Action::Remove;
            match changes.get_mut(&key) {
                Some((_, theirs)) => *theirs = least(theirs.as_ref(), version.as_ref()),
                None if may_travel
                    && version.as_ref().map_or(Ok(true), |it| travels(&self.store, it))? =>
                {
                    projects.extend(change.project.filter(|_| version.is_some()));
                    changes.insert(key, (change, version));
                }
                None => {}
            }
        }
        let changes = changes.into_values().map(|(change, version)| Line::Change {
            version: version.filter(|_| tombstone.is_none()),
            change,
        });
        Ok(tombstone.clone().map(Line::Tombstone).into_iter().chain(changes).collect())
    }

    fn conversation_lines(
        &self,
        uid: Uid,
        theirs: Vec<Line>,
        projects: &mut BTreeSet<Uid>,
    ) -> Result<Vec<Line>> {
        let (store, mut lines, mut known) = (&self.store, Vec::new(), BTreeSet::new());
        for mut line in theirs {
            if let Line::Turn(turn) = &mut line {
                known.insert(turn.uid);
                match store.turn_by_uid(turn.uid)? {
                    Some(ours) if is_cut_further(&ours.turn.text, &turn.text) => {
                        turn.text = ours.turn.text
                    }
                    None if store.is_forgotten(turn.uid, Some(turn.fingerprint()))? => continue,
                    _ => {}
                }
            }
            lines.push(line);
        }
        let Some(row) = store.conversation_row(uid)?.filter(|_| self.settings.sends_turns) else {
            return Ok(lines);
        };
        let Some(conversation) =
            store.conversation(row)?.filter(|it| it.namespace == self.namespace)
        else {
            return Ok(lines);
        };
        lines.extend(lines.is_empty().then_some(Line::Conversation(conversation)));
        for stored in store.turns_in(row)?.into_iter().filter(|it| !known.contains(&it.turn.uid)) {
            projects.extend(stored.turn.project);
            lines.push(Line::Turn(stored.turn));
        }
        Ok(lines)
    }
}

/// A link or a page goes only if all that it rests on does.
fn travels(store: &Store, version: &Version) -> Result<bool> {
    let parts = match version {
        Version::Memory(memory) if stays_here(memory) => return Ok(false),
        Version::Memory(memory) => memory.sources.clone(),
        Version::Link(link) => link.memories().collect(),
    };
    parts.into_iter().try_fold(true, |travels, uid| {
        Ok(travels && !store.memory_by_uid(uid)?.as_ref().is_some_and(stays_here))
    })
}

/// "This machine" would be another one there, and each clone has its own team notes.
pub(super) fn stays_here(memory: &Memory) -> bool {
    let mut words = [&memory.text].into_iter().chain(memory.evidence.iter().map(|it| &it.quote));
    memory.keeps_secret
        || memory.is_team_note()
        || words.any(|text| voice::is_about_this_machine(text))
}
