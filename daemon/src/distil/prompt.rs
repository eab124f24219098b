//! One batch: its turns, the memories that bear on them, and the question to the LLM.

use anyhow::Result;
use serde_json::{Value, json};

use super::{json, reply};
use crate::config::{Llm, Recall};
use crate::llm::{self, Question};
use crate::model::{Kind, Memory, Moment, Role, Turn, Uid, taxonomy};
use crate::recall::{Projects, Purpose, Query, Sight, View, Weights, rank};
use crate::store::{RowId, StoredTurn, Waiting};
use crate::text::{clipped, cues, voice};
use crate::write::Desk;

const MAX_BATCH_BYTES: usize = 24_000;
const MAX_BATCH_TURNS: u32 = 200;
/// Only these go into the prompt, so its cost does not grow with the store.
const MAX_KNOWN: usize = 16;
const MAX_FAILED_TOOLS: usize = 4;

pub struct Work {
    /// Never empty, and all of one project.
    pub turns: Vec<StoredTurn>,
    /// The turn before them, which they may answer.
    pub earlier: Option<StoredTurn>,
    pub known: Vec<Memory>,
    pub summary: Option<Memory>,
    /// `None` if the turns are not worth a token.
    pub question: Option<Question>,
    /// The desk's count when this was gathered.
    pub erasures: u64,
}

impl Work {
    /// The conversation's next batch, small enough for one call within `max_tokens` if it can be.
    pub fn gather(
        desk: &Desk,
        waiting: &Waiting,
        llm: &Llm,
        max_tokens: i64,
    ) -> Result<Option<Self>> {
        let mut turns =
            desk.store.pending_turns(waiting.conversation, waiting.last_turn, MAX_BATCH_TURNS)?;
        let Some(project) = turns.first().map(|first| first.turn.project) else { return Ok(None) };
        // A batch that keeps failing may be too long for the model.
        let halvings =
            waiting.retry.as_ref().map_or(0, |retry| retry.failures.saturating_sub(2).min(3));
        let mut bytes = 0;
        let fits = |stored: &&StoredTurn| {
            bytes += line(&stored.turn).to_string().len();
            bytes <= MAX_BATCH_BYTES >> halvings && stored.turn.project == project
        };
        turns.truncate(turns.iter().take_while(fits).count().max(1));
        loop {
            let work = Self::of(desk, turns)?;
            let is_too_long = |question| llm::expected_tokens(llm, question) > max_tokens;
            if work.turns.len() == 1 || !work.question.as_ref().is_some_and(is_too_long) {
                return Ok(Some(work));
            }
            turns = work.turns;
            turns.truncate(turns.len() / 2);
        }
    }

    fn of(desk: &Desk, turns: Vec<StoredTurn>) -> Result<Self> {
        let (first, erasures) =
            (&turns[0], desk.erasures.load(std::sync::atomic::Ordering::Relaxed));
        let earlier = desk.store.turns_preceding(first, 1)?.pop();
        let earlier = earlier.filter(|it| {
            it.turn.project == first.turn.project && !it.turn.is_wrong && !it.turn.is_echo
        });
        let told = worth_telling(earlier.as_ref().map(|it| &it.turn), &turns);
        if told.is_empty() {
            return Ok(Self {
                turns,
                earlier,
                known: Vec::new(),
                summary: None,
                question: None,
                erasures,
            });
        }
        let summaries = desk.store.summaries(&first.namespace, first.turn.conversation)?;
        let summary =
            summaries.into_iter().find(|it| it.is_current() && it.project == first.turn.project);
        let known = related_memories(
            desk,
            first,
            earlier.iter().map(|it| &it.turn).chain(told.iter().copied()),
        )?;

        let instructions = include_str!("prompts/extract.txt")
            .replace("{fact_categories}", &taxonomy::categories(Kind::Fact).join(", "))
            .replace("{topics}", &taxonomy::categories(Kind::Episode).join(", "))
            .replace("{learning_categories}", &taxonomy::categories(Kind::Learning).join(", "))
            .replace("{relations}", &taxonomy::relations().collect::<Vec<_>>().join(", "));
        let before = earlier.iter().map(|it| json!({"role": it.turn.role, "earlier": true, "text": ends_of(&it.turn.text, 600)}));
        let sections = [
            (
                "Known memories",
                known.iter().map(|memory| json::shown(memory, &memory.label())).collect(),
            ),
            ("Summary so far", summary.iter().map(|summary| json!(summary.text)).collect()),
            ("Conversation", before.chain(told.into_iter().map(line)).collect()),
        ];
        let question = Some(Question::new(&instructions, &sections, reply::schema()));
        Ok(Self { turns, earlier, known, summary, question, erasures })
    }

