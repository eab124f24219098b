//! A query's word, with all that it matches and how much it counts.

use super::index::Index;
use super::variants::Variant;
use super::words::Word;
use crate::text::language::Languages;
use crate::text::routine::Commonness;
use crate::text::split::Form;

/// Above 1, rare words count for more than plain BM25 gives them.
const RARITY_POWER: f32 = 1.25;

pub struct Term {
    /// The strongest first.
    pub variants: Vec<Variant>,
    /// Its part in a score.
    pub weight: f32,
    /// From 0 to 1: how much it says about what is asked.
    pub telling: f32,
    /// It names a subject: it is no date, and no word of any programming talk.
    pub is_subject: bool,
    pub is_piece: bool,
    /// The store has it in writing, but only inside longer words.
    pub is_only_inside: bool,
    /// Its text, if it must match exactly.
    pub identifier: Option<String>,
    /// It is a bare number, and nothing says that it names a thing.
    pub is_quantity: bool,

    /// Where it first stands among the query's words.
    pub position: usize,
    pub postings: usize,
    pub(super) sentences: u64,
}

impl Term {
    pub(super) fn new(
        index: &Index,
        word: &Word,
        mut variants: Vec<Variant>,
        commonness: Commonness,
    ) -> Self {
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
            is_subject: commonness == Commonness::Telling
                && word.emphasis >= 0.5
                && word.form != Form::Piece,
            is_piece: word.form == Form::Piece,
            is_only_inside: false,
            identifier: (word.form == Form::Identifier).then(|| word.text.to_owned()),
            is_quantity: !word.is_labelled && word.text.bytes().all(|b| b.is_ascii_digit()),
            position: word.position,
            postings: variants.iter().map(count).sum(),
            sentences: word.sentences,
            variants,
        }
    }
}

/// Inverse document frequency, as if a few unrelated texts were stored too: ten facts are too few to count on.
pub fn rarity(index: &Index, holders: usize) -> f32 {
    const IMAGINED: f32 = 30.0;
    ((index.summary.live_passages as f32 + IMAGINED) / (holders.max(1) as f32 + 0.5)).ln().max(0.05)
}
