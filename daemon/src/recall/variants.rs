//! The stored words that a query's word stands for: its other forms, the
//! compounds and longer words that hold it, its own parts, and what it may be a typo of.

use super::index::Index;
use super::index::meaning::{Meaning, Probe};
use super::index::vocabulary::WordId;

use crate::text::fold::{fold, skeleton};
use crate::text::language::Languages;
use crate::text::vectors::WordVector;

/// What may join the parts of a compound.
const LINKS: [&str; 7] = ["", "s", "e", "n", "en", "er", "es"];
const MAX_LOOSE_VARIANTS: usize = 8;
const MAX_NEIGHBOURS: usize = 10;
/// A group of letters that more words share says nothing, and takes long to check.
const MAX_WORDS_CHECKED: usize = 1500;

#[derive(Clone, Copy, Debug)]
pub struct Variant {
    pub word: WordId,
    /// From 0 to 1: how surely it means the same.
    pub strength: f32,
}

impl Variant {
    /// The same word, for all purposes.
    pub fn is_firm(&self) -> bool {
        self.strength >= 0.74
    }
}

pub struct Lookup<'a> {
    index: &'a Index,
    word: &'a str,
    languages: Languages,
    /// Folded. The shortest of its stems, or itself.
    stem: String,
    pub variants: Vec<Variant>,
}

impl<'a> Lookup<'a> {
    /// The word itself, with other accents, and in other inflections.
    pub fn forms(index: &'a Index, word: &'a str, languages: Languages) -> Self {
        let vocabulary = &index.vocabulary;
        let mut lookup =
            Self { index, word, languages, stem: fold(word).into_owned(), variants: Vec::new() };
        vocabulary.find(word).into_iter().for_each(|id| lookup.add(id, 1.0));
        if languages.0 == 0 {
            return lookup;
        }
        // Vietnamese accents tell words apart, so who has typed them means them.
        let is_meant = word
            .chars()
            .any(|letter| ('\u{1ea0}'..='\u{1ef9}').contains(&letter) || "ơưđ".contains(letter))
            && !lookup.variants.is_empty();
        vocabulary.spelt_like(word, |id| lookup.add(id, if is_meant { 0.3 } else { 0.95 }));
        // Of many guessed languages, most are wrong.
        let strength = if languages.0.count_ones() <= 3 { 0.9 } else { 0.8 };
        for language in languages.iter() {
            let stem = language.stem(word);
            let stem = fold(&stem);
            vocabulary.with_stem(&stem, language, |id| lookup.add(id, strength));
            if stem.len() < lookup.stem.len() && letters(&stem) >= 4 {
                lookup.stem = stem.into_owned();
            }
        }
        lookup
    }

    /// Adds the words that resemble it.
    pub fn loosen(&mut self) {
        let exact = self.variants.len();
        let folded = fold(self.word);
        self.add_holders();
        self.add_same_start(&folded);
        if exact == 0 {
            // Where the store has no better match for a long word, one that holds it is what is meant.
            if letters(self.word) >= 6 {
                let holders = self.variants.iter_mut().filter(|variant| {
                    self.index.vocabulary.folded(variant.word).contains(&self.stem)
                });
                holders.for_each(|variant| variant.strength = variant.strength.max(0.7));
            }
            self.add_typos(&skeleton(self.word));
        }
        let postings = |variant: &Variant| self.index.postings.get(variant.word).len();
        self.variants[exact..]
            .sort_by(|a, b| b.strength.total_cmp(&a.strength).then(postings(b).cmp(&postings(a))));
        self.variants.truncate(exact + MAX_LOOSE_VARIANTS);
    }

    /// The store has it in writing, but only inside longer words.
    pub fn is_only_inside(&self) -> bool {
        self.variants.first().is_some_and(|best| best.strength >= 0.65 && !best.is_firm())
    }

