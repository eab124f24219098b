//! The words that a prompt is asked by, and which of them it stresses.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::text::language::{Language, Languages};
use crate::text::routine::{self, Commonness};
use crate::text::split::{Form, Token};
use crate::text::{Analysis, dates};

/// Of a long paste, this much is read at each end, and as much again of its questions.
const END_BYTES: usize = 3000;
/// How much less a word counts that names a date, or stands outside the prompt's focus.
const DATE_EMPHASIS: f32 = 0.3;
const PASTE_EMPHASIS: f32 = 0.6;
const LABELS: [&str; 14] = [
    "port", "id", "ticket", "issue", "bug", "pr", "serial", "number", "nr", "nummer", "order",
    "invoice", "build", "vlan",
];

/// One of the query's distinct words.
pub struct Word<'a> {
    pub text: &'a str,
    pub form: Form,
    pub position: usize,
    pub sentences: u64,
    /// Less than 1 where it is more of a date or a paste than a subject.
    pub emphasis: f32,
    pub is_in_focus: bool,
    /// It follows a word such as "port" or "ticket".
    pub is_labelled: bool,
}

impl Word<'_> {
    pub fn commonness(&self) -> Commonness {
        if self.form == Form::Word {
            routine::commonness(&Language::ENGLISH.stem(self.text))
        } else {
            Commonness::Telling
        }
    }

    /// A vector for an identifier or a single letter would be confident and wrong.
    pub fn has_meaning(&self) -> bool {
        let is_content =
            || self.text.len() > 1 && !Languages::stopping(self.text).contains(Language::ENGLISH);
        self.form == Form::Characters || self.form == Form::Word && is_content()
    }
}

pub fn distinct_words<'a>(
    text: &str,
    analysis: &'a Analysis,
    date: Option<dates::Mention>,
) -> Vec<Word<'a>> {
    let starts: Vec<_> = analysis
        .tokens
        .iter()
        .filter(|(_, token)| token.starts_sentence)
        .map(|(_, token)| token.offset as usize)
        .collect();
    let sentence_text =
        |at: usize| &text[starts[at]..starts.get(at + 1).copied().unwrap_or(text.len())];
    // What a long prompt wants is in its questions, or at its ends.
    let focus: Vec<_> = (0..starts.len())
        .map(|at| {
            at == 0 || at + 1 == starts.len() || sentence_text(at).trim_end().ends_with(['?', '？'])
        })
        .collect();
    let has_letters = analysis.content().any(|(word, _)| word.len() > 1);

    let mut words: Vec<Word> = Vec::new();
    let mut places: HashMap<&str, usize> = HashMap::default();
    for (position, (word, token)) in analysis.content().enumerate() {
        if token.form == Form::Piece && word.len() < 3 && has_letters {
            continue;
        }
        let sentence =
            starts.partition_point(|&start| start <= token.offset as usize).saturating_sub(1);
        let is_date = date.as_ref().is_some_and(|date| date.offsets.contains(&token.offset))
            && word.len() < 10;
        let is_unit =
            matches!(word, "days" | "weeks" | "months" | "years" | "hours" | "minutes" | "times")
                && words.last().is_some_and(|it| it.text == "many");
        let emphasis = if is_date || is_unit {
            DATE_EMPHASIS
        } else if focus[sentence] {
            1.0
        } else {
            PASTE_EMPHASIS
        };
        let emphasis = emphasis * prominence(word, token);
        let is_labelled = words.last().is_some_and(|before| LABELS.contains(&before.text));
        let new = Word {
            text: word,
            form: token.form,
            position,
            sentences: 0,
            emphasis,
            is_in_focus: false,
            is_labelled,
        };
        let place = *places.entry(word).or_insert_with(|| {
            words.push(new);
            words.len() - 1
        });
        let word = &mut words[place];
        // Later sentences share the last bit, unless they are in focus.
        word.sentences |= 1
            << if sentence < 48 {
                sentence
            } else if focus[sentence] {
                48 + sentence % 15
            } else {
                63
            };
        word.emphasis = word.emphasis.max(emphasis);
        word.is_in_focus |= focus[sentence];
    }
    words
}

/// Names, German nouns and long words are what an answer repeats; short words and verbs get paraphrased.
fn prominence(word: &str, token: &Token) -> f32 {
    let length = if token.form == Form::Word {
        (word.chars().count().min(12) as f32 / 6.0).powf(0.15)
    } else {
        1.0
    };
    length
        * if token.is_capital {
            1.2
        } else if word.ends_with("ed") {
            0.85
        } else {
            1.0
        }
}

/// The ends of a long paste, and the questions between them.
pub fn bounded(text: &str) -> Cow<'_, str> {
    const QUESTION_BYTES: usize = 300;
    if text.len() <= 3 * END_BYTES {
        return text.into();
    }
    let (head, tail) =
        (text.floor_char_boundary(END_BYTES), text.ceil_char_boundary(text.len() - END_BYTES));
    let middle = &text[head..tail];
    let ends_sentence = |&mark: &usize| {
        middle[mark + 1..].starts_with([' ', '\n', '\r'])
            && middle[..mark].ends_with(char::is_alphanumeric)
    };
    let questions =
        memchr::memchr_iter(b'?', middle.as_bytes()).filter(ends_sentence).map(|mark| {
            let before =
                &middle[middle.ceil_char_boundary(mark.saturating_sub(QUESTION_BYTES))..=mark];
            before.rsplit('\n').next().unwrap_or(before)
        });
    // In a trace or a log, a line of plain words is the user's own.
    let is_prose = |line: &&str| {
        line.len() <= QUESTION_BYTES
            && line.starts_with(char::is_alphabetic)
            && line
                .trim_end_matches(['.', ':', '!'])
                .chars()
                .all(|c| c.is_alphabetic() || " ,'".contains(c))
            && line.split(' ').count() >= 4
    };
    let prose = middle.lines().filter(is_prose);
    let parts = [&text[..head]]
        .into_iter()
        .chain(questions.chain(prose).take(END_BYTES / QUESTION_BYTES))
        .chain([&text[tail..]]);
    parts.collect::<Vec<_>>().join("\n").into()
}
