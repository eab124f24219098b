//! The brief that opens a conversation, and the lesson that answers a failed tool call.

use std::path::Path;

use anyhow::Result;
use memd_proto::command::{Brief, Prefetch};
use memd_proto::message::Caller;

use super::inject::{inside_frame, within};
use super::notes::add_correction;
use super::{Engine, Found};
use crate::exchange::team;
use crate::model::{DAY_MS, Details, Kind, Memory, Moment, Role, Uid};
use crate::project::{Place, top_of};
use crate::recall::index::Index;
use crate::recall::index::layout::{Record, RecordId, ThreadId};
use crate::recall::{Projects, Query, Sight, View, rank};
use crate::store::{Store, StoredTurn};
use crate::text::{Gist, clipped, voice};

/// The latest of these are looked through for one in the same worktree.
const RECENT_CONVERSATIONS: usize = 12;
/// A conversation whose last hook is younger than this may still be at work.
const LIVE_MS: i64 = 15 * 60 * 1000;
const MAX_LIVE: usize = 2;
const MAX_OF_A_KIND: u32 = 3;
const MAX_TEAM_ENTRIES: usize = 2;
const TURN_BYTES: usize = 320;
const MAX_LESSONS: usize = 2;
/// How much of a symptom an error must hold, or the other way round.
const SAME_SYMPTOM: f32 = 0.6;
const SYMPTOM_LINES: usize = 4;

/// Where an earlier conversation got to.
struct Trail {
    thread: ThreadId,
    last: StoredTurn,
    host: String,
    is_same_worktree: bool,
    is_live: bool,
}

impl Engine {
    pub fn brief(&self, caller: &Caller, brief: Brief) -> Result<Vec<Found>> {
        let place = self.place(caller);
        let mut found = {
            let store = self.reader.lock();
            let view = self.injection_view(&store, &caller.namespace, &place)?;
            // Asked for, it is given even where conversations open without one.
            let tokens = self.config().recall.brief_tokens.max(self.config().recall.budget_tokens);
            store
                .atomically(|| self.briefing(&store, &view, &place, tokens as usize, &|_| false))?
        };
        for hit in self.prefetch(caller, &Prefetch { query: brief.task, ..Prefetch::default() })? {
            if found.iter().all(|known| known.id != hit.id) {
                found.push(hit);
            }
        }
        Ok(found)
    }

    pub(super) fn briefing(
        &self,
        store: &Store,
        view: &View,
        place: &Place,
        tokens: usize,
        is_given: &dyn Fn(Uid) -> bool,
    ) -> Result<Vec<Found>> {
        let index = self.index.read();
        let sight = Sight::new(&index, view);
        let whole = |id: RecordId| Found::of_passage(store, &index, index.record(id).first_passage);
        let pinned = index.summary.pins.iter().rev().filter(|&&id| sight.sees(id)).take(tokens / 8);
        let mut pins =
            pinned.filter_map(|&id| whole(id).transpose()).collect::<Result<Vec<_>>>()?;

        let mut found = Vec::new();
        if let Projects::One(project) = view.projects {
            found = handoff(store, &sight, view, place, self.clock.now_ms())?;
            found.extend(latest_team_log(store, &view.namespace, project, self.clock.now())?);
            for kind in [Kind::Decision, Kind::Failure] {
                let latest =
                    store.latest_memories(&view.namespace, project, kind, MAX_OF_A_KIND)?;
                for id in latest.into_iter().filter_map(|row| index.memory_record(row)) {
                    found.extend(
                        whole(id)?.filter(|it| !it.pinned && !sight.is_from_own_conversation(id)),
                    );
                }
            }
        }
        for list in [&mut pins, &mut found] {
            list.iter_mut().try_for_each(|found| add_correction(store, found))?;
            list.retain(|found| !found.outdated && !is_given(found.id));
            self.annotate(store, view, place, list)?;
        }
        Ok(within(inside_frame(tokens), pins, found))
    }

