//! Applying the LLM's reply to a batch, in one transaction.

use std::collections::BTreeMap;

use anyhow::Result;
use memd_proto::redact::Redacted;
use serde::Serialize;

use super::check::{self, Flaw, has_only_numbers_of};
use super::prompt::Work;
use super::quote::Quote;
use super::reconcile::{Case, Verdict};
use super::reply::{Claim, Extraction, Intent};
use crate::model::{Details, End, Link, Memory, Origin, summary_name};
use crate::store::{Store, StoredTurn};
use crate::text::{Gist, clipped};
use crate::write::Batch;

const MAX_SUMMARY_BYTES: usize = 1200;

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Outcome {
    pub turns: u32,
    pub added: u32,
    pub updated: u32,
    pub links: u32,
    /// Changes that wait in `memctl review`.
    pub held: u32,
    /// Claims that what was said does not bear out.
    pub dropped: u32,
    pub pages: u32,
}

impl std::ops::AddAssign for Outcome {
    fn add_assign(&mut self, other: Self) {
        self.turns += other.turns;
        self.added += other.added;
        self.updated += other.updated;
        self.links += other.links;
        self.held += other.held;
        self.dropped += other.dropped;
        self.pages += other.pages;
    }
}

impl Outcome {
    pub fn has_changes(&self) -> bool {
        self.added + self.updated + self.held > 0
    }

    fn count(&mut self, store: &Store, verdict: Verdict) -> Result<()> {
        match verdict {
            Verdict::Added => self.added += 1,
            Verdict::Updated => self.updated += 1,
            Verdict::Held => self.held += 1,
            Verdict::Dropped(flaw) => {
                self.dropped += 1;
                store
                    .set_setting(&counter(flaw), store.setting(&counter(flaw))?.unwrap_or(0) + 1)?;
            }
            Verdict::Known => {}
        }
        Ok(())
    }
}

fn counter(flaw: Flaw) -> String {
    format!("dropped: {}", flaw.name())
}

/// How many claims have ever been dropped, by why.
pub fn dropped_claims(store: &Store) -> Result<BTreeMap<&'static str, u32>> {
    Flaw::ALL
        .iter()
        .filter_map(|&flaw| {
            store.setting(&counter(flaw)).transpose().map(|count| Ok((flaw.name(), count?)))
        })
        .collect()
}

/// The turns leave the queue in the transaction that stores their memories, so a batch counts exactly once.
pub fn apply(batch: &Batch, work: &Work, extraction: &Extraction) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    let mut turns: Vec<_> = work.earlier.iter().cloned().collect();
    for stored in &work.turns {
        if batch.store.dequeue(stored.row)? {
            outcome.turns += 1;
            turns.extend(batch.store.turn(stored.row)?.filter(|it| !it.turn.is_wrong));
        }
    }
    batch.store.set_retry(work.first().conversation_row, None)?;
    let Some(question) = work.question.as_ref().filter(|_| !turns.is_empty()) else {
        return Ok(outcome);
    };
    let applier = Applier { batch, work, turns: &turns, material: question.material() };

    for (id, quotes) in &extraction.retractions {
        outcome.count(batch.store, applier.retract(id, quotes)?)?;
    }
    let mut checked = Vec::new();
    for claim in &extraction.claims {
        match check::memory_of(batch.store, claim, &turns, applier.material)? {
            Ok(memory) => checked.push((claim, memory)),
            Err(flaw) => outcome.count(batch.store, Verdict::Dropped(flaw))?,
        }
    }
    checked.sort_by_key(|(_, memory)| memory.time);
    for (claim, memory) in checked {
        let targets = applier.targets(claim, &memory)?;
        let verdict =
            Case { batch, known: &work.known, intent: claim.intent, targets }.decide(memory)?;
        outcome.count(batch.store, verdict)?;
    }
    for link in &extraction.links {
        outcome.links += u32::from(applier.link(link)?);
    }
    applier.summarise(&extraction.summary)?;
    Ok(outcome)
}

struct Applier<'a> {
    batch: &'a Batch<'a>,
    work: &'a Work,
    turns: &'a [StoredTurn],
    material: &'a str,
}

