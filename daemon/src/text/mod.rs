//! Text analysis, shared by indexing and querying: split, find the language,
//! drop stop words, cut into passages. Stems and folded forms are looked up
//! per word by the index's vocabulary.

pub mod cues;
pub mod dates;
pub mod fold;
mod irregular;
pub mod language;
pub mod passages;
pub mod routine;
pub mod sentences;
pub mod split;
pub mod vectors;
pub mod voice;

use std::borrow::Cow;

use foldhash::HashSet;

use language::Reading;
use split::{Token, Tokens};

/// A text's tokens, with what language they are in.
pub struct Analysis {
    pub tokens: Tokens,
    pub reading: Reading,
    is_stop: Vec<bool>,
}

impl Analysis {
    pub fn of(text: &str) -> Self {
        let tokens = split::split(text);
        let (reading, is_stop) = language::read(&tokens);
        Self { tokens, reading, is_stop }
    }

    /// The tokens that are not stop words. A text of nothing else, such as "The Who", keeps them all.
    pub fn content(&self) -> impl Iterator<Item = (&str, &Token)> {
        let keeps_all = self.is_stop.iter().all(|&is_stop| is_stop) && self.is_stop.len() <= 3;
        self.tokens
            .iter()
            .zip(&self.is_stop)
            .filter(move |(_, is_stop)| keeps_all || !**is_stop)
            .map(|(token, _)| token)
    }
}

/// A text's content words, roughly stemmed, for telling how much two texts share.
#[derive(Default)]
pub struct Gist(HashSet<String>);

impl Gist {
    pub fn of(text: &str) -> Self {
        let analysis = Analysis::of(text);
        let stem = |word| fold::fold(&language::Language::ENGLISH.stem(word)).into_owned();
        Self(analysis.content().map(|(word, _)| stem(word)).collect())
    }

    /// The share of this text's words that the other has too.
    pub fn share_in(&self, other: &Self) -> f32 {
        self.0.intersection(&other.0).count() as f32 / self.0.len().max(1) as f32
    }

    /// Whether this says nothing of its own: a few words of framing, but no new number or name.
    pub fn is_echo_of(&self, source: &Self) -> bool {
        let is_framing = |stem: &str| {
            routine::commonness(stem).is_plain() || routine::is_about_remembering(stem)
        };
        let own: Vec<_> = self.0.difference(&source.0).filter(|stem| !is_framing(stem)).collect();
        let shared = self.0.intersection(&source.0).count();
        shared > 0
            && own.len() * 4 <= shared
            && !own.iter().any(|word| word.contains(|c: char| c.is_ascii_digit()))
    }

    /// Without the words that a statement about somebody adds to what they said.
    pub fn without_framing(mut self) -> Self {
        self.0.retain(|stem| {
            !routine::commonness(stem).is_plain()
                && !matches!(stem.as_str(), "user" | "prefer" | "assist" | "project" | "nutzer")
        });
        self
    }

    /// Its words that say what it is about, and that `keeps` accepts.
    pub fn telling(mut self, keeps: impl Fn(&str) -> bool) -> Self {
        self = self.without_framing();
        self.0.retain(|stem| {
            routine::commonness(stem) == routine::Commonness::Telling
                && stem.len() > 2
                && keeps(stem)
        });
        self
    }

    pub fn has(&self, stem: &str) -> bool {
        self.0.contains(stem)
    }

    /// Whether the text has one of these words.
    pub fn occurs_in(&self, text: &str) -> bool {
        !self.is_empty() && !self.0.is_disjoint(&Self::of(text).0)
    }

    /// The share of the shorter text's words that both have.
    pub fn likeness(&self, other: &Self) -> f32 {
        self.share_in(other).max(other.share_in(self))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

/// Whether both texts are surely in the same language.
pub fn is_one_language(one: &str, other: &str) -> bool {
    let [one, other] =
        [one, other].map(|text| Analysis::of(text).reading.likely.map(|language| language.index()));
    one.is_some() && one == other
}

/// The sentence of the text that holds most of the claim's words, if one holds enough of them.
pub fn closest_sentence<'a>(text: &'a str, claim: &str) -> Option<&'a str> {
    let claim = Gist::of(claim);
    let shares = sentences::of(text)
        .take(200)
        .map(|sentence| (claim.share_in(&Gist::of(sentence)), sentence.trim()));
    shares
        .filter(|&(share, _)| share >= 0.6)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, sentence)| sentence)
}

/// A rough count that errs high: hosts do not share a tokenizer.
pub fn token_estimate(text: &str) -> usize {
    // A quarter for ASCII, a half for other alphabets, and one for the rest.
    let quarters = text.len() + text.bytes().filter(|byte| (0xe0..0xf0).contains(byte)).count();
    quarters.div_ceil(4)
}

/// At most `max_bytes` of the text, with an ellipsis where it was cut.
pub fn clipped(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(max_bytes.saturating_sub('…'.len_utf8()))])
        .into()
}

/// One line, without anything that a terminal would act on.
pub fn one_line(text: &str) -> String {
    let is_plain =
        text.bytes().fold(true, |is_plain, byte| is_plain & (b' '..=b'~').contains(&byte));
    if is_plain && !text.contains("  ") {
        return text.trim().into();
    }
    let mut line = String::with_capacity(text.len());
    for word in
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty())
    {
        if !line.is_empty() {
            line.push(' ');
        }
        line.push_str(word);
    }
    line
}