    /// The past failures whose symptom is this error.
    pub(super) fn lessons(
        &self,
        store: &Store,
        view: &View,
        place: &Place,
        error: &str,
        tokens: usize,
        is_given: &dyn Fn(Uid) -> bool,
    ) -> Result<Vec<Found>> {
        let (index, weights, now) = (self.index.read(), self.weights.read(), self.clock.now());
        let view = View { kinds: vec![Kind::Failure], ..view.clone() };
        // A symptom is known by its words.
        let query = Query { probe: None, ..Query::new(&index, error, now.date(), &weights) };
        let hits = rank(&Sight::new(&index, &view), &query, &weights, MAX_LESSONS, now.ms);
        // Without the tool and its target, which a symptom rarely names, and the words that any error has.
        let (call, message) = error.split_once(": ").unwrap_or(("", error));
        let lines: Vec<_> = message.lines().filter(|line| !line.trim().is_empty()).collect();
        // A long output holds many words by chance, so a symptom must be in one place.
        let parts = lines.windows(lines.len().clamp(1, SYMPTOM_LINES)).filter(|_| !hits.is_empty());
        let parts: Vec<_> = parts
            .map(|part| Gist::of(&format!("{call}\n{}", part.join("\n"))).without_framing())
            .collect();
        let message = Gist::of(message).telling(|stem| !matches!(stem, "exit" | "code" | "found"));
        let mut found = Vec::new();
        for hit in hits.iter().take(2 * MAX_LESSONS) {
            let Some(memory) = store.memory(index.record(hit.record).row)? else { continue };
            let symptom = Gist::of(&memory.text).without_framing();
            let fits = parts.iter().any(|part| symptom.share_in(part) >= SAME_SYMPTOM)
                || message.len() >= 2 && message.share_in(&symptom) >= SAME_SYMPTOM;
            if fits
                && !is_given(memory.uid)
                && matches!(&memory.details, Details::Failure { resolution, .. } if !resolution.is_empty())
            {
                found.push(Found {
                    via: Some("this error was seen before".into()),
                    ..Found::of_memory(&memory)
                });
            }
        }
        found.truncate(MAX_LESSONS);
        found.iter_mut().try_for_each(|found| add_correction(store, found))?;
        self.annotate(store, &view, place, &mut found)?;
        Ok(within(inside_frame(tokens), Vec::new(), found))
    }
}

/// The last entries of the team's daily logs, if they are from this week.
fn latest_team_log(
    store: &Store,
    namespace: &str,
    project: Uid,
    now: Moment,
) -> Result<Vec<Found>> {
    let day = |back: i64| {
        format!("{}/daily/{}", team::FOLDER, Moment { ms: now.ms - back * DAY_MS, ..now }.date())
    };
    let mut entries = store.memories_named_between(namespace, project, &day(7), &day(0))?;
    entries.retain(Memory::is_current);
    let shortened = |found: Found| Found {
        excerpt: found.text.len() > TURN_BYTES,
        text: clipped(&found.text, TURN_BYTES).into_owned(),
        ..found
    };
    Ok(entries.iter().rev().take(MAX_TEAM_ENTRIES).map(Found::of_memory).map(shortened).collect())
}

/// Where the last conversation stopped, and what others are at work on.
fn handoff(
    store: &Store,
    sight: &Sight,
    view: &View,
    place: &Place,
    now_ms: i64,
) -> Result<Vec<Found>> {
    let (mut trails, branch) = (trails(store, sight, view, place, now_ms)?, place.branch());
    trails.sort_by_key(|trail| {
        (
            !trail.is_same_worktree || trail.last.turn.branch != branch,
            trail.last.turn.branch != branch,
        )
    });
    let is_elsewhere = |trail: &&Trail| trail.is_live && !trail.is_same_worktree;
    let mut found = Vec::new();
    if let Some(trail) = trails.iter().find(|trail| !is_elsewhere(trail)) {
        let caveat =
            if trail.is_live { ", which may still be running as another agent's" } else { "" };
        found = ending(
            store,
            sight.index,
            trail,
            &format!("last conversation here, in {}{caveat}", trail.host),
        )?;
    }
    for trail in trails.iter().filter(is_elsewhere).take(MAX_LIVE) {
        let label = format!(
            "someone else's live work, in {} in another worktree: not yours to continue",
            trail.host
        );
        found.extend(ending(store, sight.index, trail, &label)?.into_iter().take(1));
    }
    Ok(found)
}

