//! Answering a host's hook.

use anyhow::Result;
use memd_proto::host::{Answer, EMPTY_ANSWER, Wiring};
use memd_proto::message::{Caller, Hook};
use memd_proto::spool::HookCall;
use tracing::warn;

use super::Engine;
use super::inject::{Limits, block};
use crate::capture::health::Silence;
use crate::capture::{self, Event, Note, Phase};
use crate::model::Uid;
use crate::text::token_estimate;

/// A hook's answer, and what to remember once the host has it.
pub struct Answered {
    pub output: String,
    notes: Vec<Note>,
}

impl Engine {
    /// An error means that the call is not kept, so the client must spool it.
    pub async fn hook(&self, caller: Caller, hook: &Hook) -> Result<Answered> {
        let mut answered = Answered { output: EMPTY_ANSWER.into(), notes: Vec::new() };
        let call =
            HookCall { is_answered: true, ..HookCall::new(hook, caller, self.clock.now_ms())? };
        let Some(event) = Event::of(&call).filter(|_| !call.caller.internal) else {
            return Ok(answered);
        };
        let is_start = call.host.is_start(call.event.as_deref(), &call.payload);
        // Before this call is stored, which would hide the silence that came before it.
        let warning = if is_start && event.phase != Phase::Compacted {
            self.warnings_at_start(&call).await
        } else {
            String::new()
        };
        self.recorder.inbox.journal(&call)?;

        let conversation =
            capture::conversation(&call.caller.namespace, call.host, &event.conversation).uid;
        let mut context = String::new();
        match event.phase {
            Phase::Compacted => self.recorder.inbox.note([Note::Compacted { conversation }]),
            Phase::Prompt => match self.recall_for(&call, &event, conversation) {
                Ok(recalled) => (context, answered.notes) = recalled,
                Err(error) => warn!(cause = format!("{error:#}"), "recall failed"),
            },
            Phase::Start | Phase::Stop | Phase::Other => {}
        }
        answered.output =
            call.host.answer(&Answer { context: &context, warning: &warning, is_start });
        Ok(answered)
    }

    /// Called after the answer is sent: waking the writer earlier would cost the hook time.
    pub fn after_hook(&self, answered: Answered, was_delivered: bool) {
        if was_delivered {
            self.recorder.inbox.note(answered.notes);
        }
        self.has_mail.notify_one();
    }

    fn recall_for(
        &self,
        call: &HookCall,
        event: &Event,
        conversation: Uid,
    ) -> Result<(String, Vec<Note>)> {
        let Some(prompt) =
            event.prompt(call.host).filter(|prompt| !capture::is_internal_prompt(prompt))
        else {
            return Ok(Default::default());
        };
        let (adapter, settings, store) =
            (capture::adapter(call.host), self.config().recall, self.reader.lock());
        let found = store.atomically(|| {
            let began_in = || store.conversation_folder(conversation).ok().flatten();
            let place = self.recorder.locator.locate_moved(began_in, event.folder.as_ref());
            let mut view = self.injection_view(&store, &call.caller.namespace, &place)?;
            view.own_conversation = store.conversation_row(conversation)?;
            let given = if adapter.keeps_context {
                self.recorder.inbox.injected(&store, conversation)?
            } else {
                Default::default()
            };
            let left = settings.conversation_tokens.saturating_sub(given.values().sum());
            let tokens =
                (settings.budget_tokens.min(left) as usize).min(adapter.max_context_bytes / 4);
            let limits = Limits {
                tokens,
                hits: settings.top_k as usize,
                is_full_context: false,
                explains: false,
            };
            self.choose(&store, &view, &place, &prompt, &limits, &|uid| given.contains_key(&uid))
        })?;
        let context = block(&found);
        // The frame's cost is shared out, so that the conversation's cap counts all that was sent.
        let tokens = token_estimate(&context).div_ceil(found.len().max(1)) as u32;
        Ok((
            context,
            found
                .iter()
                .map(|found| Note::Injected { conversation, record: found.id, tokens })
                .collect(),
        ))
    }

    async fn warnings_at_start(&self, call: &HookCall) -> String {
        let warnings = async {
            let mut warnings = self.warnings(&self.reader.lock())?;
            warnings.extend(self.check_wired_hosts(call).await?);
            anyhow::Ok(warnings)
        };
        warnings
            .await
            .inspect_err(|error| warn!(cause = format!("{error:#}"), "the health check failed"))
            .unwrap_or_default()
            .join(" ")
    }

    /// Warns of the other hosts that have fallen silent, and catches up with this one if it had.
    async fn check_wired_hosts(&self, call: &HookCall) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for silence in self.silences().await? {
            let key = format!("{} was silent", silence.host.name());
            let was_silent = self.reader.lock().setting(&key)?.unwrap_or(false);
            let warning = silence.warning().filter(|_| silence.host != call.host);
            // Without a sign of a break and its repair, a conversation without hooks was meant to be so.
            if silence.host == call.host && (was_silent || silence.was_edited) {
                silence
                    .catch_up(&call.caller, call.time_ms)
                    .try_for_each(|missed| self.recorder.inbox.journal(&missed))?;
            }
            let is_silent = warning.is_some() || was_silent && silence.host != call.host;
            if is_silent != was_silent {
                self.writer.start(move |desk| desk.store.set_setting(&key, is_silent));
            }
            warnings.extend(warning);
        }
        Ok(warnings)
    }

    pub(super) async fn silences(&self) -> Result<Vec<Silence>> {
        let wirings = Wiring::read_all(&self.home.wirings());
        if wirings.is_empty() {
            return Ok(Vec::new());
        }
        self.read_apart(move |store| {
            wirings.iter().map(|wiring| Silence::of(wiring, store)).collect()
        })
        .await
    }
}
