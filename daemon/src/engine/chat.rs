//! Recall and capture for a client that sends its history with each prompt.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::Result;
use memd_proto::message::Caller;
use serde_json::{Value, json};

use super::inject::{Limits, block};
use super::{Engine, Found};
use crate::capture::is_internal_prompt;
use crate::capture::pushed::{self, Push, Said};
use crate::config::{Proxy, Recall};
use crate::model::{Actor, Role, Uid};
use crate::store::Usage;
use crate::text::{Gist, cues, token_estimate};
use crate::write::Desk;

/// Older messages of a request are not looked up, and may be recalled.
const LOOKED_UP: usize = 200;

#[derive(Clone)]
pub struct Chat {
    pub caller: Caller,
    said: Vec<Said>,
    /// For each of `said`, its place among the request's messages.
    places: Vec<usize>,
    pub given: Vec<Found>,
}

impl Chat {
    pub fn new(caller: Caller, messages: &[Value]) -> Self {
        let (mut said, mut places) = (Vec::new(), Vec::new());
        for (place, spoken) in
            messages.iter().enumerate().filter_map(|(at, it)| Some((at, pushed::spoken(it)?)))
        {
            pushed::add_to_chat(&mut said, &caller, spoken);
            places.resize(said.len(), place);
        }
        Self { caller, said, places, given: Vec::new() }
    }

    /// The user's latest words, and their place among the request's messages.
    pub fn prompt(&self) -> Option<(usize, &str)> {
        let at = self.said.iter().rposition(|said| said.role == Role::User)?;
        Some((self.places[at], &self.said[at].text))
    }

    pub fn add_reply(&mut self, message: &Value) {
        let reply = json!({"role": "assistant", "content": message["content"]});
        if let Some(spoken) = pushed::spoken(&reply) {
            pushed::add_to_chat(&mut self.said, &self.caller, spoken);
        }
    }

    /// The turns that its messages are stored as.
    pub fn turns(&self) -> impl DoubleEndedIterator<Item = Uid> {
        self.said.iter().map(|said| said.uid)
    }
}

impl Engine {
    /// Fills `chat.given`. `is_sent` says which of the request's messages the model gets.
    pub fn recall_for(
        &self,
        chat: &mut Chat,
        settings: Recall,
        is_sent: impl Fn(usize) -> bool,
    ) -> Result<()> {
        let Some((_, prompt)) =
            chat.prompt().filter(|(_, text)| settings.top_k > 0 && !is_internal_prompt(text))
        else {
            return Ok(());
        };
        let (store, place) = (self.reader.lock(), self.place(&chat.caller));
        let given = store.atomically(|| {
            let mut view = self.injection_view(&store, &chat.caller.namespace, &place)?;
            let sent = chat.said.iter().zip(&chat.places).filter(|(_, place)| is_sent(**place));
            for (age, (said, _)) in sent.rev().take(LOOKED_UP).enumerate() {
                let by_words = || {
                    anyhow::Ok(store.sighted_turn(said.signs[0], said.uid)?.map(|(row, ..)| row))
                };
                let Some(row) =
                    store.turn_row(said.uid)?.map_or_else(by_words, |row| Ok(Some(row)))?
                else {
                    continue;
                };
                view.own_turns.push(row);
                // Whoever sends a prompt again did not want its reply.
                if let Some(prompt) = (age == 0).then(|| store.turn(row)).transpose()?.flatten() {
                    view.own_turns.extend(store.replies_to(&prompt)?.iter().map(|reply| reply.row));
                }
            }
            view.own_turns.sort_unstable();
            let (tokens, hits) = (settings.budget_tokens as usize, settings.top_k as usize);
            let limits = Limits { tokens, hits, is_full_context: false, explains: true, settings };
            // The client's history lacks what was injected, so "go on" needs it again.
            let mut prompts = chat.said.iter().rev().filter(|said| said.role == Role::User);
            let asked = prompts.find(|said| !cues::is_trivial(&said.text));
            self.choose(
                &store,
                &view,
                &place,
                asked.map_or(prompt, |said| &said.text),
                &limits,
                &|_| false,
            )
        })?;
        let conversation = pushed::chat(&chat.caller, self.clock.now()).uid;
        self.note_injection(
            &chat.caller.namespace,
            pushed::PROXY,
            Some((conversation, prompt)),
            &given,
        );
        chat.given = given;
        Ok(())
    }

    /// Stores what is new in it, without holding up its reply.
    pub fn capture_chat(self: &Arc<Self>, chat: Chat, settings: &Proxy) {
        let (engine, time, max_turns) = (self.clone(), self.clock.now(), settings.max_entries);
        let (conversation, place) = (pushed::chat(&chat.caller, time), self.place(&chat.caller));
        let mut push =
            Push { conversation, place, time, messages: chat.said, is_to_distil: settings.distils };
        self.writer.start(move |desk: &mut Desk| {
            let injected =
                Gist::of(&chat.given.iter().map(|it| &*it.text).collect::<Vec<_>>().join("\n"));
            if let Some(reply) = push.messages.last_mut().filter(|it| it.role == Role::Assistant) {
                reply.is_echo = !injected.is_empty() && Gist::of(&reply.text).is_echo_of(&injected);
            }
            desk.batch(Actor::Agent, "captured", |batch| {
                let injected_tokens = token_estimate(&block(&chat.given)) as i64;
                batch
                    .store
                    .add_usage(time.date(), Usage { injected_tokens, ..Usage::default() })?;
                for found in &chat.given {
                    batch.store.add_injection(push.conversation.uid, found.id, None)?;
                }
                push.store_chat(batch, max_turns)
            })?;
            engine.distiller.wake.notify_one();
            Ok(())
        });
    }

    /// Goes up whenever something is forgotten.
    pub fn erasures(&self) -> u64 {
        self.erasures.load(Ordering::Relaxed)
    }
}
