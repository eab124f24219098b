//! Chooses the words that a table will hold.

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::tokenizer::{Token, Tokenizer};

/// Bounds the install's time, and leaves the table room for more than one bit a dimension.
const MOST_WORDS: usize = 480_000;

/// A teacher that needs more tokens for a word has hardly met it, and is slow on it.
const MOST_TOKENS: usize = 4;

/// Word endings are kept as parts of compounds, but are rarer as words than their counts say.
const INNER_PIECE_PENALTY: f32 = 1.0;

/// Shorter word endings from a word list are grammar rather than meaning.
const SHORTEST_LISTED_PIECE: usize = 4;

pub struct Word {
    /// Lower-cased, as it is looked up.
    pub key: Box<str>,
    pub rarity: f32,
    /// How the word is written, each with its share of the uses. Teachers are sensitive to case:
    /// many know a German noun only with its capital.
    pub spellings: Box<[(Box<str>, f32)]>,
}

struct Sighting {
    key: Box<str>,
    spelling: Box<str>,
    rarity: f32,
}

/// The teacher's vocabulary and the listed words that it can read, most frequent first.
pub fn choose(teacher: &Tokenizer, list: Option<Tokenizer>) -> Vec<Word> {
    let is_useful = |token: &Token| {
        (token.starts_word || token.text.chars().count() >= SHORTEST_LISTED_PIECE)
            && (teacher.encode(token.text)).is_some_and(|ids| ids.len() <= MOST_TOKENS)
    };
    let listed = list.iter().flat_map(Tokenizer::tokens).filter(is_useful);
    let mut sightings: Vec<_> = teacher.tokens().chain(listed).filter_map(sight).collect();
    drop(list);
    sightings.sort_unstable_by(|a, b| {
        let by_text = (&a.key, &a.spelling).cmp(&(&b.key, &b.spelling));
        by_text.then(a.rarity.total_cmp(&b.rarity))
    });
    sightings.dedup_by(|rarer, commoner| rarer.spelling == commoner.spelling);

    let mut words: Vec<_> = (sightings.chunk_by(|a, b| a.key == b.key).map(merge)).collect();
    words.sort_by(|a, b| a.rarity.total_cmp(&b.rarity));
    words.truncate(MOST_WORDS);
    words
}

fn sight(token: Token) -> Option<Sighting> {
    let spelling: String = token.text.nfkc().collect();
    let is_word = spelling.starts_with(|c: char| c.is_alphabetic() && !is_combining_mark(c))
        && (spelling.chars()).all(|c| c.is_alphabetic() || is_combining_mark(c));
    let penalty = match token.starts_word {
        true => 0.0,
        false => INNER_PIECE_PENALTY,
    };
    is_word.then(|| Sighting {
        key: spelling.to_lowercase().into(),
        spelling: spelling.into(),
        rarity: token.rarity + penalty,
    })
}

fn merge(sightings: &[Sighting]) -> Word {
    let rarity = sightings.iter().fold(f32::MAX, |low, s| low.min(s.rarity));
    let uses = |sighting: &Sighting| (rarity - sighting.rarity).exp();
    let all_uses: f32 = sightings.iter().map(uses).sum();
    let with_share = |sighting: &Sighting| (sighting.spelling.clone(), uses(sighting) / all_uses);
    Word {
        key: sightings[0].key.clone(),
        rarity,
        spellings: sightings.iter().map(with_share).collect(),
    }
}