    pub fn first(&self) -> &StoredTurn {
        &self.turns[0]
    }
}

/// Without small talk and the replies to it, and without a bare "ok" that no long reply stands next to.
fn worth_telling<'a>(earlier: Option<&'a Turn>, turns: &'a [StoredTurn]) -> Vec<&'a Turn> {
    const CHATTY_BYTES: usize = 400;
    let mut told = Vec::new();
    let exchanges = turns.chunk_by(|_, next| next.turn.role == Role::Assistant);
    for exchange in exchanges {
        let is_chat =
            exchange[0].turn.role == Role::User && voice::is_small_talk(&exchange[0].turn.text);
        let says_much = |turn: &Turn| match turn.role {
            Role::User => !is_chat && !cues::is_trivial(&turn.text),
            Role::Assistant => turn.text.len() > if is_chat { CHATTY_BYTES } else { 80 },
        };
        let turns = exchange.iter().map(|stored| &stored.turn).filter(|turn| !turn.is_wrong);
        // A "yes" to a question is an answer.
        let answers = !is_chat
            && told.last().copied().or(earlier).is_some_and(|last| last.text.ends_with('?'));
        if answers || turns.clone().any(says_much) {
            told.extend(turns);
        }
    }
    told
}

fn line(turn: &Turn) -> Value {
    let date = turn.time.date().strftime("%A %Y-%m-%d").to_string();
    let text = ends_of(&turn.text, if turn.role == Role::User { 6000 } else { 2400 });
    let mut line = json!({"role": turn.role, "date": date, "text": text});
    if let Some(speaker) = &turn.speaker {
        line["speaker"] = json!(speaker);
    }
    let failed = turn.tools.iter().filter_map(|call| {
        Some(format!("{} {}: {}", call.tool, clipped(&call.target, 80), call.error.as_ref()?))
    });
    let failed: Vec<_> = failed.take(MAX_FAILED_TOOLS).collect();
    if !failed.is_empty() {
        line["failed_tools"] = json!(failed);
    }
    line
}

/// The middle of a long turn is mostly code or a paste.
fn ends_of(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.into();
    }
    let (head, tail) =
        (text.floor_char_boundary(limit * 2 / 3), text.ceil_char_boundary(text.len() - limit / 3));
    format!("{} […] {}", &text[..head], &text[tail..])
}

/// The memories that the turns would have been given: private ones stay out of a project's prompts.
fn related_memories<'a>(
    desk: &Desk,
    first: &StoredTurn,
    turns: impl Iterator<Item = &'a Turn>,
) -> Result<Vec<Memory>> {
    let mut found = Vec::new();
    for turn in turns {
        // A long turn's subjects would crowd each other out of one query.
        let parts =
            turn.text.split_inclusive(['\n', '!', '?']).flat_map(|part| part.split_inclusive(". "));
        let sentences =
            parts.filter(|part| turn.role == Role::User && part.len() < turn.text.len()).take(8);
        for text in [&*turn.text].into_iter().chain(sentences) {
            let rows = similar(desk, &first.namespace, first.turn.project, text, turn.time);
            found.extend(rows.into_iter().zip(2 * usize::from(turn.role != Role::User)..));
        }
    }
    found.sort_by_key(|&(_, place)| place);
    let mut seen = foldhash::HashSet::default();
    let rows =
        found.into_iter().map(|(row, _)| row).filter(|&row| seen.insert(row)).take(MAX_KNOWN);
    rows.filter_map(|row| desk.store.memory(row).transpose()).collect()
}

/// The rows of the few statements, of this namespace alone, that fit the text best.
pub fn similar(
    desk: &Desk,
    namespace: &str,
    project: Option<Uid>,
    text: &str,
    time: Moment,
) -> Vec<RowId> {
    const COUNT: usize = 4;
    let purpose = Purpose::Injection { is_in_repository: project.is_some() };
    let projects = project.map_or(Projects::Outside, Projects::One);
    let view = View { kinds: Kind::STATEMENTS.to_vec(), ..View::new(namespace, projects, purpose) };
    let (index, weights) = (desk.index.read(), Weights::new(&Recall::default()));
    let query = Query::new(&index, text, time.date(), &weights);
    let hits = rank(&Sight::new(&index, &view), &query, &weights, COUNT, time.ms);
    hits.iter().take(COUNT).map(|hit| index.record(hit.record).row).collect()
}
