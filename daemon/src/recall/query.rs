//! A text, turned into weighted terms. A query has no syntax, so it can't be wrong.

use std::borrow::Cow;

use foldhash::HashMap;
use jiff::civil::Date;

use super::index::meaning::{Probe, Sum};
use super::index::{Index, speaker_key};
use super::variants::{Lookup, Variant};
use super::weights::Weights;
use crate::text::Analysis;
use crate::text::cues::Cues;
use crate::text::dates::{self, Period};
use crate::text::language::{Language, Languages};
use crate::text::routine::{self, Commonness};
use crate::text::split::{Form, Token};

/// One bit for each term.
pub type Mask = u32;
const MAX_TERMS: usize = Mask::BITS as usize;
/// Of a long paste, this much is read at each end, and as much again of its questions.
const END_BYTES: usize = 3000;
/// Beyond this many words, only those in the prompt's focus are matched loosely.
const MAX_LOOSE_WORDS: usize = 16;

/// How much less a word counts that names a date, stands outside the prompt's focus, or is part of a compound.
const DATE_EMPHASIS: f32 = 0.3;
const PASTE_EMPHASIS: f32 = 0.6;
const PART_EMPHASIS: f32 = 0.3;
/// Above 1, rare words count for more than plain BM25 gives them.
const RARITY_POWER: f32 = 1.25;

pub struct Term {
    /// The strongest first.
    pub variants: Vec<Variant>,
    /// Its part in a score.
    pub weight: f32,
    /// From 0 to 1: how much it says about what is asked.
    pub telling: f32,
    pub is_piece: bool,
    /// The store has it in writing, but only inside longer words.
    pub is_only_inside: bool,
    /// Its text, if it must match exactly.
    pub identifier: Option<String>,

    /// Where it first stands among the query's words.
    pub position: usize,
    pub postings: usize,
    sentences: u64,
}

pub struct Sentence {
    pub terms: Mask,
    pub telling: f32,
}

pub struct Query {
    pub terms: Vec<Term>,
    pub sentences: Vec<Sentence>,
    /// The sums over its words, known to the store or not.
    pub weight: f32,
    pub telling: f32,
    pub word_count: usize,
    /// The share of its words that any programming talk has.
    pub programming_share: f32,
    pub speakers: Vec<u32>,
    pub period: Option<Period>,
    pub cues: Cues,
    pub language: Option<Language>,
    pub probe: Option<Probe>,
    uses_meaning: bool,
}

/// One of the query's distinct words.
struct Word<'a> {
    text: &'a str,
    form: Form,
    position: usize,
    sentences: u64,
    /// Less than 1 where it is more of a date or a paste than a subject.
    emphasis: f32,
    is_in_focus: bool,
}

impl Query {
    pub fn new(index: &Index, text: &str, today: Date, weights: &Weights) -> Self {
        let text = bounded(text);
        let analysis = Analysis::of(&text);
        let mention = dates::first_mention(&analysis.tokens, today);
        let mut query = Self {
            terms: Vec::new(),
            sentences: Vec::new(),
            weight: 0.0,
            telling: 0.0,
            word_count: 0,
            uses_meaning: weights.uses_meaning,
            programming_share: 0.0,
            speakers: Vec::new(),
            period: mention.as_ref().map(|mention| mention.period),
            cues: Cues::of(&text, &analysis.tokens),
            probe: None,
            language: analysis.reading.likely,
        };
        let mut words =
            distinct_words(&text, &analysis, mention.filter(|mention| !mention.is_year));
        query.word_count = words.len();
        // In a turn, a speaker's name is mostly the other one addressing them. It counts as text only when it stands alone.
        let is_speaker = |word: &Word| {
            !index.summary.speakers.is_empty()
                && index.summary.speakers.contains(&speaker_key(word.text))
        };
        query.speakers = words
            .iter()
            .filter(|word| is_speaker(word))
            .map(|word| speaker_key(word.text))
            .collect();
        if words.len() > query.speakers.len() {
            words.retain(|word| !is_speaker(word));
        }
        // A long prompt is asked by its rarest words.
        if words.len() > MAX_TERMS {
            let known = |word: &Word| {
                index.vocabulary.find(word.text).map(|id| index.postings.get(id).len())
            };
            let worth = |word: &Word| {
                word.emphasis
                    * known(word)
                        .map_or(f32::from(word.is_in_focus) * 3.0, |count| rarity(index, count))
            };
            words.sort_by_cached_key(|word| std::cmp::Reverse(worth(word).to_bits()));
        }
        query.add_terms(index, &words, languages_of(index, &analysis));
        query
    }

