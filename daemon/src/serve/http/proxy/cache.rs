//! Replies that are given again, to the same request or to one whose prompt is much the same.

use std::collections::VecDeque;

use axum::body::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::Value;

use super::request::ChatRequest;
use crate::engine::{Chat, Engine};
use crate::model::Uid;
use crate::text::split::{Form, split};
use crate::text::voice;

pub const MAX_KEPT_BYTES: usize = 1 << 20;
const MAX_ENTRIES: usize = 1000;
const MAX_TOTAL_BYTES: usize = 32 << 20;
/// A longer prompt is matched only exactly: its one telling word would be lost in the rest.
const MAX_COMPARED_BYTES: usize = 1000;
const SIMILAR: f32 = 0.85;
/// Numbers in words, and what negates without a "not".
const DECISIVE: &str = "zero one two three four five six seven eight nine ten eleven twelve fifteen twenty thirty forty fifty sixty \
    seventy eighty ninety hundred thousand million billion half first second third last without except unless none nothing nobody \
    neither nor cannot eins zwei drei vier fünf sechs sieben acht neun zehn elf zwölf hundert tausend ohne außer";

#[derive(Clone)]
pub struct Kept {
    pub body: Bytes,
    pub is_stream: bool,
    pub message: Value,
    pub calls_tools: bool,
}

pub struct Question {
    /// A hash of whose request it is, and of all of it but the prompt.
    setting: Uid,
    prompt: Uid,
    wording: Option<Wording>,
    uses_tools: bool,
    erasures: u64,
}

struct Wording {
    trigrams: HashMap<[char; 3], f32>,
    words: Vec<String>,
    /// Numbers, identifiers and negations, which must agree.
    exact: Vec<String>,
}

struct Entry {
    question: Question,
    reply: Kept,
    until_ms: i64,
    /// What memory gave the model, and the exchange's own turns, which it may give since.
    given: Vec<Uid>,
    own_turns: Vec<Uid>,
}

#[derive(Default)]
pub struct Cache(Mutex<VecDeque<Entry>>);

impl Question {
    pub fn new(request: &ChatRequest, chat: &Chat, erasures: u64) -> Option<Self> {
        let (place, _) = chat.prompt()?;
        let (mut message, caller) = (request.messages[place].clone(), &chat.caller);
        // As it was sent: redaction would make two secrets the same.
        let text = message["content"]
            .as_str()
            .filter(|text| text.len() <= MAX_COMPARED_BYTES)
            .map(String::from);
        if text.is_some() {
            message["content"].take();
        }
        let (project, message) = (
            caller.project.as_ref().map(|it| Uid(it.uid).to_string()).unwrap_or_default(),
            message.to_string(),
        );
        let messages = request
            .raw_messages
            .iter()
            .enumerate()
            .map(|(at, raw)| if at == place { &*message } else { raw.get() });
        let fields = request.fields.iter().flat_map(|(key, raw)| [key, raw.get()]);
        Some(Self {
            setting: Uid::derived(
                &[&*caller.namespace, &project]
                    .into_iter()
                    .chain(fields)
                    .chain(messages)
                    .collect::<Vec<_>>(),
            ),
            prompt: Uid::derived(&[text.as_deref().unwrap_or_default()]),
            wording: text.as_deref().map(Wording::of),
            uses_tools: request.uses_tools(),
            erasures,
        })
    }
}

