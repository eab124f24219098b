//! Answering a host's hook.

use std::time::Duration;

use anyhow::{Context, Result};
use memd_proto::host::{EMPTY_ANSWER, Wiring};
use memd_proto::message::{Caller, Hook};
use memd_proto::spool::HookCall;
use tokio::time::timeout;
use tracing::warn;

use super::Engine;
use super::search::projects_at;
use crate::capture::health::Silence;
use crate::capture::{self, Adapter, Answer, Event, Note, Phase};
use crate::model::Uid;
use crate::project::Place;
use crate::recall::Projects;

const NOTES_WAIT: Duration = Duration::from_millis(200);

/// A hook's answer, and what to remember once the host has it.
pub struct Answered {
    pub output: String,
    notes: Vec<Note>,
    /// Its repository may have changed.
    folder_to_check: Option<String>,
}

impl Engine {
    /// An error means that the call is not kept, so the client must spool it.
    pub async fn hook(&self, caller: Caller, hook: &Hook) -> Result<Answered> {
        let mut answered =
            Answered { output: EMPTY_ANSWER.into(), notes: Vec::new(), folder_to_check: None };
        let adapter = capture::adapter(&hook.host).context("this memd does not know the host")?;
        let mut call =
            HookCall { is_answered: true, ..HookCall::new(hook, caller, self.clock.now_ms())? };
        let Some(event) = Event::of(adapter, &call) else { return Ok(answered) };
        let conversation = self.recorder.conversation_of(
            &self.reader.lock(),
            adapter,
            &call,
            &event,
            &self.config(),
        )?;
        // Before this call is stored, which would hide the silence that came before it.
        let is_start = self.is_start(adapter, &event, conversation.uid);
        let start_place = is_start.then(|| self.recorder.locator.locate(event.folder.as_ref()));
        let mut warning = match &start_place {
            Some(place) => self.warnings_at_start(adapter, &call, place).await,
            None => String::new(),
        };
        if capture::is_kept_out(&call.switches, &self.config()) {
            call.drop_words();
        }
        // The client's spool is on the same disk, and recall needs none.
        if let Err(error) = self.recorder.inbox.journal(&call)
            && is_start
            && warning.is_empty()
        {
            warning = format!("memd can't store new turns: {error:#}.");
        }

        if event.phase == Phase::Compacted {
            self.recorder.inbox.note([Note::Compacted { conversation: conversation.uid }]);
        }
        if let Some(place) = start_place {
            // A first reading of many notes goes on without the hook.
            let _ =
                timeout(NOTES_WAIT, self.visit_team_notes(&conversation.namespace, place, false))
                    .await;
        }
        let mut context = String::new();
        if event.takes_context {
            match self.context_for(adapter, &event, &conversation) {
                Ok(recalled) => (context, answered.notes) = recalled,
                Err(error) => warn!(cause = format!("{error:#}"), "recall failed"),
            }
        }
        answered.folder_to_check =
            matches!(event.phase, Phase::Start | Phase::Stop).then_some(event.folder);
        answered.output = adapter
            .answer(&call, &Answer { phase: event.phase, context: &context, warning: &warning });
        Ok(answered)
    }

    fn is_start(&self, adapter: &Adapter, event: &Event, conversation: Uid) -> bool {
        let is_new = || matches!(self.reader.lock().conversation_row(conversation), Ok(None));
        event.phase == Phase::Start
            || event.phase == Phase::Prompt && !adapter.has_start_event && is_new()
    }

    /// Called after the answer is sent: waking the writer earlier would cost the hook time.
    pub fn after_hook(&self, answered: Answered, was_delivered: bool) {
        if was_delivered {
            self.recorder.inbox.note(answered.notes);
        }
        self.has_mail.notify_one();
        if let Some(Err(error)) = answered
            .folder_to_check
            .map(|folder| self.check_repository(&self.recorder.locator.locate(folder.as_ref())))
        {
            warn!(cause = format!("{error:#}"), "a repository was not checked");
        }
    }

    async fn warnings_at_start(&self, adapter: &Adapter, call: &HookCall, place: &Place) -> String {
        let warnings = async {
            let mut warnings = self.warnings(&self.reader.lock())?;
            warnings.extend(self.warn_of_new_remote(place)?);
            warnings.extend(self.check_wired_hosts(adapter, call).await?);
            anyhow::Ok(warnings)
        };
        warnings
            .await
            .inspect_err(|error| warn!(cause = format!("{error:#}"), "the health check failed"))
            .unwrap_or_default()
            .join(" ")
    }

    fn warn_of_new_remote(&self, place: &Place) -> Result<Option<String>> {
        let store = self.reader.lock();
        let (Projects::Unknown, Some(identity)) = (projects_at(&store, place)?, &place.identity)
        else {
            return Ok(None);
        };
        Ok(identity.former_self(|alias| store.projects_with_alias(alias))?.map(|former| {
            format!(
                "This repository's remote has changed, so memd takes it for a new project. \
                 `memctl search --project {}` finds what was said in it before.",
                former.uid.short()
            )
        }))
    }

    /// Warns of the other hosts that have fallen silent, and catches up with this one if it had.
    async fn check_wired_hosts(&self, adapter: &Adapter, call: &HookCall) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for silence in self.silences().await? {
            let key = format!("{} was silent", silence.host.name);
            let is_this_host = silence.host.name == adapter.name;
            let was_silent = self.reader.lock().setting(&key)?.unwrap_or(false);
            let warning = silence.warning().filter(|_| !is_this_host);
            // Without a sign of a break and its repair, a conversation without hooks was meant to be so.
            if is_this_host && (was_silent || silence.was_edited) {
                silence
                    .catch_up(call.time_ms)
                    .try_for_each(|missed| self.recorder.inbox.journal(&missed))?;
            }
            let is_silent = warning.is_some() || was_silent && !is_this_host;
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
            let silence =
                |wiring: &Wiring| Some(Silence::of(capture::adapter(&wiring.host)?, wiring, store));
            wirings.iter().filter_map(silence).collect()
        })
        .await
    }
}