impl Applier<'_> {
    /// The current statements that the LLM may mean by an id, this project's first.
    fn named(&self, id: &str) -> Result<Vec<Memory>> {
        let StoredTurn { namespace, turn, .. } = self.work.first();
        let mut memories = self.batch.store.current_memories_named(namespace, id)?;
        // One without a name was shown under its short id.
        for known in
            self.work.known.iter().filter(|known| known.name.is_none() && known.label() == id)
        {
            memories.extend(self.batch.store.memory_by_uid(known.uid)?.filter(Memory::is_current));
        }
        memories.retain(|it| {
            !it.kind().is_digest() && (it.project.is_none() || it.project == turn.project)
        });
        memories.sort_by_key(|memory| memory.project.is_none());
        Ok(memories)
    }

    /// Whether the LLM knew of it: it was shown, or this batch has made it.
    fn was_in_view(&self, memory: &Memory) -> bool {
        let is_quoted =
            |stored: &StoredTurn| memory.evidence.iter().any(|it| it.turn == stored.turn.uid);
        self.work.known.iter().any(|known| known.uid == memory.uid)
            || self.turns.iter().any(is_quoted)
    }

    fn targets(&self, claim: &Claim, new: &Memory) -> Result<Vec<Memory>> {
        let mut targets: Vec<Memory> = Vec::new();
        for id in claim.targets.iter().filter(|_| claim.intent != Some(Intent::Add)) {
            targets.extend(self.named(id)?.into_iter().find(|old| self.was_in_view(old)));
        }
        // An id that is about something else is the same only by chance.
        let gist = Gist::of(&new.text).without_framing();
        let is_meant = |old: &Memory| {
            let is_alike = gist.share_in(&Gist::of(&old.text)) >= 0.4;
            let was_shown = self.work.known.iter().any(|known| known.uid == old.uid);
            old.kind() == new.kind()
                && if claim.intent == Some(Intent::Add) {
                    is_alike && !was_shown
                } else {
                    is_alike || self.was_in_view(old)
                }
        };
        if targets.is_empty() {
            targets.extend(self.named(&claim.name)?.into_iter().find(is_meant));
        }
        targets.sort_by_key(|old| old.uid);
        targets.dedup_by_key(|old| old.uid);
        Ok(targets)
    }

    /// The user can call anything wrong; the assistant only its own word.
    fn retract(&self, id: &str, quotes: &[Redacted]) -> Result<Verdict> {
        let quote =
            quotes.iter().flat_map(|quote| Quote::find(quote, self.turns)).min_by_key(Quote::rank);
        let old = self.named(id)?.into_iter().find(|old| self.was_in_view(old));
        let Some((quote, old)) = quote.zip(old).filter(|(quote, old)| {
            quote.turn.time >= old.time
                && (quote.origin == Origin::User
                    || !old.origin.is_users_word() && !old.is_protected())
        }) else {
            return Ok(Verdict::Dropped(Flaw::NoQuote));
        };
        self.batch.because("called wrong in a conversation");
        let rationale =
            Some(Redacted::trusted(format!("called wrong in turn {}", quote.turn.uid.short())));
        self.batch
            .save_memory(&Memory { is_wrong: true, rationale, ..old.archived() })
            .map(|_| Verdict::Updated)
    }

    fn link(&self, [source, relation, target]: &[Redacted; 3]) -> Result<bool> {
        let end = |name: &Redacted| -> Result<End> {
            Ok(self
                .named(name)?
                .first()
                .map_or_else(|| End::Name(name.clone()), |memory| End::Memory(memory.uid)))
        };
        let first = self.work.first();
        let link = Link::normalised(
            &first.namespace,
            first.turn.project,
            end(source)?,
            relation,
            end(target)?,
        );
        self.batch.because("linked while distilling");
        // A link between two unknown names is evidence of nothing.
        let is_sound =
            link.source != link.target && link.source.memory().or(link.target.memory()).is_some();
        Ok(is_sound && self.batch.add_link(&link)?)
    }

    fn summarise(&self, text: &Redacted) -> Result<()> {
        let Some(StoredTurn { namespace, turn, .. }) = self.turns.last() else { return Ok(()) };
        if text.is_empty() || !has_only_numbers_of(text, self.material) {
            return Ok(());
        }
        let text = Redacted::trusted(clipped(text, MAX_SUMMARY_BYTES).into_owned());
        // It may have taken a name from a known memory, and must then go with that.
        let said = Gist::of(
            &self.turns.iter().map(|stored| &*stored.turn.text).collect::<Vec<_>>().join("\n"),
        );
        let sources = self.work.known.iter().filter(|known| {
            Gist::of(&known.full_text()).telling(|stem| !said.has(stem)).occurs_in(&text)
        });
        let fresh = Memory {
            project: turn.project,
            name: Some(Redacted::trusted(summary_name(turn.conversation))),
            confidence: 0.6,
            sources: sources.map(|known| known.uid).collect(),
            machine: turn.machine.clone(),
            branch: turn.branch.clone(),
            ..Memory::new(
                namespace,
                Details::Summary { conversation: turn.conversation },
                text,
                Origin::Assistant,
                turn.time,
            )
        };
        self.batch.because("summarised a conversation");
        let uid = self.work.summary.as_ref().map_or(fresh.uid, |old| old.uid);
        self.batch.save_memory(&Memory { uid, ..fresh }).map(drop)
    }
}
