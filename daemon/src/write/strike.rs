//! Cutting the sentences that hold or retell forgotten words out of the turns that stay.

use anyhow::Result;
use memd_proto::redact::Redacted;

use super::Batch;
use crate::model::{Evidence, Role, Uid};
use crate::store::StoredTurn;
use crate::text::{Gist, closest_sentence, sentences};

/// It has no word that could be found.
pub const GAP: &str = "[…]";

/// Tells the sentences that say a text back.
struct Retelling {
    whole: Gist,
    own: Gist,
    /// A pin or a turn shares words with much that is no retelling, so it takes more to count.
    is_common: bool,
}

impl Retelling {
    /// A word that the user `said` anyway proves nothing.
    fn of(text: &str, said: &Gist, is_common: bool) -> Self {
        Self {
            whole: Gist::of(text),
            own: Gist::of(text).telling(|stem| !said.has(stem)),
            is_common,
        }
    }

    fn is(&self, sentence: &str) -> bool {
        self.own.occurs_in(sentence)
            && (!self.is_common
                || Gist::of(sentence).without_framing().share_in(&self.whole) >= 0.5)
    }
}

impl Batch<'_> {
    pub(super) fn strike_replies(&self, prompt: &StoredTurn) -> Result<()> {
        if prompt.turn.role != Role::User {
            return Ok(());
        }
        let retelling = Retelling::of(&prompt.turn.text, &Gist::of(""), true);
        let replies = self.store.replies_to(prompt)?;
        replies.iter().try_for_each(|reply| self.strike_where(reply, |it| retelling.is(it)))
    }

    /// The replies to a turn say it back, or go on from its words.
    pub(super) fn strike_quote(&self, evidence: &Evidence, text: &str) -> Result<()> {
        let Some(stored) = self.store.turn_by_uid(evidence.turn)? else { return Ok(()) };
        let words = without_gaps(&evidence.quote);
        self.strike(&stored, stored.turn.text.match_indices(words).filter(|_| !words.is_empty()))?;
        let said = Gist::of(&stored.turn.text);
        let core = Gist::of(text).telling(|stem| said.has(stem));
        for reply in self.store.replies_to(&stored)? {
            let restating =
                [&evidence.quote, text].map(|words| closest_sentence(&reply.turn.text, words));
            self.strike_where(&reply, |sentence| {
                restating.contains(&Some(sentence)) || core.occurs_in(sentence)
            })?;
        }
        Ok(())
    }

    /// So do the replies in conversations that were given the record.
    pub(super) fn strike_echoes(&self, record: Uid, texts: &[&str], is_common: bool) -> Result<()> {
        for (conversation, _) in self.store.conversations_given(record)? {
            let (prompts, replies): (Vec<_>, Vec<_>) = self
                .store
                .turns_in(conversation)?
                .into_iter()
                .partition(|it| it.turn.role == Role::User);
            let said =
                Gist::of(&prompts.iter().map(|it| &*it.turn.text).collect::<Vec<_>>().join("\n"));
            let retelling = Retelling::of(&texts.join("\n"), &said, is_common);
            let retells = |sentence: &str| retelling.is(sentence);
            replies.iter().try_for_each(|reply| self.strike_where(reply, retells))?;
            if let Some(any) = prompts.iter().chain(&replies).next() {
                let summaries = self.store.summaries(&any.namespace, any.turn.conversation)?;
                let mut retelling = summaries
                    .iter()
                    .filter(|summary| !is_common || sentences::of(&summary.text).any(retells));
                retelling.try_for_each(|summary| self.forget_memory(summary))?;
            }
        }
        Ok(())
    }

    fn strike_where(&self, stored: &StoredTurn, applies: impl Fn(&str) -> bool) -> Result<()> {
        let Some(now) = self.store.turn(stored.row)? else { return Ok(()) };
        let text = &*now.turn.text;
        let sentences = sentences::of(text).map(str::trim).filter(|it| applies(it));
        let sentences = sentences.map(without_gaps).filter(|it| !it.is_empty());
        let places = sentences.map(|it| (it.as_ptr().addr() - text.as_ptr().addr(), it));
        self.strike(&now, places)
    }

    /// Cuts out each sentence that holds the words at these offsets, as the rest of it would give them away.
    fn strike<'t>(
        &self,
        stored: &'t StoredTurn,
        places: impl Iterator<Item = (usize, &'t str)>,
    ) -> Result<()> {
        let old = &*stored.turn.text;
        let (mut kept, mut cut, mut end) = (String::new(), Vec::new(), 0);
        for (at, words) in places {
            if at + words.len() <= end {
                continue;
            }
            let sentence = sentences::around(old, at..at + words.len());
            if sentence.start >= end {
                kept.extend([&old[end..sentence.start], GAP]);
            }
            cut.push((&old[sentence.clone()], words));
            end = end.max(sentence.end);
        }
        if cut.is_empty() {
            return Ok(());
        }
        self.rewrite_turn(stored, &Redacted::trusted(kept + &old[end..]))?;
        self.store.note_erasure(stored.turn.uid)?;
        self.erasure.borrow_mut().cut_turns.insert(stored.turn.uid);
        self.bury_text(stored.turn.fingerprint())?;
        self.forget_summaries(stored)?;
        // Another memory may quote the same sentence.
        let strike = |evidence: &mut Evidence| {
            for &(sentence, words) in &cut {
                let rest = if sentence.contains(&*evidence.quote) {
                    GAP.into()
                } else {
                    evidence.quote.replace(sentence, GAP)
                };
                evidence.quote = Redacted::trusted(rest.replace(words, GAP));
                evidence.urls.retain(|url| !sentence.contains(&**url));
            }
        };
        for other in self.store.memories_quoting(stored.row)? {
            self.edit_quotes(other.uid, |quotes| {
                quotes.iter_mut().filter(|it| it.turn == stored.turn.uid).for_each(strike)
            })?;
        }
        Ok(())
    }
}

fn without_gaps(words: &str) -> &str {
    words.trim_matches(|c: char| GAP.contains(c) || c.is_whitespace())
}