    fn add_terms(&mut self, index: &Index, words: &[Word], languages: Languages) {
        let mut sum = Sum::default();
        let mut sentence_tellings = [0.0; 64];
        for (rank, word) in words.iter().enumerate().take(4 * MAX_TERMS) {
            let is_loose = word.form == Form::Word;
            let commonness = if is_loose {
                routine::commonness(&Language::ENGLISH.stem(word.text))
            } else {
                Commonness::Telling
            };
            self.programming_share +=
                f32::from(commonness == Commonness::Programming) / words.len() as f32;
            let stemmers = if is_loose && rank < MAX_TERMS {
                languages.for_word(word.text)
            } else {
                Languages::default()
            };
            let mut lookup = Lookup::forms(index, word.text, stemmers);
            let mut parts = Vec::new();
            if stemmers.0 != 0
                && (words.len() <= MAX_LOOSE_WORDS || word.is_in_focus && rank < MAX_LOOSE_WORDS)
            {
                parts = lookup.parts();
                lookup.loosen();
            }
            // A code name's words follow it, and speak for it where the whole is unknown.
            if word.form == Form::Joined && lookup.variants.is_empty() {
                continue;
            }
            let meaning = index.meaning.as_ref().filter(|_| {
                self.uses_meaning
                    && rank < MAX_TERMS
                    && (is_loose
                        && word.text.len() > 1
                        && !Languages::stopping(word.text).contains(Language::ENGLISH)
                        || word.form == Form::Characters)
            });
            let is_only_inside = lookup
                .variants
                .first()
                .is_some_and(|best| best.strength >= 0.65 && !best.is_firm());
            if let Some(meaning) = meaning
                && let Some(vector) =
                    sum.add_word(&meaning.table, word.text, commonness, word.emphasis)
                && is_loose
                && word.emphasis >= 0.5
                && !commonness.is_plain()
                && (words.len() <= MAX_LOOSE_WORDS || rank < MAX_LOOSE_WORDS / 4)
            {
                lookup.add_neighbours(meaning, &vector);
            }
            let term =
                Term { is_only_inside, ..Term::new(index, word, lookup.variants, commonness) };
            self.weight += term.weight;
            self.telling += term.telling;
            (0..64)
                .filter(|at| word.sentences >> at & 1 == 1)
                .for_each(|at| sentence_tellings[at] += term.telling);
            if rank >= MAX_TERMS {
                continue;
            }
            self.terms.push(term);
            for &text in parts.iter().filter(|&&part| words.iter().all(|word| word.text != part)) {
                let part = Word { text, emphasis: word.emphasis * PART_EMPHASIS, ..*word };
                self.terms.push(Term::new(
                    index,
                    &part,
                    Lookup::forms(index, text, stemmers).variants,
                    commonness,
                ));
            }
        }
        self.probe = sum.direction().map(|direction| Probe::new(&direction));

        self.terms.sort_by(|a, b| {
            a.variants.is_empty().cmp(&b.variants.is_empty()).then(b.weight.total_cmp(&a.weight))
        });
        self.terms.truncate(MAX_TERMS);
        let sentence = |(at, &telling): (usize, &f32)| {
            let members =
                self.terms.iter().enumerate().filter(|(_, term)| term.sentences >> at & 1 == 1);
            Sentence { terms: members.fold(0, |mask, (bit, _)| mask | 1 << bit), telling }
        };
        self.sentences = sentence_tellings
            .iter()
            .enumerate()
            .filter(|&(_, &telling)| telling > 0.0)
            .map(sentence)
            .collect();
    }