    /// Adds the stored words that are nearest in meaning, as long as they are not too common to tell much.
    pub fn add_neighbours(&mut self, meaning: &Meaning, vector: &WordVector) {
        // Cosines that earn no credit, and all of it.
        let (far, same) = (0.43, 0.95);
        let is_new = |word| self.variants.iter().all(|variant| variant.word != word);
        let mut budget = 300 + self.index.passages.len() / 400;
        for (cosine, word) in
            meaning.words.nearest(&Probe::new(&vector.direction), MAX_NEIGHBOURS, far, &is_new)
        {
            if let Some(left) = budget.checked_sub(self.index.postings.get(word).len()) {
                budget = left;
                self.variants.push(Variant {
                    word,
                    strength: 0.65 * ((cosine - far) / (same - far)).min(1.0).powf(0.7),
                });
            }
        }
    }

    /// The stored words that this one is a compound of.
    pub fn parts(&self) -> Vec<&'a str> {
        let (word, count) = (self.word, letters(self.word));
        let is_known = !self.variants.is_empty();
        if !(6..=48).contains(&count) || is_known && self.languages == Languages::ENGLISH {
            return Vec::new();
        }
        let cuts = || word.char_indices().map(|(at, _)| at).skip(3).take(count - 5);
        let head_before = |cut: usize| {
            LINKS
                .iter()
                .filter_map(|link| word[..cut].strip_suffix(link))
                .find(|head| self.is_word(head))
        };
        let shorter = |parts: &[&str; 2]| letters(parts[0]).min(letters(parts[1]));
        let splits = cuts()
            .filter(|&cut| self.is_word(&word[cut..]))
            .filter_map(|cut| Some([head_before(cut)?, &word[cut..]]));
        if let Some(parts) = splits.max_by_key(shorter) {
            return parts.to_vec();
        }
        // Without a clean split, take the longest stored words inside it.
        let shortest = if self.languages == Languages::ENGLISH { 5 } else { 4 };
        let bounds: Vec<_> = word.char_indices().map(|(at, _)| at).chain([word.len()]).collect();
        let mut parts = Vec::new();
        let mut start = 0;
        while start + shortest <= count {
            let leaves_room =
                |end: usize| (end == count || end + 3 <= count) && end - start + 3 <= count;
            let is_inner = |end: usize| start > 0 && end < count;
            let ends = (start + shortest..=count)
                .rev()
                .filter(|&end| leaves_room(end) && (!is_inner(end) || end - start > shortest));
            match ends.into_iter().find(|&end| self.is_word(&word[bounds[start]..bounds[end]])) {
                Some(end) => {
                    parts.push(&word[bounds[std::mem::replace(&mut start, end)]..bounds[end]])
                }
                None => start = (start + 1).max(3),
            }
        }
        parts
    }

    fn add(&mut self, word: WordId, strength: f32) {
        if self.variants.iter().all(|variant| variant.word != word) {
            self.variants.push(Variant { word, strength });
        }
    }

    /// Stored as a word, or as the stem of one.
    fn is_word(&self, text: &str) -> bool {
        let vocabulary = &self.index.vocabulary;
        let mut is_found = vocabulary.find(text).is_some_and(|id| vocabulary.languages(id).0 != 0);
        if !is_found && self.languages != Languages::ENGLISH && text.len() >= 4 {
            let stem = fold(text);
            self.languages
                .iter()
                .for_each(|language| vocabulary.with_stem(&stem, language, |_| is_found = true));
        }
        is_found && letters(text) >= 3
    }

    /// Words that hold this one's stem: at their start, or as part of a compound.
    fn add_holders(&mut self) {
        let (vocabulary, stem) = (&self.index.vocabulary, self.stem.clone());
        let is_short = letters(&stem) < 4;
        let marked = if is_short { format!("^{stem}${stem}$") } else { stem.clone() };
        let lists: Vec<_> = vocabulary.sharing_grams(&marked).collect();
        let lists = match lists[..] {
            [start, .., end] if is_short => vec![start, end],
            _ => lists.into_iter().min_by_key(|list| list.len()).into_iter().collect(),
        };
        let finder = memchr::memmem::Finder::new(&stem);
        for &id in lists.into_iter().flat_map(|list| list.iter().take(MAX_WORDS_CHECKED)) {
            let holder = vocabulary.folded(id);
            let Some(at) = finder.find(holder.as_bytes()) else { continue };
            let (before, after) = (&holder[..at], &holder[at + stem.len()..]);
            let is_english = vocabulary.languages(id) == Languages::ENGLISH;
            let is_compound = match (letters(before), letters(after)) {
                (0, 3..) if !is_english => LINKS
                    .iter()
                    .filter_map(|link| after.strip_prefix(link))
                    .any(|tail| self.is_word(tail)),
                (3.., _) => LINKS
                    .iter()
                    .filter_map(|link| before.strip_suffix(link))
                    .any(|head| self.is_word(head)),
                _ => false,
            };
            let strength = match (letters(before), letters(after)) {
                _ if is_compound && !is_english => 0.6,
                _ if is_compound && !is_short => 0.35,
                (0, 6..) | (4.., 0) if is_short && !is_english => 0.25,
                _ if is_short => continue,
                (0, ..=3) => 0.55,
                (0, _) => 0.4,
                (3.., _) if !is_english || letters(&stem) >= 6 => 0.4,
                // Arabic joins articles and prepositions to the word, and Slavic verbs take short prefixes.
                _ if !holder.is_ascii() && letters(&stem) >= 5 => 0.4,
                _ => continue,
            };
            self.add(id, strength);
        }
    }

    /// Words that differ only in their ending, where the stemmer missed it.
    fn add_same_start(&mut self, folded: &str) {
        const SHARED: usize = 5;
        let (vocabulary, count) = (&self.index.vocabulary, letters(folded));
        if count < SHARED {
            return;
        }
        let start: String = "^".chars().chain(folded.chars().take(SHARED)).collect();
        for &id in vocabulary
            .sharing_grams(&start)
            .min_by_key(|list| list.len())
            .unwrap_or_default()
            .iter()
            .take(MAX_WORDS_CHECKED)
        {
            let other = vocabulary.folded(id);
            if other.starts_with(&start[1..]) {
                let shared = folded.chars().zip(other.chars()).take_while(|(a, b)| a == b).count();
                let share = shared as f32 / count.max(letters(other)) as f32;
                if share >= 0.48 {
                    self.add(id, 0.65 * share);
                }
            }
        }
    }

    fn add_typos(&mut self, spelling: &str) {
        let (vocabulary, count) = (&self.index.vocabulary, letters(spelling));
        let allowed = match count {
            ..5 => return,
            5..9 => 1,
            _ => 2,
        };
        let marked = format!("^{spelling}$");
        let lists =
            vocabulary.sharing_grams(&marked).filter(|list| list.len() <= MAX_WORDS_CHECKED);
        let mut sharers: Vec<WordId> = lists
            .flatten()
            .copied()
            .filter(|&id| vocabulary.folded(id).len().abs_diff(spelling.len()) <= 2 * allowed)
            .collect();
        sharers.sort_unstable();
        // One slip spoils at most five groups.
        let least_shared = (count - 1).saturating_sub(5 * allowed).max(count / 4);
        let letter_set =
            |word: &str| word.chars().fold(0u64, |set, letter| set | 1 << (letter as u32 % 64));
        for same in sharers.chunk_by(|a, b| a == b).filter(|same| same.len() >= least_shared) {
            let other = vocabulary.folded(same[0]);
            let is_plausible =
                (letter_set(spelling) ^ letter_set(other)).count_ones() as usize <= 2 * allowed;
            if is_plausible && strsim::osa_distance(spelling, other) <= allowed {
                self.variants.retain(|variant| variant.word != same[0]);
                self.add(same[0], if count < 7 { 0.5 } else { 0.75 });
            }
        }
    }
}

fn letters(text: &str) -> usize {
    text.chars().count()
}