impl Wording {
    fn of(text: &str) -> Self {
        let plain = text.to_lowercase().replace('’', "'");
        let words = plain
            .split_whitespace()
            .map(|word| word.trim_matches(|c: char| "?!.,;:\"".contains(c)).to_owned());
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        let (letters, mut trigrams) = (
            format!(" {} ", words.join(" ")).chars().collect::<Vec<_>>(),
            HashMap::<_, f32>::default(),
        );
        letters.array_windows().for_each(|&trigram| *trigrams.entry(trigram).or_default() += 1.0);
        let tokens = split(text);
        let identifiers = tokens
            .iter()
            .filter(|(_, token)| matches!(token.form, Form::Identifier | Form::Joined))
            .map(|(text, _)| text.to_owned());
        let names = text
            .split(|c: char| !c.is_alphanumeric())
            .skip(1)
            .filter(|word| word.len() > 1 && word.contains(char::is_uppercase));
        let names = names.map(str::to_lowercase);
        // Signs, as in `2 + 2` and `C++`, count as identifiers.
        let others = words.iter().filter(|word| {
            voice::negates(word)
                || DECISIVE.split_whitespace().any(|it| it == *word)
                || word.contains(|c: char| !c.is_alphabetic() && c != '\'')
        });
        Self { exact: identifiers.chain(others.cloned()).chain(names).collect(), trigrams, words }
    }

    fn is_like(&self, other: &Self) -> bool {
        let dot = |a: &Self, b: &Self| {
            a.trigrams
                .iter()
                .map(|(key, count)| count * b.trigrams.get(key).unwrap_or(&0.0))
                .sum::<f32>()
        };
        // "From dollars to euros" has nearly all the trigrams of its opposite.
        let shared = |a: &Self, b: &Self| {
            a.words.iter().filter(|word| b.words.contains(word)).cloned().collect::<Vec<_>>()
        };
        self.exact == other.exact
            && dot(self, other) >= SIMILAR * (dot(self, self) * dot(other, other)).sqrt().max(1.0)
            && shared(self, other) == shared(other, self)
    }
}

impl Cache {
    /// A reply holds only while memory gives the model what it gave then.
    pub fn find(&self, question: &Question, chat: &Chat, engine: &Engine) -> Option<Kept> {
        let (mut entries, now_ms) = (self.0.lock(), engine.clock.now_ms());
        entries.retain(|entry| {
            entry.until_ms > now_ms && entry.question.erasures == question.erasures
        });
        let answers = |entry: &&mut Entry| {
            let known = &entry.question;
            let is_alike = || {
                known
                    .wording
                    .as_ref()
                    .zip(question.wording.as_ref())
                    .is_some_and(|(a, b)| a.is_like(b))
            };
            known.setting == question.setting
                // A tool call's arguments follow from the very words.
                && (known.prompt == question.prompt || !entry.reply.calls_tools && is_alike())
                && given(chat, &entry.own_turns) == entry.given
        };
        let entry = entries.iter_mut().find(answers)?;
        let mut answered = Chat::clone(chat);
        answered.add_reply(&entry.reply.message);
        entry.own_turns.extend(
            answered
                .turns()
                .rev()
                .take(2)
                .filter(|uid| !entry.own_turns.contains(uid))
                .collect::<Vec<_>>(),
        );
        Some(entry.reply.clone())
    }

    pub fn keep(&self, question: Question, chat: &Chat, reply: Kept, now_ms: i64, life_ms: i64) {
        let (until_ms, mut entries) =
            (now_ms + life_ms / if question.uses_tools { 4 } else { 1 }, self.0.lock());
        if reply.body.len() <= MAX_KEPT_BYTES {
            let own_turns: Vec<_> = chat.turns().rev().take(2).collect();
            entries.push_front(Entry {
                question,
                reply,
                until_ms,
                given: given(chat, &own_turns),
                own_turns,
            });
        }
        let totals = entries.iter().scan(0, |total, entry| {
            Some(std::mem::replace(total, *total + entry.reply.body.len()))
        });
        let count = totals.take_while(|&total| total < MAX_TOTAL_BYTES).count();
        entries.truncate(count.min(MAX_ENTRIES));
    }
}

fn given(chat: &Chat, but: &[Uid]) -> Vec<Uid> {
    let others = chat.given.iter().filter(|found| !but.contains(&found.id));
    let mut given: Vec<_> =
        others.map(|found| Uid::derived(&[&found.id.to_string(), &found.text])).collect();
    given.sort_unstable();
    given
}
