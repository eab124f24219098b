//! What a conversation is given at each of its events: the brief, what fits a prompt, or a lesson.

use anyhow::Result;

use super::Engine;
use super::inject::{Limits, block};
use crate::capture::{self, Adapter, Event, Note, Phase};
use crate::model::{Conversation, Kind};
use crate::text::{cues, token_estimate};

impl Engine {
    /// The text, and what to remember once the host has it.
    pub(super) fn context_for(
        &self,
        adapter: &Adapter,
        event: &Event,
        conversation: &Conversation,
    ) -> Result<(String, Vec<Note>)> {
        let text = match event.phase {
            Phase::Prompt => event.prompt(adapter),
            _ => event.text.clone(),
        };
        let text = text.unwrap_or_default();
        if capture::is_internal_prompt(&text) {
            return Ok(Default::default());
        }
        let (settings, store, uid) = (self.config().recall, self.reader.lock(), conversation.uid);
        let (brief, hits) = store.atomically(|| {
            let began_in = || store.conversation_folder(uid).ok().flatten();
            let place = self.recorder.locator.locate_moved(began_in, event.folder.as_ref());
            let mut view = self.injection_view(&store, &conversation.namespace, &place)?;
            view.own_conversation = store.conversation_row(uid)?;
            let given = if adapter.keeps_context {
                self.recorder.inbox.injected(&store, uid)?
            } else {
                Default::default()
            };
            let mut left = (settings.conversation_tokens.saturating_sub(given.values().sum())
                as usize)
                .min(adapter.max_context_bytes / 4);

            // The conversation's own uid among what it was given says that it has had its brief.
            let is_brief_due = !given.contains_key(&uid)
                && match event.phase {
                    Phase::Start | Phase::Compacted => true,
                    Phase::Prompt if !adapter.injects_at_start && wants_brief(&text) => {
                        adapter.keeps_context
                            || view
                                .own_conversation
                                .map_or(Ok(true), |row| store.is_in_first_exchange(row))?
                    }
                    _ => false,
                };
            let tokens = left.min(settings.brief_tokens as usize);
            let mut brief = is_brief_due
                .then(|| {
                    self.briefing(&store, &view, &place, tokens, &|uid| given.contains_key(&uid))
                })
                .transpose()?;
            left =
                left.saturating_sub(token_estimate(&block(brief.as_deref().unwrap_or_default())));

            let is_in_brief = |uid| brief.iter().flatten().any(|it| it.id == uid && !it.excerpt);
            let is_given = |uid| given.contains_key(&uid) || is_in_brief(uid);
            let tokens = left.min(settings.budget_tokens as usize);
            let hits = match event.phase {
                Phase::Prompt => {
                    let limits = Limits {
                        tokens,
                        hits: settings.top_k as usize,
                        is_full_context: false,
                        explains: true,
                        settings,
                    };
                    self.choose(&store, &view, &place, &text, &limits, &is_given)?
                }
                Phase::Failure => self.lessons(&store, &view, &place, &text, tokens, &is_given)?,
                _ => Vec::new(),
            };
            brief
                .iter_mut()
                .for_each(|brief| brief.retain(|it| hits.iter().all(|hit| hit.id != it.id)));
            Ok((brief, hits))
        })?;

        let (has_brief, mut found) = (brief.is_some(), brief.unwrap_or_default());
        let brief_count = found.len();
        found.extend(hits);
        let context = block(&found);
        if event.phase == Phase::Prompt || !found.is_empty() {
            let prompt = Some((uid, &*text)).filter(|_| event.phase == Phase::Prompt);
            self.note_injection(&conversation.namespace, adapter.name, prompt, &found);
        }
        // The frame's cost is shared out, so that the conversation's cap counts all that was sent.
        let tokens = token_estimate(&context).div_ceil(found.len().max(1)) as u32;
        let (mut notes, mut glimpsed_tokens) = (Vec::new(), 0);
        for (at, found) in found.iter().enumerate() {
            if at < brief_count && found.kind == Kind::Turn && event.phase != Phase::Prompt {
                glimpsed_tokens += tokens;
                notes.push(Note::Glimpsed { conversation: uid, record: found.id });
            } else {
                notes.push(Note::Injected { conversation: uid, record: found.id, tokens });
            }
        }
        notes.extend(has_brief.then_some(Note::Injected {
            conversation: uid,
            record: uid,
            tokens: glimpsed_tokens,
        }));
        Ok((context, notes))
    }
}

/// A greeting or a slash command can wait, but "continue" is what the brief is for.
fn wants_brief(prompt: &str) -> bool {
    let asks_to_go_on = || {
        ["continue", "go on", "keep going", "proceed", "weiter"]
            .iter()
            .any(|words| prompt.to_lowercase().contains(words))
    };
    !cues::is_trivial(prompt) || asks_to_go_on()
}