    /// The sum of `amount` over the terms in the mask.
    pub fn sum(&self, mut mask: Mask, amount: impl Fn(&Term) -> f32) -> f32 {
        let mut sum = 0.0;
        while mask != 0 {
            sum += amount(&self.terms[mask.trailing_zeros() as usize]);
            mask &= mask - 1;
        }
        sum
    }
}

impl Term {
    fn new(index: &Index, word: &Word, mut variants: Vec<Variant>, commonness: Commonness) -> Self {
        let count = |variant: &Variant| index.postings.get(variant.word).len();
        let holders: usize = variants.iter().filter(|variant| variant.is_firm()).map(count).sum();

        // Texts in its own language have dropped a stop word, which would make it look rare.
        let dropped: u32 = Languages::stopping(word.text)
            .iter()
            .map(|language| index.passages_in(language) / 4)
            .sum();
        let own = rarity(index, holders + dropped as usize);
        for variant in variants.iter_mut().filter(|variant| !variant.is_firm()) {
            variant.strength *= (rarity(index, count(variant)) / own).min(1.0);
        }
        variants.retain(|variant| variant.strength > 0.05);
        variants.sort_by(|a, b| b.strength.total_cmp(&a.strength));

        let (weight, telling) = match (word.form, commonness) {
            // A path may be stored with another start; its last part follows, and speaks for it.
            (Form::Identifier, _) if holders == 0 && word.text.contains('/') => (0.5, 0.2),
            (Form::Piece, _) => (0.4, 0.3),
            (Form::Characters, _) => (if word.text.chars().count() == 1 { 0.55 } else { 1.0 }, 0.4),
            (_, Commonness::Framing) => (0.3, 0.25),
            (_, Commonness::Everyday) => (0.75, 0.3),
            (_, Commonness::Programming) => (1.0, 0.45),
            (_, Commonness::Telling) => (1.0, 1.0),
        };
        Self {
            weight: own.powf(RARITY_POWER) * weight * word.emphasis,
            telling: own / rarity(index, 0) * telling * word.emphasis,
            is_piece: word.form == Form::Piece,
            is_only_inside: false,
            identifier: (word.form == Form::Identifier).then(|| word.text.to_owned()),

            position: word.position,
            postings: variants.iter().map(count).sum(),
            sentences: word.sentences,
            variants,
        }
    }
}

/// Inverse document frequency, as if a few unrelated texts were stored too: ten facts are too few to count on.
fn rarity(index: &Index, holders: usize) -> f32 {
    const IMAGINED: f32 = 30.0;
    ((index.summary.live_passages as f32 + IMAGINED) / (holders.max(1) as f32 + 0.5)).ln().max(0.05)
}

/// A query too short to show its language may be in any that the store has much of.
fn languages_of(index: &Index, analysis: &Analysis) -> Languages {
    let is_common = |&language: &Language| {
        analysis.reading.sure.is_none()
            && index.passages_in(language) * 20 > index.summary.live_passages
    };
    analysis.reading.languages.iter().chain(Languages::ALL.iter().filter(is_common)).collect()
}

fn distinct_words<'a>(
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
        let emphasis = emphasis * prominence(text, word, token);
        let new = Word {
            text: word,
            form: token.form,
            position,
            sentences: 0,
            emphasis,
            is_in_focus: false,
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
fn prominence(text: &str, word: &str, token: &Token) -> f32 {
    let is_capital =
        !token.starts_sentence && text[token.offset as usize..].starts_with(char::is_uppercase);
    let length = if token.form == Form::Word {
        (word.chars().count().min(12) as f32 / 6.0).powf(0.15)
    } else {
        1.0
    };
    length
        * if is_capital {
            1.2
        } else if word.ends_with("ed") {
            0.85
        } else {
            1.0
        }
}

/// The ends of a long paste, and the questions between them.
fn bounded(text: &str) -> Cow<'_, str> {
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
    let parts = [&text[..head]]
        .into_iter()
        .chain(questions.take(END_BYTES / QUESTION_BYTES))
        .chain([&text[tail..]]);
    parts.collect::<Vec<_>>().join("\n").into()
}
