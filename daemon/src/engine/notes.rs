//! What a reader must know of a hit beside its text.

use std::cell::LazyCell;

use anyhow::Result;

use super::Found;
use crate::model::{Freshness, Kind, Moment, Origin, Uid};
use crate::project::{CitedFile, Place, is_trunk};
use crate::recall::Projects;
use crate::store::Store;
use crate::text::{clipped, one_line, sentences, voice};
use crate::upkeep::repository::Surveyor;

/// Who is shown the hits, and when.
pub struct Reader<'a> {
    pub store: &'a Store,
    pub namespace: &'a str,
    pub place: &'a Place,
    pub projects: Projects,
    pub now: Moment,
}

impl Reader<'_> {
    /// Returns whether one of the notes depends on the state of the repository.
    pub fn annotate(&self, hits: &mut [Found]) -> Result<bool> {
        let (branch, mut depends) = (LazyCell::new(|| self.place.branch()), false);
        for found in hits {
            found.branch.take_if(|name| is_trunk(name) || branch.as_ref() == Some(name));
            if let Some(project) = found.project_uid {
                depends |= self.note_repository(found, project)?;
                if self.projects == Projects::All {
                    found.project = self.store.project_name(project)?;
                }
            }
            found.from = (found.namespace != self.namespace).then(|| found.namespace.clone());
            found.freshness =
                (found.kind != Kind::Turn).then(|| Freshness::of(found.time, self.now));
            if found.may_have_links {
                self.note_contradictions(found)?;
            }
        }
        Ok(depends)
    }

    /// Also has the repository looked at, for the next reader.
    pub fn annotate_and_check(&self, hits: &mut [Found], surveyor: &Surveyor) -> Result<()> {
        if self.annotate(hits)?
            && let Projects::One(project) = self.projects
            && self.place.is_repository()
        {
            surveyor.request(project, || self.place.folder().into());
        }
        Ok(())
    }

    fn note_repository(&self, found: &mut Found, project: Uid) -> Result<bool> {
        if let Some(branch) = &found.branch {
            if !self.store.is_merged(project, branch, found.time.ms)? {
                // Its files may be on that branch alone.
                return Ok(true);
            }
            found.branch = None;
        }
        if found.kind == Kind::Turn
            || !found.excerpt && sentences::paths(&found.text).next().is_none()
        {
            return Ok(false);
        }
        let cited = self.store.files_cited_by(found.id)?;
        // Worktrees differ, so the reader's own decides.
        let top = self.place.top().filter(|_| self.projects == Projects::One(project));
        let is_gone = |file: &&CitedFile| top.map_or(file.is_gone, |top| file.is_gone_from(top));
        found.missing_files = cited.iter().filter(is_gone).map(|file| file.path.clone()).collect();
        Ok(!cited.is_empty())
    }

    /// A global memory may be contradicted in one project only.
    fn note_contradictions(&self, found: &mut Found) -> Result<()> {
        for uid in self.store.contradicting(found.id)? {
            let Some(other) = self.store.memory_by_uid(uid)?.filter(|other| other.is_current())
            else {
                continue;
            };
            if self.projects.admit(other.project) {
                found.contradicts.push(uid);
            }
        }
        Ok(())
    }
}

/// Puts the user's objection in front of a claim of the assistant's, so that the claim never goes without it.
pub fn add_correction(store: &Store, found: &mut Found) -> Result<()> {
    // A summary can't be told which of its sentences is meant, so it waits for the next pass.
    if let Some(conversation) = found.conversation.filter(|_| found.kind == Kind::Summary) {
        found.outdated |= store
            .prompts_after(conversation, found.time.ms, 20)?
            .iter()
            .any(|prompt| voice::rejects(prompt));
    }
    let own = [found.id];
    let turns = if found.kind == Kind::Turn { &own[..] } else { &found.quoted_turns };
    for &turn in turns.iter().filter(|_| found.origin == Origin::Assistant) {
        if let Some(objection) =
            store.reaction_to(turn)?.filter(|reaction| voice::rejects(reaction))
        {
            found.text = format!(
                "(The user answered this with: {}) {}",
                clipped(&one_line(&objection), 160),
                found.text
            );
            break;
        }
    }
    Ok(())
}