/// Latest first.
fn trails(
    store: &Store,
    sight: &Sight,
    view: &View,
    place: &Place,
    now_ms: i64,
) -> Result<Vec<Trail>> {
    let index = sight.index;
    let is_ours = |id: &ThreadId| {
        let thread = &index.threads[*id as usize];
        thread.conversation != 0
            && thread.word_count > 0
            && sight.sees_thread(*id)
            && index.summary.scopes[thread.scope as usize].namespace == view.namespace
    };
    let ended_ms = |id: ThreadId| {
        std::cmp::Reverse((index.record(index.threads[id as usize].last_record).time_ms, id))
    };
    let mut threads: Vec<_> =
        (0..index.threads.len() as ThreadId).filter(is_ours).map(|id| (ended_ms(id), id)).collect();
    if threads.len() > RECENT_CONVERSATIONS {
        threads.select_nth_unstable(RECENT_CONVERSATIONS);
        threads.truncate(RECENT_CONVERSATIONS);
    }
    threads.sort_unstable();

    let (mut trails, worktree) = (Vec::new(), top_of(place.folder()));
    for (_, thread) in threads {
        // One that only said hello has nothing to hand over.
        let Some(last) = latest_turn(store, index, thread, Role::User)? else { continue };
        let (conversation, state) =
            (store.conversation(last.conversation_row)?, store.transcript(last.conversation_row)?);
        let elsewhere =
            state.as_ref().and_then(|state| top_of(Path::new(&state.folder))?.canonicalize().ok());
        trails.push(Trail {
            thread,
            host: conversation.map(|it| it.host).unwrap_or_default(),
            is_same_worktree: elsewhere.is_none_or(|top| Some(top.as_path()) == worktree),
            is_live: state
                .is_some_and(|state| !state.has_ended && now_ms - state.last_hook_ms < LIVE_MS),
            last,
        });
    }
    Ok(trails)
}

/// The conversation's summary, if it has one that is up to date; else the last thing asked and the last reply.
fn ending(store: &Store, index: &Index, trail: &Trail, label: &str) -> Result<Vec<Found>> {
    let StoredTurn { namespace, turn: asked, row, .. } = &trail.last;
    let summaries = store.summaries(namespace, asked.conversation)?.into_iter();
    let summary = summaries
        .filter(|it| it.is_current() && !it.is_outdated)
        .find(|it| it.project == asked.project);
    let mut found: Vec<_> = summary.iter().map(Found::of_memory).collect();
    if summary.is_none_or(|summary| summary.time < asked.time) {
        let reply = latest_turn(store, index, trail.thread, Role::Assistant)?
            .filter(|reply| reply.row > *row);
        found.extend([&trail.last].into_iter().chain(&reply).map(Found::of_turn).map(
            |mut found| {
                (found.excerpt, found.text) =
                    (found.text.len() > TURN_BYTES, clipped(&found.text, TURN_BYTES).into_owned());
                found
            },
        ));
    }
    Ok(found.into_iter().map(|found| Found { via: Some(label.into()), ..found }).collect())
}

/// Of the thread's last few in this role, the latest that says something and has not been overtaken.
fn latest_turn(
    store: &Store,
    index: &Index,
    thread: ThreadId,
    role: Role,
) -> Result<Option<StoredTurn>> {
    let last = index.records.get(index.threads[thread as usize].last_record as usize);
    let is_sound = |record: &&Record| {
        record.has(Record::FROM_USER) == (role == Role::User)
            && !record.has(Record::IS_NOISE)
            && record.passages().all(|id| index.passages[id as usize].is_outdated == 0)
    };
    for record in std::iter::successors(last, |record| index.records.get(record.previous as usize))
        .take(40)
        .filter(is_sound)
    {
        if let Some(stored) =
            store.turn(record.row)?.filter(|it| !voice::is_small_talk(&it.turn.text))
        {
            return Ok(Some(stored));
        }
    }
    Ok(None)
}
